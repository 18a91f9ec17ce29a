"""HTTP for the minio client: proxies, certificates, time limits and error responses."""

import http.client
import io
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass
from xml.etree import ElementTree

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from scenedex_storage.errors import UsageError
from scenedex_storage.stores import links
from scenedex_storage.stores.s3_settings import Settings

_CONNECT_SECONDS = 3
_READ_SECONDS = 8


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


def has_no_length(response: urllib3.BaseHTTPResponse) -> bool:
    """Whether the body ends with its connection, as some proxies' do. HTTP then cannot tell that it was cut."""
    return response.length_remaining is None and not response.chunked


class _WholeLines(io.BufferedReader):
    """http.client takes the end of a connection for the end of a line, and of the headers."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        if not line.endswith(b"\n") and len(line) != size:
            raise http.client.RemoteDisconnected("the reply was cut")
        return line


class _Response(http.client.HTTPResponse):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fp = _WholeLines(self.fp.detach())


class _Connection(HTTPConnection):
    response_class = _Response


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsConnection(HTTPSConnection):
    response_class = _Response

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
        options: dict[str, Any] = {"retries": False, "maxsize": 16, "blocksize": links.BLOCK_BYTES}
        if settings.secure:
            options["ssl_context"] = _context(settings)
        super().__init__(**options)
        scheme = "https" if settings.secure else "http"
        proxy = None if proxy_bypass(settings.host) else getproxies().get(scheme)
        self.proxy_variable = f"{scheme.upper()}_PROXY" if proxy else None
        self._proxy = _proxy_manager(proxy, f"{scheme.upper()}_PROXY", options) if proxy else None
        (self._proxy or self).pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> urllib3.BaseHTTPResponse:  # type: ignore[override]
        draining = 0.0
        if body := options.get("body"):
            # urllib3 gives each write the connect timeout. As a file, the body goes in blocks, so that only
            # a stall runs into it. A write, and then the reply, also wait for the buffers on the way to drain.
            options["body"] = io.BytesIO(body)
            options["headers"] = {**options["headers"], "Content-Length": str(len(body))}
            draining = links.seconds_to_drain(len(body))
        options["timeout"] = urllib3.Timeout(connect=_CONNECT_SECONDS + draining, read=_READ_SECONDS + draining)
        send = self._proxy.urlopen if self._proxy else super().urlopen
        response = send(method, url, redirect=False, **options)
        failed = response.status not in (200, 204, 206)
        listing = method == "GET" and options.get("preload_content", True)
        if has_no_length(response) and (failed or listing):
            _check_document(response)
        if failed:
            raise ErrorResponse(response)
        return response


def _check_document(response: urllib3.BaseHTTPResponse) -> None:
    if response.headers.get("Content-Type", "").startswith(("application/xml", "text/xml")):
        try:
            ElementTree.fromstring(response.data)
        except ElementTree.ParseError:
            raise urllib3.exceptions.ProtocolError("the reply was cut") from None


def _context(settings: Settings) -> ssl.SSLContext:
    context = urllib3.util.create_urllib3_context()
    try:
        context.load_verify_locations(settings.ca_bundle)
    except OSError:
        raise UsageError(
            f"cannot read certificates from {settings.ca_bundle}; set {settings.names.ca_bundle} to a PEM file"
        ) from None
    return context


def _proxy_manager(url: str, variable: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        links.check_host(parts.hostname)
        if parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
            address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
            return urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **options)
    raise UsageError(
        f"{variable} must look like http://user:password@host:port, with any / ? # or @ in the password percent-encoded"
    )
