"""Files as cameras, phones and editors save them."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from edits import jpeg
from pictures import photo, scene
from PIL import Image, ImageCms
from product import counts, shared

from scenedex import ScenedexError
from scenedex_workers.media.decoding import decode

UPRIGHT = photo().resize((192, 128))
GRAY = np.asarray(UPRIGHT.convert("L"))
STORED_AS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED_AS |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def difference(data, expected=UPRIGHT):
    return abs(decode(data).rgb.astype(int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF", "HEIF", "TIFF", "PNG"])
def test_every_orientation_comes_out_upright(format):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        turned = UPRIGHT.transpose(Image.Transpose[STORED_AS[orientation]]) if orientation > 1 else UPRIGHT
        data = saved(turned, format, exif=exif.tobytes())
        assert difference(data) < 9, orientation
        assert (decode(data).width, decode(data).height) == UPRIGHT.size


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0garbage", b"Exif\0\0MM\0*\0\0\0\x08\xff\xff"]
)
def test_damaged_exif_does_not_matter(exif):
    assert difference(saved(UPRIGHT, "JPEG", exif=exif)) < 9


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [(".png", "u2", 65535), (".tif", "u2", 65535), (".png", "u2", 4095), (".tif", "u2", 4095), (".tif", "f4", 1)],
)
def test_deep_samples_look_like_eight_bits(suffix, dtype, white, colour):
    pixels = np.asarray(UPRIGHT)[..., ::-1] if colour else GRAY
    data = cv2.imencode(
        suffix, (pixels / 255 * white).astype(dtype), [cv2.IMWRITE_TIFF_COMPRESSION, 1] * (suffix == ".tif")
    )
    assert difference(data[1].tobytes(), UPRIGHT if colour else UPRIGHT.convert("L")) < 1.5


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("P", "PNG"), ("P", "GIF"), ("RGB", "BMP")],
)
def test_colour_modes_give_srgb(mode, format):
    assert difference(saved(UPRIGHT.quantize() if mode == "P" else UPRIGHT.convert(mode), format)) < 9


def test_one_bit_and_grey_with_alpha():
    assert difference(saved(UPRIGHT.convert("1"), "PNG"), UPRIGHT.convert("1")) == 0
    ink = Image.merge("LA", [Image.new("L", UPRIGHT.size), Image.fromarray(255 - GRAY)])
    assert difference(saved(ink, "PNG"), UPRIGHT.convert("L")) < 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_wide_gamut_profile_is_applied(format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    profile = bytearray(srgb.tobytes())
    primaries = {b"rXYZ": (0.7977, 0.288, 0), b"gXYZ": (0.1352, 0.7119, 0), b"bXYZ": (0.0313, 0.0001, 0.8249)}
    for tag, xyz in primaries.items():  # ProPhoto's.
        struct.pack_into(
            ">3i",
            profile,
            struct.unpack_from(">I", profile, profile.index(tag) + 4)[0] + 8,
            *(round(65536 * value) for value in xyz),
        )
    vivid = scene(0).resize((24, 18)).resize((192, 144), Image.BICUBIC)
    wide = ImageCms.profileToProfile(vivid, srgb, ImageCms.ImageCmsProfile(io.BytesIO(profile)))
    assert difference(saved(wide, format, icc_profile=bytes(profile)), vivid) < 5
    assert difference(saved(wide, "BMP"), vivid) > 8


@pytest.mark.parametrize("format", ["GIF", "WEBP", "TIFF", "MPO", "PNG"])
def test_the_first_frame_is_used(format):
    assert difference(saved(UPRIGHT, format, save_all=True, append_images=[Image.new("RGB", UPRIGHT.size)])) < 9


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"])
def test_a_truncated_file_is_refused(format):
    data = saved(UPRIGHT, format)
    with pytest.raises(ScenedexError, match=r"damaged|not a"):
        decode(data[: len(data) // 2])


def test_a_jpeg_that_ends_early_with_its_marker_is_not_half_grey():
    data = jpeg(UPRIGHT)
    with pytest.raises(ScenedexError, match="truncated"):
        decode(data[: len(data) // 2] + b"\xff\xd9")


def test_a_235_megapixel_panorama_is_decoded_small():
    picture = decode(saved(Image.new("L", (47000, 5000), 90), "JPEG"))
    assert (picture.width, picture.height, picture.rgb.shape) == (47000, 5000, (625, 5875, 3))


def test_the_limits_are_read_from_the_header():
    png = bytearray(saved(UPRIGHT, "PNG"))
    png[16:24] = struct.pack(">II", 20000, 20000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(ScenedexError, match="limit of 250 megapixels"):
        decode(bytes(png))
    data = bytearray(jpeg(UPRIGHT))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 60000, 60000)
    with pytest.raises(ScenedexError, match=r"limit of.* 600"):
        decode(bytes(data))


def test_every_public_format_file_is_ingested(collection):
    folder = shared("formats")
    assert counts(collection.ingest(folder, fit=False)) == {"added": sum(file.is_file() for file in folder.rglob("*"))}
