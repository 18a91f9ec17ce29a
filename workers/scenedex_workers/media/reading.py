"""Reading an image's bytes from a file or from S3."""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from scenedex_storage.errors import MissingObjectError, ObjectRefusedError, UnreadableImageError
from scenedex_storage.stores.retry import with_retries
from scenedex_workers import limits

if TYPE_CHECKING:
    from scenedex_storage.stores.bucket import Bucket
    from scenedex_storage.stores.s3_settings import Settings

# These fail one file. Any other error, such as a refused key, would meet every file, so it stops the run.
FILE_ERRORS = (OSError, MissingObjectError, ObjectRefusedError, UnreadableImageError)


@lru_cache(maxsize=16)
def _bucket(name: str, settings: Settings) -> Bucket:
    from scenedex_storage.stores.bucket import Bucket

    return Bucket(name, settings)


def split_url(url: str) -> tuple[Bucket, str]:
    from scenedex_storage.stores.s3_settings import Settings

    name, _, key = url.removeprefix("s3://").partition("/")
    return _bucket(name, Settings.read()), key


def stamp_of(status: os.stat_result) -> int:
    """A file's modification time in nanoseconds, wrapped to 64 bits, which only an absurd one passes."""
    return (status.st_mtime_ns + 2**63) % 2**64 - 2**63


def read(path: str) -> bytes:
    """Raises one of FILE_ERRORS if the fault is this file's, and another ScenedexError if it is the server's."""
    if path.startswith("s3://"):
        source, key = split_url(path)
        return with_retries(lambda: source.get(key))
    with open(path, "rb") as file:
        limits.check_bytes(os.fstat(file.fileno()).st_size)
        return file.read()


@dataclass(frozen=True)
class Item:
    """A file, an S3 object, or row `staged` of a bundle in which the orchestrator has put its bytes."""

    path: str
    size: int
    stamp: int
    staged: int | None = None

    def read(self) -> bytes | None:
        """The bytes, if this process sees the same file as the orchestrator did."""
        try:
            if not self.path.startswith("s3://") and stamp_of(os.stat(self.path)) != self.stamp:
                return None
            data = read(self.path)
        except FILE_ERRORS:
            return None
        return data if len(data) == self.size else None
