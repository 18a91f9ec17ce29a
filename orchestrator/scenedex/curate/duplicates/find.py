"""Finding identical files and copies of one picture."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import lru_cache
from itertools import islice

import numpy as np
from joblib import cpu_count

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.groups import DuplicateGroup, Member
from scenedex.ingest.moves import remedy_for
from scenedex.ingest.sources.found import Unreadable
from scenedex.ingest.sources.presence import Presence
from scenedex.model.fit import WAITING
from scenedex.model.index import distinct_contents
from scenedex.progress import Watcher
from scenedex.query.listing import ImageInfo, infos
from scenedex.query.subjects import Image, subjects
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import NotFoundError, UnreadableImageError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.families import FAMILIES
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning import lookalikes
from scenedex_workers.media.thumbnails import likeness_of
from scenedex_workers.search.results import Subject
from scenedex_workers.vision.copies import Likeness, are_copies

_SAMPLE = 5000
_ROWS = 20_000
_MUCH_SMALLER = 1.7
_SURE_ENOUGH = 0.7  # Pairs this alike are always judged. Of the others, the likeliest are:
_DOUBTFUL_PAIRS = 100_000
_STEP = 512
GIST = FAMILIES["gist"].name
_GIST = f"{GIST}/gist"


def _group(kind: str, images: list[ImageInfo], query: str | None = None) -> DuplicateGroup:
    members = []
    for image in images:
        own = "keeper" if image is images[0] and not query else "identical" if image.size == images[0].size else "copy"
        members.append(Member(*astuple(image), own, "", None, None, image.size * (own != "keeper")))
    labels = sorted({image.label for image in images if image.label})
    return DuplicateGroup(kind, members, sum(each.reclaimable for each in members), labels, len(labels) > 1, query)


def duplicates(
    workspace: Workspace, filter: Filter, against: list[Image] | None, *, similar: bool = False
) -> list[DuplicateGroup]:
    def find(log: Log) -> list[DuplicateGroup]:
        if not (passing := filter.mask(log.catalog)).any():
            return []
        finder = Finder(log, passing, workspace.watcher)
        groups = finder.groups() if against is None else finder.against(subjects(against))
        for image in (image for group in groups for image in group.images):
            [image.decision] = Decisions(log.catalog).names(np.array([log.catalog.position_of(image.id)]))
        return groups

    return workspace.read(find)


class Finder:
    """Compares the images of the mask `passing`. A "content" is one integer index for each distinct file hash."""

    def __init__(self, log: Log, passing: Array, watcher: Watcher) -> None:
        self._passing, images = passing, np.flatnonzero(passing)
        self._objects, self._catalog, self._watcher = log.objects, log.catalog, watcher
        rows = distinct_contents(self._catalog, [GIST, shards.THUMBNAIL], images)
        if lost := int(self._catalog.holds(images).sum()) - len(rows):
            cause = (
                WAITING if len(self._catalog.waiting()) else "they lack this release's features, so run `scenedex fit`"
            )
            if not len(rows):
                raise NotFoundError(f"no image can be compared; {cause}")
            watcher.tell(f"{lost:,} images are left out; {cause}")
        self._rows = rows[shards.by_shard(rows)]
        self._likeness = lru_cache(2048)(self._load_likeness)
        self._basis, self._signatures = self._sign()

    def groups(self) -> list[DuplicateGroup]:
        pairs, cosines = self._likely(self._signatures)
        pairs, first = np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)
        cosines = np.where(pairs[:, 0] == pairs[:, 1], 0, cosines[first])
        floor = np.sort(cosines[cosines < _SURE_ENOUGH])[-_DOUBTFUL_PAIRS:].min(initial=_SURE_ENOUGH)
        verdicts = self._judge(pairs[(cosines >= floor) & (cosines > 0)].tolist())
        copies: dict[int, set[int]] = defaultdict(set)
        for (one, other), verdict in verdicts.items():
            if verdict:
                copies[one].add(other)
                copies[other].add(one)
        which, positions = self._catalog.with_content(self._rows["hash"])
        repeated = np.flatnonzero(np.bincount(which[self._passing[positions]]) > 1)
        files = self._present({*copies, *repeated.tolist()})
        groups, free = [], set(files)
        for keeper in sorted(files, key=lambda content: self._merit(content, files, copies[content])):
            if keeper in free:
                self._progress("Grouping", len(files) - len(free), len(files))
                members = self._copies_of(keeper, copies, verdicts, free)
                images = [image for content in members for image in files[content]]
                if len(images) > 1:
                    groups.append(_group("copy" if len(members) > 1 else "identical", images))
        return sorted(groups, key=lambda group: group.images[0].path)

    def against(self, outside: Iterable[Subject | Unreadable]) -> list[DuplicateGroup]:
        groups, outside = [], iter(outside)
        nearest = lookalikes.Neighbours(self._signatures, _STEP)
        while some := list(islice(map(self._describe, outside), _STEP)):
            if not (readable := [each for each in some if each]):
                continue
            pairs, _ = nearest.of(lookalikes.signatures(np.vstack([each[2] for each in readable]), self._basis))
            for index, (name, content, _, likeness) in enumerate(readable):
                near = self._rows["hash"][
                    [other for other in pairs[pairs[:, 0] == index, 1] if are_copies(likeness, self._likeness(other))]
                ]
                same, similar = (
                    [image for image in self._files(hashes) if image.path != name]
                    for hashes in (content, near[near != content])
                )
                if same or similar:
                    groups.append(_group("identical" if same else "copy", same + similar, name))
        return groups

    def _describe(self, subject: Subject | Unreadable) -> tuple[str, Array, Array, Likeness] | None:
        try:
            if isinstance(subject, Unreadable):
                raise UnreadableImageError(f"{subject.path}: {subject.cause}")
            extraction = Extraction(Recipe(), [GIST, shards.THUMBNAIL])
            extraction.add_file(subject.data or b"", subject.name)
        except UnreadableImageError as error:
            self._watcher.tell(str(error))
            return None
        table, content = extraction.table(), np.array(content_hash(subject.data or b"")[:1], np.uint64)
        return subject.name, content, table[_GIST], likeness_of(table[shards.THUMBNAIL_COLUMN].values.tobytes())

    def _sign(self) -> tuple[Array, Array]:
        gist, done = np.empty((len(self._rows), 512), np.float16), 0
        for table in shards.stream(self._objects, shards.locate(self._rows), [GIST]):
            gist[done : done + len(table[_GIST])] = table[_GIST]
            done += len(table[_GIST])
            self._progress("Reading features", done, len(gist))
        basis = lookalikes.whitening(gist[self._rows["hash"].argsort()[:_SAMPLE]])
        return basis, np.vstack(
            [lookalikes.signatures(part, basis) for part in np.array_split(gist, len(gist) // _ROWS + 1)]
        )

    def _likely(self, queries: Array) -> tuple[Array, Array]:
        nearest = lookalikes.Neighbours(self._signatures, len(queries))
        pairs, cosines = [np.empty((0, 2), np.int64)], [np.empty(0)]
        for start in range(0, len(queries), _ROWS):
            self._progress("Finding lookalikes", start, len(queries))
            found, alike = nearest.of(queries[start : start + _ROWS])
            pairs.append(found + np.array([start, 0]))
            cosines.append(alike)
        return np.concatenate(pairs), np.concatenate(cosines)

    def _judge(self, pairs: list[list[int]]) -> dict[tuple[int, int], bool]:
        verdicts: dict[tuple[int, int], bool] = {}
        with ThreadPoolExecutor(min(cpu_count(), 4)) as threads:
            for start in range(0, len(pairs), _STEP):
                self._progress("Comparing pictures", start, len(pairs))
                some = [(one, other) for one, other in pairs[start : start + _STEP]]
                verdicts.update(zip(some, threads.map(self._are_copies, some), strict=True))
        return verdicts

    def _are_copies(self, pair: tuple[int, int]) -> bool:
        return are_copies(*map(self._likeness, sorted(pair, key=lambda content: self._rows["hash"][content])))

    def _copies_of(
        self, keeper: int, copies: dict[int, set[int]], verdicts: dict[tuple[int, int], bool], free: set[int]
    ) -> list[int]:
        """Take the keeper's copies out of `free`. A copy of a copy joins only if it also matches the keeper."""
        members, met = [keeper], {keeper}
        for member in members:
            for other in sorted((copies[member] & free) - met):
                met.add(other)
                hashes = self._rows["hash"]
                if any(Decisions(self._catalog).apart(int(hashes[other]), int(hashes[each])) for each in members):
                    continue
                pair = min(keeper, other), max(keeper, other)
                if verdicts[pair] if pair in verdicts else self._are_copies(pair):
                    members.append(other)
        free.difference_update(members)
        return members

    def _merit(self, content: int, files: dict[int, list[ImageInfo]], copies: set[int]) -> tuple[float | str, ...]:
        """Lowest for the best keeper: most pixels, in colour, not much more compressed, oldest, largest file."""
        image, others = files[content][0], [files[other][0] for other in copies if other in files]
        grey = bool(copies) and self._likeness(content).colourfulness < 2
        squeezed = any(other.size > _MUCH_SMALLER * image.size for other in others)
        modified = os.path.getmtime(image.path) if os.path.isfile(image.path) else math.inf
        return self._rank(image), -image.width * image.height, grey, squeezed, modified, -image.size, image.path

    def _present(self, contents: set[int]) -> dict[int, list[ImageInfo]]:
        """The files of each content that still exist unchanged."""
        presence, files, gone = Presence(), {}, []
        for done, content in enumerate(sorted(contents)):
            self._progress("Checking files", done, len(contents))
            found = self._files(self._rows["hash"][content : content + 1])
            positions = np.array([self._catalog.position_of(image.id) for image in found])
            known = self._catalog.records(positions, "stamp", "hash", "hash2").tolist()
            present = [
                image
                for image, (stamp, high, low) in zip(found, known, strict=True)
                if low == known[0][2] and presence.holds(image.path, image.size, stamp, high)
            ]
            gone += [image.path for image in found if image not in present]
            if present:
                files[content] = present
        if gone:
            self._watcher.tell(
                f"{len(gone):,} duplicates are left out because their files are missing or changed, "
                f"such as {gone[0]}; {remedy_for(gone[0])}"
            )
        return files

    def _files(self, hashes: Array) -> list[ImageInfo]:
        positions = self._catalog.with_content(hashes)[1]
        files = infos(self._catalog, positions[self._passing[positions]])
        return sorted(files, key=lambda image: (self._rank(image), len(image.path), image.path))

    def _rank(self, image: ImageInfo) -> int:
        return (1, 0, 2)[int(Decisions(self._catalog).of(np.array([self._catalog.position_of(image.id)]))[0])]

    def _load_likeness(self, content: int) -> Likeness:
        shard, slot = self._rows[["shard", "slot"]][content].item()
        return likeness_of(shards.thumbnail(self._objects, shard, slot))

    def _progress(self, stage: str, done: int, total: int) -> None:
        self._watcher.check()
        self._watcher.progress(stage, done, total)
