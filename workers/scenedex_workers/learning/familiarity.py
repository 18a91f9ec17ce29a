"""Whether an image is of any trained class, judged from the training images alone.

An SVM only chooses among its classes, and is often surest far from all of them. So an image is also compared with
*exemplars*, a sample of the training images. It is unknown if it fails any of three tests:

- Its *strangeness* is too high: it lies far from the exemplars, or between their classes.
- Too many of its values lie outside the exemplars' range, as with a page of text among photos.
- It is much more uniform than they are, as blanks and noise are.

The constants were chosen on half of the images of 15-scene and Corel-1k; see docs/figures.md.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.learning.sampling import balanced_sample
from scenedex_workers.vision.gradients import GRID

_EXEMPLARS = 1500  # The most, unless that leaves a class fewer than 4. An image's cost grows with it.
_MOST_EXEMPLARS = 4000  # Whatever the number of classes, but for one of each.
_NEAR_COPY = 0.3  # The share of its class's median squared distance below which an exemplar repeats another.
_NEIGHBOURS = 3
_WIDTH = 1.5  # Of the ridge regression's Gaussian kernel, as a share of the median squared distance.
_RIDGE = 0.02
_WEIGHTS = np.array([0.8, 0.3, 1.0])  # Of the three signs of strangeness, each in standard deviations.
_USUAL_SPREADS = np.array([0.15, 0.08, 0.2])  # Their standard deviations, which stand in while exemplars are few.
_CLASS_SHARE = 0.25  # Of a class's own level of strangeness, the part that is not held against its images.
_LIMIT = 1.65  # Standard deviations above the mean. About 4% of known images pass it.
_SKEW = 0.7  # What each unit of skewness adds to that.
_LIMIT_OF_SINGLES = 12.0  # With one image of each class, nothing shows how a class varies.
_OWN_SPREAD = 3.0  # Standard deviations, times the root of the number of images.
_RANGE = 2.75  # Standard deviations on each side of the exemplars' mean.
_OUTSIDE = 2.2  # The limit on the values outside that range, as a multiple of the exemplars' usual high share.
_UNIFORM = 0.45  # The least variety, as a share of the exemplars' usual low one.
_FAINT = 2  # A packed gradient energy that is as low as a flat JPEG's.
# The most confidence, by how many standard deviations an image is past its limit.
_CEILINGS = {-1.31: 1.0, -1.3: 0.899, -0.2: 0.89, 0.0: 0.75, 1.0: 0.5, 2.0: 0.15, 4.0: 0.01}


@dataclass(frozen=True)
class Familiarity:
    """`arrays` is everything that was learned."""

    arrays: Blocks

    @classmethod
    def fit(cls, descriptors: Array, variety: Array, labels: Array, projection: Blocks) -> Familiarity:
        """From (n, d) training descriptors, and the arrays of the projection that made them."""
        classes = int(labels.max()) + 1
        rows = balanced_sample(labels, min(max(_EXEMPLARS, 4 * classes), _MOST_EXEMPLARS))
        arrays = {"exemplars": descriptors[rows], "scale": projection["ranking"].astype(float32)}
        squared = cls(arrays)._squared_distances(descriptors[rows])
        distinct = _without_near_copies(squared, labels[rows])
        rows, squared = rows[distinct], squared[np.ix_(distinct, distinct)].astype(float)
        labels, arrays["exemplars"] = labels[rows], descriptors[rows]

        width, targets = _WIDTH * np.median(squared) + 1e-9, np.eye(classes)[labels]
        inverse = np.linalg.inv(np.exp(-squared / width) + _RIDGE * np.eye(len(rows)))
        coefficients = inverse @ targets
        left_out = targets - coefficients / inverse.diagonal()[:, None]  # Exactly what a fit without each would say.
        np.fill_diagonal(squared, np.inf)
        arrays |= {"width": np.array([width]), "coefficients": coefficients.astype(float32)}
        arrays["crowding"] = _nearest(squared, len(rows) - 1)[1]
        signs, guesses = cls(arrays)._signs(squared, left_out, len(rows) - 1), left_out.argmax(axis=1)
        arrays |= _limits(signs, guesses, np.bincount(labels))
        arrays["limits"] -= _own_spread(projection, len(descriptors))

        outside = cls(arrays)._outside(arrays["exemplars"])
        return cls(
            arrays
            | {
                "most_outside": _OUTSIDE * (_usual_high(outside, labels) + 0.005 + 4 / len(rows) ** 2),
                "least_variety": -_UNIFORM * _usual_high(-variety[rows], labels),
            }
        )

    def excess(self, descriptors: Array, variety: Array) -> Array:
        """How many standard deviations each image is past the limit of the known. Above 0, it is unknown."""
        arrays, squared = self.arrays, self._squared_distances(descriptors)
        scores = np.exp(squared / float32(-arrays["width"][0])) @ arrays["coefficients"]
        guesses = scores.argmax(axis=1)
        excess = self._signs(squared, scores, squared.shape[1] - 1) @ arrays["weights"] - arrays["limits"][guesses]
        failed = self._outside(descriptors) > arrays["most_outside"][guesses]
        failed |= variety < arrays["least_variety"][guesses]
        return np.asarray(np.where(failed, np.maximum(excess, max(_CEILINGS)), excess))

    @cached_property
    def _space(self) -> tuple[Array, Array, Array, Array]:
        """The exemplars' mean and standard deviation, and their weighted points with each one's squared length."""
        points = self.arrays["exemplars"].astype(float32)
        mean = points.mean(axis=0)
        points -= mean
        deviation = np.sqrt(np.einsum("ij,ij->j", points, points) / max(len(points) - 1, 1))
        points *= self.arrays["scale"]
        return mean, deviation, points, np.einsum("ij,ij->i", points, points)

    def _squared_distances(self, descriptors: Array) -> Array:
        mean, _, points, lengths = self._space
        rows = (descriptors - mean) * self.arrays["scale"]
        squared: Array = np.maximum(np.einsum("ij,ij->i", rows, rows)[:, None] + lengths - 2 * rows @ points.T, 0)
        return squared

    def _signs(self, squared: Array, scores: Array, others: int) -> Array:
        """The distance to the nearest exemplars, the same beside their own, and the lack of a best class."""
        nearest, distance = _nearest(squared, others)
        return np.column_stack(
            [distance, distance - self.arrays["crowding"][nearest].mean(axis=1), -scores.max(axis=1)]
        )

    def _outside(self, descriptors: Array) -> Array:
        """The share of values that are outside the exemplars' range. One at the end of its byte may be far out."""
        mean, deviation, points, _ = self._space
        reach = _RANGE * (1 + 3 / len(points)) * deviation + 2
        at_end = ((descriptors == 0) | (descriptors == 255)) & (abs(descriptors - mean) > 2 * deviation + 2)
        return np.asarray(((abs(descriptors - mean) > reach) | at_end).mean(axis=1))


def ceiling(excess: Array) -> Array:
    """The most confidence that an image may get."""
    return np.interp(excess, list(_CEILINGS), list(_CEILINGS.values()))


def variety(blocks: Blocks) -> Array:
    """How much the texture varies from place to place: about 0 for blanks and noise. An embedding does not tell."""
    if "gist" in blocks:
        cells = blocks["gist"].astype(float32).reshape(len(blocks["gist"]), -1, 16).mean(axis=1)
        return np.asarray(cells.std(axis=1) / (cells.mean(axis=1) + 1e-4))
    if "grid" in blocks:
        bands = blocks["grid"].reshape(len(blocks["grid"]), 4, -1, GRID).mean(axis=2, dtype=float32)
        cells = bands.reshape(len(bands), 16, -1).mean(axis=2)
        return np.asarray(cells.std(axis=1) / (cells.mean(axis=1) + _FAINT))
    return np.ones(len(blocks["embedding"]), float32)


def _nearest(squared: Array, others: int) -> tuple[Array, Array]:
    """Each row's nearest columns, and the log of its mean distance to them."""
    count = min(_NEIGHBOURS, others)
    nearest = squared.argpartition(count - 1, axis=1)[:, :count]
    return nearest, np.log(np.sqrt(np.take_along_axis(squared, nearest, axis=1)).mean(axis=1) + 1e-3)


def _without_near_copies(squared: Array, labels: Array) -> Array:
    """Rows of which no two are versions of one picture. Those would vouch for each other, and set the limit too low."""
    kept = np.ones(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        within = squared[np.ix_(rows, rows)]
        near = within < _NEAR_COPY * np.median(within)
        for at in range(len(rows)):
            kept[rows[at]] = not (near[at, :at] & kept[rows[:at]]).any()
    return np.flatnonzero(kept)


def _limits(signs: Array, guesses: Array, sizes: Array) -> Blocks:
    """Weights that add the signs up to a strangeness in standard deviations, and each class's limit on it."""
    count = len(signs)
    weights = _WEIGHTS / np.sqrt((count * signs.var(axis=0) + 5 * _USUAL_SPREADS**2) / (count + 5))
    strangeness = signs @ weights
    centred = strangeness - strangeness.mean()
    levels = _CLASS_SHARE * np.bincount(guesses, centred, len(sizes)) / (np.bincount(guesses, None, len(sizes)) + 5)
    deviation = np.sqrt((np.square(centred - levels[guesses]).sum() + 5 * _WEIGHTS @ _WEIGHTS) / (count + 5))
    skew = np.sum(((centred - levels[guesses]) / deviation) ** 3) / (count + 10)
    limit = _LIMIT + _SKEW * np.clip(skew, 0, 1.5) if np.median(sizes) > 1 else _LIMIT_OF_SINGLES
    return {"weights": weights / deviation, "limits": (strangeness.mean() + levels) / deviation + limit}


def _own_spread(projection: Blocks, training_images: int) -> float:
    """How much stranger the exemplars look than new images, because PCA spreads the images that it saw the widest."""
    if "images" not in projection or not any(name.startswith("pca.") for name in projection):
        return 0
    seen = int(projection["images"][0])
    return float(_OWN_SPREAD * min(training_images / seen, 1) ** 2 / np.sqrt(max(seen, 30)))


def _usual_high(values: Array, labels: Array) -> Array:
    """For each class, a high value of its own or of all classes, whichever is higher. A few strays do not move it."""
    own = [np.quantile(values[labels == label], 0.8) for label in range(labels.max() + 1)]
    return np.asarray(np.maximum(own, np.quantile(values, 0.9)))
