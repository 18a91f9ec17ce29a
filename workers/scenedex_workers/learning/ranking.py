"""Re-ranking a query's nearest images, without labels.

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


def rerank(query: Array, nearest: Array) -> Array:
    """Scores of at most 1 for unit vectors that come in order of cosine to the query."""
    plain = nearest @ query
    points = np.vstack([query, nearest[:SHORTLIST]])
    neighbours = min(_NEIGHBOURS, len(points) // 6)
    if not neighbours:
        return np.asarray(plain)
    cosines = points @ points.T
    np.fill_diagonal(cosines, -1)
    reach = np.partition(cosines, -neighbours, axis=1)[:, -neighbours]
    pull = 2 * np.maximum(cosines, 0) ** 2 * (cosines >= reach[:, None])
    averaged = unit(points + pull @ unit(points + pull @ points))
    # An image in a crowded region is near everything, so it has to be nearer to stand out.
    standing = plain[:SHORTLIST] - _HUB_PENALTY * reach[1:]
    lead = np.maximum(standing - np.sort(standing)[-_STANDOUTS], 0)
    scores = 1 - (1 - averaged[1:] @ averaged[0]) * np.exp(-_LEAD * lead)
    return np.concatenate([scores, scores.min() - (plain[len(scores) - 1] - plain[SHORTLIST:])])


def with_feedback(query: Array, liked: Array, disliked: Array) -> Array:
    """Rocchio's rule: move the query towards the liked vectors and away from the disliked."""
    return unit(query + liked.sum(axis=0) - disliked.sum(axis=0) * (1 + len(liked)) / (1 + len(disliked)) / 2)
