"""Collisions of long rectangles (Falcó et al., Fig. 6), and the law of their boundary's motion."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.special import beta, betaincinv

from epiform.studies.tissue.fit import fit_densities
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.collisions import measures
from epiform_book.published import RECTANGLES
from epiform_book.recipe import Recipe
from epiform_book.tissue.synthetic import observe

GAP = 500.0  # µm, as in Fig. 4; the layout of Fig. 6 is not published
HOURS = 48.0
DISH = Grid.strip(-3600, 3600, 720)
# The right-hand tissue's width (µm) and density (cells/mm²). The left one is the control's.
CASES = {
    "control": (1000.0, 2600.0),
    "density mismatch": (1000.0, 1800.0),
    "width mismatch": (500.0, 2600.0),
}


def seeds(width: float, density: float, grid: Grid = DISH) -> NDArray[np.float64]:
    """Return the control's left strip and a right one of this `width` and `density`."""
    strips = zip((-1, 1), (CASES["control"], (width, density)), strict=True)
    return np.array([d * grid.rectangle(w, centre=(s * (GAP + w) / 2, 0)) for s, (w, d) in strips])


def strips(
    width: float,
    density: float,
    times: ArrayLike = (HOURS,),
    model: Model = RECTANGLES,
    grid: Grid = DISH,
) -> xr.Dataset:
    """Collide two strips, as `seeds` lays them, by Eq. 7.

    Returns ``density`` (time_h, tissue, x_um), its ``total``, the ``velocity`` in µm/h, and
    the ``boundary`` in µm from the middle of the gap: NaN before they meet.
    """
    frames = solve(model, grid, seeds(width, density, grid), times)
    total, plane = frames.sum(1), ("time_h", "x_um")
    return xr.Dataset(
        {
            "density": (("time_h", "tissue", "x_um"), frames),
            "total": (plane, total),
            "velocity": (plane, measures.velocity(model, grid, total)),
            "boundary": ("time_h", measures.boundary_position(frames[:, 0], frames[:, 1], grid.x)),
        },
        {"time_h": np.array(times, float), "x_um": grid.x},
    )


def counted(case: str, rng: np.random.Generator, sigma: float = 200.0) -> xr.DataArray:
    """Return synthetic counts of all cells in three dishes: bins of 50 µm, every 6 h from 6 h.

    The errors, of size `sigma`, are shared between neighbouring bins and successive frames.
    """
    clean = strips(*CASES[case], np.arange(6, HOURS + 1, 6)).total.coarsen(x_um=5).mean()
    return observe(clean.expand_dims(replicate=[1, 2, 3]), rng, sigma=sigma, window=2, memory=0.5)


def _calibration(index: int, rng: np.random.Generator, sigma: float, draws: int) -> xr.Dataset:
    """Fit a control, whose total obeys Eq. 3, and predict the boundaries of both mismatches."""
    fit = fit_densities(counted("control", rng, sigma), "porous-fisher", starts=2)
    table = fit.table.loc[["D", "r", "K"], ["estimate", "low", "high"]]
    table = table.assign(truth=RECTANGLES.symbols.values()).rename_axis("quantity")
    models = [fit.problem.model_at(theta[:-1]) for theta in fit.draws(draws, rng)]
    grid = Grid.strip(-3600, 3600, 288)
    for case in list(CASES)[1:]:
        last = np.array([solve(m, grid, seeds(*CASES[case], grid), [HOURS])[0] for m in models])
        found = measures.boundary_position(last[:, 0], last[:, 1], grid.x)
        table.loc[case] = (
            *np.quantile(found, [0.5, 0.025, 0.975]),
            strips(*CASES[case]).boundary.item(),
        )
    return table.to_xarray()


CALIBRATIONS = Recipe(
    "tissue_collision_calibrations",
    "Fits to synthetic control collisions, and the boundaries that they predict for mismatches.",
    _calibration,
    100,
    {"sigma": 200.0, "draws": 200},
)


def boundary_law(model: Model, left: float, right: float, time: ArrayLike) -> NDArray[np.float64]:
    """Return the boundary's long-time distance from the centre of mass without growth, in µm.

    `left` and `right` are the tissues' cells per mm of length, and m > 1. The total tends to the
    Barenblatt profile, of half-width R ∝ t^(1/(m+1)), and the boundary is a fixed quantile of it.
    """
    coefficient, m = model.per_tissue(1)[0, 0], model.exponent
    shape, excess = (0.5, m / (m - 1)), (left - right) / (left + right)
    height = 1000 * (left + right) / beta(*shape)  # the peak density times R
    rate = 2 * (m + 1) / (m - 1) * coefficient * height ** (m - 1)
    quantile = np.sign(excess) * np.sqrt(betaincinv(*shape, abs(excess)))
    return quantile * (rate * np.asarray(time)) ** (1 / (m + 1))


def power_law(exponent: float) -> Model:
    """Return the power law with the r, the K and the diffusivity at K of Fig. 6."""
    diffusion = RECTANGLES.packed_diffusivity
    return replace(RECTANGLES, name="power-law", diffusion=diffusion, exponent=exponent)


def long_run(exponent: float, hours: float = 1e5) -> xr.Dataset:
    """Follow the width mismatch without growth, beside `boundary_law`.

    Returns the ``simulated`` and the ``law``'s distances from the centre of mass, and the
    ``slope`` of the former against time over the last decade, on logarithmic axes.
    """
    model, times = replace(power_law(exponent), growth_rate=0), hours * np.logspace(-4, 0, 17)
    start = seeds(*CASES["width mismatch"])
    cells, centre = DISH.count(start), np.average(DISH.x, weights=start.sum(0))
    reach = 1.1 * float(boundary_law(model, cells.sum(), 0, hours))  # a lone tissue's edge, R
    grid = Grid.strip(-reach, reach, 1200)
    simulated = strips(*CASES["width mismatch"], times, model, grid).boundary - centre
    slope = np.polyfit(np.log(times[-5:]), np.log(simulated[-5:]), 1)[0]
    law = boundary_law(model, cells[0], cells[1], times)
    return xr.Dataset({"simulated": simulated, "law": ("time_h", law), "slope": slope})
