"""Showing names that hold any bytes."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def unicode_only(text: str) -> str:
    r"""Write each byte that is not UTF-8 as `\xNN`, for formats that take nothing else."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def printable(text: str) -> str:
    """The same with control characters too, so that a name cannot steer a terminal or break a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], unicode_only(text))
