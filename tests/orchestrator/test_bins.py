"""Bins and folders of old versions are never ingested."""

import shutil

import pytest
from faults import Deadline, InProcess
from pictures import save, scene
from product import held, upload

from scenedex.ingest.sources.kinds import in_bin

BINNED = """
$RECYCLE.BIN/S-1-5-21/a.jpg $Recycle.Bin/S-1-5-21/a.jpg RECYCLER/a.jpg Recycled/S-1-5-21/a.jpg .Trashes/501/a.jpg
.Trash-1000/files/a.jpg .trash/a.jpg .local/share/Trash/files/a.jpg @Recycle/a.jpg #recycle/a.jpg .recycle/me/a.jpg
#snapshot/1/a.jpg @Recently-Snapshot/1/a.jpg .zfs/snapshot/daily/a.jpg .snapshots/1/a.jpg .dtrash/files/a.jpg
.stversions/a.jpg .sync/Archive/a.jpg .dropbox.cache/a.jpg me/files_trashbin/a.jpg me/files_versions/a.jpg
DCIM/.trashed-1750000000-a.jpg Backups.backupdb/mac/a.jpg
""".split()
ORDINARY = """
trash/a.jpg Trash/files/a.jpg Recycle/a.jpg recycled/a.jpg recycler/a.jpg recycle_bin/a.jpg snapshots/a.jpg
versions/a.jpg Archive/a.jpg my.trash/a.jpg trashed-1.jpg #recycle.jpg
""".split()


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


def test_bins_are_told_from_ordinary_folders():
    assert [name for name in BINNED + ORDINARY if in_bin(f"/disk/{name}")] == BINNED


@pytest.mark.parametrize("kind", ["folder", "zip", "s3"])
def test_only_what_is_outside_bins_is_ingested(collection, source, tmp_path, request, kind):
    for index, name in enumerate(BINNED + ORDINARY):
        save(scene(0, size=(32, 24)), source / str(index) / name)
    if kind == "zip":
        source = shutil.make_archive(tmp_path / "all", "zip", source)
    elif kind == "s3":
        source = upload(source, request.getfixturevalue("prefix"))
    collection.ingest(source, fit=False, features="paper")
    assert {path.removeprefix(f"{source}/").partition("/")[2] for path in held(collection)} == set(ORDINARY)


def test_neither_a_link_nor_a_source_leads_into_a_bin(collection, source, tmp_path):
    binned, live = save(scene(0), tmp_path / ".Trash/old/a.jpg"), save(scene(1), source / "live.jpg")
    (source / "file.jpg").symlink_to(binned)
    (source / "folder").symlink_to(binned.parent)
    watcher = Deadline(60)
    collection.watched_by(watcher).ingest([source, binned.parent], listed=[binned], fit=False)
    assert list(held(collection)) == [str(live)]
    assert [message.partition(",")[0] for message in watcher.shown] == [f"{tmp_path}/.Trash is skipped"]
    shutil.copy(live, binned)
    assert len(collection.duplicates(against=binned.parent)) == 1  # What a bin holds can still be looked up.


def test_a_prune_removes_what_an_older_release_took_from_a_bin(collection, source, monkeypatch):
    live = save(scene(0), source / "live.jpg")
    save(scene(1), source / "#recycle/old.jpg")
    with monkeypatch.context() as patch:
        for module in ("kinds", "listing"):
            patch.setattr(f"scenedex.ingest.sources.{module}.bin_of", lambda _: None)
        assert collection.ingest(source, fit=False).added == 2
    collection.ingest(source, fit=False, prune=True)
    assert list(held(collection)) == [str(live)]
