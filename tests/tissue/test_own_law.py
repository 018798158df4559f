"""A reader's own laws, against the built-in ones and exact solutions."""

import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import epiform
from epiform.errors import InputError
from epiform.tissue.batch import Batch
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve

GRIDS = Grid.strip(-3000, 3000, 120), Grid.radial(3000, 60), Grid.square(6000, 60)
BOUNDS = {"D": (10, 1e4), "r": (0.001, 1), "K": (500, 1e4)}


def logistic(rho, r, K):
    return r * (1 - rho / K)


@pytest.fixture(scope="module")
def general():
    """The power law, with Richards' growth."""
    return epiform.law(
        lambda rho, D, K, m: D * (rho / K) ** (m - 1),
        lambda rho, r, K, b: r * (1 - np.power(rho / K, b)),
        BOUNDS | {"m": (1, 5), "b": (0.1, 10)},
    )


def island(grid):
    return 2700 * (grid.rectangle(1800) if grid.geometry == "strip" else grid.disc(900))


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("m", "tolerance"), [(1, 1e-4), (2, 1e-4), (1.3, 3e-3), (2.6, 3e-3)])
def test_the_built_in_laws_written_out(general, grid, m, tolerance):
    values, times = {"D": 3000, "r": 0.2, "K": 5000, "m": m}, [0, 10, 30]
    expected = solve(Model("power-law", **values), grid, island(grid), times)
    frames = solve(Model(general, b=1, **values), grid, island(grid), times)
    assert (grid.count(abs(frames - expected)) < tolerance * grid.count(expected)).all()


def pair(grid):
    """Two tissues of unlike density, which touch."""
    inner = grid.x < (450 if grid.geometry == "radial" else 200)
    return island(grid) * np.array([inner + 0 * island(grid), 0.5 * ~inner + 0 * island(grid)])


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("m", "tolerance"), [(1, 1e-4), (2, 1e-4), (1.3, 3e-3), (2.6, 3e-3)])
def test_the_built_in_laws_written_out_collide_alike(general, grid, m, tolerance):
    values, times = {"D": 3000, "r": 0.2, "K": 5000, "m": m}, [0, 10, 30]
    expected = solve(Model("power-law", **values), grid, pair(grid), times)
    frames = solve(Model(general, b=1, **values), grid, pair(grid), times)
    assert (grid.count(abs(frames - expected)) < tolerance * grid.count(expected)).all()


@pytest.mark.parametrize("grid", GRIDS)
def test_colliding_tissues_add_up_to_one_and_keep_their_own_cells(general, grid):
    model = Model(general, D=3000, r=0.2, K=5000, m=1.6, b=3)
    whole = solve(model, grid, pair(grid).sum(0), [10, 30])
    frames = solve(model, grid, pair(grid), [10, 30])
    assert frames.min() >= 0 and frames.sum(1) == pytest.approx(whole, abs=1e-3)
    still = solve(replace(model, growth_rate=0), grid, pair(grid), 30)[0]
    assert grid.count(still) == pytest.approx(grid.count(pair(grid)), rel=1e-9)
    with pytest.raises(InputError, match="share the parameters"):
        solve(replace(model, diffusion=(3000, 300)), grid, pair(grid), 30)
    with pytest.raises(InputError, match="central"):
        solve(model, grid, pair(grid), 30, flux="upwind")


@pytest.mark.parametrize("start", [5.0, 800.0, 6000.0])
@pytest.mark.parametrize("b", [0.2, 3, 10])
def test_a_uniform_sheet_follows_richards_curve(general, start, b):
    times = np.array([3, 20, 60])
    frames = solve(Model(general, D=1, r=0.2, K=5000, m=1, b=b), GRIDS[1], [start] * 60, times)
    expected = 5000 / (1 + ((5000 / start) ** b - 1) * np.exp(-0.2 * b * times)) ** (1 / b)
    # The error is in proportion to the number of divisions, of which there are up to ten.
    assert np.log(frames[:, 0] / start) == pytest.approx(np.log(expected / start), 3e-3, 1e-3)


def test_gompertz_growth_which_is_infinite_at_zero():
    gompertz = epiform.law(
        lambda rho: 500, lambda rho, r, K=4000: r * math.log(K / rho), {"r": (0, 1)}
    )
    grid = Grid.strip(-3000, 3000, 300)
    # Its logarithm stays a parabola, a - b x², with b' = -(r + 4Db) b.
    b0, r, t = 1 / 400**2, 0.1, 10
    b = r * b0 / ((r + 2000 * b0) * math.exp(r * t) - 2000 * b0)
    end = solve(Model(gompertz, r=r), grid, 1000 * np.exp(-b0 * grid.x**2), t)[0]
    assert end / end.max() == pytest.approx(np.exp(-b * (grid.x**2 - 100)), abs=5e-3)


def test_a_diffusivity_that_ends_at_capacity_conserves_cells_and_keeps_them_positive():
    jamming = epiform.law(lambda rho, D, K: D * (1 - rho / K), logistic, BOUNDS)
    for grid in GRIDS:
        frames = solve(Model(jamming, 2000, 0, 2800), grid, island(grid), [5, 40])
        assert frames.min() >= 0
        assert grid.count(frames) == pytest.approx(grid.count(island(grid)), rel=1e-10)
        assert solve(
            Model(jamming, 2000, 0.3, 2800), grid, island(grid), 90
        ).max() == pytest.approx(2800, rel=2e-3)
    with pytest.raises(InputError, match=r"diffusivity is negative .* D = 2000, K = 2000"):
        solve(Model(jamming, 2000, 0, 2000), grid, island(grid), 5)


@pytest.mark.parametrize("m", [1.0, 1.7])
def test_slopes_are_smooth(general, m):
    grid, values = GRIDS[0], np.array([3000, 5000, m, 0.2, 2])
    _, slopes = Batch(general, grid, [island(grid)], 30)([values])
    nudges = 1e-3 * np.diag(values)
    up, down = (
        Batch(general, grid, [island(grid)] * 5, 30)(values + s * nudges, False) for s in (1, -1)
    )
    for index in (0, 1, 3, 4):
        expected = (up - down)[index] / 2e-3
        assert slopes[0, ..., index] * values[index] == pytest.approx(
            expected, abs=3e-3 * abs(expected).max()
        )


def test_a_notebook_law_survives_another_process():
    notebook = {"__name__": "__main__", "np": np, "scale": 2.0}
    own = epiform.law(eval("lambda rho, D: scale * np.sqrt(D)", notebook), logistic, BOUNDS)
    notebook["scale"] = 100.0  # too late to count
    case = Model(own, 250_000, 0.2, 5000), GRIDS[1], island(GRIDS[1]), 10
    assert pickle.loads(pickle.dumps(own)) == own
    code = "import pickle, sys; f, a = pickle.load(sys.stdin.buffer); print(f(*a).sum())"
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((solve, case)),
        capture_output=True,
        check=True,
    )
    assert float(done.stdout) == pytest.approx(
        solve(Model("fisher-kpp", 1000, 0.2, 5000), *case[1:]).sum(), rel=1e-4
    )


@pytest.mark.parametrize(
    ("diffusivity", "bounds", "message"),
    [
        (lambda rho, D: D * len(sys.argv), BOUNDS, "`diffusivity` cannot be compiled"),
        (lambda rho, D: (D, rho), BOUNDS, "one number"),
        (1000, BOUNDS, "plain function"),
        (lambda rho, D, n: D, BOUNDS, "takes n: give"),
        (lambda rho: 1, BOUNDS, "has D, which neither"),
        (lambda rho, D: D, BOUNDS | {"D": (5, 1)}, "bounds of D"),
        (lambda rho, D: D * math.sqrt(rho - 100), BOUNDS, "diffusivity is not finite"),
    ],
)
def test_refusals_name_the_cause(diffusivity, bounds, message):
    with pytest.raises(InputError, match=message):
        solve(
            Model(epiform.law(diffusivity, logistic, bounds), 9, 0.1, 5000),
            GRIDS[0],
            island(GRIDS[0]),
            5,
        )
