"""Decisions about duplicates: how they are stored, what they follow, and where they show."""

import csv
import json
import os
import shutil

import pyarrow.parquet
import pytest
from faults import InProcess
from pictures import photo, save, scene
from typer.testing import CliRunner

from scenedex import Collection, ScenedexError
from scenedex.cli import app
from scenedex.curate.duplicates.decisions import Decisions


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


@pytest.fixture
def ingest(collection, source):
    """Has ingested three identical files with one modification time, `a` to `c`, and other pictures, `x` to `z`."""
    save(scene(0), source / "in/a.jpg")
    for name in "bc":
        shutil.copy2(source / "in/a.jpg", source / f"in/{name}.jpg")
    for seed, name in enumerate("xyz", 1):
        save(scene(seed), source / f"in/{name}.jpg")

    def ingest(prune=True):
        collection.ingest(source, fit=False, features="paper", prune=prune)

    ingest()
    return ingest


def decided(collection):
    catalog = collection._workspace.log().catalog
    positions = catalog.positions()
    named = zip(catalog.paths(positions), Decisions(catalog).names(positions), strict=True)
    return {os.path.basename(path)[:-4]: name for path, name in named if name}


def apart(collection):
    catalog = collection._workspace.log().catalog
    decisions, images = Decisions(catalog), catalog.positions()
    hashes = {os.path.basename(catalog.path(at))[:-4]: int(catalog.attribute("hash", at)) for at in images}
    pairs = {(one, other) for one in hashes for other in hashes if decisions.apart(hashes[one], hashes[other])}
    assert decisions.separated == {hashes[one] for one, _ in pairs}
    return {one + other for one, other in pairs if one < other}


def test_decisions_are_edits_that_are_undone_one_by_one(collection, source, ingest, tmp_path):
    a, b, x, y, z = (source / f"in/{name}.jpg" for name in "abxyz")
    states = []
    for choice, changed in (
        ({"keep": a, "drop": [b, x]}, 3),
        ({"drop": a}, 1),
        ({"different": [x, y]}, 2),
        ({"different": [y, z]}, 2),
        ({"forget": x}, 1),
    ):
        states.append((decided(collection), apart(collection)))
        assert (collection.decide(**choice), collection.decide(**choice)) == (changed, 0)
    assert states[-1] == ({"a": "drop", "b": "drop", "x": "drop"}, {"xy", "yz"})
    assert (decided(collection), apart(collection)) == ({"a": "drop", "b": "drop"}, {"yz"})
    assert collection.history()[-1].summary == f"chose to keep {a}, chose to drop 2 images"
    ingest()
    for state in reversed(states):
        assert Collection(tmp_path / "store").undo().kind == "decide"
        assert (decided(collection), apart(collection)) == state


def test_impossible_decisions_are_refused(collection, source, ingest):
    a, b, x = (source / f"in/{name}.jpg" for name in "abx")
    for choice, message in (
        ({"different": [a, x, b]}, "have the same bytes"),
        ({"different": [x, x]}, "is different from too"),
        ({"keep": a, "drop": a.parent}, "both kept and dropped"),
        ({"keep": source / "none.jpg"}, "no image at or under"),
        ({}, "name some images"),
    ):
        with pytest.raises(ScenedexError, match=message):
            collection.decide(**choice)
    assert collection.history() == []


@pytest.mark.parametrize("prune", [False, True])
def test_decisions_follow_renamed_twins_and_are_undone_there(collection, source, ingest, prune):
    collection.decide(keep=source / "in/a.jpg", drop=source / "in/b.jpg")
    collection.decide(drop=source / "in/a.jpg")
    for old, new in ("ar", "bq", "cp"):
        (source / f"in/{old}.jpg").rename(source / f"in/{new}.jpg")
    ingest(prune)
    assert decided(collection) == {"r": "drop", "q": "drop"}
    collection.undo()
    assert decided(collection) == {"r": "keep", "q": "drop"}
    collection.undo()
    assert decided(collection) == {}


def test_decisions_follow_a_folder_that_was_pruned_and_turns_up_on_another_disk(collection, source, ingest, tmp_path):
    collection.decide(keep=source / "in/a.jpg", drop=source / "in/b.jpg")
    save(scene(9), source / "other.jpg")
    shutil.copytree(source / "in", tmp_path / "disk", copy_function=shutil.copy)
    shutil.rmtree(source / "in")
    ingest()
    assert decided(collection) == {}
    collection.ingest(tmp_path / "disk", fit=False)
    assert decided(collection) == {"a": "keep", "b": "drop"}


def test_a_decision_stays_with_its_picture_when_another_takes_its_path(collection, source, ingest):
    x, y, z = (source / f"in/{name}.jpg" for name in "xyz")
    collection.decide(drop=[x, z])
    for old, new in ((x, source / "t"), (y, x), (source / "t", y)):
        old.rename(new)
    save(scene(9), z)
    ingest()
    assert decided(collection) == {"y": "drop"}


def test_a_drop_passes_to_no_twin(collection, source, ingest):
    a, b, c = (source / f"in/{name}.jpg" for name in "abc")
    collection.decide(drop=[b, c])
    collection.remove(c)
    shutil.copy2(c, source / "in/copied.jpg")
    ingest()
    assert decided(collection) == {"b": "drop", "c": "drop"}
    shutil.copy(a, source / "in/new.jpg")
    b.unlink()
    ingest()
    assert decided(collection) == {"c": "drop"}
    for name in ("one", "two"):
        shutil.copy2(c, source / f"in/{name}.jpg")
    c.unlink()
    ingest()
    assert decided(collection) == {}


def test_decisions_show_in_the_listing_the_report_and_the_exports(collection, source, tmp_path):
    first, copy = save(photo(), source / "<b>/first.jpg", quality=97), save(photo(), source / "=c/copy.jpg", quality=70)
    other, twin = save(scene(1), source / "x/other.jpg"), shutil.copy(first, source / "<b>/first twin.jpg")
    collection.ingest(source, labels="folders", fit=False)

    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--store", str(tmp_path / "store")])
        assert result.exit_code == 0, result.exception
        return result.stdout

    changed = run("duplicates", "--keep", twin, "--drop", copy, "--different", copy, "--different", other, "--json")
    assert json.loads(changed) == {"changed": 3}
    listing = run("duplicates", "--similar", "--report", tmp_path / "report.html")
    assert f"keep       {twin}" in listing
    for shown in (listing, (tmp_path / "report.html").read_text().replace("&lt;b&gt;", "<b>")):
        for text in ("label: =c", "decision: drop", "The labels conflict: <b>, =c", "reclaimable"):
            assert text in shown
    assert "<b>/" not in (tmp_path / "report.html").read_text()

    edit = str(collection.history()[0].id)
    run("export", "catalog", tmp_path / "all.parquet")
    rows = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pylist()
    assert {row["path"]: (row["decision"], row["different"]) for row in rows} == {
        str(first): (None, None),
        str(twin): ("keep", None),
        str(copy): ("drop", edit),
        str(other): (None, edit),
    }
    run("export", "duplicates", tmp_path / "groups.csv", "--similar")
    with (tmp_path / "groups.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:5] == ["group", "kind", "keep", "id", "path"]
    assert [tuple(map(row.get, ("kind", "keep", "member_kind", "decision", "different"))) for row in rows] == [
        ("copy", "True", "keeper", "keep", ""),
        ("copy", "False", "identical", "", ""),
        ("copy", "False", "copy", "drop", edit),
    ]
    outside = shutil.copy(other, tmp_path / "outside.jpg")
    run("export", "duplicates", tmp_path / "outside.parquet", "--against", outside)
    [row] = pyarrow.parquet.read_table(tmp_path / "outside.parquet").to_pylist()
    assert (row["query"], row["path"], row["member_kind"]) == (str(outside), str(other), "identical")


def test_a_decision_follows_a_second_rename_without_a_prune(collection, source, ingest):
    collection.decide(drop=source / "in/b.jpg")
    for old, new in ("bq", "qr"):
        (source / f"in/{old}.jpg").rename(source / f"in/{new}.jpg")
        ingest(prune=False)
    assert decided(collection) == {"r": "drop"}


def test_a_backup_of_the_keeper_is_not_taken_for_its_deleted_twin(collection, source, ingest):
    (source / "old").mkdir()
    twin = shutil.copy2(source / "in/x.jpg", source / "old/x.jpg")
    ingest()
    collection.decide(drop=twin)
    shutil.copy2(source / "in/x.jpg", source.parent / "x.jpg")
    os.unlink(twin)
    ingest()
    collection.ingest(source.parent / "x.jpg", fit=False)
    assert decided(collection) == {}
