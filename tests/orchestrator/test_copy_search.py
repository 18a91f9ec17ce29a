import shutil
from pathlib import Path

import numpy as np
import pytest
from edits import PARTIAL_EDITS, WHOLE_EDITS, cropped, jpeg, scaled, watermarked
from pictures import photo, save, scene, write_scenes
from PIL import Image, ImageDraw, ImageFont, ImageOps
from product import run

from scenedex import Collection, Filter, ScenedexError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    write_scenes(folder / "images", 40)
    for name in ("china.jpg", "flower.jpg"):
        save(photo(name), folder / "images" / name, quality=92)
    Collection(folder / "store").ingest(folder / "images", fit=False)
    return folder


def found(store, query, **options):
    [result] = Collection(store).search(query, method="copies", **options)
    return result.results


def names(matches):
    return [Path(match.path).name for match in matches]


@pytest.mark.parametrize("edit", WHOLE_EDITS | PARTIAL_EDITS)
def test_the_source_and_nothing_else_is_found(folder, edit):
    query = (WHOLE_EDITS | PARTIAL_EDITS)[edit](photo(), np.random.default_rng(0))
    [match] = found(folder / "store", query)
    is_copy = edit in WHOLE_EDITS and edit != "toned"
    assert (Path(match.path).name, match.kind) == ("china.jpg", "copy" if is_copy else "edited")


def test_the_boxes_say_where_a_crop_was_cut(folder):
    [match] = found(folder / "store", jpeg(ImageOps.mirror(photo().crop((100, 60, 420, 300)))))
    assert np.allclose(match.box, (100, 60, 420, 300), atol=3)
    assert match.query_box == (0, 0, 320, 240)


def test_a_collage_finds_each_source_even_cropped(folder):
    collage = Image.new("RGB", (900, 500), "grey")
    collage.paste(scaled(photo(), 0.7), (10, 100))
    collage.paste(scaled(cropped(photo("flower.jpg"), 0.2, 0, 0.8, 1), 0.9).rotate(90, expand=True), (480, 60))
    matches = {Path(match.path).name: match for match in found(folder / "store", jpeg(collage))}
    assert matches.keys() == {"china.jpg", "flower.jpg"}
    assert np.allclose(matches["china.jpg"].query_box, (10, 100, 458, 399), atol=5)


def test_unrelated_and_empty_pictures_find_nothing(folder):
    queries = [jpeg(scene(seed)) for seed in range(100, 130)] + [
        jpeg(Image.new("RGB", size)) for size in ((1, 1), (900, 9))
    ]
    assert [each.results for each in Collection(folder / "store").search(queries, method="copies")] == [[]] * 32


def test_an_original_finds_what_was_made_from_it_since_the_last_index(folder, tmp_path):
    store, random = shutil.copytree(folder / "store", tmp_path / "store"), np.random.default_rng(1)
    original = folder / "images/china.jpg"
    [own] = found(store, original)
    assert (own.kind, own.score) == ("identical", 1)
    save(scaled(Image.open(original), 0.5), tmp_path / "new/small.jpg")
    save(watermarked(photo()), tmp_path / "new/marked.jpg")
    for edit in ("half", "caption-bar", "screenshot"):
        (tmp_path / f"new/{edit}.jpg").write_bytes(PARTIAL_EDITS[edit](photo(), random))
    Collection(store).ingest(tmp_path / "new", fit=False)
    for matches in (found(store, original), found(store, (), ids=[own.id])):
        assert names(matches)[:2] == ["china.jpg", "small.jpg"]
        assert set(names(matches)[2:]) == {"marked.jpg", "half.jpg", "caption-bar.jpg", "screenshot.jpg"}
    assert names(found(store, original, filter=Filter(containing="half"))) == ["half.jpg"]
    assert len(found(store, original, k=2)) == 2
    Collection(store).remove(original)
    assert "china.jpg" not in names(found(store, original))


def test_a_released_store_is_indexed_from_its_thumbnails(format_1):
    collection = Collection(format_1.store)
    image = collection.list()[0]
    assert not Path(image.path).exists()
    [match, *_] = found(format_1.store, collection.thumbnail(image.id))
    assert collection.thumbnail(match.id) == collection.thumbnail(image.id)
    assert match.kind == "edited"  # Its file is away, so it cannot be confirmed as a copy.


def test_words_feedback_and_evaluation_are_refused(folder):
    collection = Collection(folder / "store")
    with pytest.raises(ScenedexError, match="descriptor method only"):
        collection.search(text="a temple", method="copies")
    with pytest.raises(ScenedexError, match="choose descriptor"):
        collection.evaluate_search(method="copies")


def test_the_shell_shows_boxes_or_says_that_nothing_matches(folder, tmp_path):
    save(scene(99), tmp_path / "other.jpg")
    output = run(
        "search", folder / "images/china.jpg", tmp_path / "other.jpg", "--method", "copies", "--store", folder / "store"
    ).stdout
    assert "identical  0,0,640,427" in output
    assert output.endswith("Nothing matches.\n")


def captioned(image):
    image = image.copy()
    for y in (0.1, 0.9):
        place, font = (image.width / 2, y * image.height), ImageFont.load_default(image.width // 11)
        ImageDraw.Draw(image).text(place, "MONDAY ONCE AGAIN", "white", font, "mm", stroke_width=2, stroke_fill="black")
    return image


def test_other_pictures_under_one_caption_are_no_edits(collection, source):
    for seed in range(6):
        page = Image.new("RGB", (384, 256), "#e8e8e8")
        page.paste(scene(seed, size=(130, 70)), (70 + 20 * seed, 80 + 5 * seed))
        save(captioned(page), source / f"{seed}.jpg", quality=90)
    collection.ingest(source, fit=False)
    assert [len(result.results) for result in collection.search(source, method="copies")] == [1] * 6
    assert collection.duplicates() == []


@pytest.mark.parametrize("edit", ["half", "tilted", "caption-bar"])
def test_the_original_comes_before_its_own_copies(collection, source, edit):
    original = Image.open(save(photo(), source / "original.jpg", quality=92))
    save(scaled(original, 0.6), source / "small.jpg", quality=60)
    save(original.convert("L"), source / "grey.jpg", quality=95)
    save(ImageOps.mirror(original), source / "mirrored.png")
    save(cropped(original, 0.01, 0.01, 0.97, 0.97), source / "trimmed.jpg", quality=95)
    collection.ingest(source, fit=False)
    [result] = collection.search(PARTIAL_EDITS[edit](original, np.random.default_rng(3)), method="copies")
    assert names(result.results)[0] == "original.jpg"
    assert sorted((match.score for match in result.results), reverse=True) == [match.score for match in result.results]


def test_the_box_of_a_cropped_cell_keeps_off_its_neighbours(folder):
    grid = scene(77, size=(900, 600))
    grid.paste(ImageOps.fit(photo(), (300, 300)), (300, 150))
    [match] = found(folder / "store", jpeg(grid))
    assert np.allclose(match.query_box, (300, 150, 600, 450), atol=35)
    assert "the original is this" in match.reason
