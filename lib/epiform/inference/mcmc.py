"""A PyMC step for models of a few parameters. Importing it imports PyMC, which is slow."""

from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.blocking import DictToArrayBijection, RaveledVars
from pymc.step_methods.compound import BlockedStep

from epiform.errors import InputError
from epiform.inference.mixture import laplace_mixture


class LaplaceMetropolis(BlockedStep):
    """Propose fresh draws from heavy-tailed Laplace approximations: ``pm.sample(step=...)``.

    Most of these jumps are accepted, each for one solve and no gradient, and successive draws are
    almost independent. The Metropolis-Hastings rule keeps the chain exact however poor the
    approximation is. There is nothing to tune, so a warm-up of 50 draws is enough.

    It moves all the variables of a model at once, and suits up to about eight. It finds only the
    peak above the model's initial point, so give each prior an `initval` near the best fit.
    """

    name = "laplace_metropolis"
    stats_dtypes_shapes: Any = {"accepted": (bool, [])}  # noqa: RUF012 (PyMC's interface)

    def __init__(self, *, model: pm.Model | None = None) -> None:
        model = pm.modelcontext(model)
        if model.discrete_value_vars:
            raise InputError("LaplaceMetropolis needs a model whose variables are all continuous.")
        self.vars, self.logp = model.value_vars, model.compile_logp()
        start = DictToArrayBijection.map(model.initial_point())
        self.layout, self.here = start.point_map_info, np.empty(0)
        if not np.isfinite(self._height(start.data)):
            raise InputError("The posterior is zero at the initial point. Give each an `initval`.")
        self.proposal = laplace_mixture(self._height, start.data)
        self.setup_chain(None, 0, 0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """Take a chain's own generator, and drop the proposals that the last chain left over."""
        super().setup_chain(rng, tune, draws)
        self.waiting: list[tuple[NDArray, float]] = []

    def step(self, point: Any) -> tuple[Any, Any]:
        """Take one Metropolis-Hastings step from `point`."""
        here = np.concatenate([np.ravel(point[name]) for name, *_ in self.layout])
        if not np.array_equal(here, self.here):
            proposed = self.proposal.log_density(here[None, None]).item()
            self.here, self.excess = here, self._height(here) - proposed
        if not self.waiting:  # a block of proposals costs little more than one
            points = self.proposal.draw(100, self.rng)
            self.waiting += zip(points[:, 0], self.proposal.log_density(points)[:, 0], strict=True)
        there, proposed = self.waiting.pop()
        excess = self._height(there) - proposed
        if accepted := excess - self.excess > -self.rng.exponential():
            self.here, self.excess = there, excess
        return self._point(self.here), [{"accepted": accepted}]

    def _point(self, values: NDArray) -> Any:
        return DictToArrayBijection.rmap(RaveledVars(values, self.layout))

    def _height(self, values: NDArray) -> float:
        height = float(self.logp(self._point(values)))
        return -np.inf if np.isnan(height) else height
