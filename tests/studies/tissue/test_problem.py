import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from epiform.errors import InputError
from epiform.io.densities import read_densities
from epiform.paths import example
from epiform.studies.tissue.background import Background, find_background
from epiform.studies.tissue.fit import fit_densities
from epiform.studies.tissue.frames import filled, subdivided
from epiform.studies.tissue.problem import Problem
from epiform.studies.tissue.published import FISHER_KPP
from epiform.tissue.geometry import Grid
from epiform_book.tissue import synthetic

DISC = synthetic.expansion(FISHER_KPP, Grid.radial(4000, 40))
GRIDS = [Grid.radial(600, 6), Grid.strip(0, 600, 6), Grid("plane", (4, 6), 100)]


@given(st.data(), st.sampled_from(GRIDS), st.integers(1, 4))
def test_subdividing_keeps_each_bins_cells(data, grid, factor):
    frame = data.draw(arrays(float, grid.shape, elements=st.floats(0, 5000)))
    fine = subdivided(frame, grid, factor)
    assert fine.min() >= 0
    assert grid.refined(factor).coarsen(fine, factor) == pytest.approx(frame, abs=1e-6)


def test_a_gap_in_the_first_frame_favours_neither_side():
    assert list(filled(np.array([np.nan, 4, np.nan, 0]))) == [4, 4, 2, 0]


def test_sparse_cells_are_not_erased_with_the_background():
    clean = np.repeat([3000.0, 0, 300, 0], 30)
    frames = np.maximum(clean + np.random.default_rng(1).normal(0, 100, (2, 120)), 0)
    inside = Background(100, 40).tissue(*frames)
    assert inside[:30].all() and inside[63:87].all() and not inside[33:57].any()


def test_the_likelihood_survives_pickling_and_any_order_of_axes():
    theta = np.array([1000, 0.3, 5000, 100.0])
    likelihood = Problem(DISC, "fisher-kpp").likelihood()
    shuffled = DISC.isel(replicate=0, time_h=[2, 0, 1, 4, 3]).T
    assert pickle.loads(pickle.dumps(likelihood))(theta) == likelihood(theta)
    assert Problem(shuffled, "fisher-kpp").likelihood()(theta) == likelihood(theta)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DISC[:, :1], {}, "single time point"),
        (DISC.where(DISC.time_h == 6), {}, "single time point"),
        (DISC * 0, {}, "needs cells"),
        (DISC[..., :3], {}, "fewer than 4"),
        (DISC[..., [0, 1, 2, 5, 9]], {}, "uneven"),
        (DISC.rename(radius_um="depth"), {}, "dimensions"),
        (DISC + np.inf, {}, "infinite"),
        (DISC[[0] * 401], {}, "limits"),
        (DISC, {"fixed": {"K": -5}}, "impossible"),
        (DISC, {"fixed": {"m": 2}}, "has no 'm'"),
        (DISC, {"fixed": {"D": 1, "r": 1, "K": 1}}, "Every parameter"),
        (DISC, {"limits": {"D": (5, 1)}}, "low < high"),
        (DISC, {"model": "logistic"}, "`model` is 'logistic'"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        Problem(data, **options)


def test_pypesto_drives_the_likelihood_to_our_optimum():
    pypesto = pytest.importorskip("pypesto")
    from pypesto import optimize

    data = read_densities(example("disc_densities.csv"))
    ours = fit_densities(data, noise="independent", refinement=2)
    likelihood = ours.problem.likelihood()
    problem = pypesto.Problem(
        pypesto.Objective(lambda x: -likelihood(10**x)),
        *np.log10(likelihood.bounds.T),
        x_guesses=np.log10([[0.5, 0.1, 4000, 500]]),
    )
    optimizer = optimize.ScipyOptimizer("Nelder-Mead")
    result = optimize.minimize(problem, optimizer, n_starts=1, progress_bar=False)
    assert 10 ** result.optimize_result.x[0] == pytest.approx(ours.estimate, rel=2e-3)


def test_clipped_noise_has_the_mean_that_the_background_expects():
    densities, rng = np.array([0, 1e-20, 30, 100, 300, 799, 801, 5000]), np.random.default_rng(0)
    recorded = np.maximum(densities + 100 * rng.standard_normal((400_000, 1)), 0).mean(0)
    expected = Background(100, level=100 / np.sqrt(2 * np.pi)).expected(densities)
    np.testing.assert_allclose(expected, recorded, atol=4 * 100 / np.sqrt(400_000))


@pytest.mark.parametrize(("window", "memory"), [(1, 0), (2, 0.5)])
def test_noise_around_a_single_disc_is_found_and_measured_without_a_fit(window, memory):
    rings, rng = Grid.radial(4000, 70), np.random.default_rng(0)
    clean = synthetic.expansion(FISHER_KPP, rings, age=6)
    sets = [
        synthetic.observe(clean, rng, sigma=250, window=window, memory=memory) for _ in range(50)
    ]
    found = [find_background(data.values, rings.areas) for data in sets]
    assert found.count(None) <= 1
    assert np.median([each.scatter for each in found if each]) == pytest.approx(250, rel=0.1)
    assert find_background(clean.values.round(), rings.areas) is None
