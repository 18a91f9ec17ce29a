"""What `duplicates` answers."""

from dataclasses import dataclass

from scenedex.query.listing import ImageInfo

KINDS = ("identical", "copy", "edited", "similar")  # Strongest first.
REDUNDANT = ("identical", "copy")  # Nothing is lost if a member of these kinds goes unseen.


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
