"""The stores that a worker process has open."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from scenedex_storage.errors import NotFoundError, WrongStoreError
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.opening import open_store
from scenedex_workers.tasks.messages import Query, Request


def objects_for(request: Request[Any]) -> Objects:
    """The collection that a request names.

    With a folder that it does not share, a worker would otherwise write shards to its own disk.
    """
    with suppress(NotFoundError):
        objects = _opened(request.store.url)
        # A query writes nothing, and the log notices if the store has been replaced.
        if (isinstance(request, Query) and objects.address == request.store) or objects.identify() == request.store.id:
            return objects
    raise WrongStoreError(
        f"a worker does not see this collection at {request.store.url}; "
        "every worker needs the same S3 store or shared folder"
    )


@lru_cache(maxsize=16)
def _opened(url: str) -> Objects:
    return Objects(open_store(url))
