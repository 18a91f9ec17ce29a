"""`split`, and evaluating on the stored splits."""

import shutil

import numpy as np
import pytest
from edits import cropped
from pictures import photo, save, scene, write_scenes
from scipy.sparse import csr_array

from scenedex import Collection, Filter, ScenedexError
from scenedex.curate.splitting import _deal, shares_of


def splits(collection):
    return {image.path: image.split for image in collection.list()}


def test_it_is_stratified_seeded_and_undone(store, scenes):
    collection = Collection(store)
    report = collection.split(train=0.6, val=0.15, test=0.25, seed=1)
    assert list(report.labels.values()) == [{"train": 12, "val": 3, "test": 5}] * 3
    first = splits(collection)
    assert collection.status().splits == {"train": 36, "val": 9, "test": 15}
    collection.split(train=0.6, val=0.15, test=0.25, seed=2)
    assert splits(collection) != first
    collection.undo()
    collection.ingest(scenes, labels="folders")
    assert splits(collection) == first
    assert collection.undo().summary == "split 60 images 60:15:25 with seed 1"
    assert set(splits(collection).values()) == {None}
    collection.split(train=0.6, val=0.15, test=0.25, seed=1)
    assert splits(collection) == first


def test_related_pictures_stay_on_one_side(collection, source):
    files = write_scenes(source, 18)
    views = [cropped(photo(), left, 0.05, left + 0.6, 0.95) for left in (0, 0.12, 0.24, 0.36)]
    related = [
        [files[0], shutil.copy(files[0], source / "boxes/twin.jpg")],
        [files[1], save(scene(1).resize((160, 120)), source / "boxes/small.jpg")],
        [save(view, source / f"lines/view{at}.jpg") for at, view in enumerate(views)],
    ]
    collection.ingest(source, labels="folders", fit=False)
    for seed in range(5):
        assert collection.split(train=0.34, val=0.33, test=0.33, seed=seed).largest_group == 4
        found = splits(collection)
        assert [len({found[str(file)] for file in group}) for group in related] == [1, 1, 1]


def test_a_filter_keeps_the_test_split_and_sends_its_copies_there(collection, source):
    write_scenes(source / "train", 12)
    save(scene(0).resize((160, 120)), source / "test/blobs/small.jpg")
    collection.ingest(source, labels="folders", fit=False)
    report = collection.split(val=0.25, filter=Filter(split="train"))
    assert (report.test, report.val + report.train) == (1, 11)
    assert sorted(image.path.rpartition("/")[2] for image in collection.list(Filter(split="test"))) == [
        "0.jpg",
        "small.jpg",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_shares_hold_for_uneven_classes_and_groups(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 1, 1, 1, 2, 3, 18], 900)
    groups = np.repeat(np.arange(900), sizes)
    classes = random.choice(4, 900, p=[0.6, 0.25, 0.1, 0.05])[groups]
    classes[::97] = 0  # Some groups have two labels.
    sides = _deal(csr_array((np.ones(len(groups), int), (groups, classes))), (0.7, 0.2, 0.1), {}, seed)[groups]
    for each in range(4):
        assert np.bincount(sides[classes == each]) / (classes == each).sum() == pytest.approx([0.7, 0.2, 0.1], abs=0.02)


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ((None, None, None), (0.8, 0.1, 0.1)),
        ((None, None, 0.2), (0.8, 0, 0.2)),
        ((0.7, None, None), (0.7, 0.15, 0.15)),
        ((0.7, 0.1, None), (0.7, 0.1, 0.2)),
        ((0.9, None, 0.1), (0.9, 0, 0.1)),
    ],
)
def test_missing_shares(given, shares):
    assert shares_of(*given) == pytest.approx(shares)


@pytest.mark.parametrize(
    "given", [(80, 10, 10), (0.5, 0.1, 0.1), (None, 0.6, 0.6), ("0.8", None, None), (np.nan, 0, 0)]
)
def test_wrong_shares(given):
    with pytest.raises(ScenedexError, match="share"):
        shares_of(*given)


def test_the_stored_test_split_is_scored(store):
    collection = Collection(store)
    with pytest.raises(ScenedexError, match="scenedex split"):
        collection.evaluate_classify(split="test")
    collection.split(val=0.1, test=0.25)
    result = collection.evaluate_classify(split="test")
    assert (np.sum(result.confusion, axis=1).tolist(), len(result.splits)) == ([5, 5, 5], 1)
    assert np.sum(collection.evaluate_classify(split="val").confusion) == 6


def test_many_small_classes_meet_the_shares_together():
    classes = np.repeat(np.arange(30), 4)
    sides = _deal(csr_array((np.ones(120, int), (np.arange(120), classes))), (0.8, 0.1, 0.1), {}, 0)
    assert np.bincount(sides).tolist() == [96, 12, 12]
    assert np.bincount(classes[sides == 0]).min() == 3


def test_an_edited_file_keeps_its_split_until_that_is_undone(collection, source):
    files = write_scenes(source, 6)
    collection.ingest(source, fit=False)
    collection.split(test=0.5)
    before = splits(collection)
    save(scene(0), files[0], quality=40)
    collection.ingest(source, fit=False)
    assert splits(collection) == before
    collection.undo()
    assert set(splits(collection).values()) == {None}
