"""Archives and S3 prefixes."""

import io
import shutil
import tarfile
import zipfile
from compression import zstd

import pytest
from edits import jpeg
from pictures import scene, write_scenes
from product import blocks, counts, held, upload

from scenedex import Collection


def tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar", "zst", "s3", "zip in s3"])
def test_every_form_gives_the_folders_features(form, scenes, built, collection, source, request):
    if form == "zst":
        plain = shutil.make_archive(source.parent / "all", "tar", scenes)
        with open(plain, "rb") as file:
            (source / "all.tar.zst").write_bytes(zstd.compress(file.read()))
    elif form != "s3":
        shutil.make_archive(source / "all", form.split()[0], scenes)
    if "s3" in form:
        source = upload(scenes if form == "s3" else source, request.getfixturevalue("prefix"))
    assert counts(collection.ingest(source, labels="folders", fit=False)) == {"added": 60}
    assert blocks(collection) == blocks(Collection(built))
    assert collection.status().labels == {"blobs": 20, "boxes": 20, "lines": 20}
    assert counts(collection.ingest(source, prune=True, fit=False)) == {"unchanged": 60}


def test_members_never_reach_the_disk(collection, source, tmp_path):
    members = {"../escape.jpg": jpeg(scene(0)), f"{tmp_path}/absolute.jpg": jpeg(scene(1)), "0001.jpg": jpeg(scene(2))}
    clutter = {"0001.cls": b"3", "0001.json": b"{}", "__MACOSX/._0001.jpg": b"x", ".DS_Store": b"x"}
    assert counts(collection.ingest(tar(source / "shard.tar", members | clutter), fit=False)) == {
        "added": 3,
        "skipped": 4,
    }
    assert not list(tmp_path.rglob("*.jpg"))


def test_a_cut_archive_is_reported_and_prunes_nothing(collection, source):
    archive = tar(source / "a.tar", {f"{seed}.jpg": jpeg(scene(seed)) for seed in range(6)})
    collection.ingest(source, fit=False)
    archive.write_bytes(archive.read_bytes()[:30000])
    report = collection.ingest(source, prune=True, fit=False)
    assert str(archive) in [failure.path for failure in report.failures]
    assert len(held(collection)) == 6


def test_a_member_that_left_its_archive_is_pruned(collection, source):
    for members in (3, 2):
        with zipfile.ZipFile(source / "a.zip", "w") as archive:
            for seed in range(members):
                archive.writestr(f"{seed}.jpg", jpeg(scene(seed)))
        report = collection.ingest(source, prune=True, fit=False)
    assert counts(report) == {"unchanged": 2, "removed": 1}


def test_a_prefix_leaves_out_its_neighbours_and_the_store(prefix, source):
    write_scenes(source / "a", 3)
    write_scenes(source / "ab", 2, 3)
    upload(source, prefix)
    collection = Collection(f"{prefix}/a/store")
    assert counts(collection.ingest(f"{prefix}/a")) == {"added": 3}
    assert counts(collection.ingest(f"{prefix}/a/")) == {"unchanged": 3}
    [found] = collection.search(f"{prefix}/a/blobs/0.jpg")
    assert found.results[0].path == found.query
