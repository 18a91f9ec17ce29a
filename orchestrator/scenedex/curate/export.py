"""`export`: gathering what each kind of file holds."""

from scenedex.ingest.sources.listing import Location
from scenedex.model.fit import ensure_index
from scenedex.model.predict import predict
from scenedex.output import exports
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter


def export(workspace: Workspace, what: str, file: Location, filter: Filter, matches: int) -> int:
    exports.check(what, file)
    if what == "catalog":
        catalog = workspace.log().catalog
        return exports.write_table(file, what, exports.catalog_rows(catalog, filter.positions(catalog)))
    if what == "predictions":
        predictions = predict(workspace, filter, None)
        return exports.write_table(file, what, [(one.id, one.path, one.label, one.confidence) for one in predictions])
    if what == "duplicates":
        from scenedex.curate.duplicates.find import duplicates

        rows = [
            (number, group.kind, at == 0, image.id, image.path)
            for number, group in enumerate(duplicates(workspace, filter, None), 1)
            for at, image in enumerate(group.images)
        ]
        return exports.write_table(file, what, rows)
    ensure_index(workspace)
    if what == "vectors":
        return workspace.read(lambda log: exports.write_vectors(file, log, filter))
    return workspace.read(lambda log: exports.write_corners(file, log, filter, workspace.watcher, matches))
