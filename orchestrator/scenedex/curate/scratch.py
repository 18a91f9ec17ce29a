"""Objects that carry a task's input or its result, and are deleted after use."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.objects import Objects, Ref
from scenedex_storage.stores.retry import retry_for


@contextmanager
def scratch(objects: Objects, ref: Ref) -> Iterator[str]:
    """The object's key. If it cannot be deleted afterwards, `compact` will do that."""
    try:
        yield ref.key
    finally:
        with suppress(ScenedexError), retry_for(0):
            objects.store.delete(ref.key)
