"""Fisher vectors (Perronnin et al.) of gradient patches, over a vocabulary that each fit learns.

A patch is 3x3 cells of the gradient grid, 24 pixels wide, and its height in the picture. It is
mirrored when that gives its diagonals the agreed slant, so a scene and its mirror image are alike.
"""

from dataclasses import dataclass

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.vision.packing import ENERGY_STEPS

_WORDS = 40  # Gaussians in the mixture.
_COMPONENTS = 31  # PCA components of a patch. Its height is one more value.
_SPAN = 3  # Grid cells on a side of a patch.
_PATCHES_TO_LEARN_FROM = 16_000  # Over all images.
_ROUNDS = 12  # Of expectation-maximisation.
_SOFTNESS = 0.5  # A factor on log likelihoods when encoding. Below 1, a patch is shared among more words.
_FAINT = 72.0 * ENERGY_STEPS**2  # Patches with much less energy than this are not scaled up to full length.
_LEAST_VARIANCE = 1e-4  # Added to every variance. Patches are at most about 1 long.


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """A PCA of patches, and a mixture of diagonal Gaussians over its output."""

    basis: Array
    means: Array
    variances: Array
    priors: Array

    @classmethod
    def learn(cls, grids: Array) -> Vocabulary:
        generator = np.random.default_rng(0)
        grids = grids[:: len(grids) // 400 + 1]
        each = _PATCHES_TO_LEARN_FROM // len(grids)
        patches = np.hstack([all_[:, generator.permutation(all_.shape[1])[:each]] for all_ in map(_patches, grids)])
        basis = np.zeros((_COMPONENTS + 1, len(patches)), float32)
        basis[:-1, :-1] = np.linalg.eigh(np.cov(patches[:-1]))[1][:, : -_COMPONENTS - 1 : -1].T
        basis[-1, -1] = 1
        powers = _powers(basis @ patches)
        points = powers[: _COMPONENTS + 1].T
        spread = np.tile(points.var(axis=0).mean() + _LEAST_VARIANCE, (_WORDS, _COMPONENTS + 1))
        seeds = points[generator.choice(len(points), _WORDS)]
        vocabulary = cls(basis=basis, means=seeds, variances=spread, priors=np.ones(_WORDS))
        for _ in range(_ROUNDS):
            first, second, mass = _moments(powers, vocabulary._scorer())
            mass += 1e-3
            means = first / mass
            variances = np.maximum(second / mass - means**2, 0) + _LEAST_VARIANCE
            vocabulary = cls(basis=basis, means=means, variances=variances, priors=mass[:, 0])
        return vocabulary

    def encode(self, grids: Array) -> Array:
        """Unit Fisher vectors (n, 65 for each word) of packed gradient grids."""
        scorer = self._scorer() * float32(_SOFTNESS)
        sums = [_moments(_powers(self.basis @ _patches(grid)), scorer) for grid in grids]
        first, second, mass = (np.stack(column) for column in zip(*sums, strict=True))
        shift = (first - self.means * mass) / np.sqrt(self.variances)
        spread = ((second - self.means * (2 * first - self.means * mass)) / self.variances - mass) * 0.5**0.5
        vectors = (np.concatenate([shift, spread, mass], axis=2) / np.sqrt(mass + 2)).reshape(len(grids), -1)
        unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit

    def _scorer(self) -> Array:
        """The matrix that takes (x, x squared, 1) to each word's log likelihood."""
        constant = np.log(self.priors) - 0.5 * (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        return np.column_stack([self.means / self.variances, -0.5 / self.variances, constant]).astype(float32)


def _powers(points: Array) -> Array:
    return np.vstack([points, points * points, np.ones((1, points.shape[1]), float32)])


def _moments(powers: Array, scorer: Array) -> tuple[Array, Array, Array]:
    """For each word, the sums of x, x squared and 1 over the patches, weighted by its share of each."""
    shares = scorer @ powers
    shares -= shares.max(axis=0)
    np.exp(np.maximum(shares, -20, out=shares), out=shares)  # The floor keeps slow subnormal numbers out.
    shares *= 1 / shares.sum(axis=0)
    sums = shares @ powers.T
    return sums[:, : _COMPONENTS + 1], sums[:, _COMPONENTS + 1 : -1], sums[:, -1:]


@kernel
def _patches(grid: Array) -> Array:
    """Root-normalised patches as columns, so that each loop below runs along a row of the grid."""
    roots = grid.astype(float32)
    side, directions = len(grid) - _SPAN + 1, grid.shape[1]
    patches = np.empty((directions * _SPAN * _SPAN + 1, side * side), float32)
    scale, slant = np.empty(side, float32), np.empty(side, float32)
    for y in range(side):
        scale[:], slant[:] = _FAINT, 0
        for direction in range(directions):
            sign = float32((direction & 1) * (1 - (direction & 2)))
            for cell in range(_SPAN * _SPAN):
                row = roots[y + cell // _SPAN, direction, cell % _SPAN :]
                for x in range(side):
                    scale[x] += row[x] * row[x]
                    slant[x] += sign * row[x] * row[x]
        for x in range(side):
            scale[x] = float32(1) / np.sqrt(scale[x])
        for direction in range(directions):
            for cell in range(_SPAN * _SPAN):
                row = roots[y + cell // _SPAN, direction, cell % _SPAN :]
                mirrored = roots[y + cell // _SPAN, (12 - direction) % 8, _SPAN - 1 - cell % _SPAN :]
                target = patches[direction * _SPAN * _SPAN + cell, y * side :]
                for x in range(side):
                    plain, other = row[x], mirrored[x]
                    target[x] = scale[x] * (other if slant[x] < 0 else plain)
        patches[-1, y * side : (y + 1) * side] = 0.3 * y / (side - 1)
    return patches
