"""Reading a bundle's columns."""

import numpy as np
import pytest

from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format import bundle


def test_small_columns_are_read_together_and_each_is_checked():
    table = {"a": np.arange(5), "empty": np.empty(0), "b": np.ones(3), "large": np.zeros(2**18), "c": np.arange(2)}
    data, reads = bytearray(bundle.pack(table)), []
    packed = bundle.Bundle("x", lambda offset, length: reads.append(length) or bytes(data[offset : offset + length]))
    assert {name: column.tolist() for name, column in packed.table().items()} == {
        name: column.tolist() for name, column in table.items()
    }
    assert len(reads) == 4  # The header, the three before the large one, that, and the last.
    data[data.index(np.ones(3).tobytes())] ^= 1
    assert packed.column("a").tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(DamagedObjectError):
        packed.table(["a", "b"])
