"""What passes a filter, worked out once for a snapshot."""

import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_workers.arrays import Array

_FILTERS_KEPT = 4  # For each snapshot. One takes up to 10 bytes for each image.


class Passing:
    """A mask over a snapshot's files, and what each index has made of it."""

    def __init__(self, mask: Array) -> None:
        self.mask, self.count = mask, int(np.count_nonzero(mask))
        self._made: dict[object, Any] = {}

    def once[Value](self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        made: Value = self._made[key]
        return made

    def holds(self, catalog: Catalog, contents: Array) -> Array:
        """Whether an image that passes has each of these positions among the contents. Position -1 is not held."""
        return self.once("held", lambda: np.append(catalog.holds(self.mask), False)).take(contents)


_known: WeakKeyDictionary[Catalog, dict[Filter, Passing]] = WeakKeyDictionary()
_keeping = threading.Lock()


def passing_of(catalog: Catalog, filter: Filter) -> Passing:
    """What passes. The filters that were used last are kept. One with a label that no image has is refused."""
    known = _known.setdefault(catalog, {})
    passing = known.get(filter) or Passing(filter.mask(catalog))
    with _keeping:
        known.pop(filter, None)
        known[filter] = passing
        if len(known) > _FILTERS_KEPT:
            del known[next(iter(known))]
    if not passing.count:
        filter.check_label(catalog)
    return passing
