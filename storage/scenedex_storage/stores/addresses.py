"""Addresses that users give. One that is refused is never shown, since it may hold a password."""

import re

from scenedex_storage.errors import UsageError

_SCHEME = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]*)://")
# A secret key can hold slashes, and pathlib turns the two after the scheme into one.
_WITH_USER = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]+:(//[^/]*@|//?[^/]*:.*@)", re.DOTALL)


def check_location(text: str, expected: str) -> None:
    """Raise unless this is a path, or an `s3://` address with no keys in it. `expected` says what is taken."""
    if (scheme := _SCHEME.match(text)) and not text.startswith("s3://"):
        raise UsageError(f"{expected}, not a {scheme[1]}:// address")
    if _WITH_USER.match(text):
        raise UsageError(
            "an address must hold no key or password; "
            "write s3://bucket/prefix, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
