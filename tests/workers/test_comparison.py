"""Comparing two files of one frame: the promise of `copy`, and which is the original."""

import io
from functools import cache

import cv2
import drawn
import numpy as np
import pytest
from drawn import SAME, encode
from edits import scaled, with_subject
from pictures import photo, scene, with_exif
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers.duplicates import comparison
from scenedex_workers.duplicates.comparison import compare_files
from scenedex_workers.media import files

PHOTOS = ("china.jpg", "flower.jpg")


@cache
def original(name="china.jpg"):
    """A JPEG, and its decoded pixels."""
    data = encode(photo(name).resize((384, 256), Image.LANCZOS), quality=88)
    return data, Image.open(io.BytesIO(data)).convert("RGB")


def edited(edit, name):
    data, image = original(name)
    rng = np.random.default_rng(5)
    other, warp = edit(image, rng)
    return data, other, warp + rng.uniform(-0.002, 0.002, (2, 3))


def animation(seeds, format="GIF"):
    first, *rest = (scene(seed, size=(96, 72)) for seed in seeds)
    return encode(first, format, save_all=True, append_images=rest)


def icon(letter, ink, size=128):
    image = Image.new("RGBA", (128, 128))
    ImageDraw.Draw(image).text((64, 64), letter, ink, ImageFont.load_default(110), "mm")
    return image.resize((size, size), Image.LANCZOS)


def taken_at(time, fraction=None):
    exif = with_exif(time)
    if fraction:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.SubsecTimeOriginal] = fraction
    return encode(original()[1], quality=90, exif=exif)


@pytest.mark.parametrize("name", PHOTOS)
@pytest.mark.parametrize("edit", sorted(drawn.COPIES.keys() - {"gif"}))
def test_an_original_covers_its_copy_and_is_preferred(edit, name):
    found = compare_files(*edited(drawn.COPIES[edit], name))
    assert (found.kind, found.first_covers) == ("copy", True)
    assert found.difference in (("mirrored", "turned") if edit == "turned" else ("",))
    assert found.preference > 0 and found.why


@pytest.mark.parametrize("name", PHOTOS)
@pytest.mark.parametrize("edit", drawn.EDITS)
def test_an_edit_is_no_copy(edit, name):
    found = compare_files(*edited(drawn.EDITS[edit], name))
    assert (found.kind, found.first_covers, found.second_covers) == ("edited", False, False)
    assert found.difference


@pytest.mark.parametrize("name", PHOTOS)
@pytest.mark.parametrize("edit", drawn.EDITS)
def test_the_original_is_preferred_to_an_edit(edit, name, request):
    if name == "flower.jpg" and edit in ("faintly-marked", "dated"):
        reason = "a mark of little contrast on the petals cannot be told from their texture"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert compare_files(*edited(drawn.EDITS[edit], name)).preference > 0


@pytest.mark.parametrize("edit", ["shrunk", "turned", "padded"])
def test_swapping_the_files_mirrors_the_answer(edit):
    first, second, warp = edited(drawn.COPIES[edit], "china.jpg")
    ours, theirs = compare_files(first, second, warp), compare_files(second, first, cv2.invertAffineTransform(warp))
    assert (ours.kind, ours.why) == (theirs.kind, theirs.why)
    assert (ours.first_covers, ours.second_covers) == (theirs.second_covers, theirs.first_covers)
    assert ours.preference == pytest.approx(-theirs.preference)


def test_no_drawn_pair_is_a_copy_and_other_content_is_similar():
    kinds = {name: compare_files(first, second, SAME).kind for name, first, second in drawn.pairs(45, seed=0)}
    assert "copy" not in kinds.values()
    assert {kind for name, kind in kinds.items() if "-content-" in name or "-colour-" in name} == {"similar"}


def test_a_subject_that_moved_is_similar():
    first, second = (encode(with_subject(original()[1], x), quality=90) for x in (0.4, 0.46))
    assert compare_files(first, second, SAME).kind == "similar"


def test_a_smaller_copy_does_not_cover_the_original():
    data, image = original()
    found = compare_files(data, encode(image.resize((192, 128)), quality=95), SAME)
    assert (found.first_covers, found.second_covers, found.why) == (True, False, "it has more detail")


def test_writing_in_the_padding_is_no_copy():
    data, image = original()
    framed, warp = drawn.reframed(image, 0, 40)
    ImageDraw.Draw(framed).text((20, 310), "2019", (50, 50, 50))
    assert compare_files(data, encode(framed, quality=90), warp).kind == "edited"


def test_capture_times_must_agree_to_the_fraction():
    shot = taken_at("2020:05:01 10:00:00", "25")
    for other in (taken_at("2020:05:01 10:01:00"), taken_at("2020:05:01 10:00:00", "75")):
        found = compare_files(shot, other, SAME)
        assert (found.kind, found.difference) == ("similar", "the capture times differ")
    for other in (taken_at("2020:05:01 10:00:00"), taken_at("2020:05:01 10:00:00", "250")):
        assert compare_files(shot, other, SAME).kind == "copy"


def test_a_stripped_file_does_not_cover_the_tagged_one():
    found = compare_files(taken_at("2020:05:01 10:00:00"), encode(original()[1], quality=90), SAME)
    assert (found.first_covers, found.second_covers, found.why) == (True, False, "it has the camera's metadata")


def test_a_heic_is_preferred_to_its_export():
    heic = encode(photo().resize((384, 256)), "HEIF", quality=50)
    found = compare_files(heic, encode(Image.open(io.BytesIO(heic)), quality=95), SAME)
    assert (found.kind, found.preference > 0, found.why) == ("copy", True, "the other was saved from it")


def test_eight_bits_do_not_cover_sixteen():
    grey = np.asarray(original()[1].convert("L"))
    deep, shallow = (encode(Image.fromarray(each), "PNG") for each in (grey * np.uint16(257), grey))
    found = compare_files(deep, shallow, SAME)
    assert (found.first_covers, found.second_covers) == (True, False)


def test_every_frame_counts():
    pages = animation([1, 2, 3], "TIFF")
    assert compare_files(pages, animation([1, 2, 3], "PNG"), SAME).kind == "copy"
    for seeds in ([1, 2, 4], [1, 2], [1]):
        assert compare_files(pages, animation(seeds, "PNG"), SAME).kind == "similar"


@pytest.mark.parametrize(("limit", "value"), [("MOST_FRAMES", 2), ("MOST_ANIMATION_PIXELS", 15_000)])
def test_a_long_animation_gets_the_weaker_kind(monkeypatch, limit, value):
    monkeypatch.setattr(comparison, limit, value)
    assert compare_files(animation([1, 2, 3], "TIFF"), animation([1, 2, 3], "PNG"), SAME).kind == "edited"


def test_a_photo_too_large_to_decode_whole_still_covers_its_half(monkeypatch):
    monkeypatch.setattr(files, "MOST_PIXELS", 100_000)
    image = photo().crop((0, 0, 640, 424))
    found = compare_files(encode(image, quality=90), encode(image.reduce(2), "PNG"), SAME)
    assert (found.kind, found.first_covers, found.second_covers) == ("copy", True, False)


def test_of_two_photos_too_large_to_decode_whole_the_less_compressed_covers(monkeypatch):
    monkeypatch.setattr(files, "MOST_PIXELS", 100_000)
    found = compare_files(encode(photo(), quality=91), encode(photo(), quality=61), SAME)
    assert (found.kind, found.first_covers, found.second_covers) == ("copy", True, False)


def test_transparency_counts():
    white, black = (encode(icon("X", ink), "PNG") for ink in ("white", "black"))
    assert compare_files(white, encode(icon("X", "white", 96), "PNG"), SAME).kind == "copy"
    assert compare_files(white, encode(icon("K", "white"), "PNG"), SAME).kind == "similar"
    assert compare_files(white, black, SAME).kind != "copy"
    flattened = Image.alpha_composite(Image.new("RGBA", (128, 128), "white"), icon("X", "black")).convert("RGB")
    found = compare_files(black, encode(flattened, "PNG"), SAME)
    assert (found.kind, found.why) == ("edited", "it has transparency")


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (40, 40)])
def test_flat_and_tiny_pictures_are_compared(size):
    grey, other = (Image.new("RGB", size, colour) for colour in ("grey", "navy"))
    assert compare_files(encode(grey, "PNG"), encode(grey.resize((2 * size[0], 2 * size[1]))), SAME).kind == "copy"
    assert compare_files(encode(grey, "PNG"), encode(other), SAME).kind != "copy"


def test_an_unreadable_file_raises():
    with pytest.raises(UnreadableImageError, match="truncated"):
        compare_files(original()[0], original()[0][:5000], SAME)


@pytest.mark.parametrize("extra", ["video", "location"])
def test_a_file_with_a_video_or_a_location_is_not_covered_by_one_without(extra):
    exif = with_exif("2026:07:01 10:00:00")
    plain = encode(original()[1], quality=90, exif=exif)
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (47.0, 0.0, 0.0)
    video = b"\0\0\0\x18ftypmp42" + bytes(5000)
    richer = plain + video if extra == "video" else encode(original()[1], quality=90, exif=exif)
    found = compare_files(richer, plain, SAME)
    assert (found.kind, found.first_covers, found.second_covers, found.why) == (
        "copy",
        True,
        False,
        f"only it has a {extra}",
    )


def located(north, note=""):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (north, 0.0, 0.0)
    exif[ExifTags.Base.ImageDescription] = note
    return encode(original()[1], quality=90, exif=exif)


def test_other_locations_captions_and_second_pictures_are_not_covered():
    image = original()[1]
    one, other = (encode(image, "MPO", save_all=True, append_images=[scene(seed)]) for seed in (0, 1))
    for first, second in ((located(40.0), located(50.0)), (located(40.0), located(40.0, "Our trip")), (one, other)):
        assert not compare_files(first, second, SAME).first_covers
    assert compare_files(located(40.0, "Our trip"), located(40.0), SAME).first_covers


@pytest.mark.parametrize("method", [Image.LANCZOS, Image.NEAREST])
def test_an_enlarged_thumbnail_does_not_cover_its_original(method):
    data, image = original()
    found = compare_files(data, encode(image.reduce(2).resize((768, 512), method), "PNG"), SAME)
    assert (found.second_covers, found.preference > 0.5, found.why) == (False, True, "the other is enlarged")


@pytest.mark.parametrize(("kind", "scale", "step"), [(np.uint8, 1, 1), (np.uint16, 256, 100)])
def test_lossless_files_of_one_size_must_have_the_same_values(kind, scale, step):
    values = np.asarray(original()[1].convert("L"), kind) // 2 * kind(scale)
    changed = values.copy()
    changed[100:110, 100:110] += step
    first, same, other = (
        encode(Image.fromarray(each), format) for each, format in ((values, "PNG"), (values, "TIFF"), (changed, "PNG"))
    )
    assert [compare_files(first, each, SAME).kind for each in (same, other)] == ["copy", "edited"]


def test_the_original_is_preferred_to_one_with_a_place_blurred_out():
    data, image = original()
    hidden, box = image.copy(), (90, 60, 150, 120)
    hidden.paste(image.crop(box).filter(ImageFilter.GaussianBlur(6)), box)
    found = compare_files(encode(hidden, quality=95), data, SAME)
    assert (found.kind, found.preference < -0.3) == ("edited", True)


def test_a_shrunk_and_compressed_page_is_no_other_page():
    page = Image.new("RGB", (1170, 1500), "white")
    for row in range(24):
        ImageDraw.Draw(page).text(
            (40, 60 * row), f"Line {row}: the door code is {7919 * row}", "black", ImageFont.load_default(44)
        )
    found = compare_files(encode(page, "PNG"), encode(page.resize((500, 641), Image.BICUBIC), quality=60), SAME)
    assert (found.kind, found.preference > 0) == ("edited", True)


def test_the_original_is_preferred_to_one_whose_highlights_are_burnt_out():
    data = encode(scaled(original()[1], 0.8), quality=96)
    brightened = ImageEnhance.Brightness(Image.open(io.BytesIO(data))).enhance(1.25)
    found = compare_files(data, encode(brightened, quality=96), SAME)
    assert (found.preference > 0.2, found.why) == (True, "its highlights are not burnt out")
