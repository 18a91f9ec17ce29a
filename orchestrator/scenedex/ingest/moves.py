"""Telling files that have moved from copies whose originals are on a disk that is unplugged."""

import os
import shlex
import stat
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from scenedex.ingest.comparing import are_one_picture
from scenedex.ingest.decisions import hand_on_decisions
from scenedex.ingest.inherit import handed_on
from scenedex.ingest.sources.listing import archive_of
from scenedex.progress import Watcher
from scenedex_storage.catalog.edits import FILE_LABEL, columns, commit_counted
from scenedex_storage.catalog.entry import Entry, image_ids
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.columns import Array
from scenedex_workers.media import reading

_FOLDERS_NAMED = 3
_SAMPLE = 100  # Files that vote on where a folder went.


class Moves:
    """The images that this ingest's listing lacks, and has under another path.

    A file has moved if it is gone when its content arrives elsewhere. If its folder is gone too, at least
    half of that folder's images must have turned up. `arrived` is what the ingest has found new.
    """

    def __init__(self, log: Log, arrived: Array, was_listed: Callable[[Array], Array]) -> None:
        self._log, self._catalog, self._arrived, self._gone = log, log.catalog, arrived, _Gone()
        self._moved: list[int] = []
        self._edited: list[Array] = []  # Pairs of old and new positions.
        self._folders: list[str] = []
        catalog = self._catalog
        images, hashes = catalog.positions(), catalog.attribute("hash")
        listed = was_listed(catalog.attribute("id", images))
        others = images[~listed]
        twins = others[np.isin(hashes[others], hashes[images[listed]])] if len(others) else others
        # A file that was ever seen along with its twin is a copy of it, and has not moved.
        fresh = np.isin(hashes[twins], hashes[arrived]) | catalog.attribute("missing", twins)
        self._is_fresh = dict(zip(twins.tolist(), fresh.tolist(), strict=True))
        folders = set()
        for position, path in zip(twins.tolist(), catalog.paths(twins), strict=True):
            if folder := self._gone.folder_of(path):
                folders.add(folder)
            elif self._is_fresh[position] and self._gone.is_gone(path):
                self._moved.append(position)
        by_folder: dict[str | None, list[int]] = defaultdict(list)
        inside = catalog.under(others, list(folders))
        for position, path in zip(inside.tolist(), catalog.paths(inside), strict=True):
            by_folder[self._gone.folder_of(path)].append(position)
        for folder in sorted(folders):
            self._judge(folder, by_folder[folder])

    @property
    def positions(self) -> Array:
        return np.array(self._moved, np.int64)

    def hand_on_labels(self) -> None:
        """Give moved files their decisions, and those that changed while their folder moved their labels."""
        hand_on_decisions(self._log, self._arrived, self.positions, self._gone.is_gone)
        old, new = np.array(self._edited, np.int64).reshape(-1, 2).T

        def edit(catalog: Catalog) -> tuple[int, Entry]:
            before, rows = catalog.rows_at(old), catalog.rows_at(new)
            unlabelled = rows["given"] == 0
            rows[list(FILE_LABEL)][unlabelled] = before[list(FILE_LABEL)][unlabelled]
            heirs = catalog.attribute("label_version", old) > catalog.attribute("label_version", new)
            contents = catalog.contents.merged([handed_on(catalog, before["hash"][heirs], rows["hash"][heirs])])
            return len(rows), Entry(files=columns(rows, *FILE_LABEL), contents=contents)

        if len(old):
            commit_counted(self._log, edit)

    def tell_of_leftovers(self, watcher: Watcher) -> None:
        catalog = self._log.catalog
        for folder in self._folders[:_FOLDERS_NAMED]:
            if left := len(catalog.under(catalog.present(), [folder])):
                watcher.tell(
                    f"{folder} seems to have moved, and the collection still lists {left:,} of its files; "
                    + _remove(folder)
                )

    def _judge(self, folder: str, images: list[int]) -> None:
        """Decide whether a folder that is gone has moved."""
        found = [position for position in images if position in self._is_fresh]
        edited = self._edited_on_the_way(folder, found, [each for each in images if each not in self._is_fresh])
        if 2 * (len(found) + len(edited)) >= len(images):
            self._folders.append(folder)
            if any(self._is_fresh[position] for position in found):
                self._moved += found + [pair[0] for pair in edited]
                self._edited += edited

    def _edited_on_the_way(self, folder: str, found: list[int], others: list[int]) -> list[Array]:
        """Pairs of a file that did not turn up, and the same picture at its place in the folder's new home."""
        catalog = self._catalog
        if not others or not (homes := self._homes(folder, np.array(found))):
            return []
        [((old_home, new_home), _)] = homes.most_common(1)
        old = catalog.under(np.array(others), [old_home])
        new = catalog.find(image_ids([new_home + path[len(old_home) :] for path in catalog.paths(old)]))
        pairs = np.column_stack([old, new])[np.isin(new, self._arrived)]
        return [pair for pair in pairs if are_one_picture(self._log.objects, catalog, catalog.rows_at(pair))]

    def _homes(self, folder: str, found: Array) -> Counter[tuple[str, str]]:
        """For files that kept their names: the old and the new path without their common end."""
        catalog, homes = self._catalog, Counter[tuple[str, str]]()
        which, twins = catalog.with_content(catalog.attribute("hash", found[:_SAMPLE]))
        new = np.isin(twins, self._arrived)
        for before, after in zip(catalog.paths(found[which[new]]), catalog.paths(twins[new]), strict=True):
            if os.path.basename(before) == os.path.basename(after):
                while before != folder and os.path.basename(before) == os.path.basename(after):
                    before, after = os.path.dirname(before), os.path.dirname(after)
                homes[before, after] += 1
        return homes


def have_moved(catalog: Catalog, positions: Array, *, since: int) -> Array:
    """Whether each of these files is gone, and its content has been ingested elsewhere after entry `since`."""
    images = catalog.positions()
    later = catalog.attribute("hash", images[catalog.attribute("version", images) > since])
    moved = np.isin(catalog.attribute("hash", positions), later)
    gone = _Gone()
    moved[moved] = [bool(gone.folder_of(path)) or gone.is_gone(path) for path in catalog.paths(positions[moved])]
    return moved


def remedy_for(path: str) -> str:
    """The command that brings the collection up to date with one file that is missing or has changed."""
    gone = _Gone()
    if folder := gone.folder_of(path):
        return _remove(folder)
    if gone.is_gone(path):
        return _remove(path)
    if archive := archive_of(path):
        return f"run `scenedex ingest {shlex.quote(archive)} --prune`"
    return f"run `scenedex ingest {shlex.quote(path)}`"


def _remove(path: str) -> str:
    return f"if it is gone for good, run `scenedex remove {shlex.quote(path)}`"


class _Gone:
    """Tells what is gone from what cannot be reached. A link counts as gone, since it is listed where it leads."""

    def __init__(self) -> None:
        self._keys, self._top = cache(_keys_in), cache(self._topmost_gone)

    def folder_of(self, path: str) -> str | None:
        """The topmost folder or archive above a local path that is gone, or the empty folder that held it."""
        return None if path.startswith("s3://") else self._top(os.path.dirname(path))

    def is_gone(self, path: str) -> bool:
        path = archive_of(path) or path
        if not path.startswith("s3://"):
            return _is_gone(path)
        try:
            return reading.split_url(path)[1] not in self._keys(path.rpartition("/")[0])
        except ScenedexError:
            return False

    def _topmost_gone(self, folder: str) -> str | None:
        if archive_of(f"{folder}/member"):
            return None
        parts = folder.split("/")
        for above in ("/".join(parts[:end]) for end in range(2, len(parts) + 1)):
            if _is_gone(above):
                return above
        try:
            with os.scandir(folder) as entries:
                return None if next(entries, None) else folder  # So looks the mount point of an unplugged disk.
        except OSError:
            return None


def _is_gone(path: str) -> bool:
    try:
        return stat.S_ISLNK(os.lstat(path).st_mode)
    except FileNotFoundError, NotADirectoryError:
        return True
    except OSError:
        return False


def _keys_in(folder: str) -> set[str | None]:
    bucket, prefix = reading.split_url(f"{folder}/")
    return {found.object_name for found in bucket.list(prefix)}
