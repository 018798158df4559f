"""The step method, in ordinary PyMC models whose posteriors are known exactly."""

import logging

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from epiform.errors import InputError
from epiform.inference.chains import inference_data
from epiform.inference.diagnostics import diagnose
from epiform.inference.mcmc import LaplaceMetropolis
from epiform.inference.mixture import laplace_mixture

CORRELATED = 1e-4 * np.array([[1, -0.98, 0.6], [-0.98, 1, -0.65], [0.6, -0.65, 1]])
EXACT = stats.gamma(3, scale=1 / 2)


def sample(draws=1000, cores=1, seed=0):
    options = {"quiet": True, "compute_convergence_checks": False, "random_seed": seed}
    return pm.sample(draws, tune=50, chains=4, cores=cores, step=LaplaceMetropolis(), **options)


def distance(draws, cdf):
    """Kolmogorov's distance, which exceeds 0.05 once in 100 times for 1,000 independent draws."""
    return stats.kstest(np.ravel(draws), cdf).statistic


@pytest.mark.parametrize("start", [1.5, 40])
def test_a_skewed_posterior_is_the_conjugate_gamma_from_any_start(start):
    with pm.Model():
        pm.Poisson("counts", pm.Exponential("rate", 1, initval=start), observed=[2])
        assert distance(sample().posterior["rate"], EXACT.cdf) < 0.05


def test_a_posterior_cut_by_a_bound_is_exact_and_is_named():
    with pm.Model():
        pm.Poisson("counts", 2 * pm.Uniform("rate", 4, 100), observed=[2])
        draws = sample().posterior["rate"].values
    assert distance(draws, lambda x: 1 - EXACT.sf(x) / EXACT.sf(4)) < 0.05
    verdict = diagnose(inference_data({"rate": draws}, bounds={"rate": (4, 100)}))
    assert verdict.problems == ("rate presses on the lower bound of its prior, 4.",)


def test_a_bent_ridge_is_sampled_exactly():
    with pm.Model():
        along = pm.Normal("along")
        pm.Normal("across", along**2, 0.2, shape=2)
        draws = sample().posterior["along"].values
    assert distance(draws, stats.norm.cdf) < 0.05
    assert diagnose(inference_data({"along": draws})).problems == ()


def test_a_gaussian_needs_only_its_laplace_approximation():
    precision = np.linalg.inv(CORRELATED)
    ((found,),) = laplace_mixture(lambda x: -x @ precision @ x / 2, np.full(3, 0.1)).covariances
    assert found == pytest.approx(CORRELATED, rel=1e-3)


def test_parameters_known_only_through_their_product_are_named():
    with pm.Model():
        logs = pm.Uniform("logs", -4, 4, shape=2)
        pm.Normal("product", logs.sum(), 0.01, observed=0)
        draws = np.exp(sample().posterior["logs"].values[..., 0])
    verdict = diagnose(inference_data({"a": draws}, bounds={"a": np.exp([-4, 4])}))
    assert [text[:19] for text in verdict.problems] == ["a is not identified"]


def test_a_seed_gives_the_same_chains_on_any_number_of_cores_and_no_logger_changes():
    level = logging.getLogger("pymc").level
    with pm.Model():
        pm.Normal("a")
        one, again, other = (sample(73, *run).posterior for run in [(1, 5), (2, 5), (1, 6)])
    assert one.equals(again) and not one.equals(other)
    assert not np.array_equal(one["a"][0], one["a"][1])
    assert logging.getLogger("pymc").level == level


def test_models_that_it_cannot_sample_are_refused():
    with pm.Model(), pytest.raises(InputError, match="initial point"):
        pm.Potential("never", pm.Normal("a") - np.inf)
        LaplaceMetropolis()
    with pm.Model(), pytest.raises(InputError, match="continuous"):
        pm.Poisson("count", 1)
        LaplaceMetropolis()
