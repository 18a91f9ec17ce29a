"""The graph of nearest neighbours among unit vectors, which clustering and sampling both work on."""

import faiss
import numpy as np
from scipy import sparse

from scenedex_workers.arrays import Array
from scenedex_workers.learning.projection import unit

# These were chosen on every other image of Corel-1k and of 15-scene, by NMI and by the errors after 30 labels.
_NEIGHBOURS = 12  # For each image. From 7 to 24 the results differ little.
_SHARPNESS = 2  # An edge weighs its cosine to this power.
_PULL = 2  # In smoothing, the weight of an image's neighbours together, beside 1 for itself.
_NEAR = 0.9  # The cosine from which images count as one. Half of re-saved photos pass it, and 1% of other neighbours.
_FAINTEST = 0.01  # The least cosine that an edge counts with, so that no image is left without one.


def nearest(queries: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    """Cosines and rows, both (len(queries), at most count), of the nearest `vectors`, nearest first."""
    cosines, rows = faiss.knn(queries, vectors, min(count, len(vectors)), faiss.METRIC_INNER_PRODUCT)
    return cosines, rows


def centred(vectors: Array, on: Array) -> Array:
    """Unit vectors without what the rows of `on` have in common. Embeddings share much, and so does one kind."""
    return unit(vectors - on.mean(axis=0)) if len(on) > 2 else vectors


def representatives(vectors: Array) -> Array:
    """The first row of each set of nearly equal vectors. Copies would be each other's only neighbours."""
    vectors, is_left = centred(vectors, vectors), np.ones(len(vectors), bool)
    crowded = np.flatnonzero(nearest(vectors, vectors, 2)[0][:, -1] >= _NEAR)
    candidates = vectors[crowded]
    for at, row in enumerate(crowded.tolist()):
        if is_left[row]:
            is_left[crowded[at + 1 :]] &= candidates[at + 1 :] @ vectors[row] < _NEAR
    return np.flatnonzero(is_left)


def edges(queries: Array, vectors: Array) -> sparse.csr_array:
    """Weights (len(queries), len(vectors)) from each query to its nearest vectors. A few images get fewer."""
    cosines, rows = nearest(queries, vectors, 1 + min(_NEIGHBOURS, round(len(vectors) ** 0.5)))
    weights = np.maximum(cosines, _FAINTEST) ** _SHARPNESS
    starts = np.arange(len(queries) + 1) * rows.shape[1]
    return sparse.csr_array((weights.ravel(), rows.ravel(), starts), shape=(len(queries), len(vectors)))


def graph(vectors: Array) -> sparse.csr_array:
    """Symmetric weights between at least two vectors and their neighbours, with none on the diagonal."""
    directed = edges(vectors, vectors)
    directed = directed - sparse.diags_array(directed.diagonal())
    return directed + directed.T


def smoothed(vectors: Array, steps: int) -> Array:
    """Each vector averaged with its neighbours, which brings out the kind of picture and hides its details."""
    if len(vectors) < 2:
        return vectors
    weights = graph(vectors)
    average = sparse.diags_array(1 / weights.sum(axis=1)) @ weights
    for _ in range(steps):
        vectors = unit(vectors + _PULL * (average @ vectors))
    return vectors
