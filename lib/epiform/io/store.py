"""Write results so that no fault can damage an earlier one, and read them back."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epiform.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 1


class Taken(InputError):
    """A destination that holds, or is about to hold, another result."""


@contextmanager
def reserved(path: str | Path, overwrite: bool = False) -> Iterator[None]:
    """Keep other runs away from a destination, or refuse one that is busy, full or unwritable.

    The lock is the operating system's, so a killed run leaves nothing that blocks the next.
    """
    from filelock import FileLock, Timeout

    place = Path(path).resolve()
    try:
        marker = _workshop(place) / f".{place.name}.lock"
        lock = FileLock(marker, blocking=False, is_singleton=True)
        lock.acquire()
    except Timeout:
        raise Taken(f"Another run is writing {path}: wait, or choose another `out`.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}): choose another `out`."
        ) from error
    try:
        ours = (marker.name, f".{place.name}.partial-")
        kept = place.iterdir() if place.is_dir() else filter(Path.exists, [place])
        if not overwrite and any(not file.name.startswith(ours) for file in kept):
            raise Taken(f"{path} already exists: choose another `out`, or give `overwrite=True`.")
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows removes it on release instead
                marker.unlink()
        lock.release()


@contextmanager
def writing(
    path: str | Path, overwrite: bool = False, optional: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which moves to `path` only once it is whole.

    The scratch path has the same name as `path` and does not exist yet: write a file there, or
    call its ``mkdir``. A folder that replaces an earlier result's files also removes those that
    match `optional`, the patterns of what only some runs write. The user's other files stay.
    """
    place = Path(path).resolve()
    with (
        reserved(path, overwrite),
        tempfile.TemporaryDirectory("", f".{place.name}.partial-", _workshop(place)) as folder,
    ):
        scratch = Path(folder) / place.name
        yield scratch
        files = [file for file in (scratch, *scratch.rglob("*")) if file.is_file()]
        for file in files:
            with file.open("rb+") as written:
                os.fsync(written.fileno())  # a full disk may only show here
        if not (scratch.is_dir() and place.is_dir()):
            scratch.replace(place)
            return
        moves = {place / file.relative_to(scratch): file for file in files}
        patterns = optional if any(map(Path.exists, moves)) else ()
        stale = {file for pattern in patterns for file in place.glob(pattern)} - moves.keys()
        for destination, file in moves.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
        for file in stale:
            file.unlink()


def _workshop(place: Path) -> Path:
    """Return the folder for hidden working files: a rename cannot cross file systems."""
    place.parent.mkdir(parents=True, exist_ok=True)
    return place if place.is_dir() else place.parent


def stamp(settings: Mapping[str, Any], seed: int | None) -> dict[str, Any]:
    """Return the attributes that every stored result carries."""
    return {
        "format_version": FORMAT_VERSION,
        "settings": as_json(dict(settings)),
        "seed": str(seed),  # text, because a seed may not fit 64 bits
        "versions": ", ".join(f"{name} {version(name)}" for name in ("epiform", "numpy", "numba")),
    }


def save(
    dataset: xr.Dataset, path: str | Path, *, settings: Mapping[str, Any], seed: int | None
) -> None:
    """Write `dataset` as compressed NetCDF with its settings, seed and format version."""
    stamped = dataset.drop_encoding().assign_attrs(stamp(settings, seed))
    encoding = {
        name: {"zlib": True, "shuffle": True}
        for name, variable in stamped.data_vars.items()
        if variable.size > 1000 and variable.dtype.kind in "biuf"
    }
    with writing(path, overwrite=True) as scratch:
        scratch.write_bytes(as_netcdf(stamped, encoding))


def as_netcdf(data: xr.Dataset | xr.DataTree, encoding: Any = None) -> bytes:
    """Return the bytes of a NetCDF file, for Python to write: HDF5 cannot survive a full disk."""
    # Beside a Dask client, xarray would ask the cluster for a lock on this buffer, and fail.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        return bytes(data.to_netcdf(engine="h5netcdf", encoding=encoding))


def load(path: str | Path) -> xr.Dataset:
    """Read a result written by `save`."""
    import xarray as xr

    try:
        dataset = xr.load_dataset(path, engine="h5netcdf", decode_timedelta=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is missing or is not a whole NetCDF file: give a result that epiform saved."
        ) from error
    found = dataset.attrs.get("format_version")
    if found is None:
        raise InputError(f"{path} has no format version: give a result that epiform saved.")
    if found > FORMAT_VERSION:
        raise InputError(f"{path} has format {found}, from a later release: upgrade epiform.")
    return dataset


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write the columns of `table`. Text that a spreadsheet would run as a formula stays text."""

    def as_text(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    words = table.select_dtypes(exclude="number").columns
    safe = table.copy()
    safe[words] = safe[words].map(as_text)
    safe.rename(columns=as_text).to_csv(path, index=False)


def as_json(value: Any, indent: int | None = None) -> str:
    """Write `value` as JSON: NumPy values as plain ones, and other objects by their text."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, default=plain, ensure_ascii=False, indent=indent)
