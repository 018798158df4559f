"""Search for the stencil that grows into a target pattern.

An opening is the union of discs, as wide as the smallest feature, around a set of *centres*: a
label image on the solver's grid. It can then be cut, whatever its shape, provided that the centres
of different openings keep their distance. Lengths here are in grid cells.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from tqdm import tqdm

from epiform.errors import InputError
from epiform.tissue import measure
from epiform.tissue.geometry import Grid
from epiform.tissue.models import Model
from epiform.tissue.solver import solve

ROUNDS = 25  # at most, for shapes alone and again with densities
PATIENCE = 5  # rounds without progress that end a search
PROGRESS = 5e-4  # in mean overlap
WORTHWHILE = 5e-3  # the least gain in mean overlap for which densities are changed
MAX_PIECES = 200
SPARSEST = 0.1  # of the carrying capacity: the least density tried
_TOUCHING = np.ones((3, 3), bool)


class Trial(NamedTuple):
    """A stencil, as the `centres` of its discs and a density for each tissue, and its result."""

    centres: NDArray[np.uint8]
    densities: NDArray[np.float64]
    grown: NDArray[np.uint8]
    overlap: float


@dataclass(frozen=True, eq=False)
class Search:
    """A `target` of labels on a plane `grid`, and what the stencil for it must obey.

    Discs have the given `radius`, and centres lie in `allowed`, at least `apart` from those of any
    other opening. `travel` is each tissue's edge's. All three lengths are in grid cells.
    Each stencil tried adds its mean overlap to `history`.
    """

    model: Model
    grid: Grid
    hours: float
    target: NDArray[np.uint8]
    allowed: NDArray[np.bool_]
    radius: float
    apart: float
    travel: NDArray[np.float64]
    history: list[float] = field(default_factory=list)

    def run(self, densities: NDArray, free: bool) -> Trial:
        """Return the best stencil found. Densities change only if they are `free`, and it helps."""
        guesses = [self._tried(self._guess(share), densities) for share in (1.0, 0.7, 0.4)]
        best = self._refined(max(guesses, key=lambda trial: trial.overlap), False)
        other = self._refined(best, True) if free else best
        return other if other.overlap > best.overlap + WORTHWHILE else best

    def _guess(self, share: float) -> NDArray[np.uint8]:
        """Shrink the target by a `share` of the edge's travel, and part its tissues by walls."""
        inland = self._from_rim >= (share - 1) * self.travel.max()
        centres = self._cuttable(self.target * (inland & (self._from_borders >= 0)))
        # Ground too finely patterned to seed is better shared out in bands than left bare.
        remote = _distance(centres > 0) > self.travel.max() + self.apart
        bare, count = ndimage.label(inland & remote)
        for patch in (bare == number + 1 for number in range(count)):
            centres[patch] = np.sort(self.target[patch])
        return self._cuttable(centres) if count else centres

    def _tried(self, centres: NDArray, densities: NDArray) -> Trial:
        seeds = densities[:, None, None] * np.clip(self.margins(centres) + 0.5, 0, 1)
        grown = measure.survey(solve(self.model, self.grid, seeds, self.hours)[0]).labels
        self.history.append(float(measure.overlap(grown, self.target, len(densities)).mean()))
        return Trial(centres, densities, grown, self.history[-1])

    def _refined(self, best: Trial, free: bool) -> Trial:
        """Correct a stencil, grow it, and repeat until that stops helping."""
        trial, idle, densities = best, 0, best.densities
        for _ in tqdm(range(ROUNDS), "stencils tried", leave=False, delay=2):
            # Centres move by whole cells, so a search that has stalled pushes harder.
            centres, shortfall = self._moved(trial.centres, trial.grown, 0.8 + 0.3 * idle)
            densities = self._reseeded(densities, shortfall) if free else densities
            trial = self._tried(centres, densities)
            best, idle = (trial, 0) if trial.overlap > best.overlap + PROGRESS else (best, idle + 1)
            if idle == PATIENCE:
                break
        return best

    def _reseeded(self, densities: NDArray, shortfall: NDArray) -> NDArray:
        """Seed more densely where a tissue falls short of its target."""
        rates, capacities = (np.asarray(self.model.symbols[symbol]) for symbol in "rK")
        lead = np.maximum(self.travel, 1) / (2 + rates.clip(0) * self.hours)  # by an e-fold density
        densities = densities * np.exp(np.clip(0.5 * shortfall / lead, -0.4, 0.4))
        densities = np.clip(densities, SPARSEST * capacities, capacities)
        return np.array([float(f"{density:.3g}") for density in densities])

    def margins(self, centres: NDArray) -> NDArray[np.float64]:
        """Return how far inside each tissue's openings each cell lies, up to `radius`."""
        margins = np.full((len(self.travel), *centres.shape), -2.0)
        for index, margin in enumerate(margins):
            box = box_around(centres == index + 1, self.radius + 2)
            margin[box] = np.maximum(self.radius - _distance(centres[box] == index + 1), -2)
        return margins

    @cached_property
    def _depths(self) -> list[NDArray[np.float64]]:
        return [_depth(self.target == index + 1) for index in range(len(self.travel))]

    @cached_property
    def _from_rim(self) -> NDArray[np.float64]:
        return _depth(self.target > 0) - np.append(0, self.travel)[self.target] - self.radius

    @cached_property
    def _from_borders(self) -> NDArray[np.float64]:
        return np.max(self._depths, axis=0) - self.apart / 2

    @cached_property
    def _anchors(self) -> list[tuple[int, NDArray[np.bool_], tuple[Any, ...], NDArray[np.bool_]]]:
        """For each piece of the target worth seeding: label, piece, best centre and its berth."""
        wanted = []
        for label, depth in enumerate(self._depths, start=1):
            pieces, count = ndimage.label(depth > 0)
            deepest = ndimage.maximum(depth, pieces, np.arange(count) + 1)
            # One disc overshoots a narrower piece by more than it would fill.
            worth = max((deepest > (self.travel[label - 1] + self.radius) / 2).sum(), 1)
            ranked = np.argsort(-deepest)[:worth] + 1
            wanted += [(rank, label, pieces, number) for rank, number in enumerate(ranked)]
        if len(wanted) > MAX_PIECES:
            raise InputError(f"The target has over {MAX_PIECES} pieces. Design it in parts.")
        anchors, vacant = [], self.allowed.copy()
        room = np.minimum(self._from_rim, self._from_borders)
        rows, columns = np.indices(vacant.shape)
        for rank, label, pieces, number in sorted(wanted, key=lambda entry: entry[:2]):
            piece = pieces == number
            if rank and not vacant[piece].any():
                continue
            if not vacant.any():
                raise InputError(
                    "The target has no room for an opening in each tissue. Check `pixel_size`, or "
                    "give a smaller `min_gap` and `min_feature`."
                )
            merit = np.where(piece, room, room.min() - _distance(piece))
            spot = np.unravel_index(np.where(vacant, merit, -np.inf).argmax(), piece.shape)
            berth = np.hypot(rows - spot[0], columns - spot[1]) < self.apart
            vacant &= ~berth
            anchors.append((label, piece, spot, berth))
        return anchors

    def _moved(self, centres: NDArray, grown: NDArray, gain: float) -> tuple[NDArray, NDArray]:
        """Move each stretch of an opening's edge by the shortfall of the border that it feeds.

        Also return each tissue's mean shortfall.
        """
        moved, strongest = np.zeros_like(centres), np.zeros(centres.shape)
        shortfalls = np.zeros(len(self.travel))
        for index, depth in enumerate(self._depths):
            own, held = centres == index + 1, grown == index + 1
            box = box_around(own | held, self.apart)
            level = _depth(own[box])
            opening = level > 0.5 - self.radius
            rim, border = (mask & ~ndimage.binary_erosion(mask) for mask in (opening, held[box]))
            source = _nearest(rim)
            shortfall = depth[box][border] - 0.5
            sums, counts = np.zeros((2, *level.shape))
            feeding = tuple(axis[border] for axis in source)
            np.add.at(sums, feeding, shortfall)
            np.add.at(counts, feeding, 1)
            sums, counts = (ndimage.gaussian_filter(x, self.radius) for x in (sums, counts))
            shift = np.clip(sums / (counts + 0.1 / self.radius), -self.apart, self.apart)
            level += gain * shift[source]
            moved[box][level > strongest[box]] = index + 1
            strongest[box] = np.maximum(strongest[box], level)
            shortfalls[index] = shortfall.mean() if border.any() else self.apart
        return self._cuttable(moved), shortfalls

    def _cuttable(self, centres: NDArray) -> NDArray[np.uint8]:
        """Close slits, draw openings back from one another, and leave no piece unseeded."""
        for label in np.unique(centres[centres > 0]):
            box = box_around(centres == label, self.apart)
            near = _distance(centres[box] == label) <= self.apart / 2
            centres[box][(_distance(~near) > self.apart / 2) & (centres[box] == 0)] = label
        centres *= self.allowed
        count = 0
        while (found := ndimage.label(centres, _TOUCHING))[1] > count or not count:
            openings, count = found[0] * 256 + centres, found[1]  # tissues may touch at first
            if not count:
                break
            nearest = openings[_nearest(centres > 0)]
            midlines = ndimage.maximum_filter(nearest, 3) > ndimage.minimum_filter(nearest, 3)
            if midlines.any():
                centres *= _distance(midlines) >= self.apart / 2
        # A new centre's berth may clear the last of a neighbour's centres, so look again.
        while unseeded := [a for a in self._anchors if a[0] not in centres[a[1] | a[3]]]:
            for label, _, spot, berth in unseeded:
                centres[berth] = 0
                centres[spot] = label
        return centres


def _distance(mask: NDArray) -> NDArray[np.float64]:
    """Return the distance from each cell to the nearest in `mask`."""
    return ndimage.distance_transform_edt(~mask)


def _nearest(mask: NDArray) -> tuple[NDArray, ...]:
    return tuple(ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True))


def _depth(mask: NDArray) -> NDArray[np.float64]:
    """Return the distance to the edge of `mask`: positive inside, and negative outside."""
    return np.where(mask, _distance(~mask) - 0.5, 0.5 - _distance(mask))


def box_around(mask: NDArray, margin: float) -> tuple[slice, ...]:
    """Return the slices that hold `mask`, with a `margin`."""
    extra, (tight,) = math.ceil(margin), ndimage.find_objects(mask.view(np.uint8))
    return tuple(slice(max(span.start - extra, 0), span.stop + extra) for span in tight)
