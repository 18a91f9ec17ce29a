"""A collection's objects: its identity, and writing and reading bundles."""

import secrets
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from scenedex_storage.errors import MissingObjectError
from scenedex_storage.format import bundle, marker
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.cache import Cache
from scenedex_storage.format.checked import checksum
from scenedex_storage.stores.protocol import Store
from scenedex_storage.stores.retry import RetryingStore

HEAD = "head"
FOLDERS = ("shards", "models", "segments", "tmp")


@dataclass(frozen=True)
class Address:
    """Where a collection is, and which one is expected there."""

    url: str
    id: str


@dataclass(frozen=True)
class Ref:
    """An object that was written. A shard also names its block families, and those of them `lost` to damage.

    A derived table names its kind there.
    """

    key: str
    size: int
    checksum: int
    rows: int = 0
    families: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


class Objects:
    cache: Cache

    def __init__(self, store: Store, *, create: bool = False) -> None:
        self.store: Store = RetryingStore(store)
        self.address = Address(store.url, "")
        if create:
            marker.create(self.store)
        self.identify()

    def identify(self) -> str:
        """Read which collection the place holds now, and return its id."""
        found = marker.read(self.store)
        self._format = found.format
        if found.id != self.address.id:
            self.cache, self.address = Cache(self.store, found.id), Address(self.store.url, found.id)
        return found.id

    def upgrade(self) -> None:
        """Mark the store as of today's format, before anything is written that an earlier release would misread."""
        if self._format < marker.FORMAT:
            marker.rewrite(self.store, self.identify())
            self._format = marker.FORMAT

    def write(
        self,
        folder: str,
        table: Mapping[str, Any],
        meta: Any = None,
        *,
        compress: Container[str] = (),
        rows: int = 0,
        families: tuple[str, ...] = (),
    ) -> Ref:
        """Write a bundle under a new random key. It counts for nothing until an entry names it."""
        data = bundle.pack(table, meta, compress=compress)
        ref = Ref(f"{folder}/{secrets.token_hex(8)}", len(data), checksum(data), rows, families)
        self.store.create(ref.key, data)
        return ref

    def open(self, key: str) -> Bundle:
        """A bundle whose columns are fetched and checked one by one."""
        return Bundle(key, partial(self.store.get, key))

    def is_intact(self, ref: Ref) -> bool:
        try:
            return checksum(self.store.get(ref.key)) == ref.checksum
        except MissingObjectError:
            return False
