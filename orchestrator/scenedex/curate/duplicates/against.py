"""`duplicates --against`: which outside images the collection holds. Nothing is stored of them."""

from collections import defaultdict
from collections.abc import Iterator

from scenedex.curate.duplicates.comparing import Comparer
from scenedex.curate.duplicates.files import Files
from scenedex.curate.duplicates.groups import REDUNDANT, DuplicateGroup, Related, group_of, relation
from scenedex.curate.duplicates.staging import ROUND_BYTES, Staging
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.ingest.sources.found import Unreadable
from scenedex.progress import Watcher
from scenedex.query.subjects import Image, subjects
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.duplicates.records import Pair, Picture
from scenedex_workers.media.reading import Item
from scenedex_workers.search.results import Subject

_ROUND = 8192  # The most images that are staged at once.
_INSIDE = (
    "some of the outside images are in the collection, so two may each match the other; "
    "delete none on this answer, and use `duplicates --move-to` instead"
)


def match_outside(
    images: list[Image], comparer: Comparer, verdicts: Verdicts, files: Files, watcher: Watcher, *, similar: bool
) -> list[DuplicateGroup]:
    groups: list[DuplicateGroup] = []
    listed, read, errors = subjects(images, by_link=True), 0, list[str]()
    while True:
        with Staging(comparer.objects) as staging:
            if not (names := _stage(listed, staging, watcher, errors)):
                break
            proposed = comparer.propose_outside(list(staging.pictures().values()), similar=similar)
            matches = _matches(proposed.pairs, staging.pictures(), comparer, verdicts, similar)
        errors += proposed.unreadable
        read += len({content for _, content in names}) - len(proposed.unreadable)
        files.check({*(content for _, content in names), *(each for found in matches.values() for each in found)})
        for name, content in names:
            related = _related(files, content, "identical", "the outside image has the same bytes")
            for other in matches[content]:
                verdict = verdicts.between(other, content)
                assert verdict
                related += _related(files, other, *relation(verdict, "this", "the outside image"))
            if any(each.file.image.path == name for each in related):
                watcher.tell(_INSIDE)
            if related := [each for each in related if each.file.image.path != name]:
                groups.append(group_of(None, related, name))
    if errors and not read:
        raise UnreadableImageError(errors[0])
    for error in errors:
        watcher.tell(error)
    return groups


def _related(files: Files, content: int, kind: str, reason: str) -> list[Related]:
    """A file that is gone still shows a leak, but is no reason to delete the outside one."""
    weaker = "edited" if kind in REDUNDANT else kind
    gone = [
        Related(file, weaker, f"{reason}; this file is missing or has changed") for file in files.gone.get(content, ())
    ]
    return [Related(file, kind, reason) for file in files[content]] + gone


def _stage(
    listed: Iterator[Subject | Unreadable], staging: Staging, watcher: Watcher, errors: list[str]
) -> list[tuple[str, int]]:
    """Stage the next round of images, and give their names and content hashes."""
    names, size = [], 0
    for subject in listed:
        watcher.check()
        if isinstance(subject, Unreadable):
            errors.append(f"{subject.path}: {subject.cause}")
        elif subject.data is None:
            errors.append(f"{subject.name}: name the archive, and not one of its members")
        else:
            content = content_hash(subject.data)[0]
            staging.add(Picture(content, Item(subject.name, len(subject.data), 0)), subject.data)
            names.append((subject.name, content))
            size += len(subject.data)
        if size > ROUND_BYTES or len(names) == _ROUND:
            break
    return names


def _matches(
    pairs: list[Pair], outside: dict[int, Picture], comparer: Comparer, verdicts: Verdicts, similar: bool
) -> dict[int, list[int]]:
    """For each outside content, the stored ones that it is a duplicate of."""
    comparer.judge([pair for pair in pairs if not verdicts.has(pair.first, pair.second)], outside)
    judged = [(pair, verdicts.between(pair.first, pair.second)) for pair in pairs]
    comparer.confirm([pair for pair, verdict in judged if verdict and verdict.unconfirmed], outside)
    matches = defaultdict(list)
    for pair in pairs:
        verdict = verdicts.between(pair.first, pair.second)
        if verdict and verdict.kind and (similar or verdict.kind != "similar"):
            matches[pair.first].append(pair.second)
    return matches
