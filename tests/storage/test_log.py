"""The store against a simple model of a collection, with failures in its calls."""

import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from faults import Crash, InProcess, StoreFaults
from pictures import save, scene, write_scenes
from product import counts, held, require

from scenedex import Collection, ScenedexError
from scenedex_storage.catalog import log
from scenedex_storage.catalog.entry import Change, Entry, content_hash
from scenedex_storage.format.marker import MARKER
from scenedex_storage.format.objects import FOLDERS, HEAD, Objects, Ref
from scenedex_storage.stores import retry
from scenedex_storage.stores.opening import open_store


@pytest.fixture
def faults(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    monkeypatch.setattr(retry, "_PAUSE", 0)
    monkeypatch.setattr(log, "_FEWEST_ENTRIES", 2)
    return StoreFaults(monkeypatch)


def state(place):
    """Each path's content and label, from a store that must be whole."""
    collection = Collection(place)
    assert collection.verify().ok
    catalog = collection._workspace.log().catalog
    return {catalog.path(at): (int(catalog.files["hash"][at]), catalog.label(at)) for at in catalog.positions()}


def copied(place, target):
    old, new = open_store(place), open_store(target)
    for key in [
        MARKER,
        HEAD,
        *(found.key for folder in ("log", "checkpoints", *FOLDERS) for found in old.list(folder)),
    ]:
        new.create(key, old.get(key))
    return target


def assert_between(found, before, after):
    for path in {*found, *before, *after}:
        assert found.get(path) in (before.get(path), after.get(path))


@pytest.mark.parametrize("kind", ["crash", "lost reply"])
def test_a_fault_at_every_store_call_loses_nothing(place, source, faults, kind):
    files = write_scenes(source, 3)
    Collection(f"{place}/0").ingest(source, features="paper", fit=False)
    save(scene(7), files[0])
    files[1].rename(source / "moved.jpg")
    steps = [
        lambda collection: collection.ingest(source, prune=True),
        lambda collection: collection.label(files[0], "mine", fit=False),
        lambda collection: str(files[2]) in held(collection) and collection.remove(files[2]),
        lambda collection: collection.compact(grace=0),
    ]
    for number, step in enumerate(steps):
        start, clean = f"{place}/{number}", Collection(copied(f"{place}/{number}", f"{place}/{number + 1}"))
        faults.arm(None, None)
        step(clean)
        calls, before, after = faults.calls, state(start), state(f"{place}/{number + 1}")
        assert calls > 3
        for at in range(calls):
            trial = copied(start, f"{place}/{number}-{at}")
            faults.arm(kind, at)
            with suppress(Crash):
                step(Collection(trial))
            faults.arm(None, None)
            if kind == "crash":
                assert_between(state(trial), before, after)
                step(Collection(trial))
            assert state(trial) == after
            assert {match.path for match in Collection(trial).search(files[0])[0].results} == after.keys()


@pytest.mark.parametrize("seed", range(2))
def test_a_random_life_matches_a_simple_model(place, source, faults, seed):
    generator, model, fresh = random.Random(seed), {}, iter(range(1000))
    Collection(place).ingest(source, features="paper")
    for _ in range(30):
        before, path = dict(model), generator.choice([*model] or [None])
        action = (
            generator.choice(["add", "add", "replace", "remove", "relabel", "compact"]) if len(model) > 2 else "add"
        )
        label = generator.choice("ab")
        if action in ("add", "replace"):
            file = save(scene(number := next(fresh)), source / (f"{number}.jpg" if action == "add" else path))
            model[str(file)] = content_hash(file.read_bytes())[0], model.get(str(file), (0, None))[1]
        elif action == "remove":
            os.remove(path)
            del model[path]
        elif action == "relabel":
            model[path] = model[path][0], label
        for crash_at in (generator.randrange(40), None):
            faults.arm(None if crash_at is None else "crash", crash_at)
            with suppress(Crash):
                collection = Collection(place)
                if action == "relabel":
                    collection.label(path, label, fit=False)
                elif action == "compact":
                    collection.compact(grace=0)
                elif action == "remove" and label == "a" and path in held(collection):
                    collection.remove(path)
                else:
                    counts(collection.ingest(source, prune=True))
            faults.arm(None, None)
            assert_between(state(place), before, model)
        assert state(place) == model
        assert {match.path for match in collection.search(next(iter(model)), 99)[0].results} == model.keys()


def test_racing_writers_each_commit_once(place):
    Objects(open_store(place), create=True)

    def write(writer):
        own = log.Log(Objects(open_store(place)))
        for number in range(10):
            own.commit(lambda _, key=f"tmp/{writer}{number}": Entry(Change((Ref(key, 0, 0),))))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(write, range(6)))
    catalog = log.Log(Objects(open_store(place))).catalog
    assert catalog.sequence == len(catalog.objects) == 60


def test_a_full_disk_loses_nothing(tmp_path, scenes):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk], capture_output=True)
    require(mount.returncode == 0, "the right to mount a small tmpfs")
    try:
        refusals = 0
        for kilobytes in (64, 300, 900, 1800, 3000, 5000, 50_000):
            subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", disk], check=True)
            try:
                Collection(disk).ingest(scenes, labels="folders")
            except ScenedexError as error:
                refusals += "No space left" in str(error)
            assert Collection(disk).verify().ok
        assert refusals >= 4
        assert len(held(Collection(disk))) == Collection(disk).status().model.labelled == 60
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_newer_format_is_refused(store):
    (store / MARKER).write_text('{"format": 3}')
    with pytest.raises(ScenedexError, match="store format 3"):
        Collection(store).status()


def test_someone_elses_folder_is_not_made_a_store(tmp_path):
    save(scene(0), tmp_path / "models/portrait.jpg")
    with pytest.raises(ScenedexError, match="holds other files"):
        Collection(tmp_path).create()


def test_a_server_that_overwrites_is_refused(prefix, monkeypatch):
    monkeypatch.setattr("scenedex_storage.stores.bucket.Bucket.create", lambda *_: True)
    with pytest.raises(ScenedexError, match="If-None-Match"):
        Collection(prefix).create()
