"""`findings` and `dismiss`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scenedex.curate.audit.records import Finding
from scenedex.curate.selection import select
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import Current, current, other_splits, set_dismissed
from scenedex_storage.catalog.issues import ISSUES, NUMBERS
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError
from scenedex_storage.format.columns import Array


def findings(
    catalog: Catalog, filter: Filter, *, dismissed: bool = False, offset: int = 0, limit: int | None = None
) -> Iterator[Finding]:
    """Issue by issue, the worst first."""
    found, names = current(catalog), list(ISSUES)
    chosen = _among(found, replace(filter, issue=None).positions(catalog), filter.issue)
    chosen = chosen[found.dismissed[chosen] == dismissed]
    chosen = chosen[np.lexsort((-found.rows["score"][chosen], found.rows["issue"][chosen]))][offset:][:limit]
    positions, others = found.positions[chosen], found.others[chosen]
    rows = found.rows[["id", "issue", "score", "reason", "other_id"]][chosen].tolist()
    paired = others >= 0
    ends = _ends(catalog, positions[paired], others[paired], found.rows["issue"][chosen][paired])
    labels = catalog.labels_at(positions).tolist()
    for (image, issue, score, reason, other), path, label in zip(rows, catalog.paths(positions), labels, strict=True):
        yield Finding(
            id=f"{image:016x}",
            path=path,
            label=catalog.texts[label] or None,
            issue=names[issue],
            score=round(score, 4),
            reason=f"{catalog.texts[reason]} {next(ends)}" if other else catalog.texts[reason],
            other=f"{other:016x}" if other else None,
        )


def dismiss(log: Log, images: Sequence[str] | None, filter: Filter, *, restore: bool) -> int:
    """Refuses images without a finding. After such a slip, an undo would hit the edit before."""
    catalog = log.catalog
    found = current(catalog)
    chosen = _among(found, select(catalog, images, replace(filter, issue=None)), filter.issue)
    if not len(chosen):
        what = f"the issue {filter.issue!r}" if filter.issue else "a finding"
        raise NotFoundError(f"none of these images has {what}; `scenedex findings` lists those of the last audit")
    return set_dismissed(log, found.rows[chosen], not restore)


def _among(found: Current, positions: Array, issue: str | None) -> Array:
    """The findings of these images: all, or those of one issue."""
    chosen = np.flatnonzero(np.isin(found.positions, positions))
    return chosen if issue is None else chosen[found.rows["issue"][chosen] == NUMBERS[issue]]


def _ends(catalog: Catalog, positions: Array, others: Array, issues: Array) -> Iterator[str]:
    """The end of each reason that names another image, which may have had other labels or splits since the audit."""
    labels, splits = catalog.labels_at(others).tolist(), other_splits(catalog, positions, others).tolist()
    rows = zip(catalog.paths(others), issues.tolist(), labels, splits, (positions == others).tolist(), strict=True)
    for path, issue, label, split, is_itself in rows:
        if is_itself:
            yield f"the split {catalog.texts[split]!r} too"
        elif issue == NUMBERS["conflict"]:
            yield f"{path}, which is labelled {catalog.texts[label]!r}"
        elif issue == NUMBERS["leak"]:
            yield f"{path}, which is in the split {catalog.texts[split]!r}"
        else:
            yield f"{path}, which is kept"
