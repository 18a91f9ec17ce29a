"""`export folders`: which folder each image goes to."""

import os

import numpy as np

from scenedex.curate.selection import check_names, positions_by_id
from scenedex.ingest.sources.listing import Location, canonical
from scenedex.model.predict import predict
from scenedex.output.file_names import Names, safe_name
from scenedex.output.folder_tree import check_target, write_tree
from scenedex.progress import Watcher
from scenedex.workspace import Workspace
from scenedex_storage.catalog.attributes import Decision
from scenedex_storage.catalog.deciding import decisions_at
from scenedex_storage.catalog.edits import count_images
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format.columns import Array

_UNKNOWN = -1  # In place of a label's number.


def export_folders(workspace: Workspace, folder: Location, filter: Filter, *, predicted: bool, link: bool) -> int:
    if os.fspath(folder) == "-" or (target := canonical(folder)).startswith("s3://"):
        raise UsageError("export folders to a local folder")
    check_target(target)
    catalog, watcher = workspace.log().catalog, workspace.watcher
    check_names(catalog, filter)
    labels = _with_predictions(workspace, catalog, filter) if predicted else catalog.labels
    positions, hint = filter.positions(catalog), "" if predicted else "; --predicted sorts those too"
    kept = np.ones(len(positions), bool)
    for reason, applies in {
        "dropped by a person": decisions_at(catalog, positions) == Decision.DROP,
        "gone at the last ingest": catalog.attribute("missing", positions),
        f"without a label{hint}": labels[positions] == 0,
    }.items():
        if count := int((kept & applies).sum()):
            watcher.tell(f"left out: {count_images(count)} {reason}")
            kept &= ~applies
    positions = positions[kept]
    if not len(positions):
        raise NotFoundError("there is no image to export")
    folders = _folders(catalog, labels[positions], catalog.attribute("split", positions), watcher)
    written = write_tree(catalog, positions, folders, target, watcher, link=link)
    if written.converted:
        watcher.tell(f"converted to JPEG or PNG, so that they load: {count_images(written.converted)}")
    if link and written.copied:
        watcher.tell(f"copied, since no link can lead into an archive or S3: {count_images(written.copied)}")
    return len(positions)


def _with_predictions(workspace: Workspace, catalog: Catalog, filter: Filter) -> Array:
    """Every file's label, or what is predicted for one without."""
    predictions, labels = predict(workspace, filter), catalog.labels.copy()
    positions = positions_by_id(catalog, [each.id for each in predictions])
    guesses = np.array([_UNKNOWN if each.unknown else catalog.texts.number(each.label) for each in predictions], int)
    labels[positions[positions >= 0]] = guesses[positions >= 0]
    return labels


def _folders(catalog: Catalog, labels: Array, splits: Array, watcher: Watcher) -> list[str]:
    names, texts = (
        Names(hides_splits=True),
        {number: catalog.texts[number] for number in np.unique(labels[labels > 0]).tolist()},
    )
    folders = {}
    # A label that is fit to be a folder's name keeps it.
    for number, text in sorted(texts.items(), key=lambda pair: (safe_name(pair[1]) != pair[1], pair[1])):
        folders[number] = names.new(text)
        if folders[number] != text:
            watcher.tell(f"the label {text!r} has the folder {folders[number]!r}")
    folders[_UNKNOWN] = names.new("unknown")
    if not splits.any():
        return [folders[label] for label in labels.tolist()]
    above = {number: catalog.texts[number] or "unsplit" for number in np.unique(splits).tolist()}
    if unsplit := int((splits == 0).sum()):
        watcher.tell(f"in the folder unsplit, since they are in no split: {count_images(unsplit)}")
    for number, split in above.items():
        if number and len(lacking := np.setdiff1d(labels[labels > 0], labels[splits == number])):
            watcher.tell(f"{split} has no {texts[lacking[0]]!r}, so ImageFolder numbers its classes differently there")
    return [f"{above[split]}/{folders[label]}" for split, label in zip(splits.tolist(), labels.tolist(), strict=True)]
