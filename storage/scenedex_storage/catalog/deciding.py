"""The edit that stores a person's decisions about duplicates."""

from dataclasses import dataclass

import numpy as np

from scenedex_storage.catalog.attributes import Decision
from scenedex_storage.catalog.edits import commit_counted, count_images, undoable
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ConflictError
from scenedex_storage.format.columns import Array, Table


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Positions of images. Those to `forget` lose their earlier decisions before the new ones are made."""

    keep: Array
    drop: Array
    different: Array
    forget: Array


def decisions_at(catalog: Catalog, positions: Array) -> Array:
    """Each file's `Decision`, or 0."""
    holds = catalog.attribute("decided_on", positions) == catalog.attribute("hash", positions)
    return np.asarray(catalog.attribute("decision", positions) * holds)


def declarations(text: str) -> frozenset[int]:
    """The edits that a value of the attribute `different` names."""
    return frozenset(int(edit) for edit in text.split(",") if edit)


def store_decisions(log: Log, seen: Catalog, choices: Choices) -> int:
    """Commit one edit, and count the images that change. `seen` is the snapshot in which they were chosen."""
    named = np.unique(np.concatenate([choices.keep, choices.drop, choices.different, choices.forget]))

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        if len(other := named[catalog.attribute("hash", named) != seen.attribute("hash", named)]):
            raise ConflictError(f"{catalog.path(other[0])} has just changed, so nothing was decided; look at it again")
        files, contents = _files(catalog, choices), _contents(catalog, choices)
        declared = np.intersect1d(named, catalog.with_content(contents["hash"])[1])
        changed = np.union1d(catalog.find(files["id"]), declared)
        summary = _summary(catalog, choices, changed)
        return len(changed), undoable(catalog, Entry(files=files, contents=contents), "decide", len(changed), summary)

    return commit_counted(log, edit)


def _files(catalog: Catalog, choices: Choices) -> Table:
    positions = np.unique(np.concatenate([choices.keep, choices.drop, choices.forget]))
    wanted = np.zeros(len(positions), np.uint8)
    wanted[np.isin(positions, choices.keep)] = Decision.KEEP
    wanted[np.isin(positions, choices.drop)] = Decision.DROP
    differs = wanted != decisions_at(catalog, positions)
    ids = catalog.attribute("id", positions[differs])
    return {
        "id": ids,
        "decision": wanted[differs],
        "decided_on": catalog.attribute("hash", positions[differs]),
        "decided_in": np.full(len(ids), catalog.sequence + 1),
        "decided_for": ids,
    }


def _contents(catalog: Catalog, choices: Choices) -> Table:
    forgotten, different = (catalog.contents_of(each).tolist() for each in (choices.forget, choices.different))
    before = {at: declarations(catalog.texts[catalog.contents["different"][at]]) for at in (*forgotten, *different)}
    after = before | dict.fromkeys(forgotten, frozenset[int]())
    if different and not frozenset.intersection(*(after[at] for at in different)):
        after |= {at: after[at] | {catalog.sequence + 1} for at in different}
    changed = [at for at in after if after[at] != before[at]]
    return {
        "hash": catalog.contents["hash"][changed],
        "different": catalog.texts.numbers(",".join(map(str, sorted(after[at]))) for at in changed),
    }


def _summary(catalog: Catalog, choices: Choices, changed: Array) -> str:
    parts = []
    for wording, chosen in (
        ("forgot the decisions on {}", choices.forget),
        ("chose to keep {}", choices.keep),
        ("chose to drop {}", choices.drop),
        ("declared {} different", choices.different),
    ):
        if len(some := np.intersect1d(chosen, changed)):
            parts.append(wording.format(catalog.path(some[0]) if len(some) == 1 else count_images(len(some))))
    return ", ".join(parts)
