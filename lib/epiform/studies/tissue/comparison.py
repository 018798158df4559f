"""What a comparison of conditions found, in numbers and in words, and its files."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from epiform.errors import InputError
from epiform.inference.diagnostics import FEWEST_EFFECTIVE, RHAT_LIMIT, TAIL
from epiform.inference.optimize import stretched
from epiform.io import store
from epiform.tissue.laws import CAPACITY

ENDS = {"estimate": 0.5, "low": 0.025, "high": 0.975}
WIDEST = 10  # an interval that spans more than this factor has not found its parameter


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `epiform.compare`. Estimates are posterior medians, with 95% intervals.

    Attributes
    ----------
    posterior
        Draws of each condition's ``typical`` values, of each ``well``'s, and of the ``spread`` of
        wells, as a relative standard deviation.
    densities
        The ``observed`` and ``predicted`` densities of each well, with its ``condition``.
    settings
        What was asked for, and what was chosen from the data.
    """

    posterior: xr.Dataset
    densities: xr.Dataset
    settings: dict[str, Any]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each condition's parameters, with a status.

        One is "not identified" if its interval spans a factor of ten, or half of its bounds. Where
        cells may not divide at all, the K of a built-in law is "unknown", and NaN.
        """
        table = _intervals(self.posterior.typical)
        vague = (table.high > WIDEST * table.low) & ~table.signed
        if (bounds := np.array(self.settings.get("bounds", []))).size:
            low, high, ends = (stretched(x, bounds) for x in (table.low, table.high, bounds.T))
            vague |= high - low > np.ptp(ends, 0) / 2
        fixed = self.settings["fixed"].get("r", 1.0)
        rate = table.low.sel(parameter="r", drop=True) if "r" in table.parameter else fixed
        unknown = (table.parameter == "K") & (table.unit == CAPACITY.unit) & (rate <= 0)
        status = xr.where(vague, "not identified", "ok").where(~unknown, "unknown")
        return _rows(table.where(status != "unknown").assign(unit=table.unit, status=status))

    @cached_property
    def effects(self) -> xr.DataArray:
        """Draws of each contrast with the reference: a ratio, or a difference if it is signed."""
        typical, name = self.posterior.typical, self.settings["reference"]
        treated, reference = (
            typical.drop_sel(condition=name),
            typical.sel(condition=name, drop=True),
        )
        return (treated - reference).where(typical.signed, treated / reference)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The `effects`, each with a verdict: "higher", "lower" or "cannot tell"."""
        known = (self.table.status != "unknown").to_xarray()
        known = known & known.sel(condition=self.settings["reference"], drop=True)
        table = _intervals(self.effects)
        table, none = table.where(known.reindex_like(table)), 1 - table.signed
        verdict = xr.where(table.high < none, "lower", "cannot tell")
        kind = xr.where(table.signed, "difference", "ratio")
        return _rows(table.assign(kind=kind, verdict=xr.where(table.low > none, "higher", verdict)))

    @property
    def chains(self) -> xr.DataTree:
        """The posterior, for ArviZ."""
        return xr.DataTree.from_dict({"posterior": self.posterior})

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """ArviZ's R-hat and effective sample sizes, for the conditions and the spread of wells."""
        import arviz as az  # slow to import

        draws = self.posterior[["typical", "spread"]].reset_coords(drop=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {"rhat": az.rhat(draws), "ess_bulk": az.ess(draws, method="bulk")}
            found["ess_tail"] = az.ess(draws, method="tail", prob=TAIL)
        spread = {"condition": ["(spread of wells)"]}
        return pd.DataFrame(
            {
                name: xr.concat([x.typical, x.spread.expand_dims(spread)], "condition").to_series()
                for name, x in found.items()
            }
        )

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and hold enough effective samples."""
        rhat, *sizes = self.diagnostics.to_numpy().T
        return bool(np.max(rhat) < RHAT_LIMIT and np.min(sizes) >= FEWEST_EFFECTIVE)

    @property
    def wells(self) -> dict[str, int]:
        """The number of wells in each condition."""
        labels = self.densities.condition.values.tolist()
        return {name: labels.count(name) for name in self.posterior.condition.values.tolist()}

    @property
    def warnings(self) -> list[str]:
        """What makes these intervals less than they seem."""
        found = [] if self.converged else ["The chains have not converged. Raise `draws`."]
        if max(self.wells.values()) == 1:
            found.append(
                "No condition has a second well, so how much wells vary is assumed, not measured."
            )
        return found + self.settings["warnings"]

    @property
    def _checks(self) -> str:
        chains, draws = (self.posterior.sizes[axis] for axis in ("chain", "draw"))
        return (
            f"{chains} chains of {draws} draws: R-hat at most {self.diagnostics.rhat.max():.3f}, "
            f"at least {self.diagnostics.iloc[:, 1:].min(axis=None):.0f} effective samples"
        )

    @property
    def methods(self) -> str:
        """A paragraph for a paper, from the settings that were used."""
        used, hours = self.settings, self.densities.time_h.values
        wells = "; ".join(f"{name}, n = {count}" for name, count in self.wells.items())
        held = "".join(f", with {name} held at {value:g}" for name, value in used["fixed"].items())
        rival = f" It fitted better than {used['rival']}." if used["rival"] else ""
        poisson = f" ({used['dispersion']:.2f} times Poisson's)" if used["counted"] else ""
        errors = {
            "correlated": f"with a variance that grew with the expected number of cells{poisson}; "
            "the uncertainty of the initial state was integrated out",
            "independent": "independent and of one size; the first frame was taken as exact",
        }[used["noise"]]
        signed = self.posterior.parameter.values[self.posterior.signed.values]
        return (
            f"{'Nuclei were counted' if used['counted'] else 'Densities were measured'} in "
            f"{used['geometry']} bins of {used['bin_width_um']:.3g} µm at {len(hours)} times from "
            f"{hours[0]:g} to {hours[-1]:g} h, in {sum(self.wells.values())} wells ({wells}). The "
            f"{used['label']} model was solved from each well's first frame on a grid of "
            f"{used['grid_spacing_um']:.3g} µm{held}, and the sheet was taken to "
            f"{'end at' if used['border'] == 'walls' else 'continue past'} the border of the view."
            f"{rival} Errors were normal, {errors}. Each well's parameters varied "
            "about those of its condition, with one spread for each parameter, under weakly "
            "informative priors. The posterior of this hierarchical PyMC model was sampled by "
            f"Metropolis-Hastings and checked with ArviZ ({self._checks}). We report medians and "
            f"central 95% intervals, and contrasts with {used['reference']} as ratios"
            f"{''.join(f', but as a difference for {name}' for name in signed)}. "
            f"Software: {store.stamp({}, None)['versions']}; seed {used['seed']}."
        )

    def __repr__(self) -> str:
        lines = [f"{self.settings['label']}: medians, with 95% intervals."]
        for name, count in self.wells.items():
            reference = name == self.settings["reference"]
            lines.append(f"{name} ({count} well{'s' * (count > 1)}{', the reference' * reference})")
            for symbol, row in self.table.loc[name].iterrows():
                value = "unknown" if row.status == "unknown" else f"{_span(row)} {row.unit}".strip()
                lines.append(f"  {symbol} = {value}{', not identified' * (row.status[0] == 'n')}")
                if not reference:
                    effect = self.contrasts.loc[name, symbol]
                    size = f", {effect.kind} {_span(effect)}" if effect.notna().all() else ""
                    lines[-1] += f": {effect.verdict}{size}"
        return "\n".join([*lines, f"{self._checks}.", *(f"Warning: {w}" for w in self.warnings)])

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write ``comparison.csv``, ``methods.txt``, and ``comparison.nc`` for `load`."""
        contrasts = self.contrasts.add_prefix("contrast_")
        table = self.table.join(contrasts).join(self.diagnostics).reset_index()
        whole = self.posterior.merge(self.densities.rename(condition="condition_of_well"))
        with store.writing(folder, overwrite) as scratch:
            scratch.mkdir()
            store.write_csv(table, scratch / "comparison.csv")
            (scratch / "methods.txt").write_text(self.methods + "\n", "utf-8")
            seed = self.settings["seed"]
            store.save(whole, scratch / "comparison.nc", settings=self.settings, seed=seed)

    @classmethod
    def load(cls, folder: str | Path) -> Comparison:
        """Open a comparison that `save` or the command wrote."""
        whole = store.load(Path(folder) / "comparison.nc")
        if "typical" not in whole:
            raise InputError(f"{folder} holds no comparison: give the `out` of `tissue compare`.")
        densities = whole[["observed", "predicted"]].rename(condition_of_well="condition")
        posterior = whole[["typical", "well", "spread"]].drop_vars("condition_of_well")
        return cls(posterior, densities, json.loads(whole.settings))


def _intervals(draws: xr.DataArray) -> xr.Dataset:
    ends = draws.quantile(list(ENDS.values()), ("chain", "draw"), skipna=False)
    ends = ends.assign_coords(quantile=list(ENDS), unit=draws.unit, signed=draws.signed)
    return ends.to_dataset("quantile")


def _rows(table: xr.Dataset) -> pd.DataFrame:
    unit = {"unit": table.unit.variable} if "status" in table else {}
    return table.reset_coords(drop=True).assign(unit).to_dataframe(["condition", "parameter"])


def _span(row: pd.Series) -> str:
    estimate, low, high = (f"{float(f'{row[end]:.3g}'):g}" for end in ENDS)
    return f"{estimate} ({low} to {high})"
