"""Measuring classification and search on a labelled collection, through the code that serves them."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex.model.fit import WAITING, ensure_index
from scenedex.progress import Watcher
from scenedex.workspace import Workspace
from scenedex_storage.catalog.edits import count_images
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers import limits
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.familiarity import Familiarity, variety
from scenedex_workers.learning.layouts import LAYOUTS
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.sampling import rank_in_class
from scenedex_workers.models import Classifier
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.searcher import Searcher

RECALLS = np.linspace(0.05, 1, 20)
FROM_PAPER_BLOCKS = LAYOUTS.keys() - {"rich", "deep"}
_USUAL_TRAINING = 100
_MISTAKES = 48
_QUERIES = 5000
_SELF_QUERIES = 1000


@dataclass(frozen=True)
class Mistake:
    """`found` is the label that was predicted, or that of the best match."""

    id: str
    path: str
    label: str
    found: str
    score: float


@dataclass(frozen=True)
class Evaluation:
    """`confusion[true][found]` is in the order of `labels`. `curves` has each label's precision at recall 0.05 to 1."""

    labels: list[str]
    confusion: list[list[int]]
    curves: list[list[float]]
    mistakes: list[Mistake]


@dataclass(frozen=True)
class ClassifyEvaluation(Evaluation):
    """`splits` has each split's mean per-class accuracy, and `confusion` adds up all of them."""

    features: str
    dimensions: int
    accuracy: float
    mean_class_accuracy: float
    splits: list[float]
    calibration_error: float

    def measures(self) -> dict[str, float | str]:
        return {
            "Mean per-class accuracy": self.mean_class_accuracy,
            "Accuracy": self.accuracy,
            "Expected calibration error": self.calibration_error,
            "Features": self.features,
            "Dimensions": self.dimensions,
            "Splits": len(self.splits),
        }


@dataclass(frozen=True)
class SearchEvaluation(Evaluation):
    """`confusion` counts the labels among each query's best `k`.

    `self_first` is the share of queries that their own features rank first.
    """

    method: str
    k: int
    queries: int
    precision_at_k: float
    recall_at_k: float
    map: float
    self_first: float

    def measures(self) -> dict[str, float | str]:
        return {
            f"Precision at {self.k}": self.precision_at_k,
            f"Recall at {self.k}": self.recall_at_k,
            "Mean average precision": self.map,
            "Query ranked first": self.self_first,
            "Method": self.method,
            "Queries": self.queries,
        }


def split(
    hashes: Array, classes: Array, train_each: int | None, test_each: int | None, seed: list[int]
) -> tuple[Array, Array]:
    """Training and test rows. A content that is in training is never tested on."""
    distinct = np.unique(np.column_stack([hashes, classes.astype(np.uint64)]), axis=0, return_index=True)[1]
    ranks, sizes = rank_in_class(classes[distinct], seed), np.bincount(classes[distinct])
    quota = (
        np.full(len(sizes), train_each)
        if train_each
        else np.where(sizes > 1.2 * _USUAL_TRAINING, _USUAL_TRAINING, (sizes + 1) // 2)
    )
    beyond = ranks - quota[classes[distinct]]
    train, test = distinct[beyond < 0], distinct[(beyond >= 0) & (beyond < (test_each or len(hashes)))]
    return train, test[~np.isin(hashes[test], hashes[train])]


def _stored_split(
    catalog: Catalog, positions: Array, classes: Array, names: list[str], tested: str, watcher: Watcher
) -> tuple[Array, Array]:
    """The same from the stored splits."""
    splits, hashes = catalog.attribute("split", positions), catalog.attribute("hash", positions)
    train, test = (np.flatnonzero(catalog.texts.equal(splits, name)) for name in ("train", tested))
    if (seen := np.isin(hashes[test], hashes[train])).any():
        watcher.tell(f"not tested, since train has the same bytes: {count_images(int(seen.sum()))}")
    if not catalog.attribute("drawn_split", positions[test]).all():
        watcher.tell("these splits come from folders, so a leak may flatter the score; `scenedex audit` finds those")
    test = test[~seen]
    for name, rows in (("train", train), (tested, test)):
        if not len(rows):
            raise NotFoundError(f"the split {name!r} has no labelled image of its own; `scenedex split` draws splits")
    if len(lacking := np.setdiff1d(classes, classes[train])):
        raise NotFoundError(f"the split 'train' has no image of {names[lacking[0]]!r}, so that cannot be learnt")
    return train, test


def evaluate_classify(
    log: Log,
    watcher: Watcher,
    features: str | None,
    train_each: int | None,
    test_each: int | None,
    repeats: int,
    seed: int,
    stored: str | None,
) -> ClassifyEvaluation:
    """With `stored`, that split is tested once, after training on the stored `train`."""
    from scenedex_workers.learning.training import train_on

    catalog = log.catalog
    positions, classes, names = _labelled(catalog)
    rows, features = catalog.places(positions), features or Recipe.of(catalog.recipe).features
    families = _families(catalog, features)
    rows = _places_with(catalog, rows, families, features)
    if train_each and (sizes := np.bincount(classes)).min() <= train_each:
        raise UsageError(
            f"{names[sizes.argmin()]!r} has {sizes.min()} images, too few to train on {train_each} and test on the rest"
        )
    tested: list[Array] = []
    chances = []
    draws = (split(rows["hash"], classes, train_each, test_each, [seed, repeat]) for repeat in range(repeats))
    for train, test in [_stored_split(catalog, positions, classes, names, stored, watcher)] if stored else draws:
        watcher.check()
        watcher.progress("Evaluating", len(tested), 1 if stored else repeats)
        if not len(test):
            raise NotFoundError("evaluating needs a label with at least two different images")
        blocks = by_block(shards.read(log.objects, rows[train], families))
        projection = Projection.fit_on(features, blocks)
        descriptors = projection.descriptors(blocks)
        familiarity = Familiarity.fit(descriptors, variety(blocks), classes[train], projection.arrays)
        classifier = Classifier(names, train_on(projection, descriptors, classes[train]).tables, familiarity)
        tested.append(test[shards.by_shard(rows[test])])
        tables = shards.stream(log.objects, shards.locate(rows[tested[-1]]), families)
        chances.append(np.vstack([classifier.classify(projection, by_block(table))[0] for table in tables]))
    matrices = [
        _confusion(classes[test], each.argmax(axis=1), len(names)) for test, each in zip(tested, chances, strict=True)
    ]
    splits = [
        float(np.mean(matrix.diagonal()[matrix.any(axis=1)] / matrix.sum(axis=1)[matrix.any(axis=1)]))
        for matrix in matrices
    ]
    test, pooled = np.concatenate(tested), np.vstack(chances)
    found, confidence = pooled.argmax(axis=1), pooled.max(axis=1)
    right = found == classes[test]
    return ClassifyEvaluation(
        labels=names,
        confusion=np.sum(matrices, axis=0).tolist(),
        curves=[_curve(classes[test][(-column).argsort()] == label).tolist() for label, column in enumerate(pooled.T)],
        mistakes=_mistakes(
            catalog, positions[test][~right], [names[label] for label in found[~right]], confidence[~right]
        ),
        features=features,
        dimensions=projection.dimensions,
        accuracy=float(right.mean()),
        mean_class_accuracy=float(np.mean(splits)),
        splits=splits,
        calibration_error=float(
            abs(np.bincount((confidence * 15).astype(int).clip(max=14), right - confidence)).sum() / len(right)
        ),
    )


def evaluate_search(workspace: Workspace, options: SearchOptions) -> SearchEvaluation:
    if options.method not in METHODS:
        raise UsageError(f"{options.method} finds no images by their label; choose {', '.join(METHODS)}")
    ensure_index(workspace)
    return workspace.read(lambda log: _evaluate_search(log, workspace.watcher, options.method, options.k))


def _evaluate_search(log: Log, watcher: Watcher, method: str, k: int) -> SearchEvaluation:
    """Each labelled image is a query, left out of its own results. Images with its label are the relevant ones."""
    catalog = log.catalog
    index, (positions, classes, names) = Searcher(log.objects, catalog).index, _labelled(catalog)
    hashes, sizes = catalog.attribute("hash"), np.bincount(classes)
    class_of = np.full(len(hashes), -1)
    class_of[positions] = classes
    queries = positions[catalog.attribute("id", positions).argsort()[:_QUERIES]]
    confusion, curves = np.zeros((len(names),) * 2, int), np.zeros((len(names), len(RECALLS)))
    scored, first, wrong = [], [], []
    for done, query in enumerate(queries.tolist()):
        watcher.check()
        watcher.progress("Evaluating", done, len(queries))
        if not (example := index.example(int(hashes[query]))):
            continue
        ranked, scores = index.rank(example, METHODS[method], limits.RESULTS)
        twins = catalog.with_content(hashes[[query]])[1]
        if done < _SELF_QUERIES:  # Without its hash, since search puts a known content first whatever its score.
            first.append(hashes[index.rank(replace(example, hash=0), METHODS[method], 1)[0][0]] == hashes[query])
        others, label = hashes[ranked] != hashes[query], class_of[query]
        found, relevant = (
            class_of[ranked[others]],
            sizes[label] - (class_of[twins] == label).sum(),
        )
        if not relevant:
            continue
        hits = found == label
        average = (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / relevant
        scored.append((hits[:k].sum() / k, hits[:k].sum() / relevant, average, label))
        confusion[label] += np.bincount(found[:k][found[:k] >= 0], minlength=len(names))
        curves[label] += _curve(hits, relevant)
        if len(hits) and not hits[0]:
            wrong.append((query, catalog.label(ranked[others][0]) or "no label", scores[others][0]))
    if not scored:
        raise NotFoundError("evaluating needs a label with at least two different images")
    precision, recall, averages, asked = np.array(scored).T
    return SearchEvaluation(
        labels=names,
        confusion=confusion.tolist(),
        curves=(curves / np.maximum(np.bincount(asked.astype(int), minlength=len(names)), 1)[:, None]).tolist(),
        mistakes=_mistakes(
            catalog,
            np.array([each[0] for each in wrong]),
            [each[1] for each in wrong],
            np.array([each[2] for each in wrong]),
        ),
        method=method,
        k=k,
        queries=len(scored),
        precision_at_k=float(precision.mean()),
        recall_at_k=float(recall.mean()),
        map=float(averages.mean()),
        self_first=float(np.mean(first)),
    )


def _labelled(catalog: Catalog) -> tuple[Array, Array, list[str]]:
    positions = catalog.labelled()
    classes, names = catalog.classes(positions)
    if len(names) < 2:
        raise NotFoundError(
            "evaluating needs images of at least two labels; add them with `scenedex ingest FOLDER --labels folders`"
        )
    return positions, classes, names


def _families(catalog: Catalog, features: str) -> list[str]:
    if features not in LAYOUTS:
        raise UsageError(f"there is no feature set {features!r}; choose {', '.join(LAYOUTS)}")
    recipe = Recipe.of(catalog.recipe) if features == "deep" else Recipe("rich" if features == "rich" else "paper")
    if features == "deep" and not recipe.network:
        raise _lacking(features)
    return recipe.descriptor_families


def _places_with(catalog: Catalog, rows: Array, families: list[str], features: str) -> Array:
    """For each row, where its content has these families. That may be with an identical file."""
    twins = catalog.one_with_content(rows["hash"], families)
    if not catalog.has_families(rows["shard"][twins < 0], families, lost_too=True).all():
        raise _lacking(features)
    if lost := int((twins < 0).sum()):
        raise NotFoundError(f"{lost:,} labelled images cannot be read; {WAITING}")
    return catalog.places(twins)


def _lacking(features: str) -> NotFoundError:
    return NotFoundError(
        f"the collection lacks {features} features; add them with `scenedex fit --features {features}`"
    )


def _confusion(truth: Array, found: Array, classes: int) -> Array:
    return np.bincount(truth * classes + found, minlength=classes**2).reshape(classes, classes)


def _curve(hits: Array, relevant: int | None = None) -> Array:
    """Precision at each of RECALLS, for results in order."""
    ranks = np.flatnonzero(hits) + 1
    precision = np.append(np.arange(1, len(ranks) + 1) / ranks, 0)
    needed = np.ceil(RECALLS * (relevant or len(ranks)) - 1e-9).astype(int)
    return np.asarray(precision[(needed - 1).clip(0, len(ranks))])


def _mistakes(catalog: Catalog, positions: Array, found: list[str], scores: Array) -> list[Mistake]:
    """The most confident mistakes, each image once."""
    order = (-scores).argsort()
    worst = order[np.sort(np.unique(positions[order], return_index=True)[1])][:_MISTAKES].tolist()
    return [
        Mistake(
            catalog.id(positions[at]),
            catalog.path(positions[at]),
            catalog.label(positions[at]) or "",
            found[at],
            float(scores[at]),
        )
        for at in worst
    ]
