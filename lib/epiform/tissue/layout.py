"""A law and its densities as the kernels of `epiform.tissue.stepping` take them."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from epiform.errors import InputError
from epiform.kernels import aligned
from epiform.tissue.geometry import Grid
from epiform.tissue.stepping import RIM, Array, Spans
from epiform.tissue.vectors import LANES

MAX_STEPS = 2_000_000  # sweeps of the grid
MAX_UPDATES = 1e12  # sweeps times cells: a quarter of an hour or more
NO_TABLE = np.empty((0, 3, 2))
OVERFLOW = "The solution overflowed. Check the units of the parameters and densities."


class Terms(NamedTuple):
    """A diffusivity of coefficient·ρ^(exponent - 1), and logistic growth.

    A law of one's own has tables in their place, over densities that are measured in `unit`.
    """

    coefficient: Any
    rate: Any
    capacity: Any
    exponent: Any
    diffusion: Array = NO_TABLE
    growth: Array = NO_TABLE
    unit: float = 1.0


def lay_out(grid: Grid, density: Array) -> tuple[Array, Spans, Array]:
    """Return the tissues and four work arrays, their spans, and a view of them like `density`."""
    count, columns = density.size // math.prod(grid.shape), grid.shape[-1]
    rows, width = math.prod(grid.shape[:-1]) + 2 * RIM, walls(grid).shape[1]
    spans = np.zeros((count, rows, 2), np.int64)
    spans[:, RIM:-RIM, 1] = columns
    block = aligned(count + 4, rows * width)
    inside = block.reshape(-1, rows, width)[:count, RIM:-RIM, :columns].reshape(density.shape)
    inside[...] = density
    return block, spans, inside


def trace(peak: float) -> float:
    """Return the density below which the tail of a tissue is dropped."""
    return 1e-18 * peak + 1e-200


@lru_cache(maxsize=32)
def walls(grid: Grid) -> Array:
    """Return the weights of each column's left and right face, and the column's relative area."""
    radial = grid.geometry == "radial"
    faces = grid.x_edges if radial else np.ones(grid.shape[-1] + 1)
    areas = (faces[1:] + faces[:-1]) / 2
    faces[[0, -1]] = 0
    weights = aligned(3, (len(areas) // LANES + 1) * LANES)
    weights[:, : len(areas)] = faces[:-1] / areas, faces[1:] / areas, areas
    return weights


def check_effort(grid: Grid, hours: float, sweeps: float) -> None:
    """Refuse work that would take too long."""
    allowed = min(MAX_STEPS, MAX_UPDATES / math.prod(grid.shape))
    if not sweeps <= allowed:
        raise InputError(
            f"With these parameters, {hours:g} h needs about {sweeps:.2g} steps at a spacing "
            f"of {grid.spacing:.3g} µm; the limit on this grid is {allowed:.2g}. Check that D "
            "and r are in µm and hours, or use a wider spacing or a shorter time."
        )
