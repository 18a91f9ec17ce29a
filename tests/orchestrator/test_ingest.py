"""Folders as people really have them, and their changes over time."""

import os
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from faults import InProcess
from pictures import save, scene, write_scenes
from PIL import Image
from product import blocks, counts, held

from scenedex import Collection, CornerSettings, ScenedexError, Watcher
from scenedex.dispatch.local import LocalExecutor
from scenedex_storage.errors import CancelledError
from scenedex_workers.extract.families import FAMILIES
from scenedex_workers.media.decoding import decode
from scenedex_workers.vision import colour
from scenedex_workers.vision.corners import corners, quick_corners
from scenedex_workers.vision.resizing import fit_within


@pytest.fixture
def sent(monkeypatch):
    """The kinds of the tasks that go to the pool."""
    kinds, send = [], LocalExecutor.send
    monkeypatch.setattr(LocalExecutor, "send", lambda self, *task: (kinds.append(task[2]), send(self, *task)))
    return kinds


def test_a_rerun_does_only_what_changed(collection, source, sent):
    files = write_scenes(source, 9)
    assert counts(collection.ingest(source, labels="folders")) == {"added": 9}
    sent.clear()
    assert counts(collection.ingest(source, labels="folders")) == {"unchanged": 9}
    assert not sent
    save(scene(50), files[0])
    write_scenes(source, 1, 9)
    assert counts(collection.ingest(source)) == {"added": 1, "updated": 1, "unchanged": 8}
    assert "Solve" not in sent
    assert collection.search(save(scene(50), source.parent / "again.png"))[0].results[0].path == str(files[0])


def test_the_model_is_refitted_when_the_collection_doubles(collection, source):
    for first, fitted_on in ((0, 4), (3, 4), (4, 8)):
        write_scenes(source, 4, first)
        collection.ingest(source)
        assert collection.status().model.images == fitted_on


def test_files_are_read_by_content_and_clutter_is_skipped(collection, source):
    images = ["a.JPG", "b.jpeg", "c.jfif", "d.tif", "e.heic", "f.png", "no-extension"]
    clutter = ["._a.jpg", "__MACOSX/a.jpg", "@eaDir/a.jpg/t.jpg", "clip.mp4", "a.xmp", "raw.dng"]
    for seed, name in enumerate(images + clutter):
        save(scene(seed), source / name, format="JPEG")
    for name in (".DS_Store", "Thumbs.db"):
        (source / name).write_bytes(b"\0\0\0\1")
    os.mkfifo(source / "pipe.jpg")
    assert counts(collection.ingest(source, fit=False)) == {"added": 7, "skipped": 9}


def test_unreadable_files_are_named_and_retried_when_they_change(collection, source, sent):
    data = save(scene(0), source / "good.jpg").read_bytes()
    for name, content in {"cut.jpg": data[:3000], "empty.jpg": b"", "text.jpg": b"words"}.items():
        (source / name).write_bytes(content)
    with (source / "huge.png").open("wb") as file:
        file.truncate(513 * 2**20)
    assert counts(collection.ingest(source)) == {"added": 1, "failed": 4}
    causes = {os.path.basename(each.path): each.cause for each in collection.status(failed=True).failures}
    for name, word in {
        "cut.jpg": "truncated",
        "empty.jpg": "empty",
        "text.jpg": "not a",
        "huge.png": "512 MiB",
    }.items():
        assert word in causes[name]
    sent.clear()
    assert counts(collection.ingest(source)) == {"unchanged": 1, "failed": 4}
    assert not sent
    save(scene(1), source / "cut.jpg")
    (source / "text.jpg").unlink()
    assert counts(collection.ingest(source)) == {"added": 1, "unchanged": 1, "failed": 2}
    assert collection.status().failed == 2


def test_a_file_that_failed_on_io_is_tried_again(collection, source):
    file, away = save(scene(0), source / "a.jpg"), source.parent / "away"

    class Unplugging(Watcher):
        def progress(self, *_):
            if file.exists():
                file.rename(away)

    assert counts(Collection(source.parent / "store", watcher=Unplugging()).ingest(source)) == {"failed": 1}
    away.rename(file)
    assert counts(collection.ingest(source)) == {"added": 1}


def test_degenerate_pictures_have_finite_features(collection, source):
    for index, size in enumerate([(1, 1), (3, 4000), (4000, 3), (300, 200)]):
        save(Image.new("RGB", size, (60 * index, 0, 0)), source / f"{index}.png")
    assert counts(collection.ingest(source)) == {"added": 4}
    for method in ("descriptor", "corners"):
        for found in collection.search(source, method=method):
            assert found.results[0].path == found.query
            assert np.isfinite([match.score for match in found.results]).all()


def test_any_name_is_kept(collection, source):
    names = ["é 😀.jpg", 'it\'s "x".jpg', "two\nlines.jpg", os.fsdecode(b"\xff\xfe/caf\xe9.jpg"), "a/x.jpg", "b/x.jpg"]
    files = [save(scene(seed), source / "odd" / name) for seed, name in enumerate(names)]
    collection.ingest(source, labels="folders")
    assert held(collection) == {str(file): file.parent.name for file in files}
    assert collection.search(files[3])[0].results[0].path == str(files[3])


def test_every_spelling_of_a_folder_is_one_source(collection, source, monkeypatch):
    write_scenes(source, 3)
    (source.parent / "link").symlink_to(source)
    monkeypatch.chdir(source.parent)
    collection.ingest(["images", "images/", "./images/blobs"], fit=False)
    for spelling in (source, "link", "."):  # The last holds the store too.
        assert "added" not in counts(collection.ingest(spelling, fit=False))
    assert len(held(collection)) == 3
    assert collection.status().failed == 0


def test_bad_links_and_folders_are_reported(collection, source, monkeypatch):
    write_scenes(source, 3)
    collection.ingest(source, fit=False)
    (source / "dangling.jpg").symlink_to("nowhere")
    (source / "blobs/loop").symlink_to(source)
    (source / "self").symlink_to("self")
    scandir = os.scandir

    def locked(folder):  # Permissions would not stop root.
        if str(folder).endswith("lines"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", locked)
    assert counts(collection.ingest(source, prune=True, fit=False)) == {"unchanged": 2, "failed": 4}


def test_a_move_reuses_features_and_keeps_the_label(collection, source, sent):
    files = write_scenes(source, 4)
    collection.ingest(source)
    collection.label(files[0], "mine")
    moved = files[0].rename(source / "moved.jpg")
    sent.clear()
    assert counts(collection.ingest(source)) == {"added": 1, "unchanged": 3}
    assert "Extract" not in sent
    assert collection.duplicates() == []
    assert counts(collection.ingest(source, prune=True)) == {"unchanged": 4, "removed": 1}
    assert held(collection)[str(moved)] == "mine"
    assert str(files[0]) not in [match.path for match in collection.search(moved)[0].results]


def test_prune_spares_an_empty_source_excluded_files_and_neighbours(collection, source):
    write_scenes(source / "a", 3)
    write_scenes(source / "ab", 3, 3)
    collection.ingest(source, fit=False)
    assert counts(collection.ingest(source / "a", exclude=["lines"], prune=True, fit=False)) == {
        "unchanged": 2,
        "skipped": 1,
    }
    shutil.rmtree(source / "a")
    with pytest.raises(ScenedexError, match="does not exist"):
        collection.ingest(source / "a", prune=True)
    (source / "a").mkdir()
    assert counts(collection.ingest(source / "a", prune=True, fit=False)) == {}
    assert len(held(collection)) == 6


def test_prune_spares_an_excluded_archive(collection, source):
    write_scenes(source, 3)
    shutil.make_archive(source / "more", "zip", write_scenes(source.parent / "more", 1, 30)[0].parent)
    collection.ingest(source, fit=False)
    assert counts(collection.ingest(source, exclude=["*.zip"], prune=True, fit=False)) == {"unchanged": 3, "skipped": 1}
    (source / "more.zip").unlink()
    assert collection.ingest(source, exclude=["*.zip"], prune=True, fit=False).removed == 1


def test_patterns_choose_files(collection, source):
    write_scenes(source, 6)
    collection.ingest(source, include=["*.JPG"], exclude=["boxes", "0.*"], fit=False)
    assert sorted(map(os.path.basename, held(collection))) == ["2.jpg", "3.jpg", "5.jpg"]


def test_a_persons_label_survives_an_ingest(collection, source):
    files = write_scenes(source, 6)
    collection.ingest(source, labels="folders", fit=False)
    collection.label(files[0], "mine", fit=False)
    collection.label(files[1], None, fit=False)
    save(scene(99), files[0])
    collection.ingest(source, labels="folders", fit=False)
    assert [held(collection)[str(file)] for file in files[:3]] == ["mine", None, "lines"]


def test_a_slow_ingest_does_not_bring_back_a_removed_image(collection, source):
    files = write_scenes(source, 3)
    collection.ingest(source, fit=False)
    save(scene(99), files[0])

    class Removing(Watcher):
        def progress(self, *_):
            if str(files[0]) in held(collection):
                collection.remove(files[0])

    report = Collection(source.parent / "store", watcher=Removing()).ingest(source, fit=False)
    assert counts(report) == {"unchanged": 2, "skipped": 1}
    assert set(held(collection)) == set(map(str, files[1:]))
    assert files[0].exists()


def test_a_cancelled_ingest_keeps_its_work(collection, scenes, tmp_path):
    class Cancelling(Watcher):
        def progress(self, stage, done, total):
            if done:
                self.cancel()

    with pytest.raises(CancelledError):
        Collection(tmp_path / "store", workers=1, watcher=Cancelling()).ingest(scenes)
    kept = len(held(collection))
    assert 0 < kept < 60
    assert counts(collection.ingest(scenes, fit=False)) == {"added": 60 - kept, "unchanged": kept}


def test_adding_families_gives_what_a_fresh_ingest_would(collection, scenes, built):
    collection.ingest(scenes, features="paper")
    assert collection.status().model.dimensions == 1828
    collection.ingest(scenes)
    assert collection.status().features == "paper"
    assert collection.fit(features="rich", corners="quick").features == "rich"
    stored, fresh = blocks(collection), blocks(Collection(built))
    assert stored.keys() - fresh.keys() == {"gist@1/gist", "corners@1,256,3,3,30/points"}
    assert {name: stored[name] for name in fresh} == fresh


def test_paper_is_evaluated_in_a_rich_collection_by_reading_its_files_once(collection, source, tmp_path):
    for number in range(8):
        save(scene(number), source / "ab"[number % 2] / f"{number}.jpg")
    paper = Collection(tmp_path / "paper")
    paper.ingest(source, labels="folders", features="paper", fit=False)
    collection.ingest(source, labels="folders")
    before = held(collection), collection.status().model
    away = source.rename(tmp_path / "away")
    with pytest.raises(ScenedexError, match=r"need GIST, and 8 images cannot be read"):
        collection.evaluate_classify(features="paper", repeats=1)
    away.rename(source)
    assert collection.evaluate_classify(features="paper", repeats=1) == paper.evaluate_classify(repeats=1)
    source.rename(away)
    assert collection.evaluate_classify(features="gist", repeats=1).dimensions == 512
    assert (held(collection), collection.status().model, collection.status().features) == (*before, "rich")


def test_evaluating_paper_changes_no_image_and_takes_any_file_of_a_picture(collection, source):
    files = [save(scene(number), source / "ab"[number % 2] / f"{number}.jpg") for number in range(6)]
    collection.ingest(source, labels="folders", fit=False)
    kept, before = files[0].read_bytes(), collection.list()
    files[0].write_bytes(files[1].read_bytes())
    with pytest.raises(ScenedexError, match=r"1 image cannot be read for it, such as .*/0\.jpg"):
        collection.evaluate_classify(features="paper", repeats=1)
    assert collection.list() == before
    (source / "twin.jpg").write_bytes(kept)
    collection.ingest(source / "twin.jpg", fit=False)
    before = collection.list()
    assert collection.evaluate_classify(features="paper", repeats=1).dimensions == 1828
    assert collection.list() == before


@pytest.mark.parametrize("change", [{"corners": CornerSettings()}, {"features": "paper"}])
def test_a_change_of_features_that_cannot_be_made_is_taken_back(collection, source, tmp_path, change):
    write_scenes(source, 3)
    collection.ingest(source)
    source.rename(tmp_path / "away")
    write_scenes(tmp_path / "more", 1, 20)
    for attempt in (collection.fit, partial(collection.ingest, tmp_path / "more")):
        with pytest.raises(ScenedexError, match="3 images cannot be read to add the features or corners"):
            attempt(**change)
        assert collection.fit().features == "rich"
    assert len(collection.search(scene(0), method="corners")[0].results) == 4


def test_only_the_missing_family_is_computed(source, tmp_path, monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    collection, file = Collection(tmp_path / "store"), write_scenes(source, 3)[0]
    collection.ingest(source, features="paper")
    before = collection.match_corners(file, collection.browse().images[0].id).query
    for name in ("gist", "patterns", "thumbnail"):
        monkeypatch.setitem(FAMILIES, name, replace(FAMILIES[name], compute=None))
    collection.fit(features="rich", corners=CornerSettings(min_region=5000))
    assert collection.match_corners(file, collection.browse().images[0].id).query != before


@pytest.mark.parametrize(("first", "then"), [("paper", "rich"), ("rich", "paper")])
def test_a_collection_keeps_the_corners_of_its_first_feature_set(collection, source, first, then):
    file = write_scenes(source, 2)[0]
    small = fit_within(decode(file.read_bytes()).rgb, 256)
    expected = (corners if first == "paper" else quick_corners)(small).tolist()
    for features in (first, then):
        collection.ingest(source, features=features)
        found = collection.match_corners(file, collection.browse().images[0].id).query
        assert [[x, y] for x, y, _ in found] == expected
    with pytest.raises(ScenedexError, match="or 'quick', and not 'fast'"):
        collection.fit(corners="fast")


def test_small_collections_say_what_they_lack(collection, source):
    query = save(scene(99), source.parent / "query.jpg")
    collection.ingest(source)
    assert collection.search(query)[0].results == []
    for count in (1, 5):
        files = write_scenes(source, count)
        collection.ingest(source)
        assert len(collection.search(query)[0].results) == count
    with pytest.raises(ScenedexError, match="at least two labels"):
        collection.classify(query)
    collection.label(source, "all")
    with pytest.raises(ScenedexError, match="only 'all'"):
        collection.classify(query)
    collection.label(files[2], "single")
    assert collection.classify(files[0])[0].label == "all"


def test_a_fault_in_feature_code_fails_one_image_by_name(collection, source, monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)
    write_scenes(source, 4)
    odd, colours = save(scene(9, size=(99, 50)), source / "odd.jpg"), colour.colour_histograms
    with monkeypatch.context() as patch:
        patch.setattr(colour, "colour_histograms", lambda rgb: colours(rgb) if len(rgb) > 140 else 1 / 0)
        report = collection.ingest(source)
        assert counts(report) == {"added": 4, "failed": 1}
        assert (report.failures[0].path, "ZeroDivisionError" in report.failures[0].cause) == (str(odd), True)
        assert [found.query for found in collection.search(source) if found.error] == [str(odd)]
    assert counts(collection.ingest(source)) == {"added": 1, "unchanged": 4}


def test_a_cancelled_ingest_is_stopped_at_once(source, tmp_path):
    write_scenes(source, 40)

    class Cancelling(Watcher):
        def progress(self, stage, done, total):
            if done:
                self.cancel()

    with pytest.raises(ScenedexError, match="stopped"):
        Collection(tmp_path / "store", workers=1, watcher=Cancelling()).ingest(source)
    assert [run.state for run in Collection(tmp_path / "store").status().runs] == ["stopped"]
