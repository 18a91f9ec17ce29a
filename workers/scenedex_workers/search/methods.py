"""The search methods. Importing this loads no array code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from scenedex_workers.arrays import Array
    from scenedex_workers.search.segments import Segment


@dataclass(frozen=True, kw_only=True)
class Method:
    compares: Literal["vector", "points"]  # Words and feedback need a vector, and only vectors are ranked again.
    scorer: Callable[[Segment], Callable[[Array, int, Array | None], tuple[Array, Array]]]
    bounded: bool = True  # Scores are at most 1, which the query's own content gets.


METHODS = {
    "descriptor": Method(compares="vector", scorer=lambda segment: segment.by_cosine),
    "corners": Method(compares="points", scorer=lambda segment: segment.by_corners),
    "corner-pairs": Method(compares="points", scorer=lambda segment: segment.by_pairs, bounded=False),
}
COPIES = "copies"  # It ranks nothing, and gives only the matches that it has verified.
