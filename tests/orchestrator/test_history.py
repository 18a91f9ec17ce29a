"""History, undo and renaming."""

import random
import shutil

import numpy as np
import pytest
from edits import jpeg
from faults import InProcess
from pictures import save, scene, write_scenes
from product import held

from scenedex import Collection, Filter, ScenedexError
from scenedex_storage.catalog import edits, log
from scenedex_storage.catalog.attributes import Giver


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    monkeypatch.setattr(log, "_FEWEST_ENTRIES", 3)


def state(store):
    return [(image.path, image.label, image.label_source) for image in Collection(store).list()]


def suggest(collection, image, label):
    own = collection._workspace.log()
    return edits.give_labels(own, np.array([own.catalog.position_of(image.id)]), [label], Giver.MODEL)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_are_undone_one_by_one_after_a_restart(collection, source, tmp_path, seed):
    generator, store, files = random.Random(seed), tmp_path / "store", write_scenes(source, 12)
    shutil.copy(files[0], source / "lines/twin.jpg")
    collection.ingest([source / "blobs", source / "lines"], labels="folders", fit=False, features="paper")
    collection.ingest(source, fit=False)
    states = []
    for _ in range(40):
        before, image, name = state(store), generator.choice(collection.list()), generator.choice(["a", "b", "lines"])
        action = generator.choice(["label", "clear", "folder", "rename", "rename some", "suggest", "remove", "undo"])
        count = len(collection.history(limit=None))
        if action in ("label", "clear"):
            collection.label(image.id, name if action == "label" else None, fit=False)
        elif action == "folder":
            collection.label(None, name, filter=Filter(under=image.path.rpartition("/")[0]), fit=False)
        elif action.startswith("rename") and image.label:
            filter = Filter(under=image.path) if "some" in action else None
            collection.rename_label(image.label, name, filter=filter, fit=False)
            assert collection.image(image.id).label == name
        elif action == "suggest":
            suggest(collection, image, name)
        elif action == "remove" and len(before) > 3:
            collection.remove(image.id)
        elif action == "undo" and states:
            collection.undo()
            assert state(store) == states.pop()
        if len(collection.history(limit=None)) > count:
            states.append(before)
    assert len(states) > 10
    while states:
        assert Collection(store).history()[0] == Collection(store).undo()
        assert state(store) == states.pop()
    with pytest.raises(ScenedexError, match="nothing to undo"):
        collection.undo()


def test_an_undo_follows_moves_and_edits_in_place(collection, source):
    files = write_scenes(source, 3)
    collection.ingest(source, labels="folders", fit=False, features="paper")
    collection.label(files[0], "first", fit=False)
    collection.label(files[:2], "second", fit=False)
    collection.rename_label("lines", "strokes", fit=False)
    for turn in range(2):
        save(scene(50 + turn), files[0])
        collection.ingest(source, fit=False)
    for file in files[1:]:
        file.rename(file.with_name("moved.jpg"))
    collection.ingest(source, prune=True, fit=False)
    for expected in ("second second strokes", "second second lines", "first boxes lines"):
        assert " ".join(image.label for image in collection.list()) == expected
        collection.undo()
    assert [image.label for image in collection.list()] == ["blobs", "boxes", "lines"]


def test_a_rename_keeps_who_gave_the_label_and_outlasts_ingests(store, scenes):
    collection = Collection(store)
    collection.label(scenes / "lines/2.jpg", "blobs", fit=False)
    assert collection.rename_label("blobs", "ovals") == 21
    assert collection.classify(jpeg(scene(99)))[0].label == "ovals"
    collection.ingest(scenes, labels="folders")
    assert [image.label_source for image in collection.list(Filter(label="ovals"))] == ["source"] * 20 + ["person"]
    assert [edit.summary for edit in collection.history()] == [
        "renamed 'blobs' to 'ovals' on 21 images",
        "labelled 1 image as 'blobs'",
    ]
    with pytest.raises(ScenedexError, match="no image has the label 'blobs'"):
        collection.rename_label("blobs", "again")


@pytest.mark.parametrize("features", ["paper", "rich"])
def test_an_undone_removal_is_searchable_even_after_a_refit(collection, source, features):
    files = write_scenes(source, 6)
    collection.ingest(source, labels="folders", features="paper")
    before = held(collection)
    collection.remove(source / "blobs")
    collection.fit(features=features)
    assert collection.undo().images == 2
    assert held(collection) == before
    assert collection.search(jpeg(scene(0), 90))[0].results[0].path == str(files[0])
    assert collection.verify().ok


def test_an_undone_removal_brings_back_no_path_that_has_moved(collection, source):
    files = write_scenes(source, 3)
    collection.ingest(source, fit=False)
    collection.remove(files[0])
    elsewhere = source.rename(source.with_name("elsewhere"))
    collection.ingest(elsewhere, prune=True, fit=False)
    collection.undo()
    assert set(held(collection)) == set(map(str, elsewhere.rglob("*.jpg")))


def test_an_undo_that_compact_made_impossible_says_so(collection, source):
    files = write_scenes(source, 4)
    shutil.copy(files[0], source / "twin.jpg")
    collection.ingest(source, features="paper")
    collection.label(files[2], "mine", fit=False)
    collection.remove(files[:2])
    collection.compact()
    assert [edit.erased for edit in collection.history()] == [1, 0]
    with pytest.raises(ScenedexError, match="1 of 2 images, since compact"):
        collection.undo()
    assert set(held(collection)) == set(map(str, source.rglob("*.jpg"))) - {str(files[1])}
    assert collection.verify().ok
    assert collection.undo().kind == "label"


def test_an_undo_that_names_its_edit_happens_once(store, scenes):
    collection = Collection(store)
    for label in ("first", "second"):
        collection.label(scenes / "blobs/0.jpg", label, fit=False)
    newest = collection.history()[0].id
    collection.undo(newest)
    with pytest.raises(ScenedexError, match="not the newest"):
        collection.undo(newest)
    assert held(collection)[str(scenes / "blobs/0.jpg")] == "first"


def test_edits_of_a_format_1_store_are_undone(format_1):
    collection, before = Collection(format_1.store), state(format_1.store)
    assert collection.history() == []
    collection.rename_label("lines", "strokes", fit=False)
    assert [label for _, label, _ in state(format_1.store)] == [
        "strokes" if label == "lines" else label for _, label, _ in before
    ]
    collection.label("/", "all", fit=False)
    collection.remove("/")
    for _ in range(3):
        collection.undo()
    assert state(format_1.store) == before
