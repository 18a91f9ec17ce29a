"""What a listing yields."""

from dataclasses import dataclass


@dataclass(slots=True)
class Found:
    """An image. `data` is set for an archive's member whose bytes were wanted.

    `modified` is a Unix time.
    """

    path: str
    size: int
    stamp: int
    folder: str
    modified: float | None = None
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


def cause_of(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
