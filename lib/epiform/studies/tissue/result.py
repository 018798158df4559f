"""What a fit found: estimates with their intervals, what it assumed, and what to beware of."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from epiform.inference.noise import Likelihood
from epiform.inference.optimize import Optimum, moved, stretched
from epiform.inference.sandwich import Z
from epiform.studies.tissue.problem import Problem
from epiform.tissue.laws import CAPACITY, Law, as_law
from epiform.tissue.models import Model


def units(law: str | Law) -> dict[str, str]:
    """Return the unit of each parameter of a law, and of σ."""
    return {each.symbol: each.unit for each in as_law(law).parameters} | {"sigma": "cells/mm²"}


def labels(law: str | Law) -> dict[str, str]:
    """Return the axis label of each parameter of a law, with its unit."""
    named = {name: f"{name} ({unit})".removesuffix(" ()") for name, unit in units(law).items()}
    return named | {"sigma": "σ (cells/mm²)"}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit_densities`. Print it, or read `table` and `warnings`.

    Attributes
    ----------
    estimate, covariance, grid_error
        Of the free parameters and then σ, in the order of `names`. The last two are of their
        logarithms (inverse sinh, for one that may be negative): ±1.96 standard deviations is the
        95% interval, and `grid_error` is the change when the grid's spacing is halved.
    log_likelihood
        A picklable function of a vector like `estimate`, under the `noise` model of this fit.
    searches
        Where each start of the optimiser ended, best first.
    replicates, shared
        Under the default noise, each replicate's own estimate, and the share of the mean squared
        misfit that they all have in common.
    unknown
        The range of any parameter that has no effect, and so was not fitted: K, without growth.
    chains
        The posterior, if it was sampled. `table` then holds its medians and central intervals.
    """

    problem: Problem
    noise: str
    meaning: str
    estimate: NDArray
    covariance: NDArray
    log_likelihood: Likelihood
    grid_error: NDArray
    searches: list[Optimum]
    replicates: NDArray | None = None
    shared: float = math.nan
    unknown: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    chains: xr.DataTree | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The free parameters, then "sigma"."""
        return self.log_likelihood.names

    @property
    def bounds(self) -> NDArray:
        """The lowest and highest value allowed to each, shape (parameter, 2)."""
        return self.problem.bounds_with_sigma

    @property
    def model(self) -> Model:
        """The fitted model, ready for the solver."""
        return self.problem.model_at(self.estimate[:-1])

    @property
    def prediction(self) -> xr.DataArray:
        """The fitted densities, in cells/mm², at the times and places of the data."""
        return self.problem.profiles(self.estimate[:-1])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each parameter: estimate, low, high, unit, grid_error and status.

        The status is "estimated", "fixed", "on a bound" or "not identified". The last means that
        the interval spans more than a factor of ten, or runs into a bound. A parameter that is
        `unknown` has that status too, and NaN for its estimate.
        """
        problem, bounds, estimate = self.problem, self.bounds, self.estimate
        reach, capacity = Z * np.sqrt(np.diag(self.covariance)), np.array(self.names) == "K"
        # Crowding is linear in 1/K. Where that may be zero, K has no upper limit.
        above = np.where(capacity, -np.log(np.maximum(1 - reach, 1e-80)), reach)
        low, high = moved(estimate, [-reach, above], bounds)
        if self.chains is not None:
            estimate, low, high = np.quantile(self._sampled, [0.5, 0.025, 0.975], 0)
        wide = np.ptp(stretched(np.array([low, high]), bounds), 0) > np.log(10)
        vague = wide | self._on_bound(low) | self._on_bound(high)
        status = np.where(vague, "not identified", "estimated")
        status = np.where(self._on_bound(self.estimate), "on a bound", status)
        rate = dict(zip(self.names, low, strict=True)).get("r", problem.fixed.get("r", 1))
        if rate <= 0 and CAPACITY in problem.law.parameters:  # a reader's K may be anything
            status[capacity & (status == "estimated")] = "not identified"
        table = pd.DataFrame({"estimate": estimate, "low": low, "high": high}, self.names)
        table = table.assign(grid_error=np.expm1(self.grid_error), status=status)
        for name, value in problem.fixed.items():
            table.loc[name] = [*[float(value)] * 3, 0.0, "fixed"]
        for name, ends in self.unknown.items():
            table.loc[name] = [np.nan, *ends, 0.0, "not identified"]
        unit = units(problem.law)
        table = table.loc[list(unit)].rename_axis("parameter")
        table.insert(3, "unit", list(unit.values()))
        return table

    @property
    def _sampled(self) -> NDArray:
        assert self.chains is not None
        return np.transpose([self.chains.posterior[name].values.ravel() for name in self.names])

    def draws(self, count: int, rng: np.random.Generator) -> NDArray:
        """Draw `count` vectors like `estimate`: from the chains, or else from `covariance`."""
        if self.chains is not None:
            return rng.choice(self._sampled, count)
        shifts = rng.multivariate_normal(0 * self.estimate, self.covariance, count, method="eigh")
        return moved(self.estimate, shifts, self.bounds)

    def _on_bound(self, theta: NDArray) -> NDArray:
        """Mark values at a bound. The least that a law allows, such as m = 1, is a model."""
        ends, place = (stretched(each, self.bounds) for each in (self.bounds.T, theta))
        least = [self.problem.law[name].allowed[0] for name in self.problem.names]
        guessed = self.bounds[:, 0] > [*least, 1e-3]  # and exact data have no σ to speak of
        return (place > ends[1] - 0.005) | (place < ends[0] + 0.005) & guessed

    @property
    def agreeing(self) -> int:
        """How many starts ended within one unit of log-likelihood, or 0.1%, of the best."""
        squares = np.array([search.squares for search in self.searches])
        slack = max(2 / self.problem.seen.sum(), 1e-3) * squares[0] + 1e-6 * self.problem.peak**2
        return int(np.sum(squares <= squares[0] + slack))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Every reason not to take `table` as a clean answer."""
        found = [
            f"The cells do not clearly multiply, so {name} is unknown, and r is their net rate."
            for name in self.unknown
        ]
        spreads = dict(zip(self.names, np.sqrt(np.diag(self.covariance)), strict=True))
        for name, row in self.table.loc[list(self.names)].iterrows():
            if row.status == "on a bound":
                found.append(
                    f"{name} is on a bound, so {row.estimate:.4g} is not an estimate. "
                    f"Give its value with `fixed`, or move the bound with `limits`."
                )
            if row.status == "not identified":
                found.append(
                    f"{name} is not identified: these data allow {row.low:.3g} to {row.high:.3g}. "
                    f"Add frames or replicates, or give a known value with `fixed`."
                )
            if abs(move := row.grid_error) > max(0.01, Z * spreads[name] * 2 / 3):
                found.append(f"A finer grid moves {name} by {move:+.1%}. Raise `refinement`.")
        if self.replicates is not None and len(self.replicates) > 1:
            counts = self._on_bound(self.replicates).sum(0)
            found += [
                f"{name} is on a bound in {count} of {len(self.replicates)} replicates."
                for name, count in zip(self.names[:-1], counts, strict=False)
                if count
            ]
        if not self.searches[0].converged or self.agreeing == 1 < len(self.searches):
            found.append("No two searches settled on the best optimum. Raise `starts`.")
        if self.chains is not None:
            from epiform.inference.diagnostics import diagnose

            found += diagnose(self.chains).problems
        return tuple(found)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit assumed, and what its intervals mean."""
        problem, errors = self.problem, self.table.grid_error[self.table.status == "estimated"]
        found = [
            f"The intervals {self.meaning}.",
            f"{self.agreeing} of {len(self.searches)} starts reached the best optimum. Halving the "
            f"{problem.grid.spacing:.3g} µm grid moves no clear estimate by more than "
            f"{errors.abs().max():.2%}.",
        ]
        if self.chains is not None:
            found.append("Estimates are posterior medians, under log-uniform priors.")
        if self.shared > 0.75:
            found.append(
                f"The replicates share {self.shared:.0%} of their mean misfit, so the model is "
                "only an approximation. The intervals are widened for it."
            )
        if problem.background:
            found.append(
                f"Empty bins hold noise of about {problem.background.scatter:.3g} cells/mm², "
                "which was removed from the initial state."
            )
        if problem.counting:
            found.append("Each bin is weighted as a count of nuclei.")
        if problem.window.margins.any():
            found.append("Cells reach the border, so the sheet is taken to go on past the view.")
        elif problem.border == "walls":
            found.append("The borders are taken for walls.")
        return tuple(found)

    def __repr__(self) -> str:
        rows = []
        for name, row in self.table.iterrows():
            value = "unknown" if name in self.unknown else f"{row.estimate:.4g}"
            ends = "" if name in self.problem.fixed else f"({row.low:.4g} to {row.high:.4g}) "
            status = "" if row.status == "estimated" else f"  [{row.status}]"
            rows.append(f"  {name:<6}{value:>9}  {ends:24}{row.unit}{status}")
        title = f"{self.problem.law}, with 95% intervals:"
        return "\n".join([title, *rows, *self.notes, *(f"WARNING: {w}" for w in self.warnings)])
