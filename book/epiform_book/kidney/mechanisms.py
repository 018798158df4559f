"""Which responses to GDNF make branches, and what shape the switch must have.

These are Table 1 and Figs. 4-6 and S1-S4 of Lambert et al. (2018): in the matched preset, and
in every setting of `epiform_book.kidney.region`.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from epiform.kidney.automaton import Rules
from epiform_book.kidney.region import ANGLES, members, preset_of
from epiform_book.kidney.survey import COUNTS, EVERY_SIX_HOURS, OTHER_BUDS, counted, grown, survey
from epiform_book.published import MECHANISMS
from epiform_book.recipe import Recipe

STIMULATED = [name for name, switches in MECHANISMS.items() if switches["stimulated"]]
UNSTIMULATED = [name for name in MECHANISMS if name not in STIMULATED]
BLOCKS = len(ANGLES)  # pieces for each setting of the region
_CONTROLS: dict[str, dict[str, Any]] = {
    "S+C+A": {},
    "C+A": {"mechanism": "C+A"},
    "c2 = 400": {"c2": 400},
    "c2 = 20": {"c2": 20},
}
# Each case's runs in a block, and its arguments to `grown`. Small effects get the most runs.
CASES: dict[str, tuple[int, dict[str, Any]]] = {
    **{name: (16 if name in STIMULATED else 2, {"mechanism": name}) for name in MECHANISMS},
    "other attachment": (8, {}),
    "c2 = 400": (1, {"c2": 400}),
    "c2 = 20": (1, {"c2": 20}),
    "steep": (1, {"c2": 400, "threshold": Rules().threshold}),
    "gradual": (1, {"c2": 10, "threshold": Rules().threshold}),
    **{
        f"{bud}, {name}": (1, {"bud": bud, **case})
        for bud in OTHER_BUDS
        for name, case in _CONTROLS.items()
    },
}


def _block(index: int, rng: np.random.Generator) -> xr.Dataset:
    """Run the `CASES` in one setting of the region, with the bud at each angle in turn."""
    member, block = divmod(index, BLOCKS)
    preset = preset_of(members().iloc[member])
    table = np.full((len(COUNTS), 1, 16, len(CASES)), np.nan, dtype=np.float32)
    for column, (name, (runs, case)) in enumerate(CASES.items()):
        if name == "other attachment":
            case = {"attached": not preset.rules.attached}
        for run in range(runs):
            growth = grown(rng, preset, angle=ANGLES[(block * runs + run) % len(ANGLES)], **case)
            table[:, 0, run, column] = counted(growth)[0]
    counts = {name: (("run", "turn", "case"), table[n]) for n, name in enumerate(COUNTS)}
    return xr.Dataset(counts, {"case": list(CASES)})


ACROSS = Recipe(
    "kidney_region_mechanisms",
    "The paper's comparisons of mechanisms and switches, in every setting of the region",
    _block,
    pieces=51 * BLOCKS,
    seed=46,
)
COMBINATIONS = Recipe(
    "kidney_mechanisms",
    "Eight mechanisms in the matched preset: 200 runs each",
    survey,
    pieces=200,
    settings={"hours": EVERY_SIX_HOURS, "mechanism": tuple(MECHANISMS)},
    seed=41,
)
SWITCHES = Recipe(
    "kidney_switch",
    "The paper's three switches in the matched preset: 200 runs each",
    survey,
    pieces=200,
    settings={"hours": EVERY_SIX_HOURS, "c2": (400, 120, 20)},
    seed=43,
)
SWITCH_MAP = Recipe(
    "kidney_switch_map",
    "Shapes over the switch's threshold and steepness, in the matched preset: 25 runs each",
    survey,
    pieces=25,
    settings={
        "c2": (5, 10, 20, 40, 80, 120, 200, 400),
        "threshold": (0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.225, 0.25, 0.3, 0.35, 0.4),
    },
    seed=44,
)


def across() -> xr.Dataset:
    """Open `ACROSS` as (setting, run, case), with NaN where a case has fewer runs."""
    stored = ACROSS.load()
    shape = -1, BLOCKS * stored.sizes["turn"], stored.sizes["case"]
    counts = {n: (("setting", "run", "case"), stored[n].values.reshape(shape)) for n in COUNTS}
    return xr.Dataset(counts, {"case": stored.case.values})


def difference(first: xr.DataArray, second: xr.DataArray) -> xr.Dataset:
    """Compare two independent sets of runs.

    Returns the ``mean`` of `first` less that of `second`; the ``margin`` (half-width) of its
    95% confidence interval; and its ``sign``, which is 0 if that interval holds zero.
    """
    variance = sum(runs.var("run", ddof=1) / runs.count("run") for runs in (first, second))
    mean, margin = first.mean("run") - second.mean("run"), 1.96 * np.sqrt(variance)
    return xr.Dataset(
        {"mean": mean, "margin": margin, "sign": np.sign(mean) * (abs(mean) > margin)}
    )


def holds(runs: xr.Dataset) -> pd.DataFrame:
    """Say in which settings of `across` each statement of the paper holds."""
    forks, mean = runs.branch_points, runs.mean("run")

    def case(*names: str, count: str = "branch_points") -> xr.DataArray:
        return mean[count].sel(case=list(names))

    def gain(name: str, over: str = "S") -> xr.Dataset:
        return difference(*(forks.sel(case=one, drop=True) for one in (name, over)))

    def tips(*names: str) -> xr.DataArray:  # from the other buds, which start with three
        return case(*(f"{bud}, {name}" for bud in OTHER_BUDS for name in names), count="tips")

    spread, adds = forks.sel(case="S+C+A", drop=True).std("run"), (tips("S+C+A") > 3).all("case")
    initial = [preset_of(row).initial().sum() for _, row in members().iterrows()]
    found = {
        "no branches without S": (case(*UNSTIMULATED) < 0.5).all("case"),
        "S alone gives branches": case("S") >= 1,
        "adding C gives no more": gain("S+C").sign <= 0,
        "adding A gives more": gain("S+A").sign > 0,
        "adding both gives more": gain("S+C+A").sign > 0,
        "attachment changes little": abs(gain("other attachment", "S+C+A")["mean"]) < spread,
        "other buds need S too": adds & (tips("C+A") <= 3).all("case"),
        "c2 = 400 gives no branches": case("c2 = 400") < 0.5,
        "c2 = 20 gives no growth": case("c2 = 20", count="cells").squeeze()
        < 1.1 * np.array(initial),
        "other buds need c2 = 120 too": adds & (tips("c2 = 400", "c2 = 20") <= 3).all("case"),
        "a gradual switch gives no branches": case("gradual") < 0.5,
        "c2 = 400 fails at any threshold": case("steep") < 0.5,
    }
    return pd.DataFrame({name: np.ravel(verdicts) for name, verdicts in found.items()})


def shares(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Tabulate for display in how many settings each statement `holds`."""
    counts = verdicts.sum().map(lambda n: f"{n} of {len(verdicts)} ({n / len(verdicts):.0%})")
    return counts.to_frame("settings in which it holds")
