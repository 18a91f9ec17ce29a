"""The labels that a data set states outright: in WebDataset's sidecars, metadata files and Parquet columns."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from scenedex.ingest.label_columns import Columns, choose_label, label_text
from scenedex.ingest.label_tables import decoded, label_rows
from scenedex.ingest.sources.found import Skipped
from scenedex.ingest.sources.kinds import is_sidecar
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import TEXT, Texts
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.columns import Array

_STATED = np.dtype([("key", "<u8"), ("label", TEXT)])
_REPEAT = re.compile(r" \(\d+\)$")  # Ends the path of a member whose name an archive has more than once.
_EXTENSION, _EXTENSIONS = (re.compile(rf"\.{rest}*?( \(\d+\))?$") for rest in ("[^./]", "[^/]"))


class StatedLabels:
    """Keeps twelve bytes for each label: its text's number, and a hash of its image's path or of that path's stem."""

    def __init__(self, texts: Texts, columns: Columns, tell: Callable[[str], None]) -> None:
        self._texts, self._columns, self._tell = texts, columns, tell
        self._stated: dict[str, list[Array]] = {"path": [], ".cls": [], ".json": []}  # The first that fits counts.

    def add_paths(self, labels: dict[str, str]) -> None:
        self._add("path", labels)

    def add_files(self, files: Iterable[Skipped]) -> None:
        sidecars: dict[str, dict[str, str]] = {".cls": {}, ".json": {}}
        for file in files:
            if file.data is not None and is_sidecar(name := _REPEAT.sub("", file.path)):
                extension = posixpath.splitext(name)[1].lower()
                if (label := self._in_sidecar(file.data, extension)) is not None:
                    sidecars[extension][_without_extension(file.path)] = label
            elif file.data is not None:
                self._add("path", self._in_table(file.path, file.data))
        for extension, labels in sidecars.items():
            self._add(extension, labels)

    def of(self, catalog: Catalog, positions: Array) -> Array:
        """Each file's label as a text number, or -1 if none is stated."""
        labels = np.full(len(positions), -1, TEXT)
        for kind, parts in self._stated.items():
            if not parts:
                continue
            stated = np.concatenate(parts)
            stated = stated[stated["key"].argsort(kind="stable")]
            for key in (str,) if kind == "path" else (_without_extension, _before_first_dot):
                open_ = np.flatnonzero(labels < 0)
                keys = image_ids(map(key, catalog.paths(positions[open_])))
                found = stated[stated["key"].searchsorted(keys).clip(max=len(stated) - 1)]
                labels[open_] = np.where(found["key"] == keys, found["label"], -1)
        return labels

    def _add(self, kind: str, labels: dict[str, str]) -> None:
        if labels:
            stated = np.empty(len(labels), _STATED)
            stated["key"], stated["label"] = image_ids(labels), self._texts.numbers(labels.values())
            self._stated[kind].append(stated)

    def _in_sidecar(self, data: bytes, extension: str) -> str | None:
        with suppress(ValueError, RecursionError, UsageError):  # Most JSON beside an image is about something else.
            if extension == ".cls":
                return None if self._columns.label else label_text(data.decode().strip())
            if isinstance(record := json.loads(data), dict):
                return label_text(record[choose_label(list(record), self._columns.label, guess=False)])
        return None

    def _in_table(self, path: str, data: bytes) -> dict[str, str]:
        try:
            rows = label_rows(decoded(data, path), path, self._columns, guess=False)
        except ScenedexError as error:
            self._tell(f"no labels are taken from {error}")
            return {}
        folder = posixpath.dirname(path)
        if folder.startswith("s3://"):
            return {f"{folder}/{posixpath.normpath(row.image)}": label_text(row.label) for row in rows}
        paths = (os.path.join(folder, row.image.replace("\\", "/").replace("\0", "")) for row in rows)
        return {os.path.realpath(image): label_text(row.label) for image, row in zip(paths, rows, strict=True)}


def _without_extension(path: str) -> str:
    return _EXTENSION.sub(r"\1", path)


def _before_first_dot(path: str) -> str:
    return _EXTENSIONS.sub(r"\1", path)
