"""Densities beside a model's prediction of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epiform.plots import style

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

AXIS = {"x_um": "x (µm)", "y_um": "y (µm)", "radius_um": "radius (µm)"}


def profiles(ax: Axes, observed: xr.DataArray | None, predicted: xr.DataArray | None) -> None:
    """Draw up to six frames of (time_h, position): `observed` as dots, `predicted` as lines."""
    for frames, look in ((observed, "o"), (predicted, "-")):
        if frames is None:
            continue
        axis = str(frames.dims[-1])
        shown = np.unique(np.linspace(0, len(frames) - 1, 6).round().astype(int))
        colours = style.ordered(len(shown))
        for index, colour in zip(shown, colours, strict=True):
            label = f"{frames.time_h.values[index]:.3g} h" if frames is predicted else None
            ax.plot(frames[axis].values, frames.values[index], look, ms=2.5, c=colour, label=label)
        ax.set(xlabel=AXIS[axis], ylabel=style.DENSITY)


def density_map(
    ax: Axes, values: xr.DataArray, top: float, signed: bool = False
) -> mpl.cm.ScalarMappable:
    """Draw a frame of a plane, or a kymograph of (time_h, position), up to the density `top`."""
    rows, columns = map(str, values.dims)
    colours = style.SIGNED_MAP if signed else style.DENSITY_MAP
    ax.set(xlabel=AXIS[columns], ylabel=AXIS.get(rows, style.TIME))
    return ax.pcolormesh(
        values[columns], values[rows], values, cmap=colours, vmin=-top * signed, vmax=top
    )


def fit_figure(fit: Fit) -> Figure:
    """Show the data, the fitted model and what is left over. A plane is shown at its last time."""
    return prediction_figure(fit.problem.mean, fit.prediction, fit.problem.law.label)


@style.styled
def prediction_figure(densities: np.ndarray, predicted: xr.DataArray, name: str) -> Figure:
    """Draw `fit_figure` for any `densities`, shaped like those that the law `name` `predicted`."""
    observed = predicted.copy(data=densities)
    if predicted.ndim == 2:
        fig, (left, right) = style.figure(1, 2, quick=True)
        fig.subplots_adjust(left=0.1, right=0.87)
        profiles(left, observed, predicted)
        left.set_title(f"Data (dots) and {name} (lines)", parse_math=False)
        profiles(right, None, observed - predicted)
        right.axhline(0, color=style.GREY, lw=0.6)
        right.set(title="Data minus model", ylabel="residual (cells/mm²)")
        fig.legend(*left.get_legend_handles_labels(), loc="center right")
        return fig
    fig, axes = style.figure(
        1, 3, sharey=True, quick=True, height=3.6, subplot_kw={"aspect": "equal"}
    )
    fig.subplots_adjust(left=0.11, bottom=0.33, right=0.965, wspace=0.16)
    top = float(np.nanmax(densities))
    density_map(axes[0], observed[-1], top)
    mesh = density_map(axes[1], predicted[-1], top)
    residuals = density_map(axes[2], (observed - predicted)[-1], top / 3, signed=True)
    bars = fig.add_axes((0.11, 0.14, 0.555, 0.035)), fig.add_axes((0.707, 0.14, 0.258, 0.035))
    fig.colorbar(mesh, bars[0], label=style.DENSITY, orientation="horizontal")
    fig.colorbar(residuals, bars[1], label="residual (cells/mm²)", orientation="horizontal")
    titles = (f"Data at {predicted.time_h.values[-1]:.3g} h", name, "Data minus model")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, parse_math=False)
        ax.locator_params(nbins=3)
        ax.label_outer()
    return fig
