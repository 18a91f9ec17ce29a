"""One-vs-rest HIK SVMs on scikit-learn, from the whole kernel matrix."""

import numpy as np
import sklearn
from sklearn.svm import SVC

from scenedex_workers.arrays import Array
from scenedex_workers.learning.classifier import Tables
from scenedex_workers.learning.intersection import gram
from scenedex_workers.learning.problem import Problem, Setting
from scenedex_workers.learning.threads import in_parallel

_SEGMENTS = 24  # Straight pieces in each dimension's table.
_FEWEST_SEGMENTS = 8  # However many classes there are.
_TABLE_VALUES = 2**25  # Dimensions times classes times pieces, past which there are fewer pieces: 128 MiB of float32.


class ExactSolver:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._values = (problem.values * problem.scale).astype(np.float32)
        self._fixed = gram(self._values[:, ~problem.adjustable])
        self._adjustable = gram(self._values[:, problem.adjustable])

    def held_out_scores(self, train: Array, test: Array, setting: Setting) -> Array:
        coefficients, bias = self.solve(train, setting)
        scores: Array = self._kernel(test, train, setting) @ coefficients + bias
        return scores

    def tables(self, setting: Setting) -> Tables:
        problem = self._problem
        coefficients, bias = self.solve(np.arange(len(self._values)), setting)
        affordable = _TABLE_VALUES // (self._values.shape[1] * problem.classes)
        knots = np.linspace(0, 1, 1 + int(np.clip(affordable, _FEWEST_SEGMENTS, _SEGMENTS)))
        top, weights = (problem.top * problem.scale).astype(np.float32), coefficients.astype(np.float32)
        heights = np.stack(in_parallel(lambda knot: np.minimum(self._values, top * float(knot)).T @ weights, knots), 1)
        heights[problem.adjustable] *= setting.weight
        return Tables(top=problem.top, heights=heights, bias=bias)

    def solve(self, train: Array, setting: Setting) -> tuple[Array, Array]:
        """Dual coefficients (len(train), classes) and biases."""
        matrix, labels = self._kernel(train, train, setting), self._problem.labels[train]
        coefficients, bias = np.zeros((len(train), self._problem.classes)), np.full(self._problem.classes, -1.0)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for label in np.unique(labels):
                machine = SVC(C=setting.cost, kernel="precomputed").fit(matrix, labels == label)
                coefficients[machine.support_, label] = machine.dual_coef_[0]
                bias[label] = machine.intercept_[0]
        return coefficients, bias

    def _kernel(self, rows: Array, columns: Array, setting: Setting) -> Array:
        part = np.ix_(rows, columns)
        matrix: Array = self._adjustable[part]
        matrix *= setting.weight
        matrix += self._fixed[part]
        return matrix
