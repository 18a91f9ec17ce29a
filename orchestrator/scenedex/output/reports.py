"""Self-contained HTML pages. Jinja escapes every name and label."""

import base64
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from scenedex.escaping import unicode_only
from scenedex.ingest.sources.listing import Location
from scenedex.output.duplicates import HEADINGS, notes
from scenedex.output.exports import replacing
from scenedex.query.subjects import subjects
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.issues import ISSUES
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_workers.search.results import SearchResult, Subject

if TYPE_CHECKING:
    from scenedex.collection import Collection
    from scenedex.curate.audit.records import AuditReport
    from scenedex.curate.duplicates.groups import DuplicateGroup
    from scenedex.model.evaluate import ClassifyEvaluation, SearchEvaluation

_SECTIONS = 500  # More would make a page that no browser opens with ease.
_LABELS = 60
_WORST = 24  # Pictures of each issue: four rows.

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("scenedex.output"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def contact_sheet(file: Location, collection: Collection, results: Sequence[SearchResult]) -> None:
    """Each query beside its matches."""
    write_page(file, "search.html", collection, results=results[:_SECTIONS], total=len(results))


def duplicates_page(file: Location, collection: Collection, groups: Sequence[DuplicateGroup]) -> None:
    """Each group side by side."""
    write_page(
        file,
        "duplicates.html",
        collection,
        groups=groups[:_SECTIONS],
        total=len(groups),
        reclaimable=sum(group.reclaimable for group in groups),
        headings=HEADINGS,
        notes=notes,
    )


def audit_page(file: Location, collection: Collection, result: AuditReport) -> None:
    """Counts, class balance, distributions, and the worst pictures of each issue."""
    labels = sorted(result.labels.items(), key=lambda pair: -pair[1])
    del labels[_LABELS // 2 : -_LABELS // 2]
    worst = {issue: collection.findings(Filter(issue=issue), limit=_WORST) for issue in result.issues}
    write_page(file, "audit.html", collection, result=result, labels=labels, worst=worst, meanings=ISSUES)


def evaluation_page(file: Location, collection: Collection, result: ClassifyEvaluation | SearchEvaluation) -> None:
    """The measures, the confusion matrix, precision-recall curves and the worst mistakes."""
    by_recall = sorted(
        range(len(result.labels)), key=lambda at: result.confusion[at][at] / (sum(result.confusion[at]) or 1)
    )
    write_page(
        file,
        "evaluation.html",
        collection,
        result=result,
        shown=sorted(by_recall[:_LABELS]),
        searches=hasattr(result, "method"),
    )


class Pictures:
    """Thumbnails as data URLs, or nothing where there is no picture."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def stored(self, image: str) -> str:
        with suppress(ScenedexError):  # It was removed meanwhile.
            return _data_url(self._collection.thumbnail(image))
        return ""

    def outside(self, query: str) -> str:
        from scenedex_workers.media.decoding import decode
        from scenedex_workers.media.thumbnails import encode
        from scenedex_workers.vision.resizing import SIDE, fit_within

        with suppress(ScenedexError):
            if isinstance(subject := next(subjects(query)), Subject):
                if subject.data:
                    return _data_url(encode(fit_within(decode(subject.data).rgb, SIDE)))
                return self.stored(subject.id or "")
        return self.stored(query)


def render(template: str, **values: Any) -> str:
    return unicode_only(_templates.get_template(template).render(**values))


def write_page(file: Location, template: str, collection: Collection, **values: Any) -> None:
    if os.fspath(file) == "-":
        raise UsageError("a report is written to a file; give it a name such as report.html")
    if os.path.lexists(file) and not _is_page(file):
        raise UsageError(f"{os.fspath(file)} exists and is no web page; give the report a name such as report.html")
    pictures = Pictures(collection)
    page = render(template, stored=pictures.stored, outside=pictures.outside, **values)
    with replacing(file) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _is_page(file: Location) -> bool:
    """Whether a report may replace it. A forgotten name must not cost the photo that follows `--report`."""
    if Path(file).suffix.lower() in (".html", ".htm"):
        return True
    if os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as opened:
            return opened.read(15) in (b"", b"<!doctype html>")
    return False


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
