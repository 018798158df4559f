"""Mixtures of Student's t, which propose points for many independent groups at once."""

import numpy as np
from numpy.typing import NDArray

COMPONENTS = 4
RETAINED = 0.25  # the share of a first mixture in its refits, so that no tail is forgotten


def times(matrices: NDArray, vectors: NDArray) -> NDArray:
    """Multiply stacks of matrices and vectors."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


class Proposals:
    """Arrays have the axes (component, group, ...), and points (chain, group, parameter)."""

    def __init__(
        self, shares: NDArray, centres: NDArray, covariances: NDArray, freedom: int = 6
    ) -> None:
        self.freedom = freedom
        self.shares, self.centres, self.covariances = shares / shares.sum(0), centres, covariances
        self.roots = np.linalg.cholesky(covariances)
        self.inverses = np.linalg.inv(self.roots).mT
        self.heights = self.shares / np.diagonal(self.roots, 0, -2, -1).prod(-1)

    def draw(self, chains: int, rng: np.random.Generator) -> NDArray:
        """Return a point for each chain and group."""
        _, groups, count = self.centres.shape
        passed = rng.random((chains, 1, groups)) > self.shares.cumsum(0)[:-1]
        chosen = passed.sum(1), np.arange(groups)
        steps = rng.standard_normal((chains, groups, count))
        steps /= np.sqrt(rng.chisquare(self.freedom, (chains, groups, 1)) / self.freedom)
        return self.centres[chosen] + times(self.roots[chosen], steps)

    def densities(self, points: NDArray) -> NDArray:
        """Return each component's part of the density, unscaled: (component, group, point)."""
        steps = (points.swapaxes(0, 1) - self.centres[:, :, None]) @ self.inverses
        base = 1 + np.einsum("...i,...i", steps, steps) / self.freedom
        return self.heights[..., None] / base ** ((self.freedom + points.shape[-1]) / 2)

    def log_density(self, points: NDArray) -> NDArray:
        """Return it, up to a constant, with the axes (point, group)."""
        return np.log(self.densities(points).sum(0)).T

    def odds(self, old: NDArray, new: NDArray) -> NDArray:
        """Return Hastings' correction, as a logarithm, for proposing `new` in place of `old`."""
        logs = self.log_density(np.concatenate([old, new]))
        return logs[: len(old)] - logs[len(old) :]

    def refitted(self, points: NDArray, rng: np.random.Generator) -> Proposals:
        """Add components that are fitted to `points` by expectation-maximisation."""
        rows = points.swapaxes(0, 1)
        offsets = rows - rows.mean(1, keepdims=True)
        whole = (offsets.mT @ offsets + self.covariances[0]) / len(points)
        centres = rng.choice(points, COMPONENTS)
        fit = Proposals(np.ones(centres.shape[:2]), centres, np.array([whole] * COMPONENTS))
        for _ in range(12):
            weights = fit.densities(points)[..., None] ** 1.5  # nearer to a normal mixture's
            weights /= weights.sum(0)
            totals = weights.sum(2) + 1e-9
            centres = (weights * rows).sum(2) / totals
            offsets = rows - centres[:, :, None]
            scatter = (weights * offsets).mT @ offsets + 3 * whole
            fit = Proposals(totals[..., 0], centres, scatter / (totals[..., None] + 3))
        return Proposals(
            np.concatenate([RETAINED * self.shares, (1 - RETAINED) * fit.shares]),
            np.concatenate([self.centres, fit.centres]),
            np.concatenate([self.covariances, fit.covariances]),
        )
