"""Prediction by an additive kernel: one table per dimension, whatever the number of support vectors."""

from dataclasses import dataclass

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel


@dataclass(frozen=True)
class Tables:
    """Class scores `bias + sum over d of heights[d](x[d])`, with evenly spaced knots from 0 to `top[d]`.

    `heights` is (dimensions, knots, classes). Maji, Berg and Malik, "Classification using
    intersection kernel support vector machines is efficient", describe the method.
    """

    top: Array
    heights: Array
    bias: Array

    def scores(self, values: Array) -> Array:
        per_knot = ((self.heights.shape[1] - 1) / self.top).astype(np.float32)
        scores: Array = _look_up(np.ascontiguousarray(values), per_knot, self.heights) + self.bias
        return scores


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Array = odds / odds.sum(axis=1, keepdims=True)
    return probabilities


@kernel
def _look_up(values: Array, per_knot: Array, heights: Array) -> Array:
    last = heights.shape[1] - 1
    scores = np.zeros((len(values), heights.shape[2]))
    for first in range(0, len(values), 64):  # A dimension's table serves 64 rows while it is in the cache.
        for dimension in range(values.shape[1]):
            for row in range(first, min(first + 64, len(values))):
                position = min(max(values[row, dimension] * per_knot[dimension], 0.0), last)
                knot = min(int(position), last - 1)
                share = np.float32(position - knot)
                below, above, score = heights[dimension, knot], heights[dimension, knot + 1], scores[row]
                for label in range(score.size):
                    score[label] += below[label] + share * (above[label] - below[label])
    return scores
