"""Figures of one inference on explants: trajectories, and the files of a result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from epiform.plots import style
from epiform.plots.overlay import OverlaySheets
from epiform.plots.posterior import pair_plot

if TYPE_CHECKING:
    from epiform.studies.kidney.result import Inference

STATISTIC_LABELS = {
    "area": "area / initial area",
    "branch_points": "branch points",
    "tips": "tips",
    "perimeter": "perimeter (µm)",
    "extent": "extent (µm)",
    "branch_width": "branch width (µm)",
}


@style.styled
def trajectories(
    hours: Sequence[float],
    statistics: Sequence[str],
    simulated: np.ndarray,
    observed: np.ndarray,
    label: str,
    colour: str,
) -> Figure:
    """Draw up to 300 simulated trajectories under the data's mean and range, as in Fig. 7a.

    `simulated` has shape (draw, time, statistic) and `observed` (explant, time, statistic).
    """
    rows = math.ceil(len(statistics) / 3)
    columns = math.ceil(len(statistics) / rows)
    fig, axes = style.figure(rows, columns, height=2.9 * rows, squeeze=False)
    shown = simulated[:: math.ceil(len(simulated) / 300) or 1]
    for ax in axes.flat[len(statistics) :]:
        ax.remove()
    for index, (ax, name) in enumerate(zip(axes.flat, statistics, strict=False)):
        lines = [np.column_stack([hours, run]) for run in shown[..., index]]
        ax.add_collection(LineCollection(lines, color=colour, alpha=0.15, linewidth=0.8))
        ax.plot(hours, shown[..., index].T, "_", color=colour, alpha=0.15)
        ax.plot([], color=colour, label=label)
        data = observed[..., index]
        mean = data.mean(axis=0)
        reach = np.abs([data.min(axis=0) - mean, data.max(axis=0) - mean])
        ax.errorbar(hours, mean, reach, fmt="o", color=style.DATA, capsize=3, label="observed")
        ax.set(xlabel=style.TIME, ylabel=STATISTIC_LABELS[name])
    axes.flat[0].legend(loc="upper left")
    return fig


def predictive_plot(result: Inference) -> Figure:
    """Set the observed summaries beside runs from the posterior, or the prior if there is none."""
    return trajectories(
        result.observed.time_h.values,
        result.observed.statistic.values.tolist(),
        result.predicted.values,
        np.array([movie.summaries for movie in result.observations]),
        f"runs from the {'prior' if result.posterior is None else 'posterior'}",
        style.BLUE,
    )


def save_figures(result: Inference, folder: Path) -> None:
    """Write the overlay, the predictive plot and the pair plot if there is a posterior."""
    sheets = OverlaySheets(folder)
    for number, movie in enumerate(result.observations, 1):
        for hours, image, shape in zip(movie.hours, movie.images, movie.shapes, strict=True):
            sheets.add(image, shape, f"movie {number}, {hours:g} h")
    sheets.flush()
    predictive_plot(result).savefig(folder / "predictive.png")
    if result.posterior is not None:
        names = [name for name in result.prior.bounds if name not in ("along", "preset")]
        pair_plot(result.to_arviz(), names).savefig(folder / "posterior.png")
