"""`-` for standard input."""

import os
import sys
from typing import TYPE_CHECKING

from scenedex_storage.errors import UsageError

if TYPE_CHECKING:
    from scenedex.curate.label_files import Labels
    from scenedex.query.subjects import Image


def lines(file: str) -> list[str]:
    """The lines of a list, or its parts between zero bytes."""
    from scenedex.ingest.label_tables import read_text

    text = os.fsdecode(_standard_input()) if file == "-" else read_text(file)
    return [line for line in (text.split("\0") if "\0" in text else text.splitlines()) if line.strip()]


def paths(given: list[str] | None) -> list[str] | None:
    """With `-` replaced by the paths on standard input. An empty input names no image, and is never all of them."""
    return [path for each in given for path in (lines(each) if each == "-" else [each])] if given else None


def images(given: list[str] | None) -> list[Image]:
    """With `-` replaced by the image on standard input, or by the paths there."""
    from scenedex_workers.media.formats import format_of
    from scenedex_workers.search.results import Subject

    found: list[Image] = []
    for each in given or ():
        if each != "-":
            found.append(each)
        elif not (data := _standard_input()) or format_of(data) or b"\0\0" in data:
            found.append(Subject("(standard input)", data))
        else:
            found += map(os.fsdecode, filter(None, data.split(b"\0") if b"\0" in data else data.splitlines()))
    return found


def labels(file: str) -> Labels:
    return sys.stdin.buffer if file == "-" else file


def _standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("- stands for standard input; pipe something in")
    return sys.stdin.buffer.read()
