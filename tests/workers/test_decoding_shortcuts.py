"""Each quicker way to decode gives what Pillow's plain way does."""

import io
import zlib

import imagecodecs
import numpy as np
import pytest
import simplejpeg
from pictures import photo, with_exif
from PIL import ExifTags, Image, ImageCms

from scenedex import ScenedexError
from scenedex_workers.extract.measures import measure
from scenedex_workers.media import profiles
from scenedex_workers.media.decoding import decode

LARGE = photo().resize((2101, 2051))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"subsampling": 0}), ("RGB", {"subsampling": 1, "restart_marker_rows": 1}), ("L", {})],
)
def test_a_large_progressive_jpeg_gives_the_same_pixels_from_a_part_of_its_bytes(mode, options, monkeypatch):
    data = saved(LARGE.convert(mode), "JPEG", quality=90, progressive=True, **options)
    plain, given = simplejpeg.decode_jpeg, []
    monkeypatch.setattr(simplejpeg, "decode_jpeg", lambda part, **size: given.append(part) or plain(part, **size))
    assert np.array_equal(decode(data).rgb, plain(data, min_width=256, min_height=256))
    assert sum(map(len, given)) < len(data) / 2
    assert np.array_equal(decode(data, most_pixels=10**6).rgb, plain(data, min_width=512, min_height=512))


def test_a_large_progressive_jpeg_that_is_cut_short_still_fails():
    data = saved(LARGE, "JPEG", quality=90, progressive=True)
    part = data[: len(data) // 4]
    for cut in (part, part + b"\xff\xd9", part + bytes(len(part))):
        with pytest.raises(ScenedexError, match="truncated"):
            decode(cut)


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
@pytest.mark.parametrize("alpha", [None, 255, 128])
def test_png_and_webp_give_pillows_pixels_without_its_decoder(format, alpha):
    image = photo().copy()
    if alpha:
        image.putalpha(alpha)
    data = saved(image, format, compress_level=1, method=0)
    expected = Image.alpha_composite(
        Image.new("RGBA", image.size, "white"), Image.open(io.BytesIO(data)).convert("RGBA")
    )
    picture = decode(data)
    measure(picture)
    assert np.array_equal(picture.rgb, np.asarray(expected)[..., :3])
    assert picture.original._im is None


def test_exif_after_a_pngs_pixels_is_read():
    exif = with_exif("2024:05:01 10:00:00")
    exif[ExifTags.Base.Orientation] = 6
    data, chunk = saved(photo(), "PNG", compress_level=1), b"eXIf" + exif.tobytes()[6:]
    picture = decode(data[:-12] + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + data[-12:])
    assert (picture.height, picture.width) == photo().size
    assert measure(picture)["taken"] == "2024-05-01T10:00:00"


def test_a_colour_that_a_png_makes_transparent_is_white():
    data = saved(Image.new("RGB", (300, 300), (1, 2, 3)), "PNG", transparency=(1, 2, 3))
    assert decode(data).rgb.min() == 255


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_a_large_png_or_webp_that_is_cut_short_fails(format):
    data = saved(photo(), format)
    with pytest.raises(ScenedexError, match=r"damaged|not a"):
        decode(data[: len(data) * 9 // 10])


@pytest.mark.parametrize("name", ["displayp3", "adobergb", "rec2020"])
def test_a_profiles_tables_give_the_colours_of_little_cms(name):
    profile, colours = imagecodecs.cms_profile(name), np.random.default_rng(1).integers(0, 256, (300, 300, 3), np.uint8)
    expected = ImageCms.profileToProfile(Image.fromarray(colours), io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    assert profiles._light_tables(profile) is not None
    gaps = abs(profiles.in_srgb(colours, profile).astype(int) - np.asarray(expected))
    assert gaps.max() <= 2
    assert gaps.mean() < 0.1
