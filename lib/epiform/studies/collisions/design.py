"""From a pattern to the stencil that grows into it: the use that Falcó et al. foresee."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from skimage.measure import find_contours

from epiform.errors import InputError
from epiform.io.images import Paths
from epiform.io.stencils import Stencil, as_stencil
from epiform.studies.collisions import collide
from epiform.studies.collisions.outlines import sampled
from epiform.studies.tissue.published import POROUS_FISHER
from epiform.tissue import measure
from epiform.tissue.design import Search, box_around
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model

REACHED = 0.95  # the mean overlap at which a target counts as reached...
LEAST = 0.90  # ...provided that no tissue falls below this
MIN_GAP = MIN_FEATURE = 200.0  # µm
DRAWS = 20


@dataclass(frozen=True)
class Design:
    """A stencil, and what is predicted to grow from it.

    `stencil` is a label image on the target's canvas, and `outlines` holds each tissue's closed
    curves, as (x, y) in µm from the canvas's top left corner. `prediction` is what `collide` gives
    for the occupied part of that canvas, with the labels ``opening``, ``target`` and ``grown``
    (row, column); the ``overlap`` (tissue) of the last two; the same under each parameter draw,
    ``overlap_draws`` (draw, tissue); and the mean overlap of each stencil tried, ``history``.
    """

    stencil: NDArray[np.uint8]
    outlines: list[list[NDArray[np.float64]]]
    prediction: xr.Dataset

    @property
    def reached(self) -> bool:
        """Whether the mean overlap is at least `REACHED`, and every tissue's at least `LEAST`."""
        overlap = self.prediction.overlap.values
        return bool(overlap.mean() >= REACHED and overlap.min() >= LEAST)

    @property
    def islands(self) -> int:
        """The number of pieces of the stencil that an opening cuts off from the rest."""
        return int(ndimage.label(np.pad(self.prediction.opening.values, 1) == 0)[1]) - 1


def design(
    target: Stencil | NDArray | Paths,
    *,
    hours: float,
    pixel_size: float | None = None,
    model: Model = POROUS_FISHER,
    density: ArrayLike | None = None,
    min_gap: float = MIN_GAP,
    min_feature: float = MIN_FEATURE,
    draws: Sequence[Model] = (),
) -> Design:
    """Search for the stencil whose tissues best cover a target after `hours`.

    Parameters
    ----------
    target, pixel_size, hours, model
        As for `epiform.collide`, but the image shows the end.
    density
        Seeding densities to keep, in cells/mm². By default they are searched, from `K`/10 to `K`;
        a law without `r` and `K` keeps the default of `collide`.
    min_gap, min_feature
        The narrowest wall between openings, and the narrowest opening, in µm.
    draws
        Other plausible models, from a fit or from `scatter`, under which to try the stencil.
    """
    target = as_stencil(target)
    canvas, count, pixel_size = target.labels(), len(target.names), target.scale(pixel_size)
    for keyword, value in {"min_gap": min_gap, "min_feature": min_feature}.items():
        if not 0 <= value <= 1e9:
            raise InputError(f"`{keyword}` is {value:g}. Give a length in µm, from 0 up.")
    collide.check_settings(model, pixel_size=pixel_size, hours=hours)
    areas = target.areas(pixel_size)
    usual = np.minimum(collide.DENSITY, model.symbols.get("K", np.inf))
    densities = collide.seeding(usual if density is None else density, areas, target.names)

    box = box_around(canvas > 0, (min_gap + min_feature) / pixel_size + 2)
    labels = canvas[box]
    search = _search(labels, pixel_size, hours, model, densities, min_gap, min_feature)
    if len(lost := np.setdiff1d(np.arange(count) + 1, search.target)):
        raise InputError(f"Tissue {target.names[lost[0] - 1]} is too thin to grow. Erase it.")
    best = search.run(densities, density is None and {"r", "K"} <= model.symbols.keys())
    stencil = np.zeros_like(canvas)
    outlines = _cut(search.margins(best.centres), search.grid, stencil[box], pixel_size)
    corner = np.array([box[1].start, box[0].start]) * pixel_size

    # What is reported comes from the stencil as written, on open ground.
    result = collide.collide(
        np.pad(stencil[box], 1),
        observed=np.pad(labels, 1),
        pixel_size=pixel_size,
        hours=hours,
        model=model,
        draws=draws,
        density=best.densities,
        spacing=search.grid.spacing,
    )
    result = result.rename(observed="target").assign_coords(tissue=target.names)
    opening = sampled(stencil[box], pixel_size, result.column.values, result.row.values)
    result["opening"] = result.target.dims, opening
    result["history"] = "trial", search.history
    result.attrs |= {"min_gap_um": min_gap, "min_feature_um": min_feature}
    return Design(stencil, [[corner + curve for curve in curves] for curves in outlines], result)


def scatter(model: Model, spread: float, rng: np.random.Generator) -> list[Model]:
    """Return `DRAWS` models in which the log of each parameter with a unit has this deviation."""
    if not 0 <= spread <= 0.5:
        raise InputError(f"`uncertainty` is {spread:g}. Give a share from 0 to 0.5.")
    given = model.symbols
    varied = [symbol for symbol in given if model.law[symbol].unit]
    draws = ({s: given[s] * rng.lognormal(0, spread, 1) for s in varied} for _ in range(DRAWS))
    return [Model.from_symbols(model.law, **given | draw) for draw in draws]


def _search(
    labels: NDArray, pixel_size: float, hours: float, model: Model, densities: NDArray,
    min_gap: float, min_feature: float,
) -> Search:  # fmt: skip
    """Put the target on a grid with room for tissues to overshoot it."""
    travel = measure.edge_travel(model, densities, hours)
    half = np.divide(labels.shape, 2) * pixel_size
    if travel.max() > 20 * half.max():
        raise InputError(
            f"In {hours:g} h an edge moves {travel.max():.3g} µm, over ten times the width of the "
            "target. Check `hours` and `pixel_size`."
        )
    sides = 2 * half + travel.max()
    fine = min(collide.front_spacing(model, travel), max(sides.max() / 300, 0.75 * pixel_size))
    spacing = float(max(fine, sides.max() / 500))
    shape = np.ceil(sides / spacing) + 16
    grid = Grid("plane", tuple(shape), spacing, tuple(-shape[::-1] * spacing / 2))
    # Interpolation and the target's pixels must not eat into the limits.
    radius = max(min_feature / 2 + 0.71 * pixel_size, 2 * spacing) + 0.15 * spacing
    apart = 2 * radius + min_gap + 1.42 * pixel_size
    allowed = np.outer(abs(grid.y) < half[0] - radius, abs(grid.x) < half[1] - radius)
    target = sampled(labels, pixel_size, grid.x, grid.y)
    lengths = radius / spacing, apart / spacing, travel / spacing
    return Search(model, grid, hours, target, allowed, *lengths)


def _cut(margins: NDArray, grid: Grid, stencil: NDArray, pixel_size: float) -> list[list[NDArray]]:
    """Draw the openings, where `margins` are positive, on `stencil`, and return their outlines."""
    first = np.array([grid.y[0], grid.x[0]]) + np.divide(stencil.shape, 2) * pixel_size
    outlines = []
    for label, margin in enumerate(margins, start=1):
        curves = [first + grid.spacing * curve for curve in find_contours(margin, 0)]
        corners = np.concatenate(curves) / pixel_size
        start = np.maximum(corners.min(0).astype(int), 0)
        part = stencil[tuple(map(slice, start, corners.max(0).astype(int) + 1, strict=True))]
        offset = ((start + 0.5) * pixel_size - first) / grid.spacing
        scale = [pixel_size / grid.spacing] * 2
        part[ndimage.affine_transform(margin, scale, offset, part.shape, "f4", 1) > 0] = label
        outlines.append([curve[:, ::-1] for curve in curves])
    return outlines
