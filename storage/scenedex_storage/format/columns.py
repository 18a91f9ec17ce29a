"""Tables of arrays with one row per image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths: row `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: Array
    bounds: Array

    @classmethod
    def of(cls, rows: Sequence[Array]) -> Self:
        return cls(np.concatenate(rows), _bounds([len(row) for row in rows]))

    @classmethod
    def of_bytes(cls, rows: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(rows), np.uint8), _bounds([len(row) for row in rows]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, positions: Array) -> Ragged:
        starts = self.bounds[positions]
        lengths = self.bounds[positions + 1] - starts
        bounds = _bounds(lengths)
        values = np.empty((bounds[-1], *self.values.shape[1:]), self.values.dtype)
        for first in range(0, len(positions), 4096):  # In steps, to keep the index arrays small.
            step = slice(first, min(first + 4096, len(positions)))
            low, high = bounds[step.start], bounds[step.stop]
            wanted = np.repeat(starts[step] - bounds[step], lengths[step]) + np.arange(low, high)
            values[low:high] = self.values.take(wanted, axis=0)
        return Ragged(values, bounds)

    def row(self, position: int) -> Array:
        return self.values[self.bounds[position] : self.bounds[position + 1]]


# Each value is an Array or a Ragged; a column's name says which.
Table = dict[str, Any]


def take(table: Mapping[str, Any], positions: Array) -> Table:
    return {name: column[positions] for name, column in table.items()}


def concatenate(tables: Sequence[Mapping[str, Any]]) -> Table:
    """Join tables end to end. Each has at least the columns of the first."""
    if len(tables) == 1:
        return dict(tables[0])
    return {name: _joined([table[name] for table in tables]) for name in tables[0]}


def _joined(columns: list[Any]) -> Any:
    if not isinstance(columns[0], Ragged):
        return np.concatenate(columns)
    lengths = np.concatenate([np.diff(column.bounds) for column in columns])
    return Ragged(np.concatenate([column.values for column in columns]), _bounds(lengths))


def _bounds(lengths: Sequence[int] | Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
