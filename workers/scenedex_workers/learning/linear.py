"""One-vs-rest HIK SVMs in time linear in the number of images.

`min(x, y)` is the inner product of two step functions. Averaging those over a few segments gives an
explicit map (Maji and Berg, "Max-margin additive classifiers for detection"), on which dual
coordinate descent (Hsieh et al., 2008) runs. The map of a row is made when it is needed, never stored.
"""

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.learning.classifier import Tables
from scenedex_workers.learning.problem import Problem, Setting

_SEGMENTS = 6  # Values of the explicit map for each dimension.
_EPOCHS = 12  # The most passes over the training rows.
_TOLERANCE = 0.02  # The descent ends when no row violates optimality by this much. The margin is 1.
_SETTLED = 0.35  # A row this far beyond a class's margin is seldom looked at again for that class.


class LinearSolver:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def held_out_scores(self, train: Array, test: Array, setting: Setting) -> Array:
        return self._solve(train, setting).scores(self._problem.values[test])

    def tables(self, setting: Setting) -> Tables:
        return self._solve(np.arange(len(self._problem.values)), setting)

    def _solve(self, train: Array, setting: Setting) -> Tables:
        problem, generator = self._problem, np.random.default_rng(0)
        per_segment = (_SEGMENTS / problem.top).astype(float32)
        gain = np.sqrt(problem.scale * np.where(problem.adjustable, setting.weight, 1) / per_segment).astype(float32)
        # Centring the map makes the descent converge in a few passes.
        sample = problem.values[generator.permutation(train)[:2000]] * per_segment
        centre = np.stack([np.clip(sample - segment, 0, 1).mean(axis=0, dtype=float32) for segment in range(_SEGMENTS)])
        weights = np.zeros((problem.classes, centre.size + 1), float32)
        duals = np.zeros((len(problem.values), problem.classes), float32)
        active = np.ones(duals.shape, bool)
        for epoch in range(_EPOCHS):
            if epoch == 3:
                active[:] = True  # The first verdicts came from a half-trained model.
            order = generator.permutation(train)
            state = (weights, duals, active)
            if (
                _pass(problem.values, problem.labels, order, per_segment, gain, centre, setting.cost, *state)
                < _TOLERANCE
            ):
                break
        slopes = weights[:, :-1].reshape(problem.classes, _SEGMENTS, -1) * gain
        heights = np.pad(slopes.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)]).transpose(2, 1, 0)
        bias = weights[:, -1] - (slopes * centre).sum(axis=(1, 2), dtype=float)
        return Tables(top=problem.top, heights=np.ascontiguousarray(heights), bias=bias)


@kernel
def _pass(
    values: Array,
    labels: Array,
    order: Array,
    per_segment: Array,
    gain: Array,
    centre: Array,
    cost: float,
    weights: Array,
    duals: Array,
    active: Array,
) -> float:
    """One pass of the squared-hinge dual. Returns the largest violation of optimality that it met."""
    mapped, worst, ridge = np.ones(weights.shape[1], float32), 0.0, 0.5 / cost
    for row in order:
        if not active[row].any():
            continue
        source = values[row]
        for segment in range(len(centre)):
            part, middle, start = mapped[segment * source.size :], centre[segment], float32(segment)
            for index in range(source.size):
                filled = min(max(float32(source[index]) * per_segment[index] - start, float32(0)), float32(1))
                part[index] = (filled - middle[index]) * gain[index]
        curvature = _dot(mapped, mapped) + ridge
        for label in np.flatnonzero(active[row]):
            sign, dual, weight = 1.0 if labels[row] == label else -1.0, duals[row, label], weights[label]
            gradient = sign * _dot(weight, mapped) - 1 + ridge * dual
            if dual == 0 and gradient >= 0:
                active[row, label] = gradient < _SETTLED
                continue
            worst = max(worst, abs(gradient))
            duals[row, label] = max(dual - gradient / curvature, 0)
            step = float32(sign * (duals[row, label] - dual))
            for index in range(mapped.size):
                weight[index] += step * mapped[index]
    return worst


@kernel
def _dot(left: Array, right: Array) -> float32:
    total = float32(0)
    for index in range(left.size):
        total += left[index] * right[index]
    return total
