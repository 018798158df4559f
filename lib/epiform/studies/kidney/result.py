"""What `epiform kidney infer` found, as tables, in words and for ArviZ."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from epiform.inference.abc import Posterior, intervals
from epiform.inference.chains import inference_data
from epiform.studies.kidney.estimate import given_shared
from epiform.studies.kidney.observation import Observation
from epiform.studies.kidney.simulator import UNITS
from epiform.studies.kidney.unknowns import SCALES, Unknowns

LABELS = {"c1": "$c_1$", "c2": "$c_2$", "p_move": r"$p_\mathrm{move}$", "threshold": "$-c_1/c_2$"}
_SWITCH = ["c1", "c2", "threshold", "relative_threshold"]
_CONFOUNDED = "trades with the scales"
_REMEDIES = {
    "threshold": "Outlines do not fix the threshold, only relative_threshold: its ratio to the "
    "GDNF level at the rim of a disc as large as the first frame. To pin it, measure a cell's "
    "width (`site_um`) and the depth over which GDNF falls e-fold in tissue (`uptake` is the "
    "square of width over depth); or contrast two groups (`against`).",
    "p_move": "Outlines hardly fix p_move, only speed = site × clock × (1 - p_move), in µm/h. To "
    "pin it, count how often a cell at a tip moves or divides (`steps_per_hour`).",
}


@dataclass(frozen=True)
class Inference:
    """What `infer` found.

    Attributes
    ----------
    posterior
        None if the observations lie outside what the model can produce.
    runs
        Summaries (run, time, statistic), averaged over the explants, of fresh runs from the
        posterior or, if there is none, of the prior's runs.
    typicality
        See `epiform.inference.typicality.typicality`.
    failed
        How many parameter sets reached the lattice's edge or gave no finite summary.
    against, contrast
        What was found for the second group; and this group's threshold as a ratio to that one's,
        with the differences in the other rules.
    """

    posterior: Posterior | None
    prior: Unknowns
    observations: list[Observation]
    runs: np.ndarray
    typicality: float
    failed: int
    attrs: dict[str, Any]
    against: Inference | None = None
    contrast: pd.DataFrame | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each quantity's median and 95% interval, and whether the data or the prior set them."""
        prior = self.prior.named(self.prior.sample(np.random.default_rng(0), 20_000))
        first = ["c1", "c2", "p_move", "threshold"]
        names = [*first, *(name for name in prior if name not in (*first, "preset"))]
        if self.posterior is None:
            empty = pd.DataFrame(np.nan, names, ["estimate", "low", "high"])
            return empty.assign(status="outside the model")
        table, draws = intervals(self.posterior.draws).loc[names], self.posterior.parameters
        status = {name: _status(prior[name], table.low[name], table.high[name]) for name in names}
        left = given_shared(self.prior, draws, draws.mean(axis=0))[1].var(axis=0)
        traded = np.array(list(self.prior.bounds))[left < 0.7 * draws.var(axis=0)]
        if set(SCALES) & set(self.prior.bounds):
            status |= {name: _CONFOUNDED for name in _REMEDIES if name in traded}
        if "p_constant" in self.prior.ranges:
            table.loc[_SWITCH], status = np.nan, status | dict.fromkeys(_SWITCH, "not used")
        return table.assign(status=status)

    @property
    def observed(self) -> xr.DataArray:
        """The summaries, averaged over the movies: (time_h, statistic)."""
        hours = np.mean([movie.hours[1:] for movie in self.observations], axis=0)
        axes = {"time_h": hours, "statistic": list(self.observations[0].simulator.statistics)}
        means = np.mean([movie.summaries for movie in self.observations], axis=0)
        return xr.DataArray(means, axes, attrs={"units": UNITS})

    @property
    def predicted(self) -> xr.DataArray:
        """The same for `runs`: (draw, time_h, statistic)."""
        return self.observed.expand_dims(draw=np.arange(len(self.runs))).copy(data=self.runs)

    @property
    def assumed(self) -> list[str]:
        """What was taken for granted, about the files and about the model."""
        settings, observed = json.loads(self.attrs["settings"]), self.observed
        unused = _SWITCH * ("p_constant" in self.prior.ranges)
        spans = [
            f"{name} {low:.3g}" + (f" to {high:.3g}" if low < high else "")
            for name, (low, high) in self.prior.ranges.items()
            if name not in ("preset", *unused)
        ]
        variation = settings["variation"]
        return [
            *(f"{movie.name}: {'; '.join(movie.notes)}" for movie in self.observations),
            f"{', '.join(spans)}; other rules from {settings['preset'] or 'either'} preset; "
            f"explants vary by {'an unknown amount' if variation is None else variation}",
            f"{', '.join(settings['statistics'])} at "
            f"{', '.join(f'{h:.3g}' for h in observed.time_h.values)} h; {settings['method']} on "
            f"{settings['simulations']} parameter sets, {self.prior.size} sites a side",
        ]

    @property
    def warnings(self) -> list[str]:
        """What the data cannot tell, and what may be wrong with them."""
        warnings = [
            f"{movie.name}: the tissue is clipped by the frame, so its summaries may be too low."
            for movie in self.observations
            if any(shape.clipped for shape in movie.shapes)
        ]
        if self.posterior is None:
            warnings.append(
                "The observations lie outside what the model can produce, so there is no "
                "posterior. Check the overlay, the predictive plot, `pixel_size` and the times."
            )
        if self.failed > (simulations := json.loads(self.attrs["settings"])["simulations"]) / 4:
            warnings.append(
                f"{self.failed} of {simulations} simulations failed at the lattice's edge, so the "
                "fastest growth in the prior was left out. A larger `size` keeps it."
            )
        status = self.table.status
        return warnings + [text for name, text in _REMEDIES.items() if status[name] == _CONFOUNDED]

    def to_arviz(self) -> xr.DataTree:
        """Return the draws, the observed summaries and the predictions, for ArviZ."""
        about = self.attrs | {"warnings": " ".join(self.warnings), "failed": self.failed}
        groups = {"observed_data": self.observed.to_dataset(name="summaries").assign_attrs(about)}
        predicted = self.predicted.expand_dims(chain=[0]).to_dataset(name="summaries")
        if self.posterior is None:
            return xr.DataTree.from_dict(groups | {"prior_predictive": predicted})
        free = self.table.index[~self.table.status.isin(["given", "not used"])]
        draws = {name: self.posterior.draws[name] for name in free}
        chains = inference_data(draws, bounds=self.prior.ranges, labels=LABELS, attrs=about)
        groups |= {"posterior": chains["posterior"].to_dataset(), "posterior_predictive": predicted}
        return xr.DataTree.from_dict(groups)


def _status(prior: np.ndarray, low: float, high: float) -> str:
    if np.allclose(prior, prior[0], atol=0):
        return "given"
    start, end = np.mean(prior < low), np.mean(prior < high)
    if end - start > 0.5:
        return "not identified" if end - start > 0.75 else "weakly identified"
    return "cut off by the prior" if start < 0.02 or end > 0.98 else "ok"
