"""What `infer` does not know: the rules, and the scales that tie the lattice to a movie."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import i0e, i1e

from epiform.errors import InputError, check_choice
from epiform.inference.priors import Prior
from epiform.kidney.automaton import Rules
from epiform.kidney.presets import PRESETS
from epiform.kidney.shapes import SITE_UM, SIZE
from epiform.studies.kidney.simulator import NUMERIC_RULES, PRIOR, check_names

#: The factor by which each scale may lie below the least preset's value, or above the greatest's.
SCALES = {"uptake": 2.5, "steps_per_hour": 2.0, "site_um": 2.0}
SHARED = (*SCALES, "preset")  # two groups that are contrasted have these in common
Given = Mapping[str, float | tuple[float, float]]


class Unknowns(Prior):
    """The paper's prior, with log-uniform `SCALES` and either preset for the other rules.

    `given` has a number for whatever is known, or (low, high) for another range. `radius_um` is
    that of a disc as large as the first frame. The data pin the threshold and leave a ridge in
    (c1, c2), so the columns are the threshold's logarithm and the place along its ridge, and
    `named` turns them back.
    """

    def __init__(
        self, given: Given, radius_um: float, preset: str | None = None, size: int = SIZE
    ) -> None:
        self.ranges, self.radius_um, self.size = ranges(given, preset), radius_um, size
        (c1_low, c1_high), (c2_low, c2_high) = self.ranges["c1"], self.ranges["c2"]
        box = {
            "threshold": (-c1_high / c2_high, -c1_low / c2_low),
            "along": (0.0, float(c1_low < c1_high and c2_low < c2_high)),
            **{name: span for name, span in self.ranges.items() if name not in ("c1", "c2")},
        }
        self.logs = [name for name in ("threshold", *SCALES) if box[name][0] > 0]
        self.known = {name: low for name, (low, high) in box.items() if low == high}
        if len(self.known) == len(box):
            raise InputError("Every rule and scale is given. Leave one out, or give it a range.")
        box |= {name: tuple(np.log(box[name])) for name in self.logs}
        super().__init__(**{name: span for name, span in box.items() if name not in self.known})

    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw from the prior, which is flat in c1 and c2 and not in these columns."""
        columns = super().named(super().sample(rng, size))
        c1, c2 = (rng.uniform(*self.ranges[name], size) for name in ("c1", "c2"))
        start, length = self._ridge(-c1 / c2)
        columns |= {"threshold": np.log(-c1 / c2), "along": (c1 - start) / (length + 1e-12)}
        columns["preset"] = np.round(columns.get("preset", 0))
        return np.column_stack([columns[name] for name in self.bounds])

    def named(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Return every quantity in its own units, and the two combinations that movies fix best."""
        free = super().named(parameters)
        values = {name: np.full(parameters.shape[:-1], value) for name, value in self.known.items()}
        values |= {name: np.exp(x) if name in self.logs else x for name, x in free.items()}
        threshold, site = values["threshold"], values["site_um"]
        start, length = self._ridge(threshold)
        c1 = start + length * values.pop("along")
        rim = rim_level(self.radius_um / site, values["uptake"], self.size)
        return {"c1": c1, "c2": -c1 / threshold, **values} | {
            "preset": np.round(values["preset"]),
            "relative_threshold": threshold / rim,
            "speed": site * values["steps_per_hour"] * (1 - values["p_move"]),
        }

    def _ridge(self, threshold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the values of c1 that are allowed at this threshold start, and their range."""
        (c1_low, c1_high), (c2_low, c2_high) = self.ranges["c1"], self.ranges["c2"]
        start = np.maximum(c1_low, -c2_high * threshold)
        return start, np.minimum(c1_high, -c2_low * threshold) - start


def rim_level(radius: np.ndarray, uptake: np.ndarray, size: int = SIZE) -> np.ndarray:
    """The GDNF level at the rim of a disc of cells, `radius` sites wide: Eqs. 3-5, solved exactly.

    The square lattice acts as a round one whose radius is 0.5394 of its side.
    """
    depth, far = radius * np.sqrt(uptake), np.maximum(0.5394 * (size - 1) / radius, 1)
    return 1 / (1 + depth * i1e(depth) / i0e(depth) * np.log(far))


def ranges(given: Given, preset: str | None) -> dict[str, tuple[float, float]]:
    """Return (low, high) for each quantity, equal where it is known; a preset is its number."""
    check_names(given, (*NUMERIC_RULES, "steps_per_hour", "site_um"))
    check_choice("preset", preset, (None, *PRESETS))
    chosen = {n: value for n, (name, value) in enumerate(PRESETS.items()) if preset in (None, name)}
    usual = np.array([(p.rules.uptake, p.steps_per_hour, SITE_UM) for p in chosen.values()]).T
    spans = PRIOR.bounds | {"preset": (min(chosen), max(chosen))}
    if "p_constant" in given:  # division then ignores GDNF, so any switch will do
        if {"c1", "c2"} & given.keys():
            raise InputError("p_constant replaces c1 and c2: give `prior` one or the other.")
        spans |= {name: (getattr(Rules, name),) * 2 for name in ("c1", "c2")}
    for (name, factor), values in zip(SCALES.items(), usual, strict=True):
        spans[name] = values.min() / factor, values.max() * factor
    for name, span in given.items():
        low, high = spans[name] = tuple(np.resize(span, 2).astype(float).tolist())
        least = -np.inf if name in NUMERIC_RULES else 0
        if np.size(span) > 2 or not least < low <= high < np.inf:
            above = "" if least else " above 0"
            raise InputError(f"`{name}` is {span}: give a finite number{above}, or low then high.")
        for end in (low, high) if name in NUMERIC_RULES else ():
            replace(Rules(), **{name: end})
    if not spans["c1"][1] < 0 < spans["c2"][0]:
        raise InputError("A threshold needs c1 below 0 and c2 above 0: change their `prior`.")
    return spans
