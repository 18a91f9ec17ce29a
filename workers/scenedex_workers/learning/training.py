"""Training the HIK SVM: choose the solver, choose its settings by cross-validation, and calibrate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from scenedex_workers.arrays import Array
from scenedex_workers.learning.classifier import Tables, softmax
from scenedex_workers.learning.exact import ExactSolver
from scenedex_workers.learning.linear import LinearSolver
from scenedex_workers.learning.problem import Problem, Setting
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.sampling import balanced_sample, rank_in_class
from scenedex_workers.learning.threads import results_of

_COSTS = (4.0, 1.0, 16.0)  # The SVM's C. The first wins a tie, and stands in where nothing can be held out.
_WEIGHTS = (0.3, 3.0)  # Factors on the adjustable parts' weight, which are tried besides 1.
_EXACT_IMAGES = 5000  # The most that the exact solver takes.
_EXACT_WORK = 2e9  # Images squared, times classes.
_IMAGES_TO_CHOOSE_ON = {"exact": 2000, "linear": 10_000}  # The sample on which settings are compared.
_USUAL_SHARPNESS = 3.0  # Logits for each unit of SVM score. Calibration starts here, and is drawn back to it.


@dataclass(frozen=True, kw_only=True)
class Trained:
    """`tables` give calibrated logits. `held_out` has each row's cross-validated probabilities, or NaN."""

    tables: Tables
    setting: Setting
    solver: str
    held_out: Array
    accuracy: float | None


def train(problem: Problem, *, cost: float | None = None, solver: str = "auto") -> Trained:
    """Train on at least two classes. `solver` is `exact`, `linear` or `auto`."""
    count = len(problem.labels)
    if solver == "auto":
        solver = "exact" if count <= _EXACT_IMAGES and count**2 * problem.classes <= _EXACT_WORK else "linear"
    kind, folds = (ExactSolver, 4) if solver == "exact" else (LinearSolver, 3)
    machine = kind(problem)
    costs = _COSTS if cost is None else (cost,)
    if count > (enough := max(_IMAGES_TO_CHOOSE_ON[solver], 2 * folds * problem.classes)):
        smaller = problem.subset(balanced_sample(problem.labels, enough))
        setting, _ = _choose(kind(smaller), smaller, costs, folds)
        raw, *parts = results_of([partial(machine.tables, setting), *_folds(machine, problem.labels, setting, folds)])
        scores = _joined(problem, parts)
    else:
        setting, scores = _choose(machine, problem, costs, folds)
        raw = machine.tables(setting)
    tested = ~np.isnan(scores[:, 0])
    sharpness, offsets = _calibrate(scores[tested], problem.labels[tested], np.bincount(problem.labels))
    alone = np.flatnonzero(~tested)
    if len(alone) and len(np.unique(problem.labels[tested])) > 1:
        # What the other classes make of each class's only image, whose label may be a slip of the keyboard.
        scores[alone] = machine.held_out_scores(np.flatnonzero(tested), alone, setting)
        scores[np.ix_(alone, problem.labels[alone])] = -np.inf
    held_out = softmax(sharpness * scores + offsets)
    accuracy = float((held_out.argmax(axis=1) == problem.labels)[tested].mean()) if tested.any() else None
    tables = Tables(top=raw.top, heights=raw.heights * np.float32(sharpness), bias=sharpness * raw.bias + offsets)
    return Trained(tables=tables, setting=setting, solver=solver, held_out=held_out, accuracy=accuracy)


def train_on(projection: Projection, descriptors: Array, labels: Array) -> Trained:
    """Train on a projection's descriptors, with its weights."""
    return train(Problem.of(descriptors, labels, projection.arrays["weights"], projection.arrays["adjustable"]))


def _choose(
    machine: ExactSolver | LinearSolver, problem: Problem, costs: tuple[float, ...], folds: int
) -> tuple[Setting, Array]:
    """The best C, then the best weight at that C, by calibrated log loss, which is steadier than accuracy."""
    tried: dict[Setting, tuple[float, Array]] = {}

    def best_after(settings: list[Setting]) -> Setting:
        for setting in settings:
            scores = _joined(problem, results_of(_folds(machine, problem.labels, setting, folds)))
            tested = ~np.isnan(scores[:, 0])
            labels = problem.labels[tested]
            sharpness, offsets = _calibrate(scores[tested], labels, np.bincount(problem.labels))
            loss = -log_softmax(sharpness * scores[tested] + offsets, axis=1)[np.arange(len(labels)), labels].sum()
            tried[setting] = loss, scores
        return min(tried, key=lambda setting: tried[setting][0])

    best = best_after([Setting(cost=cost) for cost in costs])
    if problem.adjustable.any():
        best = best_after([Setting(cost=best.cost, weight=weight) for weight in _WEIGHTS])
    return best, tried[best][1]


def _folds(machine: ExactSolver | LinearSolver, labels: Array, setting: Setting, count: int) -> list[Callable[[], Any]]:
    """Calls that each give some rows, and their scores from a model that did not see them.

    A class's only image is never held out.
    """
    fold = np.where(np.bincount(labels)[labels] > 1, (rank_in_class(labels) + labels) % count, -1)

    def hold_out(number: int) -> tuple[Array, Array]:
        test = np.flatnonzero(fold == number)
        return test, machine.held_out_scores(np.flatnonzero(fold != number), test, setting)

    return [partial(hold_out, number) for number in np.unique(fold[fold >= 0])]


def _joined(problem: Problem, folds: Iterable[tuple[Array, Array]]) -> Array:
    """Each row's held-out scores, or NaN."""
    scores = np.full((len(problem.labels), problem.labels.max() + 1), np.nan, np.float32)
    for rows, found in folds:
        scores[rows] = found
    return scores


def _calibrate(scores: Array, labels: Array, counts: Array) -> tuple[float, Array]:
    """One temperature, and offsets in proportion to the log of class size that undo the pull of large classes."""
    size = np.log(counts) - np.log(counts).mean()
    step = len(labels) // 20_000 + 1
    scores, labels = scores[::step].astype(float), labels[::step]
    # Smoothed targets (Platt) keep a few cleanly separated images from claiming certainty.
    targets = np.full(scores.shape, 1 / (len(labels) + 2) / len(counts))
    targets[np.arange(len(labels)), labels] += 1 - 1 / (len(labels) + 2)
    importance = (counts.mean() / counts[labels, None]) ** 0.5

    def loss(point: Array) -> tuple[float, Array]:
        logs = log_softmax(point[0] * scores + point[1] * size, axis=1)
        error, drift = importance * (np.exp(logs) - targets), 0.1 * (point - [_USUAL_SHARPNESS, 0])
        gradient = np.array([(error * scores).sum(), (error * size).sum()])
        return -(importance * targets * logs).sum() + 5 * drift @ drift, gradient + drift

    point = minimize(loss, [_USUAL_SHARPNESS, 0], jac=True, bounds=[(0.05, None), (None, None)]).x
    return float(point[0]), point[1] * size
