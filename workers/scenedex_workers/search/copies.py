"""The `copies` method: the images that a query was made from, or that were made from it."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotIndexedError
from scenedex_storage.format import shards
from scenedex_storage.format.objects import Objects
from scenedex_workers.arrays import Array
from scenedex_workers.duplicates import index
from scenedex_workers.duplicates.judging import judge, may_be_edit
from scenedex_workers.duplicates.pictures import Loaded
from scenedex_workers.duplicates.records import CONVINCING, CORNER_INDEX, Verdict, pictures_at
from scenedex_workers.search.options import SearchOptions
from scenedex_workers.search.passing import passing_of
from scenedex_workers.search.results import Match, SearchResult, Subject
from scenedex_workers.vision import warps
from scenedex_workers.vision.keypoints import THOROUGH, keypoints

_SPARE = 6  # Candidates that are verified beyond those wanted.
_SAME_PIXELS = 0.992  # The fit from which a `similar` match shares pixels with the query. Other shots stay below.
_SAME_SUBJECT = 0.7  # The share of it that must agree. A caption or a banner that two pictures share gives less.
_RIVALS = 5  # The best matches among which the original is sought.
_COVERING = 0.02  # The power of the share of the query that a match covers, so that a photo comes before its sticker.
_WEIGHTS = {"copy": 0.99, "edited": 0.9, "similar": 0.5}  # The highest score of each kind.
_DERIVED = 0.92  # The factor for a match that was made from the query, so that a source comes first.
_TURNED = 0.98  # The factor for one that is turned or mirrored.
_SAME = np.eye(2, 3)


@dataclass(frozen=True)
class _Found:
    """`warp` takes the query to this content, and `area` takes what they share to the query."""

    hash: int
    picture: Loaded
    score: float
    verdict: Verdict
    warp: Array
    area: Array


def find_copies(
    objects: Objects, catalog: Catalog, subject: Subject, options: SearchOptions, *, whole: bool
) -> SearchResult:
    """With `whole`, an index that lacks images raises NotIndexedError."""
    parts = index.load(objects, [ref.key for ref in catalog.derived(CORNER_INDEX)])
    everything = passing_of(catalog, Filter())
    if whole and not everything.once(tuple(parts), lambda: _is_whole(catalog, parts)):
        raise NotIndexedError("some images are not in the corner index yet; run `scenedex fit`")
    own, query = _query(objects, catalog, subject)
    passing = passing_of(catalog, options.filter)
    allowed = passing.once((*parts, "allowed"), lambda: _allowed(catalog, parts, passing.mask))
    proposed = index.look_up(keypoints(query.sharpest, THOROUGH), parts, allowed, options.k + _SPARE)
    proposed = [each for each in proposed if each.hash != own]
    positions = catalog.one_with_content(np.array([each.hash for each in proposed], np.uint64), [shards.THUMBNAIL])
    found = [
        _verified(query, Loaded.of(objects, picture), each)
        for each, picture in zip(proposed, pictures_at(catalog, positions), strict=True)
    ]
    ranked = _source_first(sorted(filter(None, found), key=lambda each: -each.score))
    matches = []
    for each in [_Found(own, query, 1.0, Verdict("identical", "it has the same bytes"), _SAME, _SAME), *ranked]:
        images = catalog.with_content(np.array([each.hash], np.uint64))[1]
        matches += [_match(catalog, position, each, query) for position in images[passing.mask[images]][: options.k]]
    return SearchResult(subject.name, matches[: options.k])


def _verified(query: Loaded, picture: Loaded, candidate: index.Candidate) -> _Found | None:
    verdict, found = judge(query, picture, candidate.warp)
    if not found or (verdict.kind == "similar" and (found.fit < _SAME_PIXELS or found.share < _SAME_SUBJECT)):
        return None
    score = _WEIGHTS[verdict.kind] * (1 + found.share * found.fit) / 2 * (_DERIVED if verdict.preference > 0 else 1)
    score *= min(warps.area_ratio(found.area), 1) ** _COVERING * (1 if _faces_alike(found.warp) else _TURNED)
    return _Found(candidate.hash, picture, score, verdict, found.warp, found.area)


def _faces_alike(warp: Array) -> bool:
    return bool(min(warp[0, 0], warp[1, 1]) > max(abs(warp[0, 1]), abs(warp[1, 0])))


def _source_first(ranked: list[_Found]) -> list[_Found]:
    """Put the original ahead of the best match, if that is its copy. The query fits both about equally."""
    rivals = [each for each in ranked if each.verdict.kind == "copy" or each.verdict.preference <= 0][:_RIVALS]
    if not rivals or rivals[0] is not ranked[0]:
        return ranked
    leader = rivals[0]
    for rival in rivals[1:]:
        rough = warps.composed(warps.inverse(leader.warp), rival.warp)
        least = 0 if _faces_alike(rough) else CONVINCING  # Little in the pixels tells a mirror image from its original.
        if may_be_edit(rough) and -judge(leader.picture, rival.picture, rough)[0].preference > least:
            leader = rival
    return [replace(leader, score=ranked[0].score), *(each for each in ranked if each is not leader)]


def _is_whole(catalog: Catalog, parts: list[index.Part]) -> bool:
    """Whether every image that has a thumbnail is in a part."""
    lacking = _held(catalog, catalog.positions())
    for part in parts:
        lacking[part.contents.among(catalog)] = False
    return not lacking.any()


def _allowed(catalog: Catalog, parts: list[index.Part], passing: Array) -> list[Array]:
    """For each part, a mask of the rows whose content has an image that passes."""
    held = _held(catalog, np.flatnonzero(passing))
    return [held[part.contents.among(catalog)] for part in parts]


def _held(catalog: Catalog, images: Array) -> Array:
    """For each content, whether one of these images has it, and a thumbnail. Position -1 is not held."""
    return np.append(catalog.holds(catalog.having(images, [shards.THUMBNAIL])), False)


def _query(objects: Objects, catalog: Catalog, subject: Subject) -> tuple[int, Loaded]:
    if subject.data is not None:
        return content_hash(subject.data)[0], Loaded.outside(subject.data, subject.name)
    position = np.array([catalog.position_of(subject.id or "")])
    [picture] = pictures_at(catalog, position)
    size = catalog.records(position, "width", "height").item()
    return picture.hash, replace(Loaded.of(objects, picture), size=size)


def _match(catalog: Catalog, position: int, found: _Found, query: Loaded) -> Match:
    verdict, size = found.verdict, catalog.records(np.array([position]), "width", "height").item()
    reason = verdict.reason("the query", "it")
    if verdict.kind == "copy":
        reason = f"it shows the same, {verdict.difference}" if verdict.difference else "it shows the same"
    if abs(verdict.preference) >= CONVINCING:
        reason += f"; of the two, the original is {'the query' if verdict.preference > 0 else 'this'}: {verdict.why}"
    image = catalog.id(position), catalog.path(position), found.score, catalog.label(position)
    boxes = _box(warps.composed(found.area, found.warp), size), _box(found.area, query.size)
    return Match(*image, verdict.kind, reason, *boxes)


def _box(area: Array, size: tuple[int, int]) -> tuple[int, ...]:
    return tuple(np.rint(warps.box_of(warps.mapped(area, warps.SQUARE)) * (*size, *size)).astype(int).tolist())
