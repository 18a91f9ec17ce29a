"""The one file format of the store: a JSON header and named arrays, each readable alone.

docs/store.md describes the layout. Reading a bundle runs no code from it.
"""

import struct
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from compression import zstd
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import xxhash

from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format import records
from scenedex_storage.format.columns import Array, Ragged, Table

MAGIC = b"SCENEDEX"
_LEAD = struct.Struct("<8sQQ")  # magic, header length, header checksum
LEAD_BYTES = _LEAD.size
_ALIGNMENT = 64
_FIRST_READ = 8192
_READ_TOGETHER = 2**20  # Bytes. Fetching as many takes about as long as starting a request does.
_BOUNDS = "#bounds"
_CHECKSUMS = "#checksums"

Read = Callable[[int, int], bytes | memoryview]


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


def pack(table: Mapping[str, Any], meta: Any = None, *, compress: Container[str] = ()) -> bytes:
    """Serialise arrays and a record. Columns left uncompressed can be mapped and read by range."""
    columns: dict[str, _Column] = {}
    pieces: list[Any] = []
    offset = 0
    for name, value in table.items():
        arrays = {name: value.values, name + _BOUNDS: value.bounds} if isinstance(value, Ragged) else {name: value}
        if isinstance(value, Ragged) and value.values.dtype == np.uint8 and name not in compress:
            arrays[name + _CHECKSUMS] = _row_checksums(value)
        for key, array in arrays.items():
            data: Any = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            if compressed := name in compress:
                data = zstd.compress(data, 1)
            columns[key] = _Column(array.dtype.str, array.shape, offset, len(data), compressed, checksum(data))
            pieces += [data, bytes(-len(data) % _ALIGNMENT)]
            offset += len(data) + len(pieces[-1])
    header = records.dump(_Header(meta, columns)).encode()
    header += b" " * (-(_LEAD.size + len(header)) % _ALIGNMENT)
    return b"".join([_LEAD.pack(MAGIC, len(header), checksum(header)), header, *pieces])


def checksum(data: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(data)


def digest(data: bytes) -> int:
    """What identifies a bundle, from its first `LEAD_BYTES`: the checksum of its header, which has all others."""
    return int(_LEAD.unpack(data[:LEAD_BYTES].ljust(LEAD_BYTES))[2])


def _row_checksums(column: Ragged) -> Array:
    return np.array([checksum(column.row(row).data) for row in range(len(column))], np.uint64)


class Bundle:
    """A packed object, read on demand through `read(offset, length)`. All that it returns has been checked."""

    def __init__(self, name: str, read: Read) -> None:
        self._name, self._read = name, read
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

    @classmethod
    def of(cls, name: str, data: bytes | memoryview) -> Bundle:
        view = memoryview(data)
        return cls(name, lambda offset, length: view[offset : offset + length])

    @property
    def names(self) -> list[str]:
        return [name for name in self._header.columns if not name.endswith((_BOUNDS, _CHECKSUMS))]

    def meta[Meta](self, kind: type[Meta]) -> Meta:
        return msgspec.convert(self._header.meta, kind)

    def table(self, names: Iterable[str] | None = None) -> Table:
        wanted = list(self.names if names is None else names)
        keys = [name + suffix for name in wanted for suffix in ("", _BOUNDS, _CHECKSUMS)]
        # The checksums are read too, since without them a column could not be read by row.
        arrays = dict(self._arrays([key for key in keys if key in self._header.columns]))
        return {
            name: Ragged(arrays[name], arrays[name + _BOUNDS]) if name + _BOUNDS in arrays else arrays[name]
            for name in wanted
        }

    def column(self, name: str) -> Any:
        return self.table([name])[name]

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
            self._row_indexes[name] = self._array(name + _BOUNDS), checksums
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

    def _damage(self) -> DamagedObjectError:
        return DamagedObjectError(f"the object {self._name} is damaged; run `scenedex verify --repair`")
