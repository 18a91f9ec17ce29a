"""Files that a source no longer has."""

from collections.abc import Callable, Sequence

import numpy as np

from scenedex.ingest.sources.kinds import archives_above
from scenedex_storage.catalog.edits import commit_counted
from scenedex_storage.catalog.entry import Entry, image_ids
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array

WasListed = Callable[[Array], Array]


def absent_from(catalog: Catalog, sources: Sequence[str], was_listed: WasListed) -> Array:
    """The files that these wholly listed sources no longer have. An archive that was not opened keeps its members."""
    known = catalog.present()
    absent = catalog.under(known[~was_listed(catalog.attribute("id", known))], sources)
    archives = [archives_above(path) for path in catalog.paths(absent)]
    names = list({archive for above in archives for archive in above})
    unopened = {name for name, listed in zip(names, was_listed(image_ids(names)), strict=True) if listed}
    return absent.compress([unopened.isdisjoint(above) for above in archives])


def mark_missing(log: Log, absent: Array, was_listed: WasListed) -> None:
    """Note which images were seen to be gone, and which are back."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        marked = np.flatnonzero(catalog.attribute("missing"))
        back = marked[was_listed(catalog.attribute("id", marked))]
        changed = np.concatenate([back, np.setdiff1d(absent[catalog.are_images(absent)], marked)])
        return len(changed), Entry(files={"id": catalog.attribute("id", changed), "missing": ~np.isin(changed, back)})

    commit_counted(log, edit)
