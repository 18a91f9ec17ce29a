import os
import shutil

import numpy as np
import pytest
from edits import BURSTS, COPIES, jpeg
from pictures import photo, save, scene, write_scenes
from PIL import Image, ImageDraw
from product import shared


def groups(collection, **options):
    return [
        (group.kind, [os.path.basename(image.path) for image in group.images])
        for group in collection.duplicates(**options)
    ]


@pytest.mark.parametrize("others", [0, 60])
def test_copies_are_grouped_behind_their_original(collection, source, others):
    write_scenes(source, others)
    save(photo(), source / "original.jpg", quality=97)
    for name, edit in COPIES.items():
        (source / f"{name}.jpg").write_bytes(edit(photo()))
    shutil.copy(save(photo("flower.jpg"), source / "z.jpg"), source / "z (1).jpg")
    collection.ingest(source, fit=False)
    (kind, copies), identical = groups(collection)
    assert (kind, copies[0], set(copies[1:])) == ("copy", "original.jpg", {f"{name}.jpg" for name in COPIES})
    assert identical == ("identical", ["z.jpg", "z (1).jpg"])


@pytest.mark.parametrize("burst", BURSTS)
def test_burst_shots_are_not_copies(collection, source, burst):
    for index, shot in enumerate(BURSTS[burst](photo())):
        save(shot, source / f"{index}.jpg")
    collection.ingest(source, fit=False)
    assert groups(collection) == []


def test_dark_blank_and_transparent_pictures_are_not_copies(collection, source):
    generator = np.random.default_rng(0)
    for index in range(4):
        save(Image.fromarray(generator.integers(0, 7, (120, 160, 3), np.uint8)), source / f"dark{index}.jpg")
        save(Image.new("RGB", (160, 120), (250 + index,) * 3), source / f"blank{index}.png")
        icon = Image.new("RGBA", (96, 96))
        ImageDraw.Draw(icon).regular_polygon((48, 48, 40), 3 + index, fill="black")
        save(icon, source / f"icon{index}.png")
    collection.ingest(source, fit=False)
    assert groups(collection) == []


def test_a_keeper_must_still_be_the_same_file(collection, source):
    for name in ("bb.jpg", "ccc.jpg", "dddd.jpg"):
        shutil.copy(save(scene(0), source / "a.jpg"), source / name)
    collection.ingest(source, fit=False)
    (source / "a.jpg").unlink()
    save(scene(1), source / "bb.jpg")
    assert groups(collection) == [("identical", ["ccc.jpg", "dddd.jpg"])]


def test_outside_images_are_checked_against_the_collection(collection, source, tmp_path):
    files = write_scenes(source, 9)
    collection.ingest(source, fit=False)
    save(scene(50), tmp_path / "test/new.jpg")
    shutil.copy(files[0], tmp_path / "test/same.jpg")
    (tmp_path / "test/edited.jpg").write_bytes(jpeg(scene(1), 40))
    assert sorted(groups(collection, against=tmp_path / "test")) == [("copy", ["1.jpg"]), ("identical", ["0.jpg"])]


def test_edits_of_real_photos_are_found(collection, source):
    originals = sorted(shared("corel1k").glob("*/*"))[7::25]
    for file in originals:
        shutil.copy(file, source / f"{file.stem}-original.jpg")
        for name, edit in COPIES.items():
            (source / f"{file.stem}-{name}.jpg").write_bytes(edit(Image.open(file)))
    collection.ingest(source, fit=False)
    found = [names for _, names in groups(collection)]
    assert all(len({name.partition("-")[0] for name in names}) == 1 for names in found)
    grouped = sum(len(names) - 1 for names in found if any("original" in name for name in names))
    assert grouped >= 0.97 * len(originals) * len(COPIES)
