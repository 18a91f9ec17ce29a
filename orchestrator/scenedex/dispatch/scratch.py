"""Objects that carry a task's input or its result, and are deleted after use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.objects import Objects, Ref
from scenedex_storage.stores.retry import retry_for


@contextmanager
def scratch(objects: Objects, ref: Ref) -> Iterator[str]:
    """The object's key, until it is discarded."""
    try:
        yield ref.key
    finally:
        discard(objects, [ref.key])


def discard(objects: Objects, keys: Iterable[str]) -> None:
    """Delete objects that no entry names. What cannot be deleted now, `compact` will delete."""
    with suppress(ScenedexError), retry_for(0):
        for key in keys:
            objects.store.delete(key)
