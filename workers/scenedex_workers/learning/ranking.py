"""Re-ranking a query's nearest images without labels, and the scores that users see.

Averaging each image with its neighbours finds the same kind of scene, but buries another shot of
the same place. So a match that stands out from the query's other neighbours keeps its lead.
"""

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.learning.projection import unit

# Ranking's settings were chosen on half of Corel-1k; see docs/figures.md.
SHORTLIST = 200  # How many of the nearest images are ranked again.
_NEIGHBOURS = 8  # Images that each one is averaged with.
_STANDOUTS = 4  # A match's lead is over the match in this place.
_HUB_PENALTY = 0.5  # The share of an image's cosine to its last neighbour that is taken off its cosine to the query.
_LEAD = 20  # For each unit of cosine. A lead of 1 / 20 divides a score's distance from 1 by e.
_FAR = 0.43  # The gap that scores 1 / e, where two random images of the collection are 1 apart.
MOST_SCORE = 0.999  # For other content than the query's own.


def similarity(cosines: Array, gap_scale: float) -> Array:
    """Scores near 1 for a copy, about 0.4 for a close scene of the same kind, and near 0 for an unrelated picture."""
    return np.asarray(MOST_SCORE * np.exp(-(((1 - cosines.astype(float)).clip(0) * gap_scale / _FAR) ** 3)))


def reranked_cosines(query: Array, nearest: Array) -> Array:
    """The cosines of unit vectors that come nearest first, with the shortlist's dealt out again in its new order.

    Re-ranking's own scores only order one query's matches: averaging makes any image look close to its neighbours.
    """
    cosines = nearest @ query
    order = np.argsort(-rerank(query, nearest[:SHORTLIST]), kind="stable")
    cosines[order] = np.sort(cosines[:SHORTLIST])[::-1]
    return np.asarray(cosines)


def rerank(query: Array, nearest: Array) -> Array:
    """Scores of at most 1 for unit vectors that come in order of cosine to the query."""
    plain = nearest @ query
    points = np.vstack([query, nearest])
    neighbours = min(_NEIGHBOURS, len(points) // 6)
    if not neighbours:
        return np.asarray(plain)
    cosines = points @ points.T
    np.fill_diagonal(cosines, -1)
    reach = np.partition(cosines, -neighbours, axis=1)[:, -neighbours]
    pull = 2 * np.maximum(cosines, 0) ** 2 * (cosines >= reach[:, None])
    averaged = unit(points + pull @ unit(points + pull @ points))
    # An image in a crowded region is near everything, so it has to be nearer to stand out.
    standing = plain - _HUB_PENALTY * reach[1:]
    lead = np.maximum(standing - np.sort(standing)[-_STANDOUTS], 0)
    return np.asarray(1 - (1 - averaged[1:] @ averaged[0]) * np.exp(-_LEAD * lead))


def with_feedback(query: Array, liked: Array, disliked: Array) -> Array:
    """Rocchio's rule: move the query towards the liked vectors and away from the disliked."""
    return unit(query + liked.sum(axis=0) - disliked.sum(axis=0) * (1 + len(liked)) / (1 + len(disliked)) / 2)
