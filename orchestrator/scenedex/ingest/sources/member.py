"""What the readers of zip, tar and Parquet files have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from scenedex.ingest.sources.found import Found

_EXPANSION = 200
_ALWAYS_FINE = 2**30


@dataclass(frozen=True)
class Member:
    """`read` works until the next member is asked for. `label` is as in `Found`."""

    name: str
    size: int
    stamp: int
    modified: float | None
    read: Callable[[], bytes]
    label: str | None = None


def check_expansion(expanded: int, archive: Found) -> None:
    if expanded > max(_ALWAYS_FINE, _EXPANSION * archive.size):
        raise ValueError(f"it expands past the limit of {_EXPANSION} times its size")


def plain_name(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))
