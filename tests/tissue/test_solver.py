"""The solver against exact solutions, reference values and its own guarantees."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from epiform.errors import InputError
from epiform.studies.tissue.published import FISHER_KPP, POROUS_FISHER
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import FLUXES, default_spacing, evolve, solve
from epiform_book.published import RECTANGLES
from epiform_book.tissue import exact

POWER_LAW = Model("power-law", 6000, 0.2, 5000, 2.6)
MODELS = [FISHER_KPP, POROUS_FISHER, POWER_LAW]
GRIDS = {
    "strip": Grid.strip(-2000, 2000, 40),
    "radial": Grid.radial(2000, 20),
    "plane": Grid.square(4000, 40),
}


def changed(model, **symbols):
    return Model.from_symbols(model.name, **(model.symbols | symbols))


def orders(errors):
    return -np.diff(np.log2(errors))


def direct(model, grid, density, hours, flux):
    """Integrate the same finite volumes for any number of tissues, plainly and with SciPy."""
    mobility, rate, capacity = model.per_tissue(len(density)).reshape(3, -1, *[1] * len(grid.shape))
    faces, centres = (grid.x_edges, grid.x) if grid.geometry == "radial" else (1, 1)
    m = model.exponent

    def change(_, state):
        state = np.maximum(state.reshape(density.shape), 0)
        total = state.sum(0, keepdims=True)
        gain = rate * state * (1 - total / capacity)
        for axis in range(1, state.ndim):
            own, both = np.moveaxis(state, axis, -1), np.moveaxis(total, axis, -1)
            push = np.diff(both**m) / m
            if flux == "upwind":
                push = np.maximum(both[..., 1:], both[..., :-1]) ** (m - 1) * np.diff(both)
            share = own / (both + 1e-200)
            flow = push * np.where(push > 0, share[..., 1:], share[..., :-1])
            flow = np.diff(own) if model.name == "fisher-kpp" else flow
            inflow = np.diff(faces * np.pad(flow, [(0, 0)] * (state.ndim - 1) + [(1, 1)])) / centres
            gain += mobility * np.moveaxis(inflow, -1, axis) / grid.spacing**2
        return gain.ravel()

    return solve_ivp(change, (0, hours), density.ravel(), rtol=1e-6).y[:, -1].reshape(density.shape)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("start", [300.0, 20_000.0])
def test_uniform_sheet_grows_logistically(model, start):
    grid, times = GRIDS["radial"], np.array([0, 3, 3, 25])
    expected = exact.logistic(model, start, times)[:, None] * np.ones(grid.shape)
    assert solve(model, grid, np.full(grid.shape, start), times) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rates", [0.0, -0.05, (-0.05, 0.0)])
def test_cells_die_at_one_rate_however_crowded(model, rates):
    grid = GRIDS["strip"]
    start = 9000 * np.array([grid.rectangle(600, centre=(x, 0)) for x in (-400, 400)])
    start = start[: np.size(rates)]
    end = solve(changed(model, r=rates), grid, start, 20)[0]
    assert grid.count(end) == pytest.approx(grid.count(start) * np.exp(20 * np.array(rates)))


@pytest.mark.parametrize("geometry", GRIDS)
@pytest.mark.parametrize(
    ("model", "least_order", "finest_error"),
    [  # the edge of a Barenblatt profile is a corner for m = 2, and vertical beyond
        (FISHER_KPP, 1.9, 1e-3),
        (POROUS_FISHER, 1.5, 1e-3),
        (POWER_LAW, 1.0, 3e-3),
    ],
)
def test_heat_kernel_and_barenblatt(model, least_order, finest_error, geometry):
    model, errors = changed(model, r=0), []
    for factor in (1, 2, 4, 8):
        grid = GRIDS[geometry].refined(factor)
        fine = grid.refined(3)
        start, end = (fine.coarsen(exact.point_source(model, fine, 3000, t), 3) for t in (20, 60))
        errors.append(grid.count(abs(solve(model, grid, start, 40)[0] - end)) / 3000)
    assert orders(errors).mean() > least_order
    assert errors[-1] < finest_error


@pytest.mark.parametrize(
    ("model", "geometry", "flux", "order"),
    [(model, geometry, "central", 2) for model in MODELS for geometry in GRIDS]
    + [(POROUS_FISHER, geometry, "upwind", 1) for geometry in ("strip", "radial")],
)
def test_order_on_a_smooth_solution(model, geometry, flux, order):
    def on(factor):
        factor *= 8 if flux == "upwind" else 1  # on coarse grids its two leading errors cancel
        grid = GRIDS[geometry].refined(factor)
        wave = np.cos(np.pi * grid.x / 2000)
        wave = wave * np.cos(np.pi * grid.y[:, None] / 2000) if geometry == "plane" else wave
        return grid.coarsen(solve(model, grid, 2000 + 1500 * wave, 8, flux=flux)[0], factor)

    differences = [np.std(step) for step in np.diff([on(k) for k in (1, 2, 4, 8)], axis=0)]
    assert orders(differences) == pytest.approx(order, abs=0.2)


@pytest.mark.parametrize(("model", "speed"), [(FISHER_KPP, 35.2), (POROUS_FISHER, 25.9)])
def test_front_speed(model, speed):
    grid, times = Grid.strip(0, 14_000, 1400), np.array([200, 300])
    packed = model.carrying_capacity
    reach = grid.count(solve(model, grid, packed * grid.rectangle(1000), times)) * 1000 / packed
    if model is FISHER_KPP:  # a pulled front lags by (3/2)√(D/r) ln t (Bramson)
        reach += 1.5 * np.sqrt(model.diffusion / model.growth_rate) * np.log(times)
    assert exact.front_speed(model) == pytest.approx(speed, abs=0.05)
    assert np.diff(reach) / 100 == pytest.approx(speed, rel=0.005)


@pytest.mark.parametrize("geometry", ["radial", "plane"])
@pytest.mark.parametrize(
    ("model", "cells", "radius"), [(FISHER_KPP, 117_620, 2867), (POROUS_FISHER, 106_450, 2709)]
)
def test_reference_disc_on_the_default_grid(model, cells, radius, geometry):
    spacing = default_spacing(model)
    n = int(4000 / spacing)
    radial = geometry == "radial"
    grid = Grid.radial(n * spacing, n) if radial else Grid.square(2 * n * spacing, 2 * n)
    density = solve(model, grid, 2700 * grid.disc(1700), 40)[0]
    assert grid.count(density) == pytest.approx(cells, rel=0.005)
    profile = density if radial else density[n, n:]
    assert np.interp(-1000, -profile, grid.x[-n:]) == pytest.approx(radius, abs=spacing / 2)


@pytest.mark.parametrize(
    ("width", "density", "boundary", "cells"),
    [(1000, 1800, 53.5, (9195, 8390)), (500, 2600, 33.4, (9107, 6725))],
)
def test_reference_strips(width, density, boundary, cells):
    grid = Grid.strip(-4000, 4000, 160)
    left = 2600 * grid.rectangle(1000, centre=(-750, 0))
    right = density * grid.rectangle(width, centre=(250 + width / 2, 0))
    end = solve(RECTANGLES, grid, [left, right], 48)[0]
    assert grid.count(end) == pytest.approx(cells, rel=0.001)
    behind = np.cumsum([0, *(end.sum(0) * grid.areas)])
    assert np.interp(grid.count(end[0]), behind, grid.x_edges) == pytest.approx(boundary, abs=0.5)
    mixed = end.min(0) > 0.05 * end.sum(0)
    assert 1 <= mixed.sum() <= 3


@pytest.mark.parametrize("flux", FLUXES)
@pytest.mark.parametrize("geometry", GRIDS)
@pytest.mark.parametrize("model", [*MODELS, changed(POWER_LAW, m=1.3)])
def test_steps_add_little_to_the_error_of_the_grid(model, geometry, flux):
    grid = GRIDS[geometry]
    start = 2700 * (grid.rectangle(900) if geometry == "strip" else grid.disc(450))
    expected = direct(model, grid, start[None], 20, flux)[0]
    error = grid.count(abs(solve(model, grid, start, 20, flux=flux)[0] - expected))
    assert error < 0.01 * grid.count(expected)  # these grids are themselves out by several per cent


@pytest.mark.parametrize("model", MODELS)
def test_parameters_for_each_tissue(model):
    model = changed(model, D=(model.diffusion / 3, model.diffusion), r=(0.3, 0.1), K=(6000, 3000))
    grid = Grid.strip(-2000, 2000, 160)
    start = 2600 * np.array([grid.rectangle(500, centre=(x, 0)) for x in (-400, 400)])
    end, expected = solve(model, grid, start, 30)[0], direct(model, grid, start, 30, "central")
    # The plain scheme smears a sharp boundary, where ours does not.
    tolerance = 0.002 if model.name == "fisher-kpp" else 0.03
    assert grid.count(end) == pytest.approx(grid.count(expected), rel=tolerance)
    early = solve(model, grid, start, 0.2)[0]
    for tissue in range(2):  # until they meet, each is alone
        own = changed(model, **{s: v[tissue] for s, v in model.symbols.items() if s != "m"})
        assert early[tissue] == pytest.approx(solve(own, grid, start[tissue], 0.2)[0], abs=60)


@pytest.mark.parametrize("flux", FLUXES)
@pytest.mark.parametrize("model", MODELS)
def test_two_like_tissues_add_up_to_one(model, flux):
    grid = GRIDS["plane"]
    start = np.array(
        [2600 * grid.disc(500, (-700, 90)), 1500 * grid.rectangle(400, 2000, (300, 0))]
    )
    both = solve(model, grid, start, [5, 30], flux=flux).sum(1)
    assert both == pytest.approx(solve(model, grid, start.sum(0), [5, 30], flux=flux), abs=1e-6)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    law=st.sampled_from([("fisher-kpp", 1), *(("power-law", m) for m in (1, 1.4, 2, 3.3, 10))]),
    geometry=st.sampled_from(list(GRIDS)),
    flux=st.sampled_from(FLUXES),
    tissues=st.integers(1, 4),
    filled=st.sampled_from([0.003, 0.05, 1]),
    shared=st.booleans(),
)
def test_any_rough_start_conserves_cells(seed, law, geometry, flux, tissues, filled, shared):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 40, 2) if geometry == "plane" else rng.integers(1, 150, 1)
    grid = Grid(geometry, shape, rng.uniform(20, 100))
    start = (
        rng.random((tissues, *shape)) * (rng.random((tissues, *shape)) < filled) * 4000 / tissues
    )
    model = Model(law[0], 10 ** rng.uniform(2, 4, 1 if shared else tissues), 0, 4000, law[1])
    frames = solve(model, grid, start, np.sort(rng.uniform(0, 30, 3)), flux=flux)
    assert frames.min() >= 0
    assert grid.count(frames) == pytest.approx(np.tile(grid.count(start), (3, 1)), rel=1e-10)


@pytest.mark.parametrize("model", MODELS)
def test_no_direction_or_wall_is_special(model):
    grid, start = Grid.square(1500, 30), np.zeros((2, 30, 30))
    start[0, 11, 0], start[1, 29, 5:9] = 4000, 2500
    end = solve(model, grid, start, 25)[0]
    for move in (np.flip, lambda a, axis: np.swapaxes(a, 0 + axis, 3 - axis)):
        for axis in (1, 2):
            assert solve(model, grid, move(start, axis), 25)[0] == pytest.approx(
                move(end, axis), abs=1e-6
            )


@pytest.mark.parametrize("model", MODELS)
def test_output_is_smooth_in_the_parameters(model):
    """Over a sweep in which the counts of steps and stages change, slopes never jump."""
    grid = Grid.radial(4000, 100)
    for symbol, value in model.symbols.items():
        values = value * np.exp(np.arange(0, 0.2, 0.001))
        frames = [
            solve(changed(model, **{symbol: v}), grid, 2700 * grid.disc(1700), [10, 40]).ravel()
            for v in values
        ]
        slope, kink = (np.linalg.norm(np.diff(frames, n, axis=0), axis=1) for n in (1, 3))
        assert kink.max() < 0.05 * slope.min()


@pytest.mark.parametrize("tissues", [1, 2])
def test_evolve_yields_the_frames_of_solve(tissues):
    grid = GRIDS["plane"]
    start = 2000 * np.array([grid.disc(400, (x, 0)) for x in (-500, 500)[:tissues]])
    frames = list(evolve(POROUS_FISHER, grid, start, [0, 7, 20]))
    assert frames == pytest.approx(solve(POROUS_FISHER, grid, start, [0, 7, 20]), abs=1e-6)
    assert (frames[0] == start).all()


@pytest.mark.parametrize("model", [*MODELS, changed(POROUS_FISHER, D=0)])
def test_empty_stays_empty(model):
    for shape in ((40,), (2, 40)):
        assert not solve(model, GRIDS["strip"], np.zeros(shape), [0, 10]).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"density": np.full(40, np.nan)}, "from 0 to"),
        ({"density": np.full(40, np.inf)}, "from 0 to"),
        ({"density": np.full(40, -1.0)}, "from 0 to"),
        ({"density": np.ones(41)}, "do not fit"),
        ({"density": np.ones((0, 40))}, "do not fit"),
        ({"times": [2, 1]}, "in order"),
        ({"times": [-1]}, "from 0 up"),
        ({"times": [1, np.nan]}, "finite"),
        ({"times": [np.inf]}, "finite"),
        ({"times": []}, "one or more"),
        ({"flux": "weno"}, "central, upwind"),
        ({"times": [1e9]}, "steps"),
        ({"model": changed(POROUS_FISHER, D=1e12)}, "steps"),
        ({"model": changed(POROUS_FISHER, r=1e6)}, "steps"),
        ({"model": changed(POROUS_FISHER, K=(1e-9, 5000)), "density": np.ones((2, 40))}, "steps"),
        ({"model": changed(POROUS_FISHER, D=(1, 2))}, "2 values for 1"),
        ({"density": np.broadcast_to(1.0, (10**6, 40)), "times": range(9)}, "past the limit"),
    ],
)
def test_refusals_name_the_cause(change, message):
    call = {"model": POROUS_FISHER, "grid": GRIDS["strip"], "density": np.ones(40), "times": [40]}
    with pytest.raises(InputError, match=message):
        solve(**(call | change))
