"""What a query is about, and its answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    """What a query is about: an image's bytes, the id of one in the collection, or words."""

    name: str
    data: bytes | None = None
    id: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class Match:
    """Only the `copies` method sets the fields after `label`.

    `kind` is `identical`, `copy`, `edited` or `similar`, and `reason` says why. `box` is the part of this image that
    the query shows, and `query_box` where that lies in the query: left, top, right and bottom, in upright pixels.
    """

    id: str
    path: str
    score: float
    label: str | None
    kind: str | None = None
    reason: str | None = None
    box: tuple[int, ...] | None = None
    query_box: tuple[int, ...] | None = None


@dataclass(frozen=True)
class SearchResult:
    """The matches for one query, best first. `error` is set when one of many queries could not be read."""

    query: str
    results: list[Match]
    error: str | None = None


@dataclass(frozen=True)
class Guess:
    label: str
    confidence: float


@dataclass(frozen=True)
class BestGuess(Guess):
    unknown: bool


@dataclass(frozen=True)
class Classification:
    """The likeliest label of one image, and the `top` guesses. With an `error` there is no label.

    An `unknown` image is of no trained class, and `label` is only the nearest. `stale` says that the labels have
    changed since the model was trained.
    """

    path: str
    label: str | None
    confidence: float
    top: list[Guess]
    error: str | None = None
    unknown: bool = False
    stale: bool = False


@dataclass(frozen=True)
class Rendered:
    """A JPEG of a picture, and the upright size of the original."""

    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class CornerMatch:
    """Corners as x, y in the 756x504 frame and 1 for those that have a partner in the other image."""

    query: list[tuple[int, int, int]]
    image: list[tuple[int, int, int]]
