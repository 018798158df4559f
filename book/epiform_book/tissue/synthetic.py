"""Synthetic expansions with a known truth, and the noise of counting them."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from epiform.studies.tissue.frames import GEOMETRY
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.published import DISC_DENSITY, DISC_RADIUS, DOMAIN_SIDE, SIGMA

TIMES = (6.0, 16.0, 26.0, 36.0, 46.0)  # the paper's initial state and its four frames, in hours


def expansion(
    model: Model,
    bins: Grid,
    times: ArrayLike = TIMES,
    *,
    radius: float = DISC_RADIUS,
    density: float = DISC_DENSITY,
    age: float = 0.0,
    refinement: int = 4,
    flux: str = "central",
) -> xr.DataArray:
    """Return the exact bin averages, in cells/mm², of a disc or band that expands under `model`.

    It starts sharp, with this `radius` or half-width (µm) and `density`, `age` hours before the
    first of `times`. The dimensions are (replicate, time_h, space), with one replicate.
    """

    grid, times = bins.refined(refinement), np.asarray(times, float)
    cover = grid.rectangle(2 * radius) if grid.geometry == "strip" else grid.disc(radius)
    frames = solve(model, grid, density * cover, times - times[0] + age, flux=flux)
    space = next(axes for axes, geometry in GEOMETRY.items() if geometry == bins.geometry)
    coords = {"replicate": [1], "time_h": times}
    coords |= {axis: bins.y if axis == "y_um" else bins.x for axis in space}
    attrs = {"units": "cells/mm²", "assumed": "synthetic data"}
    values = grid.coarsen(frames, refinement)[None]
    return xr.DataArray(values, coords, tuple(coords), "density_per_mm2", attrs)


def observe(
    clean: xr.DataArray,
    rng: np.random.Generator,
    *,
    sigma: float,
    window: int = 1,
    memory: float = 0.0,
) -> xr.DataArray:
    """Add Gaussian noise of size `sigma` to every frame, and clip at zero as a count would be.

    Parameters
    ----------
    window
        The width of a counting window, in bins. Windows that overlap share their errors.
    memory
        The correlation between the errors of successive frames.
    """
    space = tuple(range(2, clean.ndim))
    errors = rng.standard_normal(clean.shape)
    errors = ndimage.uniform_filter(errors, window, mode="wrap", axes=space)
    errors *= sigma * window ** (len(space) / 2)
    for frame in range(1, errors.shape[1]):
        errors[:, frame] = memory * errors[:, frame - 1] + np.sqrt(1 - memory**2) * errors[:, frame]
    return clean.copy(data=np.maximum(clean.values + errors, 0))


def replicates(
    model: Model,
    bins: Grid,
    count: int,
    rng: np.random.Generator,
    *,
    variation: float = 0.0,
    **design: NDArray | float,
) -> xr.DataArray:
    """Return `count` exact expansions; `design` goes to `expansion`.

    D, r and the initial density vary between them log-normally by the fraction `variation`, and K
    by half as much. `model` holds the geometric means.
    """

    density = design.pop("density", DISC_DENSITY)
    tissues = []
    for factors in np.exp(variation * rng.standard_normal((count if variation else 1, 4))):
        own = replace(
            model,
            diffusion=model.diffusion * factors[0],
            growth_rate=model.growth_rate * factors[1],
            carrying_capacity=model.carrying_capacity * factors[2] ** 0.5,
        )
        tissues.append(expansion(own, bins, density=density * factors[3], **design))  # type: ignore[arg-type]
    joined = xr.concat(tissues, "replicate").isel(replicate=np.arange(count) % len(tissues))
    return joined.assign_coords(replicate=np.arange(1, count + 1))


def scratches(
    model: Model,
    count: int,
    rng: np.random.Generator,
    *,
    wound: float = 1000.0,
    view: tuple[float, float] = (1300.0, 3000.0),
    density: float = 800.0,
    variation: float = 0.0,
) -> xr.DataArray:
    """Return nuclei counted in 50 µm bins across `count` scratches, every 12 h for two days.

    The sheet is far wider than the `view`, whose width and length are in µm. D, r and the density
    vary between wells log-normally, by the fraction `variation`.
    """
    grid, times, wells = Grid.strip(-3000, 3000, 600), np.arange(0.0, 49, 12), []
    for factors in np.exp(variation * rng.standard_normal((count, 3))):
        own = {
            "diffusion": model.diffusion * factors[0],
            "growth_rate": model.growth_rate * factors[1],
        }
        sheet = np.clip(1 - grid.rectangle(wound, centre=(rng.uniform(-25, 25), 0)), 0, 1)
        wells.append(solve(replace(model, **own), grid, density * factors[2] * sheet, times))
    x, area = grid.x[2::5], 50 * view[1] / 1e6
    values = rng.poisson(area * grid.coarsen(np.array(wells), 5)) / area
    data = xr.DataArray(values, {"replicate": np.arange(count) + 1, "time_h": times, "x_um": x})
    data = data.assign_coords(area_mm2=(("replicate", "x_um"), np.full((count, len(x)), area)))
    return data.sel(x_um=slice(-view[0] / 2, view[0] / 2))


def paper_design(
    model: Model,
    rng: np.random.Generator,
    *,
    sigma: float | None = None,
    flux: str = "upwind",
    size: int = 80,
) -> xr.DataArray:
    """Return data exactly as the paper models them (Eq. 4), made on its own grid and flux.

    The first frame is exact. The four others have independent errors of the published size, and
    are not clipped at zero.
    """
    data = expansion(model, Grid.square(DOMAIN_SIDE, size), refinement=1, flux=flux)
    sigma = SIGMA[model.name] if sigma is None else sigma
    data[:, 1:] += sigma * rng.standard_normal(data[:, 1:].shape)
    return data
