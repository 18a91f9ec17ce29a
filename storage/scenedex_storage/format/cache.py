"""Models and segments, mapped into memory and checked: from a folder store, or from local copies of an S3 store's."""

import glob
import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import platformdirs

from scenedex_storage.errors import DamagedObjectError, MissingObjectError, RefusedError
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Table
from scenedex_storage.stores.protocol import Store

_FOLDERS = ("models", "segments")


@dataclass(frozen=True)
class _Mapped:
    value: Any
    file: str
    signature: tuple[int, ...]

    def is_unchanged(self) -> bool:
        """A mapping shows what is later written into its file. It outlasts a file that is deleted."""
        try:
            return _signature(os.stat(self.file)) == self.signature
        except OSError:
            return True


class Cache:
    def __init__(self, store: Store, collection: str) -> None:
        self._store, self._collection = store, collection
        self._mapped: dict[str, _Mapped] = {}
        self._loading = threading.Lock()

    def get[Value](self, keys: Sequence[str], parse: Callable[[Bundle, Table], Value]) -> list[Value]:
        """What `parse` makes of each object and its columns. It is called once for an object."""
        found = [self._mapped.get(key) for key in keys]
        if all(each and each.is_unchanged() for each in found):
            return [each.value for each in found if each]
        with self._loading:
            for key in keys:
                if key not in self._mapped or not self._mapped[key].is_unchanged():
                    self._mapped[key] = self._load(key, parse)
            values = [self._mapped[key].value for key in keys]
        self.trim()
        return values

    def trim(self) -> None:
        """Drop the mappings and the local copies of objects that the store no longer has."""
        with self._loading:
            copies = {key for folder in _FOLDERS for key in glob.glob(f"{folder}/*", root_dir=self._folder)}
            stored = {found.key for folder in _FOLDERS for found in self._store.list(folder)}
            self._mapped = {key: mapped for key, mapped in self._mapped.items() if key in stored}
            for key in copies - stored:
                with suppress(OSError):
                    (self._folder / key).unlink()

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get("SCENEDEX_CACHE") or platformdirs.user_cache_dir("scenedex"), self._collection)

    def _load(self, key: str, parse: Callable[[Bundle, Table], Any]) -> _Mapped:
        if own := self._store.path(key):
            try:
                with own.open("rb") as file:
                    return _map(key, file, own, parse)
            except FileNotFoundError:
                raise MissingObjectError.in_store(self._store.url, key) from None
            except OSError as error:
                raise RefusedError(f"cannot read {own}: {error.strerror}") from None
        copy = self._folder / key
        with suppress(OSError, DamagedObjectError), copy.open("rb") as file:
            return _map(key, file, copy, parse)
        data = self._store.get(key)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._folder) as folder, open(f"{folder}/new", "w+b") as fetched:
                fetched.write(data)
                fetched.flush()
                mapped = _map(key, fetched, copy, parse)
                os.replace(fetched.name, copy)
                return mapped
        except OSError as error:
            raise RefusedError(
                f"cannot write to {self._folder}: {error.strerror}; set SCENEDEX_CACHE to a writable folder with room"
            ) from None


def _map(key: str, file: IO[bytes], path: Path, parse: Callable[[Bundle, Table], Any]) -> _Mapped:
    status = os.fstat(file.fileno())
    # An empty file cannot be mapped; the bundle will call it damaged.
    view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if status.st_size else b"")
    packed = Bundle.of(key, view)
    return _Mapped(parse(packed, packed.table()), str(path), _signature(status))


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns
