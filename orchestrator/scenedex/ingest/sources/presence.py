"""Finding known files again, and checking that they are still what was ingested."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from scenedex.ingest.sources.archives import Reading
from scenedex.ingest.sources.found import Found, Listed, Unreadable
from scenedex.ingest.sources.kinds import Selection
from scenedex.ingest.sources.listing import Lister, archive_of
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.format.columns import Array
from scenedex_workers.media import reading


class Presence:
    """Each archive is listed, and each folder resolved, once for the life of this object."""

    def __init__(self, *, links_too: bool = False) -> None:
        self._links_too = links_too
        self._listed, self._resolved = cache(_listed), cache(os.path.realpath)

    def holds(self, path: str, size: int, stamp: int, content: int) -> bool:
        try:
            if (archive := archive_of(path)) or path.startswith("s3://"):
                return self._listed(archive or path).get(_key(archive or path, path, size, stamp)) == (size, stamp)
            # A file that has become a link to its copy is no copy to keep.
            status, folder = os.stat(path, follow_symlinks=self._links_too), os.path.dirname(path)
            if not self._links_too and (stat.S_ISLNK(status.st_mode) or self._resolved(folder) != folder):
                return False
            if status.st_size != size:
                return False
            return reading.stamp_of(status) == stamp or content_hash(reading.read(path))[0] == content
        except reading.FILE_ERRORS:
            return False


def is_gone(path: str) -> bool:
    """Whether a local file, or its archive, is not there. This reads nothing."""
    return not (path.startswith("s3://") or os.path.lexists(archive_of(path) or path))


def relisted(paths: Iterable[str], rows: Array) -> Iterator[Listed]:
    """Known files as a listing gives them, with the bytes of those in archives. Each archive is read once."""
    members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path, size, stamp in zip(paths, rows["size"].tolist(), rows["stamp"].tolist(), strict=True):
        if archive := archive_of(path):
            members[archive][_key(archive, path, size, stamp)].append(path)
        else:
            yield Found(path, size, stamp)
    for archive, wanted in members.items():
        yield from _members(archive, wanted)


def _members(archive: str, wanted: dict[str, list[str]]) -> Iterator[Listed]:
    def key(listed: Listed) -> str:
        return _key(archive, listed.path, listed.size, listed.stamp) if isinstance(listed, Found) else listed.path

    for listed in Lister(Selection(hidden=True), Reading(wanted=lambda found: key(found) in wanted)).walk(archive):
        yield from (replace(listed, path=path) for path in wanted.pop(key(listed), ()))
    yield from (Unreadable(path, "the archive no longer has it") for paths in wanted.values() for path in paths)


def _listed(source: str) -> dict[str, tuple[int, int]]:
    listing = Lister(Selection(hidden=True), Reading(wanted=lambda _: False)).walk(source)
    files = ((each.path, each.size, each.stamp) for each in listing if isinstance(each, Found))
    return {_key(source, *file): file[1:] for file in files}


def _key(archive: str, path: str, size: int, stamp: int) -> str:
    """A zip's names beyond ASCII depend on the encoding that was chosen, so those go by their size and checksum."""
    return f"{size} {stamp}" if archive.lower().endswith(".zip") and not path[len(archive) :].isascii() else path
