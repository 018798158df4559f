"""`epiform kidney measure`: area, branch points and tips in every frame of a movie."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from epiform.cli.image_options import add_image_arguments, image_options
from epiform.cli.options import Report, add_out, given

HELP = "measure an explant's area, branch points and tips in every frame"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    forms = "a TIFF stack, GIF or MP4; numbered TIFF, PNG or JPEG files; or their folder"
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help=forms)
    purpose = "how far a branch must protrude, in radii of its junction (default: 0.5)"
    parser.add_argument("--pruning", type=float, metavar="X", help=purpose)
    purpose = "folder for overlay, CSV and NetCDF (default: IMAGE-measured)"
    add_out(parser, purpose, default=lambda args: f"{args.images[0].resolve().stem}-measured")
    add_image_arguments(parser)


def run(args: Namespace) -> Report:
    """Measure the movie, and write its overlay and tables."""
    from epiform.io import store
    from epiform.plots.overlay import OverlaySheets
    from epiform.studies.kidney.measurement import measure

    options = image_options(args) | given(args, "pruning")
    out = args.out
    with store.writing(out, args.overwrite, optional=("overlay*.png",)) as scratch:
        scratch.mkdir()
        sheets = OverlaySheets(scratch)
        result = measure(args.images, watch=sheets.add, **options)
        sheets.flush()
        table = result.to_dataframe().reset_index()[["frame", "time_h", *map(str, result)]]
        store.write_csv(table, scratch / "measurements.csv")
        settings = {"images": [path.name for path in args.images], **options}
        store.save(result, scratch / "measurements.nc", settings=settings, seed=None)

    assumed, warnings = result.assumed.splitlines(), result.warnings.splitlines()
    area = "area_um2" if table.area_um2.notna().all() else "area_pixels"
    shown = table[["frame", "time_h", area, "relative_area", "branch_points", "tips", "loops"]]
    shown = shown.round({area: 0}).round(3).dropna(axis="columns", how="all").convert_dtypes()
    lines = [
        shown.to_string(index=False, max_rows=12),
        f"Check the segmentation in {out / 'overlay.png'}; the full table is beside it.",
    ]
    data = {"frames": table.to_dict("records"), "overlay": out / "overlay.png"}
    return Report.noting(lines, data, assumed, warnings)
