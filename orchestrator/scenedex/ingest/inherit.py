"""Which labels an ingested file gets.

A person's label belongs to the content, so it needs no help to follow a move. A source's belongs to
the path, and is copied from the file that had the same content. A file that changes in place to an unknown
content was probably edited, and takes over both. If its old picture turns out to have moved instead, and
the new one is another picture, that is taken back when the ingest ends.
"""

from contextlib import suppress

import numpy as np

from scenedex_storage.catalog.attributes import Giver, State
from scenedex_storage.catalog.edits import CONTENT_LABEL, FILE_LABEL, columns, commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import DamagedObjectError, MissingObjectError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array, Table

_GIVEN = ["given", "giver", "given_version", "renamed"]


def inherit(catalog: Catalog, start: Catalog, rows: Array, paths: list[str]) -> tuple[Table, Table]:
    """Fill in the labels of rows that are about to be committed, and return more attributes of files and contents.

    `start` is the snapshot from before the ingest, in which files that have been renamed since are still found.
    """
    positions = catalog.find(rows["id"])
    old, is_image = catalog.rows_at(positions), rows["state"] == State.IMAGE
    present = (positions >= 0) & (old["state"] != State.REMOVED) & ~catalog.files.at("missing", positions)
    rows["hash"][~is_image] = np.where(present, old["hash"], 0)[~is_image]
    same = np.where(is_image, rows["hash"] == old["hash"], present)
    twins = start.rows_at(_twins(start, np.where(is_image & ~same, rows["hash"], 0), paths))
    edited = is_image & present & ~same & (twins["id"] == 0)
    # In format 1 a person's label was the path's. Its content has it too, unless the file had failed.
    personal = old["giver"] == Giver.PERSON
    carried = edited & (rows["given"] == 0) & (old["given"] != 0) & (~personal | (old["hash"] == 0))
    repeated = (rows["given"] == old["given"]) & (old["giver"] == Giver.SOURCE)  # It may have been renamed.
    kept = carried | (same & (personal | (rows["given"] == 0) | repeated))
    rows["renamed"] = np.where(repeated, old["renamed"], 0)
    rows[_GIVEN][kept] = old[_GIVEN][kept]
    alike = (rows["given"] == twins["given"]) & (twins["giver"] == Giver.SOURCE)
    copied = ~kept & (alike | (rows["given"] == 0)) & (twins["giver"] != Giver.PERSON)
    for name in FILE_LABEL:
        rows[name][copied] = twins[name][copied]

    parents = catalog.contents.find(old["hash"])
    versions = catalog.contents.at("label_version", parents)
    heirs = edited & (versions > 0) & (catalog.contents.at("label_version", catalog.contents.find(rows["hash"])) == 0)
    if not (heirs | carried).any():
        return {}, {}
    files = {"replaced": np.where(heirs | carried, old["hash"], 0), "carried": carried}
    first = np.flatnonzero(heirs)[np.unique(rows["hash"][heirs], return_index=True)[1]]
    contents = {
        "hash": rows["hash"][first],
        "label": catalog.contents.at("label", parents[first]),
        "label_version": versions[first],
        "inherited_from": old["hash"][first],
    }
    return files, contents


def take_back(log: Log, arrived: Array) -> None:
    """End the doubt about edited files. `arrived` has the positions at which this ingest found something new."""
    catalog = log.refresh()
    doubted = np.flatnonzero(catalog.attribute("replaced"))
    replaced = catalog.attribute("replaced", doubted)
    moved = (
        dict(zip(catalog.attribute("hash", arrived).tolist(), arrived.tolist(), strict=True)) if len(doubted) else {}
    )
    wrong = np.array(
        [
            parent in moved and not _look_alike(log, catalog.rows_at(np.array([position, moved[parent]])))
            for position, parent in zip(doubted.tolist(), replaced.tolist(), strict=True)
        ],
        bool,
    )

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        rows, contents = catalog.rows_at(doubted), catalog.contents_of(doubted)
        for name in FILE_LABEL:
            rows[name][wrong & catalog.attribute("carried", doubted)] = 0
        hashes = np.unique(rows["hash"][wrong & (catalog.contents["inherited_from"][contents] == replaced)])
        files = columns(rows, *FILE_LABEL) | catalog.files.cleared(["replaced", "carried"], len(rows))
        labels = {"hash": hashes} | catalog.contents.cleared(CONTENT_LABEL, len(hashes))
        return len(doubted), Entry(files=files, contents=labels)

    if len(doubted):
        commit_counted(log, edit)


def _twins(start: Catalog, hashes: Array, paths: list[str]) -> Array:
    """For each content, a file that has or had it, or -1: the last labelled one, or the one of the same name."""
    distinct, inverse = np.unique(hashes, return_inverse=True)
    which, twins = start.with_content(distinct, removed_too=True)
    given = start.files["given"][twins]
    order = np.lexsort((start.files["version"][twins], given != 0))
    latest = np.full(len(distinct), -1)
    latest[which[order]] = twins[order]
    disputed = np.isin(which, which[given != start.files["given"][latest[which]]])
    tails = zip(which[disputed].tolist(), map(_tail, start.paths(twins[disputed])), strict=True)
    if not (named := dict(zip(tails, twins[disputed].tolist(), strict=True))):
        return latest[inverse]
    return np.array(
        [named.get((at, _tail(path)), latest[at]) for at, path in zip(inverse.tolist(), paths, strict=True)]
    )


def _tail(path: str) -> tuple[str, ...]:
    return tuple(path.rsplit("/", 2)[1:])


def _look_alike(log: Log, pair: Array) -> bool:
    from scenedex_workers.media.thumbnails import likeness_of
    from scenedex_workers.vision.copies import are_copies

    with suppress(MissingObjectError, DamagedObjectError):
        return are_copies(*(likeness_of(shards.thumbnail(log.objects, *at)) for at in pair[["shard", "slot"]].tolist()))
    return False
