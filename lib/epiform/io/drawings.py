"""Masks, label images and drawings: pictures made of a few flat colours."""

import numpy as np

from epiform.errors import InputError, check_choice


def border(image: np.ndarray) -> np.ndarray:
    """Return the pixels round the edge of an image."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def colour_codes(image: np.ndarray) -> np.ndarray:
    """Return one number for each pixel's colour: its grey level, or 0xRRGGBB."""
    if image.ndim == 2:
        return image.view(np.uint8) if image.dtype == bool else image
    red, green, blue = np.moveaxis(image, -1, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    codes = np.zeros(red.shape, np.uint32)
    scale = image.dtype != np.uint8 and np.float32(255 / image.max())
    for channel in (red, green, blue):
        codes <<= 8
        codes |= (channel.clip(0) * scale + 0.5).astype(np.uint8) if scale else channel
    return codes


def has_hard_edges(codes: np.ndarray) -> bool:
    """Whether colours change in single steps, as labels do, and not through shades between."""
    changes = shades = 0
    for image in (codes, codes.T):
        lines = image[:: 1 + image.size // 500_000]
        differs = lines[:, 1:] != lines[:, :-1]
        changes += int(np.count_nonzero(differs))
        shades += int(np.count_nonzero(differs[:, 1:] & differs[:, :-1]))
    return shades <= changes / 5


def mask_polarity(light: np.ndarray) -> str:
    """Say whether a mask's tissue is "bright" or "dark", from where its border is `light`."""
    if 0.4 < light.mean() < 0.6:
        raise InputError(
            "light and dark share its border about equally, so either could be the tissue: "
            "give `polarity` bright or `polarity` dark."
        )
    return "dark" if light.mean() > 0.5 else "bright"


def check_polarity(polarity: str | None) -> None:
    """Refuse anything but "bright", "dark" or None."""
    check_choice("polarity", polarity, (None, "bright", "dark"))
