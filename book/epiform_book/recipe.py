"""Long results, computed piece by piece so that they can resume, and the example inputs."""

import hashlib
import importlib
import json
import pkgutil
import shutil
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from epiform.io import store
from epiform.parallel import spread, stream
from epiform.paths import EXAMPLES, RESULTS


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to compute one stored result.

    Parameters
    ----------
    piece
        ``piece(index, rng, **settings)`` returns a Dataset. Pieces are joined along the
        dimension ``run``, which a piece of one run may leave out.
    needs
        Names of the measured data sets that the pieces read.
    tolerance
        Relative difference allowed between a stored piece and a rerun. Rounding sends a
        Hamiltonian chain down another path, so a variable that comes from one states its Monte
        Carlo error in the attribute ``scatter`` instead.
    """

    name: str
    summary: str
    piece: Callable[..., xr.Dataset]
    pieces: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    needs: tuple[str, ...] = ()
    tolerance: float = 1e-3

    @property
    def path(self) -> Path:
        """Where the book's copy is stored."""
        return RESULTS / f"{self.name}.nc"

    def load(self) -> xr.Dataset:
        """Open the stored result."""
        return store.load(self.path)

    def run(self, pieces: int | None = None, **settings: Any) -> xr.Dataset:
        """Compute the first `pieces` now, with any settings changed, and store nothing."""
        indices = range(self.pieces if pieces is None else pieces)
        return _join([self.compute(index, **settings) for index in indices])

    def compute(self, index: int, **settings: Any) -> xr.Dataset:
        """Compute one piece, from the random stream that is its alone."""
        piece = self.piece(index, stream(self.seed, index), **{**self.settings, **settings})
        piece = piece if "run" in piece.dims else piece.expand_dims("run")
        return piece.assign_coords(piece=("run", [index] * piece.sizes["run"]))

    def renew(
        self, folder: Path = RESULTS, workers: int | None = None, executor: Executor | None = None
    ) -> None:
        """Compute and store the whole result, continuing from any pieces of a stopped run."""

        settings = {**self.settings, "pieces": self.pieces}
        # Pieces made with other settings or versions must not be mixed in.
        key = hashlib.sha256(repr(store.stamp(settings, self.seed)).encode()).hexdigest()[:12]
        unfinished = folder / f"{self.name}.pieces"
        files = [unfinished / f"{key}-{index}.nc" for index in range(self.pieces)]
        missing = [index for index, file in enumerate(files) if not file.exists()]
        task = partial(_piece_as_netcdf, self)
        contents = spread(task, missing, workers=workers, executor=executor, label=self.name)
        for index, content in zip(missing, contents, strict=True):
            with store.writing(files[index]) as scratch:
                scratch.write_bytes(content)
        pieces = [xr.load_dataset(f, engine="h5netcdf", decode_timedelta=False) for f in files]
        result = _join(pieces).assign_attrs(summary=self.summary)
        store.save(result, folder / self.path.name, settings=settings, seed=self.seed)
        shutil.rmtree(unfinished)


@dataclass(frozen=True, eq=False)
class Example:
    """How to make one synthetic input: ``write(path)``, whose docstring says what it is."""

    name: str
    write: Callable[[Path], object]
    needs: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        """Where the packaged copy is stored."""
        return EXAMPLES / self.name

    @property
    def summary(self) -> str:
        """What the file holds."""
        return (self.write.__doc__ or "").strip().partition("\n")[0]

    def renew(self, folder: Path = EXAMPLES) -> None:
        """Write the file again."""
        with store.writing(folder / self.name, overwrite=True) as scratch:
            self.write(scratch)


def stored_numbers(name: str) -> dict[str, Any]:
    """Return the numbers that were stored with the figure of this name."""
    return json.loads((RESULTS / f"{name}.json").read_text("utf-8"))["numbers"]


def defined_in(package: str, kind: type) -> list[Any]:
    """Return every module-level instance of `kind` in a package, by name."""
    found = {
        value.name: value  # type: ignore[attr-defined]
        for module in modules_of(package)
        for value in vars(module).values()
        if isinstance(value, kind)
    }
    return [found[name] for name in sorted(found)]


def modules_of(package: str, ending: str = "") -> Iterator[Any]:
    """Import and yield the modules of a package whose names end with `ending`."""
    folders = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(folders, f"{package}."):
        if module.name.endswith(ending):
            yield importlib.import_module(module.name)


def _piece_as_netcdf(recipe: Recipe, index: int) -> bytes:
    return store.as_netcdf(recipe.compute(index))


def _join(pieces: list[xr.Dataset]) -> xr.Dataset:

    return xr.concat(
        pieces, "run", data_vars="minimal", coords="minimal", compat="equals", join="outer"
    )
