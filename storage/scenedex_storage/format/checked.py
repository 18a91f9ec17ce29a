"""A mapped column that is checked a block at a time, so that opening gigabytes costs nothing."""

from collections.abc import Callable

import numpy as np
import xxhash

from scenedex_storage.format.columns import Array

BLOCK = 2**17  # Bytes. Checking one takes about 20 microseconds.


def checksum(data: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(data)


def block_checksums(data: memoryview) -> Array:
    return np.array([checksum(data[start : start + BLOCK]) for start in range(0, len(data), BLOCK)], np.uint64)


class Checked:
    """Each block is checked once, before the first of its values is given out.

    Without `checksums`, the values have been checked already. With one, the whole column is one block.
    """

    def __init__(self, values: Array, checksums: Array | None = None, damage: Callable[[], Exception] = Exception):
        self._values, self._damage = values, damage
        self._checksums: list[int] = [] if checksums is None else checksums.tolist()
        self._block = BLOCK if len(self._checksums) > 1 else values.nbytes
        self._unchecked = np.ones(len(self._checksums), bool)
        self._is_checked = not self._checksums
        self.shape, self.dtype = values.shape, values.dtype

    def __len__(self) -> int:
        return len(self._values)

    def whole(self) -> Array:
        if not self._is_checked:
            self._check(np.flatnonzero(self._unchecked))
        return self._values

    def covering(self, rows: Array, ends: Array | None = None) -> Array:
        """The whole array, of which only `rows` may be read, or the rows from each of them up to its end."""
        if not self._is_checked:
            size, starts = self._values.strides[0], rows.astype(np.int64, copy=False)
            per_block, straddling = divmod(self._block, size)
            if ends is None and not straddling and not self._unchecked.take(starts // per_block, mode="clip").any():
                return self._values
            first = starts * size // self._block
            last = ((starts + 1 if ends is None else ends) * size - 1) // self._block
            blocks = first[first <= last]
            if len(wide := np.flatnonzero(first < last)):
                blocks = np.concatenate([blocks, *map(np.arange, first[wide] + 1, last[wide] + 1, strict=True)])
            blocks = blocks[self._unchecked.take(blocks, mode="clip")]
            if len(blocks):
                self._check(np.unique(blocks[blocks < len(self._checksums)]))
                if 2 * np.count_nonzero(self._unchecked) < len(self._checksums):
                    return self.whole()  # The rest costs less than the blocks so far, and then reads cost nothing more.
        return self._values

    def take(self, rows: Array) -> Array:
        return self.covering(rows).take(rows, axis=0)

    def _check(self, blocks: Array) -> None:
        data = self._values.reshape(-1).view(np.uint8).data
        for block in blocks.tolist():
            if checksum(data[block * self._block :][: self._block]) != self._checksums[block]:
                raise self._damage()
        self._unchecked[blocks] = False
        self._is_checked = not self._unchecked.any()
