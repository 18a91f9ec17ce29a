"""Verify, compact and export."""

import csv
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet
import pytest
from pictures import write_scenes
from product import blocks, held, ranking

from scenedex import Collection, ScenedexError


@pytest.mark.parametrize("folder", ["shards", "segments", "models"])
@pytest.mark.parametrize("harm", ["flip", "delete"])
def test_damage_is_found_and_repaired(store, built, scenes, folder, harm):
    file = min((store / folder).iterdir())
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data) if harm == "flip" else file.unlink()
    collection = Collection(store)
    assert collection.verify().damaged == [f"{folder}/{file.name}"]
    assert collection.verify(repair=True).ok
    assert collection.verify().ok
    assert held(collection) == held(Collection(built))
    assert blocks(collection) == blocks(Collection(built))
    assert ranking(collection, scenes / "blobs/0.jpg") == ranking(Collection(built), scenes / "blobs/0.jpg")


def test_a_missing_log_entry_is_damage_and_stops_a_clean_up(store):
    (store / "log/000000000002").unlink()
    shards = set((store / "shards").iterdir())
    assert not Collection(store).verify().ok
    with pytest.raises(ScenedexError, match="log"):
        Collection(store).compact(grace=0)
    assert set((store / "shards").iterdir()) == shards


def test_compact_erases_a_removed_thumbnail(store, scenes):
    collection = Collection(store)
    gone = collection.browse(label="lines").images[0]
    thumbnail = collection.thumbnail(gone.id)
    assert collection.remove(scenes / "lines") == 20
    before = ranking(collection, scenes / "blobs/0.jpg")
    report = collection.compact()
    assert report.shards_after == 1
    assert report.bytes_after < report.bytes_before
    assert not any(thumbnail in file.read_bytes() for file in store.rglob("*") if file.is_file())
    assert ranking(collection, scenes / "blobs/0.jpg") == before
    assert len(list(scenes.rglob("*.jpg"))) == 60


def test_compact_runs_beside_readers_and_writers(place, source):
    first, done = write_scenes(source, 12)[0], threading.Event()
    Collection(place).ingest(source)

    def read():
        reader = Collection(place)
        while not done.wait(0.02):
            best = reader.search(first)[0].results[0]
            assert (best.path, reader.thumbnail(best.id)[:2]) == (str(first), b"\xff\xd8")

    def compact():
        while not done.wait(0.4):
            Collection(place).compact(grace=0)

    with ThreadPoolExecutor() as threads:
        others = [threads.submit(read), threads.submit(compact)]
        try:
            for start in range(12, 22, 2):
                files = write_scenes(source, 2, start)
                Collection(place).ingest(source)
                Collection(place).remove(files[0])
                files[0].unlink()
        finally:
            done.set()
        for other in others:
            other.result()
    assert {match.path for match in Collection(place).search(first, 99)[0].results} == set(
        map(str, source.rglob("*.jpg"))
    )
    assert Collection(place).verify().ok


def test_tables_keep_text_as_text(store, scenes, tmp_path):
    collection = Collection(store)
    collection.label(scenes / "blobs", "=1+1", fit=False)
    collection.label(scenes / "lines/2.jpg", None)
    assert (
        collection.export("catalog", tmp_path / "all.csv")
        == collection.export("catalog", tmp_path / "all.parquet")
        == 60
    )
    with (tmp_path / "all.csv").open() as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"'=1+1", "boxes", "lines", ""}
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pydict()
    assert dict(zip(table["path"], table["label"], strict=True)) == held(collection)
    collection.label_from(tmp_path / "all.csv", fit=False)
    assert collection.status().labels["=1+1"] == 20
    collection.export("predictions", tmp_path / "guesses.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "guesses.parquet")["label"].to_pylist() == ["lines"]


def test_vectors_are_unit_rows_with_their_ids(built, tmp_path):
    Collection(built).export("vectors", tmp_path / "vectors.npy")
    np.testing.assert_allclose(np.linalg.norm(np.load(tmp_path / "vectors.npy"), axis=1), np.ones(60), rtol=1e-5)
    assert (tmp_path / "vectors.ids.txt").read_text().split() == [each.id for each in Collection(built).browse().images]


def test_the_papers_query_on_the_export_equals_corner_pairs(built, scenes, tmp_path):
    Collection(built).export("corners", tmp_path / "corners.sqlite", matches=60)
    database, query = sqlite3.connect(tmp_path / "corners.sqlite"), str(scenes / "boxes/1.jpg")
    [image] = database.execute("SELECT id_image FROM image WHERE path = ?", [query]).fetchone()
    counted = """SELECT path, count(*) FROM corner a, corner c JOIN image ON image.id_image = c.id_image
        WHERE a.id_image = ? AND a.coord_x BETWEEN c.coord_x - 20 AND c.coord_x + 20
        AND a.coord_y BETWEEN c.coord_y - 20 AND c.coord_y + 20 GROUP BY path"""
    stored = """SELECT path, number_corner_points FROM match_image JOIN image ON id_image = id_similar_image
        WHERE id_image_in = ?"""
    found = {match.path: match.score for match in Collection(built).search(query, 60, method="corner-pairs")[0].results}
    none = dict(database.execute("SELECT path, 0 FROM image"))  # The paper's query has no row for a count of 0.
    pairs = dict(database.execute(counted, [image]))
    assert found == none | pairs
    assert dict(database.execute(stored, [image])) == pairs


def test_compact_spares_another_writers_temporary_files(store):
    for name, age in (("fresh", 0), ("old", 4000)):
        (store / "tmp" / name).write_bytes(b"x")
        os.utime(store / "tmp" / name, (time.time() - age,) * 2)
    Collection(store).compact(grace=0)
    assert os.listdir(store / "tmp") == ["fresh"]
