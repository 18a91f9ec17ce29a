"""The labels most likely to be wrong."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.issues import NUMBERS
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.bundle import Bundle
from scenedex_storage.format.columns import Array

_ESTABLISHED = 3  # Pictures from which a label counts as meant.
_SURE = 0.8  # The confidence in another label from which a label's only picture is suspect. It may start a new class.
# How alike two names are, from 0 to 1, when one is a slip: "cta" and "cat" are 0.67, "forrest" and "forest" 0.92.
_ALIKE = 0.8
_ALIKE_TO_THE_GUESS = 0.6


@dataclass(frozen=True)
class Suspect:
    """An image whose label may be wrong, by a model that did not train on it or by the label's spelling.

    `belief` is that model's probability for the label, and `confidence` the one for `suggested`.
    Both are 0 where the model cannot say.
    """

    id: str
    path: str
    label: str
    belief: float
    suggested: str
    confidence: float
    reason: str


def suspects(log: Log, filter: Filter, most: int | None, *, dismissed_too: bool = False) -> list[Suspect]:
    """Worst first: labels that look mistyped, then those that the last fit's cross-validation disputes.

    Those that a person has confirmed are left out, and those whose finding they have dismissed.
    """
    catalog = log.catalog
    review = _Review(log.objects.open(catalog.require_classifier()[0]))
    passing = filter.mask(catalog) & ~catalog.attribute("confirmed")
    if not dismissed_too:
        passing &= catalog.attribute("dismissed") & 1 << NUMBERS["suspect"] == 0
    labelled = catalog.labelled()
    pairs = np.unique(catalog.labels[labelled].astype(np.int64) << 32 | catalog.contents_of(labelled))
    pictures = np.bincount(pairs >> 32, minlength=len(catalog.texts))
    alone = pictures[catalog.labels] == 1
    established = [catalog.texts[number] for number in np.flatnonzero(pictures >= _ESTABLISHED).tolist()]
    found = list(_mistyped(catalog, review, np.flatnonzero(passing & alone), established))
    found += islice(_disputed(catalog, review, passing & ~alone), most)
    return found[:most]


class _Review:
    """What cross-validation made of each training image, in order of hash."""

    def __init__(self, classifier: Bundle) -> None:
        self.names = classifier.meta(list[str])
        self.hashes, self.labels, self.belief, self.guess, self.confidence = (
            classifier.column(f"review/{name}") for name in ("hash", "label", "belief", "guess", "confidence")
        )

    def guess_for(self, content: int) -> tuple[str, float]:
        row = min(int(self.hashes.searchsorted(np.uint64(content))), len(self.hashes) - 1)
        if self.hashes[row] != content or np.isnan(self.confidence[row]):
            return "", 0
        return self.names[self.guess[row]], float(self.confidence[row])


def _disputed(catalog: Catalog, review: _Review, passing: Array) -> Iterator[Suspect]:
    rows = np.flatnonzero(review.confidence > review.belief)
    rows = rows[review.belief[rows].argsort()]
    which, positions = catalog.with_content(review.hashes[rows])
    for row, position in zip(rows[which].tolist(), positions.tolist(), strict=True):
        label, guess = review.names[review.labels[row]], review.names[review.guess[row]]
        if passing[position] and catalog.label(position) == label:
            belief, confidence = float(review.belief[row]), float(review.confidence[row])
            reason = f"it looks like {guess!r} ({confidence:.0%}), and not {label!r} ({belief:.0%})"
            yield Suspect(catalog.id(position), catalog.path(position), label, belief, guess, confidence, reason)


def _mistyped(catalog: Catalog, review: _Review, positions: Array, established: list[str]) -> Iterator[Suspect]:
    """Among the images whose label has no other picture."""
    for position in positions.tolist():
        label = catalog.label(position) or ""
        guess, confidence = review.guess_for(int(catalog.attribute("hash", position)))
        if guess not in established:
            guess, confidence = "", 0
        meant = _spelt_like(label, [guess], _ALIKE_TO_THE_GUESS) or _spelt_like(label, established, _ALIKE)
        if meant or confidence >= _SURE:
            reason = f"no other picture has this label, {'which is spelt' if meant else 'and it looks'} like"
            suggested = meant or guess
            yield Suspect(
                id=catalog.id(position),
                path=catalog.path(position),
                label=label,
                belief=0.0,
                suggested=suggested,
                confidence=confidence if suggested == guess else 0.0,
                reason=f"{reason} {suggested!r}",
            )


def _spelt_like(label: str, others: list[str], least: float) -> str | None:
    """The likest of the others. Names with other numbers in them, such as "room 11" and "room 12", are meant so."""
    numbers = re.findall(r"\d+", label)
    folded = {other.casefold(): other for other in others if re.findall(r"\d+", other) == numbers}
    return next((folded[name] for name in difflib.get_close_matches(label.casefold(), folded, 1, least)), None)
