"""`outlier`: images that lie far from their peers, which are those of their label, or else the whole collection."""

from contextlib import suppress

import numpy as np

from scenedex.curate.audit.distributions import distribution
from scenedex.curate.audit.measuring import split_like
from scenedex.curate.audit.records import Distribution
from scenedex.dispatch.loop import Dispatcher
from scenedex.model.index import partition_rows
from scenedex_storage.catalog.edits import commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.findings import new_findings
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.stores.retry import retry_for
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.tasks import messages

_FEWEST = 10  # Distinct pictures. A smaller label has the whole collection as its peers.
_OF_A_LABEL = 200  # References: the peers that each image is compared with. These cost a twentieth of describing it.
_OF_ALL = 1000  # The same for the whole collection, which is more varied.
_AT_ONCE = 10_000  # References that a task holds, which is 40 MB. More labels take several rounds.
_READ = 25_000  # References come from the shards of about this many pictures, since a shard is read whole.
_POOLED = 10  # A group's spread is blended with that of all groups, as if that came from this many pictures.
_LEAST_SPREAD = 0.04  # Of the usual distance. Near copies have none, and labels of photos about 0.06.
_LEAD = 2  # Spreads by which the collection's view may exceed the label's, so that no varied label is flagged whole.
_LIMIT = 2.5  # Spreads above the usual distance. Over half of planted strangers lay beyond, and 1 other photo in 200.


def outlier_findings(log: Log, dispatcher: Dispatcher) -> tuple[Array, Distribution]:
    """Store every content's `outlier_score`. Raises NotFoundError if the collection allows none."""
    catalog = log.catalog
    recipe = Recipe.of_model(catalog.require_model().recipe)
    positions = _one_for_each_content(catalog, catalog.having(catalog.positions(), recipe.descriptor_families))
    if len(positions) < _FEWEST:
        raise NotFoundError(f"it takes {_FEWEST} distinct pictures to tell what is usual")
    labels = catalog.labels_at(positions)
    groups = np.where(np.bincount(labels)[labels] >= _FEWEST, labels, 0)  # Group 0 has everything as its peers.
    distances = np.empty(len(positions))
    for members, references, reference_groups in _rounds(catalog.places(positions), groups):
        distances[members] = _distances(
            log, catalog, dispatcher, (positions[members], groups[members]), (positions[references], reference_groups)
        )
    ratios, deviations = _deviations(distances, groups)
    beyond = deviations - _LIMIT
    scores = (0.5 + beyond / (abs(beyond) + _LIMIT) / 2).astype(np.float32)  # From 0 to 1, and a half at the limit.
    _store_scores(log, catalog.attribute("hash", positions), scores)

    flagged = np.flatnonzero(beyond > 0)
    which, images = catalog.with_content(catalog.attribute("hash", positions[flagged]))
    same = (catalog.labels_at(images) == 0) | (catalog.labels_at(images) == labels[flagged[which]])
    rows = flagged[which[same]]
    reasons = (
        f"it is {ratio - 1:.0%} further than usual from the nearest images "
        + (f"labelled {catalog.texts[group]!r}" if group else "of the collection")
        for ratio, group in zip(ratios[rows].tolist(), groups[rows].tolist(), strict=True)
    )
    return (
        new_findings(catalog, "outlier", images[same], scores=scores[rows], reasons=reasons),
        distribution("Outlier score", "outlier", scores, 0.5, high_is_bad=True),
    )


def _one_for_each_content(catalog: Catalog, images: Array) -> Array:
    """A labelled one where there is one, in the order of their shards."""
    images = images[np.lexsort((catalog.attribute("id", images), catalog.labels_at(images) == 0))]
    images = images[np.unique(catalog.attribute("hash", images), return_index=True)[1]]
    return np.asarray(images[shards.by_shard(catalog.places(images))])


def _rounds(places: Array, groups: Array) -> list[tuple[Array, Array, Array]]:
    """For each round, the rows to score, the rows of their references, and the group that each of those serves."""
    # Shard numbers and hashes are random, so the lowest are a fair sample.
    order = np.lexsort((places["hash"], np.arange(len(places)) >= _READ))
    labelled = order[groups[order] != 0]
    labelled = labelled[groups[labelled].argsort(kind="stable")]
    labelled = labelled[np.arange(len(labelled)) - groups[labelled].searchsorted(groups[labelled]) < _OF_A_LABEL]
    general = order[: _OF_ALL if (groups == 0).any() else 0]
    references, served = np.concatenate([general, labelled]), np.concatenate([0 * general, groups[labelled]])
    round_of = served.searchsorted(np.arange(groups.max() + 1)) // _AT_ONCE
    rounds = []
    for number in np.unique(round_of[served]).tolist():
        chosen = np.flatnonzero(round_of[served] == number)
        chosen = chosen[references[chosen].argsort(kind="stable")]
        rounds.append((np.flatnonzero(round_of[groups] == number), references[chosen], served[chosen]))
    return rounds


def _distances(
    log: Log,
    catalog: Catalog,
    dispatcher: Dispatcher,
    images: tuple[Array, Array],
    references: tuple[Array, Array],
) -> list[float]:
    """`images` and `references` are each positions in the order of their shards, and their groups."""
    model, store = catalog.require_model(), log.objects.address
    recipe = Recipe.of(model.recipe)
    work = partition_rows(catalog.places(references[0]), dispatcher)
    described = dispatcher.gather(
        "Describing references", (messages.Describe(store, recipe, model.projection, where) for where in work)
    )
    keys, served = [ref.key for ref in described], references[1].tolist()
    try:
        work = partition_rows(catalog.places(images[0]), dispatcher)
        requests = (
            messages.PeerDistances(store, recipe, model.projection, where, groups.tolist(), keys, served)
            for where, groups in zip(work, split_like(images[1], work), strict=True)
        )
        return [distance for reply in dispatcher.gather("Looking for outliers", requests) for distance in reply]
    finally:
        with suppress(ScenedexError), retry_for(0):  # What stays is swept by `compact`.
            for key in keys:
                log.objects.store.delete(key)


def _deviations(distances: Array, groups: Array) -> tuple[Array, Array]:
    """Each distance over its group's median, and how far above the usual it lies, in spreads.

    That is a mean of two views, since a stranger hides in a varied label, but stands out beside the other labels.
    """
    ratios, within = _standardised(distances, groups)
    overall = _standardised(distances, np.zeros_like(groups))[1]
    return ratios, (within + np.minimum(overall, within + _LEAD)) / 2


def _standardised(distances: Array, groups: Array) -> tuple[Array, Array]:
    """Each distance over its group's median, and by how many of the group's robust spreads it lies above that."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def medians(values: Array) -> Array:
        return np.asarray(values[np.lexsort((values, groups))][sizes.cumsum() - sizes + (sizes - 1) // 2])

    ratios = (distances + 1) / (medians(distances)[groups] + 1)  # Files that differ can have one descriptor.
    errors = 1.48 * abs(ratios - 1)  # Their median is then a normal distribution's standard deviation.
    spreads = (sizes * medians(errors) + _POOLED * np.median(errors)) / (sizes + _POOLED)
    return ratios, (ratios - 1) / np.maximum(spreads, _LEAST_SPREAD)[groups]


def _store_scores(log: Log, hashes: Array, scores: Array) -> None:
    def edit(catalog: Catalog) -> tuple[int, Entry]:
        changed = catalog.contents.at("outlier_score", catalog.contents.find(hashes)) != scores
        return int(changed.sum()), Entry(contents={"hash": hashes[changed], "outlier_score": scores[changed]})

    commit_counted(log, edit)
