"""The items of a HEIC or AVIF file (ISO/IEC 23008-12): its picture, the tiles of that picture, and its thumbnails.

The libraries decode whole pictures only. To decode one tile, it is written into a file of its own.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.media.boxes import box, boxes, first_boxes
from scenedex_workers.media.formats import BLANK_SECTOR

_BRANDS = {b"hvc1": b"heic", b"av01": b"avif"}  # For each kind of coded picture, the kind of file.


@dataclass(frozen=True, kw_only=True)
class Item:
    """`properties` are the type and content of boxes, in the order in which they apply.

    `data` is shorter than the stated `length` if the file ends early.
    """

    kind: bytes
    data: bytes | memoryview
    length: int
    properties: tuple[tuple[bytes, bytes], ...]

    def having(self, *kinds: bytes) -> list[tuple[bytes, bytes]]:
        """Its properties of these types."""
        return [each for each in self.properties if each[0] in kinds]

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, before any crop or turn."""
        return struct.unpack_from(">II", self.having(b"ispe")[0][1], 4)


@dataclass(frozen=True, kw_only=True)
class Primary:
    """A file's main picture. Its `tiles` are in reading order, and there are none unless it is a grid."""

    item: Item
    tiles: list[Item]
    thumbnails: list[Item]


def read_primary(data: bytes) -> Primary | None:
    """None if the file is laid out in a way that is left to the library."""
    try:
        meta = first_boxes(first_boxes(data)[b"meta"][4:])
        kinds, properties = dict(_kinds(meta[b"iinf"])), dict(_properties(meta[b"iprp"]))
        contents = dict(_contents(meta[b"iloc"], sources=(memoryview(data), meta.get(b"idat", memoryview(b"")))))
        references = list(_references(meta[b"iref"])) if b"iref" in meta else []
        main = int.from_bytes(meta[b"pitm"][4:])

        def item(number: int) -> Item:
            content, length = contents[number]
            return Item(kind=kinds[number], data=content, length=length, properties=properties[number])

        tiles = [to for kind, source, to in references if (kind, source, kinds[main]) == (b"dimg", main, b"grid")]
        thumbnails = [source for kind, source, to in references if (kind, to) == (b"thmb", main)]
        return Primary(item=item(main), tiles=list(map(item, tiles)), thumbnails=list(map(item, thumbnails)))
    except LookupError:
        return None


def check_coded_data(primary: Primary) -> None:
    """Raise UnreadableImageError if the picture's data is cut short, blanked or out of step.

    The HEVC decoder itself paints over most damage without a word.
    """
    for item in primary.tiles or [primary.item]:
        if len(item.data) < item.length:
            raise UnreadableImageError("damaged image: the file is truncated")
        if item.kind == b"hvc1" and not _is_in_step(item):
            raise UnreadableImageError("damaged image: a part of its picture data is overwritten")


def file_of(item: Item) -> bytes:
    """A file with this one coded picture."""
    count, brand = len(item.properties), _BRANDS[item.kind]

    def head(offset: int) -> bytes:
        return box(b"ftyp", brand, bytes(4), b"mif1miaf", brand) + box(
            b"meta",
            bytes(4),
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", struct.pack(">IH", 0, 1)),
            box(b"iinf", struct.pack(">IH", 0, 1), box(b"infe", struct.pack(">B3xHH4sx", 2, 1, 0, item.kind))),
            box(b"iloc", struct.pack(">IBxHHHHII", 0, 0x44, 1, 1, 0, 1, offset, len(item.data))),
            box(
                b"iprp",
                box(b"ipco", *(box(*each) for each in item.properties)),
                box(b"ipma", struct.pack(">IIHB", 0, 1, 1, count), bytes(range(1, count + 1))),
            ),
        )

    return head(len(head(0)) + 8) + box(b"mdat", item.data)


def _is_in_step(item: Item) -> bool:
    """Whether the data is a row of HEVC units, each after its length, that ends with the item.

    No unit has three zeros in a row, and some writers pad with a few.
    """
    setup = dict(item.properties).get(b"hvcC", b"")
    width, start, data = setup[21] % 4 + 1 if len(setup) > 21 else 4, 0, bytes(item.data)
    while length := int.from_bytes(data[start : start + width]):
        start += width + length
    return 0 < start <= len(data) and not any(data[start:]) and BLANK_SECTOR not in data


class _Fields:
    """Reads the big-endian numbers of a box that starts with a version and flags."""

    def __init__(self, content: memoryview) -> None:
        self._content, self._start = content, 0
        self.version, self.flags = self.take(1), self.take(3)

    def take(self, width: int) -> int:
        start, self._start = self._start, self._start + width
        if self._start > len(self._content):
            raise IndexError("the box ends early")
        return int.from_bytes(self._content[start : self._start])


def _kinds(iinf: memoryview) -> Iterator[tuple[int, bytes]]:
    for _, entry in boxes(iinf[8 if iinf[0] else 6 :]):
        end = 8 if entry[0] > 2 else 6
        yield int.from_bytes(entry[4:end]), bytes(entry[end + 2 : end + 6])


def _properties(iprp: memoryview) -> Iterator[tuple[int, tuple[tuple[bytes, bytes], ...]]]:
    parts = first_boxes(iprp)
    listed, fields = [(kind, bytes(content)) for kind, content in boxes(parts[b"ipco"])], _Fields(parts[b"ipma"])
    width = 1 + fields.flags % 2
    for _ in range(fields.take(4)):
        number = fields.take(4 if fields.version else 2)
        places = [fields.take(width) % 2 ** (8 * width - 1) for _ in range(fields.take(1))]  # Less a flag.
        yield number, tuple(listed[place - 1] for place in places if place)


def _contents(iloc: memoryview, sources: tuple[memoryview, ...]) -> Iterator[tuple[int, tuple[memoryview, int]]]:
    """The bytes and stated length of each item that lies in one piece, in the file or in its `idat` box."""
    fields = _Fields(iloc)
    (offset_width, length_width), (base_width, index_width) = divmod(fields.take(1), 16), divmod(fields.take(1), 16)
    number_width = 4 if fields.version > 1 else 2
    for _ in range(fields.take(number_width)):
        number, method = fields.take(number_width), fields.take(2) % 16 if fields.version else 0
        other_file, base, pieces = fields.take(2), fields.take(base_width), fields.take(2)
        if pieces != 1 or other_file or method >= len(sources):
            fields.take(pieces * (offset_width + length_width + (index_width if fields.version else 0)))
            continue
        fields.take(index_width if fields.version else 0)
        start, length = base + fields.take(offset_width), fields.take(length_width)
        if length:
            yield number, (sources[method][start : start + length], length)


def _references(iref: memoryview) -> Iterator[tuple[bytes, int, int]]:
    """The type of each reference, the item that makes it, and the item that it points to."""
    width = 4 if iref[0] else 2
    for kind, entry in boxes(iref[4:]):
        source = int.from_bytes(entry[:width])
        for start in range(width + 2, len(entry), width):
            yield kind, source, int.from_bytes(entry[start : start + width])
