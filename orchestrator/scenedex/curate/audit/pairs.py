"""The issues between two images: `duplicate`, `conflict` and `leak`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from scenedex.curate.duplicates.files import Files
from scenedex.curate.duplicates.find import duplicates
from scenedex.curate.duplicates.groups import KINDS, REDUNDANT, DuplicateGroup
from scenedex.curate.duplicates.links import links
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.curate.selection import positions_by_id
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import can_go, new_findings
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.splits import second_splits
from scenedex_storage.format.columns import Array

# Each kind of pair, strongest first, with its score and the words before the other image's path.
_KINDS = {
    "identical": (1.0, "it has the same bytes as"),
    "copy": (0.9, "it is the same picture as"),
    "edited": (0.75, "it comes from the same picture as"),
    "similar": (0.6, "it is a shot much like"),
}
_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}


def has_splits(catalog: Catalog) -> bool:
    images = catalog.positions()
    return len(catalog.text_counts(np.append(catalog.attribute("split", images), second_splits(catalog, images)))) > 1


def duplicate_findings(workspace: Workspace) -> Array:
    """The members that can go unseen. Their keepers never have the issue, so all of them can be removed at once.

    This also has every pair judged that `crossing_findings` goes by.
    """
    catalog = workspace.log().catalog
    if has_splits(catalog):
        duplicates(workspace, Filter(), None, similar=True)
    groups = duplicates(workspace, Filter(), None)
    now = workspace.log().catalog
    files = Files(now, Filter().mask(now), workspace.watcher)
    found = [each for group in groups for each in _redundant(now, group, files)]
    copies, keepers, kinds = np.array(found, np.int64).reshape(-1, 3).T
    # What an ingest has added or changed meanwhile may have been compared as it was before.
    safe = np.maximum(now.attribute("version", copies), now.attribute("version", keepers)) <= catalog.sequence
    safe &= can_go(now, copies, keepers)
    return _findings(now, "duplicate", copies[safe], keepers[safe], kinds[safe])


def crossing_findings(log: Log) -> list[Array]:
    """Conflicts and leaks, on both sides. They go by pairs, so that a chain of shots hides none."""
    catalog = log.catalog
    related, linked = links(log, Verdicts(log)), _linked_from_two(catalog)
    one_picture = related[related["kind"] < _NUMBERS["similar"]]
    leaks = _crossing(catalog, "leak", catalog.attribute("split"), related)
    return [
        _crossing(catalog, "conflict", catalog.labels, one_picture),
        linked,
        leaks[~np.isin(leaks["id"], linked["id"])],
    ]


def _redundant(catalog: Catalog, group: DuplicateGroup, files: Files) -> Iterator[tuple[int, int, int]]:
    """Each member that can go, the one that stays in its place, and their kind. Of identical edits, the best stays."""
    positions = positions_by_id(catalog, [image.id for image in group.images])
    hashes = catalog.attribute("hash", positions).tolist()
    counts = Counter(hashes)
    for image, position, content in zip(group.images, positions.tolist(), hashes, strict=True):
        if image.kind in REDUNDANT:
            yield position, int(positions[0]), _NUMBERS[image.kind]
        elif image.kind != "keeper" and counts[content] > 1:
            files.check([content])
            yield from (
                (position, best.position, _NUMBERS["identical"])
                for best in files[content][:1]
                if best.position != position
            )


def _linked_from_two(catalog: Catalog) -> Array:
    images = catalog.positions()
    images = images[second_splits(catalog, images) != 0]
    reasons = ["a link leads to it from"] * len(images)
    return new_findings(catalog, "leak", images, scores=np.ones(len(images)), reasons=reasons, others=images)


def _crossing(catalog: Catalog, issue: str, values: Array, links: Array) -> Array:
    """The images whose value, a text number for each file, differs from that of a linked image."""
    # Of a content's images with the lowest and the highest value, one differs from any value that some image does.
    valued = catalog.positions()[values[catalog.positions()] != 0]
    valued = valued[values[valued].argsort(kind="stable")]
    ends = np.full((2, len(catalog.contents) + 1), -1)
    for end, ordered in zip(ends, (valued, valued[::-1]), strict=True):
        end[catalog.contents_of(ordered)] = ordered
    which, images = catalog.with_content(links["first"])
    highest, lowest = (end[catalog.contents.find(links["second"][which])] for end in ends)
    others = np.asarray(np.where(values[highest] != values[images], highest, lowest))
    found = np.flatnonzero((others >= 0) & (values[images] != 0) & (values[others] != values[images]))
    found = found[links["kind"][which[found]].argsort(kind="stable")]
    found = found[np.unique(images[found], return_index=True)[1]]
    return _findings(catalog, issue, images[found], others[found], links["kind"][which[found]])


def _findings(catalog: Catalog, issue: str, images: Array, others: Array, kinds: Array) -> Array:
    scores, reasons = (np.array(column, object)[kinds].tolist() for column in zip(*_KINDS.values(), strict=True))
    return new_findings(catalog, issue, images, scores=scores, reasons=reasons, others=others)
