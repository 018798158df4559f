"""The view as a window on a larger sheet: from binned densities to the solver's grid, and back."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from epiform.errors import InputError, check_choice
from epiform.studies.tissue import frames
from epiform.tissue.geometry import Grid

UNSEEN = 0.1  # how far the sheet beyond a border may differ from that at it: a relative sd


@dataclass(frozen=True, eq=False)
class Window:
    """One grid for all the replicates in `data`, each of which starts from its own first frame.

    Parameters
    ----------
    data
        Cells/mm², with dimensions time_h, optionally replicate, and x_um, radius_um, or y_um and
        x_um. Coordinates are bin centres, and NaN was not observed.
    border
        With "window" the sheet goes on past the view, at first as dense as it is at the border.
        With "walls" no cell crosses the ends of the data.
    refinement
        Grid cells to a bin, along each axis.
    """

    data: xr.DataArray
    border: str = "window"
    refinement: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", frames.checked(self.data))
        check_choice("border", self.border, ("window", "walls"))
        if not 1 <= self.refinement <= 1000 or math.prod(self.grid.shape) > 4 * frames.MAX_BINS:
            raise InputError(f"`refinement` {self.refinement} is below 1, or too fine a grid.")

    @cached_property
    def times(self) -> NDArray:
        """Hours from the first frame to each later one."""
        hours = self.data.time_h.values.astype(float)
        return hours[1:] - hours[0]

    @cached_property
    def bins(self) -> Grid:
        """The bins of the data."""
        return frames.grid_of(self.data)

    @property
    def counted(self) -> bool:
        """Whether the densities are counts of nuclei over `areas`."""
        return "area_mm2" in self.data.coords

    @cached_property
    def areas(self) -> NDArray:
        """The area of each bin that is in view, in mm², with shape (replicate, space)."""
        first = self.data.isel(time_h=0)
        if not self.counted:
            return np.broadcast_to(self.bins.areas, first.shape)
        return np.nan_to_num(first.area_mm2.broadcast_like(first).transpose(*first.dims).values)

    @cached_property
    def margins(self) -> NDArray:
        """The bins added before and after each axis: none at a side that the tissue never nears."""
        margins = np.zeros((len(self.bins.shape), 2), int)
        if self.border == "walls":
            return margins
        densest = np.fmax.reduce(self.data.values[:, [0, -1]], (0, 1))
        reached = frames.occupied(densest, 0.1)
        for axis, length in enumerate(reached.shape):
            touched = [reached.take(end, axis).any() for end in (0, -1)]
            margins[axis] = np.multiply(touched, length // (2 * reached.ndim))
        if self.bins.geometry == "radial":
            margins[0, 0] = min(margins[0, 0], self.bins.corner[0] // self.bins.spacing)
        return margins

    @cached_property
    def _padded(self) -> Grid:
        x, y = self.bins.corner - self.bins.spacing * self.margins[[-1, 0], 0]
        shape = tuple(self.bins.shape + self.margins.sum(1))
        return replace(self.bins, shape=shape, corner=(x, y))

    @cached_property
    def grid(self) -> Grid:
        """The cells on which the model is solved."""
        return self._padded.refined(self.refinement)

    def initial(self, first: NDArray, area: NDArray, beyond: ArrayLike = 1.0) -> NDArray:
        """Return the state on `grid` that continues a `first` frame, whose bins have this `area`.

        `beyond` scales the sheet that was not seen: one factor, or one for each end of x. The state
        is linear in it.
        """
        first = np.maximum(first, 0)
        state = np.pad(first, self.margins)
        unseen = np.pad(np.isnan(first), self.margins, constant_values=True)
        if unseen.any():
            sheet = np.pad(frames.filled(self._level(first, area)), self.margins, "edge")
            ends = np.broadcast_to(beyond, 2)[2 * np.arange(sheet.shape[-1]) // sheet.shape[-1]]
            state = np.where(unseen, sheet * ends, state)
        return frames.subdivided(state, self._padded, self.refinement)

    def _level(self, first: NDArray, area: NDArray) -> NDArray:
        """Average over a twentieth of the view, but never by more than a bin's noise could hide."""
        area = np.where(np.isnan(first), 0, area)
        box = [2 * (length // 20) + 1 for length in first.shape]
        cells, room = (
            ndimage.uniform_filter(each, box, mode="constant")
            for each in (np.nan_to_num(first) * area, area)
        )
        noise = np.sqrt(first * area + 1) / area.clip(1e-12) if self.counted else first / 8
        return np.clip(cells.clip(0) / room.clip(1e-12), first - 2 * noise, first + 2 * noise)

    def observe(self, density: NDArray) -> NDArray:
        """Average values of shape (..., *grid.shape) over the bins of the data."""
        view, inside = self._in_view
        density = density[view]
        return inside.coarsen(density, self.refinement) if self.refinement > 1 else density

    @cached_property
    def _in_view(self) -> tuple[tuple, Grid]:
        starts, inside = self.refinement * self.margins[:, 0], self.bins.refined(self.refinement)
        return (..., *map(slice, starts, starts + inside.shape, strict=True)), inside
