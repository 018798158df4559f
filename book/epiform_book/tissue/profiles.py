"""Profile likelihoods: the best fit that is still possible with one parameter held fixed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize

from epiform.errors import InputError
from epiform.inference.optimize import natural, stretched

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

CUTOFF = -1.9207  # half the 95% point of χ² with one degree of freedom


def profile(fit: Fit, name: str, values: ArrayLike | None = None) -> pd.DataFrame:
    """Maximise the fit's likelihood over every parameter but `name`, at each of its `values`.

    By default there are 13 values, to 3.5 standard deviations either side of the estimate.

    Returns
    -------
    pandas.DataFrame
        A row for each value, in order: every parameter at that optimum, and ``log_ratio``, the
        log-likelihood less the highest found.
    """
    index, bounds = fit.names.index(name), fit.bounds
    centre, ends = stretched(fit.estimate, bounds), stretched(bounds.T, bounds)
    column = fit.covariance[index]
    if values is None:
        reach = 3.5 * np.sqrt(column[index]) * np.array([-1, 1])
        low, high = np.clip(centre[index] + reach, *ends[:, index])
        grid = np.linspace(low, high, 13)
    else:
        grid = stretched(np.sort(np.asarray(values, float)), bounds[[index]])
        if not ends[0, index] <= grid[0] <= grid[-1] <= ends[1, index]:
            raise InputError(f"The values of {name} must lie in its bounds, {bounds[index]}.")

    rows = []
    # Walk outwards from the peak, so that each search starts from its neighbour's optimum.
    split = np.searchsorted(grid, centre[index])
    for side in (grid[:split][::-1], grid[split:]):
        point, trend = centre, column / column[index]
        for value in side:
            guess = np.clip(point + trend * (value - point[index]), *ends)
            guess[index] = value
            best, height = _climb(fit, guess, index)
            if abs(value - point[index]) > 0.1 * np.sqrt(column[index]):
                trend = (best - point) / (value - point[index])
            point = best
            rows.append([*natural(best, bounds), height])
    table = pd.DataFrame(rows, columns=[*fit.names, "log_ratio"])
    table["log_ratio"] -= max(table["log_ratio"].max(), fit.log_likelihood(fit.estimate))
    return table.sort_values(name, ignore_index=True)


def profile_interval(values: ArrayLike, log_ratio: ArrayLike) -> tuple[float, float]:
    """Where a profile crosses `CUTOFF`: a 95% interval. An end that it never reaches is NaN."""
    place, height = np.log(values), np.asarray(log_ratio)
    # The signed root of the ratio is nearly linear in the parameter, so it interpolates well.
    root = np.sqrt(-2 * height) * np.sign(np.arange(len(height)) - height.argmax())
    if 0 < (peak := height.argmax()) < len(height) - 1:
        root[peak] = np.sqrt(-2 * height[peak]) * np.sign(height[peak - 1] - height[peak + 1])
    ends = np.sqrt(-2 * CUTOFF) * np.array([-1, 1])
    low, high = np.interp(ends, np.maximum.accumulate(root), place, left=np.nan, right=np.nan)
    return float(np.exp(low)), float(np.exp(high))


def _climb(fit: Fit, guess: NDArray, fixed: int) -> tuple[NDArray, float]:
    """Maximise from `guess`, in coordinates in which the peak is round and of unit width."""
    others = np.delete(np.arange(len(guess)), fixed)
    precision = np.linalg.inv(fit.covariance)[np.ix_(others, others)]
    root = np.zeros((len(guess), len(others)))
    root[others] = np.linalg.cholesky(np.linalg.inv(precision))
    lower, upper = stretched(fit.bounds.T, fit.bounds)

    def place(z: NDArray) -> NDArray:
        return np.clip(guess + root @ z, lower, upper)

    def room(z: NDArray) -> NDArray:
        point = guess + root @ z
        return np.concatenate([(point - lower)[others], (upper - point)[others]])

    result = minimize(
        lambda z: -fit.log_likelihood(natural(place(z), fit.bounds).clip(*fit.bounds.T)),
        np.zeros(len(others)),
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
        options={"eps": 1e-3, "ftol": 1e-3},
    )
    return place(result.x), -float(result.fun)
