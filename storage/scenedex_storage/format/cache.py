"""Objects mapped into memory: from a folder store, or from local copies of an S3 store's."""

import fcntl
import glob
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from scenedex_storage.errors import DamagedCopyError, DamagedObjectError, MissingObjectError, RefusedError
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.mapped import MappedFile
from scenedex_storage.stores.protocol import Store

_FOLDERS = ("models", "segments", "checkpoints")
_PIECE = 2**26  # Bytes that are fetched at a time.


class Cache:
    def __init__(self, store: Store, collection: str) -> None:
        self._store, self._collection = store, collection
        self._mapped: dict[str, tuple[MappedFile, Any]] = {}
        self._loading = threading.RLock()

    def get[Value](self, keys: Sequence[str], parse: Callable[[Bundle], Value]) -> list[Value]:
        """What `parse` makes of each object. It is called once for an object, unless its file changes."""
        found = [self._mapped.get(key) for key in keys]
        if all(each and each[0].is_sound() for each in found):
            return [each[1] for each in found if each]
        with self._loading:
            for key in keys:
                if key not in self._mapped or not self._mapped[key][0].is_sound():
                    self._mapped[key] = self._load(key, parse)
            values = [self._mapped[key][1] for key in keys]
        self.trim()
        return values

    def map[Value](self, key: str, parse: Callable[[Bundle], Value]) -> tuple[MappedFile, Value]:
        """One object's file, which the caller keeps, and what `parse` makes of it."""
        loaded = self._load(key, parse)
        self.trim()
        return loaded

    def trim(self) -> None:
        """Drop the mappings and the local copies of objects that the store no longer has."""
        with self._loading:
            copies = {key for folder in _FOLDERS for key in glob.glob(f"{folder}/*", root_dir=self._folder)}
            folders = {key.partition("/")[0] for key in (*copies, *self._mapped)}
            stored = {found.key for folder in sorted(folders) for found in self._store.list(folder)}
            self._mapped = {key: mapped for key, mapped in self._mapped.items() if key in stored}
            for key in copies - stored:
                with suppress(OSError):
                    (self._folder / key).unlink()

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get("SCENEDEX_CACHE") or platformdirs.user_cache_dir("scenedex"), self._collection)

    def _load[Value](self, key: str, parse: Callable[[Bundle], Value]) -> tuple[MappedFile, Value]:
        def parsed(path: Path, on_damage: Callable[[], DamagedObjectError]) -> tuple[MappedFile, Value]:
            file = MappedFile(key, path, on_damage)
            return file, parse(file.bundle)

        if own := self._store.path(key):
            try:
                return parsed(own, partial(DamagedObjectError.of, key))
            except FileNotFoundError:
                raise MissingObjectError.in_store(self._store.url, key) from None
            except OSError as error:
                raise RefusedError(f"cannot read {own}: {error.strerror}") from None
        copy = self._folder / key

        def copied() -> tuple[MappedFile, Value] | None:
            with suppress(OSError, DamagedObjectError):
                return parsed(copy, partial(_drop, copy, key, fresh=False))
            return None

        def fetched() -> tuple[MappedFile, Value]:
            with tempfile.TemporaryDirectory(dir=self._folder) as folder:
                self._fetch(key, new := Path(folder, "new"))
                loaded = parsed(new, partial(_drop, copy, key, fresh=True))
                os.replace(new, copy)
                return loaded

        if loaded := copied():
            return loaded
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with _locked(copy.parent):  # So that the processes of a machine fetch one copy, and share it.
                return copied() or fetched()
        except OSError as error:
            raise RefusedError(
                f"cannot write to {self._folder}: {error.strerror}; set SCENEDEX_CACHE to a writable folder with room"
            ) from None

    def _fetch(self, key: str, path: Path) -> None:
        with path.open("wb") as file:
            while file.write(self._store.get(key, file.tell(), _PIECE)) == _PIECE:
                pass


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks, and the copies are right without.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _drop(copy: Path, key: str, *, fresh: bool) -> DamagedObjectError:
    """Delete a damaged copy. If this process has fetched it, the damage is the store's."""
    with suppress(OSError):
        copy.unlink()
    if fresh:
        return DamagedObjectError.of(key)
    return DamagedCopyError(f"the local copy {copy} was damaged, and is gone now; run the same command again")
