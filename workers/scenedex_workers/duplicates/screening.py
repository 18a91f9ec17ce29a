"""Keeping copies and junk out of a sample, by looking at the thumbnail of each image that is offered."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.duplicates.index import rough_warp
from scenedex_workers.duplicates.judging import judge
from scenedex_workers.duplicates.pictures import Loaded
from scenedex_workers.media.thumbnails import gray_of
from scenedex_workers.vision.emptiness import is_empty

# Cosines between search vectors, from six edits of 40 photos each of Corel-1k and 15-scene.
_SAME = 0.98  # From here on two pictures are taken for one unseen. Only copies came this near.
_UNLIKE = 0.4  # Below this they are not compared. The furthest copy had 0.47.
_COMPARED = 3  # The nearest pictures that one is compared with.
_LOADED = 512  # Thumbnails that are kept decoded.


class Screen:
    """Takes rows of `vectors`, but no copy or edit of one that is taken or `labelled`.

    Other shots of such a picture, and then empty and `flawed` pictures, are put off until `fill`.
    `thumbnail` gives a row's JPEG.
    """

    def __init__(self, vectors: Array, thumbnail: Callable[[int], bytes], *, labelled: Array, flawed: Array) -> None:
        self.taken: list[int] = []
        self._vectors, self._known, self._flawed = vectors, labelled.copy(), flawed
        self._load = lru_cache(_LOADED)(lambda row: _loaded(thumbnail(row)))
        self._similar: list[int] = []
        self._junk: list[int] = []

    def take(self, row: int) -> bool:
        if self._flawed[row] or is_empty(self._load(row).gray):
            self._junk.append(row)
        elif not (kind := self._relation(row)):
            self._add(row)
        elif kind == "similar":
            self._similar.append(row)
        return bool(self._known[row])

    def fill(self, count: int) -> None:
        """Take what was put off, until `count` are taken."""
        for row in self._similar + self._junk:
            if len(self.taken) < count and self._relation(row) in ("", "similar"):
                self._add(row)

    def _add(self, row: int) -> None:
        self.taken.append(row)
        self._known[row] = True

    def _relation(self, row: int) -> str:
        """The closest kind of verdict between this picture and those that are known."""
        cosines = np.where(self._known, self._vectors @ self._vectors[row], -1)
        if cosines.max() >= _SAME:
            return "copy"
        near, closest = np.flatnonzero(cosines >= _UNLIKE), ""
        for other in near[np.argsort(-cosines[near], kind="stable")[:_COMPARED]].tolist():
            first, second = self._load(row), self._load(other)
            rough = rough_warp(first.gray, second.gray)
            if rough is not None and (kind := judge(first, second, rough)[0].kind):
                if kind != "similar":
                    return kind
                closest = kind
        return closest


def _loaded(thumbnail: bytes) -> Loaded:
    """A picture whose file is never read: a copy and an edit are both left out."""
    gray = gray_of(thumbnail)
    return Loaded(thumbnail, gray, gray, None, lambda: None)
