"""Grow replicate explants under one set of rules: `epiform kidney grow`."""

from concurrent.futures import Executor
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError, check_choice, check_positive
from epiform.io.store import stamp
from epiform.kidney.automaton import Growth, Rules, simulate
from epiform.kidney.presets import PRESETS
from epiform.kidney.shapes import SITE_UM, SIZE, checked_lattice, largest_piece, on_lattice
from epiform.parallel import spread, stream

MAX_COUNTS = 10**7  # replicates times steps


def grow(
    rules: Rules | None = None,
    initial: ArrayLike | None = None,
    steps: int | None = None,
    *,
    preset: str = "reference",
    replicates: int = 1,
    every: int | None = 1,
    site_um: float = SITE_UM,
    steps_per_hour: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    **changes: Any,
) -> xr.Dataset:
    """Run the automaton; by default, the reference case once.

    Parameters
    ----------
    initial : (height, width) array
        The whole lattice, true where there is a cell: see `epiform.kidney.shapes`.
    preset, changes
        "reference" or "matched" supplies whichever of `rules`, `initial`, `steps` and
        `steps_per_hour` is not given. Further keywords change fields of the rules: ``c2=200``.
    every
        Steps between the frames of the first replicate's movie, which always has the last
        step too. With None, it has only the first and the last.
    site_um, steps_per_hour
        These label the result, and do not change it.
    seed, workers, executor
        Each replicate has a stream of its own, so the workers do not change the result.

    Returns
    -------
    Dataset
        ``cells`` (replicate, step); ``edge_step`` (replicate), the step at which the mass
        reached the lattice's edge, or NaN; and the movie ``mask`` (time_h, y_um, x_um).
    """
    check_choice("preset", preset, PRESETS)
    chosen = PRESETS[preset]
    steps = chosen.steps if steps is None else steps
    steps_per_hour = chosen.steps_per_hour if steps_per_hour is None else steps_per_hour
    check_positive(replicates=replicates, every=every)
    check_positive(site_um=site_um, steps_per_hour=steps_per_hour)
    if replicates * (steps + 1) > MAX_COUNTS:
        raise InputError(f"`replicates` times `steps` is over {MAX_COUNTS:,}: ask for fewer.")
    rules = replace(rules or chosen.rules, **changes)
    lattice = chosen.initial() if initial is None else checked_lattice(initial)
    keep = [*range(0, steps, every or max(steps, 1)), steps]
    first = simulate(rules, lattice, steps, stream(seed, 0), keep=keep)
    size = 1 + replicates // 100  # a run takes little longer than handing it to a worker
    batches = [range(n, min(n + size, replicates)) for n in range(1, replicates, size)]
    task = partial(_replicates, rules, lattice, steps, seed)
    done = spread(task, batches, workers=workers, executor=executor, label="growing")
    runs = [first, *chain.from_iterable(done)]

    y, x = (site_um * (np.arange(side) - side // 2) for side in lattice.shape)
    settings = {**asdict(rules), "site_um": site_um, "steps_per_hour": steps_per_hour}
    return xr.Dataset(
        {
            "cells": (("replicate", "step"), [run.cells for run in runs]),
            "edge_step": ("replicate", np.array([run.edge_step for run in runs], dtype=float)),
            "mask": (("time_h", "y_um", "x_um"), first.masks),
        },
        {
            "step": np.arange(steps + 1),
            "time_h": first.steps / steps_per_hour,
            "y_um": y,
            "x_um": x,
        },
        stamp(settings, seed),
    )


def read_initial(
    path: str | Path, *, size: int = SIZE, site_um: float = SITE_UM, **reading: Any
) -> tuple[NDArray[np.bool_], list[str]]:
    """Put the first frame of an image or movie on a lattice; also say what that assumed.

    `reading` holds options of `epiform.io.movies.read_movie`. Without a pixel size, a pixel is
    one site.
    """
    from epiform.io.movies import read_movie

    check_positive(site_um=site_um)
    movie = read_movie(path, **reading)
    scale = (movie.pixel_size_um or site_um) / site_um
    first = movie.segment(next(movie.images()))
    # Each speck of noise would found a colony, whereas a mask is meant as it is drawn.
    noisy = first.kind.startswith("a micrograph")
    try:
        lattice = on_lattice(largest_piece(first.mask) if noisy else first.mask, scale, size)
    except InputError as error:
        unscaled = "" if movie.pixel_size_um else " Without `pixel_size`, a pixel is one site."
        raise InputError(f"{path}: {error}{unscaled}") from None
    notes = [note for note in movie.notes if "times" not in note]
    kept = "the largest mass" if noisy else "every cell"
    return lattice, [*notes, f"{kept} of the first frame, centred; sites per pixel: {scale:.3g}"]


def _replicates(
    rules: Rules, initial: NDArray, steps: int, seed: int, batch: range
) -> list[Growth]:
    return [simulate(rules, initial, steps, stream(seed, number), keep=()) for number in batch]
