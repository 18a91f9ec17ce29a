"""Which members of the groups are to be moved, where each goes, and why the others stay."""

import os
from collections.abc import Sequence
from functools import cache
from itertools import count

import numpy as np

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.destination import path_below
from scenedex.curate.duplicates.groups import REDUNDANT, DuplicateGroup, Member
from scenedex.curate.selection import positions_by_id
from scenedex.ingest.sources.kinds import in_bin
from scenedex.ingest.sources.listing import archive_of
from scenedex_storage.catalog.attributes import MOVE, Giver
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array, Table

HARD_LINK = "it is the same file as its keeper"
_OTHER_LABEL = "the labels in its group conflict; correct one, or drop it"
_OUT_OF_DATE = "it or its keeper changed in the collection meanwhile; run the command again"


class Plan:
    """`seen` is a snapshot from before the groups were found, and `catalog` the one that the journal is added to.

    `keepers` has the id of the keeper by that of each member to move, and `stays` the reason by that of each other.
    """

    def __init__(self, catalog: Catalog, seen: Catalog, groups: Sequence[DuplicateGroup], folder: str) -> None:
        self.keepers: dict[str, str] = {}
        self.stays: dict[str, str] = {}
        self._catalog, self._folder = catalog, folder
        ids = [image.id for group in groups for image in group.images]
        positions = positions_by_id(catalog, ids)
        fresh = catalog.are_images(positions) & (catalog.attribute("moving_in", positions) == 0)
        fresh &= _same_content(catalog, seen, positions)
        self._fresh = dict(zip(ids, fresh.tolist(), strict=True))
        awaited = catalog.attribute("moving_for", np.flatnonzero(catalog.attribute("moving_in")))
        self._awaited = {f"{each:016x}" for each in awaited.tolist()}  # The keepers of an unfinished move.
        self._decisions = dict(zip(ids, Decisions(catalog).names(positions), strict=True))
        self._labels = dict(zip(ids, catalog.labels_at(positions).tolist(), strict=True))
        self._personal = dict(zip(ids, (catalog.givers_at(positions) == Giver.PERSON).tolist(), strict=True))
        for group in groups:
            self._add(group.images[0], group.images[1:])

    def journal(self) -> Table:
        """The ids of the members to move, with the attributes of their moves."""
        catalog, disk_of, taken = self._catalog, cache(_mount_point), set[str]()
        positions = positions_by_id(catalog, list(self.keepers))
        numbers, disks = [], []
        for path in catalog.paths(positions):
            for number in count(1):
                target = path_below(self._folder, path, number)
                if target not in taken and not os.path.lexists(target):
                    break
            taken.add(target)
            numbers.append(number)
            disks.append(len(disk_of(os.path.dirname(path))))
        return {
            "id": catalog.attribute("id", positions),
            "moving_for": catalog.attribute("id", positions_by_id(catalog, list(self.keepers.values()))),
            "moving_hash": catalog.attribute("hash", positions),
            "moving_hash2": catalog.attribute("hash2", positions),
            "moving_number": np.array(numbers, MOVE["moving_number"]),
            "moving_disk": np.array(disks, MOVE["moving_disk"]),
        }

    def _add(self, keeper: Member, members: list[Member]) -> None:
        if self._labels[keeper.id] or self._personal[keeper.id]:  # A person may have cleared it.
            labels = {self._labels[keeper.id]}
        else:
            copies = (each for each in members if each.kind in REDUNDANT and self._decisions[each.id] != "drop")
            labels = {self._labels[each.id] for each in copies} - {0}
        for member in members:
            if reason := self._reason_to_stay(member, keeper, labels):
                self.stays[member.id] = reason
            else:
                self.keepers[member.id] = keeper.id

    def _reason_to_stay(self, member: Member, keeper: Member, labels: set[int]) -> str | None:
        """`labels` are those that the keeper has, or that its copies could pass to it."""
        decision, label = self._decisions[member.id], self._labels[member.id]
        if decision == "keep":
            return "it was chosen to be kept"
        if member.same_file_as == keeper.id:
            return HARD_LINK
        if member.kind not in REDUNDANT and decision != "drop":
            return f"it is {member.kind}, and not a copy; drop it to have it moved"
        if member.path.startswith("s3://"):
            return "it is in S3"
        if archive_of(member.path):
            return "it is in an archive"
        if in_bin(keeper.path):
            return "its keeper is in a bin"
        if not (self._fresh[member.id] and self._fresh[keeper.id]) or member.id in self._awaited:
            return _OUT_OF_DATE
        if label and labels != {label} and decision != "drop":
            return _OTHER_LABEL
        return None


def _same_content(catalog: Catalog, seen: Catalog, positions: Array) -> Array:
    earlier = seen.files.at("hash", np.where(positions < len(seen.files), positions, -1))
    return np.asarray(catalog.attribute("hash", positions) == earlier)


def _mount_point(folder: str) -> str:
    while not os.path.ismount(folder):
        folder = os.path.dirname(folder)
    return folder
