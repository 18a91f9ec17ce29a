"""`audit`: every check in turn, and one commit of what they found."""

import numpy as np

from scenedex.curate.audit.measuring import are_unmeasured, measure_missing
from scenedex.curate.audit.outliers import outlier_findings
from scenedex.curate.audit.pairs import crossing_findings, duplicate_findings, has_splits
from scenedex.curate.audit.pictures import picture_findings
from scenedex.curate.audit.records import AuditReport, Distribution
from scenedex.curate.selection import positions_by_id
from scenedex.model.fit import WAITING, ensure_index
from scenedex.model.suspects import suspects
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import current, new_findings, store_findings
from scenedex_storage.catalog.issues import ISSUES
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError
from scenedex_storage.format.columns import Array
from scenedex_workers import staleness

# By which another label must be likelier for `suspect`. With 5% of labels flipped, this finds 9 in 10 of them,
# and most of those below it are pictures that are merely hard to tell.
_ODDS = 20


def audit(workspace: Workspace) -> AuditReport:
    log = workspace.log()
    if not len(log.catalog.positions()):
        store_findings(log, [], log.catalog)
        return _report(log.catalog, {}, [])
    with workspace.dispatcher() as dispatcher:
        log.retrying(lambda: measure_missing(log, dispatcher))
    findings, distributions, skipped = picture_findings(catalog := log.catalog)
    if unmeasured := int(are_unmeasured(catalog, catalog.positions()).sum()):
        workspace.watcher.tell(f"{unmeasured:,} images are not checked for blur, exposure or colour; {WAITING}")
    try:
        if not catalog.model:
            ensure_index(workspace)
        with workspace.dispatcher() as dispatcher:
            found, scores = log.retrying(lambda: outlier_findings(log, dispatcher))
        findings.append(found)
        distributions.append(scores)
    except NotFoundError as error:
        skipped["outlier"] = str(error)
    try:
        findings.append(log.retrying(lambda: _suspect_findings(log)))
        if staleness.is_classifier_stale(log.catalog):
            skipped["suspect"] = "the classifier is older than some labels; run `scenedex fit`"
    except NotFoundError as error:
        skipped["suspect"] = str(error) if len(log.catalog.label_counts()) > 1 else "it takes two labels"
    try:
        findings.append(duplicate_findings(workspace))
    except NotFoundError as error:
        skipped["duplicate"] = str(error)
    findings += log.retrying(lambda: crossing_findings(log))
    if not has_splits(log.catalog):
        skipped["leak"] = "it takes two splits"
    store_findings(log, findings, catalog)
    return _report(log.catalog, skipped, distributions)


def _suspect_findings(log: Log) -> Array:
    found = [
        each for each in suspects(log, Filter(), None, dismissed_too=True) if _ODDS * each.belief <= each.confidence
    ]
    return new_findings(
        log.catalog,
        "suspect",
        positions_by_id(log.catalog, [each.id for each in found]),
        scores=[1 - each.belief for each in found],
        reasons=(each.reason for each in found),
    )


def _report(catalog: Catalog, skipped: dict[str, str], distributions: list[Distribution]) -> AuditReport:
    found, labels, images = current(catalog), catalog.label_counts(), len(catalog.positions())
    counts = np.bincount(found.rows["issue"][~found.dismissed], minlength=len(ISSUES)).tolist()
    return AuditReport(
        issues=dict(zip(ISSUES, counts, strict=False)),
        images=images,
        flagged=int(np.count_nonzero(found.issues)),
        dismissed=int(found.dismissed.sum()),
        labels=labels,
        unlabelled=images - sum(labels.values()),
        skipped=skipped,
        distributions=distributions,
    )
