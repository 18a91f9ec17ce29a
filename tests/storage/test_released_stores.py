"""Stores that earlier releases wrote open whole, with their sources gone."""

import json
import os
import unicodedata
from dataclasses import asdict

import pytest
import xxhash
from pictures import save, scene
from product import held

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


def test_a_format_1_store_is_upgraded_by_its_first_write(format_1, source):
    collection, marker = Collection(format_1.store), format_1.store / "scenedex.json"
    before = held(collection)
    collection.search(format_1.query)
    assert json.loads(marker.read_text())["format"] == 1
    assert collection.status().labels["café"] == 2
    save(scene(0), source / "labelled.jpg")
    save(scene(4), source / "pruned.jpg")
    collection.ingest(source)
    assert json.loads(marker.read_text())["format"] == 2
    [moved] = [path for path in before if path.endswith("/0.jpg")]
    assert held(Collection(format_1.store)) == before | {
        f"{source}/labelled.jpg": "lines",
        f"{source}/pruned.jpg": "blobs",
    }
    collection.label(source / "labelled.jpg", "later", fit=False)
    collection.compact(grace=0)
    assert held(Collection(format_1.store))[moved] == "later"
    assert Collection(format_1.store).verify().ok


def composed(label):
    return label and unicodedata.normalize("NFC", label)
