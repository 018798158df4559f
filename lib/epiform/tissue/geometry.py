"""Finite-volume grids with closed walls, and the share of each cell that a shape covers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError, check_choice, check_positive
from epiform.tissue.laws import GEOMETRIES

MAX_CELLS = 4000 * 4000


@dataclass(frozen=True)
class Grid:
    """Equal cells along a strip or a radius, or square cells on a plane.

    Parameters
    ----------
    geometry
        One of `GEOMETRIES`.
    shape
        ``(cells,)``, or ``(rows, columns)`` on a plane, where y increases with the row.
    spacing
        The width of a cell, in µm.
    corner
        The (x, y) of the first cell's outer corner, in µm. On a radial grid, x is the inner radius.
    """

    geometry: str
    shape: tuple[int, ...]
    spacing: float
    corner: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        object.__setattr__(self, "corner", tuple(map(float, self.corner)))
        check_choice("geometry", self.geometry, GEOMETRIES)
        if len(self.shape) != (2 if self.geometry == "plane" else 1) or min(self.shape) < 1:
            raise InputError(f"A {self.geometry} grid cannot have the shape {self.shape}.")
        if math.prod(self.shape) > MAX_CELLS:
            raise InputError(
                f"A grid of {' x '.join(map(str, self.shape))} cells is past the limit of "
                f"{MAX_CELLS:,}. Use a wider spacing or a smaller domain."
            )
        if not 1e-9 < self.spacing < 1e9:
            raise InputError(
                f"A grid spacing of {self.spacing:g} µm is impossible. Give a positive length."
            )
        if self.geometry == "radial" and not self.corner[0] >= 0:
            raise InputError(f"A radial grid cannot start at a radius of {self.corner[0]:g} µm.")

    @classmethod
    def strip(cls, low: float, high: float, cells: int) -> Grid:
        """Divide x from `low` to `high` µm; nothing varies along y."""
        return cls("strip", (cells,), (high - low) / max(cells, 1), (low, 0.0))

    @classmethod
    def radial(cls, radius: float, cells: int) -> Grid:
        """Divide a disc of `radius` µm into rings."""
        return cls("radial", (cells,), radius / max(cells, 1))

    @classmethod
    def square(cls, side: float, cells: int) -> Grid:
        """Divide a square of `side` µm, centred on the origin, into `cells` x `cells`."""
        return cls("plane", (cells, cells), side / max(cells, 1), (-side / 2, -side / 2))

    def refined(self, factor: int) -> Grid:
        """Return the same domain with each cell split `factor` times along each axis."""
        return Grid(
            self.geometry, tuple(factor * n for n in self.shape), self.spacing / factor, self.corner
        )

    @property
    def x_edges(self) -> NDArray[np.float64]:
        """The x, or radius, of the faces between columns, walls included, in µm."""
        return self.corner[0] + self.spacing * np.arange(self.shape[-1] + 1.0)

    @property
    def y_edges(self) -> NDArray[np.float64]:
        """The y of the faces between the rows of a plane, walls included, in µm."""
        return self.corner[1] + self.spacing * np.arange(self.shape[0] + 1.0)

    @property
    def x(self) -> NDArray[np.float64]:
        """The x, or radius, of the cell centres, in µm."""
        return self.x_edges[:-1] + self.spacing / 2

    @property
    def y(self) -> NDArray[np.float64]:
        """The y of the cell centres of a plane, in µm."""
        return self.y_edges[:-1] + self.spacing / 2

    @property
    def extent(self) -> tuple[float, ...]:
        """A plane's walls (left, right, bottom, top) in µm, for ``imshow(origin="lower")``."""
        return *self.x_edges[[0, -1]].tolist(), *self.y_edges[[0, -1]].tolist()

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """The area of each cell in mm², with the grid's shape. A strip counts as 1 mm long."""
        breadth: Any = {"strip": 1000.0, "radial": 2 * np.pi * self.x, "plane": self.spacing}[
            self.geometry
        ]
        return np.broadcast_to(np.multiply(breadth, self.spacing / 1e6), self.shape)

    def count(self, density: ArrayLike) -> Any:
        """Return the number of cells in densities (cells/mm²) of shape ``(..., *shape)``."""
        return np.tensordot(np.asarray(density), self.areas, len(self.shape))[()]

    def coarsen(self, density: ArrayLike, factor: int) -> NDArray[np.float64]:
        """Average densities, shape ``(..., *shape)``, by area over blocks `factor` cells wide."""
        mass, areas = np.asarray(density) * self.areas, self.areas
        for axis in range(-len(self.shape), 0):
            starts = np.arange(0, self.shape[axis], factor)
            mass, areas = np.add.reduceat(mass, starts, axis), np.add.reduceat(areas, starts, axis)
        return mass / areas

    def rectangle(
        self, width: float, height: float = math.inf, centre: tuple[float, float] = (0.0, 0.0)
    ) -> NDArray[np.float64]:
        """Return the share of each cell of a strip or plane inside a rectangle; lengths in µm."""
        if self.geometry == "radial":
            raise InputError("A rectangle has no radial symmetry. Use a strip or a plane.")
        check_positive(width=min(width, 1e300), height=min(height, 1e300))  # either may be endless

        def share(edges: NDArray, length: float) -> NDArray:
            inside = np.diff(np.clip(edges, -length / 2, length / 2)) / np.diff(edges)
            return np.where(inside > 1e-9, inside, 0.0)  # rounding must not seed cells outside

        along_x = share(self.x_edges - centre[0], width)
        if self.geometry == "strip":
            return along_x
        return np.outer(share(self.y_edges - centre[1], height), along_x)

    def disc(self, radius: float, centre: tuple[float, float] = (0.0, 0.0)) -> NDArray[np.float64]:
        """Return the exact share of each ring or square inside a disc; lengths in µm."""
        check_positive(radius=radius)
        if self.geometry == "radial" and not any(centre):
            return np.diff(np.minimum(self.x_edges, radius) ** 2) / np.diff(self.x_edges**2)
        if self.geometry != "plane":
            raise InputError("A disc needs a plane, or the centre of a radial grid.")
        x = np.clip((self.x_edges - centre[0]) / radius, -1, 1)
        y = np.clip((self.y_edges - centre[1]) / radius, -1, 1)[:, None]
        # The unit disc's area between the axes and (x, y): flat-topped to `knee`, then an arc.
        knee = np.minimum(np.abs(x), np.sqrt(1 - y**2))
        quadrant = np.sign(x * y) * (np.abs(y) * knee + _under_arc(np.abs(x)) - _under_arc(knee))
        cover = np.diff(np.diff(quadrant, axis=0), axis=1) * (radius / self.spacing) ** 2
        # Rounding must not seed cells outside.
        return np.where(cover > 1e-9, np.minimum(cover, 1), 0.0)


def _under_arc(x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Integrate the unit circle's height from 0 to `x`."""
    return (x * np.sqrt(1 - x**2) + np.arcsin(x)) / 2
