"""Reading an image's bytes from a file or from S3."""

import os
from functools import lru_cache
from typing import TYPE_CHECKING

from scenedex_storage.patience import patiently
from scenedex_workers import limits

if TYPE_CHECKING:
    from scenedex_storage.bucket import Bucket


@lru_cache(maxsize=16)
def bucket(name: str) -> "Bucket":
    from scenedex_storage.bucket import Bucket

    return Bucket(name)


def split_url(url: str) -> tuple["Bucket", str]:
    name, _, key = url.removeprefix("s3://").partition("/")
    return bucket(name), key


def read(path: str) -> bytes:
    """Raises OSError for a file, and ScenedexError for S3 or past the size limit."""
    if path.startswith("s3://"):
        source, key = split_url(path)
        return patiently(lambda: source.get(key))
    with open(path, "rb") as file:
        limits.check_bytes(os.fstat(file.fileno()).st_size)
        return file.read()
