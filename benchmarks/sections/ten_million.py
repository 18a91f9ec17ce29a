"""10,000,000 derived rows: the catalog and the descriptor index only. They have no corners, shards or files.

Queries are real crops of photos that the rows were not derived from. Half of those photos are for tuning, and are not
used here. After the checkpoint come 30 commits that label, remove and add images. A cold command is a new
process, with the store in the system's file cache.
"""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
from derived_store import BATCH, Derived, Real
from derived_vectors import share_to_probe
from fixtures import files, fresh_queries
from measuring import command, one_core, report, seconds, times
from sections.large import store_of_crops

from scenedex import Collection, Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.shards import shard_key
from scenedex_workers.search.methods import METHODS
from scenedex_workers.search.passing import passing_of
from scenedex_workers.search.proposals import Proposals
from scenedex_workers.search.searcher import Searcher
from scenedex_workers.search.segments import best

ROWS = 10_000_000
FILTERS = {
    "no filter": Filter(),
    "by size": Filter(min_side=130),
    "by a greater size": Filter(min_side=180),
    "a tenth of the folders": Filter(under="/derived/0"),
    "one label": Filter(label="Coast"),
    "one folder": Filter(under="/derived/0/0"),
}
_SHARD_ROWS = 256


def measure(given, scratch):
    store, answers = given.work / "ten-million-store", given.work / "ten-million-answers.npz"
    if not store.exists():
        with ProcessPoolExecutor(1) as pool:  # Which gives its memory back.
            pool.submit(_derive, given, scratch, store).result()
    if not answers.exists():
        _write_answers(Real(given, store_of_crops(given, scratch)), store, answers)
    known = dict(np.load(answers))
    report("share of rows to probe, among about 5,000 distinct photos", known["real share"])
    report("the same among as many derived rows", known["derived share"], least=0.95 * float(known["real share"]))
    mapped = _in_memory(store)
    with one_core():
        runs = [command("status", "--store", store) for _ in range(3)]
        report(f"status, {runs[0].answer['images']:,} images, median of 3", _median(runs), "s", most=2)
        runs = [command("search", photo, "--store", store) for photo in files(given.corel)[:3]]
        report("cold search, median of 3", _median(runs), "s", most=2)
        ran = command("search", files(given.corel)[3], "--label", "Coast", "--store", store)
        report("cold search with a filter", ran.seconds, "s")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as slot:
            figures = slot.submit(_as_a_slot, store, known, fresh_queries(given, 30)).result()
    for name, value, unit, target in figures:
        report(name, value, unit, **target)
    del mapped


def _in_memory(store):
    """Read what searches use, so that it is in the system's file cache, and no timing is the disk's."""
    log = Log(Collection(store)._workspace.objects(), thorough=True)
    return log, [
        (each.vectors.whole(), each.has_lists and each.lists)
        for each in Searcher(log.objects, log.catalog).index._segments
    ]


def _median(runs):
    return statistics.median(ran.seconds for ran in runs)


def _as_a_slot(store, known, photos):
    """The figures of a new process that answers queries."""
    collection, figures, private = Collection(store), [], []
    log = collection._workspace.log()
    catalog = log.catalog
    segments = Searcher(log.objects, catalog).index._segments
    for name, filter in FILTERS.items():
        found = []

        def look_up(query, filter=filter, found=found):
            proposals = Proposals(catalog, segments, METHODS["descriptor"], query)
            found.append((proposals.best_passing(20, passing_of(catalog, filter)) if filter else proposals.best(20))[0])

        first = seconds(look_up, known["queries"][0])
        taken = times(look_up, known["queries"])
        recall = np.mean([np.isin(exact, ours) for exact, ours in zip(known[name], found[2:], strict=True)])
        whole = times(lambda data, filter=filter: collection.search(data, filter=filter), photos)
        figures += [
            (f"{name}, {passing_of(catalog, filter).count:,} pass: recall@20", recall, "", {"least": 0.95}),
            ("  look-up, median", np.median(taken), "ms", {"most": 5}),
            ("  look-up, 95th percentile", np.percentile(taken, 95), "ms", {}),
            ("  the first look-up, which makes the filter's mask", first, "s", {}),
            ("  whole search by upload, median", np.median(whole), "ms", {}),
        ]
        private.append(sum(each.anonymous for each in psutil.Process().memory_maps()) / 1e9)
    return [*figures, ("a slot's private memory, the most after any filter", max(private), "GB", {"most": 1})]


def _derive(given, scratch, store):
    real, generator = Real(given, store_of_crops(given, scratch)), np.random.default_rng(0)
    derived = Derived(real, store)
    shard = next(ref for ref in real.catalog.objects.values() if ref.key.startswith("shards/"))

    def add(count):
        like, table = real.draw(count, generator)
        table["points"] = Ragged(np.empty((0, 2), np.uint16), np.zeros(count + 1, np.int64))
        table["sketch"] = np.zeros((count, real.table["sketch"].shape[1]), np.uint64)
        numbers, (shards, slots) = (
            generator.integers(0, 2**63, count // _SHARD_ROWS + 1),
            np.divmod(np.arange(count), _SHARD_ROWS),
        )
        refs = [replace(shard, key=shard_key(number)) for number in numbers.tolist()]
        derived.add(like, table, refs, shard=numbers[shards], slot=slots)

    for batch in range(1, ROWS // BATCH + 1):
        add(BATCH)
        if batch % 4 == 0:
            derived.merge()
    derived.finish()
    for turn in range(10):
        ids = [derived.log.catalog.id(position) for position in generator.choice(derived.log.catalog.positions(), 200)]
        derived.collection.label(ids[:100], f"turn {turn}", fit=False)
        derived.collection.remove(ids[100:])
        add(_SHARD_ROWS)


def _write_answers(real, store, file):
    """The queries, and for each filter their true nearest 20, from a scan of every row."""
    log, generator = Collection(store)._workspace.log(), np.random.default_rng(1)
    catalog, queries = log.catalog, real.one_of_each(lambda photos: photos % 20 == 10)
    held = {name: catalog.holds(filter.mask(catalog)) for name, filter in FILTERS.items()}
    found = {name: [] for name in FILTERS}
    for segment in Searcher(log.objects, catalog).index._segments:
        cosines, contents = queries @ segment.vectors.whole().T, catalog.contents.find(segment.hashes)
        for name, mask in held.items():
            rows = np.flatnonzero(mask[contents])
            top = np.array([rows[best(each[rows], 20)] for each in cosines])
            found[name].append((segment.hashes[top], np.take_along_axis(cosines, top, axis=1)))
    answers = {"queries": queries}
    for name, pieces in found.items():
        hashes, cosines = map(np.hstack, zip(*pieces, strict=True))
        answers[name] = np.take_along_axis(hashes, np.argsort(-cosines, axis=1)[:, :20], axis=1)
    photos = real.one_of_each(lambda photos: photos % 10 > 0)
    answers["real share"] = share_to_probe(photos, queries)
    answers["derived share"] = share_to_probe(real.draw(len(photos), generator)[1]["vector"], queries)
    np.savez(file, **answers)
