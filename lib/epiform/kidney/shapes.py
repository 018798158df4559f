"""Initial masses of cells, and the scales that tie the lattice to an experiment."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epiform.errors import InputError, check_choice

SIZE = 401  # sites along a side, edge included: the paper's 400 spacings about a central site
MAX_SIZE = 4001
# The paper's scales are not available. Ours make its 140-site window 0.7 mm wide, and give
# one step to each of the experiment's half-hourly frames.
SITE_UM = 5.0
STEPS_PER_HOUR = 2.0

Box = tuple[int, int, int, int]  # rows from and to, then columns from and to, as in slices

# Each shape is a union of ellipses: (centre x, centre y, half-width, half-height), in sites.
SHAPES = {
    "ellipse": [(0, 0, 28, 9)],
    "t-bud": [(0, -9, 24, 7), (0, 5, 6, 17)],
    "trefoil": [(0, -10, 9, 10), (-10, 6, 10, 9), (10, 6, 10, 9), (0, 0, 6, 6)],
    "disc": [(0, 0, 16, 16)],
}


def initial_shape(name: str = "ellipse", size: int = SIZE) -> NDArray[np.bool_]:
    """Draw a synthetic bud of about 800 cells at the centre of a `size` x `size` lattice.

    `name` is a key of `SHAPES`; the ellipse, of 783 cells, is the book's reference case.
    """
    check_choice("name", name, SHAPES)
    y, x = np.ogrid[-30:31, -30:31]
    parts = [((x - x0) / a) ** 2 + ((y - y0) / b) ** 2 <= 1 for x0, y0, a, b in SHAPES[name]]
    return on_lattice(np.any(parts, axis=0), size=size)


def bud(
    half_length: float = 28, half_width: float = 9, angle: float = 0, size: int = SIZE
) -> NDArray[np.bool_]:
    """Draw an ellipse, in sites, turned by `angle` degrees from the lattice's rows."""
    reach = math.ceil(max(half_length, half_width))
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    level = ((x * cos + y * sin) / half_length) ** 2 + ((y * cos - x * sin) / half_width) ** 2
    return on_lattice(level <= 1 + 1e-9, size=size)  # rounding must not decide a site


def on_lattice(mask: ArrayLike, scale: float = 1.0, size: int = SIZE) -> NDArray[np.bool_]:
    """Put the cells of an image at the centre of a lattice.

    Parameters
    ----------
    mask : (height, width) array
        True where there is epithelium.
    scale : float
        Sites per pixel: the pixel size over the site size. A site is occupied when at least
        half of it is covered.
    size : int
        Sites along each side of the lattice, its edge included.
    """
    if not 3 <= size <= MAX_SIZE:
        raise InputError(
            f"The lattice must have 3 to {MAX_SIZE} sites a side (`size`), not {size}."
        )
    mask = np.asarray(mask, dtype=bool)
    top, bottom, left, right = bounding_box(mask)
    mask = mask[top:bottom, left:right]
    height, width = (max(round(min(side * scale, 1e9)), 1) for side in mask.shape)
    if max(height, width) > size - 2:
        raise InputError(
            f"The initial mass spans {width} x {height} sites, too many for a lattice of {size}: "
            "give a larger lattice (`size`) or larger sites (`site_um`)."
        )
    if (height, width) != mask.shape:
        from skimage.transform import resize_local_mean

        mask = resize_local_mean(mask.astype(np.float32), (height, width)) >= 0.5
    lattice = np.zeros((size, size), dtype=bool)
    top, left = size // 2 - height // 2, size // 2 - width // 2
    top, left = min(top, size - 1 - height), min(left, size - 1 - width)
    lattice[top : top + height, left : left + width] = mask
    return lattice


def largest_piece(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the largest connected mass of a mask, without the debris round it."""
    from scipy import ndimage

    pieces, count = ndimage.label(mask, np.ones((3, 3), bool))
    return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax() if count > 1 else pieces > 0


def checked_lattice(mask: ArrayLike) -> NDArray[np.bool_]:
    """Return a fresh copy of a lattice of cells, or say why it is not one."""
    shape = np.shape(mask)
    if len(shape) != 2 or min(shape) < 3 or max(shape) > MAX_SIZE:
        raise InputError(f"A lattice has two sides of 3 to {MAX_SIZE} sites, not {shape}.")
    lattice = np.array(mask, dtype=bool, order="C")
    if lattice[[0, -1]].any() or lattice[:, [0, -1]].any():
        raise InputError(
            "The outermost sites hold GDNF at g = 1 and cannot hold cells: "
            "centre the mask on a larger lattice with `on_lattice`."
        )
    return lattice


def paint_edge(lattice: NDArray, value: float) -> None:
    """Give a value to the outermost sites."""
    lattice[0] = lattice[-1] = lattice[:, 0] = lattice[:, -1] = value


def bounding_box(mask: NDArray[np.bool_]) -> Box:
    """Return the rows (from, to) and the columns (from, to) that hold every cell of a mask."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not rows.size:
        raise InputError("The initial mask holds no cells: check its polarity and threshold.")
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
    return int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1
