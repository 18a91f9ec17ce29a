"""The query tasks."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from scenedex_storage.log import log_of
from scenedex_storage.objects import Objects
from scenedex_workers import messages
from scenedex_workers.searcher import Searcher

_Reply = TypeVar("_Reply")


def search(request: messages.Search, objects: Objects) -> messages.SearchResult:
    return _answer(objects, lambda searcher: searcher.search(request))


def classify(request: messages.Classify, objects: Objects) -> messages.Classification:
    return _answer(objects, lambda searcher: searcher.classify(request))


def match_corners(request: messages.MatchCorners, objects: Objects) -> messages.CornerMatch:
    return _answer(objects, lambda searcher: searcher.match_corners(request))


def _answer(objects: Objects, ask: Callable[[Searcher], _Reply]) -> _Reply:
    searcher = _searcher(objects)
    return log_of(objects).retrying(lambda: ask(searcher))


@lru_cache(maxsize=8)
def _searcher(objects: Objects) -> Searcher:
    return Searcher(log_of(objects))
