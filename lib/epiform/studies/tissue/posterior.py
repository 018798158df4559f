"""The posterior of a tissue fit, as a PyMC model over the solver (Falcó et al., section 3.2)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr

from epiform.inference.chains import inference_data
from epiform.inference.diagnostics import diagnose
from epiform.inference.mcmc import LaplaceMetropolis
from epiform.inference.optimize import natural, stretched
from epiform.io.store import stamp
from epiform.parallel import START_METHOD, cores
from epiform.studies.tissue.op import solver_op
from epiform.studies.tissue.result import labels

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

CHAINS = 4
LENGTHS = (1000, 6000)  # draws a chain: at first, and if those have not converged


def posterior_model(fit: Fit) -> pm.Model:
    """Return the model that belongs to a fit: its own likelihood, under log-uniform priors.

    A parameter that may be negative is uniform in its inverse sinh instead (see `stretched`).
    """
    problem, best = fit.problem, fit.estimate[:-1]
    mean = fit.prediction.copy(data=np.concatenate([problem.start(best)[None], problem.observed]))
    scheme = {name: getattr(problem, name) for name in ("border", "refinement", "flux")}
    fixed = {name: value for name, value in problem.fixed.items() if name in problem.law.symbols}
    op: Any = solver_op(mean, problem.law, fixed=fixed, **scheme)
    # The fit has measured any noise in empty bins, so its share of each density is taken off.
    bare = op(best).eval(mode="FAST_COMPILE")[0]
    target = problem.observed - (problem.predict(best) - bare)
    seen = np.flatnonzero(problem.seen)
    with pm.Model() as model:
        values = []
        for name, estimate, ends in zip(fit.names, fit.estimate, fit.bounds[:, None], strict=True):
            low, high, start = stretched(np.append(ends, estimate), ends)
            start = np.clip(start, low + 1e-4 * (high - low), high - 1e-4 * (high - low))
            label = f"{'log' if ends[0, 0] > 0 else 'asinh'}_{name}"
            prior = pm.Uniform(label, low, high, initval=start)
            values.append(pm.Deterministic(name, natural(prior, ends)[0]))
        predicted = op(pt.stack(values[:-1])).ravel()[seen]
        residuals = (target.ravel()[seen] - predicted) * problem.root_weights[1:].ravel()[seen]
        pm.Potential("densities", fit.log_likelihood.of(residuals, values[-1]))
    return model


def sample_posterior(fit: Fit, *, seed: int = 0, workers: int | None = None) -> xr.DataTree:
    """Sample `posterior_model`, with the same result for any number of workers.

    Chains that have not converged are run once more, for longer. Judge them with `diagnose`.
    """
    bounds = dict(zip(fit.names, map(tuple, fit.bounds), strict=True))
    settings = {"model": fit.problem.law.name, "noise": fit.noise, "fixed": dict(fit.problem.fixed)}
    # With fast maths, code from PyTensor's cache rounds otherwise than code that is newly compiled.
    with pytensor.config.change_flags(numba__fastmath=False), posterior_model(fit):
        step = LaplaceMetropolis()
        for draws in LENGTHS:
            trace = pm.sample(
                draws,
                tune=50,
                step=step,
                chains=CHAINS,
                cores=min(workers or cores(), CHAINS),
                mp_ctx=START_METHOD,
                random_seed=seed,
                quiet=True,
                compute_convergence_checks=False,
            ).posterior
            if trace.sizes["chain"] * trace.sizes["draw"] < CHAINS * draws:
                raise KeyboardInterrupt  # PyMC swallows Ctrl-C and returns what it has
            chains = inference_data(
                {name: trace[name] for name in fit.names},
                bounds=bounds,
                labels=labels(fit.problem.law),
                attrs=stamp(settings, seed),
            )
            if not diagnose(chains).mixing:
                break
    return chains
