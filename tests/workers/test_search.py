"""Searching by a file whose bytes the collection does not know. Search puts known bytes first whatever their score."""

import pytest
from edits import jpeg
from PIL import Image

from scenedex import Collection
from scenedex_storage.catalog.entry import content_hash


@pytest.mark.parametrize("method", ["descriptor", "corners"])
def test_a_resaved_file_finds_its_original_first(built, scenes, method, monkeypatch):
    # A shortlist that held every image would be ranked again correctly, whatever had proposed it.
    monkeypatch.setattr("scenedex_workers.search.index.SHORTLIST", 12)
    originals = sorted(scenes.rglob("*.jpg"))
    copies = [jpeg(Image.open(file), 90) for file in originals]
    assert {content_hash(file.read_bytes()) for file in originals}.isdisjoint(map(content_hash, copies))
    collection = Collection(built)
    first = [collection.search(copy, k=1, method=method)[0].results[0].path for copy in copies]
    assert first == [str(file) for file in originals]


def test_the_pair_count_ranks_a_resaved_file_s_original_above_most_images(built, scenes):
    """It rewards images with many corners, so the original need not be first. Chance is the middle."""
    collection, originals = Collection(built), sorted(scenes.rglob("*.jpg"))
    places = []
    for file in originals:
        [found] = collection.search(jpeg(Image.open(file), 90), k=len(originals), method="corner-pairs")
        places.append([match.path for match in found.results].index(str(file)))
    assert sum(places) / len(places) < len(originals) / 4
