"""The approximate indexes of large segments, against a scan of every row."""

import numpy as np
import pytest
from edits import jpeg
from faults import InProcess
from pictures import scene, write_scenes

from scenedex import Collection, Filter
from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format.bundle import Bundle, pack
from scenedex_storage.format.columns import Ragged, take
from scenedex_workers.learning.projection import unit
from scenedex_workers.search import lists, nearest, segments
from scenedex_workers.search.searcher import Searcher
from scenedex_workers.vision.matching import sketches

COUNT = 20_000


def table_of(dimensions, count=COUNT):
    generator = np.random.default_rng(0)
    means = generator.normal(size=(200, dimensions))[np.arange(count) % 200]
    points = Ragged(generator.integers(0, (756, 504), (count * 40, 2)).astype(np.uint16), np.arange(count + 1) * 40)
    return {
        "hash": np.arange(count, dtype=np.uint64),
        "vector": unit(means + generator.normal(size=means.shape)).astype("f"),
        "points": points,
        "sketch": sketches(points.values, points.bounds),
    }


def bundle_of(table):
    return Bundle.of("segment", pack(table))


@pytest.fixture(autouse=True)
def _few_centres(monkeypatch):
    monkeypatch.setattr(lists, "CENTRES", 64)


@pytest.mark.parametrize("method", ["by_corners", "by_pairs"])
def test_a_large_segment_finds_the_corners_that_exact_search_does(method):
    table, recalls = table_of(8), []
    exact, large = (segments.Segment(bundle_of(each)) for each in (table, segments.with_lists(table, [])))
    for query in map(table["points"].row, range(10)):
        (rows, scores), (few, theirs) = (getattr(each, method)(query, 40, None) for each in (exact, large))
        assert len(few) < len(rows) / 10
        recalls.append(np.isin(rows[segments.best(scores, 20)], few[segments.best(theirs, 40)]).mean())
    assert np.mean(recalls) > 0.9


@pytest.mark.parametrize("dimensions", [100, 128, 256])
def test_lists_find_the_nearest_of_those_that_pass_by_reading_few(dimensions, monkeypatch):
    monkeypatch.setattr(nearest, "_PROBED", 40)
    monkeypatch.setattr(nearest, "_RESCORED", 100)
    table, parts = table_of(dimensions), []
    for rows in np.array_split(np.arange(COUNT), 3):  # The last has centres of its own.
        parts.append(bundle_of(segments.with_lists(take(table, rows), parts[:1] if len(parts) < 2 else [])))
    large = list(map(segments.Segment, parts))
    assert large[0].centres_id == large[1].centres_id != large[2].centres_id
    for share in (1, 0.5, 0.2, 0.002, 0):
        allowed, recalls = np.random.default_rng(1).random(COUNT) < share, []
        index = nearest.Nearest(large, (lambda each, allowed=allowed: allowed[each.hashes]) if share < 1 else None)
        for query in table["vector"][:10]:
            exact = table["vector"] @ query
            hashes, cosines = index.to(query, 10)
            assert allowed[hashes].all()
            np.testing.assert_allclose(cosines, exact[hashes], atol=1e-5)
            recalls.extend(np.isin(np.flatnonzero(allowed)[segments.best(exact[allowed], 10)], hashes))
        assert sum(recalls) >= 0.95 * len(recalls)


def test_a_large_segment_of_format_1_answers_and_is_checked(monkeypatch):
    table = table_of(128) | {"faiss": np.zeros(100, np.uint8)}
    with monkeypatch.context() as patch:
        patch.setattr("scenedex_storage.format.bundle._CHECKED_AT_ONCE", 2**40)  # It had no checksums of blocks.
        data = bytearray(pack(table))
    old, query = segments.Segment(Bundle.of("old", data)), table["vector"][7]
    assert old.by_cosine(query, 1, None)[1].argmax() == 7
    rows, scores = old.by_corners(old.points(7), 1, None)
    assert (rows[scores.argmax()], len(rows) < COUNT, old.gap_scales[7]) == (7, True, 1)
    data[data.index(table["vector"][-1].tobytes())] ^= 1
    with pytest.raises(DamagedObjectError):
        segments.Segment(Bundle.of("old", data)).vectors.take(np.array([7]))


def test_a_shortlist_equals_its_formula():
    vectors = table_of(100, 3000)["vector"]
    made, query = lists.Lists.of(vectors, lists.train_centres(vectors)), vectors[0]
    probes, shortlist = lists.Probes.of(query, made, np.diff(made.starts), 1), lists.Shortlist(200, len(vectors))
    shortlist.scan(0, made, probes, np.empty(0, bool))
    chosen = shortlist.chosen()[1]
    centres = made.centres[np.square(vectors[:, None] - made.centres).sum(axis=2).argmin(axis=1)]
    along = centres @ query / np.square(centres).sum(axis=1)
    ours, theirs = query - along[:, None] * centres, vectors - centres
    spacing = 0.651 * np.sqrt(np.square(ours).mean(axis=1, keepdims=True))
    ours = np.rint(ours / spacing).clip(-3, 3) * spacing
    factors = np.square(theirs).sum(axis=1) / abs(theirs).sum(axis=1)
    estimates = (
        centres @ query + along * (centres * theirs).sum(axis=1) + factors * (ours * np.sign(theirs)).sum(axis=1)
    )
    least = np.sort(estimates)[-200]
    assert (
        set(np.flatnonzero(estimates > least + 0.002)) <= set(chosen) <= set(np.flatnonzero(estimates > least - 0.002))
    )


def test_fits_ingests_and_compaction_keep_lists_that_answer_as_a_scan_does(place, scenes, source, monkeypatch):
    for name, value in {
        "fit.EXACT_UP_TO": 0,
        "index.EXACT_UP_TO": 0,
        "index._MOST_PER_TASK": 8,
        "index._LARGEST": 30,
    }.items():
        monkeypatch.setattr(f"scenedex.model.{name}", value)
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    monkeypatch.setattr(segments, "FEWEST_FOR_LISTS", 2)
    collection, query = Collection(place), jpeg(scene(99))

    def answers():
        found = (
            collection.search(query, 70, filter=each)[0].results for each in (None, Filter(under=scenes / "lines"))
        )
        return [[(match.path, round(match.score, 4)) for match in each] for each in found]

    collection.ingest(scenes, features="paper")
    for step in (
        lambda: None,
        lambda: [collection.ingest(write_scenes(source / str(first), 3, first)) for first in (70, 73)],
        lambda: collection.remove(scenes / "blobs"),
        lambda: collection.compact(grace=0),
    ):
        step()
        log = collection._workspace.log()
        listed = [each for each in Searcher(log.objects, log.catalog).index._segments if each.has_lists]
        assert len(listed) > 1
        assert len({each.centres_id for each in listed}) == 1
        with_lists = answers()
        assert len(with_lists[0]) == collection.status().images
        with monkeypatch.context() as patch:
            for each in listed:
                patch.setattr(each, "has_lists", False)
            assert answers() == with_lists
