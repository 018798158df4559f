"""The pulled sheet against the measured discs: its fit, its tests, and a slider."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from epiform.io.datasets import have
from epiform.parallel import stream
from epiform.plots import style
from epiform.plots.expansion import profiles
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.problem import Problem
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.widgets.explorer import Control, Explorer
from epiform_book import legend
from epiform_book.exhibit import Exhibit
from epiform_book.recipe import Recipe
from epiform_book.tissue import synthetic
from epiform_book.tissue.comparison import rms_error
from epiform_book.tissue.derived import division_rate, edge_radius
from epiform_book.tissue.discs import heinrich_phases, heinrich_profiles
from epiform_book.tissue.heinrich import FRAMES, default_fit, four_frames

RIVALS = ("porous-fisher", "pulled-sheet")
SPEEDS = np.arange(0.0, 31, 3)  # µm/h
INTERIOR = 300.0  # µm behind the edge: nearer rings are partly bare, since no outline is a circle


def _fit() -> tuple[Figure, dict[str, Any]]:
    """Porous-Fisher and the pulled sheet on the measured discs, and what each leaves over."""
    fig, axes = style.figure(2, 2, sharex=True, sharey="row", height=5, height_ratios=(2, 1))
    discs = heinrich_profiles(12).sel(time_h=FRAMES)
    observed, numbers = four_frames().mean("replicate"), {}

    def features(frames: xr.DataArray) -> dict[str, Any]:
        ring = float(frames[2].max() / frames[2, :4].mean() - 1)
        late = float((frames[-1] - frames[-2])[:8].mean())  # the core's gain from 37 to 46 h
        return {"ring": ring, "late gain": late}

    for (top, bottom), law in zip(axes.T, RIVALS, strict=True):
        fit = default_fit(law)
        profiles(top, observed, fit.prediction)
        profiles(bottom, None, observed - fit.prediction)
        top.set_title(fit.problem.law.label)
        bottom.set_ylabel("data minus model\n(cells/mm²)")
        odd = fit_densities(discs[::2], law, noise="independent", refinement=8, starts=1)
        unseen = [rms_error(Problem(d, law, refinement=8), odd.estimate[:-1]) for d in discs[1::2]]
        numbers[law] = features(fit.prediction) | {"unseen": np.mean(unseen)}
    for ax in axes.flat:
        ax.label_outer()
    axes[0, 1].legend(loc="upper right")
    others = (discs.sum("replicate") - discs) / (len(discs) - 1)
    squares = ((discs - others)[:, 1:] ** 2).weighted(discs.radius_um).mean(["time_h", "radius_um"])
    numbers["measured"] = features(observed) | {"other discs": float(np.sqrt(squares).mean())}
    # D is at zero, where its last digits are the optimiser's tolerance.
    table = fit.table[["estimate", "low", "high"]].astype(float)
    table.loc["D"] = table.loc["D"].round(1)
    return fig, numbers | {"table": table.to_dict("index")}


def _cell_cycle() -> tuple[Figure, dict[str, Any]]:
    """Division rates from the cell-cycle colours, beside those that each law fitted."""
    phases = heinrich_phases()[:, :11].sel(time_h=slice(FRAMES[0], FRAMES[-1])).mean("replicate")
    total, cycling = phases.sum("phase"), phases.sel(phase=["yellow", "green"]).sum("phase")
    # Each cycling cell divides once, so the discs' growth gives the hours that one spends so.
    cells, due = ((each * total.radius_um).sum("radius_um") for each in (total, cycling))
    hours = float(due.integrate("time_h") / (cells[-1] - cells[0]))
    edges = np.array([edge_radius(total.radius_um, frame) for frame in total])
    behind = edges[:, None] - total.radius_um.values
    inside, rim = behind > INTERIOR, (behind > 0) & (behind <= INTERIOR)
    density, rate = total.values, (cycling / total.clip(1) / hours).values
    fig, ax = style.figure(height=3.3)
    ax.plot(density[rim], rate[rim], "o", ms=2, color=style.PALE, label="rings at the edge")
    ax.plot(density[inside], rate[inside], "o", ms=2, color=style.DATA, label="rings inside")
    weights = np.broadcast_to(total.radius_um, density.shape)[inside]
    slope, intercept = np.polyfit(density[inside], rate[inside], 1, w=np.sqrt(weights))
    numbers = {"hours": hours, "r": intercept, "K": -intercept / slope}
    for law in RIVALS:
        fitted, ends = default_fit(law).model.symbols, np.array([1000, 6400])
        look = {"color": legend.MODEL[law], "label": legend.MODEL_NAME[law]}
        ax.plot(ends, division_rate(fitted, ends), **look)
        misses = division_rate(fitted, density[inside]) - rate[inside]
        numbers[law] = np.sqrt(np.average(misses**2, weights=weights))
    ax.set(xlabel=style.DENSITY, ylabel="divisions per cell per hour")
    ax.legend()
    return fig, numbers


PULLED_FIT = Exhibit("tissue_pulled_fit", ("heinrich2020",), _fit)
CELL_CYCLE = Exhibit("tissue_cell_cycle", ("heinrich2020",), _cell_cycle)


def pulled_table() -> pd.DataFrame:
    """The default fit of the pulled sheet to the 11 discs, as stored: estimate, low and high."""
    return pd.DataFrame(PULLED_FIT.load()["table"]).T


@cache
def mean_disc() -> xr.DataArray:
    """The mean of the 11 measured discs or, without them, a synthetic disc like it."""
    if have("heinrich2020"):
        return four_frames().mean("replicate")
    model = Model.from_symbols("pulled-sheet", **pulled_table().estimate.drop("sigma"))
    clean = synthetic.expansion(model, Grid.radial(3900, 26), FRAMES, age=FRAMES[0])
    return synthetic.observe(clean, stream(0), sigma=100, window=2).where(clean > 100, 0)[0]


def _at_speed(index: int, _: np.random.Generator, refinement: int) -> xr.Dataset:
    fixed = {"speed": SPEEDS[index]} | ({} if index else {"reach": 4000.0})  # then of no effect
    options: dict = {"noise": "independent", "refinement": refinement}
    fit = fit_densities(mean_disc(), "pulled-sheet", fixed=fixed, **options)
    misfit = rms_error(fit.problem, fit.estimate[:-1])
    return xr.Dataset(fit.model.symbols | {"misfit": misfit})


PUSH_TO_PULL = Recipe(
    "tissue_push_to_pull",
    "The best fit to the mean measured disc at each speed of its edge.",
    _at_speed,
    len(SPEEDS),
    {"refinement": 4},
    needs=("heinrich2020",),
    tolerance=0.02,
)


@cache
def _path() -> tuple[pd.DataFrame, Problem]:
    fits = PUSH_TO_PULL.load().to_dataframe().set_index("speed", drop=False)
    return fits, Problem(mean_disc(), "pulled-sheet", **PUSH_TO_PULL.settings)


def _draw(speed: float) -> Figure:
    fits, problem = _path()
    best = fits.loc[speed]
    fig, (left, right) = style.figure(1, 2, quick=True, height=3.1, width_ratios=(3, 2))
    profiles(left, mean_disc(), problem.profiles(best[list(problem.names)].to_numpy()))
    left.set(ylim=(-150, 6600), title=f"D = {best.D:.2f}, r = {best.r:.3f}, K = {best.K:.0f}")
    right.plot(fits.speed, fits.misfit, color=style.GREY)
    right.plot(speed, best.misfit, "o", ms=7, color=legend.MODEL["pulled-sheet"])
    right.set(xlabel="speed (µm/h)", ylabel="misfit (cells/mm²)", ylim=(0, 290))
    return fig


PULL_EXPLORER = Explorer(
    _draw,
    {"speed": Control("edge speed (µm/h)", SPEEDS.tolist())},
    alt="Density profiles under the best fit at a chosen edge speed, and the misfit at each speed.",
)
