"""The stencil and the model, as ``tissue collide`` and ``tissue design`` both take them."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from epiform.cli import options
from epiform.cli.options import Report, add_seed, numbers
from epiform.errors import InputError
from epiform.tissue.laws import COLLIDING, LAWS

if TYPE_CHECKING:
    from epiform.io.stencils import Stencil
    from epiform.studies.tissue.saved import SavedFit
    from epiform.tissue.models import Model

_PARAMETERS = {p.symbol: p for name in COLLIDING for p in LAWS[name].parameters}


def add_stencil_options(parser: ArgumentParser, metavar: str, density: str) -> None:
    """Add the images and how to read them, the model and its parameters, and ``--seed``."""
    add = parser.add_argument
    forms = "an image for each tissue, or one label or colour image"
    add("images", type=Path, nargs="+", metavar=metavar, help=forms)
    add("--hours", type=float, required=True, metavar="H", help="after the stencil is lifted")
    add("--pixel-size", type=float, metavar="UM", help="needed unless the file records it")
    add("--polarity", choices=("bright", "dark"), help="of tissue (default: unlike the border)")
    add_seed(parser)
    add = parser.add_argument_group(
        "the model",
        "Give one value, or one for each tissue. Defaults are those of Falcó et al. "
        "For porous-fisher, D is in µm²/h per cell/mm².",
    ).add_argument
    add("--model", choices=COLLIDING, help="(default: porous-fisher)")
    purposes = {s: f"in {p.unit}" if p.unit else "of the power law" for s, p in _PARAMETERS.items()}
    purposes["density"] = f"at seeding, in cells/mm² (default: {density})"
    for name, purpose in purposes.items():
        add(f"--{name}", type=numbers, metavar="X[,X...]", help=purpose)
    add("--fit", type=Path, metavar="DIR", help="a fit, in place of --model and its parameters")


def chosen(args: Namespace) -> tuple[Stencil, Model, SavedFit | None, list[str]]:
    """Return the stencil, with its pixel size; the model; any saved fit; and what was assumed."""
    from epiform.io.stencils import read_stencil

    model, fit, description = _model(args)
    stencil = read_stencil(args.images, polarity=args.polarity)
    if args.pixel_size is stencil.pixel_size_um is None:
        raise InputError(f"{args.images[0]} records no scale: give --pixel-size, in µm.")
    pixel_size = stencil.scale(args.pixel_size)
    height, width = (pixels * pixel_size / 1e3 for pixels in stencil.shape)
    size = f"The image measures {width:.4g} x {height:.4g} mm, at {pixel_size:g} µm a pixel."
    notes = [*stencil.notes, size, description]
    return replace(stencil, pixel_size_um=pixel_size), model, fit, notes


def report(lines: list[str], data: dict, assumed: list[str], warnings: list, out: Path) -> Report:
    """Put a command's result between what it assumed and what it warns of."""
    text = [*assumed, *lines, *(f"Warning: {warning}" for warning in warnings), f"Wrote {out}."]
    return Report("\n".join(text), data | {"assumed": assumed, "warnings": warnings, "out": out})


def _model(args: Namespace) -> tuple[Model, SavedFit | None, str]:
    """Return the model that the options name, any saved fit, and a line that describes them."""
    import numpy as np

    from epiform.studies.tissue.published import POROUS_FISHER, PUBLISHED
    from epiform.studies.tissue.saved import load_fit
    from epiform.tissue.models import Model

    given = options.given(args, *_PARAMETERS)
    fit = load_fit(args.fit) if args.fit else None
    if fit:
        model, source = fit.model, f"from {args.fit}"
        if given or args.model not in (None, model.name):
            raise InputError(
                f"{args.fit} is a {model.name} fit and sets every parameter: "
                "give either --fit, or --model with --D, --r and --K."
            )
    else:
        law = LAWS[args.model or POROUS_FISHER.name]
        packed = POROUS_FISHER.symbols | {"D": POROUS_FISHER.packed_diffusivity}
        published = PUBLISHED[law.name].symbols if law.name in PUBLISHED else packed
        if missing := set(law.symbols) - {*published, *given}:
            raise InputError(f"{law} has no published {min(missing)}: give --{min(missing)}.")
        model = Model.from_symbols(law, **(published | given))
        assumed = ", ".join(symbol for symbol in published if symbol not in given)
        source = f"{assumed} as published for MDCK cells" if assumed else "as given"
        model.table(model.tissues)  # refuses lists of unequal length
        if np.max(model.packed_diffusivity) > max(1e6, np.max(model.diffusion)):
            raise InputError(
                f"D times K is {np.max(model.packed_diffusivity):.3g} µm²/h, far above any "
                f"tissue's. For {law} give --D in {law['D'].unit} (about 1), or another --model."
            )
    values = ", ".join(
        f"{symbol} = {'/'.join(f'{v:.4g}' for v in np.ravel(value))}"
        for symbol, value in model.symbols.items()
    )
    return model, fit, f"Model: {model.name}, {values} ({source})."
