"""The posterior of a tissue fit, and what follows from it (Falcó et al., section 3.2)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from epiform.inference.chains import inference_data
from epiform.inference.diagnostics import diagnose
from epiform.inference.target import Target
from epiform.io.store import stamp
from epiform.studies.tissue.result import units
from epiform.tissue.exact import front_speed
from epiform.tissue.models import Model

if TYPE_CHECKING:
    from arviz import InferenceData

    from epiform.studies.tissue.result import Fit

TYPICAL_DENSITY = 3000.0  # cells/mm², at which the paper quotes its division times
ATTEMPTS = {"laplace": 1000, "ridges": 4000}  # samplers, in the order tried, and draws a chain
DERIVED = {
    "cell_radius": "cell radius (µm)",
    "division_time": "1/(growth rate) (h)",
    "doubling_time": "doubling time (h)",
    "front_speed": "front speed (µm/h)",
}


def labels(model: str) -> dict[str, str]:
    """Return the axis label of each parameter of a model, with its unit."""
    return {
        name: name.replace("sigma", "σ") + (f" ({unit})" if unit else "")
        for name, unit in units(model).items()
    }


def target_of(fit: Fit) -> Target:
    """Return the posterior that belongs to a fit: its noise model, with log-uniform priors."""
    bounds = dict(zip(fit.names, map(tuple, fit.bounds), strict=True))
    return Target(fit.log_likelihood, bounds, dict(zip(fit.names, fit.estimate, strict=True)))


def sample_posterior(fit: Fit, *, seed: int = 0, workers: int | None = None) -> InferenceData:
    """Sample the posterior of a fit with four chains in PyMC, under the fit's own noise model.

    Chains that have not converged are run once more: longer, and with a sampler for skewed
    posteriors. Judge the result with `epiform.inference.diagnostics.diagnose`.
    """
    from epiform.inference.mcmc import sample

    target, model = target_of(fit), fit.problem.model
    for sampler, draws in ATTEMPTS.items():
        chains = sample(
            target, draws=draws, sampler=sampler, seed=seed, workers=workers, labels=labels(model)
        )
        if not diagnose(chains).mixing:
            break
    settings = {"model": model, "noise": fit.noise, "fixed": dict(fit.problem.fixed)}
    chains["posterior"].attrs.update(stamp(settings, seed))
    return chains


def cell_radius(capacity: Any) -> Any:
    """Return a, in µm, from K = 1/(2√3 a²): the radius of discs packed hexagonally at density K."""
    return 1000 / np.sqrt(2 * np.sqrt(3) * capacity)


def derived(chains: InferenceData, model: str, density: float = TYPICAL_DENSITY) -> InferenceData:
    """Turn each draw of D, r and K into quantities that can be measured in other ways.

    - ``cell_radius`` (µm): see `cell_radius`.
    - ``division_time`` (h): 1/(r(1 - ρ/K)) at `density`, as the paper quotes it.
    - ``doubling_time`` (h): ln 2 times that, in which a population at that rate doubles.
    - ``front_speed`` (µm/h): of a straight front after a long time.

    `model` is "fisher-kpp" or "porous-fisher". Where K is at most `density`, the times are NaN.
    """
    diffusion, growth, capacity = (chains["posterior"][name].values for name in "DrK")
    rate = np.where(capacity > density, growth * (1 - density / capacity), np.nan)
    speed = np.vectorize(lambda *theta: front_speed(Model(model, *theta)))
    quantities = {
        "cell_radius": cell_radius(capacity),
        "division_time": 1 / rate,
        "doubling_time": np.log(2) / rate,
        "front_speed": speed(diffusion, growth, capacity),
    }
    return inference_data(quantities, labels=DERIVED)
