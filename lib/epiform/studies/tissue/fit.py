"""Estimate a law's parameters from densities, with 95% intervals (Falcó et al., section 3.1)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from epiform.errors import InputError, check_choice
from epiform.inference.optimize import descend, latin_starts, moved, multistart, stretched
from epiform.studies.tissue.background import find_background
from epiform.studies.tissue.problem import TAIL, Problem
from epiform.studies.tissue.result import Fit
from epiform.studies.tissue.uncertainty import NOISES, Noise, linearise
from epiform.tissue.laws import Law

MAX_STARTS = 1000
ROOMY = 50  # a capacity this many times the peak density has no effect
SEARCH_VALUES = 50_000
QUICK_CELLS = 20_000  # up to this size a grid is refined well past the 1% that is required
MAX_CELLS = 400_000  # and past this, not at all


def fit_densities(
    data: xr.DataArray,
    model: str | Law = "porous-fisher",
    *,
    noise: str = "correlated",
    border: str = "window",
    fixed: Mapping[str, float] | None = None,
    limits: Mapping[str, tuple[float, float]] | None = None,
    refinement: int | None = None,
    flux: str = "central",
    weights: str = "area",
    starts: int = 4,
    sample: bool = False,
    seed: int = 0,
    workers: int | None = None,
) -> Fit:
    """Fit a tissue model to the densities of one condition, by least squares from several starts.

    Parameters
    ----------
    data
        Cells/mm², as `epiform.read_densities` returns them.
    model
        The name of a built-in law, or one from `epiform.law`.
    noise
        "correlated" fits each replicate and reports the geometric mean. Its intervals allow for
        errors that are correlated in space and time, for noise in the first frame, for the sheet
        beyond the view, and for the spread of the replicates. Nuclei are weighted as counts.
        "independent" is the paper's Eq. 4: one fit to all the values, from the mean first frame.
    border
        With "window" the sheet goes on past the view. With "walls" no cell crosses its ends.
    fixed, limits
        Values that are not fitted, such as ``{"K": 1700}``, and new bounds: ``{"D": (100, 5000)}``.
    refinement
        Grid cells to a bin, along each axis. By default the grid is refined until halving its
        spacing moves no estimate by more than 1%, and by less where that is cheap.
    flux, weights
        "upwind" is the paper's flux. "equal" counts each bin alike, whatever its area.
    sample
        Whether to go on and sample the posterior under the same noise model, on `workers`.
    """
    check_choice("noise", noise, NOISES)
    if not 1 <= starts <= MAX_STARTS:
        raise InputError(f"`starts` is {starts}. Give a number from 1 to {MAX_STARTS}.")
    rng = np.random.default_rng(seed)
    whole = Problem(
        data,
        model,
        border=border,
        refinement=1 if refinement is None else refinement,
        flux=flux,
        fixed=fixed or {},
        limits=limits or {},
        weights=weights,
    )
    brief = replace(whole, data=_few_frames(whole.data))
    if not whole.window.counted:
        brief = replace(brief, background=find_background(brief.data.values, brief.bin_weights))
    searches = multistart(brief.residuals, latin_starts(brief.plausible, starts, rng), brief.bounds)
    best = searches[0]

    refine = partial(_refine, partial(NOISES[noise], rng=rng), whole.data, refinement)
    errors, grid_error = refine(brief, best.point)
    fit = errors.fit(grid_error, searches)
    if (still := _at_rest(brief, best.point)) is not None:
        # Without growth, K can only fit noise, or mimic a halt by matching the sheet's density.
        capacities = brief.bounds[brief.names.index("K")]
        roomy, start = brief.holding(still, K=max(capacities[1], ROOMY * brief.peak))
        rival = descend(roomy.residuals, start, roomy.bounds)
        better = rival.squares < best.squares
        if better or (errors.trend <= 0 and rival.squares < 2 * best.squares):
            held, grid_error = refine(roomy, rival.point)
            if held.trend <= 0:
                free = errors.theta[np.array(brief.names) != "K"]
                doubt = np.subtract(*stretched(np.array([free, held.theta]), roomy.bounds))
                fit = held.fit(grid_error, searches, doubt * (not better and held.trend == 0))
                fit = replace(fit, unknown={"K": tuple(capacities)})
    if sample:
        from epiform.studies.tissue.posterior import sample_posterior

        fit = replace(fit, chains=sample_posterior(fit, seed=seed, workers=workers))
    return fit


def _few_frames(data: xr.DataArray) -> xr.DataArray:
    """Thin a long movie for the search, unless a replicate would be left with no later frame."""
    count = max(5, SEARCH_VALUES // data[0, 0].size)
    if len(data.time_h) <= count:
        return data
    few = data[:, np.linspace(0, len(data.time_h) - 1, count).round().astype(int)]
    return few if np.isfinite(few.values[:, 1:]).reshape(len(few), -1).any(1).all() else data


def _at_rest(problem: Problem, theta: NDArray) -> NDArray | None:
    """Return θ without growth, if that is allowed and leaves a free K with no effect."""
    names = np.array(problem.names)
    still = np.where(names == "r", 0, theta).clip(*problem.bounds.T)
    if "K" not in names or set(names) <= {"K", TAIL}:
        return None
    if problem.model_at(still).symbols.get("r", 1) > 0:
        return None
    low, high = moved(still, np.where(names == "K", [[-1], [1]], 0), problem.bounds)
    same = np.allclose(problem.predict(low), problem.predict(high), atol=1e-3 * problem.peak)
    return still if same else None


def _refine(
    noise: Callable[[Problem, NDArray], Noise],
    data: xr.DataArray,
    refinement: int | None,
    problem: Problem,
    theta: NDArray,
) -> tuple[Noise, NDArray]:
    """Fit all of `data` on finer grids until they agree, and say how the next would move θ."""
    problem = replace(problem, data=data)
    while True:
        errors = noise(problem, theta)
        error, needed = _judge_grid(errors.problem, errors.centre)
        if refinement or needed <= problem.refinement:
            return errors, error
        theta = moved(errors.theta, error.clip(-1, 1), problem.bounds)
        problem = replace(problem, refinement=needed)


def _judge_grid(problem: Problem, theta: NDArray) -> tuple[NDArray, int]:
    """Return the change in stretched θ on a grid twice as fine, and the refinement it calls for."""
    residuals, _, gain, unseen = linearise(problem, theta)
    finer = replace(problem, refinement=2 * problem.refinement)
    error = gain @ (residuals - finer.residuals(theta))
    spread = np.sqrt(np.mean(residuals**2) * np.sum(gain**2, 1) + np.diag(unseen))
    if math.prod(problem.grid.shape) < QUICK_CELLS:
        wanted = np.maximum(np.clip(spread / 4, 0.002, 0.008), spread / 20)
    else:
        wanted = np.maximum(spread / 4, 0.008)
    excess = np.max((np.abs(error) / wanted)[np.array(problem.names) != TAIL])
    needed = math.ceil(problem.refinement * min(math.sqrt(excess), 4))  # second order
    bins = problem.window.bins.shape
    return error, min(needed, int((MAX_CELLS / math.prod(bins)) ** (1 / len(bins))), 16)
