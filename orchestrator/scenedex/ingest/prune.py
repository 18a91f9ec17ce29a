"""Files that are no longer where the collection has them."""

import os
import shlex
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from scenedex.ingest.sources.kinds import ARCHIVE
from scenedex.ingest.sources.listing import archive_of
from scenedex.progress import Watcher
from scenedex_storage.catalog.edits import commit_counted
from scenedex_storage.catalog.entry import Entry, image_ids
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.columns import Array
from scenedex_workers.media import reading

WasListed = Callable[[Array], Array]
_FOLDERS_NAMED = 3


def absent_from(catalog: Catalog, sources: Sequence[str], was_listed: WasListed) -> Array:
    """The files that these wholly listed sources no longer have. An archive that was not opened keeps its members."""
    known = catalog.present()
    absent = catalog.under(known[~was_listed(catalog.attribute("id", known))], sources)
    archives = [_archives_above(path) for path in catalog.paths(absent)]
    names = list({archive for above in archives for archive in above})
    unopened = {name for name, listed in zip(names, was_listed(image_ids(names)), strict=True) if listed}
    return absent.compress([unopened.isdisjoint(above) for above in archives])


def moved_away(catalog: Catalog, arrived: Array, was_listed: WasListed) -> Array:
    """The images whose file is gone, and whose content this listing has.

    That content must have arrived when the file was gone already. If both were ever seen at once, they
    are copies, and the absent one may be on a disk that is unplugged.
    """
    images, hashes = catalog.positions(), catalog.attribute("hash")
    listed = was_listed(catalog.attribute("id", images))
    others = images[~listed]
    missing = others[catalog.attribute("missing", others)]
    suspects = np.union1d(
        others[np.isin(hashes[others], hashes[arrived])], missing[np.isin(hashes[missing], hashes[images[listed]])]
    )
    return suspects.compress(list(map(_Absence().of, catalog.paths(suspects))))


def mark_missing(log: Log, absent: Array, was_listed: WasListed) -> None:
    """Note which images were seen to be gone, and which are back."""

    def edit(catalog: Catalog) -> tuple[int, Entry]:
        marked = np.flatnonzero(catalog.attribute("missing"))
        back = marked[was_listed(catalog.attribute("id", marked))]
        changed = np.concatenate([back, np.setdiff1d(absent[catalog.are_images(absent)], marked)])
        return len(changed), Entry(files={"id": catalog.attribute("id", changed), "missing": ~np.isin(changed, back)})

    commit_counted(log, edit)


def tell_of_leftovers(catalog: Catalog, moved: Array, watcher: Watcher) -> None:
    """Name the folders that have moved, if the collection still has files in them."""
    parents = {os.path.dirname(path) for path in catalog.paths(moved) if not path.startswith("s3://")}
    known = catalog.present()
    for folder in sorted(filter(None, set(map(_first_missing, parents))))[:_FOLDERS_NAMED]:
        if left := len(catalog.under(known, [folder])):
            watcher.tell(
                f"{folder} is gone, and the collection still has {left:,} of its files; "
                f"run `scenedex remove {shlex.quote(folder)}`"
            )


def remedy_for(path: str) -> str:
    """The command that brings the collection up to date with a file that is missing or has changed."""
    path = archive_of(path) or path
    if not path.startswith("s3://") and (missing := _first_missing(path)):
        return f"if it is gone for good, run `scenedex remove {shlex.quote(missing)}`"
    return f"run `scenedex ingest {shlex.quote(path.rpartition('/')[0])} --prune`"


def _first_missing(path: str) -> str | None:
    """The topmost part of a local path that does not exist."""
    missing = None
    while not os.path.lexists(path):
        missing, path = path, os.path.dirname(path)
    return None if os.path.isfile(path) else missing


class _Absence:
    """Tells a file that is gone from one that cannot be reached. Each S3 folder is listed once."""

    def __init__(self) -> None:
        self._keys = cache(_keys_in)

    def of(self, path: str) -> bool:
        path = archive_of(path) or path
        try:
            if path.startswith("s3://"):
                return reading.split_url(path)[1] not in self._keys(path.rpartition("/")[0])
            return os.path.realpath(path, strict=True) != path  # What is now a link is listed where it leads.
        except (FileNotFoundError, NotADirectoryError):
            return True
        except (OSError, ScenedexError):
            return False


def _keys_in(folder: str) -> set[str | None]:
    bucket, prefix = reading.split_url(f"{folder}/")
    return {found.object_name for found in bucket.list(prefix)}


def _archives_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts)) if ARCHIVE.search(parts[end - 1])]
