"""From a picture's ICC profile to sRGB."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.media.samples import srgb_levels

_WHITE = 2**14  # Linear light is counted in so many steps, as in Little CMS.
_LEVELS = srgb_levels(np.arange(_WHITE + 1) / _WHITE)


def image_in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An image of any mode with its profile applied. Its alpha stays."""
    transform = _transform(profile, image.mode)
    return image if transform is None else transform.point(image)


def in_srgb(rgb: Array, profile: bytes) -> Array:
    """(H, W, 3) uint8 pixels with their profile applied."""
    if (tables := _light_tables(profile)) is not None:
        return _by_tables(rgb, tables)
    transform = _transform(profile, "RGB")
    return rgb if transform is None else np.asarray(transform.point(Image.fromarray(rgb)))


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    if profile and mode in ("RGB", "RGBA", "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError, TypeError):  # Good pixels outlive a bad profile.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not (source.profile.profile_description or "").startswith("sRGB IEC61966"):
                return ImageCms.buildTransform(
                    source, ImageCms.createProfile("sRGB"), mode, mode.replace("CMYK", "RGB")
                )
    return None


@lru_cache(maxsize=8)
def _light_tables(profile: bytes) -> Array | None:
    """For each channel and level, the linear sRGB light that it adds, as (3, 256, 3) int32.

    Display P3, Adobe RGB and the like are such sums, which take a fifth of the time of Pillow's transform.
    None unless the sums give that transform's colours to within a level.
    """
    if (transform := _transform(profile, "RGB")) is None:
        return None
    import imagecodecs

    ramps = np.eye(3, dtype=np.uint8)[:, None] * np.arange(256, dtype=np.uint8)[:, None]
    try:
        theirs, srgb = (
            imagecodecs.cms_transform(ramps, each, imagecodecs.cms_profile("xyz"), colorspace="rgb", outdtype="f4")
            for each in (profile, imagecodecs.cms_profile("srgb"))
        )
    except imagecodecs.CmsError, ValueError:
        return None
    tables = np.rint(_WHITE * theirs @ np.linalg.inv(srgb[:, -1])).astype(np.int32)
    colours = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    gaps = _by_tables(colours, tables).astype(int) - np.asarray(transform.point(Image.fromarray(colours)))
    return tables if np.quantile(abs(gaps), 0.999) <= 1 else None


def _by_tables(rgb: Array, tables: Array) -> Array:
    samples = np.ascontiguousarray(rgb).reshape(-1).view()
    samples.flags.writeable = False  # One compiled kernel then serves decoders' read-only arrays too.
    return _summed(samples, tables, _LEVELS).reshape(rgb.shape)


@kernel
def _summed(samples: Array, tables: Array, levels: Array) -> Array:
    converted = np.empty(len(samples), np.uint8)
    for pixel in range(len(samples) // 3):
        red, green, blue = samples[3 * pixel], samples[3 * pixel + 1], samples[3 * pixel + 2]
        for channel in range(3):
            light = tables[0, red, channel] + tables[1, green, channel] + tables[2, blue, channel]
            converted[3 * pixel + channel] = levels[np.uint64(min(max(light, 0), _WHITE))]
    return converted
