import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator

from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.published import DOMAIN_SIDE
from epiform_book.tissue import numerics, solver_claims


@pytest.mark.parametrize("error", [numerics.release_error, numerics.count_error])
@pytest.mark.parametrize(
    ("law", "flux", "order"),
    [("fisher-kpp", "central", 2), ("porous-fisher", "central", 2), ("porous-fisher", "upwind", 1)],
)
def test_central_is_second_order_and_upwind_first(error, law, flux, order):
    errors = pd.Series({h: abs(error(law, h, flux)) for h in 170 / 2.0 ** np.arange(6)})
    assert numerics.order(errors) == pytest.approx(order, abs=0.15)


def test_section_two_holds():
    assert {claim.verdict for claim in solver_claims.claims()} == {"reproduced"}


@pytest.mark.parametrize(
    ("model", "cells", "misfit"),
    [
        (Model("fisher-kpp", 1081.6, 0.2887, 5105), 70, 566),
        (Model("porous-fisher", 1.185, 0.2142, 5319), 60, 477),
    ],
)
def test_upwind_is_the_authors_scheme(checks, model, cells, misfit):
    """Their parameters fit their frames as well as under their scheme, to the regridding's 2%."""
    frames = np.load(checks / "density_frames_DIGITISED.npz")
    grid, pixels = Grid.square(DOMAIN_SIDE, cells), Grid.square(DOMAIN_SIDE, 119)
    first, last = (
        RegularGridInterpolator((pixels.y, pixels.x), frames[key].astype(float))(
            (grid.y[:, None], grid.x)
        )
        for key in ("first_cells_per_mm2", "last_cells_per_mm2")
    )
    ours = solve(model, grid, first, frames["authors_model_time_h"][-1], flux="upwind")[0]
    assert np.sqrt(np.mean((ours - last) ** 2)) == pytest.approx(misfit, rel=0.02)
