"""The stores that a worker process has open."""

from functools import lru_cache
from typing import Any

from scenedex_storage import errors
from scenedex_storage.objects import Address, Objects
from scenedex_storage.store import open_store
from scenedex_workers.messages import Request


def objects_for(request: Request[Any]) -> Objects:
    return _opened(request.store)


@lru_cache(maxsize=16)
def _opened(address: Address) -> Objects:
    # With a folder that it does not share, a worker would otherwise write shards to its own disk.
    try:
        objects = Objects(open_store(address.url))
    except errors.NotFoundError:
        objects = None
    if objects is None or objects.address.id != address.id:
        raise errors.WrongStoreError(
            f"a worker does not see this collection at {address.url}; "
            "every worker needs the same S3 store or shared folder"
        )
    return objects
