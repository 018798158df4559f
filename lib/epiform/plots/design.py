"""A designed stencil: as a figure, and at scale for cutting."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageColor

from epiform.plots import style
from epiform.plots.collisions import Colours, draw_borders, tissue_colours

if TYPE_CHECKING:
    from epiform.studies.collisions.design import Design


def draw_labels(ax: Axes, labels: NDArray, pixel_size: float, colours: Colours = ()) -> None:
    """Draw a label image, centred on the origin, in mm."""
    inks = ["white", *tissue_colours(len(colours) or int(labels.max()), colours)]
    y, x = np.multiply(labels.shape, pixel_size / 2e3)
    shown: dict[str, Any] = {"vmin": 0, "vmax": len(inks), "interpolation_stage": "rgba"}
    ax.imshow(labels, ListedColormap(inks), extent=(-x, x, y, -y), **shown)
    ax.set(xlabel="x (mm)", ylabel="y (mm)")


@style.styled
def design_figure(design: Design, colours: Colours = ()) -> Figure:
    """Show the target, the stencil, and what grows from it, under the target's outline."""
    result, colours = design.prediction, colours or [None] * design.prediction.sizes["tissue"]
    fig, axes = style.figure(1, 3, sharex=True, sharey=True, height=2.9)
    grown = f"After {result.time.values[-1]:g} h: overlap {result.overlap.values.mean():.2f}"
    titles = {"target": "Target", "opening": "Stencil", "grown": grown}
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        draw_labels(ax, result[name].values, float(result.row[1] - result.row[0]), colours)
        draw_borders(ax, result.target)
        ax.set(title=title)
        ax.label_outer()
    return fig


def write_stencil(design: Design, folder: Path, colours: Colours = ()) -> None:
    """Write ``stencil.png``, on the target's pixels, and ``stencil.svg``. Both print at scale."""
    result = design.prediction
    inks, millimetres = tissue_colours(len(design.outlines), colours), result.pixel_size_um / 1e3
    while len(set(inks)) < len(inks):  # a repeated colour would be read back as one tissue
        inks = [
            to_hex(tuple(np.multiply(to_rgb(ink), 0.9))) if ink in inks[:n] else ink
            for n, ink in enumerate(inks)
        ]
    image = Image.fromarray(design.stencil)
    image.putpalette([level for ink in ("white", *inks) for level in ImageColor.getrgb(ink)])
    image.save(folder / "stencil.png", dpi=(25.4 / millimetres,) * 2)

    width, height = (f"{pixels * millimetres:.6g}" for pixels in image.size)
    canvas = {"width": f"{width}mm", "height": f"{height}mm", "viewBox": f"0 0 {width} {height}"}
    svg = ElementTree.Element("svg", canvas, xmlns="http://www.w3.org/2000/svg")
    densities = np.ravel(result.seeding_density)
    for name, density, ink, curves in zip(
        result.tissue.values, densities, inks, design.outlines, strict=True
    ):
        loops = (" ".join(f"{x:.4f},{y:.4f}" for x, y in curve / 1e3) for curve in curves)
        path = " ".join(f"M {loop} Z" for loop in loops)
        shape = {"d": path, "fill": ink, "fill-rule": "evenodd"}
        title = ElementTree.SubElement(ElementTree.SubElement(svg, "path", shape), "title")
        title.text = f"{name}: seed at {density:g} cells/mm²"
    ElementTree.ElementTree(svg).write(folder / "stencil.svg", "utf-8", xml_declaration=True)
