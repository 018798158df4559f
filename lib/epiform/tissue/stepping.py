"""Compiled steps for one density: exact logistic growth, and spreading by Runge-Kutta-Legendre.

A density is a flat array: rows of `width` cells that end in empty ones, between `RIM` empty rows.
Work is confined to its *spans*, shape (rows, 2): the first occupied column of each row, and the one
past the last. Outside them the density and all work arrays are zero. `walls`, shape (3, width),
holds the weights of each column's left and right face (1, or the face's radius over the cell's; 0
at a wall) and the column's relative area. A law of one's own comes as the tables `diffusion` and
`growth` of `epiform.tissue.own_law`; for the others they are empty.
"""

import math
from typing import Any

import numpy as np
from numba import uint64
from numba.extending import register_jitable
from numpy.typing import NDArray

from epiform.kernels import kernel
from epiform.tissue.vectors import LANES, above, empty_ends, larger, lefts, load, rights, store

Array = NDArray[np.float64]
Spans = NDArray[np.int64]

RIM = 2
BAND = 12  # rows that go through all the stages together
ONE = np.uint64(1)  # loops over single cells vectorise only if their indices are unsigned
# Ahead of an edge, densities dwindle until their squares underflow, which halves the processor's
# speed. So each stage adds a floor, and the end of the step cuts it off.
FLOOR, CUT = 1e-120, 1e-100
NODE_BITS = 5  # a table has 2^5 nodes to each doubling of the density
VALUE, GREATEST, CROWDING = range(3)  # the columns of a table

# Fast maths may drop checks for NaN: the solver makes its own, outside compiled code.
# `_nrt` is private to numba, hence the upper bound on its version. With it off, kernels count no
# references, and take 20% less time on a plane and 45% less on 300 rings.
OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
helper = register_jitable(**OPTIONS)
inline = register_jitable(forceinline=True, **OPTIONS)


@inline
def choose_step(
    hop: float, rate: float, crowding: float, exponent: float, now: float, left: float
) -> float:
    """Return a step, in hours, in which an edge moves at most about a cell.

    `hop` is the greatest diffusivity over the spacing squared, and `crowding` the greatest ρ/K. An
    edge first moves at about √(D/t), then at √(Dr). The step is smooth in all of these.
    """
    if left <= 0:
        return 0.0
    divisions = max(rate, 0.0) * (now + left)  # too few make no wave, and so no cusp at r = 0
    wave = math.sqrt(hop * abs(rate)) * divisions**2 / (divisions**2 + 0.03)
    edge = 0.9 * hop / math.sqrt(hop * now + 0.1) + 0.55 * wave
    division = 0.7 * (1 + exponent) * rate * (max(crowding, 1.0) if rate > 0 else 1.0)
    steps = left * math.sqrt(edge * edge + division * division)
    if steps <= 0.5:
        return left
    # Steps ease into the end of the time `left`: an abrupt cut would put a kink in the output.
    return left / steps * (1 - max(1.5 - steps, 0.0) ** 2 / 2)


@inline
def plan(hop: float, neighbours: int, step: float) -> tuple[float, int, float, float]:
    """Return a stable Euler step, the stages that make up `step`, and the last two's weights.

    Moving the share (j² + j - 2)/(2j² + 2j) of the way from the start to stage j is accurate to
    second order at (j² + j - 2)/4 Euler steps (Meyer, Balsara and Aslam 2014). We take the parabola
    through the start and two such points, so nothing jumps when a step needs one stage more.
    """
    length = max(step * neighbours * hop / 0.95, 1.0)
    j = max(math.ceil(math.sqrt(4 * length + 2.25) - 0.5), 2)
    before, after = (j * j - j - 2) / 4, (j * j + j - 2) / 4
    scale = 4 * length / (j * j * (j * j - 1))
    return step / length, j, scale * (after - length) * (j + 1), scale * (length - before) * (j - 1)


@kernel(**OPTIONS)
def sweeps(
    mobility: float, rate: float, capacity: float, exponent: float, peak: float, hours: float
) -> float:
    """Estimate the passes over a grid that `hours` take, at the densest state that it can reach."""
    peak = max(peak, min(capacity, peak * math.exp(min(rate * hours, 500))))
    hop = mobility * peak ** (exponent - 1)
    step = choose_step(hop, rate, peak / capacity, exponent, hours / 4, hours + 1)
    return hours / step * 2 * max(1, math.sqrt(4 * hop * step))


@kernel(**OPTIONS)
def widen(spans: Spans, margin: int, width: int) -> None:
    """Add to the spans every cell within `margin` moves of them, and round to whole vectors."""
    count = len(spans) - 2 * RIM
    for downwards in range(2):
        low, high, gap = width, 0, margin
        for index in range(count):
            row: Any = uint64(RIM + (count - 1 - index if downwards else index))
            gap = 0 if spans[row, 0] < spans[row, 1] else gap + 1
            low, high = min(low + 1, spans[row, 0]), max(high - 1, spans[row, 1])
            if gap <= margin:
                spans[row, 0], spans[row, 1] = low, max(high, 1)
    for row in range(RIM, RIM + count):
        if spans[row, 1] > 0:
            spans[row, 0] = max(spans[row, 0] - margin, 0) & -LANES
            spans[row, 1] = min(spans[row, 1] + margin + LANES - 1, width) & -LANES


@inline
def _ends(spans: Spans, row: int, width: int) -> tuple[int, int]:
    """Return the flat index of the first vector of a row's span, and of the span's end."""
    return row * width + (spans[uint64(row), 0] & -LANES), row * width + spans[uint64(row), 1]


@inline
def _vectors(spans: Spans, row: int, width: int) -> range:
    """Go through a span. The hottest loops use `while`, which the compiler does not unroll."""
    start, stop = _ends(spans, row, width)
    return range(start, stop, LANES)


@kernel(**OPTIONS)
def trim(density: Array, spans: Spans, width: int, trace: float) -> None:
    """Empty the ends of each span that hold no more than a `trace`, and shorten it."""
    for row in range(RIM, len(spans) - RIM):
        low, high = spans[row, 0] & -LANES, (spans[row, 1] + LANES - 1) & -LANES
        for end in range(2):
            empty = LANES
            while low < high and empty == LANES:
                k = row * width + (high - LANES if end else low)
                kept = above(load(density, k), trace)
                store(density, k, kept)
                empty = empty_ends(kept)[1] if end else empty_ends(kept)[0]
                low, high = (low, high - empty) if end else (low + empty, high)
        spans[row, 0], spans[row, 1] = (low, high) if low < high else (width, 0)


@inline
def power(base: float, exponent: float) -> float:
    """Return base**exponent to 12 digits, or 0 below 1e-30. Unlike C's `pow`, it vectorises."""
    bits = np.float64(max(base, 1e-30)).view(np.int64)
    octave = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
    mantissa = np.int64(bits - (octave << 52)).view(np.float64)
    z, series = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in (15, 13, 11, 9, 7, 5, 3, 1):
        series = series * z * z + 1 / odd
    log2 = exponent * (np.int32(octave) + 2 / math.log(2) * z * series)
    whole = np.rint(log2)
    rest, series = (log2 - whole) * math.log(2), 0.0
    for factorial in (39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1):
        series = series * rest + 1 / factorial
    scale = np.int64((np.int32(whole) + 1023) << 52).view(np.float64)
    return series * scale if base > 1e-30 else 0.0


@inline
def _look_up(table: Array, column: int, density: float) -> float:
    """Interpolate in a table. The leading bits of 1 + ρ number the line that holds there."""
    bits: Any = np.float64(1 + abs(density)).view(np.int64) - np.float64(1).view(np.int64)
    line = uint64(min(bits >> 52 - NODE_BITS, len(table) - 1))
    return table[line, column, 0] + table[line, column, 1] * density


@inline
def _hop(diffusion: Array, mobility: float, exponent: float, peak: float) -> float:
    """Return the greatest diffusivity over the spacing squared."""
    own = _look_up(diffusion, GREATEST, peak) if len(diffusion) else 1.0
    return mobility * own * peak ** (exponent - 1)


@inline
def cells(spans: Spans, row: int, width: int) -> range:
    """Go through the flat indices of a row's span."""
    return range(uint64(row * width + spans[row, 0]), uint64(row * width + spans[row, 1]))


@inline
def _plane_stage(
    squared: bool, arrays: Any, spans: Spans, rows: Any, width: int, ahead: float, factor: float
) -> None:
    """Make rows of the next stage, by Legendre's recurrence over an Euler step of Δ(ρ^m)."""
    older, last, powers, new = arrays
    for row in range(*rows):
        k, stop = _ends(spans, row, width)
        own, west, here = load(last, k), above(0, 0), raised(powers, k, squared)
        while k < stop:
            following, east = load(last, k + LANES), raised(powers, k + LANES, squared)
            around = raised(powers, k - width, squared) + lefts(west, here)
            around += raised(powers, k + width, squared) + rights(here, east)
            kept = FLOOR + (1 - ahead) * load(older, k) + ahead * own - 4 * ahead * factor * here
            store(new, k, kept + ahead * factor * around)
            west, here, own, k = here, east, following, k + LANES


@inline
def _give_back(
    squared: bool, arrays: Any, spans: Spans, rows: Any, width: int, columns: int, factor: float
) -> None:
    """Return what `_plane_stage`, which knows no walls, let through them."""
    _, _, powers, new = arrays
    for row in range(*rows):
        first, final = row * width, row * width + columns - 1
        for k in first, final:
            new[uint64(k)] += factor * powers[uint64(k)] * (powers[uint64(k)] if squared else 1)
        new[uint64(final + 1)] = new[uint64(first + width - 1)] = 0.0
    for row in RIM, len(spans) - RIM - 1:
        if rows[0] <= row < rows[1]:
            for k in _vectors(spans, row, width):
                store(new, k, load(new, k) + factor * raised(powers, k, squared))


@inline
def _line_stage(
    squared: bool, arrays: Any, spans: Spans, walls: Array, ahead: float, factor: float
) -> None:
    """Do the same for the one row of a strip or a disc, whose faces have weights."""
    older, last, powers, new = arrays
    width = walls.shape[1]
    west, here = above(0, 0), raised(powers, RIM * width + spans[RIM, 0], squared)
    for k in _vectors(spans, RIM, width):
        east, column = raised(powers, k + LANES, squared), k - RIM * width
        gain = load(walls, column) * (lefts(west, here) - here)
        gain += load(walls, width + column) * (rights(here, east) - here)
        store(
            new, k, FLOOR + (1 - ahead) * load(older, k) + ahead * (load(last, k) + factor * gain)
        )
        west, here = here, east


@inline
def raised(powers: Array, k: int, squared: bool) -> Any:
    """Return ρ^m. For m = 2 it is quicker to square than to store the squares."""
    return load(powers, k) * load(powers, k) if squared else load(powers, k)


@inline
def _inflow(law: Any, last: Array, powers: Array, pace: Array, k: int, stride: int) -> Any:
    """Return the flux into cells from those a `stride` before them, up to a constant factor."""
    squared, upwind = law
    here, there = raised(powers, k, squared), raised(powers, k - stride, squared)
    flux = (
        larger(here, there) * (load(last, k - stride) - load(last, k)) if upwind else there - here
    )
    return flux * load(pace, k + pace.shape[1] * (stride > 1)) if len(pace) else flux


@helper
def _face_stage(
    law: Any, arrays: Any, spans: Spans, rows: Any, walls: Array, ahead: float, factor: float,
    pace: Array, flow: Array, weight: float,
) -> None:  # fmt: skip
    """Do the same face by face: upwind, at an uneven `pace`, or adding the flux to `flow`."""
    older, last, powers, new = arrays
    width, kept = walls.shape[1], 1.0 * (ahead > 1)  # the first stage overwrites the flow
    for row in range(*rows):
        floor, roof = 1.0 * (row > RIM), 1.0 * (row < len(spans) - RIM - 1)
        for k in _vectors(spans, row, width):
            left = _inflow(law, last, powers, pace, k, 1)
            right = _inflow(law, last, powers, pace, k + 1, 1)
            lower = floor * _inflow(law, last, powers, pace, k, width)
            upper = roof * _inflow(law, last, powers, pace, k + width, width)
            column = k - row * width
            gain = load(walls, column) * left - load(walls, width + column) * right + lower - upper
            store(
                new,
                k,
                FLOOR + (1 - ahead) * load(older, k) + ahead * (load(last, k) + factor * gain),
            )
            if len(flow):
                store(flow[0], k, weight * left + kept * load(flow[0], k))
                store(flow[1], k, weight * lower + kept * load(flow[1], k))


@helper
def _store_powers(
    last: Array, powers: Array, spans: Spans, rows: Any, width: int, diffusion: Array, degree: float
) -> None:
    for row in range(*rows):
        if len(diffusion):
            for k in cells(spans, row, width):
                powers[k] = last[k] * _look_up(diffusion, VALUE, last[k])
        else:
            for k in cells(spans, row, width):
                powers[k] = power(last[k], degree)


@inline
def _band(top: int, spans: Spans) -> tuple[int, int]:
    return max(top - BAND, RIM), min(top, len(spans) - RIM)


@kernel(**OPTIONS)
def spread(
    density: Array, spans: Spans, walls: Array, work: Array, pace: Array, flow: Array,
    diffusion: Array, mobility: float, exponent: float, upwind: bool, peak: float, step: float,
) -> int:  # fmt: skip
    """Solve ∂ρ/∂t = ∇·(c ρ^(m-1) ∇ρ), the flux of Eqs. 1-3, for `step` hours, in place.

    `mobility` is c over the spacing squared, and `peak` the greatest density. `pace` and `flow`
    are empty, or hold for each cell's left and lower face a factor on c, and room for the density
    that enters by it. The spans widen by the number of cells returned.
    """
    width, end = walls.shape[1], len(spans) - RIM
    hop = _hop(diffusion, mobility, exponent, peak)
    euler, stages, of_older, of_last = plan(hop, 4 if end > RIM + 1 else 2, step)
    # A stage reaches one cell further, but from m = 2 up only a trace gets far past the edge.
    reach = 2 if exponent >= 2 and stages > 3 else stages
    widen(spans, reach, width)
    upwind = upwind and exponent != 1
    squared = exponent == 2 and not upwind
    degree, factor = exponent - upwind, euler * mobility / (1 if upwind else exponent)
    stored = len(diffusion) > 0 or not (squared or degree == 1)
    plain, line = not (upwind or len(flow)), end == RIM + 1
    columns = width - empty_ends(load(walls, 3 * width - LANES))[1]
    owed = held = above(0, 0)
    walled = spans[RIM, 1] > 0 or spans[end - 1, 1] > 0
    for row in range(RIM, end):
        walled |= (spans[uint64(row), 0] == 0) | (spans[uint64(row), 1] >= columns)
    # Each stage follows one row behind the last, so that the rows in use stay in the nearest cache.
    for lead in range(RIM + BAND, end + stages + BAND + 1, BAND):
        for j in range(max(1, lead - BAND - end + 1), min(stages, lead - RIM) + 1):
            new, ahead, rows = work[j & 1], 2 - 1 / j, _band(lead - j, spans)
            older, last = new if j > 2 else density, work[~j & 1] if j > 1 else density
            powers = work[2 + (j & 1)] if stored else last
            if stored:
                band = _band(lead - j + 1, spans)
                _store_powers(last, powers, spans, band, width, diffusion, degree)
            arrays = older, last, powers, new
            if rows[0] >= rows[1]:
                continue
            if plain and line:
                _line_stage(squared, arrays, spans, walls, ahead, factor)
            elif plain:
                if squared:  # with a constant, each branch gets its own copy of the loop
                    _plane_stage(True, (older, last, last, new), spans, rows, width, ahead, factor)
                else:
                    _plane_stage(False, arrays, spans, rows, width, ahead, factor)
                if walled:
                    _give_back(squared, arrays, spans, rows, width, columns, ahead * factor)
            else:
                tail = -of_older / stages  # stage s holds this flux (2j - 1)(1/j + ... + 1/s) times
                for later in range(j, stages + 1):
                    tail += (of_older + of_last) / later
                law, weight = (squared, upwind), factor * (2 * j - 1) * tail
                _face_stage(law, arrays, spans, rows, walls, ahead, factor, pace, flow, weight)
        older, last = work[~stages & 1], work[stages & 1]
        for row in range(*_band(lead - stages - 1, spans)):
            k, stop = _ends(spans, row, width)
            while k < stop:
                value = of_older * load(older, k) + of_last * load(last, k)
                value += (1 - of_older - of_last) * load(density, k)
                kept, area = above(value, CUT), load(walls, (2 - row) * width + k)
                owed, held = owed + area * (kept - value), held + area * kept
                store(density, k, kept)
                store(older, k, above(0, 0))
                store(last, k, above(0, 0))
                if stored:
                    store(work[2], k, above(0, 0))
                    store(work[3], k, above(0, 0))
                k += LANES
    if _sum(owed) > 1e-15 * _sum(held) > 0:  # the whole tissue pays for filling dips below zero
        grow(density, spans, width, math.log1p(-_sum(owed) / _sum(held)), 1.0)
    return reach


@kernel(**OPTIONS)
def grow(density: Array, spans: Spans, width: int, growth: float, capacity: float) -> float:
    """Apply the logistic term of Eqs. 1-3 exactly, for r·t = `growth`; return the peak density."""
    decay, peaks = math.exp(-growth), above(0, 0)
    brake = max(1 - decay, 0.0) / capacity
    for row in range(RIM, len(spans) - RIM):
        k, stop = _ends(spans, row, width)
        while k < stop:
            grown = load(density, k) / (decay + brake * load(density, k))
            store(density, k, grown)
            peaks, k = larger(peaks, grown), k + LANES
    return _greatest(peaks)


def peak_of(density: Array, spans: Spans, width: int) -> float:
    return grow(density, spans, width, 0.0, 1.0)


@inline
def _sum(vector: Any) -> float:
    total = 0.0
    for lane in range(LANES):
        total += vector[lane]
    return total


@inline
def _greatest(vector: Any) -> float:
    greatest = vector[0]
    for lane in range(1, LANES):
        greatest = max(greatest, vector[lane])
    return greatest


@kernel(**OPTIONS)
def grow_own(
    density: Array, spans: Spans, width: int, work: Array, growth: Array, hours: float
) -> float:
    """Grow each cell by the logistic law that touches the table's there; return the peak."""
    rates, crowdings, peaks = work[0], work[1], above(0, 0)
    for row in range(RIM, len(spans) - RIM):
        for k in cells(spans, row, width):
            here = density[k]
            rates[k], crowdings[k] = _look_up(growth, VALUE, here), _look_up(growth, CROWDING, here)
        for k in _vectors(spans, row, width):
            z = hours * (load(rates, k) + load(crowdings, k))
            series = 1 + z * (1 / 2 + z * (1 / 12 - z * z * (1 / 720)))  # z / (1 - exp(-z))
            grown = load(density, k) * series / (series - hours * load(rates, k))
            store(density, k, grown)
            store(rates, k, above(0, 0))
            store(crowdings, k, above(0, 0))
            peaks = larger(peaks, grown)
    return _greatest(peaks)


@kernel(forceinline=True, **OPTIONS)
def next_step(
    diffusion: Array, growth: Array, mobility: float, exponent: float, rate: float, capacity: float,
    peak: float, now: float, left: float,
) -> float:  # fmt: skip
    """Return `choose_step` for a law, at its `peak` density."""
    hop = _hop(diffusion, mobility, exponent, peak)
    rate = _look_up(growth, GREATEST, peak) if len(growth) else rate
    return choose_step(hop, rate, peak / capacity, exponent, now, left)


@kernel(**OPTIONS)
def expand(
    density: Array, spans: Spans, walls: Array, work: Array, diffusion: Array, growth: Array,
    mobility: float, exponent: float, upwind: bool, rate: float, capacity: float, trace: float,
    times: Array, frames: Array, clock: Array,
) -> None:  # fmt: skip
    """Advance one tissue, filling `frames`: half a step of growth, spreading, then the other half.

    It returns about once a second, so that Ctrl-C works. `clock` holds what it needs to go on: the
    time, the hours of growth still owed, the greatest density and the number of frames done.
    """
    width, effort, nothing = walls.shape[1], 0, work[:0]
    now, owed, peak, done = clock[0], clock[1], clock[2], int(clock[3])
    trim(density, spans, width, trace)
    while done < len(times) and effort < 1e9:
        left = times[done] - now
        step = next_step(diffusion, growth, mobility, exponent, rate, capacity, peak, now, left)
        if len(growth):
            grown = grow_own(density, spans, width, work, growth, owed + step / 2)
        else:
            grown = grow(density, spans, width, rate * (owed + step / 2), capacity)
        owed = step / 2
        if step > 0:
            peak, law = grown, (diffusion, mobility, exponent, upwind)
            reach = spread(density, spans, walls, work, nothing, nothing, *law, peak, step)
            trim(density, spans, width, trace)
            now, effort = now + step if step < left else times[done], effort + reach * len(density)
        else:
            for row in range(RIM, len(spans) - RIM):
                for column in range(uint64(spans[row, 0]), uint64(spans[row, 1])):
                    frames[done, row - RIM, column] = density[uint64(row * width) + column]
            done += 1
    clock[0], clock[1], clock[2], clock[3] = now, owed, peak, done
