"""Each kind of object is cut, flipped, zeroed or deleted: answers are right or refused, and repairs lose nothing."""

import shutil
from functools import partial

import numpy as np
import pytest
from edits import jpeg
from faults import InProcess, flip_column, flipped
from pictures import scene, write_scenes
from product import follow, held, ranking, run, upload

from scenedex import Collection, ScenedexError
from scenedex_storage.catalog import log
from scenedex_storage.stores.opening import open_store

HARMS = {
    "cut": lambda data: data[: len(data) // 2],
    "flip": lambda data: flipped(data, len(data) // 2),
    "zero": lambda data: bytes(len(data)),
    "empty": lambda data: b"",
    "delete": lambda data: None,
}
KINDS = ("marker", "head", "covered entry", "entry", "last entry", "checkpoint")
KINDS += ("shard", "segment", "corner index", "projection", "classifier")


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """A store with a checkpoint and later entries, and its images."""
    folder = tmp_path_factory.mktemp("lived")
    files, collection = write_scenes(folder / "images", 12), Collection(folder / "store", workers=1)
    collection.ingest(folder / "images", labels="folders", features="paper")
    for turn in range(32):
        collection.label(files[0], f"turn {turn}", fit=False)
    collection.label(files[1], None, fit=False)
    collection.label(files[0], "blobs")
    collection.remove(files[2])
    collection.fit(full=False)
    return folder


@pytest.fixture(params=["present", "away"])
def sources(request, lived):
    if request.param == "away":
        (lived / "images").rename(lived / "away")
        request.addfinalizer(lambda: (lived / "away").exists() and (lived / "away").rename(lived / "images"))
    return request.param


def segment_of(store, *, vectors=True):
    """The corner index lies in the same folder, and has no vectors."""
    return min(file for file in (store / "segments").iterdir() if (b'"vector"' in file.read_bytes()[:8192]) == vectors)


def file_of(store, kind):
    models = sorted((store / "models").iterdir(), key=lambda file: b"review/" in file.read_bytes()[:8192])
    entries = sorted((store / "log").iterdir())
    return {
        "marker": store / "scenedex.json",
        "head": store / "head",
        "covered entry": entries[1],
        "entry": entries[-2],
        "last entry": entries[-1],
        "checkpoint": max((store / "checkpoints").iterdir()),
        "shard": max((store / "shards").iterdir(), key=lambda file: file.stat().st_size),
        "segment": segment_of(store),
        "corner index": segment_of(store, vectors=False),
        "projection": models[0],
        "classifier": models[1],
    }[kind]


def harm(file, how):
    data = HARMS[how](file.read_bytes())
    file.unlink() if data is None else file.write_bytes(data)


def answers(store, ids, scratch):
    """What each command answers, without those that refuse."""
    collection, query = Collection(store), jpeg(scene(99))

    def exported(what, name, read):
        collection.export(what, scratch / name)
        return read(scratch / name)

    commands = {
        "labels": lambda: held(collection),
        "status": lambda: collection.status().labels,
        "classify": lambda: collection.classify(query)[0].label,
        "suspects": lambda: [each.id for each in collection.suspects()],
        "predict": lambda: [(each.id, each.label) for each in collection.predict()] or None,
        "vectors": lambda: exported("vectors", "v.npy", lambda file: np.load(file).shape),
        "catalog": lambda: exported("catalog", "all.csv", lambda file: file.read_text()),
    }
    for method in ("descriptor", "corners"):
        commands[method] = partial(ranking, collection, query, method)
    commands |= {image: partial(collection.thumbnail, image) for image in ids}
    found = {}
    for name, command in commands.items():
        try:
            found[name] = command()
        except ScenedexError as error:
            assert "scenedex verify --repair" in str(error) or "restore it from a backup" in str(error), name
    return {name: answer for name, answer in found.items() if answer is not None}


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_no_wrong_answer_and_a_repair_loses_nothing(lived, sources, kind, tmp_path):
    ids = [image.id for image in Collection(lived / "store").browse().images]
    right = answers(lived / "store", ids, tmp_path)
    assert len(right) == 9 + len(ids)
    refitted = {"descriptor", "suspects"} if kind == "projection" else set()  # On one image fewer than at first.
    for how in HARMS:
        store = shutil.copytree(lived / "store", tmp_path / how)
        harm(file_of(store, kind), how)
        before = answers(store, ids, tmp_path)
        assert before.items() <= right.items(), how
        report = Collection(store).verify(repair=True)
        after = answers(store, ids, tmp_path)
        assert after.keys() >= before.keys(), how
        assert all(after[name] == right[name] for name in after.keys() - refitted), how
        beyond_repair = kind in ("entry", "last entry") or (kind, sources) == ("shard", "away")
        assert report.ok == Collection(store).verify().ok == (not beyond_repair), how
        assert beyond_repair or after.keys() == right.keys(), how


@pytest.mark.parametrize("sources", ["away"], indirect=True)
def test_a_repair_without_the_source_keeps_the_sound_columns_and_says_what_waits(lived, sources, tmp_path):
    store = shutil.copytree(lived / "store", tmp_path / "store")
    collection, shard = Collection(store), file_of(store, "shard")
    before, model = held(collection), collection.status().model
    flip_column(shard, "gist")
    result = run("verify", "--repair", "--store", store)
    assert (result.returncode, "wait for their files" in result.stderr, shard.exists()) == (1, True, True)
    assert f"{lived}/images/" in result.stderr
    assert (held(collection), collection.status().model) == (before, model)
    assert all(collection.thumbnail(image.id) for image in collection.browse().images)
    with pytest.raises(ScenedexError, match="would leave out"):
        collection.fit()
    write_scenes(tmp_path / "more", 12, 20)
    collection.ingest(tmp_path / "more")
    collection.compact(grace=0)
    assert len(collection.search(jpeg(scene(0)), 99)[0].results) == len(before) + 12

    (lived / "away").rename(lived / "images")
    follow(result.stderr)
    assert (collection.verify().ok, collection.status().waiting, shard.exists()) == (True, 0, False)
    assert held(collection).items() > before.items()


def test_a_repair_takes_an_identical_file_and_never_a_changed_one(collection, source, tmp_path):
    files = write_scenes(source, 3)
    shutil.copy(files[0], source / "twin.jpg")
    collection.ingest(source, labels="folders", features="paper")
    before = held(collection)
    files[0].unlink()
    files[1].write_text("no longer a picture")
    for shard in (tmp_path / "store/shards").iterdir():
        shard.unlink()
    assert collection.verify(repair=True).waiting_for == [str(files[1])]
    assert held(collection) == before


@pytest.mark.parametrize("lost", [slice(1, 3), slice(2, 5), slice(-2, None)])
def test_any_gap_in_the_log_is_refused(store, scenes, lost):
    running = Collection(store)
    running.status()
    for turn in range(3):
        Collection(store).label(scenes / "blobs/0.jpg", f"turn {turn}", fit=False)
    entries = sorted((store / "log").iterdir())
    for entry in entries[lost]:
        entry.unlink()
    for command in (Collection.status, lambda each: each.ingest(scenes), lambda each: each.compact(grace=0)):
        with pytest.raises(ScenedexError, match=f"{entries[lost][0].name} is missing"):
            command(Collection(store))
    assert not running.verify(repair=True).ok
    assert set((store / "log").iterdir()) == set(entries) - set(entries[lost])


def test_a_gap_in_a_format_1_log_is_refused(format_1):
    for entry in sorted((format_1.store / "log").iterdir())[-4:-2]:
        entry.unlink()
    with pytest.raises(ScenedexError, match="is missing"):
        Collection(format_1.store).status()


def test_lost_last_entries_can_be_given_up(store, scenes):
    Collection(store).label(scenes / "blobs/0.jpg", "mine", fit=False)
    max((store / "log").iterdir()).unlink()
    with pytest.raises(ScenedexError, match=f"or delete {store}/head"):
        Collection(store).status()
    (store / "head").unlink()
    assert Collection(store).status().labels["blobs"] == 20


def test_an_entry_from_another_history_is_refused(store, scenes, tmp_path):
    other = shutil.copytree(store, tmp_path / "other")
    for place in (store, other):
        for turn in range(2):
            Collection(place).label(scenes / "blobs/0.jpg", f"{place.name} {turn}", fit=False)
    shutil.copy(max((other / "log").iterdir()), store / "log")
    with pytest.raises(ScenedexError, match="does not follow"):
        Collection(store).status()


def test_a_repaired_log_needs_neither_the_damaged_entry_nor_the_checkpoint(lived, tmp_path):
    store = shutil.copytree(lived / "store", tmp_path / "store")
    harm(file_of(store, "covered entry"), "zero")
    harm(file_of(store, "shard"), "flip")
    assert Collection(store).verify(repair=True).ok
    shutil.rmtree(store / "checkpoints")
    assert held(Collection(store)) == held(Collection(lived / "store"))
    assert Collection(store).verify().ok


@pytest.mark.parametrize("column", ["hash", "vector", "points"])
def test_a_segment_that_is_damaged_under_a_running_reader_is_refused(store, column):
    collection = Collection(store)
    collection.search(jpeg(scene(99)))
    flip_column(file_of_segment := segment_of(store), column)
    with pytest.raises(ScenedexError, match=f"{file_of_segment.name} is damaged"):
        collection.search(jpeg(scene(99)))


def test_a_damaged_format_1_thumbnail_is_refused(format_1):
    for shard in (format_1.store / "shards").iterdir():
        flip_column(shard, "thumbnail")
    with pytest.raises(ScenedexError, match="is damaged"):
        Collection(format_1.store).thumbnail(format_1.answers["images"][0]["id"])


@pytest.mark.parametrize("how", HARMS)
def test_damage_in_s3_is_found_and_repaired(lived, prefix, how):
    upload(lived / "store", prefix)
    store, keys = open_store(prefix), []
    for kind in ("covered entry", "shard", "segment"):
        keys.append(key := str(file_of(lived / "store", kind).relative_to(lived / "store")))
        data = HARMS[how](store.get(key))
        store.delete(key)
        data is None or store.create(key, data)
    report = Collection(prefix).verify(repair=True)
    assert (report.ok, set(report.damaged)) == (True, set(keys))
    assert ranking(Collection(prefix), jpeg(scene(99))) == ranking(Collection(lived / "store"), jpeg(scene(99)))


def test_a_damaged_copy_in_the_cache_is_fetched_again(built, prefix, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEDEX_CACHE", str(tmp_path / "cache"))
    running = Collection(upload(built, prefix))
    right = ranking(running, jpeg(scene(99)))
    for how in ("flip", "cut", "empty"):
        for reader in (running, Collection(prefix)):
            for copy in tmp_path.glob("cache/*/*/*"):
                harm(copy, how)
            assert ranking(reader, jpeg(scene(99))) == right


def test_fits_alone_do_not_grow_the_cache(prefix, source, tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEDEX_CACHE", str(tmp_path / "cache"))
    write_scenes(source, 3)
    Collection(prefix).ingest(source, features="paper")
    for _ in range(4):
        Collection(prefix).fit()
    assert 1 <= len(list(tmp_path.glob("cache/*/*/*"))) <= 2


def test_a_checkpoint_of_another_history_is_ignored(store, scenes, tmp_path, monkeypatch):
    other = shutil.copytree(store, tmp_path / "other")
    Collection(store).label(scenes / "blobs/0.jpg", "ours", fit=False)
    monkeypatch.setattr(log, "_FEWEST_ENTRIES", 0)
    Collection(other).label(scenes / "blobs/0.jpg", "theirs", fit=False)
    shutil.copytree(other / "checkpoints", store / "checkpoints")
    assert held(Collection(store))[str(scenes / "blobs/0.jpg")] == "ours"


@pytest.mark.parametrize("sources", ["away"], indirect=True)
def test_a_repair_keeps_the_segments_of_images_that_wait(lived, sources, tmp_path):
    store = shutil.copytree(lived / "store", tmp_path / "store")
    for file in [file_of(store, "shard"), file_of(store, "projection")]:
        file.unlink()
    before = ranking(Collection(store), jpeg(scene(99)), "corners")
    assert len(Collection(store).verify(repair=True).remaining) == 2
    assert ranking(Collection(store), jpeg(scene(99)), "corners") == before


def test_a_lost_head_is_found_and_written_again(store):
    (store / "head").unlink()
    assert Collection(store).verify(repair=True).damaged == ["head"]
    assert (store / "head").exists()
