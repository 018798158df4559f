"""The measured collisions of Heinrich et al. (2022): the models beside the distance transform."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, distance_transform_edt

from epiform.io.datasets import measured_path
from epiform.io.movies import read_movie
from epiform.io.stencils import Stencil, read_stencil
from epiform.plots import style
from epiform.plots.collisions import collision_figure, draw_borders, draw_tissues
from epiform.plots.design import draw_labels
from epiform.studies.collisions.collide import collide
from epiform.studies.collisions.outlines import sampled, scores
from epiform.studies.tissue.published import POROUS_FISHER, PUBLISHED
from epiform.tissue.measure import overlap
from epiform.tissue.models import Model
from epiform_book.collisions.measures import mixed_share
from epiform_book.exhibit import Exhibit
from epiform_book.published import MEASURED_FRONT_SPEED
from epiform_book.tissue.exact import front_speed
from epiform_book.tissue.heinrich import default_fit

PIXEL = 14.6  # µm, in the circle-rectangle movie
GRID: dict[str, Any] = {"pixel_size": PIXEL, "spacing": 2 * PIXEL}
LINES = {"MCF10A": 40.0, "MCF7": 7.0}  # each cell line's measured front speed, in µm/h
DRAWS = 39
TRANSFORM = "distance transform"
_ERRORS = ("boundary_error_um", "edge_error_um")
_D, _R, _K = POROUS_FISHER.symbols.values()
_PACE = np.array([*LINES.values()]) / front_speed(POROUS_FISHER)
_LINES = Model("porous-fisher", _D * _PACE, _R * _PACE, _K)


def arrival(labels: NDArray, pixel_size: float, speeds: list[float]) -> tuple[NDArray, NDArray]:
    """Return the first tissue to reach each pixel, and when, if each edge keeps its speed."""
    hours = [distance_transform_edt(labels != n) * pixel_size / u for n, u in enumerate(speeds, 1)]
    return np.argmin(hours, axis=0).astype(np.uint8) + 1, np.min(hours, axis=0)


def _stencil(*names: str) -> Stencil:
    return read_stencil([measured_path(f"heinrich2022/{name}.tif") for name in names])


@cache
def _circle_rectangle() -> tuple[Stencil, NDArray[np.uint8]]:
    """Return the initial masks, and the authors' labels of the four later frames."""
    paths = (measured_path(f"heinrich2022/expectedOutput_c{dye}_mask.tif") for dye in (2, 3))
    circle, rectangle = (np.array([*read_movie(path).masks()])[1:] for path in paths)
    return _stencil("H2xy02Circ", "H2xy02Rect"), np.where(circle, 1, 2 * rectangle).astype("u1")


def _equal_area_hours(model: Model) -> NDArray[np.float64]:
    """Return when the initial masks cover as much ground as each frame, whose time is lost."""
    stencil, frames = _circle_rectangle()
    course = collide(stencil, model=model, hours=100, frames=25, **GRID).area_um2.sum("tissue")
    return np.interp((frames > 0).sum((1, 2)) * PIXEL**2, course, course.time, right=np.nan)


def predictions(models: dict[str, Model]) -> dict[str, list[xr.Dataset]]:
    """Return each model's collision, and the transform's, at each frame and scored against it."""
    stencil, frames = _circle_rectangle()
    found: dict[str, list[xr.Dataset]] = {name: [] for name in (*models, TRANSFORM)}
    for name, model in models.items():
        for hours, frame in zip(_equal_area_hours(model), frames, strict=True):
            found[name].append(collide(stencil, model=model, hours=hours, observed=frame, **GRID))
    owner, wait = arrival(stencil.labels(), PIXEL, [MEASURED_FRONT_SPEED] * 2)
    for like, frame in zip(found[name], frames, strict=True):
        hours = np.quantile(wait, (frame > 0).mean())
        grown = sampled(owner * (wait <= hours), PIXEL, like.column.values, like.row.values)
        result = like.drop_dims("draw").assign(grown=(like.grown.dims, grown), time=[0, hours])
        found[TRANSFORM].append(result.assign(scores(result, frame, 2, [])))
    return found


def _footprints(models: dict[str, Model] | None = None) -> tuple[Figure, dict[str, Any]]:
    """The measured circle-rectangle collision, under the outlines of two predictors."""
    found = predictions(models or {model.law.label: model for model in PUBLISHED.values()})
    *_, ours, _ = found
    fig, axes = style.figure(1, 4, height=3.2, sharex=True, sharey=True)
    for index, (ax, frame) in enumerate(zip(axes, _circle_rectangle()[1], strict=True)):
        draw_labels(ax, frame, PIXEL)
        ax.images[0].set_alpha(0.4)
        for name, colour, dashes in ((ours, style.VERMILION, "-"), (TRANSFORM, style.BLACK, ":")):
            draw_borders(ax, found[name][index].grown, colors=colour, linestyles=dashes)
            ax.plot([], [], dashes, color=colour, label=None if index else name)
        ax.set(title=f"Frame {index + 1}", xlim=(-3.3, 3), ylim=(4.2, -4))
        ax.label_outer()
    fig.legend(loc="outside lower center", ncols=2)
    rows = [
        [index, name, *map(float, (r.time[-1], r.overlap.mean(), *(r[e] for e in _ERRORS)))]
        for name, results in found.items()
        for index, r in enumerate(results, start=1)
    ]
    one, other = (found[name][-1].grown.values for name in (ours, TRANSFORM))
    return fig, {"scores": rows, "between": overlap(one, other, 2).mean()}


def _band() -> tuple[Figure, dict[str, Any]]:
    """The band of outlines that our fit to the discs gives for the measured collision."""
    (stencil, frames), fit = _circle_rectangle(), default_fit("porous-fisher")
    hours = round(_equal_area_hours(fit.model)[-1], 1)
    result = collide(stencil, fit=fit, draws=DRAWS, hours=hours, observed=frames[-1], **GRID)
    held = {line: round(result[f"{line}_in_band"].item(), 2) for line in ("boundary", "edge")}
    return collision_figure(result), held


def _engulfment(model: Model = _LINES) -> tuple[Figure, dict[str, Any]]:
    """A fast cell line flows round a slow one, by the model and by the distance transform."""
    stencil, size = _stencil(*(f"Mask{line}" for line in LINES)), 3.65
    options: dict[str, Any] = {"hours": 96, "frames": 16, "spacing": 30, "walls": True}
    result = collide(stencil, pixel_size=size, model=model, **options)
    labels = [stencil.labels()[1::2, 1::2]]
    for hours in np.diff(result.time):
        owner, wait = arrival(labels[-1], 2 * size, [*LINES.values()])
        labels.append(owner * (wait <= hours))
    fig, axes = style.figure(2, 4, height=2.6, sharex=True, sharey=True)
    for (top, bottom), frame in zip(axes.T, (0, 6, 11, 16), strict=True):
        draw_labels(top, labels[frame], 2 * size)
        draw_tissues(bottom, result, frame)
        top.set(title=f"{result.time.values[frame]:g} h", ylabel="Transform\ny (mm)")
        bottom.set_ylabel(f"{model.law.label}\ny (mm)")
        top.label_outer()
        bottom.label_outer()
    enclosed = {}
    for name, movie in {"model": result.labels.values, "transform": labels}.items():
        shut = [not (binary_dilation(frame == 2) & (frame == 0)).any() for frame in movie]
        enclosed[name] = result.time.values[shut].min(initial=np.inf)
    slow = {"model": result.area_um2.values[:, 1] / 1e6}
    slow["transform"] = np.equal(labels, 2).sum((1, 2)) * (2 * size / 1e3) ** 2
    mixed = mixed_share(result.density.values)
    return fig, {"enclosed": enclosed, "slow_area_mm2": slow, "mixed": mixed}


FOOTPRINTS = Exhibit("tissue_real_footprints", ("heinrich2022",), _footprints)
BAND = Exhibit("tissue_real_boundary", ("heinrich2020", "heinrich2022"), _band)
ENGULFMENT = Exhibit("tissue_real_engulfment", ("heinrich2022",), _engulfment)
