from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import Image
from scipy import ndimage

import epiform
from epiform.io import store
from epiform.io.stencils import read_stencil
from epiform.studies.collisions.collide import collide, labels_on
from epiform.studies.collisions.design import design
from epiform.studies.tissue.published import POROUS_FISHER
from epiform.tissue.geometry import Grid
from epiform.tissue.measure import overlap
from epiform.tissue.models import Model
from epiform_book.collisions.design_trials import PIXEL, TRIALS, grown_target


def assert_cuttable(stencil, pixel_size, gap, feature):
    for label in range(1, stencil.max() + 1):
        own = stencil == label
        away = ndimage.distance_transform_edt(~own)
        assert (away[(stencil > 0) & ~own].min() - np.sqrt(2)) * pixel_size >= gap  # edge to edge
        centres = ndimage.distance_transform_edt(own) * pixel_size >= feature / 2
        swept = ndimage.distance_transform_edt(~centres) * pixel_size
        assert swept[own].max() <= feature / 2 + 1.5 * pixel_size  # a cutter reaches every pixel


def test_a_grown_target_is_reached_when_the_stencil_is_grown_afresh():
    _, target = grown_target(4, 35, POROUS_FISHER, np.random.default_rng(0))
    found = design(target, pixel_size=PIXEL, hours=35)
    density = found.prediction.seeding_density
    afresh = collide(found.stencil, pixel_size=PIXEL, hours=35, density=density)
    overlaps = overlap(labels_on(afresh, target.shape, PIXEL), target, 4)
    assert found.reached
    assert overlaps.mean() >= 0.95
    assert found.prediction.overlap.values == pytest.approx(overlaps, abs=0.01)
    assert_cuttable(found.stencil, PIXEL, 200, 200)


def test_a_law_of_ones_own_gets_a_stencil_that_grows_into_the_target():
    own = epiform.law(
        lambda rho, c: c * rho, lambda rho, g: g * (1 - rho / 5319), {"c": (0.1, 9), "g": (0.1, 1)}
    )
    _, target = grown_target(2, 24, POROUS_FISHER, np.random.default_rng(0))
    found = design(target, pixel_size=PIXEL, hours=24, model=Model(own, c=1.18, g=0.214))
    afresh = collide(found.stencil, pixel_size=PIXEL, hours=24)  # the same law, built in
    assert overlap(labels_on(afresh, target.shape, PIXEL), target, 2).mean() >= 0.95


def test_every_stored_trial_reaches_its_target():
    trials = TRIALS.load()
    assert set(trials.tissues.values) == {2, 3, 4, 5, 6}
    assert trials["mean"].min() >= 0.95


@settings(max_examples=4)
@given(st.integers(0, 2**32), st.floats(0, 400), st.floats(100, 400))
def test_any_scribble_gets_a_stencil_that_can_be_cut(seed, gap, feature):
    noise = np.random.default_rng(seed).normal(size=(4, 90, 130))
    target = ndimage.gaussian_filter(noise, (0, 6, 6)).argmax(0)
    found = design(target, pixel_size=20, hours=4, density=2000, min_gap=gap, min_feature=feature)
    assert found.stencil.max() == 3
    assert_cuttable(found.stencil, 20, gap, feature)


def test_density_falls_when_the_smallest_opening_is_too_large():
    canvas = Grid.square(4000, 160)
    slow = Model("porous-fisher", 1.18, 0.1, 5319)
    sparse = collide(canvas.disc(310)[None], pixel_size=25, hours=25, model=slow, density=700)
    target = labels_on(sparse, canvas.shape, 25)
    settings = {"pixel_size": 25, "hours": 25, "model": slow, "min_feature": 600}
    assert not design(target, density=2600, **settings).reached
    free = design(target, **settings)
    assert free.reached
    assert free.prediction.seeding_density < 1000


def test_command_writes_a_stencil_at_scale(cli, tmp_path):
    canvas = Grid("plane", (150, 220), 40.0, (-3800, -3200))  # neither square nor centred
    x, y = np.meshgrid(canvas.x, canvas.y)
    target = (np.hypot(x / 3, y / 2) < 1000) * (1 + (np.arctan2(y, x) / np.pi * 4.5 + 4.5) // 1)
    Image.fromarray(target.astype(np.uint8)).save("<a>&.png")
    words = ("tissue", "design", "<a>&.png", "--pixel-size", 40, "--hours", 8, "--out", "plan")
    report = cli(*words, "--density", 3000, "--json").json
    assert [tissue["seeding_density"] for tissue in report["tissues"]] == [3000] * 9
    assert report["overlap"]["low"] < report["overlap"]["high"] < 1
    assert store.load("plan/prediction.nc").overlap.mean() == report["overlap"]["estimate"]

    stencil = read_stencil("plan/stencil.png").labels()
    assert stencil.max() == 9
    assert (stencil == target)[stencil > 0].mean() > 0.95  # same canvas, same order
    assert Image.open("plan/stencil.png").info["dpi"] == pytest.approx((635, 635), abs=0.1)
    svg = ElementTree.parse("plan/stencil.svg").getroot()
    assert (svg.get("width"), svg.get("height")) == ("8.8mm", "6mm")
    centres = (np.argwhere(stencil >= 0)[:, ::-1] + 0.5) * 0.04
    for label, path in enumerate(svg, start=1):
        inside = np.zeros(stencil.size, bool)
        for loop in path.get("d").replace("Z", "").split("M")[1:]:
            inside ^= Path([point.split(",") for point in loop.split()]).contains_points(centres)
        assert (inside != (stencil.ravel() == label)).sum() <= 0.01 * inside.sum()
    assert "--overwrite" in cli(*words).err


def test_command_says_when_a_target_is_out_of_reach(cli):
    stripes = np.pad(np.tile(1 + np.arange(100) // 4 % 2, (100, 1)), 30).astype(np.uint8)
    Image.fromarray(stripes).save("stripes.png")
    report = cli(
        "tissue", "design", "stripes.png", "--pixel-size", 30, "--hours", 15, "--json"
    ).json
    assert not report["reached"]
    assert "NOT reached" in report["warnings"][0]
    # Sharing the square between two blocks, whatever the stripes, gives a third.
    assert report["overlap"]["estimate"] == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "--pixel-size"),
        (("--pixel-size", 0.001), "--pixel-size"),
        (("--pixel-size", 20, "--min-gap", -5), "--min-gap"),
        (("--pixel-size", 20, "--min-feature", 1e6), "no room"),
        (("--pixel-size", 20, "--uncertainty", 3), "--uncertainty"),
        (("--pixel-size", 20, "--density", "1,2,3"), "--density"),
        (("--pixel-size", 20, "--hours", "nan"), "--hours"),
        (("--pixel-size", 20, "--hours", 1e6), "--hours"),
    ],
)
def test_command_refuses(cli, words, message):
    Image.fromarray(np.pad(np.repeat(np.uint8([[1, 2]] * 40), 20, 1), 10)).save("two.png")
    outcome = cli("tissue", "design", "two.png", "--hours", 10, *words)
    assert outcome.status == 2
    assert message in outcome.err
