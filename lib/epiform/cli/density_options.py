"""The options that say how to read a density file."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epiform.cli.options import Report, given, numbers

if TYPE_CHECKING:
    import xarray as xr


def add_density_options(parser: ArgumentParser) -> None:
    """Add the files, and an option for each field of `epiform.io.columns.Reading`."""
    what = "densities, nuclei or pictures of nuclei; or a table that lists such files"
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=what)
    add = parser.add_argument_group("reading the file").add_argument
    for role in ("time", "x", "y", "radius"):
        add(f"--{role}-column", metavar="NAME")
    for role in ("replicate", "condition"):
        add(f"--{role}-column", action="append", metavar="NAME", help="may be given again")
    names = {"density": "one name, or one for each replicate", "ignore": "as if they were absent"}
    for role, purpose in names.items():
        add(f"--{role}-columns", type=lambda text: text.split(","), metavar="A,B", help=purpose)
    add("--time-unit", metavar="h|min|s|ms|d")
    add("--length-unit", metavar="um|mm|cm")
    add("--density-unit", metavar="per_mm2|per_um2|per_cm2")
    add("--pixel-size", type=float, metavar="UM", help="positions are pixels of this size")
    add("--interval", type=float, metavar="H", help="time between frames")
    add("--times", type=numbers, metavar="H,H,...", help="of the frames, in place of --interval")
    add("--channel", type=int, metavar="N", help="of the nuclei in a picture, from 1")
    add("--spacing", type=float, metavar="UM", help="distance between the bins of an array")
    add("--geometry", choices=("plane", "strip", "radial"), help="for nuclei and 2-D arrays")
    add("--bin-width", type=float, metavar="UM", help="for counting nuclei (default: 100)")
    add("--time-axis", choices=("first", "last"), help="of an array (default: last)")
    add("--variable", metavar="NAME", help="in a .mat file (default: density)")
    add("--sheet", metavar="NAME", help="in a workbook with several tables")
    add("--decimal", choices=(".", ","), metavar=".|,", help="where 1,234 could mean either")
    add("--keep-negative", action="store_true", help="accept noise below zero")


def read_files(args: Namespace) -> tuple[xr.DataArray, dict[str, bytes]]:
    """Return the densities, and by name the files that let the user check the reading."""
    from dataclasses import fields

    from epiform.io.columns import Reading
    from epiform.io.densities import read_densities

    options = given(args, *(field.name for field in fields(Reading)))
    overlay = BytesIO() if args.out else None
    data = read_densities(args.files, overlay=overlay, **options)
    return data, {"nuclei.png": overlay.getvalue()} if overlay and overlay.tell() else {}


def report(args: Namespace, data: xr.DataArray, result: Any, found: dict[str, Any]) -> Report:
    """Report a fit or a comparison, after what the reading of its `data` assumed."""
    assumed, counts = data.attrs["assumed"], json.loads(data.attrs.get("counts", "[]"))
    ending = f"Wrote {args.out}." if args.out else "Add --out DIR to save this, with a figure."
    found |= {"assumed": assumed, "counts": counts, "warnings": result.warnings}
    return Report(f"Assumed: {assumed}.\n{result}\n{ending}", found)
