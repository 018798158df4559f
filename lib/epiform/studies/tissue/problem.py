"""A tissue model paired with densities: predictions, residuals and the paper's likelihood."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError, check_choice
from epiform.inference.noise import IndependentLikelihood
from epiform.studies.tissue.background import Background, with_tail
from epiform.studies.tissue.frames import filled
from epiform.studies.tissue.window import Window
from epiform.tissue.geometry import Grid
from epiform.tissue.laws import Law, as_law
from epiform.tissue.models import Model
from epiform.tissue.solver import solve

STRAYS = 0.05  # of the peak density: even where a model puts no cells, counts vary as if this many
TAIL = "_tail"


@dataclass(frozen=True, eq=False)
class Problem:
    """What a fit or a sampler needs. It can be pickled, and θ is always in natural units.

    Replicates are averaged, and the earliest frame is the initial state.

    Parameters
    ----------
    data, model, border, refinement, flux, fixed, limits, weights
        As for `epiform.fit_densities`.
    background
        Noise in empty bins, which is then removed from the initial state. It hides the foot of
        the tissue's edge, so the parameter `TAIL`, its width in bins, joins θ.
    counting
        A model near the best. Each value is then weighted as a count of what that model predicts.
    """

    data: xr.DataArray
    model: str | Law = "porous-fisher"
    _: KW_ONLY
    border: str = "window"
    refinement: int = 1
    flux: str = "central"
    fixed: Mapping[str, float] = field(default_factory=dict)
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    weights: str = "area"
    background: Background | None = None
    counting: Model | None = None
    _latest: dict[float, NDArray] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", self.window.data)
        check_choice("weights", self.weights, ("area", "equal"))
        for name in {*self.fixed, *self.limits} - {TAIL} - (self.limits.keys() & {"sigma"}):
            self.law[name]  # refuses an unknown name
        for name, (low, high) in self.limits.items():
            floor = -np.inf if name in self.law.symbols and self.law[name].signed else 0
            if not floor < low < high < np.inf:
                raise InputError(f"The bounds of {name} must satisfy {floor} < low < high.")
        if not set(self.names) - {TAIL}:
            raise InputError("Every parameter is fixed. Leave at least one to fit.")
        for corner in self.bounds.T:
            self.model_at(corner)  # refuses impossible values
        if self.seen.sum() < len(self.names) + 4:
            raise InputError("There are too few densities after the first frame. Give more.")

    @cached_property
    def law(self) -> Law:
        """The law that `model` names."""
        return as_law(self.model)

    @cached_property
    def window(self) -> Window:
        """The data, with their bins and the sheet beyond them."""
        return Window(self.data, self.border, self.refinement)

    @property
    def grid(self) -> Grid:
        """The cells on which the model is solved."""
        return self.window.grid

    @property
    def times(self) -> NDArray:
        """Hours from the first frame to each later one."""
        return self.window.times

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The free parameters, in the order of θ."""
        return tuple(name for name in self._ranges if name not in self.fixed)

    @cached_property
    def bounds(self) -> NDArray:
        """The lowest and highest value of each free parameter, shape (parameter, 2)."""
        ends = [self.limits.get(name, self._ranges[name][::3]) for name in self.names]
        return np.array(ends, float)

    @cached_property
    def plausible(self) -> NDArray:
        """The part of `bounds` in which searches start."""
        inner = np.array([self._ranges[name][1:3] for name in self.names])
        inner = np.clip(inner, self.bounds[:, :1], self.bounds[:, 1:])
        return np.where(inner[:, :1] < inner[:, 1:], inner, self.bounds)

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, ...]]:
        bins = self.window.bins
        ranges = self.law.ranges(bins.spacing * max(bins.shape), self.times[-1], self.peak)
        if self.background and self.background.scatter > 0.005 * self.peak:
            ranges[TAIL] = (0.3, 0.6, 1.5, max(4, 400 / bins.spacing))
        return ranges

    @cached_property
    def _shares(self) -> NDArray:
        """The weight of each replicate's bins, shape (replicate, 1, space), with a mean of 1."""
        areas = self.window.areas[:, None]
        return areas / areas[areas > 0].mean() if self.weights == "area" else np.ones(areas.shape)

    @cached_property
    def _totals(self) -> NDArray:
        return (np.isfinite(self.data.values) * self._shares).sum(0)

    def pooled(self, values: NDArray) -> tuple[NDArray, float]:
        """Return the weighted mean over replicates of later frames, and their scatter about it."""
        mean = self._mean(values, self._totals[1:])
        return mean, float(np.nansum((values - mean) ** 2 * self._shares * self._precision[1:]))

    def _mean(self, values: NDArray, totals: NDArray) -> NDArray:
        return np.nansum(values * self._shares, 0) / np.where(totals, totals, np.nan)

    @cached_property
    def mean(self) -> NDArray:
        """The mean of the replicates, shape (time, space), with NaN where none has a value."""
        return self._mean(self.data.values, self._totals)

    @cached_property
    def peak(self) -> float:
        """The highest mean density, outside slivers of bins at the rim of a view."""
        least = self.window.counted * np.median(self._totals[self._totals > 0]) / 4
        return float(np.nanmax(self.mean[self._totals >= least]))

    @cached_property
    def observed(self) -> NDArray:
        """The frames of `mean` after the first."""
        if len(names := np.unique(self.data.coords.get("condition", ""))) > 1:
            raise InputError(
                f"There are {len(names)} conditions ({', '.join(map(str, names))}), which one fit "
                "would pool. Use `epiform tissue compare`, or give the rows of one condition."
            )
        return self.mean[1:]

    @cached_property
    def seen(self) -> NDArray:
        """Where `observed` has a value."""
        return self._totals[1:] > 0

    @property
    def bin_weights(self) -> NDArray:
        """The weight of one observation in each bin, with a mean of 1."""
        return self._shares.mean((0, 1))

    @cached_property
    def _precision(self) -> NDArray:
        if self.counting is None:
            return np.ones([len(self.mean)] + [1] * (self.mean.ndim - 1))
        expected = self._solve(self.counting, self._initial(self.mean[0]))
        variance = np.concatenate([self.first[None], expected]) + STRAYS * self.peak
        return variance[1:][self.seen].mean() / variance

    @cached_property
    def root_weights(self) -> NDArray:
        """What multiplies each difference from `mean` to give it the variance σ²."""
        return np.sqrt(self._totals * self._precision)

    @cached_property
    def first(self) -> NDArray:
        """The first frame, without gaps or background."""
        frame = np.maximum(filled(self.mean[0]), 0)
        return frame * self._inside if self.background else frame

    @cached_property
    def _inside(self) -> NDArray:
        assert self.background is not None
        return self.background.tissue(*self.mean[:2])

    def start(self, theta: NDArray, first: NDArray | None = None) -> NDArray:
        """Return the `first` frame with any tail that θ gives it, and NaN where it was not seen."""
        first, tail = self.first if first is None else first, self._values(theta).get(TAIL)
        first = with_tail(first, self._inside, tail) if tail else first
        return np.where(self._totals[0], first, np.nan)

    def _initial(self, first: NDArray, beyond: ArrayLike = 1.0) -> NDArray:
        return self.window.initial(first, self.window.areas.sum(0), beyond)

    def _solve(self, model: Model, initial: NDArray) -> NDArray:
        density = self.window.observe(solve(model, self.grid, initial, self.times, flux=self.flux))
        return self.background.expected(density) if self.background else density

    def _values(self, theta: NDArray) -> dict[str, float]:
        return {**self.fixed, **dict(zip(self.names, theta, strict=True))}

    def model_at(self, theta: NDArray) -> Model:
        """Return the solver's model at θ."""
        values = self._values(theta)
        return Model.from_symbols(self.law, **{name: values[name] for name in self.law.symbols})

    def predict(
        self, theta: NDArray, first: NDArray | None = None, beyond: ArrayLike = 1.0
    ) -> NDArray:
        """Return what θ predicts for `observed`, or from another `first` frame and `beyond`."""
        model, tail = self.model_at(theta), self._values(theta).get(TAIL, 0.0)
        if first is not None:
            return self._solve(model, self._initial(self.start(theta, first), beyond))
        if tail not in self._latest:
            self._latest.clear()
            self._latest[tail] = self._initial(self.start(theta))
        return self._solve(model, self._latest[tail])

    def residuals(self, theta: NDArray) -> NDArray:
        """Return the weighted differences of data from model, for the values that are `seen`."""
        return ((self.observed - self.predict(theta)) * self.root_weights[1:])[self.seen]

    def profiles(self, theta: NDArray) -> xr.DataArray:
        """Return the initial state and the prediction at θ, labelled like one replicate."""
        values = np.concatenate([self.first[None], self.predict(theta)])
        return self.data.isel(replicate=0).reset_coords(drop=True).copy(data=values)

    @property
    def bounds_with_sigma(self) -> NDArray:
        """The `bounds`, and then those of σ."""
        return np.vstack([self.bounds, self.limits.get("sigma", (1e-7 * self.peak, 3 * self.peak))])

    def likelihood(self) -> IndependentLikelihood:
        """Return the paper's log-likelihood (Eq. 5), a function of θ followed by σ.

        Its own bounds are all above zero, for tools that work with logarithms.
        """
        (low, high), later = self.bounds_with_sigma.T, self.data.values[:, 1:]
        bounds = np.transpose([np.where(low > 0, low, 1e-5 * high), high])
        values = int(np.isfinite(later).sum()), self.pooled(later)[1]
        return IndependentLikelihood(self.residuals, (*self.names, "sigma"), bounds, *values)

    def holding(self, theta: NDArray, **values: float) -> tuple[Problem, NDArray]:
        """Return the problem with more parameters fixed, and what is left of θ."""
        left = theta[[name not in values for name in self.names]]
        return replace(self, fixed={**self.fixed, **values}), left

    def replicate(self, index: int) -> Problem:
        """Return the problem of one replicate, from its own first frame, in the same bounds."""
        limits = dict(zip(self.names, map(tuple, self.bounds), strict=True))
        return replace(self, data=self.data[[index]], limits={**self.limits, **limits})
