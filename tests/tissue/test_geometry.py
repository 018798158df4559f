import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epiform.errors import InputError
from epiform.tissue.geometry import Grid

PLANE = Grid("plane", (50, 70), 40.0, (-1400, -1000))
OFFSETS = st.tuples(st.floats(-200, 200), st.floats(-200, 200))


@given(radius=st.floats(5, 790), centre=OFFSETS)
def test_a_disc_covers_its_exact_area_and_nothing_outside(radius, centre):
    cover = PLANE.disc(radius, centre)
    assert PLANE.count(cover) == pytest.approx(np.pi * radius**2 / 1e6, rel=1e-6)
    distance = np.hypot(PLANE.x - centre[0], PLANE.y[:, None] - centre[1])
    assert not cover[distance > radius + 29].any()  # half a cell's diagonal
    assert cover[distance < radius - 29] == pytest.approx(1)
    assert Grid.radial(900, 17).count(Grid.radial(900, 17).disc(radius)) == pytest.approx(
        PLANE.count(cover), rel=1e-6
    )


@given(width=st.floats(1, 2000), height=st.floats(1, 1500), centre=OFFSETS)
def test_a_rectangle_covers_its_exact_area(width, height, centre):
    assert PLANE.count(PLANE.rectangle(width, height, centre)) == pytest.approx(
        width * height / 1e6
    )
    strip = Grid.strip(-1300, 1300, 33)
    assert strip.count(strip.rectangle(width, centre=centre)) == pytest.approx(width / 1e3)


@pytest.mark.parametrize("grid", [PLANE, Grid.radial(2000, 30)])
def test_coarsening_a_refined_cover_gives_the_cover(grid):
    fine = grid.refined(3)
    assert fine.coarsen([fine.disc(777)], 3)[0] == pytest.approx(grid.disc(777), abs=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Grid.square(1000, 100_000), "past the limit"),
        (lambda: Grid.square(1000, 0), "shape"),
        (lambda: Grid.strip(5, -5, 10), "positive length"),
        (lambda: Grid.radial(np.nan, 10), "positive length"),
        (lambda: Grid("radial", (5,), 1.0, (-3, 0)), "radius"),
        (lambda: Grid("sphere", (5,), 1.0), "strip, radial, plane"),
        (lambda: Grid.radial(100, 10).disc(20, (5, 0)), "centre"),
        (lambda: Grid.radial(100, 10).rectangle(20), "symmetry"),
        (lambda: PLANE.disc(0), "above 0"),
        (lambda: PLANE.rectangle(-5, 10), "above 0"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_rectangle_covers_no_cell_more_than_once():
    cover = Grid.square(1999.7, 61).rectangle(1234.5, 987.6, (33.3, -77.7))
    assert (cover.min(), cover.max()) == (0, 1)
