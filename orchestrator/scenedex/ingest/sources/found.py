"""What a listing yields."""

import time
from dataclasses import dataclass

_FARTHEST = 10**10  # Seconds: three centuries.


@dataclass(slots=True)
class Found:
    """An image. `data` is set for an archive's member whose bytes were wanted.

    `modified` is a wall-clock time, as seconds since 1970.
    """

    path: str
    size: int
    stamp: int
    folder: str
    modified: int | None = None
    inode: int = 0
    ctime: int = 0
    data: bytes | None = None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that is no image, or that a pattern leaves out."""

    path: str


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Something that could not be read. If it `hides` other files, the listing is incomplete."""

    path: str
    cause: str
    hides: bool = False


Listed = Found | Skipped | Unreadable


def wall_clock(seconds: float) -> int | None:
    """A Unix time as this machine's clock showed it, so that it compares with a camera's. None if it is absurd."""
    return int(seconds) + time.localtime(seconds).tm_gmtoff if abs(seconds) < _FARTHEST else None


def cause_of(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
