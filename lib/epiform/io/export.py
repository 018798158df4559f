"""Write movies: calibrated TIFF stacks to measure, and GIFs to watch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError


def write_movie(
    path: str | Path, masks: ArrayLike, *, times_h: ArrayLike, pixel_size_um: float
) -> None:
    """Write masks or 8- or 16-bit images, (times, rows, columns), as a calibrated ImageJ stack."""
    import tifffile

    frames, times = np.asarray(masks), np.asarray(times_h, float)
    if frames.ndim != 3 or times.shape != frames.shape[:1]:
        raise InputError(f"{path}: {times.size} times do not suit frames of shape {frames.shape}.")
    record: dict[str, Any] = {"axes": "TYX", "unit": "um", "tunit": "h"}
    if len(times) > 1 and np.allclose(np.diff(times), times[1] - times[0]):
        record["finterval"] = times[1] - times[0]
    if "finterval" not in record or times[0]:  # ImageJ has no field for these
        record["times_h"] = ",".join(map(str, times))
    tifffile.imwrite(
        path,
        frames * np.uint8(255) if frames.dtype == bool else frames,
        imagej=True,
        resolution=(1 / pixel_size_um, 1 / pixel_size_um),
        metadata=record,
        compression="zlib",
    )


def write_gif(path: str | Path, frames: Iterable[NDArray[np.uint8]], fps: float = 6) -> None:
    """Write RGB frames, each (rows, columns, 3), as an animation."""
    from PIL import Image

    pictures = (Image.fromarray(rgb).quantize(method=Image.Quantize.FASTOCTREE) for rgb in frames)
    next(pictures).save(path, save_all=True, append_images=pictures, duration=1e3 / fps, loop=0)
