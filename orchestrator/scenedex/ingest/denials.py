"""Telling a few denied S3 objects, which fail alone, from a right to read that is missing."""

import re
from array import array
from collections import deque

import numpy as np

from scenedex.ingest.sources.found import Found, Listed, Unreadable
from scenedex.ingest.sources.listing import archive_of
from scenedex_storage.errors import RefusedError
from scenedex_storage.stores.retry import with_retries
from scenedex_workers.media import reading

_MANY = 20
_DENIED = re.compile(r"S3 refuses .* \((AccessDenied|KMS\.\w+)\);", re.DOTALL)


class Denials:
    """Runs are counted in the listing's order, so the images that an earlier ingest read still break them."""

    def __init__(self) -> None:
        self._listed, self._denied = array("q"), array("q")  # Hashes of paths.
        self._latest: deque[str] = deque(maxlen=_MANY)
        self._cause = ""

    def add_listed(self, listed: Listed) -> None:
        if isinstance(listed, Found | Unreadable) and listed.path.startswith("s3://"):
            self._listed.append(hash(listed.path))
            self._latest.append(listed.path)
            if isinstance(listed, Unreadable):
                self.add_failure(listed.path, listed.cause)

    def add_failure(self, path: str, cause: str) -> None:
        if _DENIED.search(cause):
            self._denied.append(hash(path))
            self._cause = self._cause or cause

    def check(self) -> None:
        """Raise if many objects were denied, either in a row or with the others now denied too."""
        if len(self._denied) >= _MANY and (self._longest_run() >= _MANY or self._another_is_denied()):
            raise RefusedError(
                f"{len(self._denied):,} images were denied, and any others are ingested: {self._cause}, "
                "and run the same command again, or leave them out with --exclude"
            )

    def _longest_run(self) -> int:
        others = np.flatnonzero(~np.isin(self._listed, self._denied))
        return int(np.diff(others, prepend=-1, append=len(self._listed)).max()) - 1

    def _another_is_denied(self) -> bool:
        """An unchanged image is not read, so it does not show whether it still can be."""
        path = next(path for path in reversed(self._latest) if hash(path) not in self._denied)
        bucket, key = reading.split_url(archive_of(path) or path)
        try:
            with_retries(lambda: bucket.get(key, 0, 1))
        except reading.FILE_ERRORS as error:
            return bool(_DENIED.search(str(error)))
        return False
