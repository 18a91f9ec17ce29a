"""Labels and splits from a data set's folders, links and metadata files."""

import json
import os
import shutil

import pytest
from pictures import save, scene
from product import counts, upload

from scenedex import Collection, Filter
from scenedex.ingest.layouts import Layout
from scenedex.ingest.sources.found import Place

# For each layout, every folder that holds images, with its label and its split.
LAYOUTS = {
    "splits": {"train/cat": "cat train", "val/cat": "cat val", "test": "- test"},
    "spellings": {"Training/a": "a train", "Validation/a": "a val", "testing_set/a": "a test"},
    "valid": {"train/a": "a train", "valid/a": "a val"},
    "flat": {"train": "- train", "test1": "- test"},
    "years": {"train2017": "- train", "val2017": "- val"},
    "doubled": {"seg_train/seg_train/sea": "sea train", "seg_test/seg_test": "- test", "seg_pred/seg_pred": "- -"},
    "vehicles": {"bus": "bus -", "train": "train -", "steam train": "steam_train -"},
    "vehicles in splits": {"train/train": "train train", "train/bus": "bus train", "test/bus": "bus test"},
    "valid or not": {"valid": "valid -", "invalid": "invalid -"},
    "classes and a test folder": {"cat": "cat -", "dog": "dog -", "test": "- test"},
    "splits in classes": {"cat/train": "cat train", "cat/test": "cat test", "dog/train": "dog train"},
    "images in classes": {"cat/images": "cat -", "cat/masks": "- -", "dog/images": "dog -"},
    "tiny imagenet": {"train/n01/images": "n01 train", "val/images": "- val"},
    "yolo": {"images/train": "- train", "images/val": "- val", "masks/train": "- train"},
    "one folder of images": {"images": "- -"},
    "archives": {"train.zip/train/cat": "cat train", "test.zip/test": "- test"},
    "an archive for each class": {"cats.zip": "cats -", "2024.tar": "2024 -", "n01440764.tar": "n01440764 -"},
    "shards": {"shard-000000.tar": "- -", "00001.tar": "- -", "set-train-0002.tar": "- train"},
    "parquet": {"data/validation-00000-of-00001.parquet": "- val", "data/contest.parquet": "- -"},
    "camvid": {"train": "- train", "train_labels": "- train", "val": "- val", "val_labels": "- val", "test": "- test"},
    "train alone": {"train/a": "a train", "predict": "predict -"},
    "food-11": {"training/a": "a train", "validation/a": "a val", "evaluation/a": "a test"},
    "longer names": {"DIV2K_train_HR": "- train", "DIV2K_valid_HR": "- val", "trainA": "- train", "testA": "- test"},
    "one year": {"images/val2017": "- val"},
    "numbered shards": {"test/0.tar": "- test", "shard-1.tar": "- -", "x-val-00.tar": "- val"},
    "masks by class": {"images/gull": "gull -", "segmentations/gull": "- -", "annotations/trimaps": "- -"},
    "places": {"train station": "train_station -", "test tube": "test_tube -", "trainer": "trainer -"},
    "names that only look so": {"contest": "contest -", "blood test": "blood_test -", "interval": "interval -"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_what_folders_mean(name):
    places = {folder: Place(f"/no/set/{folder}", "/no/set") for folder in LAYOUTS[name]}
    meanings = {folder: Layout(places.values()).meaning(place) for folder, place in places.items()}
    found = {folder: f"{each.label.replace(' ', '_') or '-'} {each.split or '-'}" for folder, each in meanings.items()}
    assert found == LAYOUTS[name]


def write(source, *names):
    return [save(scene(seed), source / name) for seed, name in enumerate(names)]


def placed(collection):
    return {os.path.basename(image.path): (image.label, image.split) for image in collection.list()}


@pytest.mark.parametrize("where", ["folder", "zip", "s3"])
def test_an_ingest_reports_labels_splits_and_what_it_skipped(where, collection, source, request):
    write(source, "train/cat/a.jpg", "train/dog/b.jpg", "test/c.jpg", "train/cat/.ipynb_checkpoints/d.jpg")
    (source / "train/notes.TXT").write_text("x")
    if where != "folder":
        source = (
            shutil.make_archive(source, "zip", source)
            if where == "zip"
            else upload(source, request.getfixturevalue("prefix"))
        )
    report = collection.ingest(source, labels="folders", fit=False)
    assert placed(collection) == {"a.jpg": ("cat", "train"), "b.jpg": ("dog", "train"), "c.jpg": (None, "test")}
    assert (report.labels, report.splits) == ({"cat": 1, "dog": 1}, {"test": 1, "train": 2})
    assert report.skipped_files == {"hidden, or a system's clutter": {".jpg": 1}, "not an image": {".txt": 1}}
    sequence = collection._workspace.log().catalog.sequence
    assert counts(collection.ingest(source, labels="folders", fit=False)) == {"unchanged": 3, "skipped": 2}
    assert collection._workspace.log().catalog.sequence == sequence


def test_a_part_of_a_data_set_keeps_its_meaning(collection, source):
    write(source, "set/train/cat/a.jpg", "set/test/b.jpg", "vehicles/train/c.jpg", "vehicles/bus/d.jpg")
    collection.ingest([source / "set/train/cat", source / "vehicles/train"], labels="folders", fit=False)
    assert placed(collection) == {"a.jpg": ("cat", "train"), "c.jpg": ("train", None)}


def test_a_split_that_was_taken_for_a_class_loses_that_label(collection, source):
    mistaken, other = write(source, "test/a.jpg", "test/b.jpg")
    collection.ingest(source, labels={mistaken: "test", other: "cat"}, fit=False)
    assert counts(collection.ingest(source, labels="folders", fit=False)) == {"updated": 1, "unchanged": 1}
    assert placed(collection) == {"a.jpg": (None, "test"), "b.jpg": ("cat", "test")}


def link(source, name, target):
    (source / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).symlink_to(target)
    return source / name


def test_a_links_own_place_counts(collection, source):
    files = write(source, "raw/a.jpg", "raw/b.jpg", "more/c.jpg")
    link(source, "sorted/cat/1.jpg", files[0])
    link(source, "sorted/dog", source / "more")
    collection.ingest(source, labels="folders", fit=False)
    assert placed(collection) == {"a.jpg": ("cat", None), "b.jpg": ("raw", None), "c.jpg": ("dog", None)}
    collection.ingest(link(source, "bird/2.jpg", files[1]), labels="folders", fit=False)
    assert placed(collection)["b.jpg"] == ("bird", None)


@pytest.mark.parametrize("at_once", [True, False])
def test_a_file_that_is_linked_from_two_splits_is_a_leak(at_once, collection, source, tmp_path):
    shared, clean = write(tmp_path / "raw", "a.jpg", "b.jpg")
    link(source, "train/cat/a.jpg", shared)
    leak = link(source, "test/cat/x.jpg", shared)
    link(source, "test/cat/b.jpg", clean)
    for each in [source] if at_once else [source / "train", source / "test"]:
        collection.ingest(each, labels="folders")
    assert collection.audit().issues["leak"] == 1
    [finding] = collection.findings(Filter(issue="leak"))
    assert (finding.path, finding.reason) == (str(shared), "a link leads to it from the split 'test' too")
    assert str(leak) in [group.query for group in collection.duplicates(against=source / "test")]
    leak.unlink()
    collection.ingest(source, labels="folders")
    assert not collection.findings(Filter(issue="leak"))
    assert placed(collection) == {"a.jpg": ("cat", "train"), "b.jpg": ("cat", "test")}


@pytest.mark.parametrize("where", ["folder", "zip", "s3"])
def test_metadata_files_give_labels(where, collection, source, listener, request):
    write(source, "train/a.jpg", "train/in/b.jpg", "test/c.jpg", "val/d.jpg")
    rows = [{"file_name": "a.jpg", "label": 0}, {"file_name": "in/b.jpg", "label": "dog", "text": "A dog"}]
    (source / "train/metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (source / "test/metadata.csv").write_text("file_name,label\nc.jpg,cat\n")
    (source / "val/metadata.csv").write_text("file_name,text\nd.jpg,A cat on a mat\n")
    if where != "folder":
        source = (
            shutil.make_archive(source, "zip", source)
            if where == "zip"
            else upload(source, request.getfixturevalue("prefix"))
        )
    assert not collection.ingest(source, fit=False).labels
    assert listener.has_heard("labels of their own")
    collection.ingest(source, labels="folders", fit=False)
    labels = {name: label for name, (label, _) in placed(collection).items()}
    assert labels == {"a.jpg": "0", "b.jpg": "dog", "c.jpg": "cat", "d.jpg": None}
    assert listener.has_heard("val/metadata.csv.*--label-column: 'text'")


@pytest.mark.parametrize("patterns", [{"exclude": "test"}, {"include": "train"}])
def test_patterns_change_no_meaning(patterns, collection, source):
    write(source, "set/train/a.jpg", "set/test/b.jpg", "set/extra/c.jpg", "kinds/train/d.jpg", "kinds/bus/e.jpg")
    collection.ingest(source, labels="folders", fit=False)
    before = placed(collection)
    assert (before["a.jpg"], before["c.jpg"], before["d.jpg"]) == ((None, "train"), (None, None), ("train", None))
    assert not collection.ingest(source, labels="folders", fit=False, **patterns).updated
    assert placed(collection) == before


def test_the_label_stays_with_the_link_that_gave_the_split(collection, source, tmp_path):
    first, second = write(tmp_path / "all", "a.jpg", "b.jpg")
    link(source, "train/cat/a.jpg", first)
    link(source, "test/dog/a.jpg", first)
    other = link(source, "test/dog/b.jpg", second)
    for each in (source / "train", source / "test", tmp_path / "all"):
        collection.ingest(each, labels="folders", fit=False)
    assert placed(collection) == {"a.jpg": ("cat", "train"), "b.jpg": ("dog", "test")}
    other.unlink()
    collection.ingest(source, fit=False)
    assert placed(collection)["b.jpg"] == ("dog", None)


def test_exported_links_inside_a_source_change_nothing(collection, source, tmp_path):
    files = write(source, "cat/a.jpg", "dog/b.jpg")
    collection.ingest(source, labels="folders", fit=False)
    collection.label(files[0], "bird", fit=False)
    collection.split()
    collection.export("folders", source / "out", link=True)
    collection.undo(), collection.undo()
    collection.ingest(source, labels="folders", fit=False)
    assert placed(collection) == {"a.jpg": ("cat", None), "b.jpg": ("dog", None)}
    Collection(tmp_path / "other").ingest(source / "out", labels="folders", fit=False)
    assert placed(Collection(tmp_path / "other"))["a.jpg"] == ("bird", "train")
