"""Readers hold a view that never changes, and wait for no one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from edits import jpeg
from pictures import scene, write_scenes
from services import wait_until

from scenedex import Collection
from scenedex.curate.grid.views import Guesses
from scenedex.web.jobs import Jobs
from scenedex.web.orders import Order
from scenedex_storage.catalog import buffers
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.tables import KeyedTable
from scenedex_workers.search.index import Index


@pytest.mark.parametrize("mapped_from", [30, 1000])
def test_forks_leave_every_earlier_table_as_it_was(mapped_from, monkeypatch):
    monkeypatch.setattr(buffers, "_MAPPED_FROM", mapped_from)
    monkeypatch.setattr(buffers, "_MOST_CHANGED", 0.5)
    generator = np.random.default_rng(0)
    table, model, kept = KeyedTable("key", {"a": np.dtype(int), "b": np.dtype(int)}), {}, []
    for turn in range(60):
        table = table.fork()
        for _ in range(2):
            keys, name = (
                generator.permutation(150)[:4].astype(np.uint64),
                generator.choice(["a", "b"][: 1 + turn // 10]),
            )
            values = generator.integers(1, 99, 4)
            table.put({"key": keys, name: values})
            for key, value in zip(keys.tolist(), values.tolist(), strict=True):
                model[key] = model.get(key, {"a": 0, "b": 0}) | {name: value}
        kept.append((table, dict(model)))
    for table, model in kept:
        assert table["key"].tolist() == list(model)
        assert table.find(np.arange(150, dtype=np.uint64)).max() == len(model) - 1
        for name in "ab":
            assert table[name].tolist() == [row[name] for row in model.values()]


def test_a_snapshot_outlasts_edits_and_ingests(store, scenes, source):
    collection = Collection(store)
    catalog = collection._workspace.log().catalog
    collection.label(scenes / "blobs", "mine", fit=False)
    collection.remove(scenes / "lines")
    write_scenes(source, 2, 70)
    collection.ingest(source, fit=False)
    assert catalog.label_counts() == {"blobs": 20, "boxes": 20, "lines": 20}
    assert len(catalog.files) == 60


def test_searches_run_side_by_side_and_hold_up_nothing(store, monkeypatch):
    collection, rank = Collection(store), Index.rank
    image, inside = collection.list()[0], threading.Barrier(3, timeout=30)

    def held_up(*arguments):
        inside.wait()
        inside.wait()
        return rank(*arguments)

    monkeypatch.setattr(Index, "rank", held_up)
    with ThreadPoolExecutor() as threads:
        searches = [threads.submit(collection.search, jpeg(scene(99)), 60) for _ in range(2)]
        inside.wait()
        assert collection.thumbnail(image.id).startswith(b"\xff\xd8")
        assert collection.remove(image.id) == 1
        inside.wait()
        assert [len(each.result()[0].results) for each in searches] == [60, 60]


def test_jobs_share_the_servers_catalog(store, monkeypatch):
    opened, load = [], Log.__init__
    monkeypatch.setattr(Log, "__init__", lambda log, objects, **options: opened.append(load(log, objects, **options)))
    collection = Collection(store)
    collection.status()
    jobs = Jobs(collection, collection._workspace.objects(), [], Guesses())
    for order, uploads in [(Order("search", names=["query"]), [jpeg(scene(99))]), (Order("duplicates"), [])] * 2:
        job = jobs.submit(order, uploads)
        assert wait_until(lambda job=job: jobs.get(job.id).state == "done", 60)
    jobs.close()
    assert len(opened) == 1
