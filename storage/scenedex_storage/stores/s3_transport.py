"""HTTP for the minio client: proxies, certificates, time limits and error responses."""

import io
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass
from xml.etree import ElementTree

import urllib3
from urllib3.connection import HTTPSConnection

from scenedex_storage.errors import UsageError
from scenedex_storage.stores.s3_settings import Settings

_CONNECT_SECONDS = 3
_READ_SECONDS = 8
_BLOCK_BYTES = 64 * 2**10
_BUFFERED_BYTES = 8 * 2**20  # What the socket buffers of this machine and of a proxy can hold together.
_SLOWEST_BYTES_PER_SECOND = 125_000  # 1 Mbit/s.


class ErrorResponse(Exception):
    """A response that is no success. `code` is empty if it has no S3 error document, as a proxy's has not."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        super().__init__(response.status)
        fields: dict[str, str] = {}
        with suppress(ElementTree.ParseError):
            fields = {each.tag.rpartition("}")[2]: each.text or "" for each in ElementTree.fromstring(response.data)}
        response.release_conn()
        self.status = response.status
        self.code, self.message = fields.get("Code", ""), fields.get("Message", "")
        self.region = response.headers.get("x-amz-bucket-region") or fields.get("Region", "")


class _TlsConnection(HTTPSConnection):
    def send(self, data: Any) -> None:
        # A server may refuse an upload and hang up before it has all come. After a broken pipe urllib3
        # still reads that answer, but over TLS the same event has another name.
        try:
            super().send(data)
        except ssl.SSLEOFError as error:
            raise BrokenPipeError from error


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


class Transport(urllib3.PoolManager):
    """Sends each request once, directly or through the proxy that the environment names. Raises ErrorResponse."""

    def __init__(self, settings: Settings) -> None:
        options: dict[str, Any] = {"retries": False, "maxsize": 16, "blocksize": _BLOCK_BYTES}
        if settings.secure:
            options["ssl_context"] = _context(settings.ca_bundle)
        super().__init__(**options)
        scheme = "https" if settings.secure else "http"
        proxy = None if proxy_bypass(settings.host) else getproxies().get(scheme)
        self.proxy_variable = f"{scheme.upper()}_PROXY" if proxy else None
        self._proxy = _proxy_manager(proxy, f"{scheme.upper()}_PROXY", options) if proxy else None
        (self._proxy or self).pool_classes_by_scheme = {"http": urllib3.HTTPConnectionPool, "https": _TlsPool}

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> urllib3.BaseHTTPResponse:  # type: ignore[override]
        draining = 0.0
        if body := options.get("body"):
            # urllib3 gives each write the connect timeout. As a file, the body goes in blocks, so that only
            # a stall runs into it. A write, and then the reply, also wait for the buffers on the way to drain.
            options["body"] = io.BytesIO(body)
            options["headers"] = {**options["headers"], "Content-Length": str(len(body))}
            draining = min(len(body), _BUFFERED_BYTES) / _SLOWEST_BYTES_PER_SECOND
        options["timeout"] = urllib3.Timeout(connect=_CONNECT_SECONDS + draining, read=_READ_SECONDS + draining)
        send = self._proxy.urlopen if self._proxy else super().urlopen
        response = send(method, url, redirect=False, **options)
        if response.status not in (200, 204, 206):
            raise ErrorResponse(response)
        return response


def _context(ca_bundle: str) -> ssl.SSLContext:
    context = urllib3.util.create_urllib3_context()
    try:
        context.load_verify_locations(ca_bundle)
    except OSError:
        raise UsageError(f"cannot read certificates from {ca_bundle}; set AWS_CA_BUNDLE to a PEM file") from None
    return context


def _proxy_manager(url: str, variable: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
            address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
            return urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **options)
    raise UsageError(
        f"{variable} must look like http://user:password@host:port, with any / ? # or @ in the password percent-encoded"
    )
