"""When the model is fitted again, and that search never depends on the classifier."""

from dataclasses import replace

import pytest
from edits import jpeg
from faults import InProcess
from pictures import save, scene, write_scenes
from PIL import Image

from scenedex import Collection, ScenedexError, Watcher
from scenedex_storage.errors import CancelledError
from scenedex_workers import limits
from scenedex_workers.extract.families import FAMILIES
from scenedex_workers.tasks import reduce


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


def found(collection):
    return len(collection.search(jpeg(scene(99)), 99)[0].results)


def test_search_works_when_training_is_refused(collection, source, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 2)
    write_scenes(source, 6)
    with pytest.raises(ScenedexError, match="past the limit"):
        collection.ingest(source, labels="folders", features="paper")
    assert collection.status().model.images == found(collection) == 6


def test_a_failed_training_leaves_the_new_index_and_the_old_classifier(store, source, monkeypatch):
    collection = Collection(store)
    before = collection.classify(jpeg(scene(99)))
    write_scenes(source, 1, 70)
    collection.ingest(source, fit=False)
    with monkeypatch.context() as patch, pytest.raises(ScenedexError, match="Train"):
        patch.delattr(reduce, "train_classifier")
        collection.fit()
    collection.compact(grace=0)
    assert (found(collection), collection.status().stale) == (61, True)
    assert Collection(store).classify(jpeg(scene(99))) == before
    collection.fit(full=False)
    assert (collection.status().stale, len(list((store / "models").iterdir()))) == (False, 2)


def test_search_works_after_a_cancelled_first_ingest(collection, scenes, tmp_path):
    class Cancelling(Watcher):
        def progress(self, stage, done, total):
            if done:
                self.cancel()

    with pytest.raises(CancelledError):
        Collection(tmp_path / "store", watcher=Cancelling()).ingest(scenes, features="paper")
    assert found(collection) == collection.status().images > 0


@pytest.mark.parametrize("distinct", [False, True])
def test_a_turnover_of_contents_refits(collection, source, distinct):
    for number in range(20):
        save(Image.new("L", (64, 64), number * distinct), source / f"blanks/{number}.png")
    collection.ingest(source, features="paper")
    collection.remove(source / "blanks")
    write_scenes(source / "photos", 8)
    collection.ingest(source / "photos", fit=False)
    assert collection.status().stale
    collection.ingest(source / "photos")
    assert (collection.status().model.images, collection.status().stale) == (8, False)


def test_moves_and_copies_do_not_refit(collection, source):
    files = write_scenes(source, 4)
    collection.ingest(source, features="paper")
    for file in files:
        file.with_name(f"copy-{file.name}").write_bytes(file.read_bytes())
        file.rename(file.with_name(f"moved-{file.name}"))
    collection.ingest(source, prune=True)
    assert (collection.status().model.images, collection.status().stale) == (4, False)


@pytest.mark.parametrize("stage", ["Projecting", "Training the SVM"])
def test_a_label_during_a_full_fit_keeps_both(store, scenes, stage):
    Collection(store).remove(scenes / "lines/2.jpg")

    class Labelling(Watcher):
        def progress(self, now, done, total):
            if (now, done) == (stage, 0):
                Collection(store).label(scenes / "blobs/0.jpg", "mine")

    report = Collection(store, watcher=Labelling()).fit()
    assert (report.images, report.classes, Collection(store).status().stale) == (59, 4, False)


def test_a_new_extractor_version_gets_a_new_projection(collection, source, monkeypatch):
    files = write_scenes(source, 4)
    collection.ingest(source, features="paper")
    collection.remove(files[0])
    monkeypatch.setitem(FAMILIES, "gist", replace(FAMILIES["gist"], name="gist@2"))
    assert collection.status().stale
    with pytest.raises(ScenedexError, match="another release"):
        found(collection)
    assert (collection.fit(full=False).images, found(collection)) == (3, 3)
