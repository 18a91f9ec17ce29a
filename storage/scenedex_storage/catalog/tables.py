"""Keyed tables from which a changed copy is made at the cost of the change."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from scenedex_storage.catalog.buffers import Buffer, filled
from scenedex_storage.catalog.lookup import Lookup
from scenedex_storage.format.columns import Array, Ragged, Table

_STEP = 65_536


class KeyedTable:
    """Named columns, and rows that keep their positions.

    Only a `fork` may be changed, and only the newest. It appends in the spare room of the buffers that it
    shares, which older tables never look at, and copies a column before it changes a value there.
    """

    def __init__(self, key: str, types: Mapping[str, np.dtype[Any]]) -> None:
        self._key, self._types = key, types
        self._count = 0
        self._buffers: dict[str, Buffer] = {}
        self._own: set[str] = set()
        self._lookup = Lookup()

    def adopt(self, buffers: Mapping[str, Buffer], count: int, lookup: Lookup) -> None:
        """Start an empty table from stored columns."""
        self._buffers, self._count, self._lookup = dict(buffers), count, lookup

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> Array:
        """A column, not to be written to."""
        if name in self._buffers:
            return self._buffers[name].first(self._count)
        return np.ndarray(self._count, self._types[name], _one_missing(self._types[name]), strides=(0,))

    def __contains__(self, name: str) -> bool:
        """Whether a column was ever set."""
        return name in self._buffers

    def take(self, name: str, positions: Array | slice | int) -> Array:
        """`self[name][positions]`, which of a stored column checks only the blocks that it reads."""
        if name in self._buffers:
            return self._buffers[name].take(positions, self._count)
        return np.asarray(self[name][positions])

    def find(self, keys: Array) -> Array:
        """The position of each key, or -1."""
        return self._lookup.one(keys)

    def at(self, name: str, positions: Array) -> Array:
        """A copy of some of a column's values, with the missing value for position -1."""
        found = self.take(name, positions[positions >= 0])
        values = np.full(len(positions), missing_value(found.dtype), found.dtype)
        values[positions >= 0] = found
        return values

    def cleared(self, names: Iterable[str], count: int) -> Table:
        """Columns of missing values, for an update."""
        return {name: np.full(count, missing_value(self._types[name]), self._types[name]) for name in names}

    def merged(self, updates: Iterable[Table]) -> Table:
        """Several updates as one. Of values for one key the last wins, and one that none sets stays as it is."""
        if not (tables := [update for update in updates if update]):
            return {}
        keys = np.unique(np.concatenate([table[self._key] for table in tables]))
        positions = self.find(keys)
        merged = {name: self.at(name, positions) for table in tables for name in table}
        for table in tables:
            for name, column in table.items():
                merged[name][keys.searchsorted(table[self._key])] = column
        return merged

    def whole(self) -> Table:
        return {name: self[name] for name in self._buffers}

    def sorted_keys(self) -> tuple[Array, Array]:
        """The keys, rising, and their positions."""
        return self._lookup.whole()

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork._buffers, fork._own, fork._lookup = dict(self._buffers), set(), copy.copy(self._lookup)
        return fork

    def put(self, update: Mapping[str, Array]) -> Array:
        """Set some columns of the rows with these distinct keys, which are added if need be. Returns positions."""
        keys = update[self._key]
        positions = self.find(keys)
        known, new = np.flatnonzero(positions >= 0), np.flatnonzero(positions < 0)
        positions[new] = self._count + np.arange(len(new))
        self._lookup.add(keys[new], positions[new])
        old = positions[known]
        for name in update.keys() - self._buffers.keys():
            self._buffers[name] = filled(self._count, missing_value(update[name].dtype), update[name].dtype)
            self._own.add(name)
        for name, buffer in self._buffers.items():
            values = update.get(name)
            if values is not None and len(known) and buffer.take(old, self._count).tobytes() != values[known].tobytes():
                buffer = buffer if name in self._own else buffer.copied(self._count)
                buffer.set(old, values[known])
            if len(new):
                added = np.full(len(new), missing_value(buffer.dtype)) if values is None else values[new]
                buffer = buffer.extended(self._count, added)
            if buffer is not self._buffers[name]:
                self._buffers[name] = buffer
                self._own.add(name)
        self._count += len(new)
        return positions


class Paths:
    """A list of paths that only grows. As with a table, only the newest may be extended."""

    def __init__(self, values: Buffer | None = None, bounds: Buffer | None = None, count: int = 0) -> None:
        self._values = values or Buffer(np.empty(0, np.uint8))
        self._bounds = bounds or Buffer(np.zeros(1, np.int64))
        self._count = count

    def extended(self, paths: Ragged) -> Paths:
        used = int(self._bounds.take(self._count, self._count + 1))
        bounds = self._bounds.extended(self._count + 1, used + paths.bounds[1:])
        return Paths(self._values.extended(used, paths.values), bounds, self._count + len(paths))

    def whole(self) -> Ragged:
        bounds = self._bounds.first(self._count + 1)
        return Ragged(self._values.first(bounds[-1]), bounds)

    def at(self, positions: Array) -> Iterator[str]:
        for first in range(0, len(positions), _STEP):
            some = positions[first : first + _STEP]
            starts, ends = (self._bounds.take(each, self._count + 1) for each in (some, some + 1))
            data = self._values.covering(starts, ends).data
            parts = map(slice, starts.tolist(), ends.tolist(), strict=True)
            # No path holds a zero byte, and decoding many at once is quicker.
            yield from os.fsdecode(b"\0".join(map(data.__getitem__, parts))).split("\0")

    def joined(self) -> Iterator[str]:
        """All paths, many at a time with zero characters between them. That is quicker than one by one."""
        paths = self.whole()
        for first in range(0, self._count, _STEP):
            bounds = paths.bounds[first : first + _STEP + 1]
            yield os.fsdecode(np.insert(paths.values[bounds[0] : bounds[-1]], bounds[1:-1] - bounds[0], 0).tobytes())

    def are_under(self, positions: Array, roots: Sequence[str]) -> Array:
        """Whether each of these paths is one of `roots`, or below one."""
        by_length: dict[int, list[bytes]] = {}
        for root in roots:
            encoded = os.fsencode(root).rstrip(b"/")
            by_length.setdefault(len(encoded), []).append(encoded)
        found, paths = np.zeros(len(positions), bool), self.whole()
        for first in range(0, len(positions), _STEP):
            some = positions[first : first + _STEP]
            starts, ends = paths.bounds[some], paths.bounds[some + 1]
            for length, names in by_length.items():
                after = starts + length
                at_slash = (after < ends) & (paths.values.take(after, mode="clip") == ord("/"))
                fitting = np.flatnonzero(at_slash | (after == ends))
                if length and len(fitting):
                    # Every run of `length` bytes as one string, without a copy.
                    runs: Array = np.ndarray(len(paths.values) - length + 1, f"S{length}", paths.values, strides=(1,))
                    fitting = fitting[np.isin(runs[starts[fitting]], np.array(names))]
                found[first + fitting] = True
        return found


def missing_value(dtype: np.dtype[Any]) -> Any:
    return {"f": np.nan, "M": np.datetime64("NaT", "s")}.get(dtype.kind, 0)


@cache
def _one_missing(dtype: np.dtype[Any]) -> bytes:
    return np.array(missing_value(dtype), dtype).tobytes()
