"""Keeping users' text as text in a spreadsheet."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
