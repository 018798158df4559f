"""The stored banks of real simulations, and the three synthetic explants that stand in for data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import xarray as xr

from epiform.inference.bank import Bank, simulate_bank
from epiform.inference.priors import Prior
from epiform.kidney.morphometry import STATISTICS
from epiform.kidney.presets import PRESETS
from epiform.kidney.shapes import SITE_UM
from epiform.parallel import stream
from epiform.studies.kidney.simulator import PAPER_STATISTICS, PRIOR, TIMES_H, UNITS, Explant
from epiform.studies.kidney.unknowns import Unknowns
from epiform_book.published import MECHANISMS
from epiform_book.recipe import Recipe

EXPLANTS = 3  # the paper's data are the mean of three
HELD_OUT = 500  # the bank's last parameter sets serve only as truths
MATCHED = PRESETS["matched"]
TRUTH = {name: getattr(MATCHED.rules, name) for name in (*PRIOR.bounds, "threshold")}
STEPS = tuple(round(hours * MATCHED.steps_per_hour) for hours in TIMES_H)
EXPLANT = Explant(MATCHED.initial(), STEPS, STATISTICS, MATCHED.rules)
#: The paper's prior as `infer` holds it, with every scale known.
KNOWN = Unknowns(
    {"uptake": MATCHED.rules.uptake, "steps_per_hour": MATCHED.steps_per_hour, "site_um": SITE_UM},
    np.sqrt(EXPLANT.initial_area / np.pi),
    "matched",
)


class PaperPrior(Prior):
    """A prior whose draws also give the threshold."""

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Split the parameters by name, and add -c1/c2."""
        values = super().named(parameters)
        return values | {"threshold": -values["c1"] / values["c2"]}


def as_dataset(bank: Bank, statistics: Sequence[str]) -> xr.Dataset:
    """Lay a bank out for storage, in single precision."""
    dims = ("run", "explant", "time_h", "statistic")
    return xr.Dataset(
        {
            "parameters": (("run", "column"), bank.parameters.astype(np.float32)),
            "summaries": (dims, bank.summaries.astype(np.float32), {"units": UNITS}),
        },
        {"column": list(bank.prior.bounds), "time_h": list(TIMES_H), "statistic": list(statistics)},
    )


def as_bank(stored: xr.Dataset, prior: Prior, statistics: Sequence[str]) -> Bank:
    """Undo `as_dataset`, keeping these statistics."""
    summaries = stored.summaries.sel(statistic=list(statistics)).values
    return Bank(prior, stored.parameters.values.astype(float), summaries.astype(float))


def _grown(
    explant: Explant, prior: Prior, rng: np.random.Generator, sets: int, explants: int
) -> xr.Dataset:
    def simulator(values: Mapping[str, float], rng: np.random.Generator) -> np.ndarray:
        return explant({name: values[name] for name in MODEL_PRIOR.bounds if name in values}, rng)

    seed = int(rng.integers(2**63))
    bank = simulate_bank(
        simulator, prior, sets, replicates=explants, seed=seed, workers=1, label=None
    )
    return as_dataset(bank, STATISTICS)


def _bank_piece(index: int, rng: np.random.Generator, sets: int, explants: int) -> xr.Dataset:
    return _grown(EXPLANT, KNOWN, rng, sets, explants)


BANK = Recipe(
    "kidney_bank",
    "Outline statistics at 10, 20 and 30 h of the matched preset, across the paper's prior.",
    _bank_piece,
    pieces=400,
    settings={"sets": 10, "explants": EXPLANTS},
    seed=2018,
)

# Division that ignores GDNF has an unknown rate too; a fixed one would give those models away.
MODEL_PRIOR = Prior(**PRIOR.bounds, p_constant=(0, 1))


def _models_piece(
    index: int, rng: np.random.Generator, sets: int, betas: Sequence[float]
) -> xr.Dataset:
    turn, model = divmod(index, len(MECHANISMS))
    beta, switches = betas[turn % len(betas)], list(MECHANISMS.values())[model]
    rules = replace(MATCHED.rules, beta_move=beta, beta_division=beta, **switches)
    piece = _grown(replace(EXPLANT, rules=rules), MODEL_PRIOR, rng, sets, EXPLANTS)
    return piece.assign(model=("run", [model] * sets), beta=("run", [beta] * sets))


MODEL_BANK = Recipe(
    "kidney_bank_models",
    "The same statistics for each combination of mechanisms, under a weak and a strong bias.",
    _models_piece,
    pieces=192,
    settings={"sets": 10, "betas": (10, 200)},
    seed=2019,
)


@cache
def load_bank(
    statistics: Sequence[str] = PAPER_STATISTICS, explants: int = EXPLANTS
) -> tuple[Bank, Bank]:
    """Return the stored bank as (rows for inference, held-out rows), with these statistics."""
    bank = as_bank(_stored().isel(explant=slice(explants)), KNOWN, statistics)
    return bank[:-HELD_OUT], bank[-HELD_OUT:]


def paper_bank(sets: int, statistics: Sequence[str] = PAPER_STATISTICS, first: int = 0) -> Bank:
    """Step 1 of section 2.3: `sets` stored values of (c1, c2, p_move), with two runs of each."""
    bank = load_bank(statistics, 2)[0]
    bank = bank[(first + np.arange(min(sets, len(bank)))) % len(bank)]
    values = KNOWN.named(bank.parameters)
    parameters = np.column_stack([values[name] for name in PRIOR.bounds])
    return Bank(PaperPrior(**PRIOR.bounds), parameters, bank.summaries)


@cache
def synthetic_explants(statistics: Sequence[str] = PAPER_STATISTICS) -> np.ndarray:
    """Grow three explants at `TRUTH`; the summaries have shape (explant, time, statistic)."""
    simulator = replace(EXPLANT, statistics=tuple(statistics))
    return np.array([simulator({}, stream(0, explant)) for explant in range(EXPLANTS)])


_stored = cache(BANK.load)
