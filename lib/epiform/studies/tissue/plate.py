"""The hierarchical model of a plate: wells vary about their condition."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epiform.inference.hierarchy import Hierarchy, Peak
from epiform.inference.optimize import latin_starts, natural, stretched
from epiform.inference.proposals import times
from epiform.inference.sweeps import CHAINS, Chains
from epiform.studies.tissue.counting import NOISES, Counting
from epiform.studies.tissue.problem import Problem
from epiform.studies.tissue.wells import Wells
from epiform.tissue.laws import CAPACITY

if TYPE_CHECKING:
    import pymc as pm

MAX_REFINEMENT = 8
NOWHERE = Peak(*np.zeros((4, 0)))  # until a search has been made


@dataclass(frozen=True, eq=False)
class Plate:
    """A problem with conditions, its noise, and the peak of its posterior.

    Parameters are *stretched*: logarithms or, if they may be negative, the inverse hyperbolic sine,
    which is a logarithm away from zero. A spread of 0.1 then means about 10% for either kind.
    """

    problem: Problem
    noise: Counting
    peak: Peak = NOWHERE
    spreads: NDArray | float = Hierarchy.spread

    @classmethod
    def fitted(cls, problem: Problem, refine: bool = True, noise: str = "correlated") -> Plate:
        """Find the peak and the noise, on a grid that halving would hardly change."""
        plate = cls(problem, Counting.guess(Wells(problem)))
        plate = plate._climbed(*(each[0] for each in plate._search()))
        while True:
            values = plate.natural(plate.peak.members)
            plate = replace(plate, noise=NOISES[noise](plate.wells, values))._climbed()
            for _ in range(3):
                plate = replace(plate, spreads=plate.prior.likely_spreads(plate.peak))._climbed()
            needed = min(plate._needed_refinement(), MAX_REFINEMENT) if refine else 0
            if needed <= plate.problem.refinement:
                return plate
            plate = replace(plate, problem=replace(plate.problem, refinement=needed))._climbed()

    @cached_property
    def wells(self) -> Wells:
        """The solver."""
        return Wells(self.problem)

    @cached_property
    def conditions(self) -> tuple[NDArray, NDArray]:
        """The number of each well's condition, and their names, in order of appearance."""
        return pd.factorize(self.problem.data.condition.values.astype(str))

    def natural(self, values: Any) -> Any:
        """Return stretched parameters, an array or a tensor, in their units and within bounds."""
        bounds = self.problem.bounds
        return natural(values.clip(*stretched(bounds.T, bounds)), bounds)

    @cached_property
    def prior(self) -> Hierarchy:
        """Centred on the usual range of each parameter, with a quarter of its bounds as the sd."""
        problem, (groups, names) = self.problem, self.conditions
        ends, usual = (stretched(x.T, problem.bounds) for x in (problem.bounds, problem.plausible))
        bounds = np.repeat(ends[:, None], len(names), 1)
        if CAPACITY in problem.law.parameters and "K" not in {*problem.fixed, *problem.limits}:
            # A sheet ends near or below its capacity. Far lower ones would only mimic death.
            frames = problem.data.values.reshape(*problem.data.shape[:2], -1)
            dense = [np.nanquantile(each[np.isfinite(each).any(1)][-1], 0.75) for each in frames]
            least = 0.8 * pd.Series(dense).groupby(groups).median().to_numpy()
            lowest = bounds[0, :, self.wells.names.index("K")]
            np.maximum(lowest, np.log(least + 1e-9), out=lowest)
        return Hierarchy(groups, usual.mean(0), np.ptp(ends, 0) / 4, bounds, spreads=self.spreads)

    @cached_property
    def model(self) -> pm.Model:
        """The PyMC model, in stretched parameters. Any of PyMC's samplers can run it."""
        import pymc as pm
        import pytensor.tensor as pt

        from epiform.studies.tissue.op import SolverOp

        prior, noise, (lower, upper) = self.prior, self.noise, self.prior.bounds
        coords = {"condition": self.conditions[1], "parameter": self.wells.names}
        with pm.Model(coords=coords | {"replicate": self.problem.data.replicate.values}) as model:
            typical = pm.TruncatedNormal(
                "typical", prior.centre, prior.width, lower=lower, upper=upper, dims=[*coords]
            )
            logs = pm.Normal("log_spread", np.log(prior.spread), prior.doubt, dims="parameter")
            well = pm.Normal(
                "well", typical[prior.groups], pt.exp(logs), dims=("replicate", "parameter")
            )
            predicted: Any = SolverOp(self.wells)(self.natural(well))
            predicted.name = "predicted"
            whitened = noise.whiten(predicted.reshape(noise.scale.shape))
            pm.Normal("densities", whitened, 1, observed=noise.whiten(self._observed))
        return model

    def sweeps(self, rng: np.random.Generator) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """Yield states of the chains that sample `model`, as `Chains.sweeps` does."""
        survey = self.prior.survey(self._residuals, *self._search(), rng)
        return Chains(self.log_density(), self.prior, *survey).sweeps(rng)

    def log_density(self) -> Callable[..., tuple[NDArray, NDArray]]:
        """Return the density of `model` for all chains at once, in the parts for `Chains`."""
        import pytensor
        from pymc.model.transform.conditioning import remove_value_transforms
        from pytensor.graph import ancestors, vectorize_graph

        model, belongs = remove_value_transforms(self.model), self.prior.membership.T
        variables = [model[name] for name in ("typical", "well", "log_spread")]
        means, wells, spreads, data = model.logp([*variables, model["densities"]], sum=False)
        parts = [means.sum(1) + (wells.sum(1) + data.sum(1)) @ belongs, spreads.sum()]
        shapes = self.peak.means.shape, self.peak.members.shape, self.prior.width.shape
        stacks = {
            model.rvs_to_values[each]: pytensor.tensor.tensor(shape=(CHAINS, *shape))
            for each, shape in zip(variables, shapes, strict=True)
        }
        solver = next(each for each in ancestors(parts) if each.name == "predicted").owner
        solved = {solver.out: solver.op(vectorize_graph(solver.inputs[0], stacks))}
        # Compiling would take far longer than all the sampling.
        mode = pytensor.compile.mode.Mode("py", "fast_compile")
        outputs = vectorize_graph(parts, stacks | solved)
        return pytensor.function([*stacks.values()], outputs, mode, trust_input=True)

    @cached_property
    def _observed(self) -> NDArray:
        return np.nan_to_num(self.wells.observed).reshape(self.noise.scale.shape)

    def _residuals(self, members: NDArray) -> tuple[NDArray, NDArray]:
        values = self.natural(members)
        frames, slopes = self.wells.slopes(values)
        shape = (*values.shape[:-1], -1)
        slopes = slopes.reshape(*shape, values.shape[-1])
        inside = stretched(values, self.problem.bounds)
        stretch = (natural(inside + 1e-6, self.problem.bounds) - values) / 1e-6
        slopes = np.moveaxis(np.nan_to_num(slopes) * stretch[..., None, :], -1, 0)
        errors = np.nan_to_num(self._observed - frames.reshape(shape), nan=1e9)
        return self.noise.whiten(errors), np.moveaxis(self.noise.whiten(slopes), 0, -1)

    def _climbed(self, *start: NDArray) -> Plate:
        start = start or (self.peak.means, self.peak.members)
        return replace(self, peak=self.prior.climb(self._residuals, *start))

    def _search(self) -> tuple[NDArray, NDArray]:
        """Climb from many starts. Half have r < 0: a low K can mimic death, and trap a search."""
        bounds = self.problem.bounds
        points = latin_starts(self.problem.plausible, CHAINS, np.random.default_rng(0))
        points[::2, bounds[:, 0] < 0] /= -5
        return self.prior.search(self._residuals, stretched(points, bounds))

    def _needed_refinement(self) -> int:
        """Keep the grid's error in each estimate below 1%, or a fifth of its standard deviation."""
        finer = replace(self.problem, refinement=2 * self.problem.refinement)
        errors, slopes = self._residuals(self.peak.members)
        change = errors - replace(self, problem=finer)._residuals(self.peak.members)[0]
        given, covariance = self.prior.covariances(slopes.mT @ slopes)
        pull = self.prior.membership @ times(given @ slopes.mT, change) / self.spreads**2
        shift = times(covariance, pull)
        allowed = np.maximum(np.sqrt(np.diagonal(covariance, 0, 1, 2)) / 5, 0.01)
        return int(np.ceil(self.problem.refinement * np.sqrt(np.max(np.abs(shift) / allowed))))
