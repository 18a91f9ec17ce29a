"""Proposing pairs that may be copies, from whitened GIST. `vision.copies` then judges each pair."""

import faiss
import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.learning.projection import unit

LIKELY = 0.45  # The least cosine at which a pair is worth a look.
_DIMENSIONS = 128  # Values in a signature.
_PRIOR_IMAGES = 1000  # The prior covariance weighs as much as this many images.
_MAY_BE_COPIES = 0.75  # The cosine to an earlier image above which one is left out of the whitening.
_NEIGHBOURS = 8  # Lookalikes proposed for each image.
_EXACT_PAIRS = 5e9  # Queries times stored signatures, up to which every pair is scored.
_PROBED = 0.025  # The share of the approximate index's lists that a query reads.


def whitening(gist: Array) -> Array:
    """A (512, 128) basis for `signatures`, from a sample of any size.

    Copies are left out of the sample, or whitening would magnify just what tells them apart.
    """
    plain = signatures(gist, _whitening(gist[:0]))
    return _whitening(gist[~np.tril(plain @ plain.T > _MAY_BE_COPIES, -1).any(axis=1)])


def _whitening(gist: Array) -> Array:
    """Few images say little, so the covariance starts from that of a smooth field."""
    steps, turns = np.arange(4), np.arange(8)
    along, around = 0.7 ** abs(steps[:, None] - steps), 0.6 ** (4 - abs(abs(turns[:, None] - turns) - 4))
    prior = 1e-3 * np.kron(np.kron(along, around), np.kron(along, along)) + 0.02
    roots = np.sqrt(gist.astype(float))
    variances, axes = np.linalg.eigh(roots.T @ roots + _PRIOR_IMAGES * prior)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(_DIMENSIONS,) * 2))[0]
    basis: Array = (axes / np.sqrt(variances))[:, -_DIMENSIONS:] @ rotation
    return basis.astype(float32)


def signatures(gist: Array, basis: Array) -> Array:
    """Unit vectors that resizing, tone and light cropping barely move."""
    return unit(np.sqrt(gist.astype(float32)) @ basis)


class Neighbours:
    """Stored signatures, indexed for about this many queries: exactly while that is cheap."""

    def __init__(self, stored: Array, queries: int) -> None:
        self._stored = stored
        if queries * len(stored) <= _EXACT_PAIRS:
            self._index = faiss.IndexFlatIP(_DIMENSIONS)
        else:
            lists = int(np.sqrt(len(stored)))
            self._index = faiss.index_factory(
                _DIMENSIONS, f"IVF{lists},PQ{_DIMENSIONS // 2}x4fs", faiss.METRIC_INNER_PRODUCT
            )
            self._index.train(stored[:: max(len(stored) // (64 * lists), 1)])
            self._index.nprobe = max(int(_PROBED * lists), 16)
        self._index.add(stored)

    def of(self, queries: Array) -> tuple[Array, Array]:
        """The likely (query, stored) pairs among each query's nearest few, and their cosines."""
        nearest = self._index.search(queries, _NEIGHBOURS + 1)[1]
        cosines = np.einsum("qd,qnd->qn", queries, self._stored[nearest])
        rows, columns = np.nonzero((cosines >= LIKELY) & (nearest >= 0))
        return np.column_stack([rows, nearest[rows, columns]]), cosines[rows, columns]
