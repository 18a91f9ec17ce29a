"""Members of zip and tar archives. A member's path is the archive's, a slash and its own name.

Members are read into memory. Their names are text, and never reach the file system.
"""

import io
import lzma
import tarfile
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from compression import zstd
from dataclasses import dataclass
from functools import cache, partial
from typing import IO, Any

from scenedex.ingest.sources.found import Found, Listed, Skipped, Unreadable, cause_of
from scenedex.ingest.sources.kinds import ARCHIVE, HEAD, Kind, Selection
from scenedex_storage.stores.retry import with_retries
from scenedex_workers import limits
from scenedex_workers.media import reading

_EXPANSION = 200
_ALWAYS_FINE = 2**30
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

Wanted = Callable[[Found], bool]


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    stamp: int
    modified: float | None
    read: Callable[[], bytes]


def members(archive: Found, selection: Selection, wanted: Wanted) -> Iterator[Listed]:
    """List an archive, with the bytes of the images that are `wanted`."""
    names: Counter[str] = Counter()
    try:
        with _open(archive) as file:
            for member in (_zip if archive.path.lower().endswith(".zip") else _tar)(file, archive):
                name = "/".join(part for part in member.name.replace("\\", "/").split("/") if part not in ("", "."))
                names[name] += 1
                path = f"{archive.path}/{name}" + (f" ({names[name]})" if names[name] > 1 else "")
                folder = name.split("/")[-2] if "/" in name else ARCHIVE.sub("", archive.path.rpartition("/")[2])
                yield _listed(
                    member,
                    Found(path, member.size, member.stamp, folder, member.modified or archive.modified),
                    name,
                    selection,
                    wanted,
                )
    except (*_ERRORS, *reading.FILE_ERRORS) as error:
        yield Unreadable(archive.path, f"cannot read the archive: {cause_of(error)}", hides=True)


def _listed(member: _Member, found: Found, name: str, selection: Selection, wanted: Wanted) -> Listed:
    read, fits = cache(member.read), member.size <= limits.FILE_BYTES
    try:
        if selection.kind(name, lambda: read()[:HEAD] if fits else b"") is not Kind.IMAGE:
            return Skipped(found.path)
        if fits and wanted(found):
            found.data = read()
    except _ERRORS as error:
        return Unreadable(found.path, cause_of(error))
    return found


def _zip(file: IO[bytes], archive: Found) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as opened:
        files = [entry for entry in opened.infolist() if not entry.is_dir()]
        _check_expansion(sum(entry.file_size for entry in files if entry.file_size <= limits.FILE_BYTES), archive)
        for entry in files:
            yield _Member(entry.filename, entry.file_size, entry.CRC, _zip_time(entry), partial(_unzip, opened, entry))


def _zip_time(entry: zipfile.ZipInfo) -> float | None:
    return time.mktime((*entry.date_time, 0, 0, -1)) if entry.date_time[1] else None


def _unzip(opened: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & 1:
        raise ValueError("the member is encrypted")
    with opened.open(entry) as member:
        return member.read(entry.file_size + 1)  # Asking for a size keeps a lying header from filling the memory.


def _tar(file: IO[bytes], archive: Found) -> Iterator[_Member]:
    # A tar records no checksum, and its times are often made up, so members carry the archive's own stamp.
    expanded = 0
    with tarfile.open(fileobj=file) as opened:
        while entry := opened.next():
            opened.members.clear()  # type: ignore[attr-defined]
            expanded += entry.size
            _check_expansion(expanded, archive)
            if entry.isfile():
                yield _Member(entry.name, entry.size, archive.stamp, entry.mtime, partial(_untar, opened, entry))
            elif not entry.isdir():
                yield _Member(entry.name, 0, archive.stamp, None, _refuse_link)
        # The reader takes a cut between members for the end. A whole tar has a second block of zeros there.
        if opened.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is truncated or damaged")


def _untar(opened: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    member = opened.extractfile(entry)
    assert member
    return member.read()


def _refuse_link() -> bytes:
    raise ValueError("a link inside an archive is not followed")


def _check_expansion(expanded: int, archive: Found) -> None:
    if expanded > max(_ALWAYS_FINE, _EXPANSION * archive.size):
        raise ValueError(f"it expands past the limit of {_EXPANSION} times its size")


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
