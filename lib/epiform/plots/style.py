"""One look for every figure, in the colours of `epiform.plots.palette`."""

import io
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from epiform.plots.palette import *  # noqa: F403 (a figure needs only `style`)
from epiform.plots.palette import BLACK, SERIES

DATA = BLACK  # observations, measured or synthetic
TRUTH = BLACK  # a known true value, dashed

DENSITY_MAP = "magma_r"
ORDERED_MAP = "viridis"  # curves ordered by time or by a parameter; other heat maps
SIGNED_MAP = "RdBu_r"  # velocities and residuals

TIME = "time (h)"
DENSITY = "density (cells/mm²)"

WIDTH = 7.6  # inches: at this width a figure's text matches the page's
LOOK: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place spares a layout pass
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": mpl.cycler(color=SERIES),  # type: ignore[attr-defined]
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.markersize": 4,
    "figure.facecolor": "white",
}
styled = mpl.rc_context(LOOK)  # a decorator, so that the caller's own figures keep their look


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook without pyplot, so it never leaks."""

    @styled
    def draw(self, renderer: Any) -> None:
        """Draw, and make any ticks that are still lacking, in our look."""
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)


@styled
def figure(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float | None = None,
    width: float = WIDTH,
    quick: bool = False,
    **options: Any,
) -> tuple[Figure, Any]:
    """Return a figure and its axes; `options` go to `Figure.subplots`.

    `quick` sets fixed margins, which halves the drawing time and keeps the frames of a widget
    from jumping. Change them with `Figure.subplots_adjust`.
    """
    height = height or min(3.4, 0.5 + width / columns) * rows**0.85
    fig = Picture(
        (width, height), dpi=100 if quick else 130, layout=None if quick else "constrained"
    )
    if quick:
        left, bottom = 0.7 / width, 0.52 / height
        fig.subplots_adjust(left, bottom, 1 - 0.15 / width, 1 - 0.32 / height, 0.36, 0.45)
    return fig, fig.subplots(rows, columns, **options)


def ordered(count: int) -> NDArray[np.float64]:
    """Return colours for curves in order, short of the yellow that would vanish on white."""
    return mpl.colormaps[ORDERED_MAP](np.linspace(0, 0.85, count))


def pixels(fig: Figure) -> NDArray[np.uint8]:
    """Draw a figure to an RGB array of shape (rows, columns, 3)."""
    canvas = FigureCanvasAgg(fig)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def png(fig: Figure) -> bytes:
    """Draw a figure to the bytes of a PNG file."""
    buffer = io.BytesIO()
    fig.savefig(buffer, format="png")
    return buffer.getvalue()


def digits(value: float, count: int = 3, thousands: str = "") -> str:
    """Write a number to `count` significant digits, as 5320 rather than 5.32e+03."""
    return f"{float(f'{value:.{count}g}'):{thousands}g}"
