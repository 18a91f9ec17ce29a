"""What an ingest did."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field

NAMED = 100
_EXTENSIONS = 20  # That are counted apart for each reason.


@dataclass(frozen=True)
class FailedFile:
    path: str
    cause: str


@dataclass(frozen=True)
class IngestReport:
    """`seen` is the sum of the next five. The lists name the first hundred of their kind.

    `labels` and `splits` count the listed images. `skipped_files` counts by reason, and then by extension.
    """

    seen: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    removed: int = 0
    failures: list[FailedFile] = field(default_factory=list)
    unmatched_labels: list[str] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)
    skipped_files: dict[str, dict[str, int]] = field(default_factory=dict)


class Skips:
    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = {}

    def add(self, path: str, reason: str) -> None:
        counts, extension = self._counts.setdefault(reason, Counter()), posixpath.splitext(path)[1].lower() or "none"
        counts[extension if extension in counts or len(counts) < _EXTENSIONS else "other"] += 1

    def by_reason(self) -> dict[str, dict[str, int]]:
        return {reason: dict(counts.most_common()) for reason, counts in self._counts.items()}
