"""The entry that takes an edit back, whatever ingests and compactions have done since."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from scenedex_storage.catalog.attributes import DECISION, State
from scenedex_storage.catalog.edits import CONTENT_LABEL, FILE_LABEL, columns
from scenedex_storage.catalog.entry import Change, Edit, Entry
from scenedex_storage.catalog.log import Log, entry_key
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError, DamagedObjectError, MissingObjectError, NotFoundError
from scenedex_storage.format.columns import Array, Table, take


def edits(log: Log, catalog: Catalog) -> Iterator[tuple[Edit, Entry]]:
    """The edits that have not been undone, newest first, as far back as the log can be read."""
    with suppress(MissingObjectError, DamagedObjectError):
        yield from _chain(log, catalog)


def newest(log: Log, catalog: Catalog, expected: int | None) -> tuple[Edit, Entry]:
    """The edit that an undo takes back, which must have the id `expected` if that is given."""
    try:
        found, cause = next(_chain(log, catalog), None), ""
    except MissingObjectError, DamagedObjectError:
        found, cause = None, ", since the log's record of the last edit is damaged"
    if expected is not None and not cause and expected != (found[0].id if found else 0):
        raise ConflictError("that edit is not the newest, so nothing was undone; look at the history again")
    if not found:
        raise NotFoundError(f"there is nothing to undo{cause}")
    return found


def reverse(catalog: Catalog, edit: Edit, entry: Entry) -> tuple[Entry, int]:
    """The entry that undoes the newest edit, and how many images it cannot bring back because they were erased."""
    change = Change(newest_edit=edit.earlier)
    if edit.kind == "remove":
        files, erased = _restored_files(catalog, edit, entry)
        return Entry(change, files), erased
    if edit.kind == "decide":
        return Entry(change, _decisions(catalog, edit, entry), entry.contents_before), 0
    if edit.kind == "split":
        return Entry(change, contents=_drawn_splits(catalog, entry)), 0
    if edit.kind in ("dismiss", "restore"):
        return Entry(change, contents=entry.contents_before), 0
    files = _file_labels(catalog, edit, entry) if entry.files else {}
    return Entry(change, files, _content_labels(catalog, entry) if entry.contents else {}), 0


def returned_files(catalog: Catalog, entry: Entry, back: Array) -> Table:
    """The update by which the files of a move that are `back` are images again, but for those that were erased."""
    rows = catalog.rows_at(catalog.find(entry.files["id"]))
    wanted = np.isin(rows["id"], catalog.attribute("id", back)) & (rows["state"] == State.REMOVED)
    rows = rows[wanted & (rows["hash"] == entry.files_before["moving_hash"])]
    rows["state"], rows["version"] = State.IMAGE, catalog.sequence + 1
    files = _with_blocks(catalog, rows)[0]
    return files | catalog.files.cleared(["missing"], len(files["id"]))


def reverse_move(catalog: Catalog, edit: Edit, entry: Entry, lost: Array) -> Entry:
    """The entry that takes back the labels that a move passed on. The keepers of labelled `lost` files keep theirs."""
    before = entry.files_before
    lost_ids = catalog.attribute("id", lost[catalog.labels_at(lost) != 0])
    heirs = catalog.find(before["moving_for"][np.isin(before["id"], lost_ids)])
    files = np.flatnonzero((before["moving_in"] == 0) & ~np.isin(before["id"], catalog.attribute("id", heirs)))
    contents = np.flatnonzero(~np.isin(entry.contents["hash"], catalog.attribute("hash", heirs)))
    labels = Entry(
        files=take(entry.files, files),
        files_before=take(before, files),
        contents=take(entry.contents, contents),
        contents_before=take(entry.contents_before, contents),
    )
    return reverse(catalog, edit, labels)[0]


def _chain(log: Log, catalog: Catalog) -> Iterator[tuple[Edit, Entry]]:
    sequence = catalog.newest_edit
    while sequence:
        entry = log.read(entry_key(sequence))[1]
        assert entry.change.edit
        # The beginning of a move is an edit only until the move has finished.
        if entry.change.edit.kind != "moving" or (catalog.attribute("moving_in") == sequence).any():
            yield entry.change.edit, entry
        sequence = entry.change.edit.earlier


def _restored_files(catalog: Catalog, edit: Edit, entry: Entry) -> tuple[Table, int]:
    rows = catalog.rows_at(catalog.find(entry.files["id"]))
    untouched = (rows["state"] == State.REMOVED) & (rows["version"] == edit.id)  # An ingest may have added it again.
    rows["state"], rows["version"] = entry.files_before["state"], catalog.sequence + 1
    return _with_blocks(catalog, rows[untouched])


def _with_blocks(catalog: Catalog, rows: Array) -> tuple[Table, int]:
    """The update that brings these rows back, and how many it leaves out because their blocks were erased."""
    erased = np.flatnonzero((rows["state"] == State.IMAGE) & ~catalog.has_families(rows["shard"], []))
    twins = catalog.one_with_content(rows["hash"][erased])  # An identical file has the same blocks.
    for name in ("shard", "slot"):
        rows[name][erased] = catalog.files.at(name, twins)
    return columns(np.delete(rows, erased[twins < 0]), "state", "version", "shard", "slot"), int((twins < 0).sum())


def _decisions(catalog: Catalog, edit: Edit, entry: Entry) -> Table:
    """The files that carry this edit's decisions, under whatever path they have now."""
    rows = catalog.records(np.flatnonzero(catalog.attribute("decided_in") == edit.id), "id", "decided_for")
    ids = entry.files_before["id"]
    order = ids.argsort()
    origins = order[ids.searchsorted(rows["decided_for"], sorter=order)]
    return {name: entry.files_before[name][origins] for name in DECISION} | {"id": rows["id"]}


def _drawn_splits(catalog: Catalog, entry: Entry) -> Table:
    """The contents of a split, and those that have taken it over since, by an edit of their file."""
    before, contents = entry.contents_before, catalog.contents
    originals, split = (
        np.where(contents["original"] != 0, contents["original"], contents["hash"]),
        contents.find(before["hash"]),
    )
    rows = np.full(len(contents) + 1, -1)  # For each original, the row of the edit that has a version of it.
    rows[contents.find(originals[split])] = np.arange(len(split))
    rows = rows[contents.find(originals)]
    rows[split] = np.arange(len(split))
    found = np.flatnonzero((rows >= 0) & (contents["drawn_split"] == entry.contents["drawn_split"][rows]))
    return {"hash": contents["hash"][found], "drawn_split": before["drawn_split"][rows[found]]}


def _file_labels(catalog: Catalog, edit: Edit, entry: Entry) -> Table:
    """The edited files, and those that have taken a label from them since, unless a source has given another."""
    before, positions = entry.files_before, catalog.find(entry.files["id"])
    hashes, first = np.unique(before["hash"], return_index=True)
    which, twins = catalog.with_content(hashes, removed_too=True)
    later = (catalog.files["version"][twins] > edit.id) & ~np.isin(twins, positions)
    rows = catalog.rows_at(np.concatenate([positions, twins[later]]))
    origins = np.concatenate([np.arange(len(positions)), first[which[later]]])
    unchanged = np.logical_and.reduce([rows[name] == entry.files[name][origins] for name in FILE_LABEL])
    for name in FILE_LABEL:
        rows[name] = before[name][origins]
    return columns(rows[unchanged], *FILE_LABEL)


def _content_labels(catalog: Catalog, entry: Entry) -> Table:
    """The edited contents, and those that have inherited a label from them since, by an edit of their file."""
    before, contents = entry.contents_before, catalog.contents
    origins = np.full(len(contents), -1)  # For each content, its row in the edit.
    edited = contents.find(before["hash"])
    origins[edited] = np.arange(len(edited))
    heirs = np.setdiff1d(np.flatnonzero(contents["inherited_from"]), edited)
    parents = contents.find(contents["inherited_from"][heirs])
    while len(next_ := np.flatnonzero((origins[heirs] < 0) & (origins[parents] >= 0))):
        origins[heirs[next_]] = origins[parents[next_]]
    found = np.flatnonzero(origins >= 0)
    for name in ("label", "label_version"):
        found = found[contents[name][found] == entry.contents[name][origins[found]]]
    restored = {name: before[name][origins[found]] for name in (*CONTENT_LABEL, "confirmed") if name in before}
    restored |= {"hash": contents["hash"][found]}
    inherited = np.isin(found, heirs)
    restored["inherited_from"][inherited] = contents["inherited_from"][found[inherited]]
    return restored
