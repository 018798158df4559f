"""How well the solver does: against exact solutions, on finer grids, and at long times."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from epiform.studies.tissue.published import PUBLISHED
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve
from epiform_book.published import DISC_DENSITY, DISC_RADIUS
from epiform_book.tissue.exact import point_source

HOURS = 40.0  # the fitted span of the paper's expansions, from 6 h to 46 h
WALL = 4200.0  # µm: beyond the reach of the disc in that time
CONVERGED = 170 / 2**7  # µm: a spacing that puts the disc's edge on a cell's face


@lru_cache(maxsize=64)
def disc_expansion(model: Model, spacing: float, flux: str = "central") -> xr.DataArray:
    """Return the paper's disc every 10 h, on rings `spacing` µm wide, and its count of `cells`."""
    grid, times = Grid("radial", (round(WALL / spacing),), spacing), np.linspace(0, HOURS, 5)
    density = solve(model, grid, DISC_DENSITY * grid.disc(DISC_RADIUS), times, flux=flux)
    coords = {"time_h": times, "radius_um": grid.x, "cells": ("time_h", grid.count(density))}
    return xr.DataArray(density, coords, ("time_h", "radius_um"))


def count_error(name: str, spacing: float, flux: str = "central") -> float:
    """Return the relative error in the disc's final cell number, for a published model."""
    ours = disc_expansion(PUBLISHED[name], spacing, flux)
    return float(ours.cells[-1] / disc_expansion(PUBLISHED[name], CONVERGED).cells[-1]) - 1


def release_error(name: str, spacing: float, flux: str = "central") -> float:
    """Return the summed absolute error over the cell number, for a point release without growth.

    The solver takes the exact profile of 20,000 cells from 40 h to 80 h.
    """
    model, cells = replace(PUBLISHED[name], growth_rate=0.0), 20_000
    grid = Grid("radial", (round(WALL / spacing),), spacing)
    fine = grid.refined(16)
    start, end = (fine.coarsen(point_source(model, fine, cells, n * HOURS), 16) for n in (1, 2))
    return float(grid.count(abs(solve(model, grid, start, HOURS, flux=flux)[0] - end))) / cells


def order(errors: pd.Series) -> float:
    """Return the slope of log error against log spacing, over the four finest grids."""
    return float(np.polyfit(np.log(errors.index[-4:]), np.log(errors.to_numpy()[-4:]), 1)[0])


def edge_speed(model: Model, times: ArrayLike, *, disc: bool = False) -> pd.Series:
    """Return the speed in µm/h, between `times`, of the place where the density is K/10.

    The tissue starts as the paper's disc, or else as a straight band of the same width.
    """
    times, capacity = np.asarray(times, float), model.per_tissue(1)[2, 0]
    length = DISC_RADIUS + 1000 + 40 * times[-1]
    grid = Grid("radial" if disc else "strip", (round(length / 10),), 10.0)
    cover = grid.disc(DISC_RADIUS) if disc else grid.rectangle(2 * DISC_RADIUS)
    frames = solve(model, grid, DISC_DENSITY * cover, times)
    edges = [np.interp(capacity / 10, frame[::-1], grid.x[::-1]) for frame in frames]
    return pd.Series(np.diff(edges) / np.diff(times), index=(times[1:] + times[:-1]) / 2)
