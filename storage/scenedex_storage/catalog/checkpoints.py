"""A large collection's checkpoint, which processes map and share.

It is an entry like any other checkpoint, but uncompressed, with its lookups sorted, and with room after each column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from scenedex_storage.catalog.buffers import SPARE, Buffer, MappedBuffer
from scenedex_storage.catalog.entry import Entry
from scenedex_storage.catalog.lookup import Lookup
from scenedex_storage.catalog.tables import Paths
from scenedex_storage.catalog.texts import Texts
from scenedex_storage.format import bundle
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Array, Ragged
from scenedex_storage.format.mapped import MappedFile

CONTENT = "content"  # A file's position among the contents. No entry of the log holds it.
_LOOKUPS = ("lookups/id", "lookups/content", "lookups/hash")  # Files by id, contents by hash, and files by hash.
_MOST_BYTES = 5 * 10**9  # S3 takes no more in one request.


def pack(entry: Entry, texts: Texts, contents: Array, lookups: Sequence[tuple[Array, Array]]) -> bytes | None:
    """None if it would be too large for one object."""
    table, meta = entry.stored(texts)
    table[f"files/{CONTENT}"] = contents
    for name, (keys, positions) in zip(_LOOKUPS, lookups, strict=True):
        table |= {f"{name}/keys": keys, f"{name}/positions": positions}
    size = sum(
        each.values.nbytes + each.bounds.nbytes if isinstance(each, Ragged) else each.nbytes for each in table.values()
    )
    return bundle.pack(table, meta, spare=SPARE) if size * (1 + SPARE) <= _MOST_BYTES else None


def is_for_mapping(packed: Bundle) -> bool:
    return f"{_LOOKUPS[0]}/keys" in packed.names


@dataclass(frozen=True)
class Stored:
    """A mapped checkpoint. `entry` has all but the files and the contents."""

    entry: Entry
    files: dict[str, Buffer]
    file_count: int
    contents: dict[str, Buffer]
    content_count: int
    paths: Paths
    lookups: list[Lookup]

    @classmethod
    def of(cls, file: MappedFile, texts: Texts) -> Self:
        """`texts` must be new, so that it numbers the texts as the columns do."""
        packed = file.bundle

        def buffer(name: str) -> Buffer:
            stored = packed.checked(name)
            return MappedBuffer(stored, partial(file.private, name, stored.dtype))

        def table(part: str) -> dict[str, Buffer]:
            return {name.removeprefix(part): buffer(name) for name in packed.names if name.startswith(part)}

        files, count = table("files/"), len(packed.checked("files/id"))
        return cls(
            entry=Entry.unpack(packed, texts, ["findings"]),
            paths=Paths(files.pop("path"), buffer("files/path" + bundle.BOUNDS), count),
            files=files,
            file_count=count,
            contents=table("contents/"),
            content_count=len(packed.checked("contents/hash")),
            lookups=[
                Lookup((packed.checked(f"{name}/keys"), packed.checked(f"{name}/positions"))) for name in _LOOKUPS
            ],
        )
