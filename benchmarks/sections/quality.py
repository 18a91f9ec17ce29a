"""Retrieval, the classifier's shortcuts, and segmentation."""

from pathlib import Path

import numpy as np
import oracles
from edits import jpeg
from fixtures import files, store_of
from measuring import command, report
from PIL import Image

from scenedex import Collection, SceneDescriptor
from scenedex_storage.format.columns import Ragged
from scenedex_workers.learning.exact import ExactSolver
from scenedex_workers.learning.problem import Problem, Setting
from scenedex_workers.learning.sampling import rank_in_class
from scenedex_workers.learning.training import train
from scenedex_workers.media.decoding import decode
from scenedex_workers.search.methods import METHODS
from scenedex_workers.vision import corners, matching, segmentation
from scenedex_workers.vision.resizing import fit_within


def measure(given, scratch):
    collection = Collection(store_of(given, given.corel))
    for method, least in (("descriptor", 0.83), ("corners", 0.30), ("corner-pairs", None)):
        result = collection.evaluate_search(method=method)
        report(f"{method}: P@20", result.precision_at_k, least=least)
        report(f"{method}: mAP", result.map)
        report(f"{method}: stored features rank their image first", result.self_first, least=least and 1)
        report(f"{method}: re-saved file finds its original first", resaved_first(collection, given.corel, method))
    _other_sets(given, collection)
    _classifier(given, scratch)
    _segmentation(files(given.corel))


def resaved_first(collection, folder, method="descriptor"):
    """The share of photos that come first for a JPEG copy, whose bytes the collection does not know."""
    found = []
    for file in files(folder):
        with Image.open(file) as image:
            [result] = collection.search(jpeg(image, 90), k=1, method=method)
        found.append(Path(result.results[0].path).read_bytes() == file.read_bytes())
    return np.mean(found)


def _other_sets(given, corel):
    """Each task on the other's set: ranking was tuned on Corel-1k, and classification on 15-scene."""
    scenes = Collection(store_of(given, given.scenes))
    for method in METHODS:
        result = scenes.evaluate_search(method=method)
        report(f"{method} on {given.scenes.name}: P@20", result.precision_at_k)
        report(f"{method} on {given.scenes.name}: mAP", result.map)
    for features in ("paper", "rich"):
        result = corel.evaluate_classify(features=features, train_per_class=50, seed=2027)
        report(f"{features} on {given.corel.name}: mean per-class accuracy", 100 * result.mean_class_accuracy, "%")


def _classifier(given, scratch):
    images = np.array(files(given.scenes))
    labels = np.unique([file.parent.name for file in images], return_inverse=True)[1]
    trained = rank_in_class(labels, 7) < 100
    describer = SceneDescriptor()
    values, others = (
        describer.fit_transform(images[trained]).astype("f"),
        describer.transform(images[~trained]).astype("f"),
    )
    problem = Problem.of(values, labels[trained], np.ones(values.shape[1]), np.zeros(values.shape[1], bool))
    solver = ExactSolver(problem)
    coefficients, bias = solver.solve(np.arange(len(values)), Setting(cost=4))
    exact = np.array([np.minimum(values, row) @ problem.scale.astype("f") for row in others]) @ coefficients + bias
    agreement = (solver.tables(Setting(cost=4)).scores(others).argmax(axis=1) == exact.argmax(axis=1)).mean()
    report("table prediction equal to the kernel SVM's", 100 * agreement, "%", least=99.5)
    exact, linear = (
        (train(problem, solver=name).tables.scores(others).argmax(axis=1) == labels[~trained]).mean()
        for name in ("exact", "linear")
    )
    report("exact solver's accuracy minus the linear solver's", 100 * (exact - linear), "points", most=1)
    Collection(scratch / "fit").ingest(images[trained], labels="folders", fit=False)
    report(
        f"fit on {trained.sum():,} labelled images", command("fit", "--store", scratch / "fit").seconds, "s", most=20
    )


def _segmentation(photos):
    """The shortcut beside a plain mean shift: in the painted colours, and in what its corners retrieve."""

    def both(file):
        rgb = fit_within(decode(file.read_bytes()).rgb, 256)
        luv = segmentation.correct_illumination(segmentation.to_luv(rgb))
        labels, colours = segmentation.regions(segmentation.mean_shift(luv, 2, 3.0), 3.0, 4)
        plain = oracles.painted(oracles.mean_shift(luv, 2, 3.0), 3.0, 4)
        theirs = corners.painted_corners(plain[..., 0].astype("f"))
        return np.median(np.linalg.norm(colours[labels] - plain, axis=2)), corners.corners(rgb), theirs

    def precision(sets):
        stored, labels = Ragged.of(sets), np.array([file.parent.name for file in photos])
        scores = [matching.matched_shares(each, stored.values, stored.bounds, np.arange(len(sets))) for each in sets]
        return (labels[np.argsort(scores)[:, -21:-1]] == labels[:, None]).mean()

    gaps, ours, theirs = zip(*map(both, photos), strict=True)
    report("segmentation beside plain mean shift: median colour gap", np.mean(gaps), "L*u*v*", most=1.5)
    report("segmentation beside plain mean shift: P@20 lost", precision(theirs) - precision(ours), most=0.01)
