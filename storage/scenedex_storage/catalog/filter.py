"""Which images a command is about. Importing this loads no array code, so that `--help` stays quick."""

import os
import unicodedata
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated

from scenedex_storage.catalog.issues import ISSUES, NUMBERS
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.options import Option, annotated, check

if TYPE_CHECKING:
    from scenedex_storage.catalog.snapshot import Catalog
    from scenedex_storage.format.columns import Array

SPLITS = ("train", "val", "test")


def _under(catalog: Catalog, path: str) -> Array:
    return catalog.are_under([path])


def _containing(catalog: Catalog, text: str) -> Array:
    return catalog.paths_containing(text, _folded)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _label(catalog: Catalog, label: str) -> Array:
    return catalog.texts.equal(catalog.labels, label)


def _unlabelled(catalog: Catalog, _: bool) -> Array:
    return _label(catalog, "")


def _split(catalog: Catalog, split: str) -> Array:
    return catalog.texts.equal(catalog.attribute("split"), split)


def _issue(catalog: Catalog, issue: str) -> Array:
    from scenedex_storage.catalog.findings import current

    passes: Array = current(catalog).issues & 1 << NUMBERS[issue] != 0
    return passes


def _cluster(catalog: Catalog, cluster: int) -> Array:
    passes: Array = catalog.attribute("cluster") == cluster
    return passes


def _after(catalog: Catalog, day: str) -> Array:
    return catalog.days_since(day) >= 0


def _before(catalog: Catalog, day: str) -> Array:
    return catalog.days_since(day) < 0


def _min_side(catalog: Catalog, pixels: int) -> Array:
    return (catalog.attribute("width") >= pixels) & (catalog.attribute("height") >= pixels)


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which images a command is about. An image passes if it meets every condition that is set.

    Parameters
    ----------
    under
        A file, a folder, an archive or an `s3://` prefix.
    containing
        Text in the whole path, in any case.
    label
        A label. The empty text is the same as `unlabelled`.
    unlabelled
        Only images without a label.
    split, issue, cluster
        The image's stored split, an issue that `audit` found in it, and its stored cluster.
    after, before
        ISO days, such as "2026-07-01". `after` includes its day and `before` does not. They go by
        capture time, or by modification time without one.
    min_side
        The least width and height, in pixels.

    Examples
    --------
    >>> photos.list(Filter(under="photos/2026", unlabelled=True, min_side=500))
    """

    # Each field has its option, and the function that tells for every file whether it passes.
    under: Annotated[str | None, Option("Only images at or below this path.", "PATH"), _under] = None
    containing: Annotated[
        str | None, Option("Only images with this text in their whole path.", "TEXT"), _containing
    ] = None
    label: Annotated[str | None, Option("Only images with this label.", "NAME"), _label] = None
    unlabelled: Annotated[bool, Option("Only images without a label."), _unlabelled] = False
    split: Annotated[str | None, Option("Only images of this split.", "NAME", choices=SPLITS), _split] = None
    issue: Annotated[
        str | None, Option("Only images in which `audit` found this issue.", "NAME", choices=tuple(ISSUES)), _issue
    ] = None
    cluster: Annotated[int | None, Option("Only images of this cluster.", "N", least=0, most=2**24), _cluster] = None
    after: Annotated[str | None, Option("Only images from this day or later.", "YYYY-MM-DD"), _after] = None
    before: Annotated[str | None, Option("Only images from before this day.", "YYYY-MM-DD"), _before] = None
    min_side: Annotated[
        int | None, Option("Only images this wide and high.", "PIXELS", least=0, most=2**31), _min_side
    ] = None

    def __post_init__(self) -> None:
        under: object = self.under
        if isinstance(under, os.PathLike):
            object.__setattr__(self, "under", os.fspath(under))
        if self.containing == "":  # It is no condition, and must not pass for one.
            object.__setattr__(self, "containing", None)
        if "" in (self.split, self.issue):
            raise UsageError("a split or an issue needs a name")
        for name in ("after", "before"):
            if (day := getattr(self, name)) is not None:
                try:
                    object.__setattr__(self, name, date.fromisoformat(str(day)).isoformat())
                except ValueError:
                    raise UsageError(f"{name} takes a day such as 2026-07-01, not {day!r}") from None
        check(self)

    def __bool__(self) -> bool:
        return any(value is not None and value is not False for value in vars(self).values())

    def mask(self, catalog: Catalog) -> Array:
        """For every file of the catalog, whether it is an image that passes."""
        mask = catalog.are_images(slice(None))
        for field, _, (_, passes) in annotated(Filter):
            if (value := getattr(self, field.name)) is not None and value is not False:
                mask &= passes(catalog, value)
        return mask

    def positions(self, catalog: Catalog) -> Array:
        return self.mask(catalog).nonzero()[0]

    def check_label(self, catalog: Catalog) -> None:
        """Refuse a label that no image has."""
        if self.label and not Filter(label=self.label).mask(catalog).any():
            raise NotFoundError(f"no image has the label {self.label!r}; `scenedex status` lists the labels")
