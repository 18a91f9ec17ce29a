"""A large collection's checkpoint is mapped, and checked as it is used. Here every collection counts as large."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from edits import jpeg
from faults import flip_column
from pictures import scene
from product import held, ranking, upload

from scenedex import Collection, ScenedexError
from scenedex_storage.catalog import buffers, log
from scenedex_storage.catalog.attributes import ROW, State
from scenedex_storage.catalog.buffers import MappedBuffer
from scenedex_storage.catalog.entry import Entry, columns_of
from scenedex_storage.errors import DamagedObjectError
from scenedex_storage.format import bundle, cache, checked
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.opening import open_store


@pytest.fixture(autouse=True)
def _all_large(monkeypatch):
    monkeypatch.setattr(log, "_LARGE", 1)
    monkeypatch.setattr(bundle, "_CHECKED_AT_ONCE", 64)
    monkeypatch.setattr(checked, "BLOCK", 64)
    monkeypatch.setattr(buffers, "_MOST_CHANGED", 0.1)


def write_checkpoint(place):
    log.Log(Objects(open_store(place))).checkpoint(factor=0)


def rows_of(catalog, ids, generator):
    rows = np.zeros(len(ids), ROW)
    rows["id"], rows["hash"] = ids, generator.integers(1, 900, len(ids))
    rows["state"] = generator.choice([State.IMAGE, State.REMOVED], len(ids), p=[0.9, 0.1])
    rows["given"] = catalog.texts.numbers(map(str, generator.integers(50, size=len(ids))))
    labelled = np.unique(rows["hash"][:2])
    labels = {"label": catalog.texts.numbers(["mine"] * len(labelled)), "label_version": np.ones(len(labelled), int)}
    return Entry(files=columns_of(rows, [f"/images/{each}" for each in ids]), contents={"hash": labelled} | labels)


def described(catalog):
    positions = catalog.find(np.arange(1500, dtype=np.uint64))
    images = catalog.with_content(np.arange(900, dtype=np.uint64))
    labels = [catalog.texts[label] for label in catalog.labels]
    return positions.tolist(), np.array(images).tolist(), labels, list(catalog.paths(catalog.positions()))


def test_snapshots_on_a_mapped_checkpoint_equal_those_from_the_log_alone(place, monkeypatch):
    plain, generator = log.Log(Objects(open_store(place), create=True)), np.random.default_rng(0)
    plain.commit(lambda catalog: rows_of(catalog, np.arange(800), generator))
    plain.checkpoint(factor=0)
    mapped, kept = log.Log(Objects(open_store(place))), []
    for turn in range(30):  # They change rows and add some, until the spare room is used up.
        ids = np.append(generator.permutation(800 + 6 * turn)[:5], 800 + 6 * turn + np.arange(6))
        plain.commit(lambda catalog, ids=ids: rows_of(catalog, ids, generator))
        kept.append((mapped.refresh(), described(plain.catalog)))
    shared = [isinstance(catalog.files._buffers["hash"], MappedBuffer) for catalog, _ in kept]
    assert all(shared[:15])
    assert not shared[-1]
    for catalog, expected in kept:
        assert described(catalog) == expected
    mapped.checkpoint(factor=0)
    assert described(log.Log(Objects(open_store(place))).catalog) == kept[-1][1]


def test_a_reader_moves_on_to_a_newer_checkpoint(store, scenes, monkeypatch):
    monkeypatch.setattr(log, "_FEWEST_ENTRIES", 0)
    reader = Collection(store)
    reader.status()
    Collection(store).label(scenes / "blobs/0.jpg", "mine", fit=False)
    assert reader.status().labels["mine"] == 1
    assert isinstance(reader._workspace.log().catalog.contents._buffers["label"], MappedBuffer)


def test_a_column_is_checked_only_where_it_is_read():
    data = bytearray(bundle.pack({"values": np.arange(300).reshape(100, 3)}))
    data[data.index((160).to_bytes(8, "little"))] ^= 1  # In row 53, and in a block with rows 53 to 55.
    for row in range(100):
        column = bundle.Bundle.of("object", data).checked("values")
        if 53 <= row <= 55:
            with pytest.raises(DamagedObjectError):
                column.take(np.array([row]))
        else:
            assert column.take(np.array([row]))[0, 0] == 3 * row
    for read in (column.whole, lambda: column.covering(np.array([10]), np.array([90]))):
        with pytest.raises(DamagedObjectError):
            read()


@pytest.mark.parametrize(
    "column",
    ["files/id", "files/renamed", "files/path", "files/path#bounds", "files/size#blocks", "lookups/hash/positions"],
)
def test_damage_gives_no_wrong_answer_and_is_repaired(store, column):
    def answers():
        return ranking(collection, jpeg(scene(99))), held(collection)

    write_checkpoint(store)
    collection = Collection(store)
    right = answers()
    flip_column(file := max((store / "checkpoints").iterdir()), column)
    assert answers() == right  # A running reader sees that the file has changed.
    collection = Collection(store)
    if column.endswith("#blocks"):
        assert answers() == right
    else:
        with pytest.raises(ScenedexError, match=f"checkpoints/{file.name} is damaged"):
            answers()
        assert answers() == right
    assert Collection(store).verify(repair=True).damaged == [f"checkpoints/{file.name}"]
    assert Collection(store).verify().ok


def test_a_damaged_or_foreign_copy_in_the_cache_is_fetched_again(store, scenes, prefix, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEDEX_CACHE", str(tmp_path / "cache"))
    other = shutil.copytree(store, tmp_path / "other")
    for place in (store, other):
        Collection(place).label(scenes / "blobs/0.jpg", place.name, fit=False)
        write_checkpoint(place)
    right = Collection(upload(store, prefix)).search(jpeg(scene(99)), 60)
    [copy] = tmp_path.glob("cache/*/checkpoints/*")
    flip_column(copy, "files/path")
    assert Collection(prefix).search(jpeg(scene(99)), 60) == right
    shutil.copy(max((other / "checkpoints").iterdir()), copy)
    assert "store" in Collection(prefix).status().labels
    assert copy.read_bytes() == max((store / "checkpoints").iterdir()).read_bytes()


def test_readers_that_start_at_once_fetch_one_copy_in_pieces(store, prefix, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEDEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_PIECE", 4096)
    write_checkpoint(store)
    upload(store, prefix)
    fetch, fetched = cache.Cache._fetch, []
    monkeypatch.setattr(cache.Cache, "_fetch", lambda *arguments: fetched.append(fetch(*arguments)))
    with ThreadPoolExecutor(4) as threads:
        logs = list(threads.map(log.Log, [Objects(open_store(prefix)) for _ in range(4)]))
    assert (len(fetched), [each.catalog.count() for each in logs]) == (1, [60] * 4)


def test_a_checkpoint_that_is_replaced_while_it_is_opened_is_not_passed_over(store, scenes, monkeypatch):
    def replaced_first(*arguments):
        monkeypatch.setattr(log.Log, "_map", real)
        Collection(store).label(scenes / "blobs/0.jpg", "mine", fit=False)
        write_checkpoint(store)
        return real(*arguments)

    write_checkpoint(store)
    real = log.Log._map
    monkeypatch.setattr(log.Log, "_map", replaced_first)
    assert log.Log(Objects(open_store(store))).catalog.rows_set == 0
