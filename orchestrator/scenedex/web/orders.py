"""What a job can be asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from starlette.exceptions import HTTPException

from scenedex.collection import Collection
from scenedex.ingest.sources.listing import canonical, is_under
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Subject

_PREDICTED = 5000
_LEAST_CERTAIN = 600


@dataclass(frozen=True)
class Order:
    """`names` are those of uploaded images. `duplicates`, `predict` and `clusters` use only the filter of `options`."""

    kind: Literal["ingest", "fit", "audit", "clusters", "duplicates", "predict", "search", "classify"]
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

    def carry_out(self, collection: Collection, uploads: list[bytes], roots: Sequence[str]) -> Any:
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
            case "predict":
                return collection.predict(limit=_PREDICTED, filter=self.options.filter)[:_LEAST_CERTAIN]
            case "search":
                return collection.search(subjects, **vars(self.options))
            case "classify":
                return collection.classify(subjects)
