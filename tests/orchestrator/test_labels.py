"""Labels stay with their pictures, whatever happens to the files."""

import os
import random
import shutil
import unicodedata
from contextlib import suppress

import pytest
from faults import Crash, InProcess, StoreFaults
from pictures import save, scene, write_scenes
from PIL import Image, ImageDraw, ImageEnhance
from product import counts, follow, held, run, upload

from scenedex import Collection
from scenedex_storage.stores.opening import open_store


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("scenedex.dispatch.local.LocalExecutor", InProcess)


@pytest.fixture
def ingest(collection, source):
    """Ingest with pruning, and give each file's label by its name."""

    def again(folder=source, **options):
        counts(collection.ingest(folder, **{"prune": True, "fit": False, "features": "paper"} | options))
        return {os.path.basename(path): label for path, label in held(collection).items()}

    return again


@pytest.mark.parametrize("giver", ["person", "file"])
def test_labels_follow_a_shift_of_names(collection, source, ingest, giver):
    for number in (1, 2, 3):
        save(scene(number), source / f"{number}.jpg")
    (file := source.parent / "labels.csv").write_text("path,label\n1.jpg,one\n2.jpg,two\n")
    ingest(labels=file if giver == "file" else None)
    if giver == "person":
        collection.label_from(file, fit=False)
    for number in (3, 2, 1):
        (source / f"{number}.jpg").rename(source / f"{number + 1}.jpg")
    save(scene(9), source / "1.jpg")
    assert ingest() == {"1.jpg": None, "2.jpg": "one", "3.jpg": "two", "4.jpg": None}


@pytest.mark.parametrize("prune", [True, False])
def test_a_new_photo_under_an_old_name_gets_no_label(collection, source, ingest, prune):
    files = write_scenes(source, 2)
    ingest()
    collection.label(files[0], "mine", fit=False)
    away = files[0].rename(source.parent / "away.jpg")
    ingest(prune=prune)
    save(scene(9), files[0])
    assert ingest()["0.jpg"] is None
    away.rename(source / "back.jpg")
    assert ingest()["back.jpg"] == "mine"


@pytest.mark.parametrize("prune", [True, False])
def test_the_latest_edit_wins_after_a_move_and_back(collection, source, ingest, prune):
    first = write_scenes(source, 2)[0]
    ingest()
    collection.label(first, "wrong", fit=False)
    second = first.rename(source / "moved.jpg")
    ingest(prune=prune)
    collection.label(second, "right", fit=False)
    second.rename(first)
    assert ingest() == {"0.jpg": "right", "1.jpg": None}


def test_a_swap_of_files_with_one_size_and_one_time_is_seen(collection, source, ingest):
    files = [save(scene(seed), source / f"{seed}.bmp") for seed in range(2)]
    for file in files:
        os.utime(file, (1e9, 1e9))
    ingest()
    collection.label(files[0], "mine", fit=False)
    for old, new in ((files[0], source / "spare"), files[::-1], (source / "spare", files[1])):
        old.rename(new)
    assert ingest() == {"0.bmp": None, "1.bmp": "mine"}


def test_a_retouched_photo_and_its_backup_both_keep_the_label(collection, source, ingest):
    file = save(scene(0), source / "a.jpg")
    ingest()
    collection.label(file, "mine", fit=False)
    file.rename(source / "a.original.jpg")
    save(ImageEnhance.Brightness(scene(0)).enhance(1.15), file)
    assert ingest() == {"a.jpg": "mine", "a.original.jpg": "mine"}


def test_a_label_outlasts_a_half_written_edit(collection, source, ingest):
    files = write_scenes(source, 2)
    ingest()
    collection.label(files[0], "mine", fit=False)
    files[0].write_bytes(files[0].read_bytes()[:900])
    assert "0.jpg" not in ingest()
    save(scene(0).rotate(90), files[0])
    assert ingest()["0.jpg"] == "mine"


@pytest.mark.parametrize("seed", range(4))
def test_a_random_life_of_files_matches_a_simple_model(collection, source, ingest, monkeypatch, seed):
    """The model knows each file's picture, and each picture's label. Any ingest may first die at a random call."""
    generator, faults, fresh = random.Random(seed), StoreFaults(monkeypatch), iter(range(1000))
    pictures, labels = {}, {}

    def draw(name):
        pictures[name] = next(fresh)
        save(scene(pictures[name]), source / name)

    def move(old, new):
        (source / old).rename(source / new)
        pictures[new] = pictures.pop(old)

    for number in range(4):
        draw(f"{number}.jpg")
    ingest()
    for turn in range(24):
        one, other = generator.sample(sorted(pictures), 2)
        free = generator.choice([f"{number}.jpg" for number in range(40) if f"{number}.jpg" not in pictures][:2])
        labels[pictures[one]] = generator.choice([f"turn {turn}", f"turn {turn}", None])
        collection.label(source / one, labels[pictures[one]], fit=False)
        action = generator.choice(["add", "rename", "shift", "swap", "copy", "edit", "overwrite", "delete", "remove"])
        if action == "add" or len(pictures) < 4:
            draw(free)
        elif action in ("rename", "shift"):
            move(one, free)
            if action == "shift":
                draw(one)
        elif action == "swap":
            for old, new in ((one, free), (other, one), (free, other)):
                move(old, new)
        elif action == "copy":
            shutil.copy(source / one, source / free)
            pictures[free] = pictures[one]
        elif action == "edit":
            label = labels.get(pictures[other])
            draw(other)
            labels[pictures[other]] = label
        elif action == "overwrite":
            move(other, one)
        elif action == "delete":
            (source / one).unlink()
            del pictures[one]
        else:
            collection.remove(source / one)
        faults.arm("crash", generator.randrange(60))
        with suppress(Crash):
            ingest()
        faults.arm(None, None)
        assert ingest() == {name: labels.get(picture) for name, picture in pictures.items()}, action


@pytest.mark.parametrize("steps", ["prune", "later prune", "remove first"])
def test_a_moved_folder_ends_with_each_image_once_and_its_label(collection, source, ingest, steps):
    files = write_scenes(source, 6)
    shutil.copy(files[0], source / "lines/twin.jpg")  # One content under two of the source's labels.
    shutil.make_archive(source / "more", "zip", write_scenes(source.parent / "more", 1, 30)[0].parents[1])
    ingest(labels="folders")
    collection.label(files[1], "mine", fit=False)
    before, elsewhere = held(collection), source.rename(source.with_name("elsewhere"))
    if steps == "remove first":
        collection.remove(source)
    elif steps == "later prune":
        ingest(elsewhere, prune=False)
    ingest(elsewhere)
    assert held(collection) == {path.replace(str(source), str(elsewhere)): label for path, label in before.items()}


def test_files_that_changed_while_their_folder_moved_keep_their_labels(collection, source, ingest):
    files = write_scenes(source, 4)
    ingest(labels="folders")
    collection.label(files[0], "mine", fit=False)
    save(ImageEnhance.Brightness(scene(0)).enhance(1.1), files[0])
    files[1].write_bytes(files[1].read_bytes() + b"a tag")
    save(scene(99), files[2])
    elsewhere = source.rename(source.with_name("elsewhere"))
    ingest(elsewhere)
    assert {os.path.relpath(path, elsewhere): label for path, label in held(collection).items()} == {
        "blobs/0.jpg": "mine",
        "boxes/1.jpg": "boxes",
        "lines/2.jpg": None,
        "blobs/3.jpg": "blobs",
        "../images/lines/2.jpg": "lines",
    }


def test_a_link_left_behind_does_not_hide_the_old_paths(collection, source, ingest):
    files = write_scenes(source, 4)
    ingest()
    files[0].unlink()
    source.symlink_to(source.rename(source.with_name("elsewhere")))
    assert len(ingest()) == 4
    assert collection.remove(source) == 1
    assert sorted(ingest()) == ["1.jpg", "2.jpg", "3.jpg"]


def test_one_copied_file_does_not_make_an_unplugged_disk_a_moved_folder(collection, source, ingest, caplog):
    disk = source.with_name("disk")
    shutil.copy2(write_scenes(disk, 3)[0], source / "favourite.jpg")
    ingest(disk)
    disk.rename(disk.with_name("unplugged"))
    assert (len(ingest()), caplog.messages) == (4, [])


@pytest.mark.parametrize("first", ["inbox", "album"])
def test_a_new_photo_gets_no_label_when_the_move_takes_two_ingests(collection, source, ingest, first):
    file = save(scene(0), source / "inbox/new.jpg")
    save(scene(1), source / "album/1.jpg")
    ingest()
    collection.label(file, "mine", fit=False)
    file.rename(source / "album/0.jpg")
    save(scene(2), file)
    ingest(source / first)
    assert ingest() == {"new.jpg": None, "0.jpg": "mine", "1.jpg": None}


def test_a_sources_labels_follow_a_swap_that_takes_two_ingests(collection, source, ingest):
    cat, dog = save(scene(0), source / "cat/a.jpg"), save(scene(1), source / "dog/b.jpg")
    ingest(labels="folders")
    save(scene(1), cat), save(scene(0), dog)
    ingest(cat)
    assert ingest(dog) == {"a.jpg": "dog", "b.jpg": "cat"}


def test_another_invoice_on_the_same_form_gets_no_label(collection, source, ingest):
    def invoice(customer):
        page = Image.new("L", (600, 800), "white")
        for line, text in enumerate(["INVOICE", customer, *["Consulting, 3 days"] * 9]):
            ImageDraw.Draw(page).text((50, 50 + 60 * line), text, font_size=24)
        return save(page, source / "invoice.png")

    file = invoice("Total 1,200.00")
    ingest()
    collection.label(file, "paid", fit=False)
    file.rename(source / "old.png")
    invoice("Total 87.50")
    assert ingest() == {"old.png": "paid", "invoice.png": None}


def test_a_sources_label_stays_when_an_edit_is_undone(source, ingest):
    file = save(scene(0), source / "cats/a.jpg")
    ingest()
    save(scene(0).rotate(5), file)
    ingest(labels="folders")
    save(scene(0), file)
    assert ingest() == {"a.jpg": "cats"}


def test_the_latest_edit_wins_when_a_retouching_is_undone(collection, source, ingest):
    file = save(scene(0), source / "a.jpg")
    ingest()
    collection.label(file, "wrong", fit=False)
    save(ImageEnhance.Brightness(scene(0)).enhance(1.1), file)
    ingest()
    collection.label(file, "right", fit=False)
    save(scene(0), file)
    assert ingest() == {"a.jpg": "right"}


@pytest.mark.parametrize("prune", [True, False])
def test_a_sources_correction_wins_after_a_move_and_back(source, ingest, prune):
    first, labels = write_scenes(source, 2)[0], source.parent / "labels.csv"
    labels.write_text("0.jpg,wrong")
    ingest(labels=labels)
    second = first.rename(first.with_name("moved.jpg"))
    labels.write_text("moved.jpg,right")
    ingest(labels=labels, prune=prune)
    second.rename(first)
    assert ingest() == {"0.jpg": "right", "1.jpg": None}


def test_a_prefix_that_moved_is_pruned_and_a_copied_one_is_not(collection, source, ingest, prefix):
    write_scenes(source, 3)
    ingest(upload(source, f"{prefix}/kept"))
    ingest(upload(source, f"{prefix}/old"))
    bucket = open_store(prefix)
    for found in bucket.list("old"):
        bucket.delete(found.key)
    ingest()
    assert {path.rsplit("/", 2)[0] for path in held(collection)} == {f"{prefix}/kept", str(source)}


def test_copies_on_an_unplugged_disk_are_not_taken_for_moved(collection, source, ingest):
    write_scenes(source, 3)
    disk = shutil.copytree(source, source.with_name("disk"))
    ingest(disk)
    ingest()
    disk.rename(disk.with_name("unplugged"))
    ingest(labels="folders")
    assert len(held(collection)) == 6


def test_remedies_work_as_printed(source, tmp_path):
    store, folder = tmp_path / "my store", source / "my photos"
    files = write_scenes(folder, 3)
    shutil.copy(files[0], folder / "twin.jpg")
    Collection(store).ingest(folder, fit=False)
    follow(run("status", "--store", store).stdout)
    save(scene(9), folder / "twin.jpg")
    follow(run("duplicates", "--store", store).stderr)
    assert run("duplicates", "--store", store).stderr == ""
    files[1].unlink()
    folder.rename(source / "elsewhere")
    follow(run("ingest", source / "elsewhere", "--prune", "--store", store).stderr)
    assert set(held(Collection(store))) == set(map(str, source.rglob("*.jpg")))


def test_both_spellings_of_an_accent_are_one_label(collection, source):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    files = [save(scene(seed), source / name / f"{seed}.jpg") for seed, name in enumerate([composed, decomposed, "x"])]
    collection.ingest(source, labels="folders", features="paper")
    collection.label(files[2], decomposed, fit=False)
    assert collection.status().labels == {composed: 3}
    assert collection.browse(label=decomposed).total == 3
    assert len(collection.search(files[0], label=decomposed)[0].results) == 3
