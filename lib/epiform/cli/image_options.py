"""The options that say how to read a movie, shared by the ``kidney`` commands."""

from argparse import ArgumentParser, Namespace
from typing import Any

from epiform.cli.options import given, numbers, whole

_IMAGE_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "pixel_size": (float, "UM", "µm a pixel (default: what the file records)"),
    "times": (numbers, "H,H,...", "each frame's time in hours (default: what the file records)"),
    "interval": (float, "H", "hours between frames, in place of --times"),
    "channel": (whole, "N", "the channel that shows the tissue, from 1"),
    "position": (whole, "N", "the stage position, from 1, in a file that holds several"),
    "polarity": (str, "bright|dark", "the tissue's shade (default: the border is background)"),
    "threshold": (float, "X", "a micrograph's cut, from 0, ground, to 1, tissue (default: 0.5)"),
    "label": (whole, "N", "keep this value of a label image (default: every label)"),
}


def add_image_arguments(parser: ArgumentParser) -> None:
    """Add the options that say how to read a movie."""
    group = parser.add_argument_group("reading images")
    for name, (kind, metavar, purpose) in _IMAGE_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=purpose)


def image_options(args: Namespace) -> dict[str, Any]:
    """Return those options as the keywords of `epiform.io.movies.read_movie`."""
    return given(args, *_IMAGE_OPTIONS)
