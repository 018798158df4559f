"""Compare tissue models by how well they predict what they were not fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import stdtrit

from epiform.errors import InputError
from epiform.inference.optimize import descend
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.problem import Problem
from epiform.studies.tissue.published import PUBLISHED
from epiform.studies.tissue.result import Fit
from epiform.tissue.geometry import Grid
from epiform.tissue.laws import COLLIDING, Law
from epiform.tissue.models import Model
from epiform_book.published import SIGMA
from epiform_book.recipe import Recipe
from epiform_book.tissue import synthetic

HOLD_OUT = ["tissue", "time"]
UNDECIDED = "cannot tell"


def held_out_errors(
    data: xr.DataArray,
    hold_out: str = "tissue",
    models: Sequence[str | Law] = COLLIDING,
    **options: Any,
) -> pd.DataFrame:
    """Return the root-mean-square error of prediction (cells/mm²), by replicate and model.

    Parameters
    ----------
    hold_out
        "tissue" predicts each replicate, from its first frame, after a fit to the mean of the
        others. "time" fits each replicate without the last quarter of its frames, and
        predicts those.
    options
        For `fit_densities`, such as ``fixed={"K": 1700}``.
    """
    if hold_out not in HOLD_OUT:
        raise InputError(f"Cannot hold out {hold_out!r}: choose tissue or time.")
    fits = [fit_densities(data, model, noise="independent", **options) for model in models]
    errors = {fit.problem.law.name: prediction_errors(fit, hold_out) for fit in fits}
    return pd.DataFrame(errors, fits[0].problem.data.replicate.to_index())


def prediction_errors(fit: Fit, hold_out: str) -> list[float]:
    """One model's column of `held_out_errors`. `fit` gives only the grid and a starting point."""
    tissues = [fit.problem.replicate(index) for index in range(len(fit.problem.data))]

    def estimate(problem: Problem) -> NDArray:
        return descend(problem.residuals, fit.estimate[:-1], problem.bounds).point

    if hold_out == "tissue":
        if len(tissues) < 2:
            raise InputError("There is one replicate, so none can be held out. Hold out time.")
        others = (fit.problem.data.drop_isel(replicate=index) for index in range(len(tissues)))
        estimates = (estimate(replace(fit.problem, data=data)) for data in others)
        return list(map(rms_error, tissues, estimates, strict=True))
    errors = []
    for tissue in tissues:
        if len(tissue.times) < 2:
            raise InputError("Holding out time needs three frames or more in every replicate.")
        hidden = max(len(tissue.times) // 4, 1)
        early = replace(tissue, data=tissue.data[:, :-hidden])
        errors.append(rms_error(tissue, estimate(early), hidden))
    return errors


def rms_error(problem: Problem, theta: NDArray, last: int = 0) -> float:
    """The root-mean-square misfit at θ, in cells/mm², over the `last` frames or else all."""
    squares = (problem.observed - problem.predict(theta)) ** 2 * problem.bin_weights
    return float(np.sqrt(np.nanmean(squares[-last:])))


def verdicts(errors: pd.DataFrame) -> pd.DataFrame:
    """Compare each pair of models, replicate by replicate, from `held_out_errors`.

    ``ratio`` is the geometric mean of the second model's error over the first's, and ``low`` and
    ``high`` bound Student's 95% interval for it. ``better`` names a model only if that interval
    excludes 1, and otherwise says "cannot tell". With one replicate there is no interval.
    """
    rows = []
    for first, second in combinations(errors.columns, 2):
        logs = np.log(errors[second] / errors[first])
        # Two models that coincide differ only by the optimiser's tolerance, which is no evidence.
        reach = np.maximum(stdtrit(len(logs) - 1, 0.975) * logs.sem(), 1e-3)
        ratio, low, high = np.exp(logs.mean() + np.array([0, -reach, reach]))
        better = second if high < 1 else first if low > 1 else UNDECIDED
        rows.append((first, second, ratio, low, high, better))
    return pd.DataFrame(rows, columns=["first", "second", "ratio", "low", "high", "better"])


def noisy_discs(model: Model, count: int, rng: np.random.Generator) -> xr.DataArray:
    """Return synthetic discs whose D and r vary by about 10%, with correlated counting noise."""
    clean = synthetic.replicates(model, Grid.radial(3900, 26), count, rng, variation=0.1)
    sigma = SIGMA.get(model.law.name, SIGMA["porous-fisher"])
    # Counts are zero where there are no cells, so the noise is confined to the tissue.
    noise = synthetic.observe(clean, rng, sigma=sigma, window=2) - clean
    return clean + noise * np.sqrt(clean / clean.max())


def _trial(
    index: int, rng: np.random.Generator, truths: dict[str, dict], hold_outs: list[str]
) -> xr.Dataset:
    """Make 11 discs under one of two laws, and compare both laws on them."""
    truth = list(truths)[index % 2]
    data = noisy_discs(Model.from_symbols(truth, **truths[truth]), 11, rng)
    better = [verdicts(held_out_errors(data, kind, [*truths])).better[0] for kind in hold_outs]
    return xr.Dataset({"truth": truth, "better": ("hold_out", better)}, {"hold_out": hold_outs})


def tally(trials: xr.Dataset) -> pd.DataFrame:
    """Count the verdicts of such trials, by what was held out and by the true law."""
    table = trials[["truth", "better"]].to_dataframe().reset_index()
    right, undecided = table.better == table.truth, table.better == UNDECIDED
    counts = table.assign(right=right, **{UNDECIDED: undecided}, wrong=~right & ~undecided)
    return counts.groupby(["hold_out", "truth"])[["right", UNDECIDED, "wrong"]].sum()


COMPARISON_TRIALS = Recipe(
    "tissue_comparison_trials",
    "Which of the paper's laws the held-out comparison prefers, on synthetic discs.",
    _trial,
    60,
    {"truths": {name: model.symbols for name, model in PUBLISHED.items()}, "hold_outs": HOLD_OUT},
)
PULL_TRIALS = Recipe(
    "tissue_pull_trials",
    "Whether it prefers the pulled sheet, on synthetic discs that are pushed or pulled.",
    _trial,
    40,
    {
        "truths": {  # near the fits to the measured discs
            "porous-fisher": {"D": 2.4, "r": 0.14, "K": 5800},
            "pulled-sheet": {"D": 0.01, "r": 0.085, "K": 7500, "speed": 27, "reach": 4400},
        },
        "hold_outs": HOLD_OUT[:1],
    },
)
