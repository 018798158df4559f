import math
import random
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special

from epiform.errors import InputError
from epiform.kidney.automaton import Rules, simulate
from epiform.kidney.field import solve_field
from epiform.kidney.shapes import SHAPES, bud, initial_shape, on_lattice
from epiform.kidney.step import CERTAIN, ENTRIES, PHI, WALL, take_turns
from epiform_book.published import MECHANISMS

CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def naive_step(cells, level, rules, dice):
    """Follow section 2.2 to the letter: shuffle all the cells and visit each in turn."""

    def around(site):
        return [(site[0] + i, site[1] + j) for i, j in ((0, 1), (1, 0), (0, -1), (-1, 0))]

    def all_attached(sites):
        return all(any(near in sites for near in around(site)) for site in sites)

    cells, last = set(cells), len(level) - 1
    for cell in dice.sample(sorted(cells), len(cells)):
        free = [s for s in around(cell) if s not in cells and min(s) > 0 and max(s) < last]
        moves = dice.random() < rules.p_move
        if moves and rules.attached:
            free = [site for site in free if all_attached(cells - {cell} | {site})]
        chance = NormalDist().cdf(rules.c1 + rules.c2 * level[cell])
        if free and (moves or dice.random() < chance):
            beta = rules.beta_move if moves else rules.beta_division
            cells.add(dice.choices(free, [math.exp(beta * level[site]) for site in free])[0])
            cells -= {cell} if moves else set()
    return cells


@pytest.mark.parametrize(("p_move", "attached"), [(0.3, False), (0.9, False), (0.7, True)])
def test_a_step_has_the_law_of_a_full_random_order(p_move, attached):
    # A block with buried cells, against a wall, in a rough field.
    rules = Rules(-2, 4, p_move, beta_move=3, beta_division=6, attached=attached)
    rng, dice, runs = np.random.default_rng(0), random.Random(0), 6000
    level = rng.random((9, 9), dtype=np.float32)
    start = np.pad(np.zeros((7, 7), np.uint8), 1, constant_values=WALL)
    start[1:5, 2:6] = start[5, 3] = 1
    cells = [(int(i), int(j)) for i, j in np.argwhere(start == 1)]
    work = np.empty(81, np.uint8), np.empty(81, np.uint32)
    constants = (-2.0, 4.0, p_move, 3.0, 6.0), attached, PHI

    ours, naive = np.tile(start, (runs, 1, 1)), np.zeros((runs, 9, 9), dtype=bool)
    for run in range(runs):
        take_turns(ours[run], level, (1, 6, 2, 6), *work, rng, *constants)
        naive[run][*zip(*naive_step(cells, level.astype(float), rules, dice), strict=True)] = True

    # Compare how often each site, and each pair of sites, is occupied: some 500 comparisons
    # that can vary, of which the largest exceeds 4.5 standard errors once in 300 seeds.
    first, second = (np.float32(x.reshape(runs, -1) == 1) for x in (ours, naive))
    first, second = first.T @ first / runs, second.T @ second / runs
    pooled = (first + second) / 2
    assert (np.abs(first - second) <= 4.5 * np.sqrt(2 * pooled * (1 - pooled) / runs)).all()


def test_the_table_of_the_switch_follows_the_normal_distribution():
    drive = np.linspace(-10, 10, 100_001)
    read = np.interp((drive + CERTAIN) * ENTRIES, np.arange(len(PHI)), PHI)
    assert np.abs(read - special.ndtr(drive)).max() < 2e-6


@pytest.mark.parametrize("name", MECHANISMS)
def test_each_mechanism_switches_alone(name):
    """One cell beside a sink: its fate has the probabilities of Eqs. 6 and 7."""
    mask = np.zeros((9, 9), dtype=bool)
    mask[2, 3] = True
    rules = Rules(-4, 6, 0.4, 20, 30, uptake=1, **MECHANISMS[name])
    level = solve_field(mask, 1)
    near = [1, 3, 2, 2], [3, 3, 2, 4]
    rng, runs = np.random.default_rng(1), 1200
    ends = np.array([simulate(rules, mask, 1, rng, keep=[1]).masks[0] for _ in range(runs)])

    def site_odds(beta):
        return np.exp(beta * level[near]) / np.exp(beta * level[near]).sum()

    divides = NormalDist().cdf(-4 + 6 * level[2, 3]) if "S" in name else 0.25
    moved = 0.4 * site_odds(20 * ("C" in name))
    divided = 0.6 * divides * site_odds(30 * ("A" in name))
    for stayed, expected in ((False, moved), (True, divided)):
        seen = ends[ends[:, 2, 3] == stayed][:, *near].sum(axis=0) / runs
        assert (np.abs(seen - expected) < 4 * np.sqrt(expected / runs) + 1 / runs).all()
    assert rules.division_probability(level[2, 3]) == pytest.approx(divides)


def responding(response):
    return type("Own", (Rules,), {"division_probability": lambda self, level: response(level)})


@pytest.mark.parametrize("stimulated", [True, False])
def test_a_response_of_ones_own_sets_the_chance_of_division(stimulated):
    def hill(level):
        return level**4 / (level**4 + 0.5**4)

    mask = np.zeros((61, 61), dtype=bool)
    mask[2:-2:3, 2:-2:3] = True  # no two compete for a site
    rules = responding(hill)(p_move=0, uptake=0.05, stimulated=stimulated)
    rng, chance = np.random.default_rng(7), hill(solve_field(mask, 0.05)[mask])
    births = [simulate(rules, mask, 1, rng, keep=()).cells[1] - mask.sum() for _ in range(200)]
    assert abs(np.mean(births) - chance.sum()) < 4 * np.sqrt((chance * (1 - chance)).sum() / 200)


@pytest.mark.parametrize("value", [-0.1, 1.5, math.nan])
def test_a_response_that_is_no_probability_is_refused(value):
    with pytest.raises(InputError, match="division_probability"):
        simulate(responding(lambda level: value)(), initial_shape(), 1, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("c2", "mean", "sd"),
    [(400, (3484, 7597, 13141), (21, 35, 59)), (120, (3080, 5043, 7217), (16, 37, 51))],
)
def test_cell_counts_match_an_independent_implementation(c2, mean, sd):
    # Its figures are from 40 runs, as ours are; allow 3.5 standard errors of the difference.
    rngs = np.random.default_rng(2).spawn(40)
    runs = [simulate(Rules(c2=c2), initial_shape(), 60, rng, keep=()).cells for rng in rngs]
    difference = np.mean(runs, axis=0)[[20, 40, 60]] - mean
    assert (np.abs(difference) < 3.5 * np.array(sd) * np.sqrt(2 / 40)).all()


@pytest.mark.parametrize(
    "rules", [Rules(c2=20), Rules(p_move=1), Rules(stimulated=False, p_constant=0)]
)
def test_moves_conserve_cells(rules):
    growth = simulate(rules, initial_shape(), 60, np.random.default_rng(3), keep=(0, 60))
    assert (growth.cells == 783).all()
    assert growth.masks[1].sum() == 783
    assert (growth.masks[0] != growth.masks[1]).any()


@settings(max_examples=40, deadline=None)
@given(
    p_move=st.floats(0, 1),
    beta=st.floats(0, 1e6),
    name=st.sampled_from(list(MECHANISMS)),
    attached=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_any_run_keeps_its_books(p_move, beta, name, attached, seed):
    rules = Rules(-1, 2, p_move, beta, beta, attached=attached, **MECHANISMS[name])
    growth = simulate(rules, on_lattice(np.ones((3, 5)), size=19), 15, np.random.default_rng(seed))
    masks = growth.masks
    assert (masks.sum(axis=(1, 2)) == growth.cells).all()
    assert (np.diff(growth.cells) >= 0).all()
    assert masks[:, 1:-1, 1:-1].sum() == masks.sum()
    company = ndimage.convolve(masks.astype(int), CROSS[None])
    assert not (masks[1:] & ~masks[:-1] & (company[:-1] == 0)).any()  # one site a step, at most
    assert not attached or company[masks].all()
    touching = masks.sum(axis=(1, 2)) > masks[:, 2:-2, 2:-2].sum(axis=(1, 2))
    assert growth.edge_step == (touching.argmax() if touching.any() else None)


def test_a_seed_repeats_a_run_whatever_is_kept():
    def run(seed, **options):
        return simulate(
            Rules(), initial_shape(size=151), 20, np.random.default_rng(seed), **options
        )

    some = run(4, keep=(20, 7, 20), fields=True)
    np.testing.assert_array_equal(some.masks, run(4).masks[[20, 7, 20]])
    assert (some.masks[0] != run(5).masks[20]).any()


def test_seeds_give_the_runs_of_version_0_2_on_any_processor():
    rngs = map(np.random.default_rng, range(3))
    ends = [simulate(Rules(), initial_shape(), 60, rng, keep=()).cells[-1] for rng in rngs]
    assert ends == [7218, 7257, 7082]


def test_the_field_is_reported_even_if_no_cell_senses_it():
    rules, rng = Rules(**MECHANISMS["none"]), np.random.default_rng(6)
    growth = simulate(rules, initial_shape(size=90), 5, rng, keep=[5], fields=True)
    np.testing.assert_allclose(growth.fields[0], solve_field(growth.masks[0]), atol=2e-4)


@pytest.mark.parametrize(
    "change", [{"p_move": 1.1}, {"c1": math.nan}, {"beta_move": -1}, {"uptake": math.inf}]
)
def test_impossible_rules_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        replace(Rules(), **change)


@pytest.mark.parametrize(
    ("initial", "steps", "keep", "cause"),
    [
        (np.zeros((9, 9)), 5, None, "no cells"),
        (initial_shape(), -1, None, "`steps`"),
        (initial_shape(), 10**9, None, "`steps`"),
        (initial_shape(), 5, [6], "step 6"),
        (initial_shape(size=2001), 1000, None, "GB"),
    ],
)
def test_impossible_runs_are_refused(initial, steps, keep, cause):
    with pytest.raises(InputError, match=cause):
        simulate(Rules(), initial, steps, np.random.default_rng(0), keep=keep)


def test_the_reference_ellipse_is_centred():
    y, x = np.ogrid[-200:201, -200:201]
    np.testing.assert_array_equal(initial_shape(), (x / 28) ** 2 + (y / 9) ** 2 <= 1)
    np.testing.assert_array_equal(bud(), initial_shape())
    np.testing.assert_array_equal(bud(angle=90), initial_shape().T)


@pytest.mark.parametrize("angle", [15, 30, 45, 120])
def test_a_turned_bud_keeps_its_area_and_points_the_way_asked(angle):
    rows, columns = np.nonzero(bud(30, 8, angle))
    offsets = columns - 200 + 1j * (rows - 200)
    assert len(rows) == pytest.approx(math.pi * 30 * 8, rel=0.02)
    assert np.angle(np.sum(offsets**2), deg=True) / 2 % 180 == pytest.approx(angle, abs=1)


@pytest.mark.parametrize("name", SHAPES)
def test_an_enlarged_image_returns_to_the_same_lattice(name):
    shape = initial_shape(name)
    image = np.kron(shape, np.ones((3, 3)))[400:, :900]
    np.testing.assert_array_equal(on_lattice(image, scale=1 / 3), shape)


def test_a_mass_too_large_for_the_lattice_is_refused():
    assert on_lattice(np.ones((8, 8)), size=10).sum() == 64
    with pytest.raises(InputError, match="`size`"):
        on_lattice(np.ones((9, 8)), size=10)
