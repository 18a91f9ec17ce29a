"""The last audit's findings: storing them, telling which still hold, and dismissing them.

A finding keeps what it rests on, and is checked against each snapshot. So no other writer has to know of it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from scenedex_storage.catalog.attributes import FINDING, Decision
from scenedex_storage.catalog.deciding import decisions_at, declarations
from scenedex_storage.catalog.edits import commit_counted, count_images, undoable
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.issues import NUMBERS, names_of
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.splits import second_splits
from scenedex_storage.format.columns import Array

_BITS = np.dtype("<u2")  # A set of issues.


@dataclass(frozen=True)
class Current:
    """The findings that still hold, as records of the type `FINDING`.

    For each, `positions` has its image, `others` the image that it names or -1, and `dismissed` whether a person did.
    `issues` has every file's set of those that are not dismissed.
    """

    rows: Array
    positions: Array
    others: Array
    dismissed: Array
    issues: Array


_known: WeakKeyDictionary[Catalog, Current] = WeakKeyDictionary()


def new_findings(
    catalog: Catalog,
    issue: str,
    positions: Array,
    *,
    scores: Array | Sequence[float],
    reasons: Iterable[str],
    others: Array | None = None,
) -> Array:
    """Records of the type `FINDING` for these images, as they are in this snapshot."""
    rows = np.zeros(len(positions), FINDING)
    rows["issue"], rows["score"], rows["reason"] = NUMBERS[issue], scores, catalog.texts.numbers(reasons)
    rows["label"] = catalog.labels_at(positions)
    for name in ("id", "hash"):
        rows[name] = catalog.attribute(name, positions)
        if others is not None:
            rows[f"other_{name}"] = catalog.attribute(name, others)
    return rows


def store_findings(log: Log, findings: Sequence[Array], audited: Catalog) -> None:
    """Replace the stored findings, and record that the images of the snapshot `audited` were checked."""
    rows = np.concatenate([np.empty(0, FINDING), *findings])
    rows = rows[np.lexsort((rows["id"], rows["issue"]))]
    table = {name: np.ascontiguousarray(rows[name]) for name in FINDING.names or ()}
    images = audited.records(audited.positions(), "id", "hash")

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        positions = catalog.find(images["id"])
        new = images[(positions >= 0) & (catalog.files.at("audited", positions) != images["hash"])]
        changed = len(new) or not (catalog.findings and np.array_equal(_stored(catalog), rows))
        return changed, Entry(files={"id": new["id"].copy(), "audited": new["hash"].copy()}, findings=table)

    commit_counted(log, edit)


def count_unaudited(catalog: Catalog) -> int:
    """The images that no audit has seen under their present path and with their present bytes."""
    images = catalog.positions()
    return int((catalog.attribute("audited", images) != catalog.attribute("hash", images)).sum())


def current(catalog: Catalog) -> Current:
    """Worked out once for each snapshot."""
    if (found := _known.get(catalog)) is None:
        rows = _stored(catalog)
        positions, others = catalog.find(rows["id"]), catalog.find(rows["other_id"])
        holds = _hold(catalog, rows, positions, others)
        rows, positions, others = rows[holds], positions[holds], others[holds]
        bits = _bits(rows)
        dismissed = (catalog.attribute("dismissed", positions) & bits) != 0
        issues = np.zeros(len(catalog.files), _BITS)
        np.bitwise_or.at(issues, positions[~dismissed], bits[~dismissed])
        found = _known[catalog] = Current(rows, positions, others, dismissed, issues)
    return found


def set_dismissed(log: Log, rows: Array, dismissed: bool) -> int:
    """Dismiss these findings' issues for their contents, or restore them, as one edit. Counts the changed images."""
    hashes, inverse = np.unique(rows["hash"], return_inverse=True)
    named = np.zeros(len(hashes), _BITS)
    np.bitwise_or.at(named, inverse, _bits(rows))

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        before = catalog.contents.at("dismissed", catalog.contents.find(hashes))
        after = before | named if dismissed else before & ~named
        changed, found = np.flatnonzero(after != before), current(catalog)
        switched = np.zeros(len(catalog.contents), _BITS)
        switched[catalog.contents.find(hashes)] = after ^ before
        images = np.unique(found.positions[switched[catalog.contents_of(found.positions)] & _bits(found.rows) != 0])
        kind, wording = ("dismiss", "dismissed") if dismissed else ("restore", "restored")
        issues = ", ".join(names_of(int(np.bitwise_or.reduce(switched))))
        summary = f"{wording} {issues} for {catalog.path(images[0]) if len(images) == 1 else count_images(len(images))}"
        entry = Entry(contents={"hash": hashes[changed], "dismissed": after[changed]})
        return len(images), undoable(catalog, entry, kind, len(images), summary)

    return commit_counted(log, edit)


def _stored(catalog: Catalog) -> Array:
    rows = np.zeros(len(catalog.findings.get("id", ())), FINDING)
    for name in catalog.findings.keys() & set(FINDING.names or ()):
        rows[name] = catalog.findings[name]
    return rows


def _bits(rows: Array) -> Array:
    return np.asarray(1 << rows["issue"].astype(_BITS))


def _hold(catalog: Catalog, rows: Array, positions: Array, others: Array) -> Array:
    def unchanged(files: Array, hashes: Array) -> Array:
        return np.asarray(catalog.are_images(files) & (catalog.attribute("hash", files) == hashes))

    def differ(ours: Array, theirs: Array) -> Array:
        return np.asarray((ours != theirs) & (ours != 0) & (theirs != 0))

    labels, other_labels = catalog.labels_at(positions), catalog.labels_at(others)
    paired = unchanged(others, rows["other_hash"]) & ~_declared_different(catalog, positions, others)
    conditions = {
        "outlier": labels == rows["label"],
        "suspect": (labels == rows["label"]) & ~catalog.attribute("confirmed", positions),
        "duplicate": paired & can_go(catalog, positions, others),
        "conflict": paired & differ(labels, other_labels),
        "leak": paired & differ(catalog.attribute("split", positions), other_splits(catalog, positions, others)),
    }
    holds = unchanged(positions, rows["hash"])
    for issue, condition in conditions.items():
        holds &= condition | (rows["issue"] != NUMBERS[issue])
    return holds


def other_splits(catalog: Catalog, positions: Array, others: Array) -> Array:
    """The split of the image that each leak names. A file that is linked from two splits names itself."""
    return np.where(positions == others, second_splits(catalog, positions), catalog.attribute("split", others))


def can_go(catalog: Catalog, copies: Array, keepers: Array) -> Array:
    """Whether each copy can be removed in favour of its keeper, with no label lost and no decision overruled."""
    labels = catalog.labels_at(copies)
    return np.asarray(
        ((labels == 0) | (labels == catalog.labels_at(keepers)))
        & (decisions_at(catalog, copies) != Decision.KEEP)
        & (decisions_at(catalog, keepers) != Decision.DROP)
        & ~catalog.attribute("missing", keepers)
    )


def _declared_different(catalog: Catalog, positions: Array, others: Array) -> Array:
    ours, theirs = catalog.attribute("different", positions), catalog.attribute("different", others)
    declared = (ours != 0) & (theirs != 0) & (catalog.attribute("hash", positions) != catalog.attribute("hash", others))
    for at in np.flatnonzero(declared).tolist():
        declared[at] = bool(declarations(catalog.texts[ours[at]]) & declarations(catalog.texts[theirs[at]]))
    return np.asarray(declared)
