"""The one record that carries a search from any interface to the index. Importing this loads no array code."""

from dataclasses import dataclass, field
from typing import Annotated

from scenedex_storage.catalog.filter import Filter
from scenedex_storage.options import Option, check
from scenedex_workers import limits
from scenedex_workers.search.methods import COPIES, METHODS

_METHODS = (*METHODS, COPIES)
_Liked = Annotated[
    list[str], Option("More like this image of the collection.", "ID_OR_PATH", flag="--like", longest=100)
]
_Disliked = Annotated[
    list[str], Option("Less like this image of the collection.", "ID_OR_PATH", flag="--unlike", longest=100)
]


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    k: Annotated[int, Option("Matches for each query.", flag="-k", least=1, most=limits.RESULTS)] = 10
    method: Annotated[str, Option(f"One of {', '.join(_METHODS)}.", choices=_METHODS)] = "descriptor"
    liked: _Liked = field(default_factory=list)
    disliked: _Disliked = field(default_factory=list)
    filter: Filter = field(default_factory=Filter)

    def __post_init__(self) -> None:
        check(self)
