"""Every search method at 1,000,000 rows: the 100,000 real crops, and 900,000 rows derived from them.

A derived row has a real crop's thumbnail, and its corners shifted. Each of its described corners has the first half of
one real code and the second half of another, so the index's buckets are as uneven as real ones.
"""

import numpy as np
from derived_store import BATCH, Derived, Real
from edits import PARTIAL_EDITS, WHOLE_EDITS
from fixtures import files, fresh_queries
from measuring import command, one_core, report, times
from PIL import Image
from sections.large import store_of_crops
from threadpoolctl import threadpool_limits

from scenedex import Collection
from scenedex.model.corner_index import update_corner_index
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.format.columns import Ragged
from scenedex_workers.duplicates import index
from scenedex_workers.duplicates.records import CORNER_INDEX
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.proposals import Proposals
from scenedex_workers.search.results import Subject
from scenedex_workers.search.searcher import Searcher
from scenedex_workers.search.segments import best
from scenedex_workers.vision import matching
from scenedex_workers.vision.corner_settings import FRAME

ROWS = 1_000_000


def measure(given, scratch):
    store, crops = given.work / "million-store", store_of_crops(given, scratch)
    if not store.exists():
        _derive(Real(given, crops), store)
    collection, photos = Collection(store), fresh_queries(given, 50)
    with one_core(), threadpool_limits(1):
        ran = command("status", "--store", store)
        report(f"status, {ran.answer['images']:,} images", ran.seconds, "s", most=2)
        for method, most in (("descriptor", None), ("corners", 50), ("corner-pairs", 250)):
            taken = times(lambda data, method=method: collection.search(data, method=method), photos)
            report(f"whole search by upload, {method}, median", np.median(taken), "ms", most=most)
        _copies(given, collection, Collection(crops))
        _recall(collection, photos[::4])


def _recall(collection, photos):
    log = collection._workspace.log()
    searcher = Searcher(log.objects, log.catalog)
    segments = searcher.index._segments
    hashes = np.concatenate([each.hashes for each in segments])
    for name, exact in {
        "descriptor": lambda segment, query: segment.by_cosine(query, 0, None),
        "corners": lambda segment, query: segment.scored(matching.matched_shares, query, None),
        "corner-pairs": lambda segment, query: segment.scored(matching.pair_counts, query, None),
    }.items():
        method, recalls = METHODS[name], []
        examples = [searcher._example(Subject("", data=data), corners=method.compares == "points") for data in photos]
        queries = [getattr(each, method.compares) for each in examples]

        def look_up(query, method=method):
            return Proposals(log.catalog, segments, method, query).best(20)[0]

        for query in queries:
            scores = np.concatenate([exact(each, query)[1] for each in segments])
            recalls.append((scores[np.isin(hashes, look_up(query))] >= scores[best(scores, 20)].min()).mean())
        report(f"{name}: recall@20 beside the exact scan", np.mean(recalls), least=0.95)
        if name == "descriptor":
            report("its look-up, median", np.median(times(look_up, queries * 4)), "ms", most=3)


def _copies(given, collection, crops):
    edits, random = list((WHOLE_EDITS | PARTIAL_EDITS).values()), np.random.default_rng(0)
    photos = [Image.open(file).convert("RGB") for file in files(given.corel)[::24]]
    queries, found = [edits[number % len(edits)](photo, random) for number, photo in enumerate(photos)], []
    taken = times(lambda query: found.extend(collection.search(query, method="copies")), queries)
    report("whole search for copies, median", np.median(taken), "ms", most=150)
    report("the same, 95th percentile", np.percentile(taken, 95), "ms")
    alone = [crops.search(query, method="copies")[0] for query in queries]
    counts = [sum(len(each.results) for each in results) for results in (found[1:], alone)]
    report("its verified matches, beside those among the real crops alone", counts[0] / counts[1], "x")


def _derive(real, store):
    derived, generator, catalog = Derived(real, store), np.random.default_rng(0), real.catalog
    parts = [ref.key for ref in catalog.derived(CORNER_INDEX)]
    corners = index.merged([real.log.objects.open(key).table() for key in parts])
    derived.commit(
        Entry(Change(derived.link([*parts, *(key for key in catalog.objects if key.startswith("shards/"))])))
    )
    for rows in np.array_split(np.arange(len(real.positions)), len(real.positions) // BATCH):
        derived.add(rows, {name: real.table[name][rows] for name in ("hash", "vector", "points", "sketch")})
    for batch in range(len(real.positions) // BATCH + 1, ROWS // BATCH + 1):
        like, table = real.draw(BATCH, generator)
        points = real.table["points"][like]
        shifts = generator.integers(0, FRAME, (BATCH, 2), np.uint16).repeat(np.diff(points.bounds), axis=0)
        table["points"] = points = Ragged((points.values + shifts) % np.array(FRAME, np.uint16), points.bounds)
        table["sketch"] = matching.sketches(points.values, points.bounds)
        part = _described(corners, table["hash"], like, generator)
        derived.add(like, table, [derived.log.objects.write("segments", part, rows=BATCH, families=(CORNER_INDEX,))])
        if batch % 4 == 0:
            derived.merge()
    with derived.workspace.dispatcher() as dispatcher:
        update_corner_index(derived.log, dispatcher)
    derived.finish()


def _described(real, hashes, like, generator):
    """A part of the corner index, with as many corners for each row as the real ones have."""
    count = len(real["codes"]) * len(hashes) // len(real["hash"])
    first, second = (
        np.sort(generator.integers(len(real["codes"]), size=count)),
        generator.integers(len(real["codes"]), size=count),
    )
    codes = real["codes"][first] >> 32 << 32 | real["codes"][second] & 0xFFFFFFFF
    rows = generator.integers(len(hashes), size=count, dtype=np.uint32)
    table = {
        "hash": hashes,
        "codes": codes,
        "rows": rows,
        "places": real["places"][first],
        "shapes": real["shapes"][like],
    }
    return index.merged([table])
