"""``epiform tissue compare``: from a plate of wells to the effects of its treatments."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from epiform.cli import options
from epiform.cli.artist import artist
from epiform.cli.density_options import add_density_options, read_files, report
from epiform.cli.tissue_fit import add_law_options, law_options
from epiform.errors import prefixed

if TYPE_CHECKING:
    import pandas as pd

HELP = "compare the conditions of a plate: did a treatment change D, r or K?"
FIGURE = "epiform.plots.comparison:comparison_figure"


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's options."""
    add = parser.add_argument
    add("--reference", required=True, metavar="NAME", help="the condition to compare with")
    add_law_options(parser, None)
    add("--draws", type=options.whole, metavar="N", help="in each chain (default: as needed)")
    add("--sample", action="store_true", help="changes nothing: a comparison always samples")
    options.add_seed(parser)
    options.add_out(parser, "folder for the table, the figure, the methods and the draws")
    add_density_options(parser)


def run(args: Namespace) -> options.Report:
    """Compare the conditions, and write the results if asked."""
    with artist(FIGURE) if args.out else nullcontext() as draw:
        from epiform.io import store
        from epiform.studies.tissue.compare import compare

        data, checks = read_files(args)
        chosen = options.given(args, "reference", "draws") | law_options(args)
        with prefixed(f"Cannot compare {data.attrs['source']}."):
            result = compare(data, progress=True, **chosen)
        if draw:
            figure = draw(result)
            with store.writing(args.out, args.overwrite, ("nuclei.png",)) as folder:
                result.save(folder)
                for name, content in (checks | {"comparison.png": figure.result()}).items():
                    (folder / name).write_bytes(content)
    found = {
        "model": result.settings["model"],
        "reference": args.reference,
        "conditions": {
            name: {"wells": result.wells[name], "parameters": rows}
            for name, rows in _nested(result.table).items()
        },
        "contrasts": _nested(result.contrasts),
        "diagnostics": _nested(result.diagnostics),
        "methods": result.methods,
    }
    return report(args, data, result, found)


def _nested(table: pd.DataFrame) -> dict[str, Any]:
    return {name: table.loc[name].to_dict("index") for name in table.index.unique(0)}
