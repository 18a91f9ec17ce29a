"""Where the rows of an index are among a catalog's contents."""

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array


class Contents:
    """Some content hashes. A content keeps its position in a log's later snapshots, so each is looked up once."""

    def __init__(self, hashes: Array) -> None:
        self._hashes = hashes
        self._known: tuple[object, int, Array] | None = None  # The log, how many contents it had, and the positions.

    def among(self, catalog: Catalog) -> Array:
        """The position of each, or -1."""
        known, count = self._known, len(catalog.contents)
        if known is None or known[0] is not catalog.texts:
            known = catalog.texts, 0, np.full(len(self._hashes), -1, np.int32)
        _, seen, positions = known
        if count < seen:
            return np.where(positions < count, positions, -1)
        if count > seen and len(lacking := np.flatnonzero(positions < 0)):
            positions = positions.copy()
            positions[lacking] = catalog.contents.find(self._hashes[lacking])
        self._known = catalog.texts, count, positions
        return positions
