"""The automaton as a simulator for inference: parameters in, summary statistics out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from epiform.errors import InputError
from epiform.inference.priors import Prior
from epiform.kidney.automaton import Rules, simulate
from epiform.kidney.morphometry import STATISTICS, Shape, morphometry
from epiform.kidney.presets import PRESETS
from epiform.kidney.shapes import SITE_UM, SIZE, STEPS_PER_HOUR, initial_shape, on_lattice

PRIOR = Prior(c1=(-40, -20), c2=(40, 280), p_move=(0, 1))  # section 2.3
TIMES_H = (10, 20, 30)
PAPER_STATISTICS = ("area", "branch_points")
DEFAULT_STATISTICS = (*PAPER_STATISTICS, "perimeter", "extent")  # lengths tell the scales apart
UNITS = "area relative to the start; counts; lengths in µm"
NUMERIC_RULES = tuple(rule.name for rule in fields(Rules) if isinstance(rule.default, float))


def check_names(names: Iterable[str], allowed: Sequence[str]) -> None:
    """Refuse a parameter that the automaton does not have."""
    if unknown := [str(name) for name in names if name not in allowed]:
        raise InputError(f"There is no number {unknown[0]!r}: choose from {', '.join(allowed)}.")


def summarise(
    shapes: Iterable[Shape], initial_area: float, statistics: Sequence[str]
) -> np.ndarray:
    """Tabulate simulated or filmed shapes; the result has shape (time, statistic).

    Area is relative to `initial_area` (µm²), as in section 2.1, and lengths are in µm.
    """
    if not statistics or not set(statistics) <= set(STATISTICS):
        raise InputError(f"`statistics` must be chosen from {', '.join(STATISTICS)}.")
    values = np.array([[getattr(shape, name) for name in statistics] for shape in shapes], float)
    return values / [initial_area if name == "area" else 1.0 for name in statistics]


@dataclass(frozen=True, eq=False)
class Explant:
    """A picklable simulator: ``Explant()({"c1": -25, "c2": 120, "p_move": 0.2}, rng)``.

    It returns the summaries x of section 2.3, of shape (time, statistic). They are NaN if
    the cells reached the lattice's edge, where the model no longer holds. The parameters may be
    any numeric fields of `Rules`.

    Attributes
    ----------
    initial
        The lattice at the start; by default the reference ellipse.
    steps
        When to measure, in steps.
    rules
        Values for whichever fields of `Rules` the parameters do not name.
    """

    initial: np.ndarray = field(default_factory=initial_shape, repr=False)
    steps: tuple[int, ...] = tuple(round(hours * STEPS_PER_HOUR) for hours in TIMES_H)
    statistics: tuple[str, ...] = PAPER_STATISTICS
    rules: Rules = field(default_factory=Rules)
    site_um: float = SITE_UM
    initial_area: float = field(init=False)

    def __post_init__(self) -> None:
        area = morphometry(self.initial, pixel_size=self.site_um).area
        object.__setattr__(self, "initial_area", area)

    def __call__(
        self, parameters: Mapping[str, float], rng: np.random.Generator | None = None
    ) -> np.ndarray:
        check_names(parameters, [rule.name for rule in fields(Rules)])
        rules = replace(self.rules, **parameters)  # type: ignore[arg-type]
        rng = np.random.default_rng(rng)
        growth = simulate(rules, self.initial, max(self.steps), rng, keep=self.steps)
        if growth.edge_step is not None:
            return np.full((len(self.steps), len(self.statistics)), np.nan)
        shapes = [morphometry(mask, pixel_size=self.site_um) for mask in growth.masks]
        return summarise(shapes, self.initial_area, self.statistics)


@dataclass(frozen=True, eq=False)
class Filmed:
    """An `Explant` that starts from a filmed `mask`, for any site size, clock and preset."""

    mask: np.ndarray = field(repr=False)
    pixel_um: float
    hours: Sequence[float]
    statistics: tuple[str, ...]
    size: int = SIZE

    def __call__(self, values: Mapping[str, float], rng: np.random.Generator) -> np.ndarray:
        site, rules = values["site_um"], list(PRESETS.values())[int(values["preset"])].rules
        rules = replace(rules, stimulated="p_constant" not in values)
        steps = tuple(round(time * values["steps_per_hour"]) for time in self.hours)
        try:
            initial = on_lattice(self.mask, self.pixel_um / site, self.size)
            explant = Explant(initial, steps, self.statistics, rules, site)
            return explant({name: values[name] for name in NUMERIC_RULES if name in values}, rng)
        except InputError:  # sites so small that the mask overflows, or so large that it vanishes
            return np.full((len(steps), len(self.statistics)), np.nan)


def simulate_group(
    explants: Sequence[Filmed], values: Mapping[str, float], rng: np.random.Generator
) -> list[np.ndarray]:
    """Grow each explant once, with the same parameters."""
    return [explant(values, rng) for explant in explants]
