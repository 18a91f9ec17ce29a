"""Checking, just before a duplicate is moved, that its keeper still holds the bytes that it was compared with."""

import os
from collections.abc import Collection, Hashable

from scenedex.curate.duplicates.transfer import Content
from scenedex.ingest.sources.archives import Reading
from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, archive_of
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.errors import ScenedexError
from scenedex_storage.stores.retry import with_retries
from scenedex_workers.media import reading


class Keepers:
    """Reads each keeper once, or each archive once for all its keepers, and again if the file has been touched."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._read: dict[str, tuple[Hashable, dict[str, Content]]] = {}

    def holds(self, path: str, content: Content) -> bool:
        file = archive_of(path) or path
        try:
            if (version := _version(file)) is None:
                return False
            if file not in self._read or self._read[file][0] != version:
                self._read[file] = version, {path: content_hash(reading.read(path))} if file == path else self._in(file)
        except OSError, ScenedexError:
            return False
        return self._read[file][1].get(path) == content

    def _in(self, archive: str) -> dict[str, Content]:
        members = Lister(Selection(hidden=True), Reading(wanted=lambda found: found.path in self._paths)).walk(archive)
        return {each.path: content_hash(each.data) for each in members if isinstance(each, Found) and each.data}


def _version(file: str) -> Hashable:
    """What changes with any write. None unless it is a regular file that no link leads to, or an S3 object."""
    if file.startswith("s3://"):
        bucket, key = reading.split_url(file)
        found = with_retries(lambda: bucket.stat(key))
        return found.etag if found else None
    if not os.path.isfile(file) or os.path.realpath(file) != file:
        return None
    status = os.stat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
