"""Read a stencil: where each tissue is seeded, as its share of each pixel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from epiform.errors import InputError, prefixed
from epiform.io.drawings import check_polarity
from epiform.io.images import Paths, open_frames
from epiform.io.inks import MAX_TISSUES, Patch, separate_inks


@dataclass(frozen=True)
class Stencil:
    """Tissues on a canvas of `shape` (rows, columns), whose row 0 is the top.

    `colours` has each tissue's "#rrggbb", or None where the file is grey; `notes` says what was
    assumed.
    """

    shape: tuple[int, int]
    patches: list[Patch]
    names: list[str]
    colours: list[str | None]
    pixel_size_um: float | None
    notes: list[str]

    def coverage(self) -> NDArray[np.float32]:
        """Return each tissue's share of each pixel, (tissues, rows, columns)."""
        shares = np.zeros((len(self.patches), *self.shape), np.float32)
        for share, patch in zip(shares, self.patches, strict=True):
            share[patch.box] = patch.coverage
        return shares

    def scale(self, pixel_size: float | None) -> float:
        """Return the pixel size in µm: the one given, or else the file's."""
        if (size := self.pixel_size_um if pixel_size is None else pixel_size) is None:
            raise InputError("The stencil records no scale: give `pixel_size`, in µm.")
        return size

    def areas(self, pixel_size: float) -> NDArray[np.float64]:
        """Return each tissue's area, in the square of the unit of `pixel_size`."""
        return np.array([patch.coverage.sum(dtype=float) for patch in self.patches]) * pixel_size**2

    def labels(self) -> NDArray[np.uint8]:
        """Return the tissue, from 1, that has most of each pixel; 0 where half is left empty."""
        labels, most = np.zeros(self.shape, np.uint8), np.zeros(self.shape, np.float32)
        for label, (coverage, box) in enumerate(self.patches, start=1):
            labels[box][coverage > most[box]] = label
            np.maximum(most[box], coverage, out=most[box])
        return labels * (_total(self.patches, self.shape) >= 0.5)


def read_stencil(paths: Paths, *, polarity: str | None = None) -> Stencil:
    """Read one file for each tissue, or one label, colour or multichannel image of them all.

    Tissues come in the order of the files, channels or labels; colours in the order of their
    palette, or else of the rainbow. `polarity` says whether tissue is "bright" or "dark"; by
    default, whatever fills the border is background.
    """
    check_polarity(polarity)
    files = [paths] if isinstance(paths, str | Path) else list(paths)
    if not 1 <= len(files) <= MAX_TISSUES:
        raise InputError(f"A stencil has 1 to {MAX_TISSUES} files, not {len(files)}.")
    opened = [open_frames(file) for file in files]
    sizes = {frames.pixel_size_um for frames in opened} - {None}
    if len(sizes) > 1 or len({frames.shape for frames in opened}) > 1:
        raise InputError(
            f"{files[0]} and the rest differ in size or in pixel size: export every tissue on the "
            "same canvas."
        )
    patches: list[Patch] = []
    names: list[str] = []
    colours, notes = [], []
    for frames in opened:
        if frames.count > 1:
            raise InputError(
                f"{frames.path} has {frames.count} frames, and a stencil has one: save the frame "
                "that you mean, or a file for each tissue."
            )
        (image,) = frames
        shape, several = image.shape[:2], frames.channels > 1
        for number, layer in enumerate(np.moveaxis(image, -1, 0) if several else [image], start=1):
            name = f"{frames.path.stem} channel {number}" if several else frames.path.stem
            with prefixed(f"{frames.path}:"):
                inks, note = separate_inks(layer, polarity, frames.palette)
            patches += inks.values()
            colours += [ink if ink.startswith("#") else None for ink in inks]
            names += [name] if len(inks) == 1 else inks
            notes.append(f"{name}: {note}")
            if len(inks) > 1 and (several or len(files) > 1):
                raise InputError(
                    f"{frames.path} holds {len(inks)} tissues: give it alone, or a file each."
                )
    if len(notes) > 1:
        total = np.maximum(_total(patches, shape), 1)
        for name, (coverage, box) in zip(names, patches, strict=True):
            if (total[box] - 1)[coverage > 0].sum() > 0.05 * coverage.sum():
                raise InputError(
                    f"{name} and another cover the same ground: part them, or check `polarity`."
                )
            coverage /= total[box]  # two files may both claim the pixels of a common edge
    return Stencil(shape, patches, names, colours, next(iter(sizes), None), notes)


def as_stencil(given: Stencil | NDArray | Paths) -> Stencil:
    """Turn files, a label image, or shares (tissue, rows, columns), into a `Stencil`."""
    if isinstance(given, Stencil):
        return given
    image = np.asarray(given)
    if image.dtype.kind in "UO":
        return read_stencil(given)  # type: ignore[arg-type]
    from scipy.ndimage import find_objects

    values, patches = np.arange(0), []
    if image.ndim == 2 and image.size and image.dtype.kind in "biu" and image.min() >= 0:
        values = np.unique(image[image > 0])
        boxes = find_objects(np.searchsorted(values, image, "right"), MAX_TISSUES)
        parts = ((image[box] == value, box) for value, box in zip(values, boxes, strict=False))
        patches = [Patch(part.astype(np.float32), box) for part, box in parts]
    elif image.ndim == 3 and image.size and image.min() >= 0 and image.sum(0).max() <= 1.001:
        values = np.arange(len(image)) + 1
        found = ((layer, box) for layer in image for box in find_objects(1 * (layer > 0)))
        patches = [Patch(layer[box].astype(np.float32), box) for layer, box in found]
    if not 1 <= len(patches) == len(values) <= MAX_TISSUES:
        raise InputError(
            f"A stencil needs 1 to {MAX_TISSUES} tissues, with some ground for each. Give a 2-D "
            "image of labels from 0, or shares (tissue, rows, columns) that add up to 1 at most."
        )
    names = [str(int(value)) for value in values]
    return Stencil(image.shape[-2:], patches, names, [None] * len(names), None, [])


def _total(patches: list[Patch], shape: tuple[int, ...]) -> NDArray[np.float32]:
    total = np.zeros(shape, np.float32)
    for coverage, box in patches:
        total[box] += coverage
    return total
