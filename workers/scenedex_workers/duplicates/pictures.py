"""A picture's thumbnail and file, as a worker reaches them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2

from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format import shards
from scenedex_storage.format.objects import Objects
from scenedex_workers.arrays import Array
from scenedex_workers.duplicates.records import Picture
from scenedex_workers.extract.measures import measure
from scenedex_workers.media import thumbnails
from scenedex_workers.media.decoding import decode_named
from scenedex_workers.vision.resizing import SIDE, fit_within

_QUERY_SIDE = 2 * SIDE  # Pixels. A picture that fills half of a screenshot is then as large as its thumbnail.


@dataclass(frozen=True)
class Loaded:
    """`gray` is the thumbnail's pixels, and `sharpest` the largest grey image at hand.

    `file` gives the file's bytes, or None if they are out of reach.
    """

    thumbnail: bytes
    gray: Array
    sharpest: Array
    taken: str | None
    file: Callable[[], bytes | None]
    size: tuple[int, int] = (0, 0)  # The upright width and height of an outside picture.

    @classmethod
    def of(cls, objects: Objects, picture: Picture) -> Self:
        file = partial(_bytes_of, objects, picture)
        if not picture.shard:
            return cls.outside(file() or b"", picture.file.path)
        thumbnail = shards.thumbnail(objects, picture.shard, picture.slot)
        gray = thumbnails.gray_of(thumbnail)
        return cls(thumbnail, gray, gray, picture.taken, file)

    @classmethod
    def outside(cls, data: bytes, name: str) -> Self:
        decoded = decode_named(data, name)
        gray, small = cv2.cvtColor(decoded.rgb, cv2.COLOR_RGB2GRAY), fit_within(decoded.rgb, SIDE)
        sharpest = fit_within(gray, min(max(gray.shape), _QUERY_SIDE))
        taken = measure(decoded)["taken"]
        size = decoded.width, decoded.height
        small_gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        return cls(thumbnails.encode(small), small_gray, sharpest, str(taken) if taken else None, lambda: data, size)


def _bytes_of(objects: Objects, picture: Picture) -> bytes | None:
    if picture.staged and picture.file.staged is not None:
        return objects.open(picture.staged).row_bytes("files", picture.file.staged)
    with suppress(ScenedexError):  # This worker's keys or network. The orchestrator can still stage the file.
        data = picture.file.read()
        return data if data and content_hash(data)[0] == picture.hash else None
    return None
