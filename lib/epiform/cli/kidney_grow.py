"""`epiform kidney grow`: run the automaton, and write its movie."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from epiform.cli.image_options import add_image_arguments, image_options
from epiform.cli.options import Report, add_out, add_seed, add_workers, executor, given, whole
from epiform.errors import InputError

HELP = "grow an explant with the cellular automaton"

_PRESET = "reference (default), or matched: the shapes that the paper describes, at any angle"
_SITE = "µm a site (default: 5)"
_NUMBERS = {
    "c1": "a division happens with probability Phi(c1 + c2 g)",
    "c2": "the steepness of that switch",
    "p_move": "the probability of moving rather than trying to divide",
    "beta_move": "the strength of chemotaxis",
    "beta_division": "the strength of anisotropic division",
    "uptake": "the uptake of GDNF per site",
    "p_constant": "the probability of a division with --no-stimulated",
}
_SWITCHES = {
    "stimulated": "division depends on GDNF",
    "chemotaxis": "moves favour GDNF",
    "anisotropic": "daughters favour GDNF",
    "attached": "no move may leave a cell alone",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("--preset", choices=["reference", "matched"], default="reference", help=_PRESET)
    add("--initial", type=Path, metavar="IMAGE", help="start from its first frame, centred")
    add("--replicates", type=whole, default=1, metavar="N", help="runs to make (default: 1)")
    add("--size", type=whole, default=401, metavar="N", help="sites a side (default: 401)")
    add("--site-size", dest="site_um", type=float, default=5.0, metavar="UM", help=_SITE)
    add("--every", type=whole, default=1, metavar="N", help="steps between frames (default: 1)")
    add_out(parser, "write the first replicate's movie here", "MOVIE.tif")
    add_seed(parser)
    add_workers(parser)
    add = parser.add_argument_group("changes to the preset").add_argument
    add("--steps", type=whole, metavar="N", help="steps to take")
    add("--steps-per-hour", type=float, metavar="X", help="steps in an hour")
    for name, purpose in _NUMBERS.items():
        add(f"--{name.replace('_', '-')}", type=float, metavar="X", help=purpose)
    for name, purpose in _SWITCHES.items():
        add(f"--{name}", action=BooleanOptionalAction, help=purpose)
    add_image_arguments(parser)


def run(args: Namespace) -> Report:
    """Grow the replicates, and report their cells and any that reached the edge."""
    from epiform.io import store
    from epiform.io.export import write_movie
    from epiform.kidney.presets import PRESETS
    from epiform.studies.kidney.growth import grow, read_initial

    if args.out and (args.out.suffix.lower() not in (".tif", ".tiff") or args.out.is_dir()):
        raise InputError(f"{args.out}: the movie is a TIFF file, so give --out a name in .tif.")
    names = *_NUMBERS, *_SWITCHES, "preset", "steps", "steps_per_hour", "site_um", "replicates"
    chosen = given(args, *names, "seed", "workers")
    chosen["every"] = args.every if args.out else None
    preset, size, site = PRESETS[args.preset], args.size, args.site_um
    if args.initial is None:
        initial, notes = preset.initial(size), [f"the {args.preset} bud, a synthetic ellipse"]
    else:
        initial, notes = read_initial(args.initial, size=size, site_um=site, **image_options(args))
    with executor(args) as cluster:
        result = grow(initial=initial, executor=cluster, **chosen)
    if args.out:
        with store.writing(args.out, args.overwrite) as scratch:
            write_movie(scratch, result["mask"], times_h=result.time_h, pixel_size_um=site)

    rules, steps = json.loads(result.settings), result.sizes["step"] - 1
    site, rate = rules.pop("site_um"), rules.pop("steps_per_hour")
    cells, edges = result.cells.to_numpy(), result.edge_step.to_series()
    notes.append(f"{size} x {size} sites of {site:g} µm, and {rate:g} steps an hour")
    warnings = []
    if edges.count():
        warnings.append(
            f"{edges.count()} of {len(edges)} runs reached the edge of the lattice, the first at "
            f"step {edges.min():.0f}, which confined them: give a larger --size or fewer --steps"
        )
    last = cells[:, -1]
    spread = f" ± {last.std(ddof=1):.0f} (mean ± sd of {len(last)})" if len(last) > 1 else ""
    lines = [
        f"{cells[0, 0]} cells grew to {last.mean():.0f}{spread} "
        f"in {steps} steps ({steps / rate:g} h).",
        f"Rules: {', '.join(f'{name} = {value}' for name, value in rules.items())}.",
    ]
    if args.out:
        lines.append(f"The first replicate's movie is {args.out}.")
    replicates = [
        {"cells": counts, "edge_step": int(edge) if edge >= 0 else None}
        for counts, edge in zip(cells, edges, strict=True)
    ]
    return Report.noting(lines, {"replicates": replicates, "rules": rules}, notes, warnings)
