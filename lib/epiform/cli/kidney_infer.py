"""`epiform kidney infer`: from movies of explants to a posterior."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epiform.cli import options
from epiform.cli.image_options import add_image_arguments, image_options
from epiform.cli.options import Report, numbers, whole

if TYPE_CHECKING:
    from epiform.studies.kidney.result import Inference

HELP = "infer the automaton's parameters from movies of explants, or contrast two groups"

_SETTINGS = (
    "against", "method", "simulations", "statistics", "at", "size", "seed", "workers",
    "preset", "uptake", "steps_per_hour", "site_um", "variation",
)  # fmt: skip
_SCALES = ("uptake", "steps_per_hour", "site_um", "relative_threshold", "speed")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("movies", nargs="+", type=Path, metavar="MOVIE", help="a file or folder for each explant")
    add("--against", nargs="+", type=Path, metavar="MOVIE", help="a group to contrast them with")
    add("--method", choices=["abc", "aabc"], default="abc", help="regression ABC (default) or AABC")
    add("--simulations", type=whole, metavar="N", help="runs for each movie (default: 2000)")
    add(
        "--statistics",
        type=lambda text: text.split(","),
        metavar="NAME,...",
        help="area, branch_points, perimeter, extent (the default), tips, branch_width",
    )
    add("--at", type=numbers, metavar="H,H,...", help="hours to compare at (default: thirds)")
    add("--size", type=whole, metavar="N", help="sites along the lattice (default: 401)")
    options.add_out(
        parser,
        "where plots and tables go (default: a new folder, MOVIE-inferred)",
        default=lambda args: f"{args.movies[0].resolve().stem}-inferred",
    )
    options.add_seed(parser)
    options.add_workers(parser)
    add = parser.add_argument_group("what is known (the intervals allow for the rest)").add_argument
    add("--preset", metavar="reference|matched", help="the rules that are not inferred")
    add("--uptake", type=float, metavar="X", help="the uptake of GDNF per site")
    add("--steps-per-hour", type=float, metavar="X", help="the automaton's clock")
    add("--site-size", dest="site_um", type=float, metavar="UM", help="µm a site")
    add("--variation", type=float, metavar="X", help="between explants: 0.1 is 10%%")
    add(
        "--prior",
        type=_named_numbers,
        action="append",
        metavar="NAME=LOW,HIGH",
        help="a range, or one value, for any numeric rule, such as beta_move=0,200; repeatable",
    )
    add_image_arguments(parser)


def run(args: Namespace) -> Report:
    """Infer the parameters, and write the plots, the tables and the ArviZ file."""
    from epiform.io import store
    from epiform.studies.kidney.infer import infer

    given = options.given(args, *_SETTINGS) | image_options(args)
    optional = ("overlay*.png", "posterior.png", "contrast.csv", "against/*")
    with options.executor(args) as pool:
        result = infer(args.movies, prior=dict(args.prior or ()), executor=pool, **given)
    with store.writing(args.out, args.overwrite, optional) as folder:
        lines, data = _save(result, folder)
        if result.against is not None:
            others, data["against"] = _save(result.against, folder / "against")
            lines += ["", "The group given by --against:", *others]
            data["contrast"] = None if result.contrast is None else result.contrast.to_dict("index")
        if result.contrast is not None:
            store.write_csv(result.contrast.reset_index(names="parameter"), folder / "contrast.csv")
            table = result.contrast.to_string(float_format="{:.3g}".format)
            lines += ["", "Contrast with it (a ratio for the threshold, else a difference):", table]
    lines.append(f"Check overlay.png and predictive.png in {args.out}.")
    return Report("\n".join(lines), data | {"out": args.out})


def _named_numbers(text: str) -> tuple[str, list[float]]:
    name, _, values = text.partition("=")
    return name.replace("-", "_"), numbers(values)


def _save(result: Inference, folder: Path) -> tuple[list[str], dict[str, Any]]:
    """Write one group's files; return its summary and its JSON."""
    from epiform.io import store
    from epiform.plots.abc import save_figures

    folder.mkdir()
    save_figures(result, folder)
    store.write_csv(result.table.reset_index(names="parameter"), folder / "parameters.csv")
    (folder / "posterior.nc").write_bytes(store.as_netcdf(result.to_arviz()))
    table = result.table.to_string(float_format="{:.3g}".format)
    rows = result.table.to_dict("index")
    lines = [
        *([] if result.posterior is None else ["Medians and 95% intervals:", table]),
        *(f"Warning: {warning}" for warning in result.warnings),
        *(f"Assumed: {note}." for note in result.assumed),
    ]
    return lines, {
        "scales": {name: rows.pop(name) for name in _SCALES},
        "parameters": rows,
        "outside_model": result.posterior is None,
        **{key: getattr(result, key) for key in ("typicality", "failed", "assumed", "warnings")},
    }
