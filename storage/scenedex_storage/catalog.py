"""What the log adds up to: a row for each path, the objects that count, and the model."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xxhash

from scenedex_storage.columns import Array, Ragged
from scenedex_storage.entry import ROW, Change, Entry, Model, Ref, Run, State, shard_key
from scenedex_storage.errors import NotFoundError
from scenedex_storage.lookup import Lookup

_RUNS_KEPT = 10


class Catalog:
    """The state after entry `sequence`. A row keeps its position for the life of this object."""

    def __init__(self) -> None:
        self.sequence = 0
        self.texts = [""]
        self.objects: dict[str, Ref] = {}
        self.fenced: set[str] = set()  # Doomed before they were committed, so they never can be.
        self.recipe: dict[str, Any] | None = None
        self.model: Model | None = None
        self.segments: list[str] = []
        self.runs: dict[str, Run] = {}
        self._text_numbers = {"": 0}
        self._count = 0
        self._rows: Array = np.empty(0, ROW)
        self._path_bytes: Array = np.empty(0, np.uint8)
        self._path_bounds: Array = np.zeros(1, np.int64)
        self._lookups = {"id": Lookup(), "hash": Lookup()}

    @property
    def rows(self) -> Array:
        return self._rows[: self._count]

    def positions(self, state: State = State.IMAGE) -> Array:
        return np.flatnonzero(self.rows["state"] == state)

    def find(self, ids: Array) -> Array:
        """The position of each id, or -1."""
        return self._lookups["id"].one(ids)

    def with_content(self, hashes: Array, *, removed_too: bool = False) -> tuple[Array, Array]:
        """The images with one of these content hashes, as indices into `hashes` and positions."""
        asked, found = self._lookups["hash"].find(hashes)
        rows = self.rows_at(found)
        wanted = (rows["hash"] == hashes[asked]) & ((rows["state"] == State.IMAGE) | removed_too)
        # A row that changed and changed back was added twice.
        return np.divmod(np.unique(asked[wanted] * self._count + found[wanted]), max(self._count, 1))

    def rows_at(self, positions: Array) -> Array:
        """A copy of these rows, with zeros for position -1."""
        rows = np.zeros(len(positions), ROW)
        rows[positions >= 0] = self._rows[positions[positions >= 0]]
        return rows

    def position_of(self, image: str) -> int:
        """The position of the image with this id, as users see it."""
        if re.fullmatch("[0-9a-f]{16}", image):
            position = int(self.find(np.array([int(image, 16)], np.uint64))[0])
            if position >= 0 and self._rows["state"][position] == State.IMAGE:
                return position
        raise NotFoundError(f"the collection has no image with the id {image!r}")

    def id(self, position: int) -> str:
        return f"{self._rows['id'][position]:016x}"

    def path(self, position: int) -> str:
        return os.fsdecode(self._paths.row(position).tobytes())

    def paths(self, positions: Array) -> Iterator[str]:
        data = self._path_bytes.data
        for start, end in zip(self._path_bounds[positions], self._path_bounds[positions + 1], strict=True):
            yield os.fsdecode(bytes(data[start:end]))

    def label(self, position: int) -> str | None:
        return self.texts[self._rows["label"][position]] or None

    def text_number(self, text: str) -> int:
        """The index of a label or a cause in `texts`, which gains it if it is new."""
        if text not in self._text_numbers:
            self._text_numbers[text] = len(self.texts)
            self.texts.append(text)
        return self._text_numbers[text]

    def with_label(self, label: str) -> Array:
        """The positions of the images with this label, or of those with none for the empty text."""
        return np.flatnonzero(
            (self.rows["label"] == self._text_numbers.get(label, -1)) & (self.rows["state"] == State.IMAGE)
        )

    def labelled(self) -> Array:
        return np.flatnonzero((self.rows["label"] != 0) & (self.rows["state"] == State.IMAGE))

    def classes(self, labels: Array) -> tuple[Array, list[str]]:
        """Labels renumbered from 0 in the order of their names, and those names."""
        used = sorted(np.unique(labels).tolist(), key=self.texts.__getitem__)
        numbers = np.zeros(len(self.texts), np.int64)
        numbers[used] = np.arange(len(used))
        return numbers[labels], [self.texts[number] for number in used]

    def label_counts(self) -> dict[str, int]:
        counts = np.bincount(self.rows["label"][self.labelled()])
        return dict(sorted((self.texts[number], int(counts[number])) for number in np.flatnonzero(counts)))

    def labels_digest(self) -> int:
        """A number that changes when the labelled contents or their labels do."""
        labelled = self.labelled()
        names = np.array(
            [xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) | 1 for text in self.texts], np.uint64
        )
        return int((self.rows["hash"][labelled] * names[self.rows["label"][labelled]]).sum())

    def has_families(self, shards: Array, families: Sequence[str]) -> Array:
        """For each shard number, whether it is committed and holds all of these block families."""
        distinct, inverse = np.unique(shards, return_inverse=True)
        refs = (self.objects.get(shard_key(shard)) for shard in distinct.tolist())
        return np.array([ref is not None and set(families) <= set(ref.families) for ref in refs], bool)[inverse]

    def require_model(self) -> Model:
        if self.model is None:
            raise NotFoundError("the collection has no model yet; run `scenedex fit`")
        return self.model

    def require_classifier(self) -> str:
        if self.model and self.model.classifier:
            return self.model.classifier
        labels = list(self.label_counts())
        if len(labels) > 1:
            raise NotFoundError("no classifier has been trained on the labels yet; run `scenedex fit`")
        has = f"only {labels[0]!r}" if labels else "none"
        raise NotFoundError(
            f"classifying needs images of at least two labels, and the collection has {has}; "
            "add labels with `scenedex ingest --labels` or `scenedex label`"
        )

    def referenced(self) -> set[str]:
        """The keys of the objects that the collection needs."""
        shards = np.unique(self.rows["shard"][self.positions()]).tolist()
        model = [self.model.projection, self.model.classifier] if self.model else []
        return {*map(shard_key, shards), *self.segments, *filter(None, model)}

    def entry(self, change: Change, rows: Array, paths: Sequence[str] | None = None) -> Entry:
        """An entry for rows whose labels and causes are indices into this catalog's texts."""
        rows, texts = self._with_own_texts(rows)
        encoded = [b""] * len(rows) if paths is None else [os.fsencode(path) for path in paths]
        return Entry(change, rows, Ragged.of_bytes(encoded), texts)

    def snapshot(self) -> Entry:
        """One entry that leads from nothing to this state."""
        change = Change(
            objects=tuple(self.objects.values()),
            recipe=self.recipe,
            model=self.model,
            segments=tuple(self.segments),
            doomed=tuple(self.fenced),
            runs=tuple(self.runs.values()),
        )
        rows, texts = self._with_own_texts(self.rows)
        return Entry(change, rows, self._paths, texts)

    def apply(self, entry: Entry, sequence: int) -> None:
        change = entry.change
        self.objects.update((ref.key, ref) for ref in change.objects)
        self.fenced.update(key for key in change.doomed if self.objects.pop(key, None) is None)
        self.recipe = change.recipe or self.recipe
        if change.model:
            if not self.model or self.model.projection != change.model.projection:
                self.segments = []
            self.model = change.model
        if change.segments or change.dropped_segments:
            dropped = set(change.dropped_segments)
            self.segments = [key for key in self.segments if key not in dropped] + list(change.segments)
        runs = self.runs | {run.id: run for run in change.runs}
        self.runs = {run.id: run for run in sorted(runs.values(), key=lambda run: run.started)[-_RUNS_KEPT:]}
        if len(entry.rows):
            self._put_rows(entry)
        self.sequence = sequence

    @property
    def _paths(self) -> Ragged:
        bounds = self._path_bounds[: self._count + 1]
        return Ragged(self._path_bytes[: bounds[-1]], bounds)

    def _with_own_texts(self, rows: Array) -> tuple[Array, list[str]]:
        used = np.unique(np.concatenate([[0], rows["label"], rows["cause"]]))
        rows = rows.copy()
        rows["label"], rows["cause"] = used.searchsorted(rows["label"]), used.searchsorted(rows["cause"])
        return rows, [self.texts[number] for number in used]

    def _put_rows(self, entry: Entry) -> None:
        rows = entry.rows.copy()
        numbers = np.array([self.text_number(text) for text in entry.texts], np.uint32)
        rows["label"], rows["cause"] = numbers[rows["label"]], numbers[rows["cause"]]
        positions = self.find(rows["id"])
        known, new = np.flatnonzero(positions >= 0), np.flatnonzero(positions < 0)
        positions[new] = self._count + np.arange(len(new))
        for column, lookup in self._lookups.items():
            changed = positions >= self._count
            changed[known] = self._rows[column][positions[known]] != rows[column][known]
            lookup.add(rows[column][changed], positions[changed])
        self._rows[positions[known]] = rows[known]
        added, paths = (rows[new], entry.paths[new]) if len(known) else (rows, entry.paths)
        used = int(self._path_bounds[self._count])
        self._rows = _extended(self._rows, self._count, added)
        self._path_bytes = _extended(self._path_bytes, used, paths.values)
        self._path_bounds = _extended(self._path_bounds, self._count + 1, used + paths.bounds[1:])
        self._count += len(new)


def _extended(buffer: Array, used: int, values: Array) -> Array:
    """Write `values` after the first `used` items, in a larger buffer if need be."""
    end = used + len(values)
    if end > len(buffer):
        larger = np.empty(end + end // 2, buffer.dtype)
        larger[:used] = buffer[:used]
        buffer = larger
    buffer[used:end] = values
    return buffer
