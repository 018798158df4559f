"""Keep a fit in a folder, and take it up again to predict."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from epiform.errors import InputError
from epiform.io import store
from epiform.tissue.laws import LAWS, Law
from epiform.tissue.models import Model

if TYPE_CHECKING:
    from epiform.studies.tissue.result import Fit

FILE = "fit.nc"
DRAWS = 2000
OPTIONAL = ("posterior.nc", "replicates.csv", "fit.png")


def as_dataset(fit: Fit, seed: int = 0) -> xr.Dataset:
    """Return the estimates, parameter draws, data and prediction of `fit`, with their units."""
    result = fit.table.to_xarray()
    draws = np.tile([*fit.model.symbols.values(), np.nan], (DRAWS, 1))
    free = fit.table.index.get_indexer(list(fit.names))
    draws[:, free] = fit.draws(DRAWS, np.random.default_rng(seed))
    result["draws"] = (("draw", "parameter"), draws)
    result["observed"], result["predicted"] = fit.problem.data, fit.prediction
    for name in ("observed", "predicted"):
        result[name].attrs = {"units": "cells/mm²"}
    return result.assign_attrs(
        model=fit.problem.law.name, notes="\n".join(fit.notes), warnings="\n".join(fit.warnings)
    )


def save_fit(fit: Fit, folder: str | Path, *, seed: int = 0, overwrite: bool = False) -> None:
    """Write ``fit.nc`` and ``parameters.csv``, and any ``replicates.csv`` and ``posterior.nc``."""
    problem, table = fit.problem, fit.table
    scheme = ("border", "refinement", "flux", "weights", "fixed")
    settings = {name: getattr(problem, name) for name in scheme}
    settings |= {"model": problem.law.name, "noise": fit.noise, "starts": len(fit.searches)}
    settings |= {"bounds": dict(zip(fit.names, fit.bounds, strict=True))}
    settings |= {"assumed": problem.data.attrs.get("assumed", "")}
    with store.writing(folder, overwrite, OPTIONAL) as scratch:
        scratch.mkdir()
        store.save(as_dataset(fit, seed), scratch / FILE, settings=settings, seed=seed)
        described = table.reset_index().assign(model=problem.law.name, noise=fit.noise)
        store.write_csv(described, scratch / "parameters.csv")
        if fit.replicates is not None and len(fit.replicates) > 1:
            columns = [f"{name} ({table.unit[name]})".removesuffix(" ()") for name in fit.names]
            own = pd.DataFrame(fit.replicates, problem.data.get_index("replicate"), columns)
            store.write_csv(own.reset_index(), scratch / "replicates.csv")
        if fit.chains is not None:
            (scratch / "posterior.nc").write_bytes(store.as_netcdf(fit.chains))


@dataclass(frozen=True, eq=False)
class SavedFit:
    """A fit that was read back. `result` is the Dataset of `as_dataset`."""

    result: xr.Dataset
    law: Law | None = None

    @property
    def model(self) -> Model:
        """The model at the estimate. An unknown K is so high that it has no effect."""
        return self._model(self.result.estimate.fillna(self.result.draws[0]))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every reason not to trust the estimate."""
        return tuple(self.result.attrs["warnings"].splitlines())

    def draw(self, count: int, rng: np.random.Generator) -> list[Model]:
        """Return `count` models that spread as the uncertainty of the fit does."""
        rows = self.result.draws
        return [self._model(rows[at]) for at in rng.choice(len(rows), count, count > len(rows))]

    def _model(self, values: xr.DataArray) -> Model:
        symbols = values.to_series().drop("sigma")
        return Model.from_symbols(self.law or self.result.attrs["model"], **symbols)


def load_fit(folder: str | Path, law: Law | None = None) -> SavedFit:
    """Read the folder that `save_fit` or ``epiform tissue fit`` wrote.

    A fit holds no code, so one of your own law needs that `law` again.
    """
    path = Path(folder) if Path(folder).is_file() else Path(folder) / FILE
    result = store.load(path)
    if "draws" not in result or "model" not in result.attrs:
        raise InputError(f"{path} is not a tissue fit: give the `out` of `epiform tissue fit`.")
    name, symbols = result.attrs["model"], result.parameter.values[:-1].tolist()
    law = law or LAWS.get(name)
    if law is None or (law.name, list(law.symbols)) != (name, symbols):
        raise InputError(
            f"{path} is a fit of the law {name!r}, with the parameters {', '.join(symbols)}. "
            "Load it in Python, and give load_fit that law."
        )
    return SavedFit(result, law)
