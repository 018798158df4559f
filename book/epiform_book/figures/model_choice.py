"""Which law of motion? Profiles of the exponent m, and errors on held-out data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from epiform.plots import style
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.result import Fit, labels
from epiform.tissue.laws import LAWS
from epiform_book import legend
from epiform_book.exhibit import Exhibit
from epiform_book.tissue.chain_runs import MEASURED_CHAINS, select
from epiform_book.tissue.comparison import verdicts
from epiform_book.tissue.heinrich import default_fit, four_frames, mean_fit
from epiform_book.tissue.laboratories import LAGGED, RAGGED
from epiform_book.tissue.profiles import CUTOFF, profile, profile_interval

POROUS = "porous-fisher"
NAMES = {law.name: law.label for law in (*LAWS.values(), LAGGED, RAGGED)}


def draw_profiles(axes: Any, curves: dict[str, pd.DataFrame], runs: xr.Dataset) -> dict[str, Any]:
    """Draw each parameter's profile over the draws in `runs`, and return both 95% intervals."""
    model, found = runs.model.values[0], {}
    for ax, (name, curve) in zip(axes, curves.items(), strict=True):
        draws = runs.theta.sel(parameter=name).values.ravel().astype(float)
        low, high = np.quantile(draws, [0.004, 0.996])
        counts, edges = np.histogram(draws, np.geomspace(low, high, 31))
        smooth = CubicSpline(curve[name], curve.log_ratio, extrapolate=False)
        ax.stairs(counts / counts.max(), edges, fill=True, color=legend.MODEL[model], alpha=0.4)
        ax.plot(edges, np.exp(smooth(edges)), color=style.BLACK)
        ax.axhline(np.exp(CUTOFF), color=style.GREY, ls=":", lw=1)
        ax.set(xlabel=labels(model)[name], ylim=(0, 1.05))
        ax.locator_params(axis="x", nbins=3, steps=[1, 2, 4, 5])
        found[name] = {
            "profile": profile_interval(curve[name], curve.log_ratio),
            "posterior": np.quantile(draws, [0.025, 0.975]),
        }
    axes[0].set_ylabel("relative to peak")
    return found


def _measured_profiles() -> tuple[Figure, dict[str, Any]]:
    """Profile likelihoods over posteriors for the Heinrich tissues, under both noise models."""
    fig, axes = style.figure(2, 4, height=4.2, sharey=True)
    numbers = {}
    for row, fit in zip(axes, (mean_fit(POROUS), default_fit(POROUS)), strict=True):
        runs = select(MEASURED_CHAINS.load(), model=POROUS, noise=fit.noise)
        numbers[fit.noise] = draw_profiles(row, {n: profile(fit, n) for n in fit.names}, runs)
        row[0].set_title(f"{fit.noise} errors", loc="left")
    return fig, numbers


def profile_axes(ax: Axes, depth: float) -> None:
    """Label profiles of m, and mark the level of their 95% intervals."""
    ax.axhline(CUTOFF, color=style.GREY, ls=":", lw=1)
    ax.set(xlabel="exponent m", ylabel="log-likelihood below the peak", ylim=(-depth, depth / 5))
    ax.legend(loc="upper center", ncols=2)


def _power_fits(discs: xr.DataArray) -> tuple[Fit, Fit]:
    paper = fit_densities(discs.mean("replicate"), "power-law", noise="independent", border="walls")
    return paper, fit_densities(discs, "power-law")


def _measured_exponent(power_fits: Callable = _power_fits) -> tuple[Figure, dict[str, Any]]:
    """The profile of m for the Heinrich tissues, and each tissue's own estimate."""
    fig, (left, right) = style.figure(1, 2)
    numbers: dict[str, Any] = {}
    for fit, dashes in zip(power_fits(four_frames()), ("--", "-"), strict=True):
        curve = profile(fit, "m", np.geomspace(1, 6, 25))
        left.plot(curve["m"], curve["log_ratio"], dashes, color=style.GREEN, label=fit.noise)
        numbers[fit.noise] = {
            "estimate": fit.model.exponent,
            "interval": profile_interval(curve["m"], curve["log_ratio"]),
            "at_one": curve["log_ratio"][0],
        }
    profile_axes(left, 10)
    assert fit.replicates is not None
    diffusion, exponents = fit.replicates[:, [0, 3]].T
    right.plot(curve["m"], curve["D"], color=style.GREEN, label="best D for each m")
    right.plot(exponents, diffusion, "o", color=style.DATA, label="single tissues")
    right.set(xlabel="exponent m", ylabel="D (µm²/h)", yscale="log")
    right.legend()
    return fig, {**numbers, "tissues": exponents}


def held_out_figure(errors: dict[str, pd.DataFrame]) -> Figure:
    """Draw each table of `held_out_errors` under its title, with a line for each replicate."""
    fig, axes = style.figure(1, len(errors), height=3.1, sharey=True, squeeze=False)
    for ax, (title, table) in zip(axes[0], errors.items(), strict=True):
        names = [NAMES[model].replace("-", "-\n").replace(" ", "\n", 1) for model in table]
        ax.plot(names, table.T, color=style.PALE, lw=1)
        for place, model in enumerate(table):
            colour = legend.MODEL.get(model, style.SKY)
            ax.plot([place] * len(table), table[model], "o", color=colour)
        ax.set(title=title, xlim=(-0.4, len(names) - 0.6))
    axes[0, 0].set(ylabel="error of prediction (cells/mm²)", ylim=(0, 1.05 * ax.get_ylim()[1]))
    return fig


def verdict_table(errors: dict[str, pd.DataFrame], rival: str) -> pd.DataFrame:
    """Lay out, for a reader, the `verdicts` on each law against one `rival`."""
    rows = {}
    for title, table in errors.items():
        for model in table.columns.drop(rival):
            pair = verdicts(table[[rival, model]]).iloc[0]
            rows[title, NAMES[model]] = {
                f"error / {NAMES[rival]}'s": f"{pair.ratio:.2f} ({pair.low:.2f}–{pair.high:.2f})",
                "better": NAMES.get(pair.better, pair.better),
            }
    return pd.DataFrame.from_dict(rows, orient="index")


MEASURED_PROFILES = Exhibit("tissue_profile_likelihoods", ("heinrich2020",), _measured_profiles)
MEASURED_EXPONENT = Exhibit("tissue_exponent_heinrich", ("heinrich2020",), _measured_exponent)
