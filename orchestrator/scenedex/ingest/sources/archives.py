"""Members of zip, tar and Parquet files. A member's path is the archive's, a slash and its own name.

Members are read into memory. Their names are text, and never reach the file system.
"""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from compression import zstd
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

from scenedex.ingest.sources import parquet, tars, zips
from scenedex.ingest.sources.found import Found, Listed, Skipped, Unreadable, cause_of
from scenedex.ingest.sources.kinds import HEAD, Kind, Selection, is_sidecar, skipped
from scenedex.ingest.sources.member import Member, plain_name
from scenedex_storage.errors import UsageError
from scenedex_storage.stores.retry import with_retries
from scenedex_workers import limits
from scenedex_workers.media import reading

_SIDECAR_BYTES = 2**20
_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a listing reads: the members that are `wanted`, and with `labels` the files that may hold those."""

    wanted: Callable[[Found], bool] = lambda _: True
    labels: bool = False
    label_column: str | None = None
    zip_encoding: str | None = None
    tell: Callable[[str], None] = lambda _: None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.zip_encoding or "utf-8")
        except LookupError:
            raise UsageError(f"{self.zip_encoding!r} is no text encoding; give one such as cp932 or gbk") from None


def members(archive: Found, selection: Selection, how: Reading) -> Iterator[Listed]:
    """List an archive, whose `place` is that of the archive itself as a folder."""
    names: Counter[str] = Counter()
    try:
        with _open(archive) as file:
            for member in _members(file, archive, how):
                name = plain_name(member.name)
                names[name] += 1
                path = f"{archive.path}/{name}" + (f" ({names[name]})" if names[name] > 1 else "")
                place = archive.place
                if "/" in name and not _is_parquet(archive):
                    place = place._replace(folder=f"{place.folder}/{name.rpartition('/')[0]}")
                modified = member.modified or archive.modified
                found = Found(path, member.size, member.stamp, place, modified, label=member.label)
                yield _listed(member, found, name, selection, how)
    except (*_ERRORS, *reading.FILE_ERRORS) as error:
        yield Unreadable(archive.path, f"cannot read the archive: {cause_of(error)}", hides=True)
    else:
        if not names and _is_parquet(archive):
            yield Skipped(archive.path, Kind.OTHER.value)


def _members(file: IO[bytes], archive: Found, how: Reading) -> Iterator[Member]:
    if archive.path.lower().endswith(".zip"):
        return zips.members(file, archive, how.zip_encoding, how.tell)
    if _is_parquet(archive):
        return parquet.members(file, archive, how.label_column, how.tell if how.labels else lambda _: None)
    return tars.members(file, archive)


def _is_parquet(archive: Found) -> bool:
    return archive.path.lower().endswith(".parquet")


def _listed(member: Member, found: Found, name: str, selection: Selection, how: Reading) -> Listed:
    read, fits = cache(member.read), member.size <= limits.FILE_BYTES
    try:
        kind = selection.kind(name, lambda: read()[:HEAD] if fits else b"")
        if kind is Kind.OTHER and is_sidecar(name) and member.size <= _SIDECAR_BYTES:
            kind = Kind.LABELS
        if kind is not Kind.IMAGE:
            return skipped(found, kind, read() if kind is Kind.LABELS and how.labels and fits else None)
        if fits and how.wanted(found):
            found.data = read()
    except _ERRORS as error:
        return Unreadable(found.path, cause_of(error))
    return found


def _open(archive: Found) -> IO[bytes]:
    if archive.path.startswith("s3://"):
        return io.BufferedReader(_RemoteFile(archive), 4 * 2**20)
    return open(archive.path, "rb")


class _RemoteFile(io.RawIOBase):
    def __init__(self, archive: Found) -> None:
        self._bucket, self._key = reading.split_url(archive.path)
        self._size, self._position = archive.size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self._size - self._position), 0)
        data = with_retries(lambda: self._bucket.get(self._key, self._position, length))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
