"""``epiform tissue collide``: from a stencil to the pattern that grows from it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epiform.cli import options
from epiform.cli.artist import Draw, artist
from epiform.cli.stencil_options import add_stencil_options, chosen, report
from epiform.errors import prefixed

if TYPE_CHECKING:
    import xarray as xr

    from epiform.io.stencils import Stencil

HELP = "predict how the tissues of a stencil grow and collide"
_SCORES = {
    "boundary_error_um": "The filmed boundary lies {:.0f} µm from the predicted one, on average.",
    "edge_error_um": "The filmed free edge lies {:.0f} µm from the predicted one, on average.",
    "boundary_in_band": "The 95% band holds {:.0%} of the filmed boundary.",
    "edge_in_band": "The 95% band holds {:.0%} of the filmed free edge.",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's options."""
    add, whole = parser.add_argument, options.whole
    add_stencil_options(parser, "STENCIL", density="2600")
    add("--observed", type=Path, nargs="+", metavar="MASK", help="the filmed end, to score against")
    add("--draws", type=whole, default=100, metavar="N", help="from --fit (default: 100)")
    add("--walls", action="store_true", help="make the image's border a wall")
    add("--spacing", type=float, metavar="UM", help="of the grid (default: as needed)")
    add("--frames", type=whole, default=20, metavar="N", help="of the movie (default: 20)")
    add("--flux", choices=("central", "upwind"), default="central", help="upwind is the paper's")
    options.add_out(parser, "folder for tables, maps and a movie", default=lambda _: "collision")


def run(args: Namespace) -> options.Report:
    """Read the stencil, solve, and write the results."""
    with artist("epiform.plots.collisions:collision_figure") as draw:
        from epiform.io.stencils import read_stencil
        from epiform.studies.collisions.collide import DENSITY, collide

        stencil, model, fit, assumed = chosen(args)
        given = options.given(args, "hours", "spacing", "frames", "walls", "flux", "draws", "seed")
        given["density"] = args.density or DENSITY
        given["observed"] = args.observed and read_stencil(args.observed, polarity=args.polarity)
        given |= {"fit": fit} if fit else {"model": model}
        with prefixed(f"Cannot collide {args.images[0]}."):
            result = collide(stencil, **given)
        ground = "inside walls" if args.walls else "on open ground"
        assumed += [f"The tissues grow {ground}; grid cells are {result.spacing_um:.3g} µm wide."]
        assumed += [f"Brackets hold 95% of {result.draws} draws from the fit."] * (result.draws > 0)
        result.attrs["assumed"] = "\n".join(assumed)
        tissues = _write(result, stencil, draw, args)

    warnings = [*(fit.warnings if fit else ()), *_doubts(stencil, result)]
    scores = {name: result[name].item() for name in _SCORES if name in result}
    lines = [
        f"After {args.hours:g} h:",
        *(f"  {label}. {_described(tissue)}" for label, tissue in enumerate(tissues, start=1)),
        *(_SCORES[name].format(score) for name, score in scores.items() if score >= 0),
    ]
    return report(lines, {"tissues": tissues, **scores}, assumed, warnings, args.out)


def _described(tissue: dict[str, Any]) -> str:
    def amount(name: str, form: str, scale: float = 1) -> str:
        keys = (name, f"{name}_low", f"{name}_high")
        value, *ends = (format(tissue[key] / scale, form) for key in keys if key in tissue)
        return value + (f" ({' to '.join(ends)})" if ends else "")

    return (
        f"{tissue['name']}: {amount('cells', ',.0f')} cells on {amount('area_um2', '.4g', 1e6)} "
        f"mm², seeded at {tissue['seeding_density']:g} cells/mm²"
        + (f"; overlap {tissue['overlap']:.3f}" if "overlap" in tissue else "")
    )


def _doubts(stencil: Stencil, result: xr.Dataset) -> list[str]:
    """Name what may not be as the user meant."""
    doubts = []
    for name, patch in zip(stencil.names, stencil.patches, strict=True):
        ends = zip(patch.box, stencil.shape, strict=True)
        if not result.walls and any(span.start == 0 or span.stop == size for span, size in ends):
            doubts.append(f"{name} touches the border and spreads past it: see --walls.")
    if (result.cells[1] < 0.999 * result.cells[0]).any():
        doubts.append("A tissue loses cells: r is negative, or --density is above K.")
    if "overlap" in result and result.overlap.min() < 0.05:
        doubts.append("A tissue misses its film: check the order and polarity of --observed.")
    return doubts


def _write(result: xr.Dataset, stencil: Stencil, draw: Draw, args: Namespace) -> list[Any]:
    """Write every file, and return each tissue's final numbers."""
    from epiform.io import export, store
    from epiform.plots.collisions import movie_frames

    figure = draw(result.drop_vars("density").isel(time=[0, -1]), stencil.colours)
    counts = result[["cells", "area_um2"]].to_dataframe().reset_index()
    final = result.isel(time=-1, drop=True).drop_dims(set(result.dims) - {"time", "tissue"})
    table = final.drop_vars(_SCORES, errors="ignore").to_dataframe().reset_index(names="name")
    table.insert(1, "seeding_density", result.seeding_density)
    scale = {"times_h": result.time.values[-1:], "pixel_size_um": result.spacing_um}
    with store.writing(args.out, args.overwrite) as folder:
        folder.mkdir()
        kept = result.drop_vars(["total", "purity"])
        store.save(kept, folder / "collision.nc", settings=result.attrs, seed=args.seed)
        store.write_csv(counts.rename(columns={"time": "time_h"}), folder / "counts.csv")
        store.write_csv(table, folder / "tissues.csv")
        export.write_movie(folder / "labels.tif", result.labels.values[-1:], **scale)
        export.write_gif(folder / "collision.gif", movie_frames(result, stencil.colours))
        (folder / "collision.png").write_bytes(figure.result())
    return table.to_dict("records")
