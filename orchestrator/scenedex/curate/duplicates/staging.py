"""Putting files into the store for a while, for workers that cannot read them where they are."""

from dataclasses import replace
from typing import Self

from scenedex.dispatch.scratch import discard
from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.objects import Objects
from scenedex_workers.duplicates.records import Picture

ROUND_BYTES = 2**30  # About the most that is staged at once.
_OBJECT_BYTES = 32 * 2**20


class Staging:
    """Use it in a `with` block, whose end deletes what it has written."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._pictures: dict[int, Picture] = {}
        self._held: list[tuple[Picture, bytes]] = []
        self._held_bytes = 0
        self._keys: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        discard(self._objects, self._keys)

    def add(self, picture: Picture, data: bytes) -> None:
        self._held.append((picture, data))
        self._held_bytes += len(data)
        if self._held_bytes > _OBJECT_BYTES:
            self._write()

    def pictures(self) -> dict[int, Picture]:
        """All that were added, by content hash, as workers can reach them."""
        if self._held:
            self._write()
        return self._pictures

    def _write(self) -> None:
        key = self._objects.write("tmp", {"files": Ragged.of_bytes([data for _, data in self._held])}).key
        self._keys.append(key)
        for row, (picture, _) in enumerate(self._held):
            self._pictures[picture.hash] = replace(picture, file=replace(picture.file, staged=row), staged=key)
        self._held, self._held_bytes = [], 0
