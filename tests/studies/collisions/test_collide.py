from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epiform
from epiform import fit_densities
from epiform.errors import InputError
from epiform.studies.collisions import collide as module
from epiform.studies.collisions.collide import collide, labels_on
from epiform.studies.tissue.published import FISHER_KPP, POROUS_FISHER
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.collisions.rectangles import counted
from epiform_book.tissue.exact import logistic


@pytest.fixture
def blocks():
    labels = np.zeros((30, 50), int)
    labels[4:14, 5:20], labels[16:28, 24:44] = 3, 700
    return labels


@pytest.mark.parametrize(("model", "cells"), [(FISHER_KPP, 117_620), (POROUS_FISHER, 106_450)])
def test_a_disc_that_fills_its_image_grows_as_on_open_ground(model, cells):
    disc = Grid.square(3400, 170).disc(1700)[None]
    result = collide(disc, pixel_size=20, hours=40, model=model, density=2700)
    assert result.cells[-1, 0] == pytest.approx(cells, rel=0.005)


@pytest.mark.parametrize("model", [FISHER_KPP, POROUS_FISHER, Model("power-law", 6e3, 0.2, 5e3, 4)])
@pytest.mark.parametrize(("radius", "hours"), [(100, 2), (100, 24), (1000, 1)])
def test_the_default_grid_suits_small_tissues_and_short_runs(model, radius, hours):
    canvas, rings = Grid.square(2 * radius, 200), Grid.radial(radius + 60 * hours + 500, 1500)
    result = collide(canvas.disc(radius)[None], pixel_size=canvas.spacing, hours=hours, model=model)
    fine = solve(model, rings, 2600 * rings.disc(radius), [hours])[0]
    assert result.cells[-1, 0] == pytest.approx(rings.count(fine), rel=0.005)
    assert result.area_um2[-1, 0] / 1e6 == pytest.approx(
        rings.count(fine >= fine.max() / 50), rel=0.05
    )


@settings(max_examples=10)
@given(st.floats(5, 40), st.floats(15, 90), st.booleans(), st.integers(0, 99))
def test_without_growth_every_seeded_cell_is_kept(pixel_size, spacing, walls, seed):
    labels = np.random.default_rng(seed).integers(0, 4, (23, 31))
    model, densities = replace(POROUS_FISHER, growth_rate=0), [1000, 2000, 3000]
    options = {"model": model, "density": densities, "spacing": spacing, "walls": walls}
    result = collide(labels, pixel_size=pixel_size, hours=3, **options)
    seeded = np.bincount(labels.ravel())[1:] * pixel_size**2 / 1e6 * densities
    assert result.cells.values == pytest.approx(np.array([seeded, seeded]), rel=1e-6)


def test_a_domain_that_proves_too_small_is_enlarged(blocks, monkeypatch):
    settings = {"pixel_size": 20, "hours": 20}
    roomy, domain = collide(blocks, **settings), module._domain
    monkeypatch.setattr(module, "_domain", lambda *a: domain(*a[:3], a[3] / 4, a[4]))
    assert collide(blocks, **settings).cells.values == pytest.approx(roomy.cells.values, rel=2e-3)


def test_inside_walls_a_full_dish_grows_logistically():
    result = collide(np.ones((37, 59), bool), pixel_size=13, hours=10, walls=True)
    exact = logistic(POROUS_FISHER, 2600, 10) * 37 * 59 * 13**2 / 1e6
    assert result.cells[-1, 0] == pytest.approx(exact, rel=0.002)


def test_results_lie_as_the_stencil_did_whatever_its_margins(blocks):
    result = collide(blocks, pixel_size=20, hours=1e-3, density=200, spacing=5)
    assert result.tissue.values.tolist() == ["3", "700"]
    assert (labels_on(result, blocks.shape, 20) == np.searchsorted([0, 3, 700], blocks)).all()
    tight, loose = (collide(np.pad(blocks, n), pixel_size=20, hours=9) for n in (0, 40))
    assert loose.cells.values == pytest.approx(tight.cells.values)


def test_mirror_images_end_with_equal_areas():
    labels = np.zeros((20, 41), int)
    labels[:, :15], labels[:, -15:] = 1, 2
    left, right = collide(labels, pixel_size=20, hours=15).area_um2.values[-1]
    assert left == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize(
    "stencil",
    [
        np.zeros((5, 5), int),
        np.zeros((0, 5), int),
        np.full((5, 5), 0.5),
        -np.ones((5, 5), int),
        np.arange(400).reshape(20, 20),
        np.ones((2, 5, 5)),
        np.full((1, 5, 5), np.nan),
        np.array([np.ones((5, 5)), np.zeros((5, 5))]),
    ],
)
def test_arrays_that_are_no_stencil_are_refused(stencil):
    with pytest.raises(InputError, match="stencil"):
        collide(stencil, pixel_size=50, hours=1)


@pytest.mark.parametrize("rate", [0.2, 0, -0.05])
@pytest.mark.parametrize("scale", [0.01, 30])
def test_areas_do_not_depend_on_the_scale_of_the_densities(blocks, scale, rate):
    one, scaled = (
        collide(
            blocks,
            pixel_size=40,
            hours=12,
            model=Model("fisher-kpp", 1000, rate, 5000 * k),
            density=2500 * k,
        )
        for k in (1, scale)
    )
    assert scaled.area_um2.values == pytest.approx(one.area_um2.values, rel=1e-4)


def test_a_slow_tissue_does_not_refine_the_grid_and_is_still_counted_well(blocks):
    options = {"pixel_size": 60, "hours": 30}
    unequal = options | {"model": replace(POROUS_FISHER, diffusion=(1.18, 0.1))}
    result = collide(blocks, **unequal)
    assert result.spacing_um > 0.8 * collide(blocks, **options).spacing_um
    finer = collide(blocks, spacing=result.spacing_um / 3, **unequal)
    assert result.cells.values == pytest.approx(finer.cells.values, rel=0.02)


def test_laws_of_ones_own_collide_and_those_without_a_plane_are_refused(blocks):
    law = epiform.law(
        diffusivity=lambda rho, a: a,
        growth=lambda rho, b, c: b * (1 - rho / c),
        bounds={"a": (10, 1e4), "b": (0.01, 1), "c": (100, 1e4)},
    )
    own, options = Model(law, a=1073, b=0.289, c=5113), {"pixel_size": 40, "hours": 10}
    ours, theirs = (collide(blocks > 0, model=model, **options) for model in (own, FISHER_KPP))
    assert ours.cells.values == pytest.approx(theirs.cells.values, rel=0.01)
    pushing = Model("power-law", *FISHER_KPP.symbols.values(), 1)
    ours, theirs = (collide(blocks, model=model, **options) for model in (own, pushing))
    assert ours.cells.values == pytest.approx(theirs.cells.values, rel=0.01)
    with pytest.raises(InputError, match="plane"):
        collide(blocks > 0, model=Model("pulled-sheet", 1, 0.1, 5000, speed=20), **options)


def test_a_fit_of_ones_own_law_gives_intervals(blocks):
    law = epiform.law(
        diffusivity=lambda rho, a: a * rho,
        growth=lambda rho, b, c: b * (1 - rho / c),
        bounds={"a": (0.1, 10), "b": (0.01, 1), "c": (1e3, 1e4)},
    )
    counts = counted("control", np.random.default_rng(0))
    options = {"pixel_size": 40, "hours": 6, "draws": 39, "spacing": 40}
    own, built_in = (
        collide(blocks > 0, fit=fit_densities(counts, each, starts=1), **options)
        for each in (law, "porous-fisher")
    )
    for end in ("cells_low", "cells_high"):
        assert own[end].item() == pytest.approx(built_in[end].item(), rel=0.02)


def test_intervals_and_band_match_a_known_spread():
    # In a full dish only r matters; a free edge's place follows D alone without growth.
    rates = np.linspace(0.01, 0.39, 79)
    draws = [replace(POROUS_FISHER, growth_rate=rate) for rate in rates]
    dish = collide(np.ones((10, 10), bool), pixel_size=100, hours=5, walls=True, draws=draws)
    ends = [logistic(draws[k], 2600, 5) for k in (1, -2)]  # the 2nd of 79 cuts off 2.5%
    assert [dish.cells_low.item(), dish.cells_high.item()] == pytest.approx(ends, rel=1e-3)
    assert not dish.band.any()

    disc, options = Grid.square(2000, 100).disc(500)[None], {"pixel_size": 20, "hours": 10}
    draws = [Model("porous-fisher", D, 0, 5000) for D in np.linspace(0.5, 2, 39)]
    ring = collide(disc, model=draws[19], draws=draws, **options)
    expected = (ring.area_um2_high - ring.area_um2_low).item()
    assert ring.band.sum() * 20**2 == pytest.approx(expected, rel=0.1)


def test_a_fit_gives_intervals_that_follow_the_seed(blocks):
    fit = fit_densities(counted("control", np.random.default_rng(0)), "porous-fisher", starts=2)
    options = {"pixel_size": 40, "hours": 6, "fit": fit, "draws": 39, "spacing": 40}
    one, same, other = (collide(blocks, seed=seed, **options) for seed in (1, 1, 2))
    assert one.equals(same) and not one.cells_low.equals(other.cells_low)
    assert ((one.cells_low < one.cells[-1]) & (one.cells[-1] < one.cells_high)).all()


def test_scores_against_shapes_whose_distance_is_known():
    y, x = np.mgrid[-99.5:100, -99.5:100]
    halves = (np.hypot(x, y) < 50) * (1 + (x > 0))
    filmed = (np.hypot(x, y) < 60) * (1 + (x > 4))
    options = {"pixel_size": 10, "hours": 1e-3, "spacing": 2.5}
    result = collide(halves, observed=filmed, **options)
    assert result.edge_error_um == pytest.approx(100, abs=8)
    assert result.boundary_error_um == pytest.approx(45, abs=5)  # 40, and more at its ends
    shared = [
        ((halves == k) & (filmed == k)).sum() / ((halves == k) | (filmed == k)).sum()
        for k in (1, 2)
    ]
    assert result.overlap.values == pytest.approx(shared, abs=0.02)
    together = collide(halves, observed=filmed > 0, **options)
    assert together.overlap.values == pytest.approx([25 / 36] * 2, abs=0.02)
    with pytest.raises(InputError, match="same canvas"):
        collide(halves, observed=filmed[1:], **options)


def test_ground_out_of_the_picture_is_not_scored(blocks):
    film = labels_on(collide(blocks, pixel_size=40, hours=12), blocks.shape, 40)
    assert film[0].any()
    assert collide(blocks, pixel_size=40, hours=12, observed=film).overlap.min() > 0.999
