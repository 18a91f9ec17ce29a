"""A store in a local folder."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenedex_storage.errors import MissingObjectError, RefusedError, ScenedexError
from scenedex_storage.stores.protocol import StoredObject

_REMEDIES = {
    errno.ENOSPC: "free some space and run the command again; nothing is lost",
    errno.EDQUOT: "free some space and run the command again; nothing is lost",
    errno.EPERM: "a store needs a file system with hard links, which FAT and exFAT lack",
    errno.ENOTSUP: "a store needs a file system with hard links and fsync",
}


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = str(root)

    def create(self, key: str, data: bytes) -> bool:
        return self._write(key, data, os.link)  # Unlike a rename, a link never replaces.

    def replace(self, key: str, data: bytes) -> None:
        self._write(key, data, os.replace)

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        with self._explained("read"):
            try:
                with open(f"{self.url}/{key}", "rb") as file:
                    file.seek(offset)
                    return file.read(length)
            except FileNotFoundError:
                raise MissingObjectError.in_store(self.url, key) from None

    def path(self, key: str) -> Path:
        return self.root / key

    def delete(self, key: str) -> None:
        with self._explained("delete from"):
            (self.root / key).unlink(missing_ok=True)

    def list(self, folder: str, after: str = "") -> Iterator[StoredObject]:
        with self._explained("read"), suppress(FileNotFoundError, NotADirectoryError):
            for name in os.listdir(self.root / folder):
                if (key := f"{folder}/{name}") > after:
                    with suppress(FileNotFoundError):
                        status = os.stat(self.root / key)
                        yield StoredObject(key, status.st_size, status.st_mtime)

    def _write(self, key: str, data: bytes, put: Callable[[Path, Path], None]) -> bool:
        target, temporary = self.root / key, self.root / "tmp" / secrets.token_hex(8)
        with self._explained("write to"):
            _make_folder(target.parent)
            _make_folder(temporary.parent)
            try:
                with temporary.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                put(temporary, target)
            except FileExistsError:
                return False
            finally:
                temporary.unlink(missing_ok=True)
            sync_folder(target.parent)
        return True

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = f"; {_REMEDIES[error.errno]}" if error.errno in _REMEDIES else ""
            kind = RefusedError if error.errno in (errno.EROFS, errno.EACCES) else ScenedexError
            raise kind(f"cannot {action} the store {self.url}: {error.strerror}{remedy}") from error


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path | str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
