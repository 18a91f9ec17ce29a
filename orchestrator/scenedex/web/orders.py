"""What a job can be asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from starlette.exceptions import HTTPException

from scenedex.collection import Collection, workspace_of
from scenedex.curate.grid.views import Guesses
from scenedex.curate.map import draw_map
from scenedex.ingest.report import IngestReport
from scenedex.ingest.sources.listing import canonical, is_under
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Subject

_PREDICTED = 5000
_LEAST_CERTAIN = 600


@dataclass(frozen=True)
class Order:
    """`names` are those of uploaded images. Only `search` uses more of `options` than its filter."""

    kind: Literal["ingest", "fit", "audit", "clusters", "duplicates", "map", "predict", "guess", "search", "classify"]
    sources: list[str] = field(default_factory=list)
    labels: str | None = None
    prune: bool = False
    names: list[str] = field(default_factory=list)
    options: SearchOptions = field(default_factory=SearchOptions)
    similar: bool = False
    clusters: int | None = None

    @property
    def writes(self) -> bool:
        return self.kind in ("ingest", "fit")

    def within(self, roots: Sequence[str]) -> Order:
        """The same with canonical paths. Nothing is said of a path outside the roots, not even whether it exists."""

        def allowed(source: str) -> str:
            path = canonical(source)
            if ".." in path.split("/") or not any(is_under(path, root) for root in roots):
                raise HTTPException(403, f"{source} is not under a root that was named with `serve --root`")
            return path

        labels = self.labels if self.labels in (None, "folders") else allowed(self.labels or "")
        return replace(self, sources=list(map(allowed, self.sources)), labels=labels)

    def carry_out(self, collection: Collection, uploads: list[bytes], roots: Sequence[str], guesses: Guesses) -> Any:
        subjects = [Subject(name, data) for name, data in zip(self.names, uploads, strict=True)]
        match self.kind:
            case "ingest":
                order = self.within(roots)  # The roots may have changed since a restart, and links at any time.
                return collection.ingest(order.sources, labels=order.labels, prune=self.prune, within=roots)
            case "fit":
                return collection.fit(full=False)
            case "audit":
                return collection.audit()
            case "clusters":
                return collection.clusters(self.clusters, filter=self.options.filter)
            case "duplicates":
                return collection.duplicates(similar=self.similar, filter=self.options.filter)
            case "map":
                return {"placed": draw_map(workspace_of(collection))}
            case "guess":
                return {"guessed": guesses.make(workspace_of(collection), self.options.filter)}
            case "predict":
                return collection.predict(limit=_PREDICTED, filter=self.options.filter)[:_LEAST_CERTAIN]
            case "search":
                return collection.search(subjects, **vars(self.options))
            case "classify":
                return collection.classify(subjects)


def summary_of(result: Any) -> str:
    """What an ingest did, in words. Other jobs need none."""
    if not isinstance(result, IngestReport):
        return ""
    counts = {name: getattr(result, name) for name in ("added", "updated", "unchanged", "skipped", "failed", "removed")}
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added")
    return said if result.added + result.updated + result.unchanged + result.failed else f"no image was found; {said}"
