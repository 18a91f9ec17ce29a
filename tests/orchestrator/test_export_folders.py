"""`export folders`."""

import os
import shutil

import numpy as np
import pytest
import tifffile
from edits import jpeg
from pictures import save, scene, write_scenes
from PIL import Image

from scenedex import Collection, Filter, ScenedexError


def tree(folder):
    return {str(file.relative_to(folder)): file for file in folder.rglob("*") if not file.is_dir()}


@pytest.mark.parametrize("link", [False, True])
def test_splits_filters_and_decisions(link, collection, source, tmp_path):
    names = ["train/a/1.jpg", "train/a/2.jpg", "train/b/3.png", "test/a/4.jpg", "test/5.jpg", "train/b/6.jpg"]
    files = [save(scene(at, size=(192, 144) if at < 5 else (40, 40)), source / name) for at, name in enumerate(names)]
    collection.ingest(source, labels="folders", fit=False)
    collection.decide(drop=files[1])
    assert collection.export("folders", tmp_path / "out", link=link, filter=Filter(min_side=100)) == 3
    written = tree(tmp_path / "out")
    assert sorted(written) == ["test/a/4.jpg", "train/a/1.jpg", "train/b/3.png"]
    assert all(file.read_bytes() == (source / name).read_bytes() for name, file in written.items())
    assert {file.is_symlink() for file in written.values()} == {link}


def test_labels_and_names_neither_escape_nor_collide(collection, source, tmp_path):
    labels = ["..", "../up", "/root", "a/b", "a_b", "Cat", "cat", ".hidden", "__x", "é" * 150, "Cat", "Cat", "Cat"]
    names = [*["x.jpg"] * 11, "X.jpg", os.fsdecode(b".\xe9\n.jpg")]
    files = [save(scene(at), source / f"{at}/{name}") for at, name in enumerate(names)]
    collection.ingest(source, labels=dict(zip(files, labels, strict=True)), fit=False)
    collection.export("folders", tmp_path / "deep/out")
    written = tree(tmp_path / "deep")
    assert sorted(file.read_bytes() for file in written.values()) == sorted(file.read_bytes() for file in files)
    assert len({name.casefold() for name in written}) == len(files)
    assert all(name.count("/") == 2 and "/." not in name and "/__" not in name for name in written)
    assert len(os.listdir(tmp_path / "deep/out")) == len(set(labels))
    assert written["out/a_b/x.jpg"].read_bytes() == files[4].read_bytes()


def test_nothing_is_overwritten_or_half_written(collection, source, tmp_path):
    files = write_scenes(source, 3)
    collection.ingest(source, labels="folders", fit=False)
    with pytest.raises(ScenedexError, match="new or an empty folder"):
        collection.export("folders", source)
    save(scene(9), files[2])
    for link in (False, True):
        with pytest.raises(ScenedexError, match=r"2\.jpg is missing or changed"):
            collection.export("folders", tmp_path / "out", link=link)
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("link", [False, True])
def test_what_loaders_would_miss_is_converted_or_renamed(link, collection, source, tmp_path):
    save(scene(0), source / "a/0.heic", format="HEIF")
    save(scene(1), source / "a/1.gif")
    save(scene(2), source / "a/2.jfif", format="JPEG")
    (source / "a/3.jpg").write_bytes(jpeg(scene(3))[:-20])
    tifffile.imwrite(
        source / "a/4.tif", np.dstack([scene(4)] * 2)[..., :5], photometric="minisblack", planarconfig="contig"
    )
    shutil.make_archive(source / "a/more", "zip", save(scene(5), tmp_path / "zipped/a/5.webp").parents[1])
    collection.ingest(source, labels="folders", fit=False)
    collection.export("folders", tmp_path / "out", link=link)
    written = tree(tmp_path / "out/a")
    assert sorted(written) == ["0.jpg", "1.png", "2.jpg", "3.jpg", "4.png", "5.webp"]
    for name, file in written.items():
        assert abs(np.asarray(Image.open(file).convert("RGB"), float) - scene(int(name[0]))).mean() < 12


def test_a_pile_is_sorted_by_prediction(store, source, tmp_path):
    save(scene(100, "lines"), source / "new.jpg")
    save(Image.new("RGB", (192, 144)), source / "black.jpg")
    collection = Collection(store)
    collection.ingest(source)
    collection.export("folders", tmp_path / "out", predicted=True, filter=Filter(under=source))
    assert sorted(tree(tmp_path / "out")) == ["lines/new.jpg", "unknown/black.jpg"]
    assert collection.export("folders", tmp_path / "all", predicted=True, link=True) == 62


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("extension", ["png", "pgm", "tif"])
def test_deep_grey_is_not_loaded_as_white(extension, link, collection, source, tmp_path):
    grey = np.asarray(scene(0).convert("L"))
    save(Image.fromarray(grey.astype(np.uint16) * 257), source / f"a/1.{extension}")
    collection.ingest(source, labels="folders", fit=False)
    collection.export("folders", tmp_path / "out", link=link)
    assert np.array_equal(Image.open(tmp_path / "out/a/1.png").convert("RGB").convert("L"), grey)


def test_no_name_passes_for_a_split(collection, source, tmp_path):
    for at, name in enumerate(["bus/test_1.jpg", "train/contest.jpg", "car/2.jpg"]):
        save(scene(at), source / name)
    collection.ingest(source, labels="folders", fit=False)
    collection.export("folders", tmp_path / "out")
    assert sorted(tree(tmp_path / "out")) == ["Train/contest.jpg", "bus/Test_1.jpg", "car/2.jpg"]
