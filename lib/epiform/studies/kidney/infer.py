"""From movies of explants to a posterior: the function behind `epiform kidney infer`."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from epiform.errors import InputError, check_choice
from epiform.inference.abc import intervals
from epiform.inference.bank import Bank, simulate_at
from epiform.inference.priors import Prior
from epiform.inference.typicality import OUTSIDE
from epiform.io.store import stamp
from epiform.kidney.shapes import SIZE
from epiform.parallel import stream
from epiform.studies.kidney.estimate import Estimator, contrast
from epiform.studies.kidney.observation import Observation, choose_frames, observe, open_movies
from epiform.studies.kidney.result import Inference
from epiform.studies.kidney.simulator import DEFAULT_STATISTICS, Explant, simulate_group
from epiform.studies.kidney.unknowns import Given, Unknowns, ranges

SIMULATIONS, FEWEST_SIMULATIONS, MOST_SIMULATIONS = 2000, 50, 1_000_000
_PREDICTIONS = 60
Movies = str | Path | Sequence[str | Path]


def infer(
    movies: Movies,
    *,
    against: Movies | None = None,
    preset: str | None = None,
    uptake: float | None = None,
    steps_per_hour: float | None = None,
    site_um: float | None = None,
    variation: float | None = None,
    prior: Prior | Given | None = None,
    method: str = "abc",
    simulations: int = SIMULATIONS,
    statistics: Sequence[str] = DEFAULT_STATISTICS,
    at: Sequence[float] | None = None,
    size: int = SIZE,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    **reading: Any,
) -> Inference:
    """Infer c1, c2, p_move and the threshold from movies of explants grown alike.

    Parameters
    ----------
    movies
        A file or folder for each explant. The automaton starts from each one's first frame.
    against
        Movies of a second group, such as the wild type, to contrast the first with.
    preset, uptake, steps_per_hour, site_um
        The other rules ("reference" or "matched"), the uptake per site, the automaton's clock and
        the side of a site in µm. Each is known if it is given; the intervals allow for the rest.
    variation
        The standard deviation between explants, of p_move and of the threshold's logarithm.
        Unless it is given, it is learned from the movies; with one, it is about 0.05.
    prior
        For any numeric field of `Rules`, or scale, a range (low, high) or a known number. With
        `p_constant`, division ignores GDNF, and there is no c1, c2 or threshold.
    method
        "abc" for ABC with regression adjustment, or "aabc" for the method of section 2.3.
    simulations
        Parameter sets drawn from the prior. Each is run once for each movie.
    statistics
        Names from `epiform.kidney.morphometry.STATISTICS`.
    at
        Hours after the first frame to compare at; by default, thirds of the shortest movie.
    size
        The sites along the lattice.
    reading
        Options of `epiform.io.movies.read_movie`, such as `pixel_size` and `interval`.
    """
    check_choice("method", method, ("abc", "aabc"))
    if not FEWEST_SIMULATIONS <= simulations <= MOST_SIMULATIONS:
        raise InputError(f"Give {FEWEST_SIMULATIONS} to {MOST_SIMULATIONS:,} `simulations`.")
    if not 0 <= (variation or 0) <= 1:
        raise InputError(f"`variation` is {variation}: give 0 to 1, such as 0.1 for 10%.")
    given = dict(prior.bounds if isinstance(prior, Prior) else prior or {})
    scales = {"uptake": uptake, "steps_per_hour": steps_per_hour, "site_um": site_um}
    for name, value in scales.items():
        if value is not None and given.setdefault(name, value) != value:
            raise InputError(f"`{name}` is fixed and is also in `prior`: give only one of them.")
    spans = ranges(given, preset)
    opened = [open_movies(paths, **reading) for paths in (movies, against) if paths is not None]
    clock = np.sqrt(np.prod(spans["steps_per_hour"]))
    frames = iter(choose_frames([movie for group in opened for movie in group], at, clock))
    groups = [
        [observe(movie, next(frames), statistics, spans["site_um"], size) for movie in group]
        for group in opened
    ]
    area = np.mean([movie.shapes[0].area for group in groups for movie in group])
    unknowns = Unknowns(given, np.sqrt(area / np.pi), preset, size)
    settings = {
        "method": method, "simulations": simulations, "preset": preset, "variation": variation,
        "size": size, "prior": spans, "statistics": list(statistics), **reading,
    }  # fmt: skip
    rng = stream(seed, 0)
    if executor is None:  # compile here once, and not in every local worker
        Explant(steps=(1,))({})

    def simulate(group: Sequence[Observation], rows: np.ndarray) -> Bank:
        simulator = partial(simulate_group, [movie.simulator for movie in group])
        pool: dict = {"workers": workers, "executor": executor, "label": "simulating"}
        bank = simulate_at(simulator, unknowns, rows, seed=int(rng.integers(2**63)), **pool)
        return replace(bank, summaries=bank.summaries[:, 0])

    def fit(group: list[Observation]) -> tuple[Estimator, Inference]:
        bank = simulate(group, unknowns.sample(rng, simulations))
        if (failed := int(bank.failed.sum())) > simulations - FEWEST_SIMULATIONS * 0.8:
            raise InputError(
                f"{failed} of {simulations} simulations reached the lattice's edge: give a larger "
                "`size` or `site_um`, earlier times (`at`) or more `simulations`."
            )
        estimator = Estimator(bank, method, variation, seed)
        observed = np.array([movie.summaries for movie in group])
        typical, posterior = estimator.typicality(observed).item(), None
        if typical >= OUTSIDE:
            posterior = estimator.posterior(observed, rng)
            bank = simulate(group, rng.permutation(posterior.parameters)[:_PREDICTIONS])
        attrs = stamp(settings | {"movies": [movie.name for movie in group]}, seed)
        runs = bank.summaries[~bank.failed].mean(axis=1)
        return estimator, Inference(posterior, unknowns, group, runs, typical, failed, attrs)

    estimators, results = zip(*map(fit, groups), strict=True)
    if against is None or any(result.posterior is None for result in results):
        return replace(results[0], against=results[1] if against is not None else None)
    draws = contrast(
        estimators[::-1],
        [np.array([movie.summaries for movie in group]) for group in groups[::-1]],
        [result.posterior for result in results[::-1]],
        lambda group, rows: simulate(groups[::-1][group], rows),
        rng,
    )
    return replace(results[0], against=results[1], contrast=intervals(draws))
