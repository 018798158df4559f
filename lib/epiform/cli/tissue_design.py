"""``epiform tissue design``: from a pattern to the stencil that grows into it."""

from argparse import ArgumentParser, Namespace

from epiform.cli import options
from epiform.cli.stencil_options import add_stencil_options, chosen, report
from epiform.errors import prefixed

HELP = "search for the stencil that grows into a target pattern"


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's options."""
    add = parser.add_argument
    add_stencil_options(parser, "TARGET", density="searched")
    for name, part in (("gap", "wall"), ("feature", "opening")):
        purpose = f"narrowest {part} (default: 200)"
        add(f"--min-{name}", type=float, default=200.0, metavar="UM", help=purpose)
    purpose = "relative deviation of D, r and K (default: that of --fit, or else 0.1)"
    add("--uncertainty", type=float, metavar="X", help=purpose)
    options.add_out(parser, "folder for the stencil and its prediction", default=lambda _: "design")


def run(args: Namespace) -> options.Report:
    """Read the target, search, and write the stencil."""
    import numpy as np
    import pandas as pd

    from epiform.io import store
    from epiform.plots.design import design_figure, write_stencil
    from epiform.studies.collisions.design import DRAWS, design, scatter

    (target, model, fit, assumed), rng = chosen(args), np.random.default_rng(args.seed)
    if fit and args.uncertainty is None:
        draws, doubt = fit.draw(DRAWS, rng), "the fit's uncertainty"
    else:
        spread = 0.1 if args.uncertainty is None else args.uncertainty
        draws, doubt = scatter(model, spread, rng), f"an assumed {spread:.0%} error in D, r and K"
    given = options.given(args, "hours", "density", "min_gap", "min_feature")
    with prefixed(f"Cannot design for {args.images[0]}."):
        found = design(target, model=model, draws=draws, **given)

    result = found.prediction
    low, high = np.quantile(result.overlap_draws, [0.025, 0.975], axis=0)
    table = pd.DataFrame({"name": target.names, "seeding_density": result.seeding_density})
    table = table.assign(overlap=result.overlap, low=low, high=high, cells=result.cells[-1])
    low, high = np.quantile(result.overlap_draws.mean("tissue"), [0.025, 0.975])
    overlap = {"estimate": table.overlap.mean(), "low": low, "high": high}
    assumed += [f"Walls are at least {args.min_gap:g} µm wide; openings, {args.min_feature:g} µm."]
    with store.writing(args.out, args.overwrite) as folder:
        folder.mkdir()
        write_stencil(found, folder, target.colours)
        written = table.rename(columns={"seeding_density": "density_per_mm2"})
        store.write_csv(written, folder / "tissues.csv")
        kept = result.assign_attrs(assumed="\n".join([*assumed, f"Draws allow for {doubt}."]))
        store.save(kept, folder / "prediction.nc", settings=result.attrs, seed=args.seed)
        design_figure(found, target.colours).savefig(folder / "design.png")

    lines = [
        f"Mean overlap after {args.hours:g} h: {overlap['estimate']:.3f}. With {doubt}, 95% of "
        f"{DRAWS} draws give {low:.3f} to {high:.3f}."
    ]
    for n, (name, density, own, *_) in enumerate(table.values, start=1):
        lines.append(f"  {n}. {name}: seed at {density:g} cells/mm², overlap {own:.3f}")
    warnings = list(fit.warnings if fit else ())
    if not found.reached:
        warnings.append(
            "The target was NOT reached: this is the best stencil found, and it fits tissue "
            f"{result.overlap.idxmin().item()} worst. Fewer --hours keep sharper corners, and a "
            "smaller --min-gap and --min-feature allow finer patterns."
        )
    if loose := found.islands:
        warnings.append(f"{loose} piece(s) of the stencil lie loose in an opening: fit them last.")
    data = {"reached": found.reached, "overlap": overlap, "tissues": table.to_dict("records")}
    return report(lines, data, assumed, warnings, args.out)
