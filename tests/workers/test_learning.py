"""The classifier, the estimators and the splits."""

import threading

import numpy as np
import pytest
from pictures import KINDS, scene
from product import shared
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from scenedex import HIKClassifier, SceneDescriptor
from scenedex.model.evaluate import split
from scenedex_workers.learning.exact import ExactSolver
from scenedex_workers.learning.intersection import gram
from scenedex_workers.learning.problem import Problem, Setting
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.threads import in_parallel, using_threads
from scenedex_workers.learning.training import train


def clouds(sizes, seed, apart=0.5):
    centres = np.random.default_rng(0).normal(size=(len(sizes), 64)) * apart
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return (centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), 64))).astype(np.float32), labels


def test_the_gram_matrix_is_the_intersection():
    values = np.random.default_rng(0).random((37, 19), np.float32)
    np.testing.assert_allclose(gram(values), np.minimum(values[:, None], values).sum(axis=2), rtol=1e-5)


@pytest.mark.parametrize("solver", ["exact", "linear"])
def test_threads_change_no_part_of_a_fit(solver, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 4)
    monkeypatch.setattr("scenedex_workers.learning.training._IMAGES_TO_CHOOSE_ON", {"exact": 100, "linear": 100})
    values, labels = clouds([150] * 4, 1)

    def fitted(threads):
        with using_threads(threads):
            meeting = threading.Barrier(threads, timeout=10)
            in_parallel(lambda _: meeting.wait(), range(threads))
            projection = Projection.fit_on("deep", {"embedding": values})
            descriptors = projection.descriptors({"embedding": values})
            trained = train(Problem.of(descriptors, labels, np.ones(64), np.zeros(64, bool)), solver=solver)
        return projection.arrays, trained.held_out, vars(trained.tables)

    np.testing.assert_equal(fitted(3), fitted(1))


def test_tables_agree_with_the_kernel_machine():
    (values, labels), (others, _) = clouds([60] * 5, 1), clouds([200] * 5, 2)
    values, others = (np.clip(each + 3, 0, 6) for each in (values, others))
    problem = Problem.of(values, labels, np.ones(64), np.zeros(64, bool))
    solver = ExactSolver(problem)
    coefficients, bias = solver.solve(np.arange(300), Setting(4))
    exact = (np.minimum(others[:, None], values) @ problem.scale) @ coefficients + bias
    assert (solver.tables(Setting(4)).scores(others).argmax(axis=1) == exact.argmax(axis=1)).mean() >= 0.995


@pytest.mark.parametrize("solver", ["exact", "linear"])
def test_rare_classes_are_learned_and_confidence_is_honest(solver):
    sizes = [400, 400, 12, 12]
    model = HIKClassifier(solver=solver).fit(*clouds(sizes, 1))
    values, labels = clouds([3 * size for size in sizes], 2)
    right = model.predict(values) == labels
    assert right[labels > 1].mean() > 0.6
    assert abs(model.predict_proba(values).max(axis=1).mean() - right.mean()) < 0.03
    assert abs(model.cv_accuracy_ - right.mean()) < 0.03


def test_hundreds_of_classes():
    model = HIKClassifier(C=4, solver="linear").fit(*clouds([5] * 200, 1, 1.5))
    assert model.score(*clouds([2] * 200, 2, 1.5)) > 0.95


def test_the_classifier_is_a_scikit_learn_estimator():
    assert all(result["status"] != "failed" for result in check_estimator(HIKClassifier(), on_skip=None))


def test_a_pipeline_goes_from_images_to_labels():
    images, labels = [np.asarray(scene(seed)) for seed in range(45)], KINDS * 15
    pipeline = make_pipeline(SceneDescriptor("paper"), HIKClassifier()).fit(images[:30], labels[:30])
    assert pipeline[0].transform(images[:2]).shape == (2, 1828)
    assert pipeline.score(images[30:], labels[30:]) > 0.9


def test_identical_files_stay_on_one_side_of_a_split():
    generator = np.random.default_rng(0)
    hashes, classes = generator.integers(0, 150, 300).astype(np.uint64), generator.integers(0, 3, 300)
    for seed in range(10):
        train, test = split(hashes, classes, 20, None, [seed])
        assert np.bincount(classes[train]).tolist() == [20] * 3
        assert len(test) > 50
        assert not set(hashes[train]) & set(hashes[test])


def test_15_scene_accuracy(collection):
    collection.ingest(shared("scene15"), labels="folders", fit=False)
    paper, rich = (collection.evaluate_classify(features=name, repeats=2) for name in ("paper", "rich"))
    assert paper.mean_class_accuracy >= 0.85
    assert rich.mean_class_accuracy >= 0.895
    assert rich.calibration_error <= 0.05


def test_corel_retrieval(collection):
    collection.ingest(shared("corel1k"), labels="folders")
    descriptor, corners = (collection.evaluate_search(method=name) for name in ("descriptor", "corners"))
    assert descriptor.precision_at_k >= 0.86
    assert corners.precision_at_k >= 0.265
    assert descriptor.self_first == corners.self_first == 1
