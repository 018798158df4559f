"""Solve many wells at once, each with its own parameters, and differentiate the result.

The solver is smooth in its parameters, so a derivative is one more well with a parameter nudged.
That costs no more than a sensitivity equation, and also sees how the steps depend on it.
"""

import math
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from epiform.errors import InputError
from epiform.kernels import aligned, kernel
from epiform.tissue import layout, solver, stepping
from epiform.tissue.geometry import Grid
from epiform.tissue.laws import COLLIDING, Law, as_law
from epiform.tissue.stepping import CUT, FLOOR, OPTIONS, Array, helper, inline
from epiform.tissue.vectors import LANES, above, empty_ends, larger, load, store

NUDGE = 1e-7  # balances curvature against rounding: derivatives are good to about 1e-6


class Batch:
    """Wells that are checked once, and then solved as `solve` would with any parameters.

    `initial` has the shape (well, *grid.shape).
    """

    def __init__(
        self,
        law: str | Law,
        grid: Grid,
        initial: ArrayLike,
        times: ArrayLike,
        flux: str = "central",
    ) -> None:
        self.law, self.grid, self.flux = as_law(law), grid, flux
        self.initial = np.array(initial, float, order="C", ndmin=len(grid.shape) + 1)
        self.times = np.array(times, float, ndmin=1)
        peak = solver.check_input(self.law, grid, self.initial, self.times, flux)
        ranges = self.law.ranges(grid.spacing * max(grid.shape), self.times[-1] or 1, peak or 1)
        # A nudge is in proportion to the value, but must not vanish at zero.
        least = [abs(ranges[symbol][1]) / 10 for symbol in self.law.symbols]
        self._limits = np.column_stack([[p.allowed for p in self.law.parameters], least])
        self._abreast = len(grid.shape) == 1 and flux == "central" and self.law.name in COLLIDING

    def __call__(self, parameters: ArrayLike, gradient: bool = True) -> Any:
        """Return the frames, shape (well, time, *grid.shape), and with `gradient` their slopes.

        `parameters` has shape (well, parameter), in the law's order. The slopes end in that axis.
        """
        parameters = np.ascontiguousarray(parameters, float)
        wells, count = len(self.initial), len(self._limits)
        if parameters.shape != (wells, count):
            raise InputError(
                f"`parameters` has the shape {parameters.shape}. Give one row for each of the "
                f"{wells} wells, with {', '.join(self.law.symbols)}."
            )
        values = np.empty((wells, 1 + count * gradient, count))
        if not _nudge(parameters, self._limits, values):
            for parameter, column in zip(self.law.parameters, parameters.T, strict=True):
                for value in column:
                    parameter.check(value)
        solver.check_size(values.size // count * self.times.size * self.initial[0].size)
        frames = np.empty((*values.shape[:2], len(self.times), *self.grid.shape))
        if self._abreast:
            work = aligned(5, (self.grid.shape[0] + 2) * LANES)
            sweeps = _abreast(
                values, self.law.exponent or 0.0, self.grid.spacing, layout.walls(self.grid),
                self.initial, self.times, layout.MAX_STEPS, work, frames,
            )  # fmt: skip
            layout.check_effort(self.grid, self.times[-1], sweeps)
        else:
            for well, copy in np.ndindex(values.shape[:2]):
                case = self.grid, self.initial[well], self.times, self.flux
                frames[well, copy] = solver.solve_one(self.law, values[well, copy], *case)
        if not gradient:
            return frames[:, 0]
        _difference(values, frames.reshape(wells, count + 1, -1))
        return frames[:, 0], frames[:, 1:].transpose(0, *range(2, frames.ndim), 1)


@kernel
def _nudge(parameters: Array, limits: Array, values: Array) -> bool:
    """Copy each well's parameters, nudging one in each later copy; say whether all are allowed."""
    for well, copy, index in np.ndindex(values.shape):
        value, low, high = parameters[well, index], limits[index, 0], limits[index, 1]
        if not low <= value <= high:
            return False
        nudge = NUDGE * (abs(value) + limits[index, 2]) * (copy == index + 1)
        values[well, copy, index] = value + nudge if value + nudge <= high else value - nudge
    return True


@kernel(**OPTIONS)
def _difference(values: Array, frames: Array) -> None:
    """Replace the frames of each nudged copy with their slopes."""
    for well in range(len(values)):
        for index in range(values.shape[2]):
            scale = 1 / (values[well, index + 1, index] - values[well, 0, index])
            plain, nudged = frames[well, 0], frames[well, index + 1]
            for k in range(len(plain)):
                nudged[k] = (nudged[k] - plain[k]) * scale


# The array `lanes` holds a vector of each of these.
(
    MOBILITY, RATE, CAPACITY, EXPONENT, NOW, OWED, PEAK, STEP,
    DECAY, BRAKE, FACTOR, STAGES, OF_EVEN, OF_ODD,
) = range(0, 14 * LANES, LANES)  # fmt: skip


@kernel(**OPTIONS | {"_nrt": True})
def _abreast(
    values: Array, exponent: float, spacing: float, walls: Array, initial: Array, times: Array,
    limit: int, work: Array, frames: Array,
) -> float:  # fmt: skip
    """Take the steps of `stepping.expand` for eight strips or discs at once, one in each lane.

    `exponent` is 0 if it is a parameter. Returns the estimated sweeps of a well past the `limit`.
    """
    copies, cells = values.shape[1], initial.shape[1]
    count, density, lanes = len(values) * copies, work[0], np.empty(OF_ODD + LANES)
    for first in range(0, count, LANES):
        for lane in range(LANES):
            well, copy = divmod(min(first + lane, count - 1), copies)
            own, peak = values[well, copy], 0.0
            for cell in range(cells):
                density[uint64((cell + 1) * LANES + lane)] = initial[well, cell]
                peak = max(peak, initial[well, cell])
            m = exponent or own[3]
            mobility = own[0] / spacing**2 * (1.0 if exponent else own[2] ** (1 - m))
            for row, value in enumerate((mobility, own[1], own[2], m, 0.0, 0.0, peak)):
                lanes[row * LANES + lane] = value
            sweeps = stepping.sweeps(mobility, own[1], own[2], m, peak, times[-1])
            if not sweeps <= limit:
                return sweeps
        for cell in range(cells + 2):
            store(work[4], cell * LANES, load(lanes, EXPONENT))
        for frame, until in enumerate(times):
            while _grow(density, cells, lanes, exponent, until):
                _spread(work, cells, walls, lanes, exponent)
            for lane in range(min(LANES, count - first)):
                well, copy = divmod(first + lane, copies)
                out = frames[well, copy, frame]
                for cell in range(cells):
                    out[cell] = density[uint64((cell + 1) * LANES + lane)]
    return 0.0


@inline
def _hop(lanes: Array, lane: int, exponent: float) -> float:
    peak, m = lanes[PEAK + lane], lanes[EXPONENT + lane]
    factor = peak if exponent == 2 else 1 if exponent else stepping.power(peak, m - 1)
    return lanes[MOBILITY + lane] * factor


@helper
def _grow(density: Array, cells: int, lanes: Array, exponent: float, until: float) -> bool:
    """Choose each lane's step, and grow to its middle. Say whether any has a step left to take."""
    for lane in range(LANES):
        rate, capacity, now = lanes[RATE + lane], lanes[CAPACITY + lane], lanes[NOW + lane]
        hop, crowding = _hop(lanes, lane, exponent), lanes[PEAK + lane] / capacity
        step = stepping.choose_step(hop, rate, crowding, lanes[EXPONENT + lane], now, until - now)
        decay = stepping.power(math.e, -rate * (lanes[OWED + lane] + step / 2))
        lanes[DECAY + lane], lanes[BRAKE + lane] = decay, max(1 - decay, 0.0) / capacity
        lanes[STEP + lane], lanes[OWED + lane] = step, step / 2
        lanes[NOW + lane] = now + step if step < until - now else until
    decays, brakes, peaks = load(lanes, DECAY), load(lanes, BRAKE), above(0, 0)
    for k in range(LANES, (cells + 1) * LANES, LANES):
        grown = load(density, k) / (decays + brakes * load(density, k))
        store(density, k, grown)
        peaks = larger(peaks, grown)
    for lane in range(LANES):
        if lanes[STEP + lane] > 0:
            lanes[PEAK + lane] = peaks[lane]
    return empty_ends(load(lanes, STEP))[0] < LANES


@helper
def _spread(work: Array, cells: int, walls: Array, lanes: Array, exponent: float) -> None:
    """Spread each lane for its own step, as `stepping.spread` does."""
    density, most = work[0], 0
    for lane in range(LANES):
        hop = _hop(lanes, lane, exponent)
        euler, stages, of_older, of_last = stepping.plan(hop, 2, lanes[STEP + lane])
        lanes[FACTOR + lane] = euler * lanes[MOBILITY + lane] / lanes[EXPONENT + lane]
        weights = (of_older, of_last) if stages & 1 else (of_last, of_older)
        lanes[OF_EVEN + lane], lanes[OF_ODD + lane] = weights
        lanes[STAGES + lane], most = stages, max(most, stages)
    for j in range(1, most + 1):
        # A lane that has had its stages keeps the last two.
        ahead = (2 - 1 / j) * (1 - larger(0, 1 - larger(0, load(lanes, STAGES) - (j - 1))))
        new, factor = work[1 + (j & 1)], load(lanes, FACTOR)
        older, last = new if j > 2 else density, work[2 - (j & 1)] if j > 1 else density
        powers = last if exponent else work[3]
        for k in range(0 if exponent else len(last)):
            powers[k] = stepping.power(last[k], work[4, k])
        here, left = stepping.raised(powers, LANES, exponent == 2), above(0, 0)
        for cell in range(cells):
            k = (cell + 1) * LANES
            east = stepping.raised(powers, k + LANES, exponent == 2)
            gain = walls[1, cell] * (east - here) - walls[0, cell] * left
            kept = FLOOR + (1 - ahead) * load(older, k) + ahead * load(last, k)
            store(new, k, kept + ahead * factor * gain)
            here, left = east, east - here
    of_even, of_odd = load(lanes, OF_EVEN), load(lanes, OF_ODD)
    owed = held = above(0, 0)
    for cell in range(cells):
        k = (cell + 1) * LANES
        start = load(density, k)
        value = start + of_even * (load(work[1], k) - start) + of_odd * (load(work[2], k) - start)
        kept = above(value, CUT)
        store(density, k, kept)
        owed, held = owed + walls[2, cell] * (kept - value), held + walls[2, cell] * kept
    share = 1 - owed / larger(held, CUT)
    for k in range(LANES, (cells + 1) * LANES, LANES):
        store(density, k, load(density, k) * share)
