"""Morphometry, images and stencils."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import skan
import tifffile
from harness import Row, command, function, timed, versus, widget
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import measure, morphology

from epiform.io.export import write_gif, write_movie
from epiform.io.segmentation import segment
from epiform.io.stencils import read_stencil
from epiform.kidney.automaton import Rules, simulate
from epiform.kidney.morphometry import PRUNING, morphometry
from epiform.kidney.shapes import initial_shape
from epiform.kidney.skeleton import merge_junctions
from epiform.paths import example
from epiform.studies.kidney import measurement
from epiform_book.kidney.micrographs import micrograph
from epiform_book.kidney.trees import draw_tree, roughen
from epiform_book.widgets.segmentation import segmentation_explorer


def with_skan(mask: np.ndarray) -> tuple[int, int]:
    """The same clean-up and pruning from library calls, cropped first and with no DataFrame."""
    sigma = np.sqrt(np.count_nonzero(mask)) / 32
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    cropped = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], int(2 * sigma) + 1)
    density = ndimage.gaussian_filter(cropped.astype(np.float32), sigma)
    pieces = measure.label(density > density.max() / 2)
    bulk = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    bulk = morphology.remove_small_holes(bulk, max_size=int(4 * np.pi * sigma**2))
    depth = ndimage.distance_transform_edt(bulk)
    graph = skan.Skeleton(morphology.skeletonize(bulk))
    while True:
        points, degrees = graph.coordinates, graph.degrees
        radii = depth[tuple(points.T)] - 0.5
        ends = graph.paths.indices[[graph.paths.indptr[:-1], graph.paths.indptr[1:] - 1]]
        tip, foot = np.where(degrees[ends[0]] == 1, ends, ends[::-1])
        reach = (np.hypot(*(points[tip] - points[foot]).T) + radii[tip]) / radii[foot] - 1
        weak = np.flatnonzero((degrees[tip] == 1) & (degrees[foot] > 2) & (reach < PRUNING))
        if not len(weak):
            forks = merge_junctions(points[degrees > 2] * 1.0, np.median(radii))
            return len(forks), int((degrees == 1).sum())
        weak = weak[np.argsort(reach[weak])]  # the weakest at every junction goes at once
        graph = graph.prune_paths(weak[np.unique(foot[weak], return_index=True)[1]])


def ours(mask: np.ndarray) -> tuple[int, int]:
    shape = morphometry(mask)
    return shape.branch_points, shape.tips


def morphometry_rows(rng: np.random.Generator) -> Iterator[Row]:
    trees = [roughen(draw_tree(angle=angle), rng, pinholes=0.01) for angle in range(0, 100, 10)]
    explants = [simulate(Rules(), initial_shape(), 60, rng, keep=[60]).masks[0] for _ in range(10)]
    for name, masks in [("rough trees", trees), ("reference explants", explants)]:
        theirs, mine = (np.array(list(map(count, masks))) for count in (with_skan, ours))
        yield versus(
            f"Morphometry, 400 x 400: ten {name}",
            lambda masks=masks: list(map(ours, masks)),
            "scikit-image and skan, cropped, with the same clean-up",
            timed(lambda masks=masks: list(map(with_skan, masks))),
            target_ratio=3,
            note=f"mean branch points and tips: ours {mine.mean(0)}, theirs {theirs.mean(0)}"
            + ("; true [7 9]" if masks is trees else ""),
        )
    yield function("morphometry, a tree of 31 forks", partial(morphometry, draw_tree(5, width=4)))
    large = np.kron(trees[0], np.ones((20, 20), bool))
    yield function("morphometry, 8000 x 8000", partial(morphometry, large))


def movie_rows(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    small = example("explant.tif")
    yield function("measure, 4 frames of 200 x 200", partial(measurement.measure, small))
    yield command("kidney measure, the example", "kidney", "measure", small, target_seconds=2)
    yield widget("segmentation, the example", segmentation_explorer(small))

    mask = np.kron(draw_tree(side=512), np.ones((4, 4), bool))
    frame = micrograph(mask, rng)
    yield function("segment, a micrograph of 2048 x 2048", partial(segment, frame))
    for count in (10, 60):
        path = folder / f"{count}.tif"
        frames = (np.roll(frame, shift, axis=0) for shift in range(count))
        layout = {"shape": (count, *frame.shape), "dtype": frame.dtype, "metadata": {"axes": "TYX"}}
        tifffile.imwrite(path, frames, imagej=True, **layout)
        name = f"kidney measure, {count} micrographs of 2048 x 2048"
        yield command(name, "kidney", "measure", path, note="with the overlay of every frame")
    yield widget("segmentation, 2048 x 2048", segmentation_explorer(folder / "10.tif"))

    masks = np.array([draw_tree()] * 60)
    options = {"times_h": range(60), "pixel_size_um": 5}
    yield function(
        "write_movie, 60 of 400 x 400", partial(write_movie, folder / "a.tif", masks, **options)
    )
    coloured = [np.roll(masks[0], k)[..., None] * np.uint8([0, 114, 178]) for k in range(60)]
    yield function("write_gif, 60 of 400 x 400", partial(write_gif, folder / "a.gif", coloured))


def stencil_rows(folder: Path) -> Iterator[Row]:
    for side, tissues in [(500, 3), (5000, 3), (5000, 30)]:
        picture = Image.new("RGB", (2 * side, 2 * side), "white")
        across = int(np.ceil(np.sqrt(tissues)))
        for k in range(tissues):
            centre = (np.add(divmod(k, across), 0.5) * 2 * side / across).tolist()
            colour = tuple(64 * (k // 4**digit % 4) for digit in range(3))
            ImageDraw.Draw(picture).circle(centre, 0.8 * side / across, colour)
        picture.reduce(2).save(folder / "stencil.png", compress_level=1)
        name = f"read_stencil, {side} x {side}, {tissues} soft-edged colours"
        yield function(name, partial(read_stencil, folder / "stencil.png"))


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(7)
    yield from morphometry_rows(rng)
    with tempfile.TemporaryDirectory() as folder:
        yield from movie_rows(Path(folder), rng)
        yield from stencil_rows(Path(folder))
