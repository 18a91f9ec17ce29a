"""`label`, `suggest` and `remove`. None of them touches a source file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from scenedex.curate.label_files import LabelFile, Matched
from scenedex.curate.selection import check_names, positions_by_id, select
from scenedex.ingest.commands import Labeller, bring_up_to_date
from scenedex.ingest.label_columns import clean_label, typed_label
from scenedex.ingest.report import NAMED
from scenedex.model.predict import Prediction
from scenedex.model.suspects import suspects
from scenedex.progress import Watcher
from scenedex.query.search import search
from scenedex.workspace import Workspace
from scenedex_storage.catalog import edits
from scenedex_storage.catalog.attributes import Giver
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import DamagedObjectError, NotFoundError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers import limits
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Match, Subject

_FITS = 0.5  # The score from which words fit a picture.


def label(workspace: Workspace, images: Sequence[str] | None, filter: Filter, name: str | None, *, fit: bool) -> int:
    log, cleaned = workspace.log(), typed_label(name)
    catalog = log.catalog
    positions = select(catalog, images, filter)
    twins = np.setdiff1d(catalog.with_content(np.unique(catalog.attribute("hash", positions)))[1], positions)
    twins = twins[~np.isin(catalog.labels_at(twins), [0, catalog.texts.find(cleaned)])]
    if len(twins) and filter.unlabelled:
        positions = positions[~np.isin(catalog.attribute("hash", positions), catalog.attribute("hash", twins))]
        workspace.watcher.tell(
            f"files that are identical to labelled ones, such as {catalog.path(twins[0])}, are left out"
        )
    elif len(twins):
        workspace.watcher.tell(f"identical files share a label, so that of {catalog.path(twins[0])} changes too")
    doubted = _doubted(log, positions, cleaned)
    return _then_fit(workspace, edits.label_pictures(log, positions, [cleaned] * len(positions), doubted=doubted), fit)


def label_from(workspace: Workspace, file: LabelFile, filter: Filter, *, fit: bool) -> int:
    log = workspace.log()
    catalog = log.catalog
    check_names(catalog, filter)
    matched = file.match(catalog, catalog.positions())
    _tell_of_unmatched(matched, workspace.watcher)
    passing = filter.mask(catalog)[matched.positions]
    labels = [label for label, passes in zip(matched.labels, passing, strict=True) if passes]
    return _then_fit(workspace, edits.label_pictures(log, matched.positions[passing], labels), fit)


def source_labeller(file: LabelFile, sources: Sequence[str], watcher: Watcher) -> Labeller:
    """For an ingest: gives the file's labels as those of the source."""

    def give(log: Log, listed: Array) -> list[str]:
        matched = file.match(log.catalog, listed, sources)
        edits.give_labels(log, matched.positions, matched.labels, Giver.SOURCE)
        _tell_of_unmatched(matched, watcher)
        return matched.unmatched[:NAMED]

    return give


def rename(workspace: Workspace, old: str, new: str, filter: Filter, *, fit: bool) -> int:
    log, new = workspace.log(), clean_label(new)
    if not old or not new:
        raise UsageError("renaming takes two labels; `scenedex label --label NAME --clear` takes one away")
    for each in (Filter(label=old), filter):
        check_names(log.catalog, each)
    if log.catalog.texts.find(old) == log.catalog.texts.find(new):
        return 0
    return _then_fit(
        workspace, edits.rename_label(log, old, new, filter.positions(log.catalog) if filter else None), fit
    )


def suggest(workspace: Workspace, names: Sequence[str], each: int, *, apply: bool) -> list[Prediction]:
    texts = [Subject(name, text=f"a photo of a {name.replace('_', ' ')}") for name in map(clean_label, names)]
    options = SearchOptions(k=min(each * len(names), limits.RESULTS), filter=Filter(unlabelled=True))
    found = _suggestions({result.query: result.results for result in search(workspace, texts, (), None, options)}, each)
    if absent := sorted({text.name for text in texts} - {one.label for one in found}):
        workspace.watcher.tell(f"no unlabelled image looks like {', '.join(map(repr, absent))}")
    if apply and found:
        log = workspace.log()
        positions = np.array([log.catalog.position_of(one.id) for one in found])
        _then_fit(workspace, edits.give_labels(log, positions, [one.label for one in found], Giver.MODEL), True)
    return found


def remove(workspace: Workspace, images: Sequence[str] | None, filter: Filter) -> int:
    log = workspace.log()
    return edits.remove_files(log, select(log.catalog, images, filter, failed_too=True))


def _doubted(log: Log, positions: Array, label: str) -> Array:
    """The suspects with this label, if some of these images have it already. Giving it again confirms it."""
    catalog, found = log.catalog, []
    if label and catalog.texts.equal(catalog.labels_at(positions), label).any():
        with suppress(NotFoundError, DamagedObjectError):  # A label can be set without a classifier.
            found = log.retrying(lambda: suspects(log, Filter(label=label), None))
    return positions_by_id(catalog, [each.id for each in found])


def _suggestions(results: Mapping[str, Sequence[Match]], each: int) -> list[Prediction]:
    """From a text search for each name, the best `each` images that it fits, and no other name fits better."""
    best: dict[str, Prediction] = {}
    for name, matches in results.items():
        for match in matches:
            if match.score > (best[match.id].confidence if match.id in best else _FITS):
                best[match.id] = Prediction(match.id, match.path, name, match.score)
    ranked = sorted(best.values(), key=lambda prediction: -prediction.confidence)
    return [prediction for name in results for prediction in [one for one in ranked if one.label == name][:each]]


def _then_fit(workspace: Workspace, changed: int, fit: bool) -> int:
    if fit:
        bring_up_to_date(workspace)
    return changed


def _tell_of_unmatched(matched: Matched, watcher: Watcher) -> None:
    if rows := matched.unmatched:
        watcher.tell(f"{len(rows)} rows of the labels file match no image: {'; '.join(rows[:10])}")
