"""A HEIC's or AVIF's thumbnail stands in for the picture only where it is that picture."""

import struct
from functools import cache

import imagecodecs
import numpy as np
import pytest
from heic import avif, heic, soft_thumbnail, with_thumbnail
from pictures import photo, scene, with_exif
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from product import shared

from scenedex import ScenedexError
from scenedex_workers.duplicates.comparison import compare_files
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.measures import measure, measure_pixels
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.extract.views import Views
from scenedex_workers.media.decoding import decode
from scenedex_workers.media.heif_items import read_primary
from scenedex_workers.vision.corner_settings import CornerSettings
from scenedex_workers.vision.resizing import resize

PHOTO = photo().resize((1024, 768), Image.BICUBIC)
SMALL = soft_thumbnail(PHOTO)
P3 = imagecodecs.cms_profile("displayp3")


@cache
def phone():
    return with_thumbnail(heic(PHOTO), SMALL)


def whole(data):
    return decode(data, most_pixels=10**8)


def is_thumbnail(data):
    """Whichever is decoded must look like the picture."""
    picture, true = decode(data), whole(data)
    assert (picture.width, picture.height) == (true.width, true.height)
    assert (picture.rgb.shape[0] > picture.rgb.shape[1]) == (true.height > true.width)
    assert abs(resize(picture.rgb, 24, 24).astype(int) - resize(true.rgb, 24, 24)).mean() < 3
    return max(picture.rgb.shape) == 320


def painted(image, colour, box):
    image = image.copy()
    image.paste(colour, box)
    return image


def test_a_true_thumbnail_is_used():
    assert is_thumbnail(phone())
    assert is_thumbnail(heic(PHOTO))
    assert is_thumbnail(avif(PHOTO, SMALL))


def test_an_iphone_photo_is_read_from_its_thumbnail():

    data = (shared("formats") / "heic/iphone_13_pro_max.HEIC").read_bytes()
    assert is_thumbnail(data)
    assert measure(decode(data)) == measure(whole(data))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_thumbnail_is_turned_as_its_picture_is(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert is_thumbnail(heic(PHOTO, exif=exif.tobytes()))


def test_an_avif_thumbnail_is_turned_as_its_picture_is():
    assert is_thumbnail(avif(PHOTO, SMALL, both_have=[(b"irot", b"\1"), (b"imir", b"\0")], tile=256))


STALE = {
    "another picture": lambda: soft_thumbnail(photo("flower.jpg").resize(PHOTO.size)),
    "mirrored": lambda: ImageOps.mirror(SMALL),
    "upside down": lambda: SMALL.rotate(180),
    "cropped": lambda: soft_thumbnail(PHOTO.crop((0, 0, 984, 738))),
    "brighter": lambda: ImageEnhance.Brightness(SMALL).enhance(1.12),
    "grey": lambda: SMALL.convert("L").convert("RGB"),
    "letterboxed": lambda: ImageOps.pad(SMALL, (320, 320)),
    "too small": lambda: SMALL.reduce(2),
}


@pytest.mark.parametrize("change", STALE)
def test_a_thumbnail_of_something_else_is_not_used(change):
    assert not is_thumbnail(with_thumbnail(phone(), STALE[change]()))


def test_a_stale_avif_thumbnail_is_not_used():
    assert not is_thumbnail(avif(PHOTO, ImageOps.mirror(SMALL), tile=256))


@pytest.mark.parametrize("box", [(230, 230, 410, 410), (740, 600, 900, 768)])
def test_a_thumbnail_from_before_a_redaction_is_not_used(box):
    for cover in ("black", PHOTO.crop(box).filter(ImageFilter.GaussianBlur(20))):
        assert not is_thumbnail(with_thumbnail(heic(painted(PHOTO, cover, box)), SMALL))


def test_a_thumbnail_from_before_something_was_pasted_on_the_sky_is_not_used():
    sticker = scene(2, size=(128, 128))
    assert not is_thumbnail(with_thumbnail(heic(painted(PHOTO, sticker, (768, 0))), SMALL))


@pytest.mark.parametrize(
    "change",
    [(b"irot", b"\2"), (b"imir", b"\1"), (b"clap", struct.pack(">8i", 800, 1, 600, 1, 0, 1, 0, 1))],
    ids=lambda change: change[0].decode(),
)
def test_a_turn_or_crop_that_left_the_thumbnail_alone_is_followed(change):
    assert not is_thumbnail(with_thumbnail(phone(), SMALL, picture_has=[change]))


def test_a_file_that_was_changed_after_the_shot_is_decoded_whole():
    exif = with_exif("2024:05:01 10:00:00")
    for changed, is_used in (("2024:05:01 10:00:00", True), ("2024:06:01 09:00:00", False)):
        exif[ExifTags.Base.DateTime] = changed
        assert is_thumbnail(heic(PHOTO, exif=exif.tobytes())) == is_used


def test_a_thumbnail_must_be_in_its_pictures_colour_space():
    data = heic(PHOTO, icc_profile=P3)
    used = with_thumbnail(data, SMALL, icc_profile=P3)
    assert is_thumbnail(used)
    assert not np.array_equal(decode(used).rgb, decode(phone()).rgb)
    assert not is_thumbnail(with_thumbnail(data, SMALL, icc_profile=imagecodecs.cms_profile("adobergb")))


def test_an_hdr_thumbnail_is_tone_mapped():
    coding = {"transfer_characteristics": 18, "color_primaries": 9, "matrix_coefficients": 9}
    data = heic(PHOTO, **coding)
    assert is_thumbnail(with_thumbnail(data, SMALL, **coding))
    assert not is_thumbnail(with_thumbnail(data, SMALL))


def test_a_picture_with_alpha_or_without_tiles_or_thumbnail_is_decoded_whole():
    assert not is_thumbnail(heic(PHOTO, thumbnails=[]))
    assert not is_thumbnail(heic(PHOTO, tile_size=0))
    assert not is_thumbnail(heic(painted(PHOTO.convert("RGBA"), (0, 0, 0, 0), (0, 0, 300, 300))))


def test_the_thumbnail_is_that_of_the_primary_picture(tmp_path):
    options = {"tile_size": 256, "thumbnails": [320], "quality": 50, "enc_params": {"preset": "ultrafast"}}
    file = tmp_path / "two.heic"
    ImageOps.mirror(PHOTO).save(file, save_all=True, append_images=[PHOTO], primary_index=1, **options)
    assert is_thumbnail(file.read_bytes())
    assert measure(decode(file.read_bytes()))["frames"] == 2


@pytest.mark.parametrize("damage", ["cut", "zeros to the end", "a blank sector", "other bytes"])
def test_a_damaged_picture_fails_though_its_thumbnail_is_sound(damage):
    data = bytearray(phone())
    tile = max(read_primary(phone()).tiles[24:], key=lambda each: each.length)
    start = phone().index(tile.data)
    match damage:
        case "cut":
            del data[-100:]
        case "zeros to the end":
            data[start + 100 :] = bytes(len(data) - start - 100)
        case "a blank sector":
            data[start + 100 : start + 612] = bytes(512)
        case "other bytes":
            data[start - 100 : start + 100] = np.random.default_rng(0).bytes(200)
    for read in (decode, whole):
        with pytest.raises(ScenedexError, match="damaged"):
            read(bytes(data))


def test_an_avif_that_is_cut_short_fails():
    with pytest.raises(ScenedexError, match="damaged"):
        decode(avif(PHOTO, SMALL, tile=256)[:-100])


def test_a_sound_picture_outlives_a_damaged_thumbnail():
    thumbnail = bytes(read_primary(phone()).thumbnails[0].data)
    assert not is_thumbnail(phone().replace(thumbnail, b"\xff" * len(thumbnail)))


def test_sharpness_is_the_pictures():
    def sharpness(picture):
        return measure_pixels(Views(picture.rgb))["sharpness"]

    true = sharpness(whole(phone()))
    as_stored = measure_pixels(Views(np.asarray(SMALL)))["sharpness"]
    assert abs(true - sharpness(decode(phone()))) < (true - as_stored) / 2
    assert not is_thumbnail(heic(PHOTO.filter(ImageFilter.GaussianBlur(7))))


def test_an_edit_that_the_check_misses_is_still_no_copy():
    edited = with_thumbnail(heic(painted(PHOTO, "red", (170, 420, 210, 460))), SMALL)
    assert np.array_equal(decode(edited).rgb, decode(phone()).rgb)
    assert compare_files(phone(), edited, np.eye(2, 3)).kind != "copy"


def test_what_needs_more_pixels_gets_the_picture_itself():
    recipe = Recipe(corners=CornerSettings(working_size=400))
    extraction = Extraction(recipe, [recipe.corner_family])
    extraction.add_file(phone(), "phone.heic")
    extraction.add(whole(phone()).rgb)
    [points] = extraction.table().values()
    assert np.array_equal(points.row(0), points.row(1))


def test_a_thumbnail_that_makes_noise_of_small_print_is_not_used():
    page, letters = Image.new("RGB", (1024, 768), "white"), np.random.default_rng(0).choice(list("etaoins "), (50, 170))
    ImageDraw.Draw(page).text((20, 20), "\n".join(map("".join, letters)), "black", ImageFont.load_default(11))
    assert not is_thumbnail(heic(page))
