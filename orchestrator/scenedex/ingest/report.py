"""What an ingest did."""

from dataclasses import dataclass, field

NAMED = 100


@dataclass(frozen=True)
class FailedFile:
    path: str
    cause: str


@dataclass(frozen=True)
class IngestReport:
    """`seen` is the sum of the next five. The lists name the first hundred of their kind."""

    seen: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    removed: int = 0
    failures: list[FailedFile] = field(default_factory=list)
    unmatched_labels: list[str] = field(default_factory=list)
