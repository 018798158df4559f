"""Several tissues on one ground: Eqs. 6 and 7 of Falcó et al."""

import math
from collections.abc import Iterator

import numpy as np

from epiform.errors import InputError
from epiform.kernels import aligned
from epiform.tissue import stepping, transport
from epiform.tissue.geometry import Grid
from epiform.tissue.layout import NO_TABLE, OVERFLOW, Terms, check_effort, lay_out, trace, walls
from epiform.tissue.models import Model
from epiform.tissue.stepping import Array


class Collision:
    """Any number of tissues, from input that has been checked. Iterating gives each frame."""

    def __init__(self, model: Model, grid: Grid, density: Array, times: Array, flux: str) -> None:
        block, self.spans, self.inside = lay_out(grid, density)
        self.tissues, self.work, self.walls = block[:-4], block[-4:], walls(grid)
        terms = _terms(model, grid, self.tissues, times[-1])
        *each, self.exponent, self.diffusion, self.growth, self.unit = terms
        self.tissues /= self.unit
        self.times, self.upwind = times, flux == "upwind"
        self.mixing, self.width = model.law.mixing, self.walls.shape[1]
        coefficients, self.rates, self.capacities = (
            np.broadcast_to(values, len(self.tissues)).tolist() for values in each
        )
        self.mobilities = [coefficient / grid.spacing**2 for coefficient in coefficients]
        self.peak, hours = float(self.tissues.sum(0).max()), float(times[-1])
        for growth in zip(self.rates, self.capacities, strict=True):
            sweeps = stepping.sweeps(max(self.mobilities), *growth, self.exponent, self.peak, hours)
            check_effort(grid, hours, sweeps + 2 * len(times))
        self.trace, self.ones = trace(self.peak), np.ones(len(self.tissues))
        self.total, self.moved, self.weighted = aligned(3, block.shape[1])
        self.union, self.moved_union, self.weighted_union = self.spans[[0, 0, 0]]
        self.flow, self.pace = aligned(2, 2, block.shape[1])
        self.queue = np.empty(block.shape[1], np.int64)

    def __iter__(self) -> Iterator[Array]:
        self._trim()
        now, peak = 0.0, self.peak
        rate, capacity = max(self.rates, key=abs), min(self.capacities)
        law = self.diffusion, self.growth, max(self.mobilities), self.exponent, rate, capacity
        for until in self.times.tolist():
            owed = 0.0
            while now < until:
                step = stepping.next_step(*law, peak, now, until - now)
                self._grow(owed + step / 2)
                if not math.isfinite(peak := self._spread(step)):
                    raise InputError(OVERFLOW)
                now, owed = now + step if step < until - now else until, step / 2
            self._grow(owed)
            yield self.unit * self.inside

    def _gather(self, total: Array, union: stepping.Spans) -> None:
        transport.gather(self.tissues, self.spans, self.ones, total, union, self.width)

    def _grow(self, hours: float) -> None:
        if len(self.growth):  # the total grows as one tissue would, and each keeps its share
            self._gather(self.total, self.union)
            self._gather(self.moved, self.moved_union)
            stepping.grow_own(self.moved, self.union, self.width, self.work, self.growth, hours)
            transport.rescale(self.tissues, self.spans, self.width, self.total, self.moved)
            return
        alike = len(set(zip(self.rates, self.capacities, strict=True))) == 1
        for correct in (False,) if alike else (False, True):
            before = self.total.copy() if correct else self.total
            self._gather(self.total, self.union)
            for density, spans, rate, capacity in zip(
                self.tissues, self.spans, self.rates, self.capacities, strict=True
            ):
                transport.compete(
                    density, spans, self.width, before, self.total, rate * hours, capacity, correct
                )

    def _spread(self, step: float) -> float:
        """Move all tissues, and return the greatest total density before they moved."""
        self._gather(self.total, self.union)
        peak = stepping.peak_of(self.total, self.union, self.width)
        space, nothing = (self.walls, self.work), self.flow[:0]
        law = self.exponent, self.upwind, peak, step
        if self.mixing:
            for own in zip(self.tissues, self.spans, self.mobilities, strict=True):
                stepping.spread(*own[:2], *space, nothing, nothing, NO_TABLE, own[2], *law)
        elif fastest := max(self.mobilities):
            moved, relative = (self.moved, self.moved_union), np.divide(self.mobilities, fastest)
            self._gather(*moved)
            pace, weighted = nothing, self.weighted[:0]
            if min(self.mobilities) < fastest:  # the total keeps, for a step, its mean mobility
                pace, weighted = self.pace, self.weighted
                transport.gather(
                    self.tissues, self.spans, relative, weighted, self.weighted_union, self.width
                )
                stepping.widen(self.weighted_union, 1, self.width)
                transport.set_pace(self.total, weighted, self.weighted_union, self.width, pace)
            reach = stepping.spread(*moved, *space, pace, self.flow, self.diffusion, fastest, *law)
            for density, spans, mobility in zip(self.tissues, self.spans, relative, strict=True):
                stepping.widen(spans, reach, self.width)
                senders = spans.copy()
                stepping.widen(spans, 1, self.width)
                transport.carry(
                    density, senders, spans, self.walls, self.total, self.flow, weighted,
                    self.work, self.queue, mobility, self.trace,
                )  # fmt: skip
        self._trim()
        return peak

    def _trim(self) -> None:
        for density, spans in zip(self.tissues, self.spans, strict=True):
            stepping.trim(density, spans, self.width, self.trace)


def _terms(model: Model, grid: Grid, tissues: Array, hours: float) -> Terms:
    if not model.law.tabulate:
        coefficient, rate, capacity = model.per_tissue(len(tissues))
        return Terms(coefficient, rate, capacity, model.exponent)
    if model.tissues > 1:
        raise InputError(f"All tissues share the parameters of {model.law}. Give one value each.")
    return model.law.tabulate(model.table(1)[:, 0], grid, tissues.sum(0), hours)
