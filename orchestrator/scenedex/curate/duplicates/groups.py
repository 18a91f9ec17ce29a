"""What `duplicates` answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

from scenedex.curate.duplicates.files import File
from scenedex.query.listing import ImageInfo
from scenedex_workers.duplicates.records import Verdict

KINDS = ("identical", "copy", "edited", "similar")  # Strongest first.
REDUNDANT = ("identical", "copy")  # Nothing is lost if a member of these kinds goes unseen.
_image_values = attrgetter(*(field.name for field in fields(ImageInfo)))


@dataclass(slots=True, unsafe_hash=True)
class Member(ImageInfo):
    """An image of a group.

    `kind` is its relation to the keeper, or `keeper`. `reason` says why it has that kind, or why it is kept.
    `decision` is `keep` or `drop` if a person has made one. `same_file_as` is the id of an earlier member
    of which it is a hard link. `reclaimable` is the bytes that are freed if it goes.
    """

    kind: str
    reason: str
    decision: str | None
    same_file_as: str | None
    reclaimable: int


@dataclass(frozen=True)
class DuplicateGroup:
    """The first image is the keeper, and each other was compared with it. `kind` is the weakest member's.

    With `query`, the images are those of the collection that match that outside image. Each one's `kind` is
    the outside image's relation to it, and the group's is the strongest.
    `labels` are the members' distinct labels, and `conflict` says that there are several.
    """

    kind: str
    images: list[Member]
    reclaimable: int
    labels: list[str]
    conflict: bool
    query: str | None = None


@dataclass(slots=True)
class Related:
    file: File
    kind: str
    reason: str


def relation(verdict: Verdict, first: str, second: str) -> tuple[str, str]:
    """The second picture's kind beside the first, and the reason with these names. A copy with more is `edited`."""
    if verdict.kind == "copy" and not verdict.first_covers:
        return "edited", f"{second} has detail or metadata that {first} lacks"
    return verdict.kind, verdict.reason(first, second)


def group_of(keeper: Related | None, others: list[Related], query: str | None = None) -> DuplicateGroup:
    """The keeper and its members, strongest first, or without one the matches of an outside image."""
    others = sorted(others, key=lambda each: (KINDS.index(each.kind), each.file.image.path))
    related = [keeper, *others] if keeper else others
    going = {id(each) for each in others if keeper and _can_go(each.kind, each.file.decision)}
    names = Counter(each.file.inode for each in others if id(each) in going)
    first_names: dict[tuple[int, int], str] = {}
    members = []
    for each in related:
        file = each.file
        same_file_as = first_names.get(file.inode) if file.inode else None
        # Bytes are freed when the last name of a file goes. None are in an archive or in S3, where nothing is moved.
        frees = id(each) in going and not same_file_as and names[file.inode] == file.links
        details = each.kind, each.reason, file.decision, same_file_as, file.image.size if frees else 0
        members.append(Member(*(_image_values(file.image) + details)))
        if file.inode:
            first_names.setdefault(file.inode, file.image.id)
    labels = sorted({member.label for member in members if member.label})
    kind = others[-1 if keeper else 0].kind
    return DuplicateGroup(kind, members, sum(member.reclaimable for member in members), labels, len(labels) > 1, query)


def spare_paths(groups: Sequence[DuplicateGroup]) -> Iterator[str]:
    """The files that can all go unseen: members, or outside images. None is one that another relies on."""
    matched = {image.path for group in groups if group.query for image in group.images}
    for group in groups:
        if not group.query:
            keeper, *others = group.images
            for image in others:
                keeps_label = image.label in (None, keeper.label) or image.decision == "drop"
                if keeps_label and _can_go(image.kind, image.decision):
                    yield image.path
        elif group.kind in REDUNDANT and group.query not in matched:
            yield group.query


def _can_go(kind: str, decision: str | None) -> bool:
    return decision == "drop" or (kind in REDUNDANT and decision != "keep")
