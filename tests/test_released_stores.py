"""Stores that earlier releases wrote open whole, with their sources gone."""

import os
import unicodedata
from dataclasses import asdict

import pytest
import xxhash

from scenedex import Collection


def test_a_format_1_store_answers_as_its_release_did(format_1):
    collection, answers = Collection(format_1.store), format_1.answers
    images = collection.browse().images
    assert not any(os.path.exists(image.path) for image in images)
    for image, expected, thumbnail in zip(images, answers["images"], answers["thumbnails"], strict=True):
        assert asdict(image).items() >= (expected | {"label": image.label}).items()
        assert composed(image.label) == composed(expected["label"])
        assert xxhash.xxh3_64_hexdigest(collection.thumbnail(image.id)) == thumbnail
    status = asdict(collection.status(failed=True))
    for name in ("images", "failures", "features", "model", "runs"):
        assert status[name] == answers["status"][name]
    assert collection.classify(format_1.query)[0].confidence == pytest.approx(answers["classify"]["confidence"], 1e-3)
    for method, expected in answers["search"].items():
        found = collection.search(format_1.query, method=method)[0].results
        assert [match.path for match in found] == [match["path"] for match in expected["results"]]
    assert collection.verify().ok


def composed(label):
    return label and unicodedata.normalize("NFC", label)
