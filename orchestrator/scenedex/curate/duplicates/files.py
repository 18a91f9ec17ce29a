"""The files behind contents: which are still there, and which of identical ones is the best to keep."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.ingest.moves import remedy_for
from scenedex.ingest.sources.kinds import in_bin
from scenedex.ingest.sources.presence import Presence
from scenedex.progress import Watcher
from scenedex.query.listing import ImageInfo, infos
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array

_STEP = 4096
_COPY_NAME = re.compile(r"(^copy (\(\d+\) )?of |[ _-]copy( \d+)?\.\w+$|\(\d{1,2}\)\.\w+$)", re.IGNORECASE)
# Such a folder is ingested, since it may be a class of a data set. But it may as well be emptied one day.
_BIN_NAME = re.compile(r"/(trash|recycle ?bin|(recently |to )?deleted?( items)?)/", re.IGNORECASE)


@dataclass(slots=True)
class File:
    """`inode` is the same for hard links, of which the file has `links`. In an archive or in S3 it has none."""

    image: ImageInfo
    position: int
    decision: str | None
    inode: tuple[int, int] | None = None
    links: int = 0
    modified: float = math.inf

    def standing(self) -> tuple[bool, ...]:
        """What outranks any evidence from the picture. Lower is better, as in `STANDINGS`."""
        is_binned = in_bin(self.image.path) or bool(_BIN_NAME.search(self.image.path))
        return self.decision != "keep", self.decision == "drop", is_binned

    def merit(self) -> tuple[bool | float | str, ...]:
        """What decides when the pictures do not. Lower is better, as in `MERITS`."""
        path = self.image.path
        is_named_copy = bool(_COPY_NAME.search(path.rpartition("/")[2]))
        return is_named_copy, self.inode is None, self.modified, not self.image.label, len(path), path


# Why a file is kept, for each place in which it first differs from another.
STANDINGS = ("a person chose it", "a person dropped the other", "the other is in a bin")
MERITS = (
    "the other is named as a copy",
    "the other is in an archive or in S3",
    "it is the oldest",
    "it has a label",
    "it has the shortest path",
    "its path comes first",
)


class Files:
    """The images that pass a filter and whose files are unchanged, by content hash. The best comes first."""

    def __init__(self, catalog: Catalog, passing: Array, watcher: Watcher) -> None:
        self.decisions = Decisions(catalog)
        self._catalog, self._passing, self._watcher = catalog, passing, watcher
        self._presence = Presence()
        self._known: dict[int, list[File]] = {}
        self.gone: dict[int, list[File]] = defaultdict(list)

    def __getitem__(self, content: int) -> list[File]:
        return self._known[content]

    def check(self, hashes: Iterable[int]) -> None:
        """Look for these contents' files, unless that has been done."""
        new = np.fromiter(set(hashes) - self._known.keys(), np.uint64)
        for start in range(0, len(new), _STEP):
            self._watcher.check()
            self._watcher.progress("Checking files", start, len(new))
            self._check(new[start : start + _STEP])

    def tell_of_gone(self) -> None:
        if paths := [file.image.path for files in self.gone.values() for file in files]:
            self._watcher.tell(
                f"duplicates whose files are missing or changed are left out: {len(paths):,}, "
                f"such as {min(paths)}; {remedy_for(min(paths))}"
            )

    def _check(self, hashes: Array) -> None:
        catalog = self._catalog
        positions = catalog.with_content(hashes)[1]
        positions = positions[self._passing[positions]]
        found: dict[int, list[File]] = {content: [] for content in hashes.tolist()}
        rests: dict[int, int] = {}  # The other half of each 128-bit hash, so that a collision passes for nothing.
        files = map(File, infos(catalog, positions), positions.tolist(), self.decisions.names(positions), strict=True)
        rows = catalog.records(positions, "stamp", "hash", "hash2").tolist()
        for file, (stamp, content, rest) in zip(files, rows, strict=True):
            path = file.image.path
            if rests.setdefault(content, rest) == rest and self._presence.holds(path, file.image.size, stamp, content):
                found[content].append(_with_status(file))
            else:
                self.gone[content].append(file)
        for each in found.values():
            if len(each) > 1:
                each.sort(key=lambda file: (file.standing(), file.merit()))
        self._known |= found


def _with_status(file: File) -> File:
    try:
        status = os.stat(file.image.path)
    except OSError:  # It is in an archive or in S3.
        return file
    file.inode, file.links, file.modified = (status.st_dev, status.st_ino), status.st_nlink, status.st_mtime
    return file
