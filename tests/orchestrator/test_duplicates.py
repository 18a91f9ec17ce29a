import io
import os
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from edits import BURSTS, COPIES, LIGHT_EDITS, PARTIAL_EDITS, WHOLE_EDITS, jpeg, scaled, watermarked
from pictures import photo, save, scene, with_exif, write_scenes
from PIL import Image, ImageDraw, ImageOps
from product import shared, upload

from scenedex import Collection, Filter, ScenedexError
from scenedex.dispatch.local import LocalExecutor
from scenedex_storage.format import records
from scenedex_workers.tasks import messages


def groups(collection, **options):
    """Each group as its members' names and kinds."""
    return [
        [(os.path.basename(image.path), image.kind) for image in group.images]
        for group in collection.duplicates(**options)
    ]


def write(folder, **files):
    for name, data in files.items():
        (folder / f"{name}.jpg").write_bytes(data)


@pytest.fixture
def original(source):
    """A photo as its file decodes. The file is the newest, so that no date speaks for it."""
    file = save(photo(), source / "original.jpg", quality=92)
    os.utime(file, (4e9, 4e9))
    return Image.open(file).convert("RGB")


@pytest.fixture
def sent(monkeypatch):
    """The pairs and the pictures that are sent to be judged and looked up."""
    counts, send = Counter(), LocalExecutor.send

    def counting(self, ticket, queue, kind, text):
        if kind == "Judge":
            counts[kind] += len(records.load(text, messages.Judge).pairs)
        elif kind == "Propose":
            counts[kind] += sum(len(run.slots) for run in records.load(text, messages.Propose).where)
        send(self, ticket, queue, kind, text)

    monkeypatch.setattr(LocalExecutor, "send", counting)
    return counts


def test_each_edit_has_its_kind_behind_the_original(collection, source, original):
    write_scenes(source, 30)
    copies = COPIES | {name: WHOLE_EDITS[name] for name in ("framed", "letterboxed", "stretched")}
    edited = (
        LIGHT_EDITS
        | {"toned": WHOLE_EDITS["toned"]}
        | {name: PARTIAL_EDITS[name] for name in ("tilted", "half", "caption-bar")}
    )
    write(source, **{name: edit(original, np.random.default_rng(0)) for name, edit in (copies | edited).items()})
    collection.ingest(source, fit=False)
    [group] = collection.duplicates()
    assert {Path(image.path).stem: image.kind for image in group.images} == {
        "original": "keeper",
        **dict.fromkeys(copies, "copy"),
        **dict.fromkeys(edited, "edited"),
    }
    assert (group.kind, Path(group.images[0].path).stem) == ("edited", "original")
    assert all(image.reason for image in group.images)
    assert group.reclaimable == sum((source / f"{name}.jpg").stat().st_size for name in copies)


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_turned_and_mirrored_files_are_copies(collection, source, original, turn):
    write(source, turned=jpeg(original.transpose(turn), 80))
    collection.ingest(source, fit=False)
    [[(_, first), (_, second)]] = groups(collection)
    assert (first, second) == ("keeper", "copy")


@pytest.mark.parametrize("burst", BURSTS)
def test_burst_shots_are_only_similar(collection, source, burst):
    for index, shot in enumerate(BURSTS[burst](photo())):
        save(shot, source / f"{index}.jpg")
    collection.ingest(source, fit=False)
    assert groups(collection) == []
    assert groups(collection, similar=True) == [[("0.jpg", "keeper"), ("1.jpg", "similar")]]


def test_other_capture_times_rule_out_a_copy(collection, source):
    for second in range(2):
        save(photo(), source / f"{second}.jpg", exif=with_exif(f"2026:07:01 10:00:0{second}"))
    collection.ingest(source, fit=False)
    assert groups(collection) == []
    assert collection.duplicates(similar=True)[0].images[1].reason == "the capture times differ"


def test_dark_blank_and_transparent_pictures_are_not_copies(collection, source):
    generator = np.random.default_rng(0)
    for index in range(4):
        save(Image.fromarray(generator.integers(0, 7, (120, 160, 3), np.uint8)), source / f"dark{index}.jpg")
        save(Image.new("RGB", (160, 120), (250 + index,) * 3), source / f"blank{index}.png")
        icon = Image.new("RGBA", (96, 96))
        ImageDraw.Draw(icon).regular_polygon((48, 48, 40), 3 + index, fill="black")
        save(icon, source / f"icon{index}.png")
    for size in ((1, 1), (3, 4000), (4000, 20)):
        save(scene(size[1], size=size), source / f"{size}.png")
    collection.ingest(source, fit=False)
    assert groups(collection) == []


def test_a_thin_strip_and_its_copy_are_grouped(collection, source):
    strip = scaled(photo(), 3).crop((0, 600, 1920, 720))
    save(strip, source / "strip.png")
    write(source, small=jpeg(scaled(strip, 0.5)))
    collection.ingest(source, fit=False)
    assert groups(collection) == [[("strip.png", "keeper"), ("small.jpg", "copy")]]


def test_a_file_in_a_folder_named_like_a_bin_is_not_kept(collection, source, original):
    write(source, small=jpeg(scaled(original, 0.5)))
    (source / "Recently Deleted").mkdir()
    (source / "original.jpg").rename(source / "Recently Deleted/original.jpg")
    collection.ingest(source, fit=False)
    assert groups(collection) == [[("small.jpg", "keeper"), ("original.jpg", "edited")]]


def test_reasons_say_which_file_was_changed(collection, source, original, tmp_path):
    write(
        source,
        part=jpeg(original.crop((50, 50, 600, 400))),
        mirrored=jpeg(original.transpose(Image.FLIP_LEFT_RIGHT), 70),
    )
    collection.ingest(source, fit=False)
    collection.decide(keep=source / "original.jpg")
    assert [image.reason for image in collection.duplicates()[0].images] == [
        "a person chose it",
        "it shows nothing more, and is mirrored",
        "it is cropped",
    ]
    [group] = collection.duplicates(against=jpeg(scaled(original, 0.5)))
    assert "the outside image shows nothing more" in [image.reason for image in group.images]


def test_a_keeper_must_still_be_the_same_file(collection, source):
    for name in ("bb.jpg", "ccc.jpg", "dddd.jpg"):
        shutil.copy(save(scene(0), source / "a.jpg"), source / name)
    collection.ingest(source, fit=False)
    (source / "a.jpg").unlink()
    save(scene(1), source / "bb.jpg")
    assert groups(collection) == [[("ccc.jpg", "keeper"), ("dddd.jpg", "identical")]]


@pytest.mark.parametrize("replaced", ["a/1.jpg", "a"])
def test_a_file_or_folder_that_has_become_a_link_to_its_copy_is_no_duplicate(collection, source, tmp_path, replaced):
    for folder in "abc":
        save(scene(0), source / folder / "1.jpg")
    collection.ingest(source, fit=False)
    (source / replaced).rename(tmp_path / "gone")
    (source / replaced).symlink_to(source / replaced.replace("a", "b"))
    [group] = collection.duplicates()
    assert sorted(Path(image.path).parent.name for image in group.images) == ["b", "c"]


def test_a_stored_verdict_makes_no_copy_of_a_file_that_has_gone(collection, source, original):
    write(source, small=jpeg(scaled(original, 0.5)))
    collection.ingest(source, fit=False)
    assert groups(collection) == [[("original.jpg", "keeper"), ("small.jpg", "copy")]]
    (source / "original.jpg").rename(source / "away")
    assert groups(collection) == []


def test_a_copy_is_confirmed_once_its_file_is_back(collection, source, original):
    write(source, small=jpeg(scaled(original, 0.5)))
    collection.ingest(source, fit=False)
    file = source / "small.jpg"
    data, status = file.read_bytes(), file.stat()
    for content, kind in ((bytes(len(data)), "edited"), (data, "copy")):  # At first only its size and date are right.
        file.write_bytes(content)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert [each.kind for each in collection.duplicates()] == [kind]


def test_copies_in_an_archive_and_in_s3_are_confirmed(collection, source, original, prefix, tmp_path):
    with zipfile.ZipFile(source / "more.zip", "w") as archive:
        archive.writestr("zipped.jpg", jpeg(original, 60))
    save(scaled(original, 0.6), tmp_path / "remote/remote.jpg")
    collection.ingest([source, upload(tmp_path / "remote", prefix)], fit=False)
    [group] = collection.duplicates()
    assert [image.kind for image in group.images] == ["keeper", "copy", "copy"]
    assert group.reclaimable == 0
    assert not list((tmp_path / "store/tmp").glob("*"))


def test_hard_links_are_one_file_and_free_nothing(collection, source, tmp_path):
    alone, kept, outside = (save(scene(seed), source / f"{seed}.jpg") for seed in range(3))
    os.link(alone, source / "0-link.jpg")
    os.link(kept, source / "1-link.jpg")
    os.link(shutil.copy(kept, source / "1-other.jpg"), source / "1-other-link.jpg")
    os.link(shutil.copy(outside, source / "2-other.jpg"), tmp_path / "elsewhere.jpg")
    collection.ingest(source, fit=False)
    first, second = collection.duplicates()
    names = {image.id: Path(image.path).name for image in first.images}
    linked = {frozenset((names[image.id], names[image.same_file_as])) for image in first.images if image.same_file_as}
    assert linked == {frozenset(("1.jpg", "1-link.jpg")), frozenset(("1-other.jpg", "1-other-link.jpg"))}
    assert (first.reclaimable, second.reclaimable) == (kept.stat().st_size, 0)


def test_labels_and_their_conflicts_are_shown(collection, source):
    for folder in ("cat", "dog"):
        save(scene(0), source / folder / "0.jpg")
    shutil.copy(save(scene(1), source / "cat/1.jpg"), source / "cat/1 (1).jpg")
    collection.ingest(source, labels="folders", fit=False)
    assert [(group.labels, group.conflict) for group in collection.duplicates()] == [
        (["cat", "dog"], True),
        (["cat"], False),
    ]


def test_decisions_choose_the_keeper_and_part_pictures(collection, source, original):
    write(source, small=jpeg(scaled(original, 0.5)), marked=jpeg(watermarked(original)))
    collection.ingest(source, fit=False)
    collection.decide(keep=source / "small.jpg")
    assert groups(collection) == [[("small.jpg", "keeper"), ("marked.jpg", "edited"), ("original.jpg", "edited")]]
    collection.undo()
    collection.decide(different=[source / "marked.jpg", source / "small.jpg"])
    assert all(len({name for name, _ in group} & {"marked.jpg", "small.jpg"}) < 2 for group in groups(collection))


def test_a_second_run_judges_only_what_is_new(collection, source, original, sent):
    write_scenes(source, 20)
    write(source, small=jpeg(scaled(original, 0.5)))
    collection.ingest(source, fit=False)
    first = groups(collection)
    assert (sent["Propose"], sent["Judge"] > 0) == (22, True)
    sent.clear()
    assert (groups(Collection(source.parent / "store")), sent) == (first, {})
    write(source, poor=jpeg(original, 40))
    collection.ingest(source, fit=False)
    assert (len(groups(collection)[0]), sent) == (3, {"Propose": 1, "Judge": 2})


def test_a_picture_that_returns_meets_those_that_came_meanwhile(collection, source, original):
    collection.ingest(source, fit=False)
    groups(collection)
    collection.remove(source / "original.jpg")
    write(source, small=jpeg(scaled(original, 0.5)))
    collection.ingest(source / "small.jpg", fit=False)
    assert groups(collection) == []
    collection.undo()
    assert groups(collection) == [[("original.jpg", "keeper"), ("small.jpg", "copy")]]


def test_a_group_of_more_than_are_proposed_is_whole_and_can_be_filtered(collection, source):
    picture = scaled(photo(), 0.4)
    save(picture, source / "original.png")
    write(source, **{f"q{quality}": jpeg(picture, quality) for quality in range(35, 95)})
    collection.ingest(source, fit=False)
    assert [len(group) for group in groups(collection, filter=Filter(containing="/q3"))] == [5]
    [group] = groups(collection)
    assert (group[0][0], Counter(kind for _, kind in group[1:])) == ("original.png", {"copy": 60})


def test_compact_forgets_removed_pictures_and_keeps_the_other_verdicts(collection, source, original, sent):
    write(source, small=jpeg(scaled(original, 0.5)), poor=jpeg(original, 40))
    collection.ingest(source, fit=False)
    groups(collection)
    log = collection._workspace.log()
    gone = log.catalog.attribute("hash", log.catalog.position_of(collection.list(Filter(containing="poor"))[0].id))
    collection.remove(source / "poor.jpg")
    collection.compact(grace=0)
    sent.clear()
    assert (groups(collection), sent) == ([[("original.jpg", "keeper"), ("small.jpg", "copy")]], {})
    tables = [log.objects.open(ref.key).table() for ref in log.refresh().derived()]
    assert len(tables) == 2
    assert not any(gone in table[name] for table in tables for name in table.keys() & {"hash", "first", "second"})


def test_damaged_corners_and_verdicts_are_refused_and_repaired(collection, source, original, tmp_path):
    write(source, small=jpeg(scaled(original, 0.5)))
    collection.ingest(source, fit=False)
    right, log = groups(collection), collection._workspace.log()
    for kind in ("corner-index@1", "verdicts@1"):
        [ref] = log.refresh().derived(kind)
        (tmp_path / "store" / ref.key).write_bytes(b"damaged")
        with pytest.raises(ScenedexError, match="verify --repair"):
            groups(collection)
        assert collection.verify(repair=True).ok
        assert groups(collection) == right


def test_damaged_corners_in_a_shard_need_no_file(collection, source, tmp_path):
    [file] = write_scenes(source, 1)
    query = jpeg(scene(0), 60)
    collection.ingest(source, fit=False)
    file.unlink()
    [shard] = (tmp_path / "store/shards").iterdir()
    bundle, data = collection._workspace.objects().open(f"shards/{shard.name}"), bytearray(shard.read_bytes())
    data[bundle._start + bundle._header.columns["keypoints@1/codes"].offset + 20] ^= 1
    shard.write_bytes(data)
    assert collection.verify(repair=True).ok
    assert [match.path for match in collection.search(query, method="copies")[0].results] == [str(file)]


def test_outside_images_get_the_same_verdicts(collection, source, original, tmp_path):
    files = write_scenes(source, 9)
    save(scaled(photo("flower.jpg"), 0.5), source / "flower.jpg")
    collection.ingest(source, fit=False)
    outside = save(scene(50), tmp_path / "test/new.jpg").parent
    shutil.copy(files[0], outside / "same.jpg")
    write(
        outside,
        poor=jpeg(original, 40),
        marked=jpeg(watermarked(original)),
        larger=jpeg(photo("flower.jpg")),
        bad=b"text",
    )
    found = {
        Path(group.query).stem: (group.kind, Path(group.images[0].path).stem)
        for group in collection.duplicates(against=outside)
    }
    assert found == {
        "same": ("identical", "0"),
        "poor": ("copy", "original"),
        "marked": ("edited", "original"),
        "larger": ("edited", "flower"),
    }


def test_a_leak_shows_though_the_collection_s_file_is_away(collection, source, tmp_path):
    [file] = write_scenes(source, 1)
    collection.ingest(source, fit=False)
    assert groups(collection, against=file.rename(tmp_path / "outside.jpg")) == [[("0.jpg", "edited")]]
    with pytest.raises(ScenedexError, match="not a JPEG"):
        collection.duplicates(against=b"text")


def test_edits_of_real_photos_are_found(collection, source):
    originals, edits = sorted(shared("corel1k").glob("*/*"))[7::40], COPIES | LIGHT_EDITS
    for file in originals:
        shutil.copy(file, source / f"{file.stem}-original.jpg")
        image, random = Image.open(io.BytesIO(file.read_bytes())), np.random.default_rng(0)
        write(source, **{f"{file.stem}-{name}": edit(image, random) for name, edit in edits.items()})
    collection.ingest(source, fit=False)
    found = [[name for name, _ in group] for group in groups(collection)]
    assert all(len({name.partition("-")[0] for name in names}) == 1 for names in found)
    grouped = sum(len(names) - 1 for names in found if any("original" in name for name in names))
    assert grouped >= 0.97 * len(originals) * len(edits)


@pytest.mark.parametrize(("size", "gain", "border"), [((240, 160), 1, (380, 420)), ((384, 256), 0.1, 10)])
def test_a_shared_border_relates_no_pictures(collection, source, size, gain, border):
    for seed in range(8):
        framed = ImageOps.expand(scene(seed, "blobs", size).point(lambda level: level * gain), border, "white")
        save(framed, source / f"{seed}.jpg", quality=92)
    write(source, smaller=jpeg(scaled(framed, 0.8)))
    collection.ingest(source, fit=False)
    assert groups(collection, similar=True) == [[("7.jpg", "keeper"), ("smaller.jpg", "copy")]]


def test_files_that_differ_in_an_unseen_band_are_no_copies(collection, source):
    for level in (0, 255):
        samples = np.dstack([np.asarray(photo()), np.full((427, 640, 2), level, np.uint8)])
        tifffile.imwrite(source / f"{level}.tif", samples, photometric="minisblack", planarconfig="contig")
    collection.ingest(source, fit=False)
    assert [group.kind for group in collection.duplicates()] == ["edited"]
