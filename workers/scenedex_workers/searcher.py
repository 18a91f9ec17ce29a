"""A collection kept warm for queries: its catalog, model and index, brought up to date before each one."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex_storage import shards
from scenedex_storage.entry import Model, content_hash
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.log import Log
from scenedex_workers import messages, models
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.extraction import Extraction
from scenedex_workers.families import NEEDS_TEXT_MODEL, Recipe, by_block
from scenedex_workers.index import Example, Index
from scenedex_workers.learning.projection import Projection
from scenedex_workers.learning.ranking import with_feedback
from scenedex_workers.segments import Segment
from scenedex_workers.vision.matching import partnered

_NO_POINTS = np.empty((0, 2), np.uint16)


@dataclass(frozen=True)
class _View:
    model: Model
    recipe: Recipe
    projection: Projection
    index: Index


class Searcher:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._segments: dict[str, Segment] = {}
        self._latest: tuple[int, _View] | None = None

    def search(self, request: messages.Search) -> messages.SearchResult:
        catalog = self._log.refresh()
        if catalog.model is None and not len(catalog.positions()):
            return messages.SearchResult(request.subject.name, [])
        view = self._view()
        example = self._example(view, request.subject, corners=request.method != "descriptor")
        with self._log.lock:
            if request.label and not len(catalog.with_label(request.label)):
                raise NotFoundError(f"no image has the label {request.label!r}; `scenedex status` lists the labels")
            if request.liked or request.disliked:
                liked, disliked = (self._vectors(view, ids) for ids in (request.liked, request.disliked))
                example = replace(example, vector=with_feedback(example.vector, liked, disliked))
            positions, scores = view.index.rank(
                example, request.method, request.count + len(request.disliked), request.label
            )
            kept = ~np.isin(positions, [catalog.position_of(image) for image in request.disliked])
            matches = [
                messages.Match(catalog.id(position), catalog.path(position), score, catalog.label(position))
                for position, score in zip(positions[kept].tolist(), scores[kept].tolist(), strict=True)
            ]
        return messages.SearchResult(request.subject.name, matches[: request.count])

    def classify(self, request: messages.Classify) -> messages.Classification:
        self._log.refresh().require_classifier()
        view = self._view()
        classifier = models.load_classifier(self._log.objects, view.model.classifier or "")
        blocks = self._blocks(view, request.subject, view.recipe.descriptor_families)
        chances = classifier.probabilities(view.projection, blocks)[0]
        top = [
            messages.Guess(classifier.labels[index], float(chances[index]))
            for index in (-chances).argsort()[: request.top]
        ]
        return messages.Classification(request.subject.name, top[0].label, top[0].confidence, top)

    def match_corners(self, request: messages.MatchCorners) -> messages.CornerMatch:
        self._log.refresh()
        view = self._view()
        ours, theirs = (
            self._example(view, request.subject, corners=True).points,
            self._stored(view, request.image).points,
        )

        def marked(points: Array, others: Array) -> list[tuple[int, int, int]]:
            return list(map(tuple, np.column_stack([points, partnered(points, others)]).tolist()))

        return messages.CornerMatch(marked(ours, theirs), marked(theirs, ours))

    def index(self) -> Index:
        return self._view().index

    def _view(self) -> _View:
        with self._log.lock:
            catalog, objects = self._log.catalog, self._log.objects
            if self._latest is None or self._latest[0] != catalog.sequence:
                model = catalog.require_model()
                if list(self._segments) != catalog.segments:
                    known = self._segments
                    self._segments = {
                        key: known.get(key) or Segment(objects.mapped(key).table()) for key in catalog.segments
                    }
                    objects.trim_cache([*catalog.segments, model.projection, model.classifier or ""])
                recipe = Recipe.of(model.recipe)
                index = Index(catalog, list(self._segments.values()), reranks=not recipe.network)
                self._latest = (
                    catalog.sequence,
                    _View(model, recipe, models.load_projection(objects, model.projection), index),
                )
            return self._latest[1]

    def _example(self, view: _View, subject: messages.Subject, *, corners: bool) -> Example:
        if subject.text is not None:
            return Example(0, self._text_vector(view, subject.text), _NO_POINTS)
        if subject.data is None:
            return self._stored(view, subject.id or "")
        content = content_hash(subject.data)[0]
        if stored := view.index.example(content):
            return stored
        if corners:
            points = self._blocks(view, subject, [view.recipe.corner_family])["points"].values  # type: ignore[attr-defined]
            return Example(content, np.empty(0), points)
        return Example(
            content,
            view.projection.vectors(self._blocks(view, subject, view.recipe.descriptor_families))[0],
            _NO_POINTS,
        )

    def _stored(self, view: _View, image: str) -> Example:
        with self._log.lock:
            catalog = self._log.catalog
            example = view.index.example(int(catalog.rows["hash"][catalog.position_of(image)]))
        if example is None:
            raise NotFoundError(f"the image {image} is not in the index yet; run `scenedex fit`")
        return example

    def _vectors(self, view: _View, images: list[str]) -> Array:
        vectors = [self._stored(view, image).vector for image in images]
        return np.array(vectors, np.float32).reshape(len(images), view.projection.arrays["basis"].shape[1])

    def _blocks(self, view: _View, subject: messages.Subject, families: list[str]) -> Blocks:
        if subject.data is None:
            with self._log.lock:
                catalog = self._log.catalog
                rows = catalog.rows_at(np.array([catalog.position_of(subject.id or "")]))
                if not catalog.has_families(rows["shard"], families).all():
                    raise NotFoundError(f"the image {subject.id} lacks this model's features; run `scenedex fit`")
            return by_block(shards.read(self._log.objects, rows, families))
        extraction = Extraction(view.recipe, families)
        extraction.add_file(subject.data, subject.name)
        return by_block(extraction.table())

    def _text_vector(self, view: _View, text: str) -> Array:
        if not (view.recipe.network and view.recipe.network.words):
            raise UsageError(NEEDS_TEXT_MODEL)
        from scenedex_workers.deep.network import load

        vectors = view.projection.vectors({"embedding": load(view.recipe.network).embed_text(text)})
        return np.asarray(vectors[0])
