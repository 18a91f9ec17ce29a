"""A collection's objects: its identity, and writing and reading bundles."""

import mmap
import os
import secrets
import shutil
import tempfile
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from scenedex_storage import bundle, records
from scenedex_storage.bundle import Bundle
from scenedex_storage.entry import Ref
from scenedex_storage.errors import DamagedObjectError, MissingObjectError, NotFoundError, ScenedexError
from scenedex_storage.patience import PatientStore
from scenedex_storage.store import Store

FORMAT = 1
MARKER = "scenedex.json"
FOLDERS = ("shards", "models", "segments", "tmp")
_OTHER_FOLDERS = ("log", "checkpoints", "orders", "outcomes")


@dataclass(frozen=True)
class Address:
    """Where a collection is, and which one is expected there."""

    url: str
    id: str


@dataclass(frozen=True)
class _Marker:
    format: int
    id: str = ""


class Objects:
    def __init__(self, store: Store, *, create: bool = False) -> None:
        self.store: Store = PatientStore(store)
        self.address = Address(store.url, self._identify(create))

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
        ref = Ref(f"{folder}/{secrets.token_hex(8)}", len(data), bundle.checksum(data), rows, families)
        self.store.create(ref.key, data)
        return ref

    def open(self, key: str) -> Bundle:
        """A bundle whose columns are fetched and checked one by one."""
        return Bundle(key, partial(self.store.get, key))

    def mapped(self, key: str, *, check: bool = False) -> Bundle:
        """A bundle mapped into memory, from the folder or from this machine's cache of an S3 store."""
        try:
            with (self.store.path(key) or self._cached(key)).open("rb") as file:
                view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except FileNotFoundError:
            raise MissingObjectError(f"{self.store.url} has no object {key}; run `scenedex verify`") from None
        except ValueError:  # An empty file cannot be mapped; the bundle will call it damaged.
            view = memoryview(b"")
        return Bundle.of(key, view, check=check)

    def trim_cache(self, keep: Iterable[str]) -> None:
        """Drop this machine's copies of all other objects."""
        wanted = {self._cache / key for key in keep}
        for file in self._cache.glob("*/*"):
            if file not in wanted:
                file.unlink(missing_ok=True)

    def is_intact(self, ref: Ref) -> bool:
        try:
            return bundle.checksum(self.store.get(ref.key)) == ref.checksum
        except MissingObjectError:
            return False

    @property
    def _cache(self) -> Path:
        return Path(os.environ.get("SCENEDEX_CACHE") or platformdirs.user_cache_dir("scenedex"), self.address.id)

    def _cached(self, key: str) -> Path:
        target = self._cache / key
        if not target.exists():
            data = self.store.get(key)
            Bundle.of(key, data).table()
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._cache, delete=False) as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                shutil.move(file.name, target)
            except OSError as error:
                raise ScenedexError(f"cannot write to {self._cache}: {error.strerror}; set SCENEDEX_CACHE") from None
        return target

    def _identify(self, create: bool) -> str:
        url = self.store.url
        with suppress(MissingObjectError):
            return self._read_marker()
        if not create:
            raise NotFoundError(f"there is no collection at {url}; make one with `scenedex ingest`")
        probe = f"tmp/{secrets.token_hex(8)}"
        self.store.create(probe, b"first")
        overwrote = self.store.create(probe, b"second")
        self.store.delete(probe)
        if overwrote:
            raise ScenedexError(
                f"{url} cannot hold a store: its server ignores If-None-Match, so commits could be lost"
            )
        # Cleaning up deletes what it does not know in these folders, so they must not be someone else's.
        if any(next(self.store.list(folder), None) for folder in (*_OTHER_FOLDERS, *FOLDERS[:-1])):
            with suppress(MissingObjectError):
                return self._read_marker()
            raise ScenedexError(f"{url} holds other files and no {MARKER}; choose an empty place for the store")
        self.store.create(MARKER, records.dump(_Marker(FORMAT, secrets.token_hex(16))).encode())
        return self._read_marker()

    def _read_marker(self) -> str:
        try:
            marker = records.load(self.store.get(MARKER), _Marker)
        except ValueError:
            raise DamagedObjectError(f"{self.store.url}/{MARKER} is damaged") from None
        if marker.format > FORMAT:
            raise ScenedexError(
                f"{self.store.url} has store format {marker.format}, and this Scenedex reads up to {FORMAT}; upgrade it"
            )
        if not marker.id.isalnum():
            raise DamagedObjectError(f"{self.store.url}/{MARKER} is damaged")
        return marker.id
