"""A client for one S3 bucket, shared by the S3 store and by S3 sources."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import certifi
import urllib3
from minio import Minio
from minio.credentials.providers import IamAwsProvider
from minio.datatypes import Object
from minio.error import InvalidResponseError, S3Error, ServerError

from scenedex_storage.errors import MissingObjectError, ScenedexError, UnavailableError, UsageError

_BUSY = {409, 429, 500, 502, 503, 504}


class Bucket:
    """Settings come from the `AWS_` variables. For the store, those that start `SCENEDEX_STORE_` come first."""

    def __init__(self, name: str, *, for_store: bool = False) -> None:
        def setting(suffix: str) -> str | None:
            return (for_store and os.environ.get(f"SCENEDEX_STORE_{suffix}")) or os.environ.get(f"AWS_{suffix}")

        self.name = name
        endpoint = urlsplit(setting("ENDPOINT_URL") or "https://s3.amazonaws.com")
        if endpoint.scheme not in ("http", "https") or endpoint.username or endpoint.path.strip("/"):
            raise UsageError("AWS_ENDPOINT_URL must look like https://host:port, with no user name or path")
        from_instance = os.environ.get("SCENEDEX_INSTANCE_CREDENTIALS") == "1"
        if not from_instance and not (setting("ACCESS_KEY_ID") and setting("SECRET_ACCESS_KEY")):
            raise UsageError(
                f"s3://{name} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or SCENEDEX_INSTANCE_CREDENTIALS=1"
            )
        self._host = endpoint.netloc
        self._http = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=3, read=8),
            retries=False,
            maxsize=16,
            ca_certs=os.environ.get("SSL_CERT_FILE") or certifi.where(),
        )
        with self._explained(""):
            self._client = Minio(
                endpoint.netloc,
                access_key=setting("ACCESS_KEY_ID"),
                secret_key=setting("SECRET_ACCESS_KEY"),
                session_token=setting("SESSION_TOKEN"),
                credentials=IamAwsProvider() if from_instance else None,
                secure=endpoint.scheme == "https",
                region=setting("REGION") or "us-east-1",
                http_client=self._http,
            )

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        if length == 0:
            return b""
        with self._explained(key):
            response = self._client.get_object(self.name, key, offset, length or 0)
            try:
                return response.read()
            finally:
                response.release_conn()

    def create(self, key: str, data: bytes) -> bool:
        """Write if the key is absent. The client cannot send `If-None-Match`, so the request is presigned."""
        with self._explained(key):
            address = self._client.presigned_put_object(self.name, key)
            response = self._http.request("PUT", address, body=data, headers={"If-None-Match": "*"})
            if response.status not in (200, 412):
                raise (S3Error.fromxml(response) if b"<Error>" in response.data else ServerError("", response.status))
        return response.status == 200

    def replace(self, key: str, data: bytes) -> None:
        with self._explained(key):
            self._client.put_object(self.name, key, io.BytesIO(data), len(data))

    def ensure(self) -> None:
        """Make the bucket unless it exists."""
        with self._explained(""):
            try:
                if not self._client.bucket_exists(self.name):
                    self._client.make_bucket(self.name)
            except S3Error as error:
                # Keys that may use one prefix only cannot ask about the bucket; the next write will tell.
                if error.code not in ("BucketAlreadyOwnedByYou", "AccessDenied"):
                    raise

    def delete(self, key: str) -> None:
        with self._explained(key):
            self._client.remove_object(self.name, key)

    def list(self, prefix: str, after: str | None = None) -> Iterator[Object]:
        with self._explained(prefix):
            yield from self._client.list_objects(self.name, prefix, recursive=True, start_after=after)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        # The libraries' own messages can hold a signed address, so none of them is passed on.
        where, silent = f"s3://{self.name}/{key}", f"S3 at {self._host} does not answer"
        try:
            yield
        except S3Error as error:
            if error.code in ("NoSuchKey", "NoSuchBucket"):
                raise MissingObjectError(f"{where} does not exist") from None
            if error.response.status in _BUSY:
                raise UnavailableError(f"{silent} ({error.code})") from None
            raise ScenedexError(f"S3 refuses {where}: {error.code}: {error.message}") from None
        except urllib3.exceptions.SSLError:
            raise ScenedexError(f"no secure connection to S3 at {self._host}; check AWS_ENDPOINT_URL") from None
        except (urllib3.exceptions.HTTPError, ServerError, InvalidResponseError, OSError) as error:
            raise UnavailableError(f"{silent} ({type(error).__name__})") from None
        except ValueError as error:
            raise UsageError(f"{where}: {error}") from None
