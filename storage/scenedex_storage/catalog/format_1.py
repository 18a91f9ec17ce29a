"""Reading the log of store format 1, and the one entry that takes it on to format 2."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from scenedex_storage.catalog.attributes import ROW, Giver, State
from scenedex_storage.catalog.entry import Change, ClassifierRecord, Entry, ModelRecord
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.texts import Texts
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Table

_ROW = np.dtype(
    [
        *((name, "<u8") for name in ("id", "hash", "hash2")),
        *((name, "<i8") for name in ("size", "stamp", "listed", "version")),
        ("shard", "<u8"),
        *((name, "<u4") for name in ("slot", "width", "height", "label", "cause")),
        ("state", "u1"),
        ("pinned", "?"),  # A person set the label.
        ("reserved", "<u2"),
    ]
)


def holds(packed: Bundle) -> bool:
    return "rows" in packed.names


def unpack(packed: Bundle, texts: Texts) -> Entry:
    meta = packed.meta(dict[str, Any])
    model = meta["change"]["model"]
    change = msgspec.convert(meta["change"] | {"model": None}, Change)
    if model:  # One record held both the projection and the classifier.
        summary = dict(model["summary"])
        dimensions = summary.pop("dimensions")
        shared = {name: model[name] for name in ("projection", "based_on", "recipe")}
        change = replace(
            change,
            model=ModelRecord(images=model["images"], dimensions=dimensions, **shared),
            classifier=ClassifierRecord(
                key=model["classifier"], labels_digest=model["labels_digest"], summary=summary, **shared
            ),
        )
    rows, numbers = packed.column("rows").view(_ROW), texts.numbers(meta["texts"])
    files: Table = {name: rows[name] for name in ROW.names or () if name in (_ROW.names or ())}
    files |= {
        "path": packed.column("paths"),
        "given": numbers[rows["label"]],
        "giver": np.where(rows["pinned"], Giver.PERSON, Giver.SOURCE).astype(ROW["giver"]),
        "given_version": np.ones(len(rows), ROW["given_version"]),
        "cause": numbers[rows["cause"]],
    }
    return Entry(change, files if len(rows) else {}, transaction=meta["transaction"], format=1)


def upgrade(catalog: Catalog) -> Entry:
    """Give each person's label, which format 1 tied to a path, to its content. No image's label changes."""
    files = catalog.files
    pinned = np.flatnonzero((files["giver"] == Giver.PERSON) & (files["hash"] != 0))
    pinned = pinned[np.lexsort((-files["version"][pinned], files["state"][pinned] != State.IMAGE))]
    hashes, first = np.unique(files["hash"][pinned], return_index=True)
    labels = {"hash": hashes, "label": files["given"][pinned[first]], "label_version": np.ones(len(hashes), np.int64)}
    return Entry(contents=labels)
