"""``epiform tissue fit``: from densities or nuclei to D, r and K."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import nullcontext
from typing import Any

from epiform.cli import options
from epiform.cli.artist import artist
from epiform.cli.density_options import add_density_options, read_files, report
from epiform.errors import prefixed
from epiform.tissue.laws import LAWS

HELP = "estimate D, r and K, with intervals, from densities or nuclei"


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's options."""
    add_law_options(parser)
    add = parser.add_argument
    add("--sample", action="store_true", help="take the intervals from MCMC, under the same noise")
    add("--starts", type=options.whole, default=4, metavar="N", help="of the search (default: 4)")
    add("--weights", choices=("area", "equal"), default="area", help="of bins (default: area)")
    add("--workers", type=options.whole, metavar="N", help="for --sample (default: all cores)")
    options.add_seed(parser)
    options.add_out(parser, "folder for the estimates, the fit as NetCDF, and a figure")
    add_density_options(parser)


def add_law_options(parser: ArgumentParser, model: str | None = "porous-fisher") -> None:
    """Add the options that `law_options` reads."""
    add = parser.add_argument
    usual = model or "whichever fits better"
    add("--model", choices=list(LAWS), default=model, help=f"(default: {usual})")
    noises = "errors may be correlated and replicates may differ (default), or as in the paper"
    add("--noise", choices=("correlated", "independent"), default="correlated", help=noises)
    add("--flux", choices=("central", "upwind"), default="central", help="upwind is the paper's")
    lists: dict[str, Any] = {"action": "extend", "default": []}
    add("--fix", dest="fixed", type=_values, metavar="K=1700", help="hold a value", **lists)
    add("--bounds", dest="limits", type=_ranges, metavar="D=LOW:HIGH", help="new bounds", **lists)
    add("--refinement", type=options.whole, metavar="N", help="cells a bin (default: as needed)")
    walls = "no cell crosses the border (default: the sheet goes on past the view)"
    add("--walls", dest="border", action="store_const", const="walls", default="window", help=walls)


def law_options(args: Namespace) -> dict[str, Any]:
    """Return the keywords that `fit_densities` and `compare` share."""
    chosen = options.given(args, "model", "noise", "flux", "refinement", "border", "seed")
    return chosen | {"fixed": dict(args.fixed), "limits": dict(args.limits)}


def _pairs(text: str, count: int, example: str) -> list[tuple[str, list[float]]]:
    try:
        parts = [part.split("=") for part in text.split(",")]
        pairs = [(name.strip(), [float(v) for v in value.split(":")]) for name, value in parts]
    except ValueError:
        pairs = []
    if not pairs or any(len(values) != count for _, values in pairs):
        raise ArgumentTypeError(f"{text!r} is not of the form {example}")
    return pairs


def _values(text: str) -> list[tuple[str, float]]:
    return [(name, value) for name, (value,) in _pairs(text, 1, "K=1700")]


def _ranges(text: str) -> list[tuple[str, list[float]]]:
    return _pairs(text, 2, "D=100:5000")


def run(args: Namespace) -> options.Report:
    """Fit the file, and write the results if asked."""
    with artist("epiform.plots.expansion:prediction_figure") if args.out else nullcontext() as draw:
        from epiform.io import store
        from epiform.studies.tissue.fit import fit_densities
        from epiform.studies.tissue.saved import OPTIONAL, save_fit

        data, checks = read_files(args)
        chosen = options.given(args, "weights", "starts", "sample", "workers") | law_options(args)
        with prefixed(f"Cannot fit {data.attrs['source']}."):
            fit = fit_densities(data, **chosen)
        if draw:
            figure = draw(fit.problem.mean, fit.prediction, fit.problem.law.label)
            with store.writing(args.out, args.overwrite, (*OPTIONAL, "nuclei.png")) as folder:
                save_fit(fit, folder, seed=args.seed)
                for name, content in (checks | {"fit.png": figure.result()}).items():
                    (folder / name).write_bytes(content)
    found = options.given(args, "model", "noise", "border")
    found |= {"parameters": fit.table.to_dict("index"), "notes": fit.notes}
    return report(args, data, fit, found | {"grid_spacing_um": fit.problem.grid.spacing})
