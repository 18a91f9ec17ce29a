"""A person's decisions about duplicates: keep this file, drop that one, these are different pictures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scenedex.curate.selection import select
from scenedex.workspace import Workspace
from scenedex_storage.catalog.attributes import Decision
from scenedex_storage.catalog.deciding import Choices, decisions_at, declarations, store_decisions
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import UsageError
from scenedex_storage.format.columns import Array

__all__ = ["Decision", "Decisions", "decide"]


class Decisions:
    """The decisions in one snapshot. `separated` has the content hashes that were declared different from another."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, contents = catalog, catalog.contents
        declared = np.flatnonzero(contents["different"])
        edits = [declarations(catalog.texts[number]) for number in contents["different"][declared].tolist()]
        uses = Counter(edit for each in edits for edit in each)
        shared = {edit for edit, count in uses.items() if count > 1}  # The other side may have been forgotten.
        hashes = contents["hash"][declared].tolist()
        self._edits = {content: each & shared for content, each in zip(hashes, edits, strict=True) if each & shared}
        self.separated: set[int] = set(self._edits)

    def of(self, positions: Array) -> Array:
        """Each file's `Decision` as uint8, or 0."""
        return decisions_at(self._catalog, positions)

    def names(self, positions: Array) -> list[str | None]:
        """The same as users see it: `keep`, `drop` or None."""
        names = [None, *(decision.name.lower() for decision in Decision)]
        return [names[decision] for decision in self.of(positions).tolist()]

    def apart(self, first: int, second: int) -> bool:
        """Whether two content hashes were declared different."""
        return first != second and not self.declarations(first).isdisjoint(self.declarations(second))

    def declarations(self, content: int) -> frozenset[int]:
        """The ids of the edits that declared a content hash different from others."""
        return self._edits.get(content, frozenset())


def decide(
    workspace: Workspace, *, keep: Sequence[str], drop: Sequence[str], different: Sequence[str], forget: Sequence[str]
) -> int:
    if not (keep or drop or different or forget):
        raise UsageError("name some images to keep, to drop, to declare different or to forget")
    log = workspace.log()
    catalog = log.catalog

    def chosen(images: Sequence[str]) -> Array:
        return select(catalog, images, Filter()) if images else np.empty(0, np.int64)

    choices = Choices(keep=chosen(keep), drop=chosen(drop), different=chosen(different), forget=chosen(forget))
    if len(both := np.intersect1d(choices.keep, choices.drop)):
        raise UsageError(f"{catalog.path(both[0])} cannot be both kept and dropped; name it once")
    _check_different(catalog, choices.different)
    return store_decisions(log, catalog, choices)


def _check_different(catalog: Catalog, positions: Array) -> None:
    if len(positions) == 1:
        raise UsageError(f"name the images that {catalog.path(positions[0])} is different from too")
    paths: dict[int, str] = {}
    for content, path in zip(catalog.attribute("hash", positions).tolist(), catalog.paths(positions), strict=True):
        if content in paths:
            raise UsageError(
                f"{paths[content]} and {path} have the same bytes, so they cannot be different; "
                "to have both stay, keep both"
            )
        paths[content] = path
