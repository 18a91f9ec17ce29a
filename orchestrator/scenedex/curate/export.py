"""`export`: gathering what each kind of file holds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import isnan
from operator import attrgetter
from typing import Any

from scenedex.curate.audit.review import findings
from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.groups import DuplicateGroup
from scenedex.curate.selection import positions_by_id
from scenedex.ingest.sources.listing import Location
from scenedex.model.fit import ensure_index
from scenedex.model.predict import predict
from scenedex.model.suspects import suspects
from scenedex.output import exports
from scenedex.query.subjects import Image
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import current
from scenedex_storage.catalog.issues import names_of
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import UsageError
from scenedex_storage.format.columns import Array

# The tables whose columns are the fields of a command's records.
_RECORDS: dict[str, Callable[[Workspace, Filter], Iterable[Any]]] = {
    "predictions": predict,
    "suspects": lambda workspace, filter: workspace.read(lambda log: suspects(log, filter, None)),
    "findings": lambda workspace, filter: findings(workspace.log().catalog, filter),
}


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """`matches` is for corners, `against` and `similar` are for duplicates, and the others for folders."""

    matches: int
    against: list[Image] | None
    similar: bool
    predicted: bool
    link: bool


def export(workspace: Workspace, what: str, file: Location, filter: Filter, options: ExportOptions) -> int:
    if what != "duplicates" and (options.similar or options.against is not None):
        raise UsageError(f"`similar` and `against` are options for exporting duplicates, not {what}")
    if what == "folders":
        from scenedex.curate.export_folders import export_folders

        return export_folders(workspace, file, filter, predicted=options.predicted, link=options.link)
    exports.check(what, file)
    if options.predicted or options.link:
        raise UsageError(f"`predicted` and `link` are options for exporting folders, not {what}")
    if what == "catalog":
        catalog = workspace.log().catalog
        return exports.write_table(file, what, _catalog_rows(catalog, filter.positions(catalog)))
    if what in _RECORDS:
        return exports.write_table(
            file, what, map(attrgetter(*exports.COLUMNS[what]), _RECORDS[what](workspace, filter))
        )
    if what == "duplicates":
        from scenedex.curate.duplicates.find import duplicates

        groups = duplicates(workspace, filter, options.against, similar=options.similar)
        return exports.write_table(file, what, _duplicate_rows(workspace.log().catalog, groups))
    ensure_index(workspace)
    if what == "vectors":
        return workspace.read(lambda log: exports.write_vectors(file, log, filter))
    return workspace.read(lambda log: exports.write_corners(file, log, filter, workspace.watcher, options.matches))


def _catalog_rows(catalog: Catalog, positions: Array) -> Iterator[tuple[Any, ...]]:
    decisions = Decisions(catalog)
    decided = zip(decisions.names(positions), _different(catalog, decisions, positions), strict=True)
    columns = (
        current(catalog).issues[positions],
        *(catalog.attribute(name, positions) for name in ("outlier_score", "split")),
    )
    rest = zip(*(column.tolist() for column in columns), strict=True)
    for row, more, (issues, score, split) in zip(exports.catalog_rows(catalog, positions), decided, rest, strict=True):
        audited = " ".join(names_of(issues)) if issues else None, None if isnan(score) else round(score, 6)
        yield *row, *more, *audited, catalog.texts[split] or None


def _duplicate_rows(catalog: Catalog, groups: list[DuplicateGroup]) -> Iterator[tuple[Any, ...]]:
    positions = positions_by_id(catalog, [image.id for group in groups for image in group.images])
    different = _different(catalog, Decisions(catalog), positions)
    for number, group in enumerate(groups, 1):
        for at, image in enumerate(group.images):
            is_keeper = at == 0 and group.query is None
            yield (
                *(number, group.kind, is_keeper or image.decision == "keep", image.id, image.path),
                *(image.kind, image.reason or None, image.label, group.conflict, image.decision, next(different)),
                *(image.same_file_as, image.width, image.height, image.size, image.reclaimable, group.query),
            )


def _different(catalog: Catalog, decisions: Decisions, positions: Array) -> Iterator[str | None]:
    """For each image, the edits that declared it different from others. Two images that share one are different."""
    for content in catalog.attribute("hash", positions).tolist():
        yield " ".join(map(str, sorted(decisions.declarations(content)))) or None
