"""`duplicates --move-to` and its undo, with kills, races and files that change."""

import errno
import itertools
import json
import os
import shutil
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from faults import Deadline, InProcess
from pictures import photo, save, scene
from product import held, upload
from typer.testing import CliRunner

from scenedex import Collection, Filter, ScenedexError, Watcher
from scenedex.cli import app
from scenedex.curate.duplicates import moving, transfer
from scenedex_storage.stores.bucket import Bucket


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


@pytest.fixture
def away(tmp_path):
    return tmp_path / "away"


@pytest.fixture
def twins(collection, source):
    """A keeper, and two identical files of which one has a source's label."""
    keeper = save(scene(0), source / "keeper.jpg")
    copies = [copy(keeper, source / "cats/one.jpg"), copy(keeper, source / "old/2020/two.jpg")]
    copies[0].chmod(0o640)
    collection.ingest([keeper, source / "old"], fit=False, features="paper")
    collection.ingest(source / "cats", labels="folders", fit=False)
    collection.decide(keep=keeper)
    return keeper, *copies


@pytest.fixture(params=["rename", "link", "copy"])
def way(request, monkeypatch):
    """How the system lets a file be moved: at once, by a second name, or by a copy to another file system."""
    if request.param == "link":
        monkeypatch.setattr(transfer, "_RENAMEAT2", None)
    if request.param == "copy":
        for owner, name in ((transfer, "_rename"), (os, "link")):
            monkeypatch.setattr(owner, name, within_one_disk(getattr(owner, name)))
    return request.param


def within_one_disk(call):
    def checked(source, target):
        if ("/away/" in str(source)) != ("/away/" in str(target)):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        call(source, target)

    return checked


def copy(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(file, target))


def below(folder, file):
    return Path(f"{folder}{file}")


def tree(folder):
    """Each file's bytes, modification time and mode, by its path."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".scenedex-moved")
    return {file: (file.read_bytes(), file.stat().st_mtime_ns, file.stat().st_mode) for file in files}


def state(collection):
    return [(image.path, image.label, image.label_source) for image in collection.list()]


class Before(Watcher):
    """Does something just before the file with this index is checked and moved."""

    def __init__(self, index, action):
        super().__init__()
        self._index, self._action = index, action

    def progress(self, stage, done, total):
        if stage.startswith("Moving") and done == self._index:
            self._action()


def test_copies_move_below_the_folder_and_come_back(collection, source, away, way):
    keeper = save(photo(), source / "keeper.jpg", quality=97)
    odd = source / os.fsdecode(b"cafe\xcc\x81 \xff/-\n%41.jpg")
    movers = [save(photo(), source / "a/1.jpg", quality=70), copy(keeper, source / "b/1.jpg"), copy(keeper, odd)]
    kept, away = copy(keeper, source / "kept as well.jpg"), away / os.fsdecode(b"e\xcc\x81\xfe")
    (source / "a/1.xmp").write_text("stars")
    movers[0].chmod(0o600)
    collection.ingest(source, fit=False)
    collection.label(movers[0], "temple", fit=False)
    collection.decide(keep=[keeper, kept])
    files, before, watcher = tree(source), state(collection), Deadline(60)

    report = collection.watched_by(watcher).move_duplicates(away)
    assert tree(away) == {below(away, file): files[file] for file in movers}
    assert tree(source) == {file: files[file] for file in (keeper, kept, source / "a/1.xmp")}
    assert (report.moved, report.stayed) == (3, {"it was chosen to be kept": 1})
    assert {image.moved_to for image in report.groups[0].images} == {None, *map(str, tree(away))}
    assert "sidecars" in watcher.shown[-1]
    assert state(collection) == [(str(keeper), "temple", "person"), (str(kept), "temple", "person")]
    assert [(edit.kind, edit.images) for edit in collection.history()] == [("move", 3), ("decide", 2), ("label", 1)]

    shutil.rmtree(source / "b")
    assert collection.undo().kind == "move"
    assert (tree(source), state(collection), os.listdir(away)) == (files, before, [])
    assert collection.undo().kind == "decide"


def test_edits_move_only_when_dropped_and_hard_links_never(collection, source, away, twins, monkeypatch):
    keeper, one, two = twins
    os.link(keeper, source / "link.jpg")
    collection.ingest(source, fit=False)
    collection.decide(drop=[two, source / "link.jpg"])
    [group] = collection.duplicates()
    for image in group.images[1:]:
        image.kind = "edited"
    monkeypatch.setattr(moving, "duplicates", lambda *_, **__: [group])
    report = collection.move_duplicates(away)
    assert list(tree(away)) == [below(away, two)]
    assert {image.path: image.stayed for image in report.groups[0].images if image.stayed} == {
        str(one): "it is edited, and not a copy; drop it to have it moved",
        str(source / "link.jpg"): "it is the same file as its keeper",
    }


@pytest.mark.parametrize(("keepers", "moved"), [("dogs", []), (None, []), ("cats", ["one.jpg"])])
def test_conflicting_labels_stay_unless_dropped(collection, source, away, keepers, moved):
    keeper = save(scene(0), source / f"{keepers}/keeper.jpg")
    one, two = copy(keeper, source / "more/cats/one.jpg"), copy(keeper, source / "more/birds/two.jpg")
    collection.ingest(keeper, labels=keepers and "folders", fit=False)
    collection.ingest(source / "more", labels="folders", fit=False)
    collection.decide(keep=keeper)
    assert "conflict" in next(iter(collection.move_duplicates(away).stayed))
    assert [file.name for file in tree(away)] == moved
    collection.decide(drop=two)
    collection.move_duplicates(away)
    assert held(collection) == {str(keeper): keepers or "cats"} | ({str(one): "cats"} if keepers == "dogs" else {})


def rewrite(file):
    """Other bytes, with the same size and modification time."""
    status, data = file.stat(), file.read_bytes()
    file.write_bytes(data[:-3] + bytes([data[-3] ^ 1]) + data[-2:])
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def relink(file, other, link=os.symlink):
    file.unlink()
    link(other, file)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda keeper, member: rewrite(keeper), "its keeper has changed"),
        (lambda keeper, member: keeper.unlink(), "its keeper has changed"),
        (lambda keeper, member: relink(keeper, member), "its keeper has changed"),
        (lambda keeper, member: rewrite(member), "it has changed"),
        (lambda keeper, member: relink(member, keeper), "it has changed"),
        (lambda keeper, member: relink(member, keeper, os.link), "it is the same file"),
    ],
)
def test_both_files_are_checked_just_before_each_move(collection, away, twins, change, reason):
    keeper, *members = twins
    remaining = lambda: next(file for file in members if file.exists())  # noqa: E731
    report = collection.watched_by(Before(1, lambda: change(keeper, remaining()))).move_duplicates(away)
    [stayed] = report.stayed
    assert stayed.startswith(reason)
    assert (len(tree(away)), collection.history()[0].images) == (1, 1)
    assert str(remaining()) in held(collection)


@pytest.mark.parametrize("changed", [0, 1])
def test_a_file_that_changes_during_its_move_stays(collection, source, away, twins, way, monkeypatch, changed):
    collection.remove(twins[2])
    makedirs = os.makedirs

    def late(path, **options):
        if path == str(below(away, twins[1]).parent):
            twins[changed].write_bytes(b"new work")
        makedirs(path, **options)

    monkeypatch.setattr(os, "makedirs", late)
    assert collection.move_duplicates(away).moved == 0
    assert (twins[changed].read_bytes(), twins[1].exists(), os.listdir(away)) == (b"new work", True, [])
    assert collection.history()[0].kind == "remove"


def test_nothing_is_overwritten(collection, away, twins, way, monkeypatch):
    _, one, two = twins
    taken, raced = below(away, one), below(away, two)
    taken.parent.mkdir(parents=True)
    taken.write_text("mine")
    makedirs = os.makedirs

    def racing(path, **options):
        makedirs(path, **options)
        if path == str(raced.parent):
            raced.write_text("mine too")

    monkeypatch.setattr(os, "makedirs", racing)
    assert collection.move_duplicates(away).stayed == {"it cannot be moved: File exists": 1}
    contents = {file: data for file, (data, *_) in tree(away).items()}
    assert contents == {taken: b"mine", raced: b"mine too", taken.with_name("one (2).jpg"): two.read_bytes()}
    collection.undo()
    assert (one.exists(), set(tree(away))) == (True, {taken, raced})


@pytest.mark.parametrize("way", ["copy"], indirect=True)
@pytest.mark.parametrize("fault", ["read-only source", "full disk", "bad copy"])
def test_a_failed_copy_leaves_nothing_behind(collection, source, away, twins, way, monkeypatch, fault):
    files, unlink = tree(source), os.unlink

    def refusing(path, **options):
        if str(path).startswith(str(source)):
            raise OSError(errno.EACCES, "Permission denied")
        unlink(path, **options)

    def copying(old, new):
        new.write(old.read(100))
        if fault == "full disk":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(
        *((os, "unlink", refusing) if fault == "read-only source" else (shutil, "copyfileobj", copying))
    )
    assert list(collection.move_duplicates(away).stayed.values()) == [2]
    assert (tree(source), os.listdir(away), len(held(collection))) == (files, [], 3)


def is_killed(step, action):
    """Run `action` in a process that is killed just before its `step`th change to a disk."""
    if not (child := os.fork()):
        calls = itertools.count()

        def counted(call):
            def run(*arguments, **options):
                if next(calls) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*arguments, **options)

            return run

        try:
            os.fsync = lambda _: None
            for owner, name in (
                *((os, name) for name in ("link", "unlink", "rmdir", "makedirs", "utime")),
                (transfer, "_rename"),
                (shutil, "copyfileobj"),
            ):
                setattr(owner, name, counted(getattr(owner, name)))
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("killed", ["move, then undo", "move, then move", "undo"])
def test_a_kill_at_any_step_loses_and_doubles_nothing(
    collection, source, away, twins, tmp_path, way, monkeypatch, killed
):
    files, before, groups = tree(source), state(collection), collection.duplicates()
    monkeypatch.setattr(moving, "duplicates", lambda *_, **__: groups)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    shutil.copytree(tmp_path / "store", tmp_path / "saved")
    for step in itertools.count():
        store = shutil.copytree(tmp_path / "saved", tmp_path / f"store{step}")
        opened = Collection(store)
        if killed == "undo":
            opened.move_duplicates(away)
        if not is_killed(step, opened.undo if killed == "undo" else lambda: opened.move_duplicates(away)):  # noqa: B023
            break
        assert all(file.exists() or below(away, file).read_bytes() == files[file][0] for file in twins)
        if killed == "move, then move":
            opened.move_duplicates(away)
            assert tree(away) == {below(away, file): files[file] for file in twins[1:]}
            assert (list(tree(source)), held(opened)) == ([twins[0]], {str(twins[0]): "cats"})
        if opened.history()[0].kind != "decide":
            opened.undo()
        assert (tree(source), tree(away), state(opened)) == (files, {}, before)
        assert [edit.kind for edit in opened.history()] == ["decide"]
        assert not list(tmp_path.glob("[ai]*/**/.scenedex-moving-*"))
    assert (step > 8, len(tree(away))) == (True, 0 if killed == "undo" else 2)


def test_a_stopped_move_is_one_edit_of_what_was_done(collection, away, twins):
    watcher = Before(0, lambda: watcher.cancel())
    with pytest.raises(ScenedexError, match="stopped"):
        collection.watched_by(watcher).move_duplicates(away)
    assert (len(tree(away)), len(held(collection)), collection.history()[0].images) == (1, 2, 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_move_outlasts_a_prune_an_edit_and_a_move_elsewhere(
    collection, source, away, twins, tmp_path, monkeypatch
):
    files, groups = tree(source), collection.duplicates()
    watcher = Before(1, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with monkeypatch.context() as patch:
        patch.setattr(moving, "duplicates", lambda *_, **__: groups)
        assert is_killed(-1, lambda: collection.watched_by(watcher).move_duplicates(away))
    assert collection.ingest(source, prune=True, fit=False).removed == 1
    collection.label(twins[0], "cats", fit=False)
    assert [edit.kind for edit in collection.history()] == ["label", "moving", "decide"]
    assert collection.move_duplicates(tmp_path / "elsewhere").moved == 1
    assert [collection.undo().kind for _ in range(4)] == ["move", "move", "label", "decide"]
    assert (tree(source), len(held(collection))) == (files, 3)


@pytest.mark.parametrize("second", ["away", "elsewhere"])
def test_two_runs_at_once_move_each_file_once(collection, source, away, twins, tmp_path, second):
    files = tree(source)
    with ThreadPoolExecutor() as threads:
        waiting, runs = Deadline(60), []

        def start_another():
            runs.append(
                threads.submit(Collection(tmp_path / "store", watcher=waiting).move_duplicates, tmp_path / second)
            )
            while not waiting.shown and not runs[0].done():
                waiting.check()

        assert collection.watched_by(Before(1, start_another)).move_duplicates(away).moved == 2
        assert (runs[0].result().moved, waiting.shown[0].startswith("waiting for another")) == (0, True)
    collection.undo()
    assert tree(source) == files


def test_a_decision_or_an_ingest_during_the_search_is_respected(collection, source, away, twins, monkeypatch):
    groups = collection.duplicates()

    def slow(*_, **__):
        collection.decide(keep=twins[1])
        collection.ingest(save(scene(5), twins[2]), fit=False)
        return groups

    monkeypatch.setattr(moving, "duplicates", slow)
    assert (len(collection.move_duplicates(away).stayed), tree(away)) == (2, {})


def test_undo_after_compact_brings_files_and_features_back(collection, source, away):
    keeper, small = save(photo(), source / "keeper.jpg", quality=97), save(photo(), source / "temple/s.jpg", quality=70)
    collection.ingest(keeper, fit=False)
    collection.ingest(small.parent, labels="folders")
    before = state(collection)
    assert collection.move_duplicates(away).moved == 1
    collection.compact(grace=0)
    collection.undo()
    assert state(collection) == before
    assert {match.path for match in collection.search(small)[0].results} == {str(keeper), str(small)}
    assert collection.verify().ok


@pytest.mark.parametrize("harm", [Path.unlink, rewrite])
def test_undo_says_what_was_deleted_or_changed_and_keeps_its_label(collection, away, twins, harm):
    keeper, one, two = twins
    collection.move_duplicates(away)
    harm(below(away, one))
    left, watcher = {file: data for file, data in tree(away).items() if file.name == one.name}, Deadline(60)
    with pytest.raises(ScenedexError, match=r"1 of 2 files are back .* 1 were deleted or changed"):
        collection.watched_by(watcher).undo()
    assert watcher.shown[0].startswith(f"{below(away, one)} is not moved back")
    assert (tree(away), held(collection)) == (left, {str(keeper): "cats", str(two): None})
    assert collection.history()[0].kind == "decide"


def test_undo_overwrites_nothing_and_can_be_run_again(collection, source, away, twins):
    files, before = tree(source), state(collection)
    collection.move_duplicates(away)
    twins[1].write_text("mine")
    with pytest.raises(ScenedexError, match="1 cannot be moved now"):
        collection.undo()
    assert (twins[1].read_text(), str(twins[2]) in held(collection)) == ("mine", True)
    twins[1].unlink()
    collection.undo()
    assert (tree(source), state(collection)) == (files, before)


@pytest.mark.parametrize("unplugged", ["away", "images"])
def test_undo_waits_for_a_disk_that_is_unplugged(collection, source, away, twins, tmp_path, monkeypatch, unplugged):
    files, disk = tree(source), tmp_path / unplugged
    monkeypatch.setattr(os.path, "ismount", lambda path: path == "/" or (path == str(disk) and os.listdir(disk)))
    collection.move_duplicates(away)
    disk.rename(tmp_path / "drawer")
    disk.mkdir()
    with pytest.raises(ScenedexError, match="out of reach"):
        collection.undo()
    assert os.listdir(disk) == []
    (tmp_path / "drawer").rename(disk)
    collection.undo()
    assert tree(source) == files


def test_a_folder_that_is_gone_for_good_does_not_block_the_history(collection, away, twins):
    collection.move_duplicates(away)
    shutil.rmtree(away)
    with pytest.raises(ScenedexError, match="out of reach") as refusal:
        collection.undo()
    assert os.system(str(refusal.value).split("`")[1]) == 0
    with pytest.raises(ScenedexError, match="0 of 2 files are back"):
        collection.undo()
    assert collection.undo().kind == "decide"


@pytest.mark.parametrize("kind", ["zip", "s3"])
def test_archives_and_s3_are_left_alone_and_keepers_there_are_read(collection, source, away, tmp_path, request, kind):
    keeper = save(scene(0), tmp_path / "packed/keeper.jpg")
    for target in (tmp_path / "packed/twin.jpg", source / "one.jpg", source / "two.jpg"):
        copy(keeper, target)
    if kind == "zip":
        holder = shutil.make_archive(tmp_path / "packed", "zip", keeper.parent)
    else:
        holder = upload(keeper.parent, request.getfixturevalue("prefix"))

    def replace_keeper():
        if kind == "zip":
            with zipfile.ZipFile(holder, "w") as archive:
                archive.writestr("keeper.jpg", b"other")
        else:
            Bucket("tests").replace(f"{holder.removeprefix('s3://tests/')}/keeper.jpg", b"other")

    collection.ingest([holder, source], fit=False)
    collection.decide(keep=f"{holder}/keeper.jpg")
    report = collection.watched_by(Before(1, replace_keeper)).move_duplicates(away)
    assert (report.moved, [reason.partition(",")[0] for reason in report.stayed]) == (
        1,
        ["it is in an archive" if kind == "zip" else "it is in S3", "its keeper has changed"],
    )


def test_a_folder_inside_a_source_does_not_come_back(collection, source, twins):
    collection.move_duplicates(source / "moved", filter=Filter(under=str(source)))
    (source / "link").symlink_to(below(source / "moved", twins[1]))
    collection.ingest([source, source / "moved"], listed=[below(source / "moved", twins[2])], fit=False)
    assert list(held(collection)) == [str(twins[0])]


def test_unfit_folders_are_refused(collection, source, twins, tmp_path):
    files = tree(source)
    for folder, message in (
        (tmp_path / "store/new", "into the store"),
        (twins[0], "is a file"),
        (twins[0] / "below", "is a file"),
        (source / "old", "holds images of the collection"),
        ("/", "holds images of the collection"),
        ("s3://bucket/moved", "name a local folder"),
    ):
        with pytest.raises(ScenedexError, match=message):
            collection.move_duplicates(folder)
    assert tree(source) == files


def test_the_command_prints_the_groups_as_its_one_document(source, away, twins, tmp_path):
    command = ["duplicates", "--store", str(tmp_path / "store"), "--move-to", str(away)]
    for more in (["--against", str(source)], ["--drop", str(twins[1])]):
        assert isinstance(CliRunner().invoke(app, command + more).exception, ScenedexError)
    result = CliRunner().invoke(app, [*command, "--json", "--report", str(tmp_path / "report.html")])
    [group] = json.loads(result.stdout)
    assert {image["path"]: image["moved_to"] for image in group["images"]} == {str(twins[0]): None} | {
        str(file): str(below(away, file)) for file in twins[1:]
    }
    assert f"2 moved to {away}" in result.stderr
    assert (tmp_path / "report.html").read_text().count("data:image/jpeg") == 3
