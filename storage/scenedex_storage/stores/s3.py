"""A store under a prefix of an S3 bucket."""

from collections.abc import Iterator

from scenedex_storage.errors import MissingObjectError
from scenedex_storage.stores.bucket import Bucket
from scenedex_storage.stores.protocol import StoredObject


class S3Store:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        name, _, self._prefix = f"{self.url}/".removeprefix("s3://").partition("/")
        self._bucket = Bucket(name, for_store=True)

    def create(self, key: str, data: bytes) -> bool:
        try:
            return self._bucket.create(self._prefix + key, data)
        except MissingObjectError:
            self._bucket.ensure()
            return self._bucket.create(self._prefix + key, data)

    def replace(self, key: str, data: bytes) -> None:
        self._bucket.replace(self._prefix + key, data)

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        try:
            return self._bucket.get(self._prefix + key, offset, length)
        except MissingObjectError:
            raise MissingObjectError.in_store(self.url, key) from None

    def path(self, key: str) -> None:
        return None

    def delete(self, key: str) -> None:
        self._bucket.delete(self._prefix + key)

    def list(self, folder: str, after: str = "") -> Iterator[StoredObject]:
        for found in self._bucket.list(f"{self._prefix}{folder}/", self._prefix + after if after else None):
            assert found.object_name and found.last_modified
            yield StoredObject(
                found.object_name.removeprefix(self._prefix), found.size or 0, found.last_modified.timestamp()
            )
