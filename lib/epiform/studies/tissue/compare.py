"""Did a treatment change how cells move or divide? Compare the conditions of a plate."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr
from tqdm import tqdm

from epiform.errors import InputError, check_choice
from epiform.inference.sweeps import TUNING
from epiform.studies.tissue.background import find_background
from epiform.studies.tissue.comparison import Comparison
from epiform.studies.tissue.counting import NOISES
from epiform.studies.tissue.plate import Plate
from epiform.studies.tissue.problem import TAIL, Problem
from epiform.tissue.laws import Law

RIVALS = ("porous-fisher", "fisher-kpp")
BLOCK, BLOCKS = 500, 8  # draws are added in blocks until the chains converge
MAX_VALUES = 250_000
POOR_FIT = 3  # times Poisson's variance


def compare(
    data: xr.DataArray,
    reference: str,
    model: str | Law | None = None,
    *,
    noise: str = "correlated",
    border: str = "window",
    fixed: Mapping[str, float] | None = None,
    limits: Mapping[str, tuple[float, float]] | None = None,
    refinement: int | None = None,
    flux: str = "central",
    draws: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Comparison:
    """Estimate each condition's parameters, and their contrasts with the `reference` condition.

    Wells vary about their condition, and the evidence for an effect is weighed against that
    variation, the noise of counting, and the sheet that lies beyond the view.

    Parameters
    ----------
    data
        From `epiform.read_densities`, with a ``condition`` for each replicate, or well.
    model
        A law, or its name. The wrong law can pass a change in density for one in motility, so by
        default whichever of Porous-Fisher and Fisher-KPP fits better is used.
    noise, border, fixed, limits, refinement, flux
        As for `epiform.fit_densities`.
    draws
        In each of 16 chains. By default 500, and up to 4,000 if they have not yet converged.
    progress
        Whether to show a progress bar, on stderr.
    """
    reference = str(reference)
    _check(data, reference, draws)
    check_choice("noise", noise, NOISES)
    options: dict[str, Any] = {"border": border, "flux": flux}
    options |= {"fixed": dict(fixed or {}), "limits": dict(limits or {})}
    # D has another unit in each law, so a value of it settles which one is meant.
    laws = [model] if model else RIVALS[: 1 if "D" in {*(fixed or ()), *(limits or ())} else 2]
    problems = [_cleaned(Problem(data, law, refinement=refinement or 1, **options)) for law in laws]
    plates = [Plate.fitted(problem, not refinement, noise) for problem in problems]
    plate, *others = sorted(plates, key=lambda each: each.noise.deviance)
    settings = options | _settings(plate) | {"reference": reference, "noise": noise, "seed": seed}
    settings["rival"] = others[0].problem.law.label if others else None

    chains = plate.sweeps(np.random.default_rng(seed))
    kept: list = []
    with tqdm(
        desc="sampling", total=TUNING, leave=False, mininterval=0.5, disable=not progress
    ) as bar:
        for _ in range(1 if draws else BLOCKS):
            bar.total += draws or BLOCK
            for state in islice(chains, bar.total - len(kept)):
                kept.append(state)
                bar.update()
            result = _result(plate, kept[TUNING:], settings)
            if draws or result.converged:
                break
    return result


def _check(data: xr.DataArray, reference: str, draws: int | None) -> None:
    names = list(dict.fromkeys(map(str, np.ravel(data.coords.get("condition", [])))))
    if len(names) < 2:
        raise InputError(
            "There are no two conditions to compare. Name the column that holds them with "
            "`condition_column`, or use `epiform tissue fit` for a single condition."
        )
    if reference not in names:
        raise InputError(
            f"No condition is called {reference!r}. Choose `reference` from "
            f"{', '.join(map(repr, names))}."
        )
    if data.size > MAX_VALUES:
        raise InputError(
            f"{data.size:,} densities are past the limit of {MAX_VALUES:,}. Use wider bins or "
            "fewer frames, or `geometry` strip or radial in place of a plane."
        )
    if draws is not None and not 10 <= draws <= 20_000:
        raise InputError(f"`draws` is {draws}. Give a number from 10 to 20,000.")


def _cleaned(problem: Problem) -> Problem:
    """Keep noise in the empty bins of a table of densities from being taken for cells."""
    if problem.window.counted:
        return problem
    if not (background := find_background(problem.data.values, problem.bin_weights)):
        return problem
    return replace(problem, background=background, fixed={**problem.fixed, TAIL: 0.7})


def _settings(plate: Plate) -> dict[str, Any]:
    problem, window, dispersion = plate.problem, plate.problem.window, plate.noise.dispersion
    poor = (
        f"Counts scatter about the {problem.law.label} law with {dispersion:.1f} times Poisson's "
        "variance. The intervals allow for that, but see the figure for what it misses."
    )
    return {
        "model": problem.law.name,
        "label": problem.law.label,
        "bounds": problem.bounds.tolist(),
        "geometry": window.bins.geometry,
        "bin_width_um": window.bins.spacing,
        "grid_spacing_um": window.grid.spacing,
        "counted": window.counted,
        "dispersion": dispersion,
        "warnings": [poor] if window.counted and dispersion > POOR_FIT else [],
    }


def _result(plate: Plate, states: list, settings: dict[str, Any]) -> Comparison:
    means, members, logs = (np.stack(each, 1) for each in zip(*states, strict=True))
    data, names, chains = plate.problem.data, plate.wells.names, ("chain", "draw")
    law = plate.problem.law
    posterior = xr.Dataset(
        {
            "typical": ((*chains, "condition", "parameter"), plate.natural(means)),
            "well": ((*chains, "replicate", "parameter"), plate.natural(members).astype("f4")),
            "spread": ((*chains, "parameter"), np.exp(logs)),
        },
        {axis: np.arange(size) for axis, size in zip(chains, logs.shape, strict=False)}
        | {"condition": plate.conditions[1], "replicate": data.replicate.values}
        | {"parameter": list(names), "signed": ("parameter", [law[x].search[0] < 0 for x in names])}
        | {"unit": ("parameter", [law[name].unit for name in names])},
    )
    observed = data.drop_attrs().assign_coords(condition=data.condition.astype(str))
    predicted = observed.copy()
    predicted[:, 1:] = plate.wells.predict(plate.natural(plate.peak.members))
    return Comparison(
        posterior, xr.Dataset({"observed": observed, "predicted": predicted}), settings
    )
