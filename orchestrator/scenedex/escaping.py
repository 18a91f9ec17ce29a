"""Keeping users' text as text, whatever bytes it holds: in a terminal, in UTF-8 formats and in a spreadsheet."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def unicode_only(text: str) -> str:
    r"""Write each byte that is not UTF-8 as `\xNN`, for formats that take nothing else."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def printable(text: str) -> str:
    """The same with control characters too, so that a name cannot steer a terminal or break a line."""
    return text if text.isprintable() else one_line(unicode_only(text))


def one_line(text: str) -> str:
    """Write only the control characters so."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
