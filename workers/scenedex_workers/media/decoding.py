"""The one decoder: any supported file to upright 8-bit sRGB, no larger than the features need."""

import ctypes
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pillow_heif
import simplejpeg
from PIL import (
    ExifTags,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
    _imaging,
)

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers import limits
from scenedex_workers.arrays import Array
from scenedex_workers.media import rasters
from scenedex_workers.media.formats import FORMATS, JPEG, JPEG_XL, TIFF, Format
from scenedex_workers.media.heif_items import check_coded_data, read_primary
from scenedex_workers.media.heif_thumbnails import checked_thumbnail
from scenedex_workers.media.jpeg_endings import decode_cut_short, lacks_end
from scenedex_workers.media.jpeg_scans import without_luma_detail
from scenedex_workers.media.profiles import image_in_srgb, in_srgb
from scenedex_workers.media.quick_pixels import quick_pixels
from scenedex_workers.media.samples import HLG, PQ, eight_bits, tone_mapped
from scenedex_workers.vision.planes import Turn, reduction
from scenedex_workers.vision.resizing import SIDE

_BY_PILLOW = {each.pillow: each for each in FORMATS if each.pillow}
_LIGHT = 208  # Grey level, from which a shape hardly shows on white.
_MOSTLY = 0.9  # The share of a picture's opacity that is so light, from which it is put on a dark ground.

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.BASELINE_JPEG_PIXELS // 2)  # It refuses twice this.
# Pillow warns of damaged metadata and of large images. Neither matters here, and a warning names no file.
warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin|Image)$")
for _library in ("PIL", "tifffile", "imagecodecs"):  # Nor do their own error lines, which come before ours.
    logging.getLogger(_library).setLevel(logging.CRITICAL)
with suppress(AttributeError):  # A Pillow without libtiff.
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # 64 MiB. Editors leave histories of several.


@dataclass(frozen=True)
class Picture:
    """Pixels as (H, W, 3) uint8, and the upright size of the original.

    `original` is the file as Pillow has opened it, for its metadata. `alpha` is the (H, W) opacity of a file that has
    one; `rgb` shows such a file on white. At the features' size, a nearly white one is on dark grey.
    Unless it `is_whole`, the file may have bands, frames or metadata that `original` lacks.
    Where `rgb` is the file's own thumbnail, `in_detail` decodes the picture itself, for what needs over 256 pixels.
    """

    rgb: Array
    width: int
    height: int
    format: Format
    original: Image.Image
    alpha: Array | None = None
    is_whole: bool = True
    in_detail: Callable[[], Array] | None = None


def decode(data: bytes, *, most_pixels: int | None = None) -> Picture:
    """Decode the first frame, whatever the file is named. Raises UnreadableImageError with the cause.

    With `most_pixels`, a picture keeps its full size up to that many, and a larger one is reduced by a power of two.
    """
    limits.check_bytes(len(data))
    if not data:
        raise UnreadableImageError("the file is empty")
    with _naming_the_cause():
        return _decode(data, most_pixels)


def decode_frame(image: Image.Image, index: int, *, most_pixels: int) -> Picture:
    """Another frame or page of a picture's `original`, which stays at that frame."""
    with _naming_the_cause():
        image.seek(index)
        limits.check_pixels(*image.size)
        image.load()
        return _loaded(image, _BY_PILLOW[image.format or ""], most_pixels)


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    try:
        yield
    except UnreadableImageError, MemoryError:
        raise
    except UnidentifiedImageError:
        *names, last = (each.name for each in FORMATS)
        raise UnreadableImageError(f"not a {', '.join(names)} or {last} image") from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        most = f"{limits.PIXELS // 10**6} megapixels, or {limits.BASELINE_JPEG_PIXELS // 10**6} for a baseline JPEG"
        raise UnreadableImageError(f"the image is past the limit of {most}") from None
    except Exception as error:  # The decoders have no common error class.
        raise UnreadableImageError(f"damaged image: {' '.join(str(error).split()) or type(error).__name__}") from None


def decode_named(data: bytes, name: str, most_pixels: int | None = None) -> Picture:
    """The same, with the file's name in any error."""
    try:
        return decode(data, most_pixels=most_pixels)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{name}: {error}") from None


def _decode(data: bytes, most_pixels: int | None) -> Picture:
    if data.startswith(b"\xff\xd8\xff"):
        return _jpeg(data, most_pixels)
    if re.match(JPEG_XL.signature, data):
        return _from_raster(rasters.read_jpeg_xl(data), JPEG_XL, most_pixels)
    try:
        image = Image.open(io.BytesIO(data), formats=list(_BY_PILLOW))
    except UnidentifiedImageError:
        if not re.match(TIFF.signature, data):
            raise
        return _from_raster(rasters.read_tiff(data), TIFF, most_pixels)
    limits.check_pixels(*image.size)
    if _has_more_bands(image):
        return _from_raster(rasters.read_tiff(data), TIFF, most_pixels)
    format = _BY_PILLOW[image.format or ""]
    has_wide_samples = image.mode == "RGB" and bool(image.tile) and "RGB;16" in str(image.tile[0].args)
    if has_wide_samples and not any(any(image.histogram()[band + 64 : band + 256]) for band in (0, 256, 512)):
        # Pillow keeps the high byte only, where 12-bit data is nearly black.
        raster = (rasters.read_tiff if format is TIFF else rasters.read_png)(data)
        return replace(_from_raster(raster, format, most_pixels), original=image, is_whole=True)
    if image.format in ("HEIF", "AVIF"):
        return _heif(data, image, format, most_pixels)
    if (pixels := quick_pixels(data, image, keep_alpha=most_pixels is not None)) is None:
        image.load()
    return _loaded(image, format, most_pixels, pixels=pixels)


def _heif(data: bytes, image: Image.Image, format: Format, most_pixels: int | None) -> Picture:
    if primary := read_primary(data):
        check_coded_data(primary)
    thumbnail = checked_thumbnail(primary, image) if primary and most_pixels is None else None
    if thumbnail is None:
        return _whole_heif(data, image, format, most_pixels)
    rgb = _in_standard_range(_srgb(thumbnail, image), image, data)
    picture = _upright(rgb, image, format, exif_turn(image), image.size)
    return replace(picture, in_detail=partial(_in_detail, data, format))


def _in_detail(data: bytes, format: Format) -> Array:
    with _naming_the_cause():
        return _whole_heif(data, Image.open(io.BytesIO(data), formats=[format.pillow]), format, None).rgb


def _whole_heif(data: bytes, image: Image.Image, format: Format, most_pixels: int | None) -> Picture:
    image.load()
    picture = _loaded(image, format, most_pixels)
    return replace(picture, rgb=_in_standard_range(picture.rgb, image, data))


def _in_standard_range(rgb: Array, image: Image.Image, data: bytes) -> Array:
    transfer, primaries = _coding(image, data)
    return tone_mapped(rgb, transfer, primaries) if transfer in (PQ, HLG) else rgb


def _has_more_bands(image: Image.Image) -> bool:
    """Whether Pillow would take a TIFF of several bands for a grey one, or misread its planes of wide samples."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return False
    tags, bands = image.tag_v2, image.tag_v2.get(ExifTags.Base.SamplesPerPixel, 1)
    is_planar = (
        tags.get(ExifTags.Base.PlanarConfiguration) == 2 and np.max(tags.get(ExifTags.Base.BitsPerSample, 1)) > 8
    )
    return bool(bands > len(image.getbands()) or (bands > 1 and is_planar))


def _coding(image: Image.Image, data: bytes) -> tuple[int, int]:
    """The numbers of a HEIC or AVIF picture's transfer curve and primaries, or zeros."""
    if profile := image.info.get("nclx_profile"):
        return profile["transfer_characteristics"], profile["color_primaries"]
    if image.format == "AVIF" and (box := re.search(rb"colr(nclx\0(.)\0(.))?", data[:4096], re.DOTALL)) and box[1]:
        return ord(box[3]), ord(box[2])
    return 0, 0


def _from_raster(raster: rasters.Raster, format: Format, most_pixels: int | None) -> Picture:
    return replace(_loaded(raster.image, format, most_pixels, _turn(raster.orientation)), is_whole=False)


def _loaded(
    image: Image.Image,
    format: Format,
    most_pixels: int | None,
    turn: Turn | None = None,
    pixels: Image.Image | None = None,
) -> Picture:
    """From the image's own pixels, unless they were decoded apart from it."""
    pixels, turn = _reduced(pixels or _eight_bit_mode(image), most_pixels), turn or exif_turn(image)
    alpha = turn.apply(np.asarray(pixels.getchannel("A"))) if pixels.mode in ("RGBA", "LA") else None
    ground = _ground(pixels) if alpha is not None and most_pixels is None else "white"
    return _upright(_srgb(pixels, image, ground), image, format, turn, image.size, alpha)


def _jpeg(data: bytes, most_pixels: int | None) -> Picture:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    size = image.size
    limits.check_pixels(*size, limits.PIXELS if image.info.get("progressive") else limits.BASELINE_JPEG_PIXELS)
    if most_pixels is None:
        image.draft(None, (SIDE, SIDE))
    else:
        factor = reduction(size, most_pixels)
        image.draft(None, (max(size[0] // factor, 1), max(size[1] // factor, 1)))
    pixels: Image.Image | Array = image
    is_eighth = 8 * (image.width - 1) < size[0] and 8 * (image.height - 1) < size[1] and min(image.size) > 1
    needed = without_luma_detail(data, image) if is_eighth and image.info.get("progressive") else data
    try:
        # Unlike Pillow, this notices scan data that ends early, which would leave the picture half grey.
        rgb = simplejpeg.decode_jpeg(needed, min_width=image.width, min_height=image.height, strict=True)
        pixels = image if image.mode == "CMYK" else rgb
    except ValueError as error:
        if "premature end" in str(error).lower() or lacks_end(data):
            rgb = decode_cut_short(data, image.size, size[1], progressive=bool(image.info.get("progressive")))
            return _upright(rgb if image.mode == "CMYK" else _srgb(rgb, image), image, JPEG, exif_turn(image), size)
    return _upright(_srgb(pixels, image), image, JPEG, exif_turn(image), size)


def _eight_bit_mode(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        no_data = rasters.no_data_value(getattr(image, "tag_v2", {}).get(rasters.NO_DATA_TAG))
        return Image.fromarray(eight_bits(np.asarray(image), no_data))
    if image.has_transparency_data:
        return image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("L" if image.mode == "1" else "RGB")


def _reduced(image: Image.Image, most_pixels: int | None) -> Image.Image:
    factor = min(image.size) // (2 * SIDE) if most_pixels is None else reduction(image.size, most_pixels)
    return image.reduce(factor) if factor > 1 else image


def _srgb(pixels: Image.Image | Array, original: Image.Image, ground: str = "white") -> Array:
    """Apply the colour profile, and put transparent parts on a ground."""
    profile = original.info.get("icc_profile") or b""
    if not isinstance(pixels, Image.Image):
        return in_srgb(pixels, profile)
    if pixels.mode == "RGB":
        return in_srgb(np.asarray(pixels), profile)
    pixels = image_in_srgb(pixels, profile)
    if pixels.mode in ("RGBA", "LA"):
        pixels = Image.alpha_composite(Image.new("RGBA", pixels.size, ground), pixels.convert("RGBA"))
    return np.asarray(pixels.convert("RGB"))


def _ground(pixels: Image.Image) -> str:
    """White, unless the picture would vanish on it, as an icon for a dark theme does."""
    levels, alpha = np.asarray(pixels.convert("LA"))[::2, ::2].transpose(2, 0, 1)
    opacity = int(alpha.sum())
    # A white page with round corners is nearly opaque, and stays on white.
    is_shape = 0 < opacity < 0.95 * 255 * alpha.size
    return "#404040" if is_shape and alpha.sum(where=levels >= _LIGHT) >= _MOSTLY * opacity else "white"


def exif_turn(original: Image.Image) -> Turn:
    """What makes the stored pixels upright."""
    orientation = 1
    with suppress(Exception):  # Good pixels outlive damaged EXIF.
        orientation = original.getexif().get(ExifTags.Base.Orientation, 1)
    return _turn(orientation)


def _turn(orientation: int) -> Turn:
    return Turn(
        transpose=orientation in (5, 6, 7, 8), flip_x=orientation in (2, 3, 6, 7), flip_y=orientation in (3, 4, 7, 8)
    )


def _upright(
    rgb: Array, original: Image.Image, format: Format, turn: Turn, size: tuple[int, int], alpha: Array | None = None
) -> Picture:
    width, height = size[::-1] if turn.transpose else size
    return Picture(turn.apply(rgb), width, height, format, original, alpha)
