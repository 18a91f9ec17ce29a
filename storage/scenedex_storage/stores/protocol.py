"""The interface of an object store. Objects are created once; only two small pointers are ever replaced."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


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
