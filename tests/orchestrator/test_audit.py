"""What `audit` finds, what it leaves alone, and when a finding stops holding."""

import csv
import os
import shutil
from dataclasses import asdict

import numpy as np
import pyarrow.parquet
import pytest
from edits import BURSTS, cropped
from faults import InProcess
from flaws import FLAWS, LOOKALIKES
from pictures import photo, save, scene, write_scenes
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from scenedex import Collection, Filter, ScenedexError
from scenedex.curate.audit import outliers
from scenedex_storage.catalog.attributes import PIXEL_MEASURES
from scenedex_storage.catalog.entry import Entry, image_ids

OF_PICTURES = {"blurry", "dark", "bright", "blank", "tiny", "odd-shape", "grey"}


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


def stem(path):
    return os.path.basename(path).partition(".")[0]


def issues(collection, among=None):
    """Each flagged image's issues, by the stem of its name."""
    found = {
        stem(image.path): [each for each in image.issues if each in (among or [each])] for image in collection.list()
    }
    return {name: each for name, each in found.items() if each}


def audited(collection, source, images, **options):
    for name, image in images.items():
        save(image, source / f"{name}.png")
    collection.ingest(source, **{"fit": False, "features": "paper"} | options)
    return collection.audit()


def ordinary(count=8, **options):
    return {str(seed): scene(seed, **options) for seed in range(count)}


def dimmed(image, gain=0.2):
    return image.point(lambda level: level * gain)


def set_splits(collection, splits):
    log = collection._workspace.log()
    files = {"id": image_ids(list(map(str, splits))), "source_split": log.catalog.texts.numbers(splits.values())}
    log.commit(lambda _: Entry(files=files))


def test_each_flaw_gets_its_issue_and_no_lookalike_does(collection, source):
    random, china = np.random.default_rng(0), photo().resize((384, 256))
    logo = Image.new("RGBA", (200, 200), (255, 255, 255, 0))
    ImageDraw.Draw(logo).ellipse((50, 50, 150, 150), "white")
    lamp = Image.new("RGB", (200, 200))
    lamp.paste(scene(50, size=(40, 40)), (80, 80))
    images = {name: change(china, random) for name, change in LOOKALIKES.items()} | {"lamp": lamp, "logo": logo}
    images |= {name: flaw(china, random) for name, (flaw, _) in FLAWS.items()}
    images |= {
        "washed out": china.point(lambda level: 180 + level * 0.25),
        "icon": scene(51).resize((32, 32)),
        "banner": scene(52, size=(600, 120)),
        "grey": scene(53).convert("L"),
    }
    report = audited(collection, source, ordinary(12) | images)
    assert issues(collection, OF_PICTURES) == {name: [issue] for name, (_, issue) in FLAWS.items()} | {
        "washed out": ["bright"],
        "icon": ["tiny"],
        "banner": ["odd-shape"],
        "grey": ["grey"],
        "page of text": ["grey"],
        "logo": ["grey"],
    }
    assert report.issues == {issue: len(collection.list(Filter(issue=issue))) for issue in report.issues}
    assert len(report.issues) == 12
    [tiny] = collection.findings(Filter(issue="tiny"))
    assert 0.5 < tiny.score < 1
    assert "32x32" in tiny.reason


def test_a_border_hides_no_flaw_and_a_dark_theme_is_none(collection, source):
    china, terminal = photo().resize((384, 256)), Image.new("RGB", (1920, 1080), (30, 30, 36))
    ImageDraw.Draw(terminal).text((90, 90), "the total is due within thirty days\n" * 20, "#ccc", font_size=16)
    images = {
        "dark": ImageOps.expand(dimmed(china, 0.12), 10, "white"),
        "soft": ImageOps.expand(china.filter(ImageFilter.GaussianBlur(4)), (0, 40), "black"),
        "framed": ImageOps.expand(china, 200, "black"),
        "terminal": terminal,
    }
    audited(collection, source, ordinary(12) | images)
    assert issues(collection, OF_PICTURES - {"grey"}) == {"dark": ["dark"], "soft": ["blurry"]}


def test_a_label_of_night_scenes_is_not_dark(collection, source):
    images = {f"day/{name}": image for name, image in ordinary(24).items()} | {"day/dim": dimmed(scene(50))}
    images |= {f"night/{seed}": dimmed(scene(seed)) for seed in range(60, 70)}
    report = audited(collection, source, images, labels="folders")
    assert issues(collection, OF_PICTURES) == {"dim": ["dark"]}
    assert report.skipped["dark"] == "it is usual for 'night'"


def test_images_that_no_audit_has_seen_do_not_pass_for_sound(collection, source, caplog):
    def told(ask):
        caplog.clear()
        ask(Collection(collection._workspace.log().objects.address.url))
        return caplog.messages

    files = write_scenes(source, 3)
    collection.ingest(source, fit=False, features="paper")
    assert told(Collection.findings) == ["no audit has seen 3 images; run `scenedex audit`"]
    assert told(lambda each: each.list(Filter(cluster=1))) == ["no image is in a cluster; run `scenedex clusters`"]
    collection.audit()
    assert told(Collection.findings) == []
    files[0].rename(source / "moved.jpg")
    save(scene(9), files[1])
    collection.ingest(source, fit=False, prune=True)
    assert told(lambda each: each.list(Filter(issue="dark"))) == ["no audit has seen 2 images; run `scenedex audit`"]


@pytest.mark.parametrize(
    "change",
    [
        dimmed,
        lambda image: image.convert("L"),
        lambda image: image.point(lambda level: 2.5 * level),
        lambda image: image.resize((32, 32)),
        lambda image: image.resize((240, 48)),
        lambda image: image.reduce(4).resize(image.size),
    ],
    ids=["night", "grey", "bright", "32 pixels", "panoramas", "soft"],
)
def test_what_is_usual_in_a_collection_is_no_issue(change, source, tmp_path):
    changed = {name: change(image) for name, image in ordinary().items()}
    audited(alike := Collection(tmp_path / "alike"), source / "alike", changed)
    assert issues(alike, OF_PICTURES) == {}
    audited(mixed := Collection(tmp_path / "mixed"), source / "mixed", ordinary() | {"0": changed["0"]})
    assert list(issues(mixed, OF_PICTURES)) == ["0"]


def test_an_empty_and_a_one_image_collection(collection, source):
    collection.create()
    assert (collection.audit(report=source / "a.html").flagged, collection.findings()) == (0, [])
    report = audited(collection, source, {"a": dimmed(scene(0))})
    assert (issues(collection), set(report.skipped)) == ({"a": ["dark"]}, {"outlier", "suspect", "leak"})


def test_findings_are_listed_worst_first_and_exported(collection, source, tmp_path):
    audited(collection, source, ordinary(9) | {"=dim": dimmed(scene(20), 0.3), "dimmer": dimmed(scene(21), 0.1)})
    collection.label(source / "=dim.png", "=1+1", fit=False)
    found = collection.findings(Filter(issue="dark"))
    assert [stem(each.path) for each in found] == ["dimmer", "=dim"]
    assert collection.findings(Filter(issue="dark"), offset=1, limit=5) == found[1:]
    assert collection.findings(Filter(issue="dark", label="=1+1")) == found[1:]
    for name in ("f.parquet", "f.csv"):
        assert collection.export("findings", tmp_path / name, filter=Filter(issue="dark")) == 2
    assert pyarrow.parquet.read_table(tmp_path / "f.parquet").to_pylist() == [asdict(each) for each in found]
    assert ",'=1+1,dark," in (tmp_path / "f.csv").read_text()
    collection.export("catalog", tmp_path / "c.csv")
    rows = {row["id"]: row for row in csv.DictReader((tmp_path / "c.csv").read_text().splitlines())}
    for image in collection.list():
        assert rows[image.id]["issues"].split() == image.issues
        assert float(rows[image.id]["outlier_score"]) == pytest.approx(image.outlier_score, abs=1e-6)
    with pytest.raises(ScenedexError, match="there is no issue 'blury'; choose blurry, dark"):
        Filter(issue="blury")


def test_findings_outlast_a_checkpoint_but_not_a_change_of_the_file(collection, source, tmp_path):
    audited(collection, source, ordinary(4) | {"a": dimmed(scene(20)), "b": dimmed(scene(21))})
    log = collection._workspace.log()
    sequence = log.catalog.sequence
    collection.audit()
    assert log.refresh().sequence == sequence
    log.restart()
    save(scene(21), source / "b.png")
    collection.ingest(source, fit=False)
    assert issues(Collection(tmp_path / "store")) == {"a": ["dark"]}
    collection.remove(source / "a.png")
    assert collection.findings() == []


def test_a_dismissal_is_an_edit_and_outlasts_moves_and_audits(collection, source):
    audited(collection, source, ordinary(6) | {"a": dimmed(scene(20)).convert("L"), "b": dimmed(scene(21))})
    assert collection.dismiss(source / "a.png", filter=Filter(issue="dark")) == 1
    assert collection.dismiss(source / "a.png", filter=Filter(issue="dark")) == 0
    assert [(edit.kind, edit.summary) for edit in collection.history()] == [
        ("dismiss", f"dismissed dark for {source}/a.png")
    ]
    (source / "a.png").rename(source / "moved.png")
    collection.ingest(source, prune=True, fit=False)
    report = collection.audit()
    assert (report.issues["dark"], report.dismissed) == (1, 1)
    assert issues(collection) == {"moved": ["grey"], "b": ["dark"]}
    assert [(stem(each.path), each.issue) for each in collection.findings(dismissed=True)] == [("moved", "dark")]
    assert collection.dismiss(source) == 2
    assert issues(collection) == {}
    assert collection.dismiss(filter=Filter(issue="dark"), restore=True) == 2
    assert issues(collection) == {"moved": ["dark"], "b": ["dark"]}
    assert [collection.undo().kind for _ in range(3)] == ["restore", "dismiss", "dismiss"]
    assert issues(collection) == {"moved": ["dark", "grey"], "b": ["dark"]}
    with pytest.raises(ScenedexError, match="none of these images has the issue 'blurry'"):
        collection.dismiss(source, filter=Filter(issue="blurry"))
    with pytest.raises(ScenedexError, match="name some images"):
        collection.dismiss()


@pytest.fixture
def copies(collection, source):
    """An audited original with a twin and a smaller copy, and two identical crops of it."""
    original = save(photo(), source / "original.jpg", quality=95)
    os.utime(original, (1e9, 1e9))
    shutil.copy(original, source / "twin.jpg")
    save(photo().resize((400, 267), Image.LANCZOS), source / "small.jpg", quality=85)
    crop = save(cropped(photo(), 0.1, 0.1, 0.9, 0.9), source / "crop.jpg")
    os.utime(crop, (1e9, 1e9))
    shutil.copy(crop, source / "crop-twin.jpg")
    audited(collection, source, {})


def duplicates(collection):
    return {
        stem(each.path): stem(collection.image(each.other).path)
        for each in collection.findings(Filter(issue="duplicate"))
    }


def test_removing_the_duplicates_leaves_every_keeper_and_every_edit(collection, source, copies):
    assert duplicates(collection) == {"twin": "original", "small": "original", "crop-twin": "crop"}
    [small] = collection.findings(Filter(containing="small.jpg"))
    assert small.reason == f"it is the same picture as {source}/original.jpg, which is kept"
    assert collection.remove(filter=Filter(issue="duplicate")) == 3
    assert [stem(image.path) for image in collection.list()] == ["crop", "original"]


def _replace_keeper(collection, source):
    save(scene(0), source / "original.jpg")
    collection.ingest(source, fit=False)


def _lose_keeper(collection, source):
    (source / "original.jpg").unlink()
    collection.ingest(source, fit=False)


@pytest.mark.parametrize(
    "change",
    [
        _replace_keeper,
        _lose_keeper,
        lambda collection, source: collection.remove(source / "original.jpg"),
        lambda collection, source: collection.decide(keep=source / "small.jpg"),
        lambda collection, source: collection.decide(drop=source / "original.jpg"),
        lambda collection, source: collection.decide(different=[source / "small.jpg", source / "original.jpg"]),
        lambda collection, source: collection.label(source / "small.jpg", "only here", fit=False),
    ],
    ids=["replaced", "lost", "removed", "kept", "dropped", "different", "labelled"],
)
def test_a_duplicate_is_none_once_removing_it_would_lose_something(collection, source, copies, change):
    change(collection, source)
    assert duplicates(collection).keys() & {"small", "crop-twin"} == {"crop-twin"}


def test_a_conflict_is_on_both_sides_until_a_label_is_corrected(collection, source):
    first = save(photo(), source / "temples/a.jpg", quality=95)
    second = save(photo().resize((400, 267), Image.LANCZOS), source / "lakes/b.jpg")
    os.link(save(scene(0), source / "temples/c.jpg"), source / "lakes/d.jpg")
    audited(collection, source, {}, labels="folders")
    assert issues(collection, ["conflict", "duplicate"]) == {name: ["conflict"] for name in "abcd"}
    [finding] = collection.findings(Filter(under=first))
    assert finding.reason == f"it is the same picture as {second}, which is labelled 'lakes'"
    collection.label(second, "temples", fit=False)
    assert issues(collection, ["conflict"]).keys() == {"c", "d"}


def test_a_shoot_in_two_splits_leaks(collection, source):
    first, second = BURSTS["subject-moved"](photo())
    audited(collection, source, {"a": first, "b": second, "c": scene(0), "d": scene(0), "e": scene(1), "f": scene(1)})
    assert issues(collection, ["leak"]) == {}
    splits = {"a": "train", "b": "test", "c": "train", "d": "val", "e": "train", "f": "train"}
    set_splits(collection, {source / f"{name}.png": split for name, split in splits.items()})
    assert "leak" not in collection.audit().skipped
    assert issues(collection, ["leak"]).keys() == set("abcd")
    assert duplicates(collection).keys() == {"d", "f"}
    assert collection.findings(Filter(issue="leak", split="test"))[0].reason.endswith("is in the split 'train'")
    set_splits(collection, {source / "b.png": "train"})
    assert issues(collection, ["leak"]).keys() == set("cd")


def test_a_wrong_label_is_a_suspect_and_an_outlier_until_a_person_sees_to_it(store, source):
    collection, file = Collection(store), save(scene(100, "lines"), source / "blobs/wrong.jpg")
    collection.ingest(source, labels="folders")
    collection.audit()
    assert issues(collection, ["suspect", "outlier"]) == {"wrong": ["outlier", "suspect"]}
    assert ["'blobs'" in each.reason for each in collection.findings(Filter(under=file))] == [True, True]
    collection.label(file, "blobs", fit=False)
    assert issues(collection)["wrong"] == ["outlier"]
    collection.label(file, "lines", fit=False)
    assert "wrong" not in issues(collection)
    assert "older than some labels" in collection.audit().skipped["suspect"]


def test_an_outlier_is_found_without_labels_or_a_model(collection, source, tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (144, 192, 3), np.uint8))
    audited(collection, source, ordinary(30) | {"noise": noise}, features="rich")
    assert issues(collection, ["outlier"]) == {"noise": ["outlier"]}
    assert stem(collection.list(sort="-outlier_score")[0].path) == "noise"
    assert not list(tmp_path.glob("store/tmp/*"))


def test_the_only_image_without_a_label_is_compared_with_all(store, source):
    collection = Collection(store)
    audited(collection, source, {"page": LOOKALIKES["page of text"](None, np.random.default_rng(0))}, features=None)
    assert [each.reason for each in collection.findings(Filter(issue="outlier"))] == [
        "it is unlike the other images of the collection"
    ]


def test_outlier_scores_do_not_depend_on_the_number_of_rounds(store, source, tmp_path, monkeypatch):
    collection = Collection(store)
    write_scenes(source, 4, 100)
    collection.ingest(source, fit=False)
    other = Collection(shutil.copytree(store, tmp_path / "other"))
    collection.audit()
    monkeypatch.setattr(outliers, "_AT_ONCE", 20)
    other.audit()
    scores = [image.outlier_score for image in collection.list()]
    assert len(set(scores)) > 50
    assert [image.outlier_score for image in other.list()] == scores


def test_a_format_1_store_is_measured_from_its_thumbnails(format_1, source):
    collection = Collection(format_1.store)
    report = collection.audit()
    assert [sum(each.counts) for each in report.distributions if each.issue == "dark"] == [report.images]
    assert not any(report.issues[issue] for issue in OF_PICTURES)
    assert issues(collection, ["conflict"]).keys() == {"3", "twin"}
    assert collection.verify().ok


def test_thumbnails_show_the_flaws_that_the_files_do(collection, source):
    random, china = np.random.default_rng(0), photo().resize((384, 256))
    images = {name: flaw(china, random) for name, (flaw, _) in FLAWS.items()} | {"icon": china.resize((48, 32))}
    audited(collection, source, ordinary(8, size=(300, 200)) | images)
    before, log = issues(collection, OF_PICTURES), collection._workspace.log()
    contents = log.catalog.contents
    forgotten = {"hash": contents["hash"]} | contents.cleared(["measured", *PIXEL_MEASURES], len(contents))
    log.commit(lambda _: Entry(contents=forgotten))
    shutil.rmtree(source)
    collection.audit()
    assert (issues(collection, OF_PICTURES), len(before)) == (before, 6)


def test_the_report_has_the_worst_pictures_and_keeps_names_as_text(collection, source, tmp_path):
    images = {"<b>x/<i>": dimmed(scene(20)), "y/a": scene(0), "y/b": scene(0), "y/c": scene(1)}
    audited(collection, source, images, labels="folders")
    collection.audit(report=tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text()
    assert ("<b>x" in page, "<i>." in page, page.count("&lt;b&gt;x")) == (False, False, 3)
    assert page.count("<img") == page.count('src="data:image/jpeg') == 3
    assert all(part in page for part in ("dark: 1", "duplicate: 1", "3.0 times the images", "<svg"))
