"""Giving the listed files the labels and the splits of their data set, once its whole layout is known."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import quote, unquote

import numpy as np

from scenedex.ingest.label_columns import Columns
from scenedex.ingest.layouts import Layout, name_of
from scenedex.ingest.prune import WasListed
from scenedex.ingest.sources.found import Found, Place, Skipped, Way
from scenedex.ingest.sources.kinds import Kind
from scenedex.ingest.sources.listing import is_under
from scenedex.ingest.stated_labels import StatedLabels
from scenedex.progress import Watcher
from scenedex_storage.catalog.attributes import Giver, State
from scenedex_storage.catalog.edits import FILE_LABEL, columns, commit_counted, count_images
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.filter import SPLITS
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import TEXT
from scenedex_storage.format.columns import Array

_STEP = 1_000_000  # Files in one entry.
_SPLIT_COLUMNS = ("source_split", "split_folder", "second_split", "second_split_folder")
_CLAIM = np.dtype([("file", np.int64), ("split", TEXT), ("folder", TEXT)])


@dataclass(frozen=True)
class _Wanted:
    """For each file: its label, that of the name of its folder, and the values of `_SPLIT_COLUMNS`."""

    positions: Array
    labels: Array
    folder_names: Array
    splits: Array


class Placer:
    """Remembers where each file was seen. A file that links lead to has several places."""

    def __init__(self, log: Log, watcher: Watcher, *, labels: Columns | None) -> None:
        self.has_unread_labels = False
        self._log, self._tell = log, watcher.tell
        self._stated = labels and StatedLabels(log.catalog.texts, labels, watcher.tell)
        self._places: dict[Place, int] = {}
        self._left_out: set[Place] = set()
        self._ids, self._numbers = [np.empty(0, np.uint64)], [np.empty(0, np.int32)]

    def add(self, ids: Array, images: Sequence[Found], skipped: Sequence[Skipped]) -> None:
        places = self._places
        self._ids.append(ids)
        self._numbers.append(np.array([places.setdefault(each.place, len(places)) for each in images], np.int32))
        self._left_out.update(each.place for each in skipped if each.place)
        labels = {each.path: each.label for each in images if each.label is not None}
        if self._stated:
            self._stated.add_paths(labels)
            self._stated.add_files(skipped)
        elif labels or any(each.reason == Kind.LABELS.value and not each.path.endswith(".json") for each in skipped):
            self.has_unread_labels = True

    def commit(self, *, is_whole: bool = True) -> Array:
        """Store what has changed, and give those files' ids. A listing that was stopped takes no label away."""
        wanted, changed = self._wanted(self._log.refresh()), [np.empty(0, np.uint64)]

        def edit(some: slice, catalog: Catalog) -> tuple[int, Entry]:
            rows = catalog.records(wanted.positions[some], "id", *FILE_LABEL, *_SPLIT_COLUMNS)
            labels, splits = wanted.labels[some], wanted.splits[some]
            # A folder that is no class may have been taken for one.
            is_mistaken = (rows["given"] == wanted.folder_names[some]) & (rows["giver"] == Giver.SOURCE) & is_whole
            relabelled = np.where(labels != 0, (rows["given"] != labels) | (rows["giver"] == Giver.MODEL), is_mistaken)
            relabelled &= (rows["giver"] != Giver.PERSON) & bool(self._stated) & ((rows["given"] | labels) != 0)
            rows["given"][relabelled], rows["giver"][relabelled] = labels[relabelled], Giver.SOURCE
            rows["renamed"][relabelled] = 0
            moved = np.zeros(len(rows), bool)
            for name, column in zip(_SPLIT_COLUMNS, splits.T, strict=True):
                moved |= rows[name] != column
                rows[name] = column
            shows = moved | (relabelled & (catalog.givers_at(wanted.positions[some]) != Giver.PERSON))
            changed[-1] = rows["id"][shows]
            names = (*FILE_LABEL, *(_SPLIT_COLUMNS if moved.any() else ()))
            return int((relabelled | moved).sum()), Entry(files=columns(rows[relabelled | moved], *names))

        for start in range(0, len(wanted.positions), _STEP):
            changed.append(changed[0])
            commit_counted(self._log, partial(edit, slice(start, start + _STEP)))
        if is_whole and (twice := int(np.count_nonzero(wanted.splits[:, 2]))):
            self._tell(f"linked from two splits: {count_images(twice)}; `scenedex audit` lists such leaks")
        return np.concatenate(changed)

    def forget_unlinked(self, sources: Sequence[str], was_listed: WasListed) -> None:
        """Take its split from each file that these wholly listed sources no longer link to."""

        def edit(catalog: Catalog) -> tuple[int, Entry]:
            files = np.flatnonzero(catalog.attribute("split_folder"))
            files = files[~was_listed(catalog.attribute("id", files))]
            folders = np.unique(catalog.attribute("split_folder", files)).tolist()
            listed = [each for each in folders if any(is_under(_path(catalog, each), source) for source in sources)]
            files = files[np.isin(catalog.attribute("split_folder", files), listed)]
            rows = catalog.records(np.setdiff1d(files, catalog.under(files, sources)), "id", *_SPLIT_COLUMNS)
            moved_up = dict(zip(_SPLIT_COLUMNS[:2], (rows[name] for name in _SPLIT_COLUMNS[2:]), strict=True))
            return len(rows), Entry(
                files=columns(rows) | moved_up | catalog.files.cleared(_SPLIT_COLUMNS[2:], len(rows))
            )

        commit_counted(self._log, edit)

    def _wanted(self, catalog: Catalog) -> _Wanted:
        layout, texts = Layout([*self._places, *self._left_out]), catalog.texts
        meanings = list(map(layout.meaning, self._places))
        labels = texts.numbers(each.label if self._stated else "" for each in meanings)
        names = texts.numbers(name_of(each.folder) if self._stated else "" for each in self._places)
        splits = texts.numbers(each.split for each in meanings)
        folders = texts.numbers(quote(os.fsencode(each.split_folder)) for each in meanings)
        ways = np.array([each.way for each in self._places], np.int8)

        seen, places = catalog.find(np.concatenate(self._ids)), np.concatenate(self._numbers)
        present = (seen >= 0) & (catalog.files.at("state", seen) != State.REMOVED)
        is_ours = ways[places] == Way.EXPORTED_LINK  # It must not turn a prediction into a label.
        counted = present & ~(is_ours & np.isin(seen, seen[~is_ours]))
        seen, places = seen[counted], places[counted]
        # Of a file's places, one in a split comes first, then a link's, and then the first that was listed.
        order = np.lexsort((ways[places], self._ranks(catalog, splits)[places]))
        positions, first, files = np.unique(seen[order], return_index=True, return_inverse=True)
        best, claims = places[order][first], np.empty(len(seen), _CLAIM)
        claims["file"], claims["split"], claims["folder"] = files, splits[places[order]], folders[places[order]]

        given = labels[best]
        if self._stated:
            stated = self._stated.of(catalog, positions)
            given = np.where(np.isin(best, best[stated >= 0]), stated.clip(min=0), given)
        two_splits = self._two_splits(catalog, positions, claims)
        # The label goes with the split, which another source's link may have given.
        stays = (two_splits[:, 0] != splits[best]) & (catalog.attribute("given", positions) != 0)
        return _Wanted(positions, np.where(stays, 0, given), np.where(stays, -1, names[best]), two_splits)

    def _two_splits(self, catalog: Catalog, positions: Array, claims: Array) -> Array:
        """Each file's first two splits with their folders, from this listing and from those of other sources."""
        roots, parts = {place.root for place in self._places}, [claims]

        @cache
        def still_holds(number: int) -> bool:
            folder = _path(catalog, number)
            is_listed = any(is_under(folder, root) for root in roots)
            return not is_listed and (folder.startswith("s3://") or os.path.lexists(folder))

        for split, folder in (_SPLIT_COLUMNS[:2], _SPLIT_COLUMNS[2:]):
            stored = np.empty(len(positions), _CLAIM)
            stored["file"], stored["split"] = np.arange(len(positions)), catalog.attribute(split, positions)
            stored["folder"] = catalog.attribute(folder, positions)
            holding = list(filter(still_holds, np.unique(stored["folder"][stored["split"] != 0]).tolist()))
            parts.append(stored[np.isin(stored["folder"], holding)])
        claims = np.concatenate([part[part["split"] != 0] for part in parts])
        claims = claims[self._ranks(catalog, claims["split"]).argsort(kind="stable")]
        found = np.zeros((len(positions), len(_SPLIT_COLUMNS)), TEXT)
        for column in (0, 2):
            claims = claims[claims["split"] != found[claims["file"], 0]]
            files, first = np.unique(claims["file"], return_index=True)
            found[files, column], found[files, column + 1] = claims["split"][first], claims["folder"][first]
        return found

    @staticmethod
    def _ranks(catalog: Catalog, splits: Array) -> Array:
        """A file in two splits counts as in the earlier, since what has been trained on is no longer held out."""
        return np.select([catalog.texts.equal(splits, name) for name in SPLITS], range(len(SPLITS)), len(SPLITS))


def _path(catalog: Catalog, folder: int) -> str:
    return unquote(catalog.texts[folder], errors="surrogateescape")
