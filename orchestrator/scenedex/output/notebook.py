"""Results as pictures in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scenedex.output.reports import Pictures, render

if TYPE_CHECKING:
    from scenedex.collection import Collection

_CARDS = 60  # A notebook stores its pictures, at about 10 KB each.
_SECTIONS, _IN_SECTION = 8, 12


@dataclass(frozen=True)
class _Card:
    source: str
    path: str
    caption: str


def notebook_view(collection: Collection, records: Sequence[Any], nested: str | None) -> str:
    """`nested` names the field in which each record holds a list, if it does."""
    pictures = Pictures(collection)

    def card(image: Any) -> _Card:
        source = pictures.stored(image.id) if hasattr(image, "id") else pictures.outside(image.path)
        return _Card(source, image.path, _caption(image))

    if records and nested and not hasattr(records[0], "path"):
        shown = records[:_SECTIONS]
        parts = [getattr(each, nested) for each in shown]
        sections = [
            (_heading(each, len(images)), list(map(card, images[:_IN_SECTION])))
            for each, images in zip(shown, parts, strict=True)
        ]
    else:
        shown = records[:_CARDS]
        sections = [("", list(map(card, shown)))]
    return render("notebook.html", sections=sections, shown=len(shown), total=len(records))


def _heading(group: Any, count: int) -> str:
    name = f"Cluster {group.cluster}" if hasattr(group, "cluster") else group.query or group.kind
    more = f" (the first {_IN_SECTION} of {count:,})" if count > _IN_SECTION else ""
    return getattr(group, "error", None) or f"{name}{more}"


def _caption(image: Any) -> str:
    values = [getattr(image, name, None) for name in ("error", "issue", "kind", "label", "score", "confidence")]
    if getattr(image, "unknown", False):
        values[3] = f"unknown (nearest: {image.label})"
    elif hasattr(image, "suggested"):
        values[3] = f"{image.label}, or {image.suggested}"
    return " · ".join(f"{each:.2f}" if isinstance(each, float) else str(each) for each in values if each is not None)
