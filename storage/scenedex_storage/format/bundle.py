"""The one file format of the store: a JSON header and named arrays, each readable alone.

docs/store.md describes the layout. Reading a bundle runs no code from it.
"""

import struct
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from compression import zstd
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np

from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format import records
from scenedex_storage.format.checked import Checked, block_checksums, checksum
from scenedex_storage.format.columns import Array, Ragged, Table

MAGIC = b"SCENEDEX"
_LEAD = struct.Struct("<8sQQ")  # magic, header length, header checksum
LEAD_BYTES = _LEAD.size
_ALIGNMENT = 64
_FIRST_READ = 8192
_READ_TOGETHER = 2**20  # Bytes. Fetching as many takes about as long as starting a request does.
BOUNDS = "#bounds"
_CHECKSUMS = "#checksums"
_BLOCKS = "#blocks"
_CHECKED_AT_ONCE = 2**20  # Bytes. A longer column also has a checksum for each block, and is checked as it is used.

Read = Callable[[int, int], bytes | memoryview]
Damage = Callable[[], DamagedObjectError]


@dataclass(frozen=True)
class _Column:
    dtype: str
    shape: tuple[int, ...]
    offset: int
    length: int
    zstd: bool
    checksum: int


@dataclass(frozen=True)
class _Header:
    meta: Any
    columns: dict[str, _Column]


def pack(table: Mapping[str, Any], meta: Any = None, *, compress: Container[str] = (), spare: float = 0) -> bytes:
    """Serialise arrays and a record. Columns left uncompressed can be mapped and read by range.

    `spare` is the share of its length that is left empty after each column, for a reader to append in.
    """
    columns: dict[str, _Column] = {}
    pieces: list[Any] = []
    offset = 0

    def add(key: str, array: Array, data: Any, compressed: bool) -> None:
        nonlocal offset
        columns[key] = _Column(array.dtype.str, array.shape, offset, len(data), compressed, checksum(data))
        room = int(spare * len(data))
        pieces.extend([data, bytes(room + -(len(data) + room) % _ALIGNMENT)])
        offset += len(data) + len(pieces[-1])

    for name, value in table.items():
        arrays = {name: value.values, name + BOUNDS: value.bounds} if isinstance(value, Ragged) else {name: value}
        if isinstance(value, Ragged) and value.values.dtype == np.uint8 and name not in compress and not spare:
            arrays[name + _CHECKSUMS] = _row_checksums(value)
        for key, array in arrays.items():
            data: Any = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            if compressed := name in compress:
                data = zstd.compress(data, 1)
            add(key, array, data, compressed)
            if len(data) > _CHECKED_AT_ONCE and not compressed and name + _CHECKSUMS not in arrays:
                add(key + _BLOCKS, blocks := block_checksums(data), blocks.view(np.uint8).data, False)
    header = records.dump(_Header(meta, columns)).encode()
    header += b" " * (-(_LEAD.size + len(header)) % _ALIGNMENT)
    return b"".join([_LEAD.pack(MAGIC, len(header), checksum(header)), header, *pieces])


def digest(data: bytes) -> int:
    """What identifies a bundle, from its first `LEAD_BYTES`: the checksum of its header, which has all others."""
    return int(_LEAD.unpack(data[:LEAD_BYTES].ljust(LEAD_BYTES))[2])


def _row_checksums(column: Ragged) -> Array:
    return np.array([checksum(column.row(row).data) for row in range(len(column))], np.uint64)


class Bundle:
    """A packed object, read on demand through `read(offset, length)`. All that it returns has been checked."""

    def __init__(self, name: str, read: Read, damage: Damage | None = None) -> None:
        self._read, self._damage = read, damage or partial(DamagedObjectError.of, name)
        self._row_indexes: dict[str, tuple[Array, Array]] = {}
        first = bytes(read(0, _FIRST_READ))
        magic, length, expected = _LEAD.unpack(first[: _LEAD.size].ljust(_LEAD.size))
        if magic != MAGIC or length > 1 << 30:
            raise self._damage()
        self._start = _LEAD.size + length
        header = first[_LEAD.size : self._start] if self._start <= len(first) else bytes(read(_LEAD.size, length))
        if checksum(header) != expected:
            raise self._damage()
        self._header = records.load(header, _Header)
        self.digest: int = expected

    @classmethod
    def of(cls, name: str, data: bytes | memoryview, damage: Damage | None = None) -> Bundle:
        view = memoryview(data)
        return cls(name, lambda offset, length: view[offset : offset + length], damage)

    @property
    def names(self) -> list[str]:
        return [name for name in self._header.columns if not name.endswith((BOUNDS, _CHECKSUMS, _BLOCKS))]

    def meta[Meta](self, kind: type[Meta]) -> Meta:
        return msgspec.convert(self._header.meta, kind)

    def table(self, names: Iterable[str] | None = None) -> Table:
        wanted = list(self.names if names is None else names)
        keys = [name + suffix for name in wanted for suffix in ("", BOUNDS, _CHECKSUMS)]
        # The checksums are read too, since without them a column could not be read by row.
        arrays = dict(self._arrays([key for key in keys if key in self._header.columns]))
        return {
            name: Ragged(arrays[name], arrays[name + BOUNDS]) if name + BOUNDS in arrays else arrays[name]
            for name in wanted
        }

    def column(self, name: str) -> Any:
        return self.table([name])[name]

    def check(self) -> None:
        """Read all columns, and raise an error if one is damaged."""
        deque(self._arrays(list(self._header.columns)), maxlen=0)

    def checked(self, name: str) -> Checked:
        """A mapped bundle's column, or a ragged one's values. A long one is checked as it is used."""
        column = self._header.columns[name]
        if column.zstd or column.length <= _CHECKED_AT_ONCE:
            return Checked(self._array(name))
        data = self._read(self._start + column.offset, column.length)
        if len(data) != column.length:
            raise self._damage()
        in_blocks = name + _BLOCKS in self._header.columns  # Format 1 has a checksum for the whole column only.
        checksums = self._array(name + _BLOCKS) if in_blocks else np.array([column.checksum], np.uint64)
        return Checked(np.frombuffer(data, column.dtype).reshape(column.shape), checksums, self._damage)

    def extent(self, name: str) -> tuple[int, int]:
        """Where a column starts in the object, and its length with the spare room before the next."""
        column = self._header.columns[name]
        end = column.offset + column.length
        end = min((each.offset for each in self._header.columns.values() if each.offset >= end), default=end)
        if end and not len(self._read(self._start + end - 1, 1)):
            raise self._damage()
        return self._start + column.offset, end - column.offset

    def row_bytes(self, name: str, position: int) -> bytes:
        """One row of an uncompressed ragged column of bytes, without reading the others."""
        bounds, checksums = self._row_index(name)
        start, end = bounds[position : position + 2].tolist()
        data = bytes(self._read(self._start + self._header.columns[name].offset + start, end - start))
        if checksum(data) != checksums[position]:
            raise self._damage()
        return data

    def _row_index(self, name: str) -> tuple[Array, Array]:
        if name not in self._row_indexes:
            stored = name + _CHECKSUMS in self._header.columns  # Format 1 has a checksum for the whole column only.
            checksums = self._array(name + _CHECKSUMS) if stored else _row_checksums(self.column(name))
            self._row_indexes[name] = self._array(name + BOUNDS), checksums
        return self._row_indexes[name]

    def _array(self, name: str) -> Array:
        return next(self._arrays([name]))[1]

    def _arrays(self, names: list[str]) -> Iterator[tuple[str, Array]]:
        """Small neighbours are read together, since each read may be a request to S3."""
        columns, runs = self._header.columns, list[list[str]]()
        for name in sorted(set(names), key=lambda name: columns[name].offset):
            if runs and columns[name].offset + columns[name].length - columns[runs[-1][0]].offset <= _READ_TOGETHER:
                runs[-1].append(name)
            else:
                runs.append([name])
        for run in runs:
            first, end = columns[run[0]].offset, max(columns[name].offset + columns[name].length for name in run)
            whole = memoryview(self._read(self._start + first, end - first))
            for name, column in ((name, columns[name]) for name in run):
                data = whole[column.offset - first :][: column.length]
                if len(data) != column.length or checksum(data) != column.checksum:
                    raise self._damage()
                values = np.frombuffer(zstd.decompress(data) if column.zstd else data, column.dtype)
                yield name, values.reshape(column.shape)
