"""Answers that admit doubt: unknown images, stale models, search scores and suspect labels."""

import csv

import numpy as np
import pytest
from drawn import encode
from edits import jpeg
from junk import junk
from pictures import photo, save, scene, write_scenes
from product import run

from scenedex import Collection, Filter


def fresh(kind, count=30):
    return [jpeg(scene(seed, kind), 90) for seed in range(1000, 1000 + count)]


def rows_of(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


def share_unknown(collection, images):
    return np.mean([one.unknown for one in collection.classify(images)])


@pytest.mark.parametrize("each", [5, 20])
def test_blanks_noise_and_pages_are_unknown_and_new_scenes_are_not(collection, source, each):
    write_scenes(source, 3 * each)
    collection.ingest(source, labels="folders")
    for answer in collection.classify([encode(image) for image in junk(4, 1).values()], top=3):
        assert answer.unknown
        assert answer.label in ("blobs", "boxes", "lines")
        assert sum(guess.confidence for guess in answer.top) < 0.2
    assert share_unknown(collection, fresh("blobs") + fresh("boxes") + fresh("lines")) <= 0.1


def test_predictions_of_an_untrained_class_are_unknown_and_come_first(collection, source, tmp_path):
    write_scenes(source, 60)
    collection.ingest(source, labels="folders", fit=False)
    collection.label([source / "lines", source / "boxes/1.jpg", source / "blobs/0.jpg"], None)
    predictions = collection.predict()
    assert [(one.unknown, "/lines/" in one.path) for one in predictions] == [(True, True)] * 20 + [(False, False)] * 2
    assert max(one.confidence for one in predictions[:20]) < 0.75
    assert run("predict", "--store", tmp_path / "store").stdout.count("unknown (nearest: ") == 20
    collection.export("predictions", tmp_path / "guesses.csv")
    assert [row["unknown"] for row in rows_of(tmp_path / "guesses.csv")] == ["True"] * 20 + ["False"] * 2


def test_versions_of_each_training_picture_do_not_make_new_ones_unknown(collection, source):
    for seed in range(45):
        for quality in (50, 70, 90):
            save(scene(seed), source / f"{seed % 3}/{seed}-{quality}.jpg", quality=quality)
    collection.ingest(source, labels="folders")
    assert share_unknown(collection, fresh("blobs") + fresh("boxes") + fresh("lines")) <= 0.1


def test_a_few_blanks_among_the_labels_stay_unknown_and_a_class_of_pages_is_known(collection, source):
    write_scenes(source, 90)
    for name, image in junk(16, 2).items():
        if name.startswith("page") or name in ("blank-0", "blank-1", "blank-2"):
            save(image, source / ("pages" if name.startswith("page") else "boxes") / f"{name}.jpg")
    collection.ingest(source, labels="folders")
    later = {name: encode(image) for name, image in junk(10, 3).items()}
    assert share_unknown(collection, [data for name, data in later.items() if name.startswith("blank")]) == 1
    assert share_unknown(collection, [data for name, data in later.items() if name.startswith("page")]) <= 0.2


def test_an_answer_from_a_model_that_is_older_than_the_labels_says_so(store, scenes):
    collection, query = Collection(store), scenes / "blobs/0.jpg"
    assert not collection.classify(query)[0].stale
    collection.label(scenes / "boxes/1.jpg", None, fit=False)
    assert collection.classify(query)[0].stale
    assert collection.predict()[0].stale
    for command in (["classify", query], ["predict"]):
        assert "older than the labels" in run(*command, "--store", store).stderr
    collection.fit(full=False)
    assert not collection.classify(query)[0].stale
    assert not collection.predict()[0].stale


def test_a_format_1_model_is_stale_until_it_is_fitted_again(format_1):
    collection, blank = Collection(format_1.store), encode(junk(1, 0)["blank-0"])
    assert collection.classify(blank)[0].stale
    collection.fit(full=False)
    [answer] = collection.classify(blank)
    assert (answer.unknown, answer.stale, collection.status().stale) == (True, False, False)


def test_scores_tell_the_same_content_a_copy_a_like_scene_and_a_stranger_apart(built, scenes):
    def best(queries, **options):
        return [one.results[0].score for one in Collection(built).search(queries, **options)]

    assert best(scenes / "blobs/0.jpg") == [1]
    assert 0.9 < best(jpeg(scene(0), 90))[0] < 1
    for method in ("descriptor", "corners"):
        assert best((scenes / "blobs/0.jpg").read_bytes() + b"\0", method=method) == [pytest.approx(0.999)]
    usual = np.median(best(fresh("blobs", 10) + fresh("lines", 10)))
    strangers = [jpeg(photo(name), 90) for name in ("china.jpg", "flower.jpg")] + [encode(junk(1, 0)["page-0"])]
    assert max(best(strangers)) < 0.5 * usual


def test_a_pair_has_one_score_by_upload_by_id_and_under_any_filter(built, scenes):
    collection, query = Collection(built), scenes / "blobs/0.jpg"
    whole = collection.search(query, 60)[0].results
    scores = {match.id: match.score for match in whole}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert 0 <= whole[-1].score < 0.1
    for found in (collection.search(query, 3, label="lines"), collection.search(ids=[whole[0].id])):
        assert [match.score for match in found[0].results] == [scores[match.id] for match in found[0].results]


def test_a_mistyped_label_with_one_image_is_suspect_and_a_new_class_is_not(store, scenes, source):
    collection = Collection(store)
    save(photo(), source / "pagoda/china.jpg")
    collection.ingest(source, labels="folders", fit=False)
    collection.label(scenes / "blobs/0.jpg", "Blosb", fit=False)
    assert [(one.label, one.suggested) for one in collection.suspects()] == [("Blosb", "blobs")]
    collection.label(scenes / "lines/2.jpg", "strokes")
    found = {one.label: one for one in collection.suspects()}
    assert {label: one.suggested for label, one in found.items()} == {"Blosb": "blobs", "strokes": "lines"}
    assert "spelt like 'blobs'" in found["Blosb"].reason
    assert [one.label for one in collection.suspects(filter=Filter(under=scenes / "lines"))] == ["strokes"]


@pytest.mark.parametrize("giver", ["source", "person"])
def test_a_confirmed_label_leaves_the_list_until_that_is_undone_or_it_changes(giver, collection, source, tmp_path):
    write_scenes(source, 45)
    wrong = save(scene(100, "lines"), source / ("blobs" if giver == "source" else "lines") / "wrong.jpg")
    collection.ingest(source, labels="folders")
    if giver == "person":
        collection.label(wrong, "blobs")

    def listed():
        return [one.path for one in collection.suspects()]

    collection.export("suspects", tmp_path / "suspects.csv")
    [row] = rows_of(tmp_path / "suspects.csv")
    assert (row["path"], row["label"], row["suggested"]) == (str(wrong), "blobs", "lines")
    collection.label_from(tmp_path / "suspects.csv")
    assert listed() == [str(wrong)]
    assert [collection.label(wrong, "blobs") for _ in range(2)] == [1, 0]
    collection.fit()
    assert listed() == []
    collection.undo()
    assert listed() == [str(wrong)]
    collection.label(wrong, "blobs")
    collection.label(wrong, "boxes")
    assert listed() == [str(wrong)]
    collection.audit()
    collection.dismiss(wrong, filter=Filter(issue="suspect"))
    assert listed() == []
