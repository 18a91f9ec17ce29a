"""A client for one S3 bucket, shared by the S3 store and by S3 sources."""

import io
from collections.abc import Callable, Iterator
from itertools import islice
from xml.etree.ElementTree import ParseError

import urllib3
from minio import Minio
from minio.datatypes import Object
from minio.helpers import check_bucket_name

from scenedex_storage.errors import UsageError
from scenedex_storage.stores.retry import with_retries
from scenedex_storage.stores.s3_faults import Faults
from scenedex_storage.stores.s3_settings import Settings, find_keys
from scenedex_storage.stores.s3_transport import ErrorResponse, Transport, has_no_length

_PAGE = 1000  # The most keys that S3 lists in one reply.


class Bucket:
    """A store needs keys. Without any, a source is read unsigned, as a public bucket allows."""

    def __init__(self, name: str, settings: Settings | None = None, *, for_store: bool = False) -> None:
        self.name, self._for_store = name, for_store
        try:
            check_bucket_name(name)
        except ValueError:
            raise UsageError("an S3 address looks like s3://bucket/prefix; this one has no valid bucket name") from None
        self._settings = settings or Settings.read(for_store=for_store)
        self._keys = find_keys(self._settings)
        if for_store and not self._keys:
            raise UsageError(
                f"s3://{name} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, "
                "or SCENEDEX_INSTANCE_CREDENTIALS=1"
            )
        self._http = Transport(self._settings)
        self._faults = Faults(self._settings.host, self._settings.names, self._http.proxy_variable, self._keys)
        self._use_region(self._settings.region)

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        def read() -> bytes:
            try:
                response = self._client.get_object(self.name, key, offset, length or 0)
            except ErrorResponse as refusal:
                if refusal.status == 416 and self._for_store:  # As a file reads past its end; the checksums tell.
                    return b""
                raise
            try:
                data = response.read()
            finally:
                response.release_conn()
            if has_no_length(response) and len(data) != length:
                whole = self.stat(key)
                if not whole or offset + len(data) < (whole.size or 0):
                    raise urllib3.exceptions.ProtocolError("the reply was cut")
            return data

        return b"" if length == 0 else self._request(key, read, one_object=not self._for_store)

    def stat(self, key: str) -> Object | None:
        """The object as a listing would give it. None if it is absent or refused: the reply does not say why."""

        def head() -> Object | None:
            try:
                return self._client.stat_object(self.name, key)
            except ErrorResponse as response:
                if response.status in (400, 403, 404) and response.region in ("", self._region):
                    return None
                raise

        return self._request(key, head)

    def create(self, key: str, data: bytes) -> bool:
        """Write if the key is absent. The client cannot send `If-None-Match`, so the request is presigned."""

        def put() -> bool:
            address = self._client.presigned_put_object(self.name, key)
            try:
                self._http.urlopen("PUT", address, body=data, headers={"If-None-Match": "*"})
            except ErrorResponse as response:
                if response.status == 412:
                    return False
                raise
            return True

        return self._request(key, put)

    def replace(self, key: str, data: bytes) -> None:
        self._request(key, lambda: self._client.put_object(self.name, key, io.BytesIO(data), len(data)))

    def ensure(self) -> None:
        """Make the bucket unless it exists."""

        def make() -> None:
            try:
                self._client.bucket_exists(self.name)
                return
            except ErrorResponse as response:
                if response.status == 403:  # Keys that may use one prefix only cannot ask; the next write will tell.
                    return
                if response.status != 404:
                    raise
            try:
                self._client.make_bucket(self.name)
            except ErrorResponse as response:
                if response.code not in ("BucketAlreadyOwnedByYou", "BucketAlreadyExists", "AccessDenied"):
                    raise

        self._request("", make)

    def delete(self, key: str) -> None:
        self._request(key, lambda: self._client.remove_object(self.name, key))

    def list(self, prefix: str, after: str | None = None) -> Iterator[Object]:
        """Each page is waited for by itself, so a long listing survives a dropped connection."""

        def page() -> tuple[Object, ...]:
            return tuple(islice(self._client.list_objects(self.name, prefix, recursive=True, start_after=after), _PAGE))

        while True:
            listed = with_retries(lambda: self._request(prefix, page))
            yield from listed
            if len(listed) < _PAGE:
                return
            after = listed[-1].object_name

    def _use_region(self, region: str) -> None:
        host, secure = self._settings.host, self._settings.secure
        try:
            self._client = Minio(host, credentials=self._keys, secure=secure, region=region, http_client=self._http)
        except ValueError as error:
            names = self._settings.names
            raise UsageError(f"{error}; check {names.endpoint} and {names.region}") from None
        self._region = region

    def _request[Result](self, key: str, call: Callable[[], Result], *, one_object: bool = False) -> Result:
        where, region = f"s3://{self.name}/{key}", self._region
        try:
            try:
                return call()
            except ErrorResponse as response:
                # S3 names the right region when it refuses another. The client's own way of asking
                # needs one more permission, and does not work unsigned.
                if response.status not in (301, 307, 400) or response.region in ("", region):
                    raise
                self._use_region(response.region)
            return call()
        except ErrorResponse as response:
            raise self._faults.of_response(response, where, one_object=one_object) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._faults.of_connection(error) from None
        except ParseError:
            raise self._faults.of_nonsense() from None
        except ValueError as error:
            raise UsageError(f"{where}: {error}") from None
