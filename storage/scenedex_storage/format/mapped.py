"""A bundle in a local file, mapped into memory, which all processes of a machine then share."""

import mmap
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Array


class MappedFile:
    """`on_damage` makes the error for bytes that fail their check."""

    def __init__(self, key: str, path: Path, on_damage: Callable[[], DamagedObjectError]) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._signature = self._status()
        self._damaged = damaged = threading.Event()

        def damage() -> DamagedObjectError:  # It does not refer to this object, whose end closes the file.
            damaged.set()
            return on_damage()

        # An empty file cannot be mapped; the bundle will call it damaged.
        data = self._map(0, 0, mmap.ACCESS_READ) if self._signature[0] else b""
        with suppress(AttributeError, OSError):  # On Linux, large pages make scattered reads much quicker.
            data.madvise(mmap.MADV_HUGEPAGE)  # type: ignore[union-attr]
        self.bundle = Bundle.of(key, memoryview(data), damage)

    def is_sound(self) -> bool:
        """Whether no damage has shown, and nothing was written into the file, which a mapping would show."""
        return not self._damaged.is_set() and self._status() == self._signature

    def private(self, name: str, dtype: np.dtype[np.generic]) -> Array:
        """A flat column with its spare room, unchecked. A page that is written to becomes this array's own."""
        start, length = self.bundle.extent(name)
        skipped = start % mmap.ALLOCATIONGRANULARITY
        if not length:
            return np.empty(0, dtype)
        return np.frombuffer(self._map(start - skipped, skipped + length, mmap.ACCESS_COPY), dtype, offset=skipped)

    def _map(self, offset: int, length: int, access: int) -> mmap.mmap:
        return mmap.mmap(self._descriptor, length, access=access, offset=offset, trackfd=False)

    def _status(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
