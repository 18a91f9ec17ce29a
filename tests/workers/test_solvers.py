"""The exact and the linear solver, and the choice between them."""

import numpy as np
import oracles
import pytest

from scenedex_workers.learning import linear, training
from scenedex_workers.learning.classifier import Tables
from scenedex_workers.learning.problem import Problem


def problem_of(count, classes, seed=0):
    labels = np.arange(count) % classes
    values = np.random.default_rng(0).random((classes, 8))[labels] + np.random.default_rng(seed + 1).random((count, 8))
    return Problem.of(values.astype(np.float32), labels, np.ones(8), np.zeros(8, bool))


@pytest.mark.parametrize(
    ("count", "classes", "asked", "expected"),
    [
        (5000, 2, "auto", "ExactSolver"),
        (5001, 2, "auto", "LinearSolver"),
        (2000, 500, "auto", "ExactSolver"),
        (2000, 501, "auto", "LinearSolver"),
        (5001, 2, "exact", "ExactSolver"),
        (10, 2, "linear", "LinearSolver"),
    ],
)
def test_the_solver_is_chosen_by_images_and_classes(count, classes, asked, expected, monkeypatch):
    class Chosen(Exception):
        """Ends the training, which is slow at these sizes."""

    for name in ("ExactSolver", "LinearSolver"):

        def stop(problem, name=name):
            raise Chosen(name)

        monkeypatch.setattr(training, name, stop)
    with pytest.raises(Chosen, match=expected):
        training.train(problem_of(count, classes), solver=asked)


def test_answers_hardly_change_at_the_switch(monkeypatch):
    monkeypatch.setattr(training, "_EXACT_IMAGES", 300)
    below, above = (training.train(problem_of(count, 3)) for count in (300, 301))
    assert (below.solver, above.solver) == ("exact", "linear")
    others = problem_of(2000, 3, seed=1)
    first, second = (each.tables.scores(others.values).argmax(axis=1) for each in (below, above))
    assert (first == second).mean() > 0.95
    assert (second == others.labels).mean() > 0.9


def test_passes_of_the_linear_solver_equal_the_oracle():
    problem, generator = problem_of(60, 3), np.random.default_rng(0)
    per_segment, gain = 6 / problem.top, generator.random(8, np.float32)
    centre = generator.random((6, 8), np.float32)
    steps = np.clip(problem.values[:, None] * per_segment - np.arange(6)[:, None], 0, 1)
    mapped = np.column_stack([((steps - centre) * gain).reshape(60, -1), np.ones(60)])
    weights, duals, plain_duals = np.zeros((3, 49), np.float32), np.zeros((60, 3), np.float32), np.zeros((60, 3))
    for _ in range(3):
        order, active = generator.permutation(60), np.ones((60, 3), bool)
        linear._pass(problem.values, problem.labels, order, per_segment, gain, centre, 4.0, weights, duals, active)
        plain_weights = oracles.descent_pass(mapped, problem.labels, order, 4.0, plain_duals)
        np.testing.assert_allclose(weights, plain_weights, atol=1e-4)
        np.testing.assert_allclose(duals, plain_duals, atol=1e-4)


def test_table_scores_equal_the_oracle():
    generator = np.random.default_rng(0)
    tables = Tables(1 + generator.random(5, np.float32), generator.random((5, 7, 3), np.float32), generator.random(3))
    values = generator.uniform(-0.5, 2.5, (130, 5)).astype(np.float32)  # Some lie past each end of their table.
    np.testing.assert_allclose(tables.scores(values), oracles.table_scores(tables, values), atol=1e-5)
