"""What to label next: greedy facility location, in which each label stands for the images around it."""

import heapq
from collections.abc import Callable

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.learning import neighbours
from scenedex_workers.learning.clustering import Clustering

# These were chosen on every other image of Corel-1k and of 15-scene, by the errors after 30 to 90 labels.
_SMOOTHINGS = 2  # Steps. A label stands for an image as far as it resembles that image's smoothed vector.
_LEAST_NEED = 0.1  # Added to each image's doubt, since a classifier can be sure of what it has never seen.
_FEW_LABELS = 60  # Up to this many first labels go to the most typical images of as many clusters.
_OWN_SHARE = 1e-3  # Of an image's need, which its own label always meets. It orders images that labels already cover.
_FAINTEST = 1e-6  # A cosine that stands in for none.
_CHUNK = 1024  # Rows that are compared with all images at a time.


def offer_in_order(
    vectors: Array, *, labelled: Array, labels: Array, doubts: Array | None, count: int, take: Callable[[int], bool]
) -> None:
    """Offer rows to `take`, the most worth labelling first, until it has taken `count` or has seen them all.

    Parameters
    ----------
    vectors
        (n, d) float32 unit vectors of unlabelled images. Memory grows with n squared.
    labelled, labels
        (m, d) vectors of the images that have a label, and their classes. There may be none.
    doubts
        (n,) from 0 to 1: a classifier's. Without one, an image is in doubt if two classes are equally near.
    take
        Whether a row is taken. Only then does it stand for others.
    """
    distinct = neighbours.representatives(vectors)
    candidates, labelled = (neighbours.centred(each, vectors[distinct]) for each in (vectors[distinct], labelled))
    targets = neighbours.smoothed(candidates, _SMOOTHINGS)
    covers = candidates @ targets.T
    # An image is wholly covered by the best candidate for it, so that loose kinds count as much as tight ones.
    best = np.maximum(covers.max(axis=0), _FAINTEST)
    covers /= best
    covered, rival = _two_nearest_classes(labelled, labels, targets / best[:, None])
    needs = _LEAST_NEED + (rival / np.maximum(covered, _FAINTEST) if doubts is None else doubts[distinct])

    def gain(row: int) -> float:
        return float(np.maximum(covers[row] - covered, 0) @ needs + _OWN_SHARE * needs[row])

    leading = _most_typical(candidates, count) if count <= _FEW_LABELS and not len(labelled) else np.empty(0, np.int64)
    for rows in (leading, np.setdiff1d(np.arange(len(distinct)), leading)):
        # Gains only fall, so an old one is a bound, and few have to be computed again (Minoux's lazy greedy).
        queue = sorted((-gain(row), row) for row in rows.tolist())
        while queue and count:
            row = heapq.heappop(queue)[1]
            if (entry := (-gain(row), row)) > (queue[0] if queue else entry):
                heapq.heappush(queue, entry)
            elif take(int(distinct[row])):
                np.maximum(covered, covers[row], out=covered)
                count -= 1
    for row in np.setdiff1d(np.arange(len(vectors)), distinct).tolist():
        if count and take(row):
            count -= 1


def _most_typical(vectors: Array, count: int) -> Array:
    """One row for each of `count` clusters."""
    clusters, typicality = Clustering.fit(vectors, count).assign(vectors)
    order = np.argsort(-typicality, kind="stable")
    return order.take(np.unique(clusters[order], return_index=True)[1])


def _two_nearest_classes(labelled: Array, labels: Array, targets: Array) -> tuple[Array, Array]:
    """For each target, its highest product with a labelled vector, and the highest with one of another class."""
    first, second = np.zeros((2, len(targets)), np.float32)
    for label in np.unique(labels):
        members = labelled[labels == label]
        chunks = (members[start : start + _CHUNK] for start in range(0, len(members), _CHUNK))
        nearest = np.max([(chunk @ targets.T).max(axis=0) for chunk in chunks], axis=0)
        first, second = np.maximum(first, nearest), np.maximum(second, np.minimum(first, nearest))
    return first, second
