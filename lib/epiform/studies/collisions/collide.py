"""From a stencil to a collision (Falcó et al., section 4.1), on a domain that holds the tissues."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from epiform.errors import InputError
from epiform.io.images import Paths
from epiform.io.stencils import Stencil, as_stencil
from epiform.parallel import cores
from epiform.studies.collisions.outlines import labels_on, scores, with_outlines
from epiform.studies.tissue.published import POROUS_FISHER
from epiform.studies.tissue.saved import SavedFit, as_dataset, load_fit
from epiform.tissue import measure
from epiform.tissue.footprints import to_grid
from epiform.tissue.geometry import MAX_CELLS, Grid
from epiform.tissue.laws import COLLIDING, MAX_DENSITY
from epiform.tissue.models import Model
from epiform.tissue.solver import default_spacing, evolve

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

DENSITY = 2600.0  # cells/mm²: the seeding density of Fig. 4
DRAWS = 100
MAX_DRAWS = 400
MAX_FRAMES = 1000
MAX_DENSITIES = 100_000_000  # tissues times grid cells: 2.5 GB while solving
MAX_MOVIE = 400_000_000  # frames times grid cells: 2.4 GB
_UNITS = dict.fromkeys(["x", "y", "row", "column"], "µm") | {"time": "h", "purity": "%"}
_UNITS |= {"area_um2": "µm²", "density": "cells/mm²", "total": "cells/mm²"}


def collide(
    stencil: Stencil | NDArray | Paths,
    *,
    hours: float,
    pixel_size: float | None = None,
    model: Model | None = None,
    fit: Fit | SavedFit | str | Path | None = None,
    draws: int | Sequence[Model] = DRAWS,
    seed: int = 0,
    observed: Stencil | NDArray | Paths | None = None,
    density: ArrayLike = DENSITY,
    spacing: float | None = None,
    frames: int = 1,
    walls: bool = False,
    flux: str = "central",
) -> xr.Dataset:
    """Seed tissues through a stencil, lift it, and let them grow and collide (Eqs. 6 and 7).

    Parameters
    ----------
    stencil
        Image files, or what `read_stencil` makes of them; or a label image, with 0 for empty
        ground; or each tissue's share of each pixel, (tissue, rows, columns).
    hours, pixel_size
        The time for which the tissues grow; and the µm a pixel, unless the file records it.
    model, flux
        As for `epiform.tissue.solver.solve`; by default, the paper's Porous-Fisher model.
    fit, draws, seed
        In place of `model`, a fit or its folder. The collision is repeated for this many draws
        from its uncertainty. `draws` may also be the models themselves.
    observed
        The tissues as filmed after `hours`: like `stencil`, on its canvas and in its order.
    density
        The seeding density, in cells/mm²: one for all tissues, or one for each.
    spacing
        Of the grid, in µm. The default resolves the front, the smallest tissue and a short run.
    frames
        The number of evenly spaced times kept after time 0.
    walls
        Whether the border of the image is a wall. Otherwise the ground has no end.

    Returns
    -------
    xarray.Dataset
        ``density`` (tissue, y, x) at the last time; ``total``, ``labels`` and ``purity``, the
        largest tissue's share of the total, (time, y, x); ``cells`` and ``area_um2`` (time,
        tissue). Rows keep the image's order, and x and y are measured from its centre. Label n is
        the nth tissue, whose ground ends at 2% of its greatest density. Mixed ground counts
        towards each tissue's area by its share of the cells.

        Draws add the 95% intervals ``cells_low``, ``cells_high``, ``area_um2_low`` and
        ``area_um2_high`` (tissue) at the last time, and the ``band`` (row, column) that holds 95%
        of the outlines. `observed` adds each tissue's ``overlap`` (intersection over union), the
        mean distances ``boundary_error_um`` and ``edge_error_um`` from the filmed lines to ours,
        and with draws their shares ``boundary_in_band`` and ``edge_in_band``.
    """
    stencil = as_stencil(stencil)
    pixel_size = stencil.scale(pixel_size)
    if fit is not None and model is not None:
        raise InputError("A fit sets every parameter: give either `fit` or `model`.")
    model, draws = (model or POROUS_FISHER, draws) if fit is None else _fitted(fit, draws, seed)
    others = draws if isinstance(draws, Sequence) else ()
    check_settings(model, pixel_size=pixel_size, hours=hours, spacing=spacing)
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"`frames` is {frames}. Give a number from 1 to {MAX_FRAMES}.")
    areas = stencil.areas(pixel_size)
    densities = seeding(density, areas, stencil.names)
    filmed = None if observed is None else as_stencil(observed)
    if filmed and (filmed.shape != stencil.shape or len(filmed.names) not in (1, len(areas))):
        raise InputError(
            f"`observed` has {len(filmed.names)} tissue(s) on {filmed.shape} pixels, and the "
            f"stencil {len(areas)} on {stencil.shape}. Give the same tissues, or one mask of them "
            "all, on the same canvas."
        )
    reach = measure.edge_travel(model, densities, hours, measure.TRACE)
    if not spacing:  # a short run or a small tissue needs more, and so does a steep front
        usual, steepness = front_spacing(model, reach), model.exponent or 1
        finest = max(usual / 4, pixel_size * math.sqrt(math.prod(stencil.shape)) / 1000)
        least = min(reach.max() * steepness**2 / 6, math.sqrt(areas.min()))
        spacing = min(usual, max(finest, least / max(10, 6 * steepness - 2)))

    def grow(model: Model, room: float, frames: int = 1) -> xr.Dataset:
        while True:
            grid = _domain(stencil, pixel_size, spacing, None if walls else room, frames + 1)
            seeds = np.empty((len(densities), *grid.shape))
            for own, (coverage, box), value in zip(seeds, stencil.patches, densities, strict=True):
                y, x = ([span.start for span in box] - np.divide(stencil.shape, 2)) * pixel_size
                own[...] = value * to_grid(coverage, pixel_size, (x, y), grid)
            result = _record(model, grid, seeds, np.linspace(0, hours, frames + 1), flux)
            last = result.total.values[-1]
            rim = max(last[[0, -1]].max(), last[:, [0, -1]].max())
            if walls or rim <= measure.TRACE * last.max():
                return result.assign_attrs(pixel_size_um=pixel_size, spacing_um=grid.spacing)
            room = 1.5 * room + 4 * spacing

    result = grow(model, 1.05 * reach.max(), frames)
    result.area_um2[0] = areas  # known exactly, where the grid would round it up
    if others or filmed:
        result = with_outlines(result, stencil.shape)
        size = float(result.column[1] - result.column[0])

        def outcome(other: Model) -> tuple[NDArray, NDArray, NDArray]:
            end = grow(other, 1.3 * reach.max()).isel(time=-1)
            return end.cells.values, end.area_um2.values, labels_on(end, result.grown.shape, size)

        with ThreadPoolExecutor(cores()) as pool:
            ends = list(tqdm(pool.map(outcome, others), "draws", len(others), leave=False, delay=2))
        result = result.assign(_spread(*map(np.array, zip(*ends, strict=True))) if ends else {})
        if filmed:
            grown = [labels for *_, labels in ends]
            result = result.assign(scores(result, filmed.labels(), len(filmed.names), grown))
    for name in _UNITS.keys() & result.variables:
        result[name].attrs["units"] = _UNITS[name]
    settings = {"model": model.name, **model.symbols, "seeding_density": densities, "flux": flux}
    settings |= {"walls": int(walls), "draws": len(others), "peak": float(result.total.max())}
    return result.assign_coords(tissue=stencil.names).assign_attrs(settings)


def _fitted(fit: Fit | SavedFit | str | Path, draws: Any, seed: int) -> tuple[Model, list[Model]]:
    """Return a fit's model, and others that are plausible."""
    if draws not in (0, *range(39, MAX_DRAWS + 1)):
        raise InputError(f"`draws` must be from 39 to {MAX_DRAWS} for a 95% interval, or 0.")
    if isinstance(fit, str | Path):
        fit = load_fit(fit)
    elif not isinstance(fit, SavedFit):
        fit = SavedFit(as_dataset(fit), fit.model.law)
    return fit.model, fit.draw(draws, np.random.default_rng(seed))


def _spread(cells: NDArray, areas: NDArray, labels: NDArray) -> dict[str, tuple]:
    """Return 95% intervals over the draws, and the ground on whose label they do not agree."""
    found: dict[str, tuple] = {}
    for name, values in (("cells", cells), ("area_um2", areas)):
        # These quantiles hold 95% of further draws, however few there are.
        low, high = np.quantile(values, [0.025, 0.975], axis=0, method="weibull")
        found |= {f"{name}_low": ("tissue", low), f"{name}_high": ("tissue", high)}
    agreeing = (labels == np.median(labels, axis=0)).sum(axis=0)
    band = len(labels) - agreeing >= max(0.025 * (len(labels) + 1), 1)
    return found | {"band": (("row", "column"), band)}


def check_settings(model: Model, **lengths: float | None) -> None:
    """Refuse a model, and lengths or times, that cannot be meant."""
    for keyword, value in lengths.items():
        if value is not None and not 1e-6 <= value <= 1e9:
            raise InputError(f"`{keyword}` is {value:g}. Give a number from 1e-06 to 1e+09.")
    if "plane" not in model.law.geometries:
        raise InputError(
            f"{model.law} cannot be solved on a plane. Fit or choose one of {', '.join(COLLIDING)}."
        )
    for symbol, value in model.symbols.items():
        if model.law[symbol].unit == "cells/mm²" and np.min(value) < 1:
            raise InputError(f"{symbol} is {np.min(value):g}. Give `{symbol}` in cells/mm².")


def seeding(density: ArrayLike, areas: NDArray, names: list[str]) -> NDArray[np.float64]:
    """Return each tissue's seeding density, or refuse those that cannot be meant."""
    densities = np.ravel(density).astype(float)
    if len(densities) not in (1, len(areas)):
        raise InputError(
            f"`density` has {len(densities)} values for {len(areas)} tissue(s). "
            "Give one value, or one for each tissue."
        )
    densities = np.resize(densities, len(areas))
    for name, value, area in zip(names, densities, areas, strict=True):
        if not 0 < value <= MAX_DENSITY:
            raise InputError(f"`density` is {value:g}. Give a positive number of cells/mm².")
        if value * area < 1e6:
            raise InputError(
                f"Tissue {name} covers {area:.3g} µm² at {value:g} cells/mm², which is less than "
                "one cell. Give `pixel_size` in µm and `density` in cells/mm², or erase the speck."
            )
    return densities


def front_spacing(model: Model, travel: NDArray) -> float:
    """Return a spacing, in µm, that resolves the front of the tissue whose edge travels furthest.

    A slower tissue's narrow front would cost far more to resolve, and moves its count by 1 or 2%.
    """
    own = [default_spacing(alone) for alone in measure.each_tissue(model, len(travel))]
    return max(min(own), own[travel.argmax()] / 1.2)


def _domain(
    stencil: Stencil, pixel_size: float, spacing: float, reach: float | None, frames: int
) -> Grid:
    """Return a grid with room of `reach` µm around the tissues or, with None, the image's own."""
    canvas = np.array(stencil.shape) * pixel_size
    if reach is None:
        # Square cells seldom fit both sides: narrow them until the overhang is slight.
        columns = math.ceil(canvas[1] / spacing - 1e-6) + np.arange(40.0)
        overhang = (1e-6 - columns * canvas[0] / canvas[1]) % 1
        spacing = canvas[1] / columns[np.argmin(np.maximum(overhang, 0.1))]
        corner, shape = -canvas / 2, np.ceil(canvas / spacing - 1e-6)
    else:
        ends = np.array([[(span.start, span.stop) for span in box] for _, box in stencil.patches])
        low, high = pixel_size * np.array([ends.min((0, 2)), ends.max((0, 2))]) - canvas / 2
        shape = np.ceil((high - low + 2 * reach) / spacing) + 4
        corner = (low + high - shape * spacing) / 2
    limit = min(MAX_CELLS, MAX_DENSITIES // len(stencil.patches), MAX_MOVIE // frames)
    if not shape.prod() <= limit:
        raise InputError(
            f"The tissues need {shape[1] * spacing / 1e3:.3g} x {shape[0] * spacing / 1e3:.3g} mm, "
            f"or {shape.prod():.3g} grid cells of {spacing:.3g} µm; the limit for "
            f"{len(stencil.patches)} tissue(s) and {frames - 1} frame(s) is {limit:,}. Check "
            "`pixel_size` and `hours`, or give a wider `spacing` or fewer `frames`."
        )
    return Grid("plane", tuple(shape), spacing, (corner[1], corner[0]))


def _record(model: Model, grid: Grid, seeds: NDArray, times: NDArray, flux: str) -> xr.Dataset:
    """Solve, keeping of each frame only what does not grow with the number of tissues."""
    states = evolve(model, grid, seeds, times, flux=flux)
    movie = (len(times), *grid.shape)
    total, labels, purity = (np.zeros(movie, kind) for kind in (np.float32, np.uint8, np.uint8))
    cells, areas = np.zeros((2, len(times), len(seeds)))
    for index, state in enumerate(tqdm(states, "frames", len(times), leave=False, delay=2)):
        total[index], most, labels[index], boxes = measure.survey(state)
        room = (labels[index] > 0) / np.maximum(total[index], 1e-30)
        purity[index] = 100 * most * room + 0.5
        for tissue, box in enumerate(boxes):
            cells[index, tissue] = state[tissue][box].sum() * grid.spacing**2 / 1e6
            areas[index, tissue] = (state[tissue][box] * room[box]).sum()
    frames, counts = ("time", "y", "x"), ("time", "tissue")
    return xr.Dataset(
        {
            "density": (("tissue", "y", "x"), state.astype(np.float32)),
            "total": (frames, total),
            "labels": (frames, labels),
            "purity": (frames, purity),
            "cells": (counts, cells),
            "area_um2": (counts, areas * grid.spacing**2),
        },
        {"time": times, "y": grid.y, "x": grid.x},
    )
