"""`duplicates --against`: which outside images the collection holds. Nothing is stored of them."""

from collections import defaultdict
from collections.abc import Iterator

from scenedex.curate.duplicates.comparing import Comparer
from scenedex.curate.duplicates.files import Files
from scenedex.curate.duplicates.groups import DuplicateGroup, Related, group_of, relation
from scenedex.curate.duplicates.staging import ROUND_BYTES, Staging
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.ingest.sources.found import Unreadable
from scenedex.progress import Watcher
from scenedex.query.subjects import Image, subjects
from scenedex_storage.catalog.entry import content_hash
from scenedex_workers.duplicates.records import Picture
from scenedex_workers.media.reading import Item
from scenedex_workers.search.results import Subject

_ROUND = 8192  # The most images that are staged at once.


def match_outside(
    images: list[Image], comparer: Comparer, verdicts: Verdicts, files: Files, watcher: Watcher, *, similar: bool
) -> list[DuplicateGroup]:
    groups: list[DuplicateGroup] = []
    listed = subjects(images)
    while True:
        with Staging(comparer.objects) as staging:
            if not (names := _stage(listed, staging, watcher)):
                return groups
            matches = _matches(staging.pictures(), comparer, verdicts, watcher, similar)
        files.check({*(content for _, content in names), *(each for found in matches.values() for each in found)})
        for name, content in names:
            related = [Related(file, "identical", "it has the same bytes") for file in files[content]]
            for other in matches[content]:
                verdict = verdicts.between(other, content)
                assert verdict
                kind, reason = relation(verdict, "the outside image has more detail or metadata")
                related += (Related(file, kind, reason) for file in files[other])
            if related := [each for each in related if each.file.image.path != name]:
                groups.append(group_of(None, related, name))


def _stage(listed: Iterator[Subject | Unreadable], staging: Staging, watcher: Watcher) -> list[tuple[str, int]]:
    """Stage the next round of images, and give their names and content hashes."""
    names, size = [], 0
    for subject in listed:
        watcher.check()
        if isinstance(subject, Unreadable):
            watcher.tell(f"{subject.path}: {subject.cause}")
        elif subject.data is None:
            watcher.tell(f"{subject.name}: name the archive, and not one of its members")
        else:
            content = content_hash(subject.data)[0]
            staging.add(Picture(content, Item(subject.name, len(subject.data), 0)), subject.data)
            names.append((subject.name, content))
            size += len(subject.data)
        if size > ROUND_BYTES or len(names) == _ROUND:
            break
    return names


def _matches(
    outside: dict[int, Picture], comparer: Comparer, verdicts: Verdicts, watcher: Watcher, similar: bool
) -> dict[int, list[int]]:
    """For each outside content, the stored ones that it is a duplicate of."""
    proposed = comparer.propose_outside(list(outside.values()), similar=similar)
    for cause in proposed.unreadable:
        watcher.tell(cause)
    comparer.judge([pair for pair in proposed.pairs if not verdicts.has(pair.first, pair.second)], outside)
    judged = [(pair, verdicts.between(pair.first, pair.second)) for pair in proposed.pairs]
    comparer.confirm([pair for pair, verdict in judged if verdict and verdict.unconfirmed], outside)
    matches = defaultdict(list)
    for pair in proposed.pairs:
        verdict = verdicts.between(pair.first, pair.second)
        if verdict and verdict.kind and (similar or verdict.kind != "similar"):
            matches[pair.first].append(pair.second)
    return matches
