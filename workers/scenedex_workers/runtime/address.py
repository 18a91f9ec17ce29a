"""The broker's address, parsed once, so that redis-py and kombu connect in the same way."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from redis.connection import parse_url

from scenedex_storage.errors import UsageError
from scenedex_storage.stores import links

_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_ca_data",
    "ssl_ca_path",
    "ssl_cert_reqs",
    "ssl_certfile",
    "ssl_check_hostname",
    "ssl_ciphers",
    "ssl_keyfile",
    "ssl_password",
)
_CERT_REQS = {"none": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}


@dataclass(frozen=True)
class BrokerAddress:
    """`url` is fully percent-encoded and has no query. `tls` holds redis-py's `ssl_` options, or is empty."""

    name: str
    url: str = field(repr=False)
    password: str = field(repr=False)
    tls: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> BrokerAddress:
        """No message quotes the address: in a malformed one, any part may be a piece of the password."""
        try:
            parts = urlsplit(url.strip())
            stray = "@" in parts.query or parts.fragment or not re.fullmatch(r"/?\d*/?", parts.path)
            if parts.scheme not in ("redis", "rediss") or stray:
                raise ValueError
            options = parse_url(parts.geturl())
            links.check_host(options.get("host", "localhost"))
        except ValueError:
            raise UsageError(
                "a broker looks like redis://:password@host:6379/0, with any / ? # or @ in the password percent-encoded"
            ) from None
        options.pop("connection_class", None)
        host, port, database = options.pop("host", "localhost"), options.pop("port", 6379), options.pop("db", 0)
        user, password = options.pop("username", ""), options.pop("password", "")
        secure = parts.scheme == "rediss"
        if not set(options) <= set(_TLS_OPTIONS if secure else ()):
            raise UsageError(f"a broker's address takes the option db, and with rediss:// {', '.join(_TLS_OPTIONS)}")
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
        return cls(
            name=f"Redis at {server}",
            url=f"{parts.scheme}://{login}{server}/{database}",
            password=password,
            tls=_checked_tls(options) if secure else {},
        )


def _checked_tls(options: dict[str, Any]) -> dict[str, Any]:
    """Left to themselves, kombu checks no certificate, and older releases of redis-py no host name."""
    required = _CERT_REQS.get(options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if required is None:
        raise UsageError(f"a broker's ssl_cert_reqs is one of {', '.join(_CERT_REQS)}")
    if "ssl_keyfile" in options and "ssl_certfile" not in options:
        raise UsageError("a broker's ssl_keyfile needs its certificate; add ssl_certfile=FILE")
    if "ssl_ca_path" in options and not os.path.isdir(options["ssl_ca_path"]):
        raise UsageError("a broker's ssl_ca_path must be a folder; for a PEM file, use ssl_ca_certs")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with _or_else("ssl_ciphers must be an OpenSSL list of ciphers for TLS 1.2, such as ECDHE-RSA-AES256-GCM-SHA384"):
        if "ssl_ciphers" in options:
            context.set_ciphers(options["ssl_ciphers"])
    with _or_else("ssl_ca_data must be the percent-encoded text of a PEM file; for a file's name, use ssl_ca_certs"):
        if "ssl_ca_data" in options:
            context.load_verify_locations(cadata=options["ssl_ca_data"])
    with _or_else("ssl_ca_certs, ssl_certfile and ssl_keyfile must be readable PEM files, and ssl_password the key's"):
        if "ssl_ca_certs" in options:
            context.load_verify_locations(options["ssl_ca_certs"])
        if "ssl_certfile" in options:
            context.load_cert_chain(
                options["ssl_certfile"], options.get("ssl_keyfile"), options.get("ssl_password", "")
            )
    check_hostname = required != ssl.CERT_NONE and options.get("ssl_check_hostname", True)
    return options | {"ssl_cert_reqs": required, "ssl_check_hostname": check_hostname}


@contextmanager
def _or_else(rule: str) -> Iterator[None]:
    try:
        yield
    except OSError, TypeError, ValueError:
        raise UsageError(f"a broker's {rule}") from None
