"""The `copies` method: the images that a query was made from, or that were made from it."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotIndexedError
from scenedex_storage.format import shards
from scenedex_storage.format.objects import Objects
from scenedex_workers.arrays import Array
from scenedex_workers.duplicates import index
from scenedex_workers.duplicates.judging import judge
from scenedex_workers.duplicates.pictures import Loaded
from scenedex_workers.duplicates.records import CORNER_INDEX, Verdict, pictures_at
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.results import Match, SearchResult, Subject
from scenedex_workers.vision import warps
from scenedex_workers.vision.keypoints import THOROUGH, keypoints

_SPARE = 10  # Candidates that are verified beyond those wanted.
_SAME_PIXELS = 0.992  # The fit from which a `similar` match shares pixels with the query. Other shots stay below.
_WEIGHTS = {"copy": 0.99, "edited": 0.9, "similar": 0.5}  # The highest score of each kind.
_DERIVED = 0.92  # The factor for a match that was made from the query, so that a source comes first.
_SAME = np.eye(2, 3)


@dataclass(frozen=True)
class _Coverage:
    """For each part, where its rows are among a catalog's contents, and whether an image is in no part."""

    contents: list[Array]
    images: Array
    is_whole: bool


_coverages: WeakKeyDictionary[Catalog, _Coverage] = WeakKeyDictionary()


def find_copies(
    objects: Objects, catalog: Catalog, subject: Subject, options: SearchOptions, *, whole: bool
) -> SearchResult:
    """With `whole`, an index that lacks images raises NotIndexedError."""
    parts = index.load(objects, [ref.key for ref in catalog.derived(CORNER_INDEX)])
    coverage = _coverages.get(catalog) or _coverages.setdefault(catalog, _coverage(catalog, parts))
    if whole and not coverage.is_whole:
        raise NotIndexedError("some images are not in the corner index yet; run `scenedex fit`")
    own, query = _query(objects, catalog, subject)
    passing = options.filter.mask(catalog)
    if not passing.any():
        options.filter.check_label(catalog)
    held = np.append(catalog.holds(coverage.images[passing[coverage.images]]), False)  # Position -1 is not held.
    allowed = [held[rows] for rows in coverage.contents]
    proposed = index.look_up(keypoints(query.sharpest, THOROUGH), parts, allowed, options.k + _SPARE)
    proposed = [each for each in proposed if each.hash != own]
    positions = catalog.one_with_content(np.array([each.hash for each in proposed], np.uint64), [shards.THUMBNAIL])
    found = [(1.0, own, Verdict("identical", "it has the same bytes"), _SAME)]
    for each, picture in zip(proposed, pictures_at(catalog, positions), strict=True):
        verdict, alignment = judge(query, Loaded.of(objects, picture), each.warp)
        if alignment and (verdict.kind != "similar" or alignment.fit >= _SAME_PIXELS):
            score = _WEIGHTS[verdict.kind] * (_DERIVED if verdict.preference > 0 else 1)
            found.append((score * (1 + alignment.share * alignment.fit) / 2, each.hash, verdict, alignment.warp))
    matches = []
    for score, content, verdict, warp in sorted(found, key=lambda each: -each[0]):
        images = catalog.with_content(np.array([content], np.uint64))[1]
        matches += [_match(catalog, at, score, verdict, warp, query) for at in images[passing[images]][: options.k]]
    return SearchResult(subject.name, matches[: options.k])


def _coverage(catalog: Catalog, parts: list[index.Part]) -> _Coverage:
    contents = [catalog.contents.find(part.hashes) for part in parts]
    images = catalog.having(catalog.positions(), [shards.THUMBNAIL])
    lacking = np.append(catalog.holds(images), False)
    for rows in contents:
        lacking[rows] = False
    return _Coverage(contents, images, not lacking.any())


def _query(objects: Objects, catalog: Catalog, subject: Subject) -> tuple[int, Loaded]:
    if subject.data is not None:
        return content_hash(subject.data)[0], Loaded.outside(subject.data, subject.name)
    position = np.array([catalog.position_of(subject.id or "")])
    [picture] = pictures_at(catalog, position)
    size = catalog.records(position, "width", "height").item()
    return picture.hash, replace(Loaded.of(objects, picture), size=size)


def _match(catalog: Catalog, position: int, score: float, verdict: Verdict, warp: Array, query: Loaded) -> Match:
    size = catalog.records(np.array([position]), "width", "height").item()
    reason = verdict.difference or "it shows the same"
    if verdict.why:
        reason += f"; the original is {'the query' if verdict.preference > 0 else 'this'}, since {verdict.why}"
    image = catalog.id(position), catalog.path(position), score, catalog.label(position)
    return Match(*image, verdict.kind, reason, _box(warp, size), _box(warps.inverse(warp), query.size))


def _box(warp: Array, size: tuple[int, int]) -> tuple[int, ...]:
    return tuple(np.rint(warps.box_of(warps.mapped(warp, warps.SQUARE)) * (*size, *size)).astype(int).tolist())
