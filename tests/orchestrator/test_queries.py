"""Search and classification through `Collection`."""

import numpy as np
import pytest
from edits import jpeg
from pictures import KINDS, scene

from scenedex import Collection, ScenedexError


@pytest.mark.parametrize("method", ["descriptor", "corners"])
def test_an_image_finds_itself_and_a_recompressed_one_its_original(built, scenes, method):
    collection = Collection(built)
    for found in collection.search(scenes, 5, method=method):
        scores = [match.score for match in found.results]
        assert (found.results[0].path, scores) == (found.query, sorted(scores, reverse=True))
    assert collection.search(jpeg(scene(4), 85), method=method)[0].results[0].path == str(scenes / "boxes/4.jpg")


def test_new_scenes_are_classified(built):
    found = Collection(built).classify([jpeg(scene(seed)) for seed in range(99, 111)], top=5)
    assert [each.label for each in found] == list(KINDS * 4)
    assert sum(guess.confidence for guess in found[0].top) == pytest.approx(1)


def test_a_label_filters_and_feedback_steers(built, scenes):
    collection, query = Collection(built), scenes / "blobs/0.jpg"
    lines = collection.search(query, 99, label="lines")[0].results
    assert [match.label for match in lines] == ["lines"] * 20
    plain = collection.search(query)[0].results
    steered = collection.search(query, liked=[match.id for match in lines[:3]], disliked=[plain[1].id])[0].results
    assert [match.label for match in steered].count("lines") > [match.label for match in plain].count("lines") + 4
    assert plain[1].id not in [match.id for match in steered]


def test_one_bad_query_does_not_spoil_the_others(built):
    bad, good = Collection(built).search([b"junk", jpeg(scene(0))])
    assert "not a JPEG" in bad.error
    assert len(good.results) == 10
    with pytest.raises(ScenedexError, match="not a JPEG"):
        Collection(built).search(b"junk")


def test_unlabelled_images_are_predicted_and_wrong_labels_suspected(store, scenes):
    collection = Collection(store)
    collection.label([scenes / "boxes/1.jpg", scenes / "lines/2.jpg"], None, fit=False)
    collection.label(scenes / "lines/5.jpg", "blobs")
    predictions = collection.predict()
    assert sorted(each.label for each in predictions) == ["boxes", "lines"]
    assert predictions[0].confidence == pytest.approx(collection.classify(predictions[0].path)[0].confidence)
    assert (collection.suspects()[0].path, collection.suspects()[0].suggested) == (str(scenes / "lines/5.jpg"), "lines")


def test_evaluation_scores_what_search_returns(built, scenes):
    collection = Collection(built)
    hits = [
        match.label in found.query.split("/")
        for found in collection.search(scenes, 11, method="corners")
        for match in found.results[1:]
    ]
    assert collection.evaluate_search(method="corners", k=10).precision_at_k == pytest.approx(np.mean(hits))
