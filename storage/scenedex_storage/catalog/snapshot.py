"""What the log adds up to: a row for each path and for each content, the objects that count, and the model."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import xxhash

from scenedex_storage.catalog.attributes import MEASURES, OF_CONTENTS, OF_FILES, ROW, Giver, State
from scenedex_storage.catalog.checkpoints import CONTENT, Stored
from scenedex_storage.catalog.entry import Change, ClassifierRecord, Entry, ModelRecord, Run
from scenedex_storage.catalog.lookup import Lookup
from scenedex_storage.catalog.tables import KeyedTable, Paths
from scenedex_storage.catalog.texts import Texts
from scenedex_storage.errors import NotFoundError
from scenedex_storage.format.columns import Array, Table
from scenedex_storage.format.objects import Ref
from scenedex_storage.format.shards import shard_key, shard_number

_RUNS_KEPT = 10
_STEP = 2**15


class Catalog:
    """A snapshot: the state after entry `sequence`. It never changes, so readers need no lock.

    A file keeps its position in every later snapshot of the same log.
    """

    def __init__(self, texts: Texts) -> None:
        self.sequence = 0
        self.digest = 0  # Of entry `sequence`.
        self.format = 2  # Of entry `sequence`.
        self.start = 1  # The first entry that is needed to get here.
        self.texts = texts
        self.files = KeyedTable("id", OF_FILES | {CONTENT: np.dtype(np.int64)})
        self.contents = KeyedTable("hash", OF_CONTENTS)
        self.findings: Table = {}  # Of the last audit. `findings.current` tells which of them still hold.
        self.objects: dict[str, Ref] = {}
        self.fenced: frozenset[str] = frozenset()  # Doomed before they were committed, so they never can be.
        self.recipe: dict[str, Any] | None = None
        self.model: ModelRecord | None = None
        self.classifier: ClassifierRecord | None = None
        self.segments: tuple[str, ...] = ()
        self.runs: dict[str, Run] = {}
        self.newest_edit = 0  # The entry with the edit that an undo would take back.
        self.rows_set = 0  # How many rows the entries have set that this process applied to get here.
        self._paths = Paths()
        self._by_hash = Lookup()
        self._labels: Array | None = None

    # Files

    def positions(self) -> Array:
        return np.flatnonzero(self.files["state"] == State.IMAGE)

    def count(self) -> int:
        """How many images there are."""
        return int(np.count_nonzero(self.are_images(slice(None))))

    def present(self) -> Array:
        """The positions of the images and of the failed files."""
        return np.flatnonzero(self.files["state"] != State.REMOVED)

    def failed(self) -> Array:
        return np.flatnonzero((self.files["state"] == State.UNDECODABLE) | (self.files["state"] == State.RETRY))

    def are_images(self, positions: Array | slice) -> Array:
        return np.asarray(self.files.take("state", positions) == State.IMAGE)

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""
        return self.files.find(ids)

    def position_of(self, image: str) -> int:
        """The position of the image with this id, as users see it."""
        if re.fullmatch("[0-9a-f]{16}", image):
            position = int(self.find(np.array([int(image, 16)], np.uint64))[0])
            if position >= 0 and self.files.take("state", position) == State.IMAGE:
                return position
        raise NotFoundError(f"the collection has no image with the id {image!r}")

    def records(self, positions: Array, *names: str) -> Array:
        """A copy of some attributes of these files, as a structured array with zeros for position -1."""
        records = np.zeros(len(positions), [(name, OF_FILES[name]) for name in names])
        if len(self.files):
            for name in names:
                records[name] = self.files.take(name, positions)
            records[positions < 0] = 0
        return records

    def places(self, positions: Array) -> Array:
        """These images' content hashes and where their blocks are, as `shards` takes them."""
        return self.records(positions, "hash", "shard", "slot")

    def rows_at(self, positions: Array) -> Array:
        """All that an ingest writes of these files."""
        return self.records(positions, *ROW.names or ())

    def id(self, position: int) -> str:
        return f"{int(self.files.take('id', position)):016x}"

    def path(self, position: int) -> str:
        return next(self.paths(np.array([position])))

    def paths(self, positions: Array) -> Iterator[str]:
        return self._paths.at(positions)

    def under(self, positions: Array, roots: Sequence[str]) -> Array:
        """Those of `positions` whose path is one of `roots`, or below one."""
        return positions.compress(self._paths.are_under(positions, roots))

    def are_under(self, roots: Sequence[str]) -> Array:
        """The same as a mask over all files."""
        return self._paths.are_under(np.arange(len(self.files)), roots)

    def paths_containing(self, text: str, fold: Callable[[str], str]) -> Array:
        """For every file, whether its path holds the text once both are folded."""
        wanted = fold(text)
        found = (wanted in path for paths in self._paths.joined() for path in fold(paths).split("\0"))
        return np.fromiter(found, bool, len(self.files))

    def attribute(self, name: str, positions: Array | slice | int = slice(None)) -> Array:
        """An attribute of these files, or of their contents. It is not to be written to."""
        if name == "split":
            drawn = self.attribute("drawn_split", positions)
            return np.where(drawn != 0, drawn, self.attribute("source_split", positions))
        if name in OF_FILES:
            return self.files.take(name, positions)
        return self.contents.take(name, self.files.take(CONTENT, positions))

    def dates(self) -> Array:
        """Every file's capture time, or its modification time without one."""
        taken = self.attribute("taken")
        return np.where(np.isnat(taken), self.files["modified"], taken)

    def days_since(self, day: str) -> Array:
        """How long after the start of an ISO day each file's date is. NaN without one."""
        return np.asarray((self.dates() - np.datetime64(day)) / np.timedelta64(1, "D"))

    # Contents

    def contents_of(self, positions: Array) -> Array:
        """Where these files' contents are in `contents`."""
        return self.files.at(CONTENT, positions)

    def are_measured(self, hashes: Array) -> Array:
        """Whether each of these contents has had every measure taken."""
        return self.texts.listing(self.contents.at("measured", self.contents.find(hashes)), MEASURES)

    def holds(self, images: Array | None = None) -> Array:
        """For each of `contents`, whether an image has it, or one of these images, by position or mask."""
        held = np.zeros(len(self.contents), bool)
        held[self.files[CONTENT][self.are_images(slice(None)) if images is None else images]] = True
        return held

    def with_content(self, hashes: Array, *, removed_too: bool = False) -> tuple[Array, Array]:
        """The images with one of these content hashes, as indices into `hashes` and positions."""
        asked, found = self._by_hash.find(hashes)
        wanted = (self.files.take("hash", found) == hashes[asked]) & (self.are_images(found) | removed_too)
        # A file that changed and changed back was added twice.
        count = max(len(self.files), 1)
        return np.divmod(np.unique(asked[wanted] * count + found[wanted]), count)

    def one_for_each_content(self, positions: Array) -> Array:
        """The first of these files that has each content, in order of hash."""
        return positions.take(np.unique(self.attribute("hash", positions), return_index=True)[1])

    def one_with_content(self, hashes: Array, families: Sequence[str] = ()) -> Array:
        """For each content hash, the position of one image that has it and these block families, or -1."""
        distinct, inverse = np.unique(hashes, return_inverse=True)
        which, positions = self.with_content(distinct)
        usable = self.has_families(self.files.take("shard", positions), families)
        found = np.full(len(distinct), -1)
        found[which[usable]] = positions[usable]
        return found[inverse]

    # Labels

    @property
    def labels(self) -> Array:
        """Every file's label, as a text number."""
        if self._labels is None:
            self._labels = self.labels_at(slice(None))
        return self._labels

    def labels_at(self, positions: Array | slice) -> Array:
        given, renamed = self.files.take("given", positions), self.files.take("renamed", positions)
        labels = np.where(renamed != 0, renamed, given)
        if "label_version" in self.contents:
            overridden = self._overridden(positions)
            labels[overridden] = self.contents.take("label", self.files.take(CONTENT, positions)[overridden])
        return labels

    def givers_at(self, positions: Array) -> Array:
        return np.where(self._overridden(positions), Giver.PERSON, self.files["giver"][positions])

    def label(self, position: int) -> str | None:
        return self.texts[self.labels_at(np.array([position]))[0]] or None

    def labelled(self) -> Array:
        return np.flatnonzero((self.labels != 0) & (self.files["state"] == State.IMAGE))

    def classes(self, positions: Array) -> tuple[Array, list[str]]:
        """These images' labels, numbered from 0 in the order of their names, and those names."""
        labels = self.labels[positions]
        used = sorted(np.unique(labels).tolist(), key=self.texts.__getitem__)
        numbers = np.zeros(len(self.texts), np.int64)
        numbers[used] = np.arange(len(used))
        return numbers[labels], [self.texts[number] for number in used]

    def label_counts(self) -> dict[str, int]:
        return self.text_counts(self.labels * self.are_images(slice(None)))

    def text_counts(self, column: Array) -> dict[str, int]:
        """How often each text but the empty one is in a column, in the order of the texts."""
        counts = np.zeros(len(self.texts), np.int64)
        for some in _in_steps(column):
            found = np.bincount(some)
            counts[: len(found)] += found
        counts[0] = 0
        return dict(sorted((self.texts[number], int(counts[number])) for number in np.flatnonzero(counts).tolist()))

    def labels_digest(self, positions: Array) -> int:
        """A number that changes when these images' contents or labels do."""
        names, hashes, digest = np.zeros(len(self.texts), np.uint64), self.files["hash"], 0
        for some in _in_steps(positions):
            labels = self.labels.take(some).astype(np.intp)
            for number in np.unique(labels[names.take(labels) == 0]).tolist():
                names[number] = xxhash.xxh3_64_intdigest(self.texts[number].encode(errors="surrogatepass")) | 1
            digest += int((hashes.take(some) * names.take(labels)).sum())
        return digest % 2**64

    # Objects

    def has_families(self, shards: Array, families: Sequence[str], *, lost_too: bool = False) -> Array:
        """For each shard number, whether it is committed and holds all of these block families."""

        @cache
        def has(held: tuple[str, ...], lost: tuple[str, ...]) -> bool:
            return set(families) <= set(held) - set(() if lost_too else lost)

        # A shard's files mostly lie together, so there are far fewer runs to sort than files.
        starts = np.flatnonzero(np.append(True, shards[1:] != shards[:-1])[: len(shards)])
        distinct, inverse = np.unique(shards[starts], return_inverse=True)
        refs = map(self.objects.get, map(shard_key, distinct.tolist()))
        found = np.array([ref is not None and has(ref.families, ref.lost) for ref in refs], bool)
        return found[inverse].repeat(np.diff(starts, append=len(shards)))

    def all_shards_have(self, families: Sequence[str]) -> bool:
        kinds = {(ref.families, ref.lost) for key, ref in self.objects.items() if key.startswith("shards/")}
        return all(set(families) <= set(held) - set(lost) for held, lost in kinds)

    def having(self, positions: Array, families: Sequence[str]) -> Array:
        """Those of `positions` that have all of these block families."""
        return positions.compress(self.has_families(self.files["shard"][positions], families))

    def stored_in(self, keys: Iterable[str]) -> Array:
        """The positions of the images whose blocks are in these objects."""
        numbers = np.array([shard_number(key) for key in keys if key.startswith("shards/")], np.uint64)
        if not len(numbers):
            return np.empty(0, np.int64)
        return np.flatnonzero(np.isin(self.files["shard"], numbers) & (self.files["state"] == State.IMAGE))

    def waiting(self) -> Array:
        """The positions of the images that lost blocks to damage, and wait for their files to be read again."""
        return self.stored_in(key for key, ref in self.objects.items() if ref.lost)

    def require_model(self) -> ModelRecord:
        if self.model is None:
            raise NotFoundError("the collection has no model yet; run `scenedex fit`")
        return self.model

    def require_classifier(self) -> tuple[str, ClassifierRecord]:
        """The classifier's key and its record."""
        if self.classifier and self.classifier.key:
            return self.classifier.key, self.classifier
        labels = list(self.label_counts())
        if len(labels) > 1:
            raise NotFoundError("no classifier has been trained on the labels yet; run `scenedex fit`")
        has = f"only {labels[0]!r}" if labels else "none"
        raise NotFoundError(
            f"classifying needs images of at least two labels, and the collection has {has}; "
            "add labels with `scenedex ingest FOLDER --labels folders` or `scenedex label IMAGE --as LABEL`"
        )

    def referenced(self) -> set[str]:
        """The keys of the objects that the collection needs."""
        shards = np.unique(self.files["shard"][self.positions()]).tolist()
        derived = (ref.key for ref in self.derived())
        return {*map(shard_key, shards), *self.segments, *derived, *model_keys(self.model, self.classifier)}

    def derived(self, kind: str | None = None) -> list[Ref]:
        """The tables that depend on no model, and are computed again when they lack: all, or those of one kind."""
        refs = (ref for ref in self.objects.values() if ref.families and ref.key.startswith("segments/"))
        return [ref for ref in refs if kind in (None, *ref.families)]

    # From one snapshot to the next

    def whole(self) -> Entry:
        """One entry that leads from nothing to this state."""
        change = Change(
            objects=tuple(self.objects.values()),
            recipe=self.recipe,
            model=self.model,
            classifier=self.classifier,
            segments=self.segments,
            doomed=tuple(self.fenced),
            runs=tuple(self.runs.values()),
            start=self.start,
            newest_edit=self.newest_edit,
        )
        files = {name: column for name, column in self.files.whole().items() if name != CONTENT}
        files = files and files | {"path": self._paths.whole()}
        return Entry(change, files, self.contents.whole(), findings=self.findings, previous=self.digest)

    def worked_out(self) -> tuple[Array, list[tuple[Array, Array]]]:
        """What no entry holds: each file's position among the contents, and the sorted keys of the three lookups."""
        return self.files[CONTENT], [self.files.sorted_keys(), self.contents.sorted_keys(), self._by_hash.whole()]

    @classmethod
    def of_stored(cls, stored: Stored, texts: Texts) -> Catalog:
        """The snapshot that a mapped checkpoint holds."""
        catalog = cls(texts)
        catalog._apply(stored.entry)
        files, contents, catalog._by_hash = stored.lookups
        catalog.files.adopt(stored.files, stored.file_count, files)
        catalog.contents.adopt(stored.contents, stored.content_count, contents)
        catalog._paths = stored.paths
        return catalog

    def after(self, entries: Iterable[tuple[int, int, Entry]]) -> Catalog:
        """The snapshot after more entries, each with its sequence number and digest. Only the log calls this."""
        catalog = self
        for sequence, digest, entry in entries:
            if entry.change.start:
                catalog = Catalog(self.texts)
            elif catalog is self:
                catalog = self._fork()
            catalog._apply(entry)
            catalog.sequence, catalog.digest, catalog.format = sequence, digest, entry.format
        return catalog

    def _overridden(self, positions: Array | slice) -> Array:
        """Whether a person's label of the content comes before the file's own."""
        return np.asarray(self.attribute("label_version", positions) > self.files.take("given_version", positions))

    def _fork(self) -> Catalog:
        fork = copy.copy(self)
        fork.files, fork.contents, fork._by_hash = self.files.fork(), self.contents.fork(), copy.copy(self._by_hash)
        fork.objects, fork._labels = dict(self.objects), None
        return fork

    def _apply(self, entry: Entry) -> None:
        change = entry.change
        self.objects.update((ref.key, ref) for ref in change.objects)
        if fenced := [key for key in change.doomed if self.objects.pop(key, None) is None]:
            self.fenced = self.fenced.union(fenced)
        if change.model and (not self.model or self.model.projection != change.model.projection):
            self.segments = ()
        dropped = set(change.dropped_segments)
        self.segments = (*(key for key in self.segments if key not in dropped), *change.segments)
        self.start, self.recipe = change.start or self.start, change.recipe or self.recipe
        self.model, self.classifier = change.model or self.model, change.classifier or self.classifier
        self.newest_edit = self.newest_edit if change.newest_edit is None else change.newest_edit
        runs = self.runs | {run.id: run for run in change.runs}
        self.runs = {run.id: run for run in sorted(runs.values(), key=lambda run: run.started)[-_RUNS_KEPT:]}
        self.findings = entry.findings or self.findings
        self.rows_set += len(entry.contents.get("hash", ())) + len(entry.files.get("id", ()))
        if entry.contents:
            self.contents.put(entry.contents)
        if entry.files:
            self._put_files(dict(entry.files))

    def _put_files(self, files: Table) -> None:
        paths, count = files.pop("path", None), len(self.files)
        if "hash" not in files:
            self.files.put(files)
            return
        distinct, inverse = np.unique(files["hash"], return_inverse=True)
        files[CONTENT] = self.contents.put({"hash": distinct})[inverse]
        changed = self.files.at("hash", self.find(files["id"])) != files["hash"]
        positions = self.files.put(files)
        self._by_hash.add(files["hash"][changed], positions[changed])
        if len(new := np.flatnonzero(positions >= count)):
            self._paths = self._paths.extended(paths if len(new) == len(paths) else paths[new])


def _in_steps(values: Array) -> Iterator[Array]:
    """Pieces whose intermediate arrays stay in the processor's cache."""
    return (values[start : start + _STEP] for start in range(0, len(values), _STEP))


def model_keys(model: ModelRecord | None, classifier: ClassifierRecord | None) -> set[str]:
    """The objects that a model and a classifier need."""
    trained = {classifier.key, classifier.projection} if classifier and classifier.key else set()
    return trained | {model.projection} if model else trained
