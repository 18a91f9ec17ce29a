"""The files that Pillow does not read in full: JPEG XL, TIFFs of many bands or wide samples, and 16-bit colour PNG."""

import io
import itertools
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from scenedex_storage.errors import UnreadableImageError
from scenedex_workers import limits
from scenedex_workers.arrays import Array
from scenedex_workers.media.boxes import first_boxes
from scenedex_workers.media.samples import eight_bits

NO_DATA_TAG = 42113  # GDAL's.
_MOST_SAMPLES = 4 * limits.PIXELS
_JXL_RATIOS = (1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)


@dataclass(frozen=True)
class Raster:
    """`image` has 8 bits a sample. `orientation` is the EXIF value that is still to be applied."""

    image: Image.Image
    orientation: int = 1


def read_tiff(data: bytes) -> Raster:
    """The first page: its first three bands, or its first if it has only two."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        limits.check_pixels(page.imagewidth, page.imagelength)
        if page.size > _MOST_SAMPLES:
            raise UnreadableImageError(f"its bands are past the limit of {_MOST_SAMPLES // 10**6:,} million samples")
        planes, _, height, width, bands = page.shaped
        samples = page.asarray(squeeze=False, maxworkers=1)[:, 0].transpose(1, 2, 0, 3)
        samples = samples.reshape(height, width, planes * bands)
        has_alpha = any(page.extrasamples) and planes * bands in (2, 4)
        no_data, orientation = page.tags.valueof(NO_DATA_TAG), page.tags.valueof("Orientation", 1)
    return Raster(_image(samples, has_alpha=has_alpha, no_data=no_data_value(no_data)), int(orientation))


def read_png(data: bytes) -> Raster:
    import imagecodecs

    return Raster(_image(imagecodecs.png_decode(data), has_alpha=False))


def read_jpeg_xl(data: bytes) -> Raster:
    """The first frame, which the library turns upright."""
    import imagecodecs

    boxes = first_boxes(data) if data.startswith(b"\0") else {b"jxlc": memoryview(data)}
    limits.check_pixels(*_jxl_size(boxes.get(b"jxlc") or boxes[b"jxlp"][4:]))
    samples = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)
    samples = samples.reshape(*samples.shape[:2], -1)
    image = _image(samples, has_alpha=samples.shape[2] in (2, 4))
    if exif := boxes.get(b"Exif"):
        image.info["exif"] = bytes(exif[4 + int.from_bytes(exif[:4]) :])
    return Raster(image)


def no_data_value(tag: object) -> float | None:
    with suppress(ValueError):
        return float(str(tag).strip("\0 "))
    return None


def _image(samples: Array, *, has_alpha: bool, no_data: float | None = None) -> Image.Image:
    """From (H, W, bands) samples."""
    colours = samples[..., :3] if samples.shape[2] > 2 else samples[..., 0]
    image = Image.fromarray(colours if samples.dtype == np.uint8 else eight_bits(colours, no_data))
    if has_alpha:
        image.putalpha(Image.fromarray(eight_bits(samples[..., -1])))
    return image


def _jxl_size(stream: memoryview) -> tuple[int, int]:
    """The width and height that open a codestream. The library tells them only after decoding."""
    bits = iter(np.unpackbits(np.frombuffer(stream[2:16], np.uint8), bitorder="little").tolist())

    def read(count: int) -> int:
        return sum(bit << place for place, bit in enumerate(itertools.islice(bits, count)))

    def side() -> int:
        return 8 * (read(5) + 1) if is_small else read((9, 13, 18, 30)[read(2)]) + 1

    is_small = read(1)
    height, ratio = side(), read(3)
    return int(height * _JXL_RATIOS[ratio - 1]) if ratio else side(), height
