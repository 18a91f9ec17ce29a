"""The issues that a picture's own measures show, by limits that yield to what is usual in the collection.

The constants were chosen on every second photo of 15-scene and Corel-1k, with flaws planted in some.
`scenedex_workers.vision.quality` defines the measures. Levels run from 0 to 255.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from scenedex.curate.audit.distributions import distribution
from scenedex.curate.audit.records import Distribution
from scenedex_storage.catalog.findings import new_findings
from scenedex_storage.catalog.issues import NUMBERS
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array

_FEWEST = 5  # Images. Fewer say nothing of the exposure or the sharpness that is usual.
_FEWEST_OF_LABEL = 10  # Images. From this many on, a label can have an exposure of its own, as night and snow do,
_LABEL_SHARE = 2 / 3  # if this share of them has it.
_PLAIN_MARGIN = 0.95  # From this share on, a picture lies on a plain ground, as a page or a product does.
_VISIBLE = 60  # Levels of contrast at which what lies on a black ground is well lit.
_PANEL = 16  # Level from which a plain ground is drawn, as in a dark theme, and no unlit one.
_GREY = 8  # Levels between channels. JPEG's noise stays below, and the palest colour photo had 34.
_GREY_SHARE = 0.3  # From this share of grey images on, grey is usual.


@dataclass(frozen=True)
class _Yielding:
    """A limit below which a measure is bad. It holds where the median is `ordinary`, and falls steeply with it."""

    limit: float
    ordinary: float

    def among(self, values: Array) -> float:
        known = values[~np.isnan(values)]
        return (
            self.limit * min(float(np.median(known)) / self.ordinary, 1) ** 2 if len(known) >= _FEWEST else self.limit
        )


# Each limit lets about one unflawed photo in 1,000 be flagged. `ordinary` is a little under such photos' median.
_SHARPNESS = _Yielding(limit=0.5, ordinary=0.75)
_LIGHT = _Yielding(limit=65, ordinary=125)  # Levels.
_UNBURNT = _Yielding(limit=0.9, ordinary=0.97)  # A share of the picture.
_DEPTH = _Yielding(limit=75, ordinary=150)  # Levels below white.


@dataclass(frozen=True, kw_only=True)
class _Check:
    """Images whose `values` are past `limit` have the issue, unless they are `exempt`. NaN is never past it.

    With a `name`, the report shows the values' distribution.
    """

    issue: str
    values: Array
    limit: float
    reason: Callable[[int], str]
    exempt: Array | bool = False
    high_is_bad: bool = False
    name: str = ""


def picture_findings(catalog: Catalog) -> tuple[list[Array], list[Distribution], dict[str, str]]:
    """The findings, the distributions of the measures behind them, and for an issue the labels that it spares.

    The collection must have an image.
    """
    images = catalog.positions()
    findings, distributions = [], []
    flagged: dict[str, Array] = {}
    for check in (*_tone_checks(catalog, images), *_size_checks(catalog, images)):
        past = check.values > check.limit if check.high_is_bad else check.values < check.limit
        earlier = flagged.setdefault(check.issue, np.zeros(len(images), bool))
        found = np.flatnonzero(past & ~(earlier | check.exempt))
        earlier[found] = True
        shares = check.limit / check.values[found] if check.high_is_bad else check.values[found] / check.limit
        reasons = map(check.reason, found.tolist())
        findings.append(new_findings(catalog, check.issue, images[found], scores=1 - shares / 2, reasons=reasons))
        if check.name and not np.isnan(check.values).all():
            distributions.append(
                distribution(check.name, check.issue, check.values, check.limit, high_is_bad=check.high_is_bad)
            )
    spared = {}
    for issue in ("dark", "bright"):
        labels = _usual_for(catalog.labels_at(images), flagged[issue])
        findings = [rows[(rows["issue"] != NUMBERS[issue]) | ~np.isin(rows["label"], labels)] for rows in findings]
        if len(labels):
            spared[issue] = "it is usual for " + ", ".join(
                sorted(repr(catalog.texts[each]) for each in labels.tolist())
            )
    return findings, distributions, spared


def _usual_for(labels: Array, flagged: Array) -> Array:
    """The labels of which most images are flagged."""
    sizes = np.bincount(labels)
    usual = np.flatnonzero((sizes >= _FEWEST_OF_LABEL) & (np.bincount(labels, flagged) >= _LABEL_SHARE * sizes))
    return np.asarray(usual[usual != 0])


def _tone_checks(catalog: Catalog, images: Array) -> Iterator[_Check]:
    def measure(name: str) -> Array:
        return catalog.attribute(name, images).astype(np.float32)

    luminance, contrast, on_plain_ground = measure("luminance"), measure("contrast"), measure("margin") >= _PLAIN_MARGIN
    # Noise gives up to 3 levels, and less near black, where a very dark photo has little more.
    content = contrast / np.minimum(2.5 + luminance / 50, 5)
    yield _Check(issue="blank", values=content, limit=1, reason=lambda at: _blank_reason(luminance[at]))
    blank = content < 1
    luminance = np.where(blank, np.nan, luminance)  # Blanks have no other flaw, and no say in what is usual.

    sharpness = np.where(blank, np.nan, measure("sharpness"))
    yield _Check(
        issue="blurry",
        name="Sharpness",
        values=sharpness,
        limit=_SHARPNESS.among(sharpness),
        reason=lambda at: f"even its sharpest edges are soft: its sharpness is {sharpness[at]:.2f}",
    )

    highlights, shadows = measure("highlights"), measure("shadows")
    light = np.sqrt(luminance * highlights)  # A lit subject on a dark ground has a low mean, and bright highlights.
    yield _Check(
        issue="dark",
        name="Light, from 0 to 255",
        values=light,
        limit=_LIGHT.among(light),
        exempt=on_plain_ground & ((contrast >= _VISIBLE) | (shadows >= _PANEL)),
        reason=lambda at: (
            f"its mean brightness is {luminance[at] / 255:.0%}, and its highlights {highlights[at] / 255:.0%}"
        ),
    )

    clipped = np.where(blank, np.nan, measure("clipped"))
    unburnt = 1 - clipped * (measure("midtones") / 255) ** 2  # White around a well exposed subject counts for little.
    yield _Check(
        issue="bright",
        name="Share that is not burnt out",
        values=unburnt,
        limit=_UNBURNT.among(unburnt),
        exempt=on_plain_ground,
        reason=lambda at: f"{clipped[at]:.0%} of it is burnt out",
    )
    depth = 255 - (luminance + shadows) / 2
    yield _Check(
        issue="bright",
        values=depth,
        limit=_DEPTH.among(depth),
        exempt=on_plain_ground,
        reason=lambda at: f"it is washed out: even its shadows have a brightness of {shadows[at] / 255:.0%}",
    )

    colour = np.where(blank, np.nan, measure("colour"))
    grey_share = int((colour < _GREY).sum()) / max(int((colour >= 0).sum()), 1)
    yield _Check(
        issue="grey",
        name="Strongest colour, from 0 to 255",
        values=colour,
        limit=_GREY if grey_share < _GREY_SHARE else 0,
        exempt=highlights < 2 * _GREY,  # Too dark to show any.
        reason=lambda _: "it has no colour, unlike most of the images",
    )


def _size_checks(catalog: Catalog, images: Array) -> Iterator[_Check]:
    widths, heights = (catalog.attribute(name, images).astype(np.float32) for name in ("width", "height"))
    sides, ratios = np.sqrt(widths * heights), np.maximum(widths / heights, heights / widths)
    side, ratio = float(np.median(sides)), float(np.median(ratios))
    yield _Check(
        issue="tiny",
        name="Side of a square of the same area, in pixels",
        values=sides,
        limit=min(0.35 * side, 200),  # An eighth of the usual area. Among camera photos, 320x240 is still of use.
        reason=lambda at: f"it has {widths[at]:.0f}x{heights[at]:.0f} pixels, where about {side:.0f} a side are usual",
    )

    def shape(at: int) -> str:
        return f"its sides are as {ratios[at]:.1f} to 1, where {ratio:.1f} to 1 is usual"

    longest = max(1.8 * ratio, 2.4)  # Phone screens and cinema frames reach 2.4.
    yield _Check(
        issue="odd-shape",
        name="Long side over short side",
        values=ratios,
        limit=longest,
        high_is_bad=True,
        reason=shape,
    )
    yield _Check(issue="odd-shape", values=ratios, limit=ratio / 2.5, reason=shape)  # A square among banners.


def _blank_reason(luminance: float) -> str:
    return "it is all " + ("black" if luminance < 16 else "white" if luminance > 239 else "of one tone")
