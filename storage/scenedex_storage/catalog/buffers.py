"""A column's values with room to grow: in memory, or in a checkpoint's file that processes share."""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

from scenedex_storage.format.checked import Checked
from scenedex_storage.format.columns import Array

_FEW = 2**14  # Positions. For more, checking the whole column is quicker than finding their blocks.
_MOST_CHANGED = 1 / 64  # The share of a mapped column's values. With more, nearly every page is private anyway.
_MAPPED_FROM = 2**17  # Values in a new column.
SPARE = 1 / 8  # The share by which a mapped column can grow before a process has to copy it.


class Buffer:
    """Values in memory. It does not know how many are in use, since snapshots of several lengths share it."""

    def __init__(self, values: Array) -> None:
        self._values, self.dtype = values, values.dtype

    def first(self, count: int) -> Array:
        return self._values[:count]

    def take(self, positions: Array | slice | int, count: int) -> Array:
        return np.asarray(self.first(count)[positions])

    def covering(self, starts: Array, ends: Array) -> Array:
        """All values, of which only these ranges may be read."""
        return self._values

    def set(self, positions: Array, values: Array) -> None:
        self._values[positions] = values

    def copied(self, used: int) -> Buffer:
        """One to change, with the same first `used` values."""
        return self._resized(used, len(self._values))

    def extended(self, used: int, values: Array) -> Buffer:
        """Write `values` after the first `used`, in a larger buffer if need be."""
        end = used + len(values)
        buffer = self if end <= len(self._values) else self._resized(used, end + end // 2)
        buffer._values[used:end] = values
        return buffer

    def _resized(self, used: int, size: int) -> Buffer:
        values = np.empty(size, self.dtype)
        values[:used] = self.first(used)
        return Buffer(values)


class MappedBuffer(Buffer):
    """A copy-on-write mapping of a `stored` column, so that only the pages that change take private memory."""

    def __init__(self, stored: Checked, mapping: Callable[[], Array]) -> None:
        super().__init__(mapping())
        self._stored, self._mapping = stored, mapping
        self._changed: list[Array] = []

    def first(self, count: int) -> Array:
        self._stored.whole()
        return self._values[:count]

    def take(self, positions: Array | slice | int, count: int) -> Array:
        rows = np.empty(0) if isinstance(positions, slice) else np.ravel(positions)
        if rows.dtype.kind not in "iu" or len(rows) > _FEW:
            return super().take(positions, count)
        self._stored.covering(rows % max(count, 1))
        return np.asarray(self._values[:count][positions])

    def covering(self, starts: Array, ends: Array) -> Array:
        self._stored.covering(starts, ends)
        return self._values

    def set(self, positions: Array, values: Array) -> None:
        self._changed.append(positions)
        super().set(positions, values)

    def copied(self, used: int) -> Buffer:
        if sum(map(len, self._changed)) > used * _MOST_CHANGED:
            return super().copied(used)
        copy, appended = MappedBuffer(self._stored, self._mapping), slice(len(self._stored), used)
        copy._values[appended] = self._values[appended]
        if self._changed:
            changed = np.unique(np.concatenate(self._changed))
            copy.set(changed, self._values[changed])
        return copy


def filled(count: int, value: Any, dtype: np.dtype[Any]) -> Buffer:
    """A new column. A long one of zeros takes no memory but for the pages that are then changed."""
    if count < _MAPPED_FROM or any(np.array(value, dtype).tobytes()):
        return Buffer(np.full(count, value, dtype))
    size = int(count * (1 + SPARE)) * dtype.itemsize
    zeros = Checked(np.broadcast_to(np.zeros(1, dtype), count))
    return MappedBuffer(zeros, lambda: np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype))
