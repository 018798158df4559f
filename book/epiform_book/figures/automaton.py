"""Pictures of the automaton: its cells, their GDNF field, and the switch between them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from scipy import ndimage

from epiform.kidney.automaton import Growth, Rules
from epiform.kidney.morphometry import Shape, morphometry
from epiform.kidney.shapes import SITE_UM
from epiform.plots import style
from epiform.plots.morphometry import draw_skeleton
from epiform_book import legend
from epiform_book.kidney.region import WINDOW
from epiform_book.kidney.uptake import disc_edge_level, lattice_edge_level

GDNF = "GDNF level $g$"


def reach_of(*runs: Growth) -> int:
    """Return the sites to show on each side of the centre, so as to hold all these runs."""
    centre = np.array(runs[0].masks.shape[1:]) // 2
    furthest = max(abs(np.argwhere(run.masks.any(axis=0)) - centre).max() for run in runs)
    return int(min(max(furthest + 4, 80), centre.min()))


def draw_explant(
    ax: Axes,
    growth: Growth,
    frame: int = -1,
    *,
    cells: bool = True,
    threshold: float | None = None,
    reach: int = 80,
) -> AxesImage:
    """Show the centre of one frame: cells in white over their field, in the lattice's sites.

    With a `threshold`, also draw the contour at that level, outside which cells divide.
    """
    assert growth.fields is not None
    row, column = (side // 2 for side in growth.masks.shape[1:])
    window = np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]
    field, edge = growth.fields[frame][window], reach + 0.5
    image = ax.imshow(
        np.ma.array(field, mask=growth.masks[frame][window] & cells),  # the page shows through
        legend.GDNF_MAP,
        clim=(0, 1),
        extent=(column - edge, column + edge, row + edge, row - edge),
        interpolation_stage="rgba",
    )
    if threshold is not None and field.min() < threshold < field.max():
        sites = np.arange(-reach, reach + 1)
        ax.contour(
            column + sites, row + sites, field, [threshold], colors=style.VERMILION, linewidths=1.2
        )
    ax.set(xticks=[], yticks=[], frame_on=False)
    return image


def draw_measured(ax: Axes, mask: np.ndarray) -> Shape:
    """Add the skeleton to a `draw_explant` panel, and dim the cells that its bulk leaves out."""
    shape, cells = morphometry(mask), np.argwhere(mask)
    places = (cells - shape.origin).T / shape.spacing
    loose = cells[~ndimage.map_coordinates(ndimage.binary_dilation(shape.bulk), places, order=0)]
    veil = np.zeros((*mask.shape, 4), np.uint8)
    veil[*loose.T] = 20, 45, 90, 170
    ax.set_autoscale_on(False)
    ax.imshow(veil, interpolation_stage="rgba")
    draw_skeleton(ax, shape)
    return shape


def scale_bar(ax: Axes, length_um: int = 200) -> None:
    """Draw a scale bar in the corner of a `draw_explant` panel."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    x, y = left + 0.05 * (right - left), bottom + 0.05 * (top - bottom)
    ax.plot([x, x + length_um / SITE_UM], [y, y], color="white", scalex=False, scaley=False)
    ax.annotate(
        f"{length_um} µm", (x, y), (0, 3), textcoords="offset points", color="white", size=7
    )


def draw_switch(ax: Axes, rules: Rules) -> None:
    """Plot the probability that a proposed division happens, Eq. 6."""
    level = np.linspace(0, 1, 500)
    ax.plot(level, rules.division_probability(level), color=style.VERMILION)
    ax.set(xlim=(0, 1), ylim=(-0.05, 1.05), xticks=[0, 0.5, 1], yticks=[0, 1])


def gallery(
    rows: Sequence[Sequence[Growth]],
    titles: Sequence[str],
    labels: Sequence[str] = (),
    *,
    skeletons: bool = False,
) -> Figure:
    """Draw the last frames of a table of runs, with titles from its first panel and row labels."""
    side, runs = (style.WIDTH - 0.8) / len(rows[0]), [run for row in rows for run in row]
    height, reach = side * len(rows) + 0.25 * len(titles) / len(rows[0]), reach_of(*runs)
    fig, axes = style.figure(len(rows), len(rows[0]), height=height, squeeze=False)
    for ax, growth in zip(axes.flat, runs, strict=True):
        image = draw_explant(ax, growth, reach=reach)
        if skeletons:
            draw_measured(ax, growth.masks[-1])
    for ax, title in zip(axes.flat, titles, strict=False):
        ax.set_title(title)
    for ax, label in zip(axes[:, 0], labels, strict=False):
        ax.set_ylabel(label)
    scale_bar(axes[-1, 0])
    fig.colorbar(image, ax=axes, label=GDNF, shrink=min(1, 2.5 / height), pad=0.01)
    return fig


def time_series(growth: Growth, threshold: float, steps_per_hour: float) -> Figure:
    """Draw cells above and their field below, as in the paper's Fig. 2, and its window."""
    fig, axes = style.figure(2, len(growth.steps), height=2 * 6.8 / len(growth.steps) + 0.25)
    reach, corner = reach_of(growth), (growth.masks.shape[1] - 1 - WINDOW) / 2
    for frame, (above, below) in enumerate(axes.T):
        draw_explant(above, growth, frame, threshold=threshold, reach=reach)
        image = draw_explant(below, growth, frame, cells=False, threshold=threshold, reach=reach)
        step = growth.steps[frame]
        above.set_title(f"{step / steps_per_hour:g} h, {growth.cells[step]:,} cells")
        above.add_patch(Rectangle((corner, corner), WINDOW, WINDOW, fill=False, ec="w", ls=":"))
    scale_bar(axes[1, 0])
    fig.colorbar(image, ax=axes, label=GDNF, pad=0.01)
    return fig


def readings(uptakes: Mapping[str, float], runs: Sequence[Growth], threshold: float) -> Figure:
    """Draw GDNF at the edge of a disc under each named uptake, beside a run under each."""
    widths = [1.6] + [1] * len(runs)
    fig, (curves, *panels) = style.figure(1, len(widths), height=2.3, width_ratios=widths)
    radii, marks = np.linspace(3, 180, 100), range(10, 180, 40)
    for ax, (name, uptake), run in zip(panels, uptakes.items(), runs, strict=True):
        (line,) = curves.plot(radii, disc_edge_level(radii, uptake))
        levels, colour = [lattice_edge_level(mark, uptake) for mark in marks], line.get_color()
        curves.plot(marks, levels, "o", color=colour, markersize=3.5)
        image = draw_explant(ax, run, threshold=threshold, reach=reach_of(*runs))
        ax.set_title(f"{name}\n$k$ = {uptake:.2g}", color=colour)
    curves.axhline(threshold, color=style.BLACK, linewidth=1, linestyle="--", label="threshold")
    curves.set(xlabel="radius of a disc (sites)", ylabel="$g$ at its edge", ylim=(0, 1))
    curves.legend(loc="upper center")
    scale_bar(panels[0])
    fig.colorbar(image, ax=panels, label=GDNF, shrink=0.7, pad=0.02)
    return fig
