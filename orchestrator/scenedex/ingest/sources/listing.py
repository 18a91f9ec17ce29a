"""Walking a source."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import xxhash

from scenedex.ingest.sources import archives
from scenedex.ingest.sources.archives import Reading
from scenedex.ingest.sources.found import EXPORTED, Found, Listed, Place, Skipped, Unreadable, Way, cause_of
from scenedex.ingest.sources.kinds import ARCHIVE, HEAD, MOVED_MARKER, Kind, Selection, archives_above, bin_of, skipped
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, RefusedError, UsageError
from scenedex_storage.format.marker import MARKER
from scenedex_storage.stores.addresses import check_location
from scenedex_storage.stores.retry import with_retries
from scenedex_workers.media import reading

if TYPE_CHECKING:
    from scenedex_storage.stores.bucket import Bucket

Location = str | os.PathLike[str]


def canonical(source: Location) -> str:
    """The one spelling of a path or an S3 address."""
    text = os.fspath(source)
    check_location(text, "an image source is a file, a folder or an s3:// address")
    if text.startswith("s3://"):
        return text.rstrip("/")
    if not text or "\0" in text:
        raise UsageError(f"{text!r} is not a file, a folder or an s3:// address")
    return os.path.realpath(os.path.expanduser(text))


def own_path(source: Location) -> str:
    """The same, except that a link in the last step keeps its own name."""
    path = os.path.expanduser(source).rstrip("/")
    if not os.path.islink(path):
        return canonical(source)
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def as_stored(read: Callable[[], Catalog], sources: Sequence[str]) -> list[str]:
    """The same for each, unless the collection still has files under it from before a part of it became a link."""
    paths = list(map(canonical, sources))
    spelled = (source if "://" in source else os.path.abspath(os.path.expanduser(source)) for source in sources)
    linked = {index: ours for index, ours in enumerate(spelled) if ours.rstrip("/") != paths[index].rstrip("/")}
    if linked:
        catalog = read()
        stale = catalog.under(catalog.present(), list(linked.values()))
        for index, ours in linked.items() if len(stale) else ():
            if len(catalog.under(stale, [ours])):
                paths[index] = ours
    return paths


def existing(source: Location) -> str:
    path = canonical(source)
    if not path.startswith("s3://") and not os.path.exists(path):
        raise NotFoundError(f"{os.fspath(source)} does not exist")
    return path


def is_under(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip("/") + "/")


def archive_of(path: str) -> str | None:
    """The archive that holds this path, if one does."""
    return next((parent for parent in archives_above(path) if path.startswith("s3://") or os.path.isfile(parent)), None)


@dataclass(frozen=True)
class Lister:
    """`store` is never listed, nor links that leave `roots`.

    A bin, or a folder of moved duplicates, is one skipped entry. With `on_set_aside`, which is told why,
    so is a source that itself lies in one.
    """

    selection: Selection
    how: Reading = field(default_factory=Reading)
    store: str | None = None
    roots: tuple[str, ...] | None = None
    on_set_aside: Callable[[str], None] | None = None

    def walk(self, spelled: Location) -> Iterator[Listed]:
        """Everything in a source. A link is listed under the path that it leads to, and with its own place."""
        source, seen = canonical(spelled), own_path(spelled)
        if self.on_set_aside and (message := _why_set_aside(source)):
            self.on_set_aside(message)
            yield Skipped(source, Kind.BINNED.value)
        elif source.startswith("s3://"):
            yield from self._prefix(source)
        elif os.path.isdir(source):
            yield from self._tree(source, Place(seen, seen))
        else:
            folder, name = os.path.split(seen)
            place = Place(
                folder, seen if ARCHIVE.search(name) else folder, Way.DIRECT if seen == source else _way_of(seen)
            )
            yield from self._file(source, seen, name, place, partial(os.stat, source))

    def _tree(self, root: str, top: Place) -> Iterator[Listed]:
        pending, followed = [(root, "", top)], set()
        while pending:
            folder, above, place = pending.pop()
            if os.path.exists(f"{folder}/{MARKER}"):
                continue
            below = []
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        linked = entry.is_symlink()
                        path = os.path.realpath(entry.path) if linked else entry.path
                        here = place._replace(way=_way_of(entry.path)) if linked else place
                        if linked and not os.path.exists(path):
                            yield Unreadable(entry.path, "the link leads nowhere, or in a loop", hides=True)
                        elif linked and self.roots and not any(is_under(path, allowed) for allowed in self.roots):
                            yield Unreadable(entry.path, "the link leads out of the folders that may be read")
                        elif (linked or entry.is_dir()) and _is_set_aside(path, root):
                            yield Skipped(entry.path, Kind.BINNED.value)
                        elif not entry.is_dir():
                            yield from self._file(path, entry.path, above + entry.name, here, entry.stat)
                        elif linked and is_under(folder, path):
                            yield Unreadable(entry.path, "the link leads in a loop")
                        elif entry.path not in followed:
                            followed.update([entry.path] if linked else [])
                            here = here._replace(folder=os.path.join(place.folder, entry.name))
                            below.append((path, f"{above}{entry.name}/", here))
            except OSError as error:
                yield Unreadable(folder, f"cannot list the folder: {cause_of(error)}", hides=True)
            pending += sorted(below, reverse=True)

    def _file(
        self, path: str, seen: str, relative: str, place: Place, status: Callable[[], os.stat_result]
    ) -> Iterator[Listed]:
        try:
            known = status()
            kind = self.selection.kind(relative, partial(_head, path)) if stat.S_ISREG(known.st_mode) else Kind.OTHER
        except OSError as error:
            yield Unreadable(path, cause_of(error))
            return
        # A download cache links to files without an extension. Paths in a table start from the link.
        if kind is Kind.LABELS or (kind is Kind.ARCHIVE and not ARCHIVE.search(path)):
            path = seen
        stamp, link = reading.stamp_of(known), None if seen == path else seen
        found = Found(path, known.st_size, stamp, place, known.st_mtime, known.st_ino, known.st_ctime_ns, link=link)
        yield from self._expanded(kind, found, seen)

    def _prefix(self, source: str) -> Iterator[Listed]:
        bucket, prefix = reading.split_url(source)
        for each in _objects(bucket, prefix):
            key = each.object_name
            path = f"s3://{bucket.name}/{key}"
            if key.endswith("/") or (self.store and is_under(path, self.store)):
                continue
            head = partial(with_retries, partial(bucket.get, key, 0, min(HEAD, each.size)))
            try:
                kind = self.selection.kind(path[len(source) + 1 :] or key.rpartition("/")[2], head)
            except reading.FILE_ERRORS as error:
                yield Unreadable(path, str(error))
                continue
            stamp, folder = xxhash.xxh3_64_intdigest(each.etag.encode()) >> 1, path.rpartition("/")[0]
            place = Place(folder, source if path != source or kind is Kind.ARCHIVE else folder)
            yield from self._expanded(kind, Found(path, each.size, stamp, place, each.last_modified.timestamp()), path)

    def _expanded(self, kind: Kind, found: Found, seen: str) -> Iterator[Listed]:
        if kind is not Kind.IMAGE and ARCHIVE.search(seen):
            found.place = found.place._replace(folder=os.path.join(found.place.folder, os.path.basename(seen)))
        if kind is Kind.IMAGE:
            yield found
        elif kind is Kind.ARCHIVE:
            yield from archives.members(found, self.selection, self.how)
        elif kind is Kind.LABELS and self.how.labels:
            try:
                yield Skipped(found.path, kind.value, reading.read(found.path))
            except reading.FILE_ERRORS as error:
                yield Unreadable(found.path, cause_of(error))
        else:
            yield skipped(found, kind)


def _way_of(link: str) -> Way:
    return Way.EXPORTED_LINK if os.readlink(link).startswith(f"{EXPORTED}/") else Way.LINK


def _is_set_aside(path: str, root: str) -> bool:
    """Whether a folder, or where a link leads, is in a bin or among moved duplicates, and the source `root` is not."""
    return bool(_why_set_aside(path)) and not _why_set_aside(root)


def _why_set_aside(path: str) -> str | None:
    if holder := bin_of(f"{path}/"):
        return f"{holder} is skipped, since it is a bin or holds old versions; copy out what you want ingested"
    while path.startswith("/") and path != "/":
        if os.path.exists(marker := f"{path}/{MOVED_MARKER}"):
            return f"{path} is skipped, since duplicates were moved there; delete {marker} to have it ingested"
        path = os.path.dirname(path)
    return None


def _objects(bucket: Bucket, prefix: str) -> Iterator[Any]:
    """The object with this very key, and those below it.

    Without its slash, the prefix would list its neighbours too, which keys for one folder may not do.
    """
    itself = with_retries(lambda: bucket.stat(prefix)) if prefix else None
    if itself:
        yield itself
    listed = False
    try:
        for each in bucket.list(f"{prefix}/" if prefix else ""):
            listed = True
            yield each
    except RefusedError:
        if listed or not itself:  # Reading one named object takes no right to list.
            raise


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(HEAD)
