"""What an ingest records of each image, and how an older store gains it."""

import os
import time
import zipfile
from dataclasses import asdict

import numpy as np
import pytest
from faults import InProcess
from pictures import save, scene, with_exif, write_scenes
from PIL import ExifTags, Image
from product import counts, upload

from scenedex import Collection, Filter
from scenedex_storage.catalog import attributes
from scenedex_storage.catalog.entry import Entry
from scenedex_workers.extract import measures


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


def by_name(collection):
    return {os.path.basename(image.path): image for image in collection.list()}


@pytest.mark.parametrize(
    ("name", "format"),
    [("jpg", "JPEG"), ("png", "PNG"), ("webp", "WebP"), ("avif", "AVIF"), ("heic", "HEIC"), ("tif", "TIFF")],
)
def test_each_formats_metadata_is_read_and_no_location_is_stored(collection, source, name, format):
    exif = with_exif("2021:03:04 10:11:12", "NIKON CORPORATION", "NIKON D70\0 ")
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "a secret place"
    file = save(scene(0), source / f"a.{name}", exif=exif.tobytes())
    os.utime(file.rename(source / "misnamed.gif"), (time.mktime((2024, 5, 6, 7, 8, 9, 0, 0, -1)),) * 2)
    collection.ingest(source, fit=False)
    expected = {"format": format, "frames": 1, "taken": "2021-03-04T10:11:12", "camera": "NIKON D70"}
    assert asdict(collection.list()[0]).items() >= (expected | {"modified": "2024-05-06T07:08:09"}).items()
    assert collection._workspace.log().catalog.texts.find("a secret place") < 0


def test_frames_and_odd_metadata(collection, source):
    for seed, name in enumerate(["3.gif", "3.webp", "3.png", "3.tif"]):
        save(scene(seed), source / name, save_all=True, append_images=[scene(8), scene(9)])
    save(scene(4), source / "unset.jpg", exif=with_exif("0000:00:00 00:00:00", "Apple", "iPhone 15"))
    edited = Image.Exif()
    edited[ExifTags.Base.DateTime] = "2020:01:01 00:00:00"
    save(scene(5), source / "edited.jpg", exif=edited)
    save(scene(6), source / "damaged.jpg", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff")
    save(scene(7), source / "xmp.jpg", xmp=b'<x exif:DateTimeOriginal="2019-12-31T23:59:58+02:00"/>')
    os.utime(
        save(scene(10), source / "odd.jpg", exif=with_exif("2021:3:4 24:05:60", "", "Redmí".encode())), (1e10, 1e10)
    )
    assert counts(collection.ingest(source, fit=False)) == {"added": 9}
    found = {name: (image.frames, image.taken, image.camera) for name, image in by_name(collection).items()}
    assert found == dict.fromkeys(["3.gif", "3.webp", "3.png", "3.tif"], (3, None, None)) | {
        "unset.jpg": (1, None, "Apple iPhone 15"),
        "odd.jpg": (1, "2021-03-04T00:06:00", "Redmí"),
        "edited.jpg": (1, None, None),
        "damaged.jpg": (1, None, None),
        "xmp.jpg": (1, "2019-12-31T23:59:58", None),
    }


def test_members_and_objects_have_a_modification_time(collection, source, prefix):
    file = save(scene(0), source.parent / "a.jpg")
    with zipfile.ZipFile(source / "all.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("member.jpg", (2001, 2, 3, 4, 5, 6)), file.read_bytes())
    save(scene(1), source / "object.jpg")
    collection.ingest(upload(source, prefix), fit=False)
    found = by_name(collection)
    assert found["member.jpg"].modified == "2001-02-03T04:05:06"
    assert abs(time.mktime(time.strptime(found["object.jpg"].modified, "%Y-%m-%dT%H:%M:%S")) - time.time()) < 600


def test_who_gave_each_label_is_known(collection, source):
    files = write_scenes(source, 3)
    collection.ingest(files[:2], labels="folders", fit=False)
    collection.ingest(source, fit=False)
    collection.label(files[0], "blobs", fit=False)
    assert [image.label_source for image in collection.list()] == ["person", "source", None]


def test_a_new_measure_fills_in_without_new_shards_or_a_refit(collection, source, tmp_path, monkeypatch):
    files = write_scenes(source, 4)
    collection.ingest(source, features="paper")
    objects = set(tmp_path.glob("store/[sm]*/*"))
    for table in (attributes.MEASURES, attributes.OF_CONTENTS):
        monkeypatch.setitem(table, "brightness", np.dtype("<f4"))
    monkeypatch.setitem(measures._MEASURES, "brightness", lambda picture: picture.rgb.mean())
    files[3].unlink()
    assert counts(collection.ingest(source)) == {"unchanged": 3}
    catalog = Collection(tmp_path / "store")._workspace.log().catalog
    found = dict(zip(catalog.paths(catalog.positions()), catalog.attribute("brightness"), strict=True))
    expected = [np.mean(Image.open(file)) for file in files[:3]] + [np.nan]
    np.testing.assert_allclose([found[str(file)] for file in files], expected, atol=0.5)
    assert set(tmp_path.glob("store/[sm]*/*")) == objects


def test_an_unknown_attribute_outlasts_a_checkpoint(store):
    log = Collection(store)._workspace.log()
    ids = log.catalog.attribute("id")[:2]
    log.commit(lambda catalog: Entry(files={"id": ids, "novel": catalog.texts.numbers(["one", "two"])}))
    log.restart()
    catalog = Collection(store)._workspace.log().catalog
    assert [catalog.texts[number] for number in catalog.files["novel"][:3]] == ["one", "two", ""]


def test_a_format_1_store_gains_attributes_from_its_next_ingest(format_1, source, caplog):
    collection = Collection(format_1.store)
    assert {(image.format, image.modified) for image in collection.list()} == {(None, None)}
    assert collection.list(Filter(after="1900-01-01")) == []
    assert "have no date" in caplog.text
    shards = set((format_1.store / "shards").iterdir())
    save(scene(0), source / "0.jpg")
    collection.ingest(source, fit=False)
    assert [image.format for image in collection.list() if image.path.endswith("/0.jpg")] == ["JPEG"] * 2
    assert set((format_1.store / "shards").iterdir()) == shards
