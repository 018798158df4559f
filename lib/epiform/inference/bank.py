"""A bank of simulations from the prior, for any simulator."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epiform.errors import InputError
from epiform.inference.priors import Prior
from epiform.parallel import spread, stream

#: Takes named parameters and a generator; returns summaries, with NaN for a failed run.
Simulator = Callable[[Mapping[str, float], np.random.Generator], ArrayLike]

BATCH = 10
MAX_SIMULATIONS = 5_000_000
_FAR = 1e100  # no gap is larger, so that squares stay finite


@dataclass(frozen=True)
class Bank:
    """Parameter sets with the summaries that they produced.

    Attributes
    ----------
    parameters
        θ, of shape (m, parameter).
    summaries
        x, of shape (m, replicate, ...).
    copies
        In a bank of imitations, how many rows there are for each real run.
    """

    prior: Prior
    parameters: np.ndarray
    summaries: np.ndarray
    copies: float = 1

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, rows: slice | np.ndarray) -> Bank:
        return Bank(self.prior, self.parameters[rows], self.summaries[rows], self.copies)

    @cached_property
    def means(self) -> np.ndarray:
        """Summaries averaged over replicates, of shape (m, summary)."""
        with np.errstate(over="ignore", invalid="ignore"):  # such a row has failed
            return self.summaries.mean(axis=1, dtype=float).reshape(len(self), -1)

    @cached_property
    def failed(self) -> np.ndarray:
        """Whether each parameter set gave a summary that is not finite."""
        return ~np.isfinite(self.means).all(axis=1)

    @cached_property
    def middle(self) -> np.ndarray:
        """Each summary's median."""
        return np.median(self.means[~self.failed], axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """Each summary's spread: a standard deviation that a tenth of wild values cannot move.

        It comes from the 90th percentile of the departures from the median. Those that are only
        rounding are left out, so that a summary which is mostly constant still has a scale.
        """
        usable = self.means[~self.failed]
        departures = (np.abs(usable - self.middle) * ~np.isclose(usable, self.middle, 1e-12, 0)).T
        reach = [np.quantile(d[d > 0], 0.9, method="lower") if d.any() else 1 for d in departures]
        return np.array(reach) / 1.645

    def gaps(self, observed: ArrayLike, scale: bool = True) -> np.ndarray:
        """Return each row's summaries minus the observed ones, by default in units of `spread`."""
        observed = np.asarray(observed, dtype=float).ravel()
        if observed.shape != self.means.shape[1:] or not np.isfinite(observed).all():
            raise InputError(
                f"The observed summaries must be {self.means.shape[1]} finite numbers, like one "
                f"simulation's, but are {observed}. Average them over any replicates."
            )
        with np.errstate(over="ignore"):
            gaps = (self.means - observed) / (self.spread if scale else 1.0)
        return np.where(self.failed[:, None], np.nan, gaps.clip(-_FAR, _FAR))


def simulate_at(
    simulator: Simulator,
    prior: Prior,
    parameters: np.ndarray,
    *,
    replicates: int = 1,
    seed: int = 0,
    **pool: Any,
) -> Bank:
    """Run the simulator at each row of `parameters`; see `simulate_bank` for the arguments."""
    batches = [
        (first, parameters[first : first + BATCH]) for first in range(0, len(parameters), BATCH)
    ]
    task = partial(_simulate_batch, simulator, prior, replicates, seed)
    return Bank(prior, parameters, np.concatenate([*spread(task, batches, **pool)]))


def simulate_bank(
    simulator: Simulator,
    prior: Prior,
    size: int,
    *,
    replicates: int = 1,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    label: str | None = "simulating",
) -> Bank:
    """Simulate `size` parameter sets drawn from the prior.

    Parameters
    ----------
    simulator
        Called as ``simulator({"name": value, ...}, rng)``. It returns summaries of one fixed
        shape, holding NaN if the run failed. An exception stops the whole bank.
    replicates
        N, the number of runs of each parameter set. Match it to the number of experiments
        that the observed summaries average.
    workers, executor
        Processes to use (all cores by default), or any `concurrent.futures` executor.
        The result depends on `seed` alone.
    label
        The progress bar's title, or None for no bar.
    """
    if size < 1 or not 1 <= size * replicates <= MAX_SIMULATIONS:
        raise InputError(f"Ask for between 1 and {MAX_SIMULATIONS:,} simulations.")
    parameters = prior.sample(np.random.default_rng(seed), size)
    pool = {"workers": workers, "executor": executor, "label": label}
    return simulate_at(simulator, prior, parameters, replicates=replicates, seed=seed, **pool)


def _simulate_batch(
    simulator: Simulator,
    prior: Prior,
    replicates: int,
    seed: int,
    batch: tuple[int, np.ndarray],
) -> np.ndarray:
    first, parameters = batch
    rng = stream(seed, first)
    named = [{name: float(value) for name, value in prior.named(row).items()} for row in parameters]
    return np.array(
        [[simulator(values, rng) for _ in range(replicates)] for values in named], float
    )
