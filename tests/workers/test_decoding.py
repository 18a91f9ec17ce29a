"""Files as cameras, phones and editors save them."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from edits import jpeg
from pictures import photo, scene
from PIL import Image, ImageCms, PngImagePlugin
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


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


@pytest.mark.parametrize("format", ["JPEG2000", "PPM"])
def test_more_formats_in_colour_and_grey(format):
    assert difference(saved(UPRIGHT, format)) == 0
    assert difference(saved(UPRIGHT.convert("L"), format), UPRIGHT.convert("L")) == 0


@pytest.mark.parametrize("container", [False, True])
def test_jpeg_xl(container):
    for image in (UPRIGHT, UPRIGHT.convert("L"), UPRIGHT.convert("RGBA"), UPRIGHT.resize((601, 77))):
        assert difference(imagecodecs.jpegxl_encode(np.asarray(image), usecontainer=container), image) < 1
    frames = np.stack([np.asarray(UPRIGHT), np.zeros((128, 192, 3), np.uint8)])
    assert difference(imagecodecs.jpegxl_encode(frames, usecontainer=container)) < 1


def test_jpeg_xl_is_limited_by_its_header():
    height = 19999 << 3 | 2 << 1  # 18 bits of 20,000, and then the ratio 1 to 1.
    with pytest.raises(ScenedexError, match="20000x20000 is past the limit"):
        decode(b"\xff\x0a" + (height | 1 << 21).to_bytes(14, "little"))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_last_bytes_and_no_more(progressive):
    data = saved(photo(), "JPEG", quality=90, progressive=progressive)
    trailer = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(20000)
    for ended in (data[:-2], data[:-2] + trailer, data[:-40]):
        assert difference(ended, photo()) < 4
    half = data[: len(data) // 2]
    for cut in (half, half + bytes(len(half))):
        with pytest.raises(ScenedexError, match="truncated"):
            decode(cut)


@pytest.mark.parametrize("ink", ["white", "black"])
def test_an_icon_on_transparency_stays_visible(ink):
    icon = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    icon.paste(ink, (16, 16, 48, 48))
    rgb = decode(saved(icon, "PNG")).rgb.astype(int)
    assert abs(rgb[32, 32] - rgb[0, 0]).min() > 150


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("value", "tagged"), [(-3.4028235e38, False), (-9999, False), (np.nan, False), (999, True)])
def test_no_data_comes_out_black(value, tagged, bands):
    samples, expected = np.dstack([GRAY / 255] * bands).astype("f4").squeeze(), GRAY.copy()
    samples[:20], expected[:20] = value, 0
    data = tiff(samples, extratags=[(42113, "s", 0, str(value))] * tagged)
    assert difference(data, Image.fromarray(expected)) < 1


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(("bands", "dtype", "gain"), [(5, "u2", 16), (13, "f4", 1 / 255), (4, "u1", 1), (3, "u2", 257)])
def test_a_tiff_of_many_bands_shows_its_first_three(bands, dtype, gain, planar, capfd):
    samples = np.dstack([np.asarray(UPRIGHT), *[255 - GRAY] * (bands - 3)]).astype(dtype) * gain
    samples = samples.transpose(2, 0, 1) if planar == "separate" else samples
    assert difference(tiff(samples, photometric="minisblack", planarconfig=planar, compression="lzw")) < 1
    assert capfd.readouterr().err == ""


def test_a_damaged_tiff_prints_nothing(capfd):
    data = bytearray(saved(UPRIGHT, "TIFF", compression="tiff_lzw"))
    data[200:9000] = b"\xff" * 8800
    with pytest.raises(ScenedexError, match="damaged"):
        decode(bytes(data))
    assert capfd.readouterr().err == ""


def test_a_png_may_have_megabytes_of_metadata():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "history " * 2**20, zip=True)
    assert difference(saved(UPRIGHT, "PNG", pnginfo=notes)) == 0


@pytest.mark.parametrize(("transfer", "signals"), [(16, (0.38, 0.58)), (18, (0.38, 0.75))], ids=["PQ", "HLG"])
def test_hdr_shows_grey_and_white_as_they_are(transfer, signals):
    """The signals are those of an 18% grey card and of paper white in ITU-R BT.2408."""
    card = np.repeat(np.array(signals) * 255, 32).round().astype("u1") * np.ones((64, 1), "u1")
    coding = {"transfer_characteristics": transfer, "color_primaries": 9, "matrix_coefficients": 9}
    grey, white = decode(saved(Image.fromarray(card).convert("RGB"), "HEIF", **coding)).rgb[32, [8, 56], 1]
    assert 95 < grey < 125
    assert white > 240
