"""Approximate a density of a few variables by a mixture of Student's t, for use as a proposal."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from epiform.inference.proposals import Proposals

LogDensity = Callable[[NDArray], float]

FREEDOM = 4  # the tails must outweigh the density's, or a chain that strays there sticks
TRIALS = 300  # draws from each part, by which the mixture is judged
MOST_PARTS = 50
WORST_RATIO = 3.0  # of the density to the mixture, which is about the longest wait for a move


def laplace_mixture(height: LogDensity, start: NDArray) -> Proposals:
    """Return parts that follow the curvature of `height`, a log density, from a peak above `start`.

    The first is the Laplace approximation. Each next one goes where the density most exceeds the
    mixture so far, so they spread along a skewed or curved ridge.
    """
    rng, size = np.random.default_rng(0), len(start)
    with np.errstate(invalid="ignore"):
        found = minimize(lambda x: -height(x), start, options={"eps": 1e-6, "maxiter": 100})
    centre, root = found.x if found.fun < -height(start) else start, 1e-3 * np.eye(size)
    parts, points, heights = [], np.empty((0, 1, size)), np.empty(0)
    for added in range(MOST_PARTS):
        root = _widths(height, centre, root)
        parts.append((centre, root @ root.T))
        fresh = _mixed(parts[-1:], np.ones(1)).draw(TRIALS, rng)
        points = np.concatenate([points, fresh])
        heights = np.append(heights, [height(point) for point in fresh[:, 0]])
        shares = np.full(len(parts), 1 / len(parts))
        each = (even := _mixed(parts, shares)).densities(points)[:, 0].T
        importance = softmax(heights - np.log(each.mean(1)))
        for _ in range(5):  # expectation-maximisation, with a floor that keeps the tails
            shares *= importance / (each @ shares) @ each
            shares = 0.9 * shares + 0.1 / len(shares)
        ratios = importance * len(points) * each.mean(1) / (each @ shares)
        if ratios.max() < WORST_RATIO + added / 2:  # each part costs as much as TRIALS draws
            break
        worst = ratios.argmax()
        centre, root = points[worst, 0], even.roots[each[worst].argmax(), 0]
    return _mixed(parts, shares)


def _mixed(parts: list[tuple[NDArray, NDArray]], shares: NDArray) -> Proposals:
    centres, covariances = (np.array(each)[:, None] for each in zip(*parts, strict=True))
    return Proposals(shares[:, None], centres, covariances, FREEDOM)


def _widths(height: LogDensity, centre: NDArray, root: NDArray) -> NDArray:
    """Return a root of the covariance of the Gaussian that curves as `height` does at `centre`."""
    top = height(centre)

    def bend(move: NDArray) -> float:
        return min(4 * (2 * top - height(centre + move / 2) - height(centre - move / 2)), 1e6)

    for _ in range(3):  # each pass measures over the widths that the last one found
        bends = np.diag([bend(move) for move in root.T])
        for i, j in combinations(range(len(root)), 2):
            bends[i, j] = (bend(root[:, i] + root[:, j]) - bends[i, i] - bends[j, j]) / 2
        values, vectors = np.linalg.eigh(bends, "U")
        axes = root @ vectors / np.sqrt(np.abs(values).clip(1e-4))
        root = np.linalg.qr(axes.T).R.T  # triangular, so that rounding cannot turn it
        root *= np.sign(np.diag(root))
    return root
