"""What a listing yields."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

EXPORTED = "/."  # Comes before the absolute path in each link that `export folders` writes.


class Way(enum.IntEnum):
    """How a listing came to a file. Where there are several, the lowest says most about it."""

    LINK = 0
    DIRECT = 1
    EXPORTED_LINK = 2


class Place(NamedTuple):
    """The folder in which a file was seen, and the source's own folder, both with the names of any links on the way.

    An archive counts as a folder.
    """

    folder: str = ""
    root: str = ""
    way: Way = Way.DIRECT


@dataclass(slots=True)
class Found:
    """An image. `data` is set for an archive's member whose bytes were wanted.

    `modified` is a Unix time. `label` is set if the archive stores one with the image, and may be empty.
    `link` is the path of the symbolic link by which it was found, if its last step was one.
    """

    path: str
    size: int
    stamp: int
    place: Place = Place()  # noqa: RUF009
    modified: float | None = None
    inode: int = 0
    ctime: int = 0
    data: bytes | None = None
    label: str | None = None
    link: str | None = None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that is not ingested. `data` is set for one that may hold labels, if those were asked for.

    `place` is set for images that a pattern leaves out, since their folders are still a part of the layout.
    """

    path: str
    reason: str
    data: bytes | None = None
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Something that could not be read. If it `hides` other files, the listing is incomplete."""

    path: str
    cause: str
    hides: bool = False


Listed = Found | Skipped | Unreadable


def cause_of(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
