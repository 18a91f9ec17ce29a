"""Reading a tar file. A tar records no checksum, and its times are often made up, so members carry its own stamp."""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import IO

from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.member import Member, check_expansion, plain_name


def members(file: IO[bytes], archive: Found) -> Iterator[Member]:
    """Links come last, from a second pass, since a compressed tar can only be read forwards."""
    links: dict[str, list[str]] = defaultdict(list)
    expanded = 0
    for opened, entry in _entries(file):
        check_expansion(expanded := expanded + entry.size, archive)
        if entry.isfile():
            yield Member(entry.name, entry.size, archive.stamp, entry.mtime, partial(_read, opened, entry))
        elif not entry.isdir():
            folder = posixpath.dirname(entry.name) if entry.issym() else ""
            links[_target(posixpath.join(folder, entry.linkname))].append(entry.name)
    for opened, entry in _entries(file) if links else ():
        if entry.isfile():
            read = cache(partial(_read, opened, entry))
            for name in links.pop(_target(entry.name), ()):
                check_expansion(expanded := expanded + entry.size, archive)
                yield Member(name, entry.size, archive.stamp, entry.mtime, read)
    for names in links.values():
        yield from (Member(name, 0, archive.stamp, None, _refuse_link) for name in names)


def _entries(file: IO[bytes]) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    file.seek(0)
    with tarfile.open(fileobj=file) as opened:
        while entry := opened.next():
            opened.members.clear()  # type: ignore[attr-defined]
            yield opened, entry
        # The reader takes a cut between members for the end. A whole tar has a second block of zeros there.
        if opened.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is truncated or damaged")


def _target(name: str) -> str:
    return posixpath.normpath(name) if name.startswith("/") else posixpath.normpath(plain_name(name))


def _read(opened: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    member = opened.extractfile(entry)
    assert member
    return member.read()


def _refuse_link() -> bytes:
    raise ValueError("it is a link that leads to no file inside the archive")
