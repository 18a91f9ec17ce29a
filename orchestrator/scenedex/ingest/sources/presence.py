"""Checking that a source file is still what was ingested."""

import os
from functools import cache

from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, archive_of
from scenedex_storage.catalog.entry import content_hash
from scenedex_workers.media import reading


class Presence:
    """Each archive is listed once for the life of this object."""

    def __init__(self, *, links_too: bool = False) -> None:
        self._links_too = links_too
        self._listed = cache(_listed)

    def holds(self, path: str, size: int, stamp: int, content: int) -> bool:
        try:
            if (archive := archive_of(path)) or path.startswith("s3://"):
                return self._listed(archive or path).get(path) == (size, stamp)
            # A file that has become a link to its copy is no copy to keep.
            if not self._links_too and os.path.realpath(path) != path:
                return False
            if (status := os.stat(path)).st_size != size:
                return False
            return reading.stamp_of(status) == stamp or content_hash(reading.read(path))[0] == content
        except reading.FILE_ERRORS:
            return False


def _listed(source: str) -> dict[str, tuple[int, int]]:
    listing = Lister(Selection(), lambda _: False).walk(source)
    return {found.path: (found.size, found.stamp) for found in listing if isinstance(found, Found)}
