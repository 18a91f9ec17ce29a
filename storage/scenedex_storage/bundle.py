"""The one file format of the store: a JSON header and named arrays, each readable alone.

docs/store.md describes the layout. Reading a bundle runs no code from it.
"""

import struct
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import xxhash
import zstandard

from scenedex_storage import records
from scenedex_storage.columns import Array, Ragged, Table
from scenedex_storage.errors import DamagedObjectError

_Meta = TypeVar("_Meta")
_MAGIC = b"SCENEDEX"
_LEAD = struct.Struct("<8sQQ")  # magic, header length, header checksum
_ALIGNMENT = 64
_FIRST_READ = 8192
_BOUNDS = "#bounds"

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
        for key, array in arrays.items():
            data: Any = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            if zstd := name in compress:
                data = zstandard.compress(data, 1)
            columns[key] = _Column(array.dtype.str, array.shape, offset, len(data), zstd, checksum(data))
            pieces += [data, bytes(-len(data) % _ALIGNMENT)]
            offset += len(data) + len(pieces[-1])
    header = records.dump(_Header(meta, columns)).encode()
    header += b" " * (-(_LEAD.size + len(header)) % _ALIGNMENT)
    return b"".join([_LEAD.pack(_MAGIC, len(header), checksum(header)), header, *pieces])


def checksum(data: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(data)


class Bundle:
    """A packed object, read on demand through `read(offset, length)`."""

    def __init__(self, name: str, read: Read, *, check: bool = True) -> None:
        self._name, self._read, self._check = name, read, check
        first = bytes(read(0, _FIRST_READ))
        magic, length, expected = _LEAD.unpack(first[: _LEAD.size].ljust(_LEAD.size))
        if magic != _MAGIC or length > 1 << 32:
            raise self._damage()
        self._start = _LEAD.size + length
        header = first[_LEAD.size : self._start] if self._start <= len(first) else bytes(read(_LEAD.size, length))
        if checksum(header) != expected:
            raise self._damage()
        self._header = records.load(header, _Header)

    @classmethod
    def of(cls, name: str, data: bytes | memoryview, *, check: bool = True) -> "Bundle":
        view = memoryview(data)
        return cls(name, lambda offset, length: view[offset : offset + length], check=check)

    @property
    def names(self) -> list[str]:
        return [name for name in self._header.columns if not name.endswith(_BOUNDS)]

    def meta(self, kind: type[_Meta]) -> _Meta:
        return msgspec.convert(self._header.meta, kind)

    def table(self, names: Iterable[str] | None = None) -> Table:
        return {name: self.column(name) for name in (self.names if names is None else names)}

    def column(self, name: str) -> Any:
        if name + _BOUNDS in self._header.columns:
            return Ragged(self._array(name), self._array(name + _BOUNDS))
        return self._array(name)

    def row_bytes(self, name: str, position: int) -> bytes:
        """One row of an uncompressed ragged column of bytes, without reading the others."""
        start, end = self._array(name + _BOUNDS)[position : position + 2].tolist()
        return bytes(self._read(self._start + self._header.columns[name].offset + start, end - start))

    def _array(self, name: str) -> Array:
        column = self._header.columns[name]
        data = self._read(self._start + column.offset, column.length)
        if len(data) != column.length or (self._check and checksum(data) != column.checksum):
            raise self._damage()
        return np.frombuffer(zstandard.decompress(data) if column.zstd else data, column.dtype).reshape(column.shape)

    def _damage(self) -> DamagedObjectError:
        return DamagedObjectError(f"the object {self._name} is damaged; run `scenedex verify --repair`")
