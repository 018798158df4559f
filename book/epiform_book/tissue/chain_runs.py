"""The book's stored chains: Figs. 2, 3, S1 and S2 of Falcó et al.."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from epiform.inference.chains import inference_data
from epiform.parallel import stream
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.published import PUBLISHED
from epiform.studies.tissue.result import labels
from epiform_book.recipe import Recipe
from epiform_book.tissue.heinrich import default_fit, mean_fit
from epiform_book.tissue.synthetic import paper_design

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

CHAINS = 4
NAMES = ("D", "r", "K", "sigma")
# The base-10 logarithms of the priors' ends in the authors' code, which differ from their text.
CODE_BOUNDS: dict[str, list[tuple[float, float]]] = {
    "fisher-kpp": [(2, 5), (-2, 0), (3, 4.4), (2, 3)],
    "porous-fisher": [(-3, 1.3), (-3, 0.5), (3.1, 4.5), (1, 3.2)],
}


@cache
def paper_fit(model: str, size: int = 80) -> Fit:
    """Fit synthetic data with the paper's design, scheme, priors and published values."""
    data = paper_design(PUBLISHED[model], stream(0, 1000), size=size)
    limits = {n: (10**a, 10**b) for n, (a, b) in zip(NAMES, CODE_BOUNDS[model], strict=True)}
    scheme: dict[str, Any] = {"flux": "upwind", "refinement": 1, "border": "walls"}
    return fit_densities(data, model, noise="independent", limits=limits, **scheme)


def _record(fit: Fit, path: np.ndarray) -> xr.Dataset:
    # Rounding can turn one acceptance into a rejection, so the estimate is what goes stale.
    scatter = {"scatter": float(np.ptp(path, 0).max())}
    result = {
        "theta": (("draw", "parameter"), path.astype(np.float32), scatter),
        "estimate": ("parameter", fit.estimate),
        "bounds": (("parameter", "end"), fit.bounds),
        "model": fit.problem.law.name,
        "noise": fit.noise,
    }
    return xr.Dataset(result, {"draw": np.arange(len(path)), "parameter": list(fit.names)})


def _chain(fit: Fit, rng: np.random.Generator, draws: int) -> xr.Dataset:
    import pymc as pm

    from epiform.inference.mcmc import LaplaceMetropolis
    from epiform.studies.tissue.posterior import posterior_model

    with posterior_model(fit):
        options: dict[str, Any] = {"quiet": True, "compute_convergence_checks": False}
        step = LaplaceMetropolis()
        trace = pm.sample(draws, tune=50, chains=1, step=step, random_seed=rng, **options)
    return _record(fit, np.transpose([trace.posterior[name][0] for name in NAMES]))


def _synthetic(index: int, rng: np.random.Generator, draws: int) -> xr.Dataset:
    return _chain(paper_fit(list(PUBLISHED)[index // CHAINS]), rng, draws)


def _measured(index: int, rng: np.random.Generator, draws: int) -> xr.Dataset:
    fit, model = list(product((mean_fit, default_fit), PUBLISHED))[index // CHAINS]
    return _chain(fit(model), rng, draws)


def _adaptive(index: int, rng: np.random.Generator, draws: int) -> xr.Dataset:
    """The paper's kind of chain: a random walk from anywhere in the prior, learning its steps."""
    fit = paper_fit("porous-fisher", 40)
    lower, upper = np.log(fit.bounds.T)
    here, path, size = rng.uniform(lower, upper), [], len(lower)
    height, root = fit.log_likelihood(np.exp(here)), np.diag(upper - lower) / 100
    for count in range(1, draws + 1):
        step = 2.38 / np.sqrt(size) * root @ rng.standard_normal(size)
        if rng.random() < 0.2:  # one parameter, at any scale: this frees a collapsed proposal
            step = np.eye(size)[rng.integers(size)] * rng.normal() * 10 ** rng.uniform(-3, 0)
        if ((lower < here + step) & (here + step < upper)).all():
            proposed = fit.log_likelihood(np.exp(here + step))
            if proposed - height > -rng.exponential():
                here, height = here + step, proposed
        path.append(here)
        if count % 50 == 0:
            recent = np.cov(np.transpose(path[2 * count // 3 :]))
            root = np.linalg.cholesky(recent + 1e-8 * np.eye(size))
    return _record(fit, np.exp(path))


SYNTHETIC_CHAINS = Recipe(
    "tissue_chains_synthetic",
    "Four chains for each model, on synthetic data with the paper's design.",
    _synthetic,
    2 * CHAINS,
    {"draws": 1000},
)
ADAPTIVE_CHAINS = Recipe(
    "tissue_chains_adaptive",
    "The Porous-Fisher posterior by the paper's adaptive Metropolis, from anywhere in the prior.",
    _adaptive,
    CHAINS,
    {"draws": 12_000},
)
MEASURED_CHAINS = Recipe(
    "tissue_chains_heinrich",
    "Four chains for each model and noise model, on the measured Heinrich profiles.",
    _measured,
    4 * CHAINS,
    {"draws": 2000},
    needs=("heinrich2020",),
)


def select(runs: xr.Dataset, **wanted: str) -> xr.Dataset:
    """Keep the runs with this ``model`` or ``noise``."""
    keep = np.ones(runs.sizes["run"], bool)
    for name, value in wanted.items():
        keep &= runs[name].values == value
    return runs.isel(run=keep)


def chains_of(runs: xr.Dataset, **wanted: str) -> xr.DataTree:
    """Gather the runs that `select` keeps for ArviZ; each variable also has its ``estimate``."""
    runs = select(runs, **wanted).dropna("draw")
    first = runs.isel(run=0)
    chains = inference_data(
        {name: runs.theta.sel(parameter=name).values for name in NAMES},
        bounds=dict(zip(NAMES, map(tuple, first.bounds.values), strict=True)),
        labels=labels(first.model.item()),
    )
    for name in NAMES:
        chains["posterior"][name].attrs["estimate"] = first.estimate.sel(parameter=name).item()
    return chains


def intervals(chains: xr.DataTree) -> pd.DataFrame:
    """Median (``estimate``), central 95% interval (``low``, ``high``) and ``sd``, by quantity."""
    rows = {
        name: [*np.quantile(draws.values, [0.5, 0.025, 0.975]), draws.values.std(ddof=1)]
        for name, draws in chains["posterior"].dataset.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "low", "high", "sd"])
