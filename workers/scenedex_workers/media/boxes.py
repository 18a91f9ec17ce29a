"""The boxes that HEIF and JPEG XL containers are made of (ISO/IEC 14496-12)."""

from collections.abc import Iterator


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The type and content of each box in a row of them."""
    view, start = memoryview(data), 0
    while start + 8 <= len(view):
        size, kind, header = int.from_bytes(view[start : start + 4]), bytes(view[start + 4 : start + 8]), 8
        if size == 1:
            size, header = int.from_bytes(view[start + 8 : start + 16]), 16
        size = max(size or len(view), header)
        yield kind, view[start + header : start + size]
        start += size


def first_boxes(data: bytes | memoryview) -> dict[bytes, memoryview]:
    """The content of the first box of each type."""
    found: dict[bytes, memoryview] = {}
    for kind, content in boxes(data):
        found.setdefault(kind, content)
    return found


def box(kind: bytes, *parts: bytes | memoryview) -> bytes:
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), kind, *parts])
