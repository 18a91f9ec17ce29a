"""One filter, for every command."""

import csv
import os
import shutil
import time
from datetime import date

import numpy as np
import pytest
from edits import jpeg
from pictures import save, scene, with_exif, write_scenes
from product import held

from scenedex import Collection, Filter, ScenedexError
from scenedex_storage.catalog.entry import Entry, image_ids
from scenedex_storage.catalog.findings import new_findings, store_findings
from scenedex_workers.learning import ranking
from scenedex_workers.search import index


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    files = [
        save(scene(0), folder / "cats/a.jpg", exif=with_exif("2020:06:01 00:00:00")),
        save(scene(1, size=(300, 90)), folder / "cats/Café.jpg", exif=with_exif("2020:05:31 23:59:59")),
        save(scene(2, size=(300, 200)), folder / "cats2/c.png"),
    ]
    for file in files:
        os.utime(file, (time.mktime((2023, 1, 1, 12, 0, 0, 0, 0, -1)),) * 2)
    collection = Collection(folder / "store")
    collection.ingest(folder / "cats", labels="folders", fit=False)
    collection.ingest(folder, fit=False)
    log = collection._workspace.log()
    ids, texts = image_ids(list(map(str, files))), log.catalog.texts
    stored = {"id": ids, "source_split": texts.numbers(["train", "test", ""])}
    clusters = {"hash": log.catalog.attribute("hash", log.catalog.find(ids[:1])), "cluster": np.zeros(1, "<f4")}
    log.commit(lambda _: Entry(files=stored, contents=clusters))
    found = {"dark": log.catalog.find(ids[1:]), "tiny": log.catalog.find(ids[1:2])}
    findings = [new_findings(log.catalog, name, at, scores=1, reasons=[""] * len(at)) for name, at in found.items()]
    store_findings(log, findings, log.catalog)
    return folder, collection


def test_cluster_zero_is_listed_as_a_number(mixed):
    assert [repr(image.cluster) for image in mixed[1].list(sort="cluster")] == ["0", "None", "None"]


def names(images):
    return "".join(os.path.basename(image.path)[0] for image in images)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, "Cac"),
        ({"under": "cats"}, "Ca"),
        ({"under": "./cats/"}, "Ca"),
        ({"under": "cats/a.jpg"}, "a"),
        ({"under": "cat"}, ""),
        ({"under": "/"}, "Cac"),
        ({"containing": "CAFE\u0301"}, "C"),
        ({"label": "cats"}, "Ca"),
        ({"label": "dogs"}, ""),
        ({"unlabelled": True}, "c"),
        ({"label": "cats", "unlabelled": True}, ""),
        ({"split": "test"}, "C"),
        ({"issue": "dark"}, "Cc"),
        ({"issue": "tiny"}, "C"),
        ({"cluster": 0}, "a"),
        ({"after": "2020-06-01"}, "ac"),
        ({"before": date(2020, 6, 1)}, "C"),
        ({"after": "2020-06-01", "before": "2023-01-01"}, "a"),
        ({"min_side": 144}, "ac"),
        ({"min_side": 145, "under": "cats"}, ""),
    ],
)
def test_conditions_combine_with_and(mixed, conditions, expected, monkeypatch):
    monkeypatch.chdir(mixed[0])
    assert names(mixed[1].list(Filter(**conditions))) == expected


@pytest.mark.parametrize(
    ("sort", "expected"),
    [("-path", "caC"), ("taken", "Cac"), ("-taken", "aCc"), ("-date", "caC"), ("-pixels", "caC"), ("-format", "cCa")],
)
def test_sorting_puts_missing_values_last(mixed, sort, expected):
    assert names(mixed[1].list(sort=sort)) == expected
    assert names(mixed[1].list(sort=sort, limit=1)) == expected[0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: Filter(after="01/02/2024"), "a day such as"),
        (lambda _: Filter(min_side=-1), "min_side must be"),
        (lambda collection: collection.list(sort="colour"), "cannot sort by"),
        (lambda _: Filter(min_side="5"), "min_side cannot be a str"),
        (lambda _: Filter(split=""), "needs a name"),
        (lambda collection: collection.list("cats"), "a filter is a Filter"),
        (lambda collection: collection.remove(Filter(label="cats")), "goes in `filter=`"),
        (lambda collection: collection.remove(), "name some images"),
        (lambda collection: collection.remove(filter=Filter(containing="")), "name some images"),
        (lambda collection: collection.remove(filter=Filter(label="")), "is empty"),
        (lambda collection: collection.remove(filter=Filter(label="cat")), "no image has the label"),
        (lambda collection: collection.remove(filter=Filter(under="/nowhere")), "no image at or under"),
        (lambda collection: collection.label("/", " "), "blank"),
        (lambda collection: collection.label(None, "all", filter=Filter()), "name some images"),
    ],
)
def test_mistakes_are_named(mixed, call, cause):
    with pytest.raises(ScenedexError, match=cause):
        call(mixed[1])


@pytest.mark.parametrize("method", ["descriptor", "corners", "corner-pairs"])
@pytest.mark.parametrize("k", [3, 30])
def test_a_filtered_search_is_the_whole_ranking_without_what_fails(built, scenes, method, k, monkeypatch):
    for module in (index, ranking):  # So that most images are beyond the shortlist.
        monkeypatch.setattr(module, "SHORTLIST", 18)
    collection = Collection(built)
    for query in (jpeg(scene(99)), scenes / "blobs/0.jpg"):
        whole = collection.search(query, 60, method=method)[0].results
        for filter in (Filter(under=scenes / "lines/5.jpg"), Filter(label="lines"), Filter(containing="es/b")):
            passing = {image.id for image in collection.list(filter)}
            found = collection.search(query, k, method=method, filter=filter)[0].results
            expected = [match for match in whole if match.id in passing][:k]
            assert [match.id for match in found] == [match.id for match in expected]
            assert [match.score for match in found] == pytest.approx([match.score for match in expected], abs=1e-5)


def test_edits_reviews_and_exports_take_the_filter(store, scenes, source, tmp_path):
    collection, files = Collection(store), write_scenes(source, 3, 70)
    for name in ("one.jpg", "two.jpg"):
        shutil.copy(scenes / "blobs/0.jpg", source / name)
    collection.ingest(source, fit=False)
    collection.label([scenes / "lines/5.jpg", scenes / "boxes/4.jpg"], "blobs")
    here, lines = Filter(under=source), Filter(containing="/lines/")
    assert [each.path for each in collection.predict(filter=lines)] == [str(files[1])]
    assert [each.path for each in collection.suspects(filter=lines)] == [str(scenes / "lines/5.jpg")]
    assert [len(group.images) for filter in (None, here, lines) for group in collection.duplicates(filter=filter)] == [
        3,
        2,
    ]
    for what, file, rows in (
        ("catalog", "a.csv", 5),
        ("vectors", "a.npy", 5),
        ("corners", "a.db", 5),
        ("duplicates", "b.csv", 2),
    ):
        assert collection.export(what, tmp_path / file, filter=here) == rows
    with (tmp_path / "a.csv").open() as file:
        assert {row["path"] for row in csv.DictReader(file)} == set(map(str, source.rglob("*.jpg")))
    assert collection.label(source, "new", filter=Filter(unlabelled=True), fit=False) == 3
    assert collection.remove(filter=Filter(label="new")) == 3
    assert len(held(collection)) == 62


def test_labelling_the_unlabelled_replaces_no_label_of_an_identical_file(collection, source, caplog):
    files = write_scenes(source, 2)
    twin = shutil.copy(files[0], source / "twin.jpg")
    collection.ingest(source, fit=False)
    collection.ingest(files[0], labels="folders", fit=False)
    assert collection.label(None, "new", filter=Filter(unlabelled=True), fit=False) == 1
    assert held(collection) == {str(files[0]): "blobs", str(files[1]): "new", str(twin): None}
    assert "left out" in caplog.text


def test_under_finds_a_folder_that_has_become_a_link(collection, source):
    write_scenes(source, 2)
    collection.ingest(source, fit=False)
    source.symlink_to(source.rename(source.with_name("elsewhere")))
    assert len(collection.list(Filter(under=source))) == 2
