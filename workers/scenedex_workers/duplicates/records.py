"""What is asked and answered about two pictures. Importing this loads no image code."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array
from scenedex_workers.media.reading import Item

# The kinds of derived table. A version must rise whenever the content would differ.
CORNER_INDEX = "corner-index@1"
VERDICTS = "verdicts@1"

CONVINCING = 0.2  # The least preference that counts before names and dates do.


@dataclass(frozen=True)
class Picture:
    """A content, its capture time, and one of its files, which may be `staged` in that object.

    An outside picture has no `shard`.
    """

    hash: int
    file: Item
    shard: int = 0
    slot: int = 0
    taken: str | None = None
    staged: str | None = None


def pictures_at(catalog: Catalog, positions: Array) -> list[Picture]:
    rows = catalog.records(positions, "hash", "size", "stamp", "shard", "slot").tolist()
    times = np.datetime_as_string(catalog.attribute("taken", positions)).tolist()
    return [
        Picture(content, Item(path, size, stamp), shard, slot, None if taken == "NaT" else taken)
        for (content, size, stamp, shard, slot), path, taken in zip(rows, catalog.paths(positions), times, strict=True)
    ]


# A proposed pair whose frames merely overlap. At most it is `similar`, so it is judged only when that matters.
OVERLAP = np.dtype([("ours", "<u8"), ("theirs", "<u8"), ("score", "<f4"), ("warp", "<f4", 6)])


@dataclass(frozen=True)
class Pair:
    """Two content hashes, and the six numbers of a rough warp from the first to the second, if one is known."""

    first: int
    second: int
    warp: tuple[float, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """What two pictures are to each other.

    `kind` is `copy`, `edited`, `similar`, or empty if they are unrelated. `difference` says why it is not `copy`,
    with "one" for the picture that is not the original, or else whether the copy is mirrored or turned.
    `preference`, from -1 to 1, is positive if the first is the original, and `why` says that of the preferred one.
    A copy `covers` the other if that one can go unseen: it has all its detail, depth, capture time and extras.
    Pictures with the `same_frame` are compared by their files. Without those, the verdict is `unconfirmed`.
    """

    kind: str = ""
    difference: str = ""
    preference: float = 0.0
    why: str = ""
    first_covers: bool = False
    second_covers: bool = False
    same_frame: bool = False
    unconfirmed: bool = False

    def reason(self, first: str, second: str) -> str:
        """The difference in words, with these names for the two pictures."""
        if self.kind == "copy":
            return f"{second} shows nothing more" + (f", and is {self.difference}" if self.difference else "")
        if self.difference.startswith("one ") and abs(self.preference) >= CONVINCING:
            return (second if self.preference > 0 else first) + self.difference.removeprefix("one")
        return self.difference

    def reversed(self) -> Verdict:
        return replace(
            self, preference=0 - self.preference, first_covers=self.second_covers, second_covers=self.first_covers
        )
