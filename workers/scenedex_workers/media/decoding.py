"""The one decoder: any supported file to upright 8-bit sRGB, no larger than the features need."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import pillow_heif
import simplejpeg
from PIL import ExifTags, Image, ImageCms, JpegImagePlugin, TiffImagePlugin, UnidentifiedImageError

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers import limits
from scenedex_workers.arrays import Array
from scenedex_workers.media.formats import FORMATS, JPEG
from scenedex_workers.vision.planes import Turn, reduction
from scenedex_workers.vision.resizing import SIDE

_BY_PILLOW = [each.pillow for each in FORMATS if each is not JPEG]
_DEPTHS = (8, 10, 12, 14, 16)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.BASELINE_JPEG_PIXELS // 2)  # It refuses twice this.
# Pillow warns of damaged metadata and of large images. Neither matters here, and a warning names no file.
warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin|Image)$")


@dataclass(frozen=True)
class Picture:
    """Pixels as (H, W, 3) uint8, and the upright size of the original.

    `original` is the file as Pillow has opened it, for its metadata. A TIFF that only OpenCV reads has none.
    `alpha` is the (H, W) opacity of a file that has one; `rgb` shows such a file on white.
    """

    rgb: Array
    width: int
    height: int
    original: Image.Image | None
    alpha: Array | None = None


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
        _check_pixels(*image.size, limits.PIXELS)
        image.load()
        return _loaded(image, most_pixels)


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


def decode_named(data: bytes, name: str) -> Picture:
    """The same, with the file's name in any error."""
    try:
        return decode(data)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{name}: {error}") from None


def _decode(data: bytes, most_pixels: int | None) -> Picture:
    if data.startswith(b"\xff\xd8\xff"):
        return _jpeg(data, most_pixels)
    try:
        image = Image.open(io.BytesIO(data), formats=_BY_PILLOW)
    except UnidentifiedImageError:
        if not data.startswith((b"II*\0", b"MM\0*")):
            raise
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[:8])
        file = io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        _check_pixels(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength], limits.PIXELS)
        return _wide_colour(data, None, most_pixels)
    _check_pixels(*image.size, limits.PIXELS)
    has_wide_samples = image.mode == "RGB" and bool(image.tile) and "RGB;16" in str(image.tile[0].args)
    image.load()
    if has_wide_samples and not any(any(image.histogram()[band + 64 : band + 256]) for band in (0, 256, 512)):
        # Pillow keeps the high byte only, where 12-bit data is nearly black.
        return _wide_colour(data, image, most_pixels)
    return _loaded(image, most_pixels)


def _loaded(image: Image.Image, most_pixels: int | None) -> Picture:
    pixels = _reduced(_eight_bit_mode(image), most_pixels)
    alpha = np.asarray(pixels.getchannel("A")) if pixels.mode in ("RGBA", "LA") else None
    return _upright(_srgb(pixels, image), image.size, image, alpha)


def _jpeg(data: bytes, most_pixels: int | None) -> Picture:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    size = image.size
    _check_pixels(*size, limits.PIXELS if image.info.get("progressive") else limits.BASELINE_JPEG_PIXELS)
    if most_pixels is None:
        image.draft(None, (SIDE, SIDE))
    else:
        factor = reduction(size, most_pixels)
        image.draft(None, (max(size[0] // factor, 1), max(size[1] // factor, 1)))
    pixels: Image.Image | Array = image
    try:
        # Unlike Pillow, this notices scan data that ends early, which would leave the picture half grey.
        rgb = simplejpeg.decode_jpeg(data, min_width=image.width, min_height=image.height, strict=True)
        pixels = image if image.mode == "CMYK" else rgb
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise UnreadableImageError("damaged image: the file is truncated") from None
    return _upright(_srgb(pixels, image), size, image)


def _wide_colour(data: bytes, original: Image.Image | None, most_pixels: int | None) -> Picture:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise UnreadableImageError("damaged image, or a kind of TIFF that is not supported")
    image = Image.fromarray(_eight_bits(pixels[..., ::-1]))
    return Picture(np.asarray(_reduced(image, most_pixels)), *image.size, original)


def _check_pixels(width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise UnreadableImageError(f"{width}x{height} is past the limit of {limit // 10**6} megapixels")


def _eight_bit_mode(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        return Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        return image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("L" if image.mode == "1" else "RGB")


def _eight_bits(samples: Array) -> Array:
    """Scale by the least usual depth that holds the data, since files seldom state the one in use."""
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    low, high = float(samples.min()), float(samples.max())
    ranges = [1.0] * (samples.dtype.kind == "f") + [2.0**depth - 1 for depth in _DEPTHS]
    white = next((top for top in ranges if high <= top), high)
    if samples.dtype.kind == "f" and 1 < high < 32:
        white = high  # Highlights that overshoot a range of 0 to 1.
    if low < 0:
        white = high
    scaled = samples.astype(np.float32)
    scaled -= min(low, 0)
    scaled *= 255 / (white - min(low, 0) or 1)
    return np.rint(scaled, out=scaled).astype(np.uint8, order="C")


def _reduced(image: Image.Image, most_pixels: int | None) -> Image.Image:
    factor = min(image.size) // (2 * SIDE) if most_pixels is None else reduction(image.size, most_pixels)
    return image.reduce(factor) if factor > 1 else image


def _srgb(pixels: Image.Image | Array, original: Image.Image) -> Array:
    """Apply the colour profile, and put transparent parts on white."""
    mode = pixels.mode if isinstance(pixels, Image.Image) else "RGB"
    transform = _to_srgb(original.info.get("icc_profile") or b"", mode)
    if not isinstance(pixels, Image.Image):
        if transform is None:
            return pixels
        pixels = Image.fromarray(pixels)
    if transform is not None:
        pixels = transform.point(pixels)
    if pixels.mode in ("RGBA", "LA"):
        pixels = Image.alpha_composite(Image.new("RGBA", pixels.size, "white"), pixels.convert("RGBA"))
    return np.asarray(pixels.convert("RGB"))


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    if profile and mode in ("RGB", "RGBA", "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError, TypeError):  # Good pixels outlive a bad profile.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not (source.profile.profile_description or "").startswith("sRGB IEC61966"):
                return ImageCms.buildTransform(
                    source, ImageCms.createProfile("sRGB"), mode, mode.replace("CMYK", "RGB")
                )
    return None


def exif_turn(original: Image.Image) -> Turn:
    """What makes the stored pixels upright."""
    orientation = 1
    with suppress(Exception):  # Good pixels outlive damaged EXIF.
        orientation = original.getexif().get(ExifTags.Base.Orientation, 1)
    return Turn(
        transpose=orientation in (5, 6, 7, 8), flip_x=orientation in (2, 3, 6, 7), flip_y=orientation in (3, 4, 7, 8)
    )


def _upright(rgb: Array, size: tuple[int, int], original: Image.Image, alpha: Array | None = None) -> Picture:
    turn = exif_turn(original)
    width, height = size[::-1] if turn.transpose else size
    return Picture(turn.apply(rgb), width, height, original, None if alpha is None else turn.apply(alpha))
