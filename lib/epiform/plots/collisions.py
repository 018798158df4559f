"""Maps, cross-sections and movies of the collisions that `collide` returns.

Only the figures load matplotlib, so that a command can make its movie without waiting for it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from epiform.plots import palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Colours = Sequence[str | None]
MOVIE_SIZE = 480  # pixels along the longer side


def tissue_colours(count: int, own: Colours = ()) -> list[str]:
    """Return a colour for each tissue: the stencil's `own`, if every tissue has its own."""
    if len(own) == len({colour for colour in own if colour not in (None, "#ffffff")}) == count:
        return [str(colour) for colour in own]
    return [palette.SERIES[index % 7] for index in range(count)]  # not grey, which marks mixing


def paint(result: xr.Dataset, frame: int = -1, colours: Colours = ()) -> NDArray[np.uint8]:
    """Colour a frame: hue for the tissue, strength for the density, and shade for mixing."""
    inks = ["white", *tissue_colours(result.sizes["tissue"], colours)]
    hue = np.array([ImageColor.getrgb(ink) for ink in inks], np.float32) / 255
    hue = hue[result.labels.values[frame]]
    hue *= np.maximum(result.purity.values[frame, ..., None] * np.float32(0.014) - 0.4, 0.3)
    strength = 0.12 + 0.88 * result.total.values[frame] / result.attrs["peak"]
    strength *= result.labels.values[frame] > 0
    return (255.5 - 255 * strength[..., None] * (1 - hue)).astype(np.uint8)


def occupied(result: xr.Dataset) -> xr.Dataset:
    """Crop a collision to the ground that its tissues ever hold, with a small margin."""
    maps = {("y", "x"): result.labels.values.any(0)}
    outlines = [result[name].values for name in ("grown", "band", "observed") if name in result]
    maps |= {("row", "column"): np.any(outlines, axis=0)} if outlines else {}
    spans = {}
    for names, held in maps.items():
        for name, at in zip(names, (np.flatnonzero(held.any(k)) for k in (1, 0)), strict=True):
            spans[name] = slice(max(at[0] - 5, 0), at[-1] + 6) if len(at) else slice(None)
    return result.isel(spans)


def draw_tissues(
    ax: Axes, result: xr.Dataset, frame: int = -1, colours: Colours = (), seeds: bool = False
) -> None:
    """Draw a frame, in mm, as the stencil lay. With `seeds`, outline the stencil's openings."""
    x, y, half = result.x.values / 1e3, result.y.values / 1e3, result.attrs["spacing_um"] / 2e3
    extent = (x[0] - half, x[-1] + half, y[-1] + half, y[0] - half)
    ax.imshow(paint(result, frame, colours), extent=extent)
    if seeds:
        level = np.min(result.attrs["seeding_density"]) / 2
        ax.contour(x, y, result.total.values[0], [level], colors="white", linewidths=0.7)
    ax.set(xlabel="x (mm)", ylabel="y (mm)")


def draw_borders(ax: Axes, labels: xr.DataArray, **look: Any) -> None:
    """Outline each tissue of labels on (row, column), in mm."""
    look = {"colors": palette.BLACK, "linewidths": 0.6, **look}
    for label in range(1, int(labels.max()) + 1):
        ax.contour(labels.column / 1e3, labels.row / 1e3, labels == label, [0.5], **look)


def collision_figure(result: xr.Dataset, colours: Colours = ()) -> Figure:
    """Show the stencil as it was read, the tissues at the end, and their total density."""
    from epiform.plots.style import styled

    return styled(_collision_figure)(occupied(result), colours)


def _collision_figure(result: xr.Dataset, colours: Colours) -> Figure:
    from epiform.plots import style

    fig, axes = style.figure(1, 3, sharex=True, sharey=True, quick=True, width=9.5, height=3.4)
    fig.subplots_adjust(right=0.89, wspace=0.08)
    draw_tissues(axes[0], result, 0, colours)
    draw_tissues(axes[1], result, -1, colours, seeds=True)
    extent = axes[1].images[0].get_extent()
    total = np.where(result.labels.values[-1], result.total.values[-1], np.nan)
    image = axes[2].imshow(total, extent=extent, cmap=style.DENSITY_MAP, vmin=0)
    if "grown" in result:
        x, y = result.column.values / 1e3, result.row.values / 1e3
        axes[1].set(xlim=x[[0, -1]], ylim=y[[-1, 0]])
    if "band" in result:
        axes[1].contourf(x, y, result.band, [0.5, 1.5], colors=palette.BLACK, alpha=0.35)
    if "observed" in result:
        draw_borders(axes[1], result.observed)
    fig.colorbar(image, cax=fig.add_axes((0.905, 0.2, 0.012, 0.65)), label=style.DENSITY)
    titles = ("Seeded", f"After {result.time.values[-1]:g} h", "All cells")
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel="x (mm)")
        ax.label_outer()
    return fig


def movie_frames(result: xr.Dataset, colours: Colours = ()) -> Iterator[NDArray[np.uint8]]:
    """Yield an RGB picture of each frame, with its time."""
    result = occupied(result)
    shape = np.array([result.sizes["x"], result.sizes["y"]])
    width, height = np.ceil(shape * MOVIE_SIZE / shape.max()).astype(int).tolist()
    stride = slice(None, None, max(shape.max() // MOVIE_SIZE, 1))
    result = result.isel(x=stride, y=stride)
    for frame, hours in enumerate(result.time.values):
        picture = Image.fromarray(paint(result, frame, colours))
        picture = picture.resize((width, height), Image.Resampling.BILINEAR)
        ImageDraw.Draw(picture).text((6, 4), f"{hours:.3g} h", palette.BLACK, font_size=16)
        yield np.asarray(picture)
