"""The query tasks."""

from collections.abc import Callable

from scenedex_storage.catalog.log import Log, log_of
from scenedex_storage.errors import DamagedCopyError
from scenedex_storage.format.objects import Objects
from scenedex_workers.search.methods import COPIES
from scenedex_workers.search.results import Classification, CornerMatch, SearchResult
from scenedex_workers.search.searcher import Searcher
from scenedex_workers.tasks import messages

_LOGS_KEPT = 8
_followed: dict[Objects, Log] = {}  # Keeps the catalogs of the collections that were asked about in memory.


def search(request: messages.Search, objects: Objects) -> SearchResult:
    subject, options = request.subject, request.options
    if options.method == COPIES:
        from scenedex_workers.search.copies import find_copies

        whole = request.needs_whole_index
        return _with_log(objects, lambda log: find_copies(objects, log.catalog, subject, options, whole=whole))
    return _answer(objects, lambda searcher: searcher.search(subject, options))


def classify(request: messages.Classify, objects: Objects) -> Classification:
    return _answer(objects, lambda searcher: searcher.classify(request.subject, request.top))


def match_corners(request: messages.MatchCorners, objects: Objects) -> CornerMatch:
    return _answer(objects, lambda searcher: searcher.match_corners(request.subject, request.image))


def _answer[Reply](objects: Objects, ask: Callable[[Searcher], Reply]) -> Reply:
    return _with_log(objects, lambda log: ask(Searcher(objects, log.catalog)))


def _with_log[Reply](objects: Objects, read: Callable[[Log], Reply]) -> Reply:
    try:
        return _followed_read(objects, read)
    except DamagedCopyError:
        return _followed_read(objects, read)


def _followed_read[Reply](objects: Objects, read: Callable[[Log], Reply]) -> Reply:
    log = _followed[objects] = log_of(objects)
    if len(_followed) > _LOGS_KEPT:
        _followed.pop(next(iter(_followed)), None)
    return log.retrying(lambda: read(log))
