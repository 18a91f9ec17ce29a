"""Which labels an ingested file gets.

A person's label belongs to the content, so it needs no help to follow a move. A source's belongs to
the path, and is copied from the file that had the same content. A file that changes in place to an unknown
content was probably edited, and takes over both. If its old picture turns out to have moved instead, and
the new one is another picture, that is taken back.
"""

import numpy as np

from scenedex.ingest.comparing import are_one_picture
from scenedex.progress import Watcher
from scenedex_storage.catalog.attributes import Giver, State
from scenedex_storage.catalog.edits import CONTENT_LABEL, FILE_LABEL, columns, commit_counted
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array, Table
from scenedex_storage.format.objects import Objects

_GIVEN = [*FILE_LABEL, "given_version"]


def inherit(objects: Objects, catalog: Catalog, rows: Array, paths: list[str]) -> tuple[Table, list[Table]]:
    """Fill in the labels of rows that are about to be committed, and return more attributes of files and contents."""
    positions = catalog.find(rows["id"])
    old, is_image = catalog.rows_at(positions), rows["state"] == State.IMAGE
    present = (positions >= 0) & (old["state"] != State.REMOVED) & ~catalog.files.at("missing", positions)
    rows["hash"][~is_image] = np.where(present, old["hash"], 0)[~is_image]
    changed = present & (rows["hash"] != old["hash"])
    edited = changed & (catalog.contents.find(rows["hash"]) < 0)

    earlier = _last_labelled(catalog, np.where(is_image, rows["hash"], 0), paths)
    # A file that comes back has its own label, unless it is back from a move, which keeps the stamp.
    returned = is_image & ~present & (rows["hash"] == old["hash"]) & (earlier["stamp"] != old["stamp"])
    reverted = changed & (_originals(catalog, rows["hash"]) == _originals(catalog, old["hash"]))
    own = (present & ~changed) | edited | returned | (reverted & (earlier["given"] == 0))
    earlier[own] = old[own]
    # In format 1 a person's label was the path's. Its content has it too, unless the file had failed.
    personal = earlier["giver"] == Giver.PERSON
    earlier[own & changed & personal & (old["hash"] != 0)] = 0
    carried = edited & (earlier["given"] != 0)
    rows[_GIVEN] = earlier[_GIVEN]

    heirs = _heirs(objects, catalog, rows, old, edited | reverted)
    doubted = edited & (heirs | carried)
    files: Table = {}
    if doubted.any() or catalog.files.at("replaced", positions).any():
        now = {"replaced": old["hash"], "replaced_stamp": old["stamp"], "carried": carried}
        for name, values in now.items():
            files[name] = np.where(doubted, values, catalog.files.at(name, np.where(changed, -1, positions)))
    left = (rows["hash"] != old["hash"]) & (old["given"] != 0)
    originals = {"hash": rows["hash"][edited], "original": _originals(catalog, old["hash"][edited])}
    contents = [originals, handed_on(catalog, old["hash"][heirs], rows["hash"][heirs]), _left(catalog, old[left])]
    drawn = catalog.contents.at("drawn_split", catalog.contents.find(old["hash"][edited]))
    contents.append({"hash": rows["hash"][edited][drawn != 0], "drawn_split": drawn[drawn != 0]})
    return files, [table for table in contents if len(table["hash"])]


def handed_on(catalog: Catalog, parents: Array, heirs: Array) -> Table:
    """An update that gives these contents the person's labels of those."""
    positions = catalog.contents.find(parents)
    labels = {name: catalog.contents.at(name, positions) for name in ("label", "label_version")}
    return labels | {"hash": heirs, "inherited_from": parents}


def take_back(log: Log, arrived: Array, watcher: Watcher) -> None:
    """Check the edited files whose old picture is at another path. `arrived` is what this ingest has found new."""
    catalog = log.refresh()
    images = catalog.positions()
    doubted = images[catalog.attribute("replaced", images) != 0]
    which, others = catalog.with_content(catalog.attribute("replaced", doubted))
    same_stamp = catalog.attribute("stamp", others) == catalog.attribute("replaced_stamp", doubted[which])
    moved = same_stamp | (np.isin(others, arrived) & np.isin(doubted[which], arrived))
    which, first = np.unique(which[moved], return_index=True)
    pairs = np.column_stack([doubted[which], others[moved][first]])
    wrong = np.array([not are_one_picture(log.objects, catalog, catalog.rows_at(pair)) for pair in pairs], bool)
    checked = pairs[:, 0]

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        rows = catalog.rows_at(checked)
        for name in FILE_LABEL:
            rows[name][wrong & catalog.attribute("carried", checked)] = 0
        inherited = catalog.attribute("inherited_from", checked) == catalog.attribute("replaced", checked)
        hashes, others = np.unique(rows["hash"][wrong & inherited]), np.unique(rows["hash"][wrong])
        contents = [
            {"hash": hashes} | catalog.contents.cleared(CONTENT_LABEL, len(hashes)),
            {"hash": others} | catalog.contents.cleared(["original"], len(others)),
        ]
        files = columns(rows, *FILE_LABEL) | catalog.files.cleared(["replaced", "replaced_stamp", "carried"], len(rows))
        return len(checked), Entry(files=files, contents=catalog.contents.merged(contents))

    if len(checked):
        commit_counted(log, edit)
    if wrong.any():
        watcher.tell(
            f"{catalog.path(checked[wrong][0])} now holds another picture, so its label stays with the one that moved"
            + (f"; {wrong.sum() - 1:,} more files are like it" if wrong.sum() > 1 else "")
        )


def _heirs(objects: Objects, catalog: Catalog, rows: Array, old: Array, edited: Array) -> Array:
    """The files whose new content takes the person's label of their old one: after an edit, or after undoing one."""
    ours, theirs = (catalog.contents.at("label_version", catalog.contents.find(each["hash"])) for each in (rows, old))
    heirs = edited & (theirs > ours)
    for index in np.flatnonzero(heirs & (ours > 0)).tolist():  # Its own label yields only if it is the same picture.
        heirs[index] = are_one_picture(objects, catalog, np.concatenate([rows[[index]], old[[index]]]))
    return np.asarray(heirs)


def _originals(catalog: Catalog, hashes: Array) -> Array:
    originals = catalog.contents.at("original", catalog.contents.find(hashes))
    return np.where(originals != 0, originals, hashes)


def _left(catalog: Catalog, rows: Array) -> Table:
    """An update by which the contents of these rows remember their labels."""
    since = np.where(rows["state"] == State.REMOVED, rows["version"], catalog.sequence + 1)
    return {"hash": rows["hash"], "left_version": since} | {f"left_{name}": rows[name] for name in _GIVEN}


def _last_labelled(catalog: Catalog, hashes: Array, paths: list[str]) -> Array:
    """For each content, the row from which to copy a label, or zeros: a file that has it, or else the last that had."""
    twins = _twins(catalog, hashes, paths)
    rows, contents = catalog.rows_at(twins), catalog.contents.find(hashes)
    left = catalog.contents.at("left_version", contents)
    gone = (rows["state"] == State.REMOVED) | catalog.files.at("missing", twins)
    unlabelled = (rows["given"] == 0) & (rows["giver"] == Giver.SOURCE)
    remembered = (left > 0) & (unlabelled | (gone & (left > rows["version"])))
    for name in _GIVEN:
        rows[name][remembered] = catalog.contents.at(f"left_{name}", contents[remembered])
    return rows


def _twins(catalog: Catalog, hashes: Array, paths: list[str]) -> Array:
    """For each content, the position of a file with it, or -1. Of several, the one of the same name is taken."""
    distinct, inverse = np.unique(hashes, return_inverse=True)
    which, twins = catalog.with_content(distinct, removed_too=True)
    rows = catalog.rows_at(twins)
    present = (rows["state"] != State.REMOVED) & ~catalog.attribute("missing", twins)
    recency = np.where(present, catalog.sequence + 1, rows["version"])
    order = np.lexsort((rows["version"], rows["given"] != 0, rows["giver"], recency))
    best = np.full(len(distinct), -1)  # Indices into `twins`.
    best[which[order]] = order
    equals = recency == recency[best[which]]
    disputed = equals & np.isin(which, which[equals & (rows[_GIVEN] != rows[_GIVEN][best[which]])])
    found = np.append(twins, -1)[best[inverse]]
    tails = zip(which[disputed].tolist(), map(_tail, catalog.paths(twins[disputed])), strict=True)
    named = {
        (content, tail[start:]): twin
        for (content, tail), twin in zip(tails, twins[disputed].tolist(), strict=True)
        for start in (0, 1)
    }
    if named:
        for index, (content, path) in enumerate(zip(inverse.tolist(), paths, strict=True)):
            found[index] = named.get((content, _tail(path)), named.get((content, _tail(path)[-1:]), found[index]))
    return np.asarray(found)


def _tail(path: str) -> tuple[str, ...]:
    return tuple(path.rsplit("/", 2)[1:])
