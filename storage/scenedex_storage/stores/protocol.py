"""The interface of an object store. Objects are created once; only two small pointers are ever replaced."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from scenedex_storage.errors import UsageError
from scenedex_storage.stores.addresses import check_location


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    modified: float


class Store(Protocol):
    url: str

    def create(self, key: str, data: bytes) -> bool:
        """Write durably if the key is absent, and say whether it was."""

    def replace(self, key: str, data: bytes) -> None:
        """Write durably, in one step, whether or not the key exists."""

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        """An object or a range of it. Raises MissingObjectError."""

    def path(self, key: str) -> Path | None:
        """The object's file, if the store is a local folder."""

    def delete(self, key: str) -> None:
        """Delete an object, if it exists."""

    def list(self, folder: str, after: str = "") -> Iterator[StoredObject]:
        """The objects whose keys start with `folder/`, and sort after the key `after`."""


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store at a folder or an `s3://bucket/prefix`. Nothing is read or written yet."""
    text = os.fspath(location)
    check_location(text, "a store is a folder or s3://bucket/prefix")
    if text.startswith("s3://"):
        from scenedex_storage.stores.s3 import S3Store

        return S3Store(text)
    if "://" in text:
        raise UsageError("a store is a folder or s3://bucket/prefix, not another kind of address")
    from scenedex_storage.stores.folder import FolderStore

    return FolderStore(Path(os.path.realpath(os.path.expanduser(text))))
