"""Finding rows by a 64-bit key, at a few bytes a row."""

from collections.abc import Callable

import numpy as np

from scenedex_storage.format.checked import Checked
from scenedex_storage.format.columns import Array

_Pieces = tuple[tuple[Array, Array], ...]


class Lookup:
    """A growing map from keys to positions, as sorted runs that each hold under a quarter of the one before.

    A shallow copy grows on its own. A `stored` run of keys and positions stays in its file, and is never merged.
    """

    def __init__(self, stored: tuple[Checked, Checked] | None = None) -> None:
        self._stored = stored
        # The sorted runs and the pieces still to sort, as one value, so that threads may read side by side.
        self._state: tuple[_Pieces, _Pieces] = (), ()

    def add(self, keys: Array, positions: Array) -> None:
        if len(keys):
            runs, unsorted = self._state
            self._state = runs, (*unsorted, (np.array(keys), positions))

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Every match, as indices into `keys` and the positions that were added under them."""
        asked, found = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for sorted_keys, positions in self._runs():
            first = sorted_keys.searchsorted(keys)
            counts = sorted_keys.searchsorted(keys, "right") - first
            which = np.arange(len(keys)).repeat(counts)
            asked.append(which)
            found.append(positions((first - counts.cumsum() + counts)[which] + np.arange(len(which))))
        return np.concatenate(asked), np.concatenate(found)

    def one(self, keys: Array) -> Array:
        """One position for each key, or -1."""
        found = np.full(len(keys), -1)
        for sorted_keys, positions in self._runs():
            at = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
            found = np.where(sorted_keys[at] == keys, positions(at), found)
        return found

    def whole(self) -> tuple[Array, Array]:
        """All keys, rising, and their positions."""
        stored = [(self._stored[0].whole(), self._stored[1].whole())] if self._stored else []
        nothing = np.empty(0, np.uint64), np.empty(0, np.uint32)
        keys, positions = map(np.concatenate, zip(nothing, *stored, *self._sorted(), strict=True))
        order = keys.argsort(kind="stable")  # Quick for runs that are sorted already.
        return keys[order], positions[order].astype(np.uint32)

    def _runs(self) -> list[tuple[Array, Callable[[Array], Array]]]:
        """Each run's keys, and what takes its positions."""
        stored = [(self._stored[0].whole(), self._stored[1].take)] if self._stored and len(self._stored[0]) else []
        return [*stored, *((keys, positions.take) for keys, positions in self._sorted())]

    def _sorted(self) -> _Pieces:
        runs, pieces = self._state
        if pieces:
            while runs and len(runs[-1][0]) <= 4 * sum(len(keys) for keys, _ in pieces):
                runs, pieces = runs[:-1], (*pieces, runs[-1])
            keys, positions = (np.concatenate(column) for column in zip(*pieces, strict=True))
            order = keys.argsort()
            runs = (*runs, (keys[order], positions[order]))
            self._state = runs, ()
        return runs
