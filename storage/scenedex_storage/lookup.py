"""Finding rows by a 64-bit key, at a few bytes a row."""

import numpy as np

from scenedex_storage.columns import Array


class Lookup:
    """A growing map from keys to positions, as sorted runs that each hold under a quarter of the one before."""

    def __init__(self) -> None:
        self._runs: list[tuple[Array, Array]] = []
        self._unsorted: list[tuple[Array, Array]] = []

    def add(self, keys: Array, positions: Array) -> None:
        if len(keys):
            self._unsorted.append((np.array(keys), positions))

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Every match, as indices into `keys` and the positions that were added under them."""
        self._sort()
        asked, found = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for sorted_keys, positions in self._runs:
            first = sorted_keys.searchsorted(keys)
            counts = sorted_keys.searchsorted(keys, "right") - first
            which = np.arange(len(keys)).repeat(counts)
            asked.append(which)
            found.append(positions[(first - counts.cumsum() + counts)[which] + np.arange(len(which))])
        return np.concatenate(asked), np.concatenate(found)

    def one(self, keys: Array) -> Array:
        """One position for each key, or -1."""
        self._sort()
        found = np.full(len(keys), -1)
        for sorted_keys, positions in self._runs:
            at = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
            found = np.where(sorted_keys[at] == keys, positions[at], found)
        return found

    def _sort(self) -> None:
        if not self._unsorted:
            return
        pieces, self._unsorted = self._unsorted, []
        while self._runs and len(self._runs[-1][0]) <= 4 * sum(len(keys) for keys, _ in pieces):
            pieces.append(self._runs.pop())
        keys, positions = (np.concatenate(column) for column in zip(*pieces, strict=True))
        order = keys.argsort()
        self._runs.append((keys[order], positions[order]))
