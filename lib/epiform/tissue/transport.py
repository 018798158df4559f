"""Compiled steps for several tissues: their total, their competition, and their ride on its flow.

Arrays are laid out as in `epiform.tissue.stepping`.
"""

import math
from typing import Any

from numpy import uint64

from epiform.kernels import kernel
from epiform.tissue.stepping import ONE, OPTIONS, RIM, Array, Spans, cells, inline


@kernel(**OPTIONS)
def gather(
    tissues: Array, spans: Spans, weights: Array, total: Array, union: Spans, width: int
) -> None:
    """Replace `total`, and its spans `union`, with the weighted sum of the tissues."""
    for row in range(RIM, len(union) - RIM):
        for k in cells(union, row, width):
            total[k] = 0.0
        union[row, 0], union[row, 1] = width, 0
        for tissue in range(len(tissues)):
            low, high = spans[tissue, row, 0], spans[tissue, row, 1]
            union[row, 0], union[row, 1] = min(union[row, 0], low), max(union[row, 1], high)
            for k in cells(spans[tissue], row, width):
                total[k] += weights[tissue] * tissues[tissue, k]


@kernel(**OPTIONS)
def set_pace(total: Array, weighted: Array, spans: Spans, width: int, pace: Array) -> None:
    """Give each left and lower face the mean mobility of the denser cell, from which it is fed."""
    for row in range(RIM, len(spans) - RIM):
        for axis, stride in enumerate((ONE, uint64(width))):
            for k in cells(spans, row, width):
                denser = k if total[k] > total[k - stride] else k - stride
                pace[axis, k] = weighted[denser] / total[denser] if total[denser] else 1.0


@kernel(**OPTIONS)
def compete(
    density: Array, spans: Spans, width: int, before: Array, after: Array,
    growth: float, capacity: float, correct: bool,
) -> None:  # fmt: skip
    """Grow for r·t = `growth`, as if the total `before` all had its r and K (Eqs. 6, 7).

    That is exact when they do. Otherwise a second call with `correct`, and the total `after` the
    first, allows for the others' different growth, to second order.
    """
    decay = math.exp(-growth)
    for row in range(RIM, len(spans) - RIM):
        for k in cells(spans, row, width):
            brake = decay + max(1 - decay, 0.0) / capacity * before[k]
            if correct:
                brake = 1 + max(growth, 0.0) / (2 * capacity) * (after[k] - before[k] / brake)
            density[k] /= brake


@kernel(**OPTIONS)
def rescale(tissues: Array, spans: Spans, width: int, before: Array, after: Array) -> None:
    """Give each tissue the share of the total `after` that it had of the total `before`."""
    for tissue in range(len(tissues)):
        for row in range(RIM, spans.shape[1] - RIM):
            for k in cells(spans[tissue], row, width):
                tissues[tissue, k] *= after[k] / before[k] if before[k] else 0.0


@kernel(**OPTIONS)
def carry(
    density: Array, senders: Spans, spans: Spans, walls: Array, total: Array, flow: Array,
    weighted: Array, work: Array, queue: Spans, mobility: float, trace: float,
) -> None:  # fmt: skip
    """Move a tissue with the `flow` of the total: Eq. 7.

    Each face carries the tissue's share of the cell upwind, so cells are conserved and none goes
    negative. Only cells in the spans `senders` pass it on, and `spans` must hold their neighbours.
    If tissues differ in `mobility`, of which the greatest is 1, `weighted` sums it over the cells.
    """
    width = uint64(walls.shape[1])
    share, room, drain = work[0], work[1], work[2]
    left, lower = flow[0], flow[1]
    waiting = 0
    for row in range(RIM, len(spans) - RIM):
        offset, low, high = uint64(row) * width, uint64(senders[row, 0]), uint64(senders[row, 1])
        for column in range(low, high):
            k: Any = offset + column
            sideways = walls[0, column] * max(-left[k], 0.0) + walls[1, column] * max(
                left[k + ONE], 0.0
            )
            drain[k] = sideways + max(-lower[k], 0.0) + max(lower[k + width], 0.0)
        for k in range(offset + low, offset + high):
            inverse = 1 / max(max(total[k], drain[k]), trace)
            share[k], room[k] = density[k] * inverse, max(total[k] - drain[k], 0.0) * inverse
        for k in range(offset + low, offset + high if len(weighted) else offset):
            # The more mobile leave first, as far as the room allows without overdrawing any.
            mean, spare = weighted[k] / max(total[k], trace), room[k] * room[k]
            share[k] *= 1 + (mobility - mean) * spare / max(
                mean * spare, (1 - mean) * (1 - spare), 1e-30
            )
        for k in range(offset + low, offset + high):
            if drain[k] > total[k] + trace:
                queue[waiting] = k
                waiting += 1
    _pass_on(density, walls, total, flow, share, drain, queue[:waiting], trace)
    for row in range(RIM, len(spans) - RIM):
        for column in range(uint64(spans[row, 0]), uint64(spans[row, 1])):
            k = uint64(row) * width + column
            gain = (
                walls[0, column] * _across(left, share, room, k, ONE)
                - walls[1, column] * _across(left, share, room, k + ONE, ONE)
                + _across(lower, share, room, k, width)
                - _across(lower, share, room, k + width, width)
            )
            value = density[k] + gain
            density[k] = 0.5 * (value + abs(value))  # only rounding can dip below zero
    for row in range(RIM, len(spans) - RIM):
        for column in range(uint64(spans[row, 0]), uint64(spans[row, 1])):
            k = uint64(row) * width + column
            share[k] = room[k] = drain[k] = 0.0


@inline
def _pass_on(
    density: Array, walls: Array, total: Array, flow: Array, share: Array, drain: Array,
    queue: Spans, trace: float,
) -> None:  # fmt: skip
    """Set the share in cells at an edge that send on more than they held: first in, first out."""
    width = uint64(walls.shape[1])
    for sweep in range(len(queue)):
        change = 0.0
        for index in range(len(queue)):
            k = uint64(queue[len(queue) - 1 - index if sweep % 2 else index])
            column = k % width
            west, east = (
                walls[0, column] * max(flow[0, k], 0.0),
                walls[1, column] * max(-flow[0, k + ONE], 0.0),
            )
            south, north = max(flow[1, k], 0.0), max(-flow[1, k + width], 0.0)
            own = (
                west * share[k - ONE]
                + east * share[k + ONE]
                + south * share[k - width]
                + north * share[k + width]
            )
            excess = drain[k] - total[k]
            sent = density[k] + excess * own / max(west + east + south + north, excess)
            change = max(change, sent - drain[k] * share[k] - 1e-12 * sent)
            share[k] = sent / drain[k]
        if change <= trace:
            break


@inline
def _across(flow: Array, share: Array, room: Array, k: Any, stride: Any) -> float:
    """Return the tissue's part of the flow into cell `k` from the one a `stride` before it.

    The superbee limiter keeps a boundary sharp. It fades with the `room`, the part of a cell's
    content that stays, which keeps shares between 0 and 1.
    """
    line = k - stride - stride, k - stride, k, k + stride
    a, b, c, d = share[line[0]], share[line[1]], share[line[2]], share[line[3]]
    room_a, room_d, forwards = room[line[0]], room[line[3]], flow[k] > 0
    upwind, behind, ahead = (b, b - a, c - b) if forwards else (c, c - d, b - c)
    fade = min(min(room[line[1]], room[line[2]]), room_a if forwards else room_d)
    small, large = min(abs(behind), abs(ahead)), max(abs(behind), abs(ahead))
    slope = math.copysign(min(small, large / 2), ahead) if behind * ahead > 0 else 0.0
    return flow[k] * (upwind + fade * slope)
