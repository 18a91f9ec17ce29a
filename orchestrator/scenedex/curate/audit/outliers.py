"""`outlier`: images that lie far from their peers, which are those of their label, or else the whole collection."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from scenedex.curate.audit.distributions import distribution
from scenedex.curate.audit.measuring import split_like
from scenedex.curate.audit.records import Distribution
from scenedex.dispatch.loop import Dispatcher
from scenedex.dispatch.scratch import scratch
from scenedex.model.index import partition_rows
from scenedex_storage.catalog.edits import commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.findings import new_findings
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.tasks import messages

# Chosen on every second photo of 15-scene and Corel-1k, with strangers planted at 1%.
_FEWEST = 10  # Distinct pictures. A smaller label has the whole collection as its peers.
_OF_A_LABEL = 200  # References: the peers that each image is compared with. These cost a twentieth of describing it.
_OF_ALL = 600  # The same for the whole collection, which is more varied.
_AT_ONCE = 10_000  # References that a task holds, which is 40 MB. More labels take several rounds.
_READ = 25_000  # References come from the shards of about this many pictures, since a shard is read whole.
_POOLED = 10  # A label's spread is blended with that of all labels, as if that came from this many pictures.
_LEAST_SPREAD = 0.04  # Of the usual distance. Near copies have none, and labels of photos about 0.06.
_LEAST_SPREADS = (0.01, 0.02)  # The same for the local ratio and for extremeness. Photos have 0.06 and 0.03.
_LEAD = 2  # Spreads by which all labels' view may exceed the own label's, so that no varied label is flagged whole.
_MAD = 1.48  # Times the median absolute deviation is a normal distribution's standard deviation.
# Spreads above the usual at which about 1 ordinary photo in 200 is flagged: within a label, and among all.
_LIMIT_IN_LABEL, _LIMIT_IN_ALL = 2.5, 5


def outlier_findings(log: Log, dispatcher: Dispatcher) -> tuple[Array, Distribution]:
    """Store every content's `outlier_score`. Raises NotFoundError if the collection allows none."""
    catalog = log.catalog
    peers = _Peers(log, catalog, dispatcher)
    positions, labels = peers.positions, catalog.labels_at(peers.positions)
    if len(positions) < _FEWEST:
        raise NotFoundError(f"it takes {_FEWEST} distinct pictures to tell what is usual")
    in_label = (labels != 0) & (np.bincount(labels)[labels] >= _FEWEST)
    beyond = np.empty(len(positions))  # Zero at the limit, and -1 for a usual picture.
    if in_label.any():
        distances = peers.compare_with_labels(np.where(in_label, labels, 0))[in_label]
        beyond[in_label] = _deviations_in_labels(distances, labels[in_label]) / _LIMIT_IN_LABEL - 1
    if not in_label.all():
        beyond[~in_label] = _deviations_in_all(*peers.compare_with_all(~in_label)) / _LIMIT_IN_ALL - 1
    scores = (0.5 + beyond / (abs(beyond) + 1) / 2).astype(np.float32)
    _store_scores(log, catalog.attribute("hash", positions), scores)

    flagged = np.flatnonzero(beyond > 0)
    which, images = catalog.with_content(catalog.attribute("hash", positions[flagged]))
    same = (catalog.labels_at(images) == 0) | (catalog.labels_at(images) == labels[flagged[which]])
    rows = flagged[which[same]]
    reasons = (
        "it is unlike the other images " + (f"labelled {catalog.texts[label]!r}" if label else "of the collection")
        for label in (labels * in_label)[rows].tolist()
    )
    return (
        new_findings(catalog, "outlier", images[same], scores=scores[rows], reasons=reasons),
        distribution("Outlier score", "outlier", scores, 0.5, high_is_bad=True),
    )


class _Peers:
    """Has tasks compare pictures with samples of their peers. A row is a place in `positions`."""

    def __init__(self, log: Log, catalog: Catalog, dispatcher: Dispatcher) -> None:
        model = catalog.require_model()
        recipe = Recipe.of_model(model.recipe)
        self.positions = _one_for_each_content(catalog, catalog.having(catalog.positions(), recipe.descriptor_families))
        self._places, self._log, self._dispatcher = catalog.places(self.positions), log, dispatcher
        self._shared = log.objects.address, recipe, model.projection
        # Shard numbers and hashes are random, so the first of these are a fair sample.
        self._shuffled = np.lexsort((self._places["hash"], np.arange(len(self._places)) >= _READ))

    def compare_with_labels(self, labels: Array) -> Array:
        """Each row's distance from its label's pictures, or NaN for label 0."""
        sample = self._shuffled[labels[self._shuffled] != 0]
        sample = sample[labels[sample].argsort(kind="stable")]
        sample = sample[np.arange(len(sample)) - labels[sample].searchsorted(labels[sample]) < _OF_A_LABEL]
        rounds = np.where(labels != 0, labels[sample].searchsorted(labels) // _AT_ONCE, -1)
        distances = np.full(len(labels), np.nan)
        for number in np.unique(rounds[sample]).tolist():
            rows, references = np.flatnonzero(rounds == number), np.sort(sample[rounds[sample] == number])
            with self._described(references) as keys:
                work, theirs = self._work(rows), labels[references].tolist()
                requests = (
                    messages.CompareWithLabel(*self._shared, where, keys, ours.tolist(), theirs)
                    for where, ours in zip(work, split_like(labels[rows], work), strict=True)
                )
                distances[rows] = np.concatenate(self._dispatcher.gather("Looking for outliers", requests))
        return distances

    def compare_with_all(self, wanted: Array) -> tuple[Array, Array]:
        """The two measures of `CompareWithAll` for the rows in a mask, and for a sample of all that shows the usual."""
        references = np.sort(self._shuffled[:_OF_ALL])
        rows, measures = np.union1d(np.flatnonzero(wanted), references), np.empty((len(wanted), 2))
        with self._described(references) as keys:
            requests = (messages.CompareWithAll(*self._shared, where, keys) for where in self._work(rows))
            measures[rows] = np.concatenate(self._dispatcher.gather("Looking for outliers", requests))
        return measures[wanted], measures[references]

    def _work(self, rows: Array) -> list[list[shards.Slots]]:
        return partition_rows(self._places[rows], self._dispatcher)

    @contextmanager
    def _described(self, rows: Array) -> Iterator[list[str]]:
        requests = (messages.Describe(*self._shared, where) for where in self._work(rows))
        refs = self._dispatcher.gather("Describing references", requests)
        with ExitStack() as stack:
            yield [stack.enter_context(scratch(self._log.objects, ref)) for ref in refs]


def _one_for_each_content(catalog: Catalog, images: Array) -> Array:
    """A labelled one where there is one, in the order of their shards."""
    images = images[np.lexsort((catalog.attribute("id", images), catalog.labels_at(images) == 0))]
    images = catalog.one_for_each_content(images)
    return np.asarray(images[shards.by_shard(catalog.places(images))])


def _deviations_in_labels(distances: Array, labels: Array) -> Array:
    """A mean of two views, since a stranger hides in a varied label, but stands out beside all labels' distances."""
    within, overall = _standardised(distances, labels), _standardised(distances, np.zeros_like(labels))
    return np.asarray((within + np.minimum(overall, within + _LEAD)) / 2)


def _standardised(distances: Array, groups: Array) -> Array:
    """By how many of its group's robust spreads each distance lies above the group's median."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def medians(values: Array) -> Array:
        return np.asarray(values[np.lexsort((values, groups))][sizes.cumsum() - sizes + (sizes - 1) // 2])

    excess = (distances + 1) / (medians(distances)[groups] + 1) - 1  # Files that differ can have one descriptor.
    spreads = _MAD * (sizes * medians(abs(excess)) + _POOLED * np.median(abs(excess))) / (sizes + _POOLED)
    return np.asarray(excess / np.maximum(spreads, _LEAST_SPREAD)[groups])


def _deviations_in_all(measures: Array, usual: Array) -> Array:
    """The sum of both deviations, in its own spreads. The ratio finds other topics, and extremeness other media."""
    centres = np.median(usual, axis=0)
    spreads = np.maximum(_MAD * np.median(abs(usual - centres), axis=0), _LEAST_SPREADS)
    sums, usual_sums = (((each - centres) / spreads).sum(axis=1) for each in (measures, usual))
    return np.asarray(sums / max(_MAD * float(np.median(abs(usual_sums))), 1))


def _store_scores(log: Log, hashes: Array, scores: Array) -> None:
    def edit(catalog: Catalog) -> tuple[int, Entry]:
        changed = catalog.contents.at("outlier_score", catalog.contents.find(hashes)) != scores
        return int(changed.sum()), Entry(contents={"hash": hashes[changed], "outlier_score": scores[changed]})

    commit_counted(log, edit)
