"""A user's movie as masks, with its times, its pixel size and what was assumed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError, check_positive, prefixed
from epiform.io.drawings import check_polarity
from epiform.io.frames import Frames, unwrapped
from epiform.io.images import Paths, open_frames
from epiform.io.segmentation import UNCLEAR, Segmentation, segment


@dataclass(frozen=True)
class Movie:
    """A movie that is read and segmented frame by frame, so its length costs no memory.

    `times_h` and `pixel_size_um` are None if neither the file nor the caller gave them.
    """

    frames: Frames
    times_h: NDArray[np.float64] | None
    pixel_size_um: float | None
    channel: int | None = None
    polarity: str | None = None
    threshold: float | None = None
    label: int | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return self.frames.count

    def images(self) -> Iterator[np.ndarray]:
        """Yield each frame's chosen channel."""
        for frame in self.frames:
            whole = self.channel is None or frame.ndim == 2
            yield unwrapped(frame if whole else frame[..., (self.channel or 1) - 1])

    def masks(self) -> Iterator[NDArray[np.bool_]]:
        """Yield each frame's tissue, (rows, columns): none where it is unclear."""
        return (self.segment(image).mask for image in self.images())

    def segment(self, image: np.ndarray) -> Segmentation:
        """Segment one of `images` with this movie's settings."""
        with prefixed(f"{self.frames.path}:"):
            return segment(
                image, polarity=self.polarity, threshold=self.threshold, label=self.label
            )


def read_movie(
    paths: Paths,
    *,
    pixel_size: float | None = None,
    times: ArrayLike | None = None,
    interval: float | None = None,
    channel: int | None = None,
    position: int | None = None,
    polarity: str | None = None,
    threshold: float | None = None,
    label: int | None = None,
) -> Movie:
    """Open an image, stack or video, a folder of numbered images, or a list of them.

    Parameters
    ----------
    pixel_size
        In µm, in place of what the file records.
    times, interval
        Each frame's time, or the time between frames, in hours, in place of the file's.
    channel
        Which channel shows the tissue, from 1. In colour, 1 to 3 are red, green and blue.
    position
        Which stage position to read, from 1, if a TIFF holds several.
    polarity
        Whether tissue is "bright" or "dark". By default, the first frame with tissue settles it.
    threshold
        Where a micrograph is cut, from 0 (its background) to 1 (its tissue); by default, halfway.
    label
        The one value of a label image to keep. By default, every label is tissue.
    """
    check_polarity(polarity)
    check_positive(pixel_size=pixel_size, interval=interval)
    several = interval is not None or np.size(times) > 1  # type: ignore[arg-type]
    timed = (channel is None or None) if several else None if times is None else False
    frames = open_frames(paths, timed=timed, position=position)
    if frames.channels > 1 and channel is None:
        raise InputError(
            f"{frames.path} has {frames.channels} channels: choose the tissue's with `channel`"
            + (", or, if they are times, give `interval` or `times`." if frames.count == 1 else ".")
        )
    if channel is not None:
        available = np.atleast_3d(next(iter(frames))).shape[-1]
        if not 1 <= channel <= available:
            raise InputError(
                f"{frames.path} has no channel {channel}: give `channel` 1 to {available}."
            )

    times_h, timing = _times(frames, times, interval)
    size = pixel_size or frames.pixel_size_um
    scale = f"{size:.4g} µm a pixel" if size else "no pixel size recorded: give `pixel_size`"
    scale += ", as given" if pixel_size else ", from the file" if size else ""
    movie = Movie(frames, times_h, size, channel, polarity, threshold, label)
    kinds = set()
    for found in map(movie.segment, movie.images()):
        kinds.add(found.kind)
        if found.mask.any():
            break
    else:
        if label is not None:
            raise InputError(f"{frames.path} has no pixel of value {label}: correct `label`.")
        if UNCLEAR in kinds:
            raise InputError(
                f"{frames.path}: it is unclear what is tissue, since no one region has a sharp "
                "edge. Check `channel` and `polarity`, or give masks from another program."
            )
    reading = f"read as {found.kind}" + (f"; tissue is {found.polarity}" if found.polarity else "")
    return replace(movie, polarity=found.polarity, notes=[*frames.notes, scale, timing, reading])


def _times(
    frames: Frames, times: ArrayLike | None, interval: float | None
) -> tuple[NDArray[np.float64] | None, str]:
    """Return each frame's time in hours, and where that came from."""
    if times is not None and interval is not None:
        raise InputError("`times` and `interval` both set the times: give one of them.")
    if interval is not None:
        if frames.uneven:
            raise InputError(f"{frames.path}: {frames.uneven}, so give `times`, not `interval`.")
        times = interval * np.arange(frames.count)
    source = "from the file" if times is None else "as given"
    if times is None and (times := frames.times_h) is None:
        return None, "no times recorded: give `interval` or `times`"
    hours = np.array(times, float, ndmin=1)
    if hours.shape != (frames.count,):
        raise InputError(
            f"{frames.path} has {frames.count} frames, but `times` has {hours.size}: give one each."
        )
    if not (np.isfinite(hours).all() and (np.diff(hours) > 0).all()):
        raise InputError(f"The times of {frames.path} ({source}) do not increase: correct `times`.")
    return hours, f"times {hours[0]:g} to {hours[-1]:g} h, {source}"
