"""Answering queries from one snapshot of a collection."""

from dataclasses import replace

import numpy as np

from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format import shards
from scenedex_storage.format.objects import Objects
from scenedex_workers import models
from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.recipe import NEEDS_TEXT_MODEL, Recipe
from scenedex_workers.learning.projection import Projection, unit
from scenedex_workers.learning.ranking import with_feedback
from scenedex_workers.search.index import Example, Index
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.passing import passing_of
from scenedex_workers.search.results import Classification, CornerMatch, Guess, Match, SearchResult, Subject
from scenedex_workers.search.segments import Segment
from scenedex_workers.staleness import is_classifier_stale
from scenedex_workers.vision.matching import partnered

_NO_POINTS = np.empty((0, 2), np.uint16)


class Searcher:
    """It is cheap to make one for each query, since models and segments stay in the store's cache."""

    def __init__(self, objects: Objects, catalog: Catalog) -> None:
        self._objects, self._catalog = objects, catalog
        self._index: Index | None = None

    def search(self, subject: Subject, options: SearchOptions) -> SearchResult:
        catalog, method = self._catalog, METHODS[options.method]
        if catalog.model is None and not len(catalog.positions()):
            return SearchResult(subject.name, [])
        example = self._example(subject, corners=method.compares == "points")
        passing = passing_of(catalog, options.filter) if options.filter else None
        if options.liked or options.disliked:
            liked, disliked = (self._vectors(ids) for ids in (options.liked, options.disliked))
            example = replace(example, vector=with_feedback(example.vector, liked, disliked))
            if subject.text is not None and options.liked:  # The query is now mostly a picture.
                example = Example.of_image(0, example.vector, _NO_POINTS)
        positions, scores = self.index.rank(example, method, options.k + len(options.disliked), passing)
        if options.disliked:
            kept = ~np.isin(positions, [catalog.position_of(image) for image in options.disliked])
            positions, scores = positions[kept][: options.k], scores[kept][: options.k]
        found = zip(positions, catalog.paths(positions), scores.tolist(), catalog.labels_at(positions), strict=True)
        matches = [
            Match(catalog.id(position), path, score, catalog.texts[label] or None)
            for position, path, score, label in found
        ]
        return SearchResult(subject.name, matches)

    def classify(self, subject: Subject, count: int) -> Classification:
        key, record = self._catalog.require_classifier()
        classifier = models.load_classifier(self._objects, key)
        recipe = Recipe.of_model(record.recipe)
        blocks = self._blocks(subject, recipe, recipe.descriptor_families)
        [chances], [unknown] = classifier.classify(models.load_projection(self._objects, record.projection), blocks)
        top = [Guess(classifier.labels[index], float(chances[index])) for index in (-chances).argsort()[:count]]
        stale = is_classifier_stale(self._catalog)
        return Classification(subject.name, top[0].label, top[0].confidence, top, unknown=bool(unknown), stale=stale)

    def match_corners(self, subject: Subject, image: str) -> CornerMatch:
        ours, theirs = self._example(subject, corners=True).points, self._stored(image).points

        def marked(points: Array, others: Array) -> list[tuple[int, int, int]]:
            return list(map(tuple, np.column_stack([points, partnered(points, others)]).tolist()))

        return CornerMatch(marked(ours, theirs), marked(theirs, ours))

    @property
    def index(self) -> Index:
        if self._index:
            return self._index
        deep = Recipe.of(self._catalog.require_model().recipe).network is not None
        segments = self._objects.cache.get(self._catalog.segments, Segment)
        self._index = Index(self._catalog, segments, reranks=not deep)
        return self._index

    @property
    def _projection(self) -> Projection:
        return models.load_projection(self._objects, self._catalog.require_model().projection)

    def _example(self, subject: Subject, *, corners: bool) -> Example:
        if subject.text is not None:
            return self._text_example(subject.text)
        if subject.data is None:
            return self._stored(subject.id or "")
        content = content_hash(subject.data)[0]
        if stored := self.index.example(content):
            return stored
        recipe = Recipe.of_model(self._catalog.require_model().recipe)
        if corners:
            points = self._blocks(subject, recipe, [recipe.corner_family])["points"].values  # type: ignore[attr-defined]
            return Example.of_image(content, np.empty(0), points)
        blocks = self._blocks(subject, recipe, recipe.descriptor_families)
        [vector], [gap_scale] = self._projection.search_columns(blocks)
        return Example.of_image(content, vector, _NO_POINTS, float(gap_scale))

    def _stored(self, image: str) -> Example:
        example = self.index.example(int(self._catalog.attribute("hash", self._catalog.position_of(image))))
        if example is None:
            raise NotFoundError(f"the image {image} is not in the index yet; run `scenedex fit`")
        return example

    def _vectors(self, images: list[str]) -> Array:
        vectors = [self._stored(image).vector for image in images]
        return np.array(vectors, np.float32).reshape(len(images), self._projection.arrays["basis"].shape[1])

    def _blocks(self, subject: Subject, recipe: Recipe, families: list[str]) -> Blocks:
        if subject.data is None:
            catalog = self._catalog
            position = np.array([catalog.position_of(subject.id or "")])
            if not len(catalog.having(position, families)):
                remedy = "verify --repair" if position[0] in catalog.waiting() else "fit"
                raise NotFoundError(f"the image {subject.id} lacks this model's features; run `scenedex {remedy}`")
            return by_block(shards.read(self._objects, catalog.places(position), families))
        extraction = Extraction(recipe, families)
        extraction.add_file(subject.data, subject.name)
        return by_block(extraction.table())

    def _text_example(self, text: str) -> Example:
        network = Recipe.of_model(self._catalog.require_model().recipe).network
        if not (network and network.words):
            raise UsageError(NEEDS_TEXT_MODEL)
        from scenedex_workers.extract.deep.network import load_for_words

        embedder = load_for_words(network)
        [projected] = embedder.embed_text(text) @ self._projection.arrays["basis"]
        # The basis was fitted on images, and keeps only a part of a text. The model's own cosine is that much less.
        kept = float(np.linalg.norm(projected))
        return Example(0, unit(projected), _NO_POINTS, lambda cosines: embedder.text_scores(kept * cosines))
