"""Choosing files by pattern."""

import pytest
from pictures import save, scene
from product import held


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ({"exclude": "*.png"}, {"a.jpg", "old/c.jpg"}),
        ({"include": "*.png"}, {"b.png"}),
        ({"exclude": "old"}, {"a.jpg", "b.png"}),
        ({"include": "old"}, {"old/c.jpg"}),
        ({"include": "*.jpg", "exclude": ["old", "b.*"]}, {"a.jpg"}),
        ({"include": "", "exclude": ""}, {"a.jpg", "b.png", "old/c.jpg"}),
    ],
)
def test_a_plain_string_is_one_pattern(patterns, expected, collection, source):
    for seed, name in enumerate(["a.jpg", "b.png", "old/c.jpg"]):
        save(scene(seed), source / name)
    collection.ingest(source, fit=False, **patterns)
    assert held(collection).keys() == {str(source / name) for name in expected}
