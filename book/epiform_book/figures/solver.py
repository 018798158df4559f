"""Figures of the continuum models themselves, and of the errors in solving them."""

import pandas as pd
from matplotlib.axes import Axes

from epiform.plots import style
from epiform.tissue.models import Model
from epiform_book import legend
from epiform_book.tissue import numerics


def draw_convergence(ax: Axes, errors: pd.DataFrame) -> None:
    """Draw errors by spacing (rows) and by model and flux (columns), with each scheme's order."""
    for name, flux in errors:
        series = errors[name, flux]
        label = f"{legend.MODEL_NAME[name]}, {flux}: slope {numerics.order(series):.1f}"
        line = "o-" if flux == "central" else "s--"
        ax.loglog(100 * series, line, color=legend.MODEL[name], label=label)
    ax.set_xticks(errors.index, [f"{spacing:.3g}" for spacing in errors.index])
    ax.minorticks_off()
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="grid spacing (µm)", ylim=(2e-4, 40))
    ax.legend(loc="lower right")


def draw_edge(ax: Axes, model: Model, spacing: float, flux: str) -> None:
    """Draw the disc's edge at 40 h on one grid, over the converged solution."""
    exact = numerics.disc_expansion(model, 4.0)[-1]
    ours = numerics.disc_expansion(model, spacing, flux)[-1]
    ax.plot(exact.radius_um, exact, "--", color=style.TRUTH, label="converged")
    colour = legend.MODEL[model.name]
    ax.step(ours.radius_um, ours, where="mid", color=colour, label=f"{flux} flux, {spacing:g} µm")
    ax.set(xlim=(1500, 3800), ylim=(0, 5600), xlabel="radius (µm)", ylabel=style.DENSITY)
    ax.set_title(f"error in cell number: {(ours.cells / exact.cells).item() - 1:+.2%}")
    ax.legend(loc="upper right")
