"""Run the automaton over a grid of cases, and measure every run as a micrograph would be."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from epiform.kidney.automaton import Growth, Rules, simulate
from epiform.kidney.morphometry import morphometry
from epiform.kidney.presets import HOURS, PRESETS, Preset
from epiform.kidney.shapes import initial_shape
from epiform_book.published import MECHANISMS

EVERY_SIX_HOURS = tuple(range(0, HOURS + 1, 6))
OTHER_BUDS = ("t-bud", "trefoil")  # ours: the paper's three initial shapes are not public
COUNTS = ("cells", "branch_points", "tips")


def changed(
    rules: Rules, mechanism: str = "S+C+A", threshold: float | None = None, **changes: Any
) -> Rules:
    """Change fields of `rules`. `mechanism` is a key of `MECHANISMS`; `threshold` sets c1."""
    if threshold is not None:
        changes["c1"] = -threshold * changes.get("c2", rules.c2)
    return replace(rules, **MECHANISMS[mechanism], **changes)


def grown(
    rng: np.random.Generator,
    preset: Preset | str = "matched",
    *,
    hours: Sequence[float] = (HOURS,),
    bud: str = "ellipse",
    angle: float = 0,
    fields: bool = False,
    **case: Any,
) -> Growth:
    """Run a preset with its rules `changed` by `case`, from its own ellipse or another `bud`."""
    preset = PRESETS[preset] if isinstance(preset, str) else preset
    initial = preset.initial(angle=angle) if bud == "ellipse" else initial_shape(bud)
    keep = [round(hour * preset.steps_per_hour) for hour in hours]
    rules = changed(preset.rules, **case)
    return simulate(rules, initial, max(keep), rng, keep=keep, fields=fields)


def counted(growth: Growth) -> list[tuple[int, int, int]]:
    """Return the `COUNTS` of each frame."""
    frames = zip(growth.cells[growth.steps], map(morphometry, growth.masks), strict=True)
    return [(cells, shape.branch_points, shape.tips) for cells, shape in frames]


def survey(
    index: int, rng: np.random.Generator, *, hours: Sequence[float] = (HOURS,), **axes: Sequence
) -> xr.Dataset:
    """Run once every combination of `axes`, which are arguments of `grown`: a `Recipe`'s piece.

    The result has the `COUNTS` over the axes and ``time_h``, and ``reached_edge`` over the axes.
    """
    counts, edges = [], []
    for values in product(*axes.values()):
        growth = grown(rng, hours=hours, **dict(zip(axes, values, strict=True)))
        counts.append(counted(growth))
        edges.append(growth.edge_step is not None)
    sizes = [len(values) for values in axes.values()]
    table = np.array(counts, dtype=np.int32).reshape(*sizes, len(hours), len(COUNTS))
    measured = {name: ([*axes, "time_h"], table[..., n]) for n, name in enumerate(COUNTS)}
    return xr.Dataset(
        {**measured, "reached_edge": (list(axes), np.reshape(edges, sizes))},
        {name: list(values) for name, values in {**axes, "time_h": hours}.items()},
    )
