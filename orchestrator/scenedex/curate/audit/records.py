"""What `audit` and `findings` answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Distribution:
    """How many images have a measure between each two `edges`. The first and the last count all that lie beyond.

    Past `limit`, images are considered for `issue`: above it if `high_is_bad`, and else below.
    """

    name: str
    issue: str
    edges: list[float]
    counts: list[int]
    limit: float
    high_is_bad: bool


@dataclass(frozen=True)
class AuditReport:
    """`issues` counts the images with each issue, and `flagged` those with any. Dismissed findings count apart.

    `labels` counts the images of each label. `skipped` has the reason for each issue that was not looked for in all.
    """

    issues: dict[str, int]
    images: int
    flagged: int
    dismissed: int
    labels: dict[str, int]
    unlabelled: int
    skipped: dict[str, str]
    distributions: list[Distribution]


@dataclass(frozen=True)
class Finding:
    """One issue of one image. `score` runs up to 1 for the worst, and orders the findings of one issue.

    `other` is the id of the image that `reason` names: a duplicate's keeper, or the other side of a conflict or a leak.
    """

    id: str
    path: str
    label: str | None
    issue: str
    score: float
    reason: str
    other: str | None
