"""Solve the tissue models: one tissue or many, on a strip, a radius or a plane.

Finite volumes in space; in time, growth and spreading take turns (Strang splitting). The step
shrinks in proportion to the spacing, so the whole scheme is second order.
"""

import math
import pkgutil
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from epiform.errors import InputError, check_choice
from epiform.tissue import stepping
from epiform.tissue.collision import Collision
from epiform.tissue.geometry import Grid
from epiform.tissue.laws import COLLIDING, MAX_DENSITY, Law
from epiform.tissue.layout import OVERFLOW, Terms, check_effort, lay_out, trace, walls
from epiform.tissue.models import Model
from epiform.tissue.stepping import Array

FLUXES = ("central", "upwind")
MAX_VALUES = 250_000_000  # 2 GB of densities


def solve(
    model: Model, grid: Grid, density: ArrayLike, times: ArrayLike, *, flux: str = "central"
) -> Array:
    """Return the densities at `times`: Eqs. 2 and 3 for one tissue, and 6 and 7 for several.

    Parameters
    ----------
    model, grid
        The equations and their domain, whose walls no cell crosses.
    density
        ρ at time 0, in cells/mm²: shape ``grid.shape``, or ``(tissues, *grid.shape)``.
    times
        Hours since then, in order. 0 is allowed.
    flux
        "central" is second order. "upwind" is the paper's first-order flux, for reproduction; with
        linear diffusion the two are the same.

    Returns
    -------
    ndarray
        Shape ``(len(times), *density.shape)``: finite, and nowhere negative.

    Raises
    ------
    InputError
        For impossible input, or work past the solver's limits.
    """
    density, times = np.asarray(density, float), np.array(times, float, ndmin=1)
    check_size(density.size * times.size)
    if density.size > math.prod(grid.shape):
        states = evolve(model, grid, density, times, flux=flux)
        return np.fromiter(states, (float, density.shape), len(times))
    check_input(model.law, grid, density, times, flux)
    frames = solve_one(
        model.law, model.table(1)[:, 0], grid, density.reshape(grid.shape), times, flux
    )
    return frames.reshape(len(times), *density.shape)


def evolve(
    model: Model, grid: Grid, density: ArrayLike, times: ArrayLike, *, flux: str = "central"
) -> Iterator[Array]:
    """Yield the frames of `solve` one by one, so that a long movie need not fit in memory."""
    density, times = np.asarray(density, float), np.array(times, float, ndmin=1)
    check_input(model.law, grid, density, times, flux)
    if not model.law.integrator:
        return map(_finite, Collision(model, grid, density, times, flux))
    if density.size > math.prod(grid.shape):
        raise InputError(f"{model.law} is solved for one tissue at a time.")
    return iter(solve(model, grid, density, times, flux=flux))


def solve_one(
    law: Law, values: Array, grid: Grid, density: Array, times: Array, flux: str
) -> Array:
    """Return the frames of one tissue, from input that has been checked."""
    if law.tabulate:
        terms = law.tabulate(values, grid, density, times[-1])
        return _finite(terms.unit * _expand(terms, grid, density / terms.unit, times, flux))
    if not (own := law.integrator):
        return _finite(_expand(Terms(*law.terms(*values.tolist())), grid, density, times, flux))
    integrate = pkgutil.resolve_name(own) if isinstance(own, str) else own
    return _finite(integrate(values, grid, density, times))


def _expand(terms: Terms, grid: Grid, density: Array, times: Array, flux: str) -> Array:
    """Return the frames of one tissue."""
    coefficient, rate, capacity, exponent, diffusion, growth, _ = terms
    block, spans, _ = lay_out(grid, density)
    weights, mobility, hours = walls(grid), coefficient / grid.spacing**2, float(times[-1])
    peak = stepping.peak_of(block[0], spans[0], weights.shape[1])
    sweeps = stepping.sweeps(mobility, rate, capacity, exponent, peak, hours)
    check_effort(grid, hours, sweeps + 2 * len(times))
    frames, clock = np.zeros((len(times), *grid.shape)), np.array([0, 0, peak, 0.0])
    rows = frames.reshape(len(times), -1, grid.shape[-1])
    while clock[3] < len(frames):
        stepping.expand(
            block[0], spans[0], weights, block[1:], diffusion, growth, mobility, exponent,
            flux == "upwind", rate, capacity, trace(peak), times, rows, clock,
        )  # fmt: skip
        if not math.isfinite(clock[0] + clock[2]):
            raise InputError(OVERFLOW)
    return frames


def default_spacing(model: Model) -> float:
    """Return a spacing, in µm, that resolves the front, whose width is about √(D/r)/m.

    With the published parameters, cell numbers are then within 0.5% of their converged values.
    A law of one's own has no such formula, and gets 25 µm.
    """
    if model.law.tabulate:
        return 25.0
    coefficient, rate, capacity = model.per_tissue(model.tissues)
    moving = coefficient * rate > 0
    widths = np.sqrt((coefficient * capacity ** (model.exponent - 1))[moving] / rate[moving])
    return float(np.min(0.4 * widths / model.exponent, initial=50.0))


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"{values:,} densities are past the limit of {MAX_VALUES:,}. "
            "Use a wider spacing, fewer tissues or fewer times."
        )


def check_input(law: Law, grid: Grid, density: Array, times: Array, flux: str) -> float:
    """Refuse impossible input, and return the greatest density."""
    check_choice("flux", flux, FLUXES)
    if flux != "central" and law.name not in COLLIDING:
        raise InputError(f'{law} is solved only with `flux="central"`.')
    if grid.geometry not in law.geometries:
        shapes = " or ".join(f'`geometry="{name}"`' for name in law.geometries)
        raise InputError(f"{law} cannot be solved on a {grid.geometry}. Use {shapes}.")
    if grid.shape not in (density.shape, density.shape[1:]) or not density.size:
        raise InputError(
            f"Densities of shape {density.shape} do not fit the grid. "
            f"Give the shape {grid.shape}, or a stack of those."
        )
    check_size(density.size)
    lowest, highest = float(density.min()), float(density.max())
    if not 0 <= lowest <= highest <= MAX_DENSITY:
        raise InputError(
            f"Densities run from {lowest:g} to {highest:g} cells/mm². "
            f"Give numbers from 0 to {MAX_DENSITY:g}, with 0 where there are no cells."
        )
    hours = times.ravel().tolist()
    ordered = times.ndim == 1 and hours and hours == sorted(hours)
    if not (ordered and hours[0] >= 0 and sum(hours) < math.inf):
        raise InputError("Give one or more finite times, in order, in hours from 0 up.")
    return highest


def _finite(values: Array) -> Array:
    if not math.isfinite(values.max()):
        raise InputError(OVERFLOW)
    return values
