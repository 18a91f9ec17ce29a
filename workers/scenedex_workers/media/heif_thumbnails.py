"""A HEIC's or AVIF's own thumbnail in place of its picture, once tiles of the picture have borne it out.

A phone's photo is a grid of about 48 tiles, each of which takes as long to decode as the thumbnail.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from scenedex_workers.arrays import Array
from scenedex_workers.media.formats import BLANK_SECTOR
from scenedex_workers.media.heif_items import Item, Primary, file_of
from scenedex_workers.vision.planes import Turn
from scenedex_workers.vision.quality import sharpness
from scenedex_workers.vision.resizing import SIDE, fit_within, resize

_SHORTEST = 240  # Pixels on a thumbnail's short side. An iPhone's has so many, and the features take 256.
_FEWEST_TILES = 6  # With fewer, the check costs half as much as the whole picture.
_NARROWEST = 8  # Pixels of the thumbnail that a tile must cover each way. A sliver at the edge tells nothing.
# A tile is decoded if it has so many times fewer, or more, bytes than its part of the thumbnail suggests.
_FEWER, _MORE = 2.0, 3.0  # An iPhone's own tiles reach 1.8 and 2.7.
_GRAIN = 6  # Levels of detail that are added to each cell, since noise costs bytes and shows in no thumbnail.
_SOFT = 0.6  # Sharpness. The audit calls a picture blurry below 0.5, and only the picture itself may say so.
_STRENGTHS = (-1.0, 3.0)  # Of the unsharp mask. At -1 it is a plain blur.
# How far a true thumbnail may be from a tile in any channel: some levels, and a share of the height of the edges there,
# since thumbnails are often half a pixel off. The worst of 6,500 true tiles comes to about 0.9 of these.
_MEAN_GAP, _MEAN_SHARE = 3.0, 0.08
_SPOT_GAP, _SPOT_SHARE = 9.0, 0.55
_GRAIN_SHARE = 1.5  # Of the detail within a pixel, which a thumbnail that skips pixels has as noise.
# Skipping pixels turns small print into noise. Its deviation may be this share of the tile's own, and some levels.
_NOISE_SHARE, _NOISE_GAP = 1.0, 3.0
_SPOT = (5, 5)  # Pixels of the thumbnail.
# What each value of these properties does: quarter turns to the left, and mirrors.
_TURNS = {
    b"irot": (
        Turn(),
        Turn(transpose=True, flip_y=True),
        Turn(flip_x=True, flip_y=True),
        Turn(transpose=True, flip_x=True),
    ),
    b"imir": (Turn(flip_y=True), Turn(flip_x=True)),
}


@dataclass(frozen=True, kw_only=True)
class _Cell:
    """A tile, the whole pixels of the thumbnail that it covers, and the part of the tile that those show."""

    tile: Item
    in_thumbnail: tuple[slice, slice]
    in_tile: tuple[slice, slice]


def checked_thumbnail(primary: Primary, image: Image.Image) -> Array | None:
    """What `image` would load, as (H, W, 3) uint8 at the thumbnail's size, or None if no thumbnail can be trusted."""
    if image.mode != "RGB" or (image.format == "AVIF" and getattr(image, "is_animated", False)):
        return None
    with suppress(Exception):  # Good pixels outlive a damaged thumbnail or EXIF. A damaged tile will fail again.
        if not _was_edited(image) and (thumbnail := _borne_out(primary)) is not None:
            return _turned(thumbnail, primary.item) if image.format == "HEIF" else thumbnail  # AVIF's goes into EXIF.
    return None


def _was_edited(image: Image.Image) -> bool:
    """Whether EXIF says that the file was changed after the shot."""
    exif = image.getexif()
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    return bool(taken) and exif.get(ExifTags.Base.DateTime, taken) != taken


def _borne_out(primary: Primary) -> Array | None:
    if len(primary.tiles) < _FEWEST_TILES:
        return None
    if any(tile.kind == b"av01" and BLANK_SECTOR in bytes(tile.data) for tile in primary.tiles):
        return None  # In AV1 that may be sound, so the decoder has to say.
    if not (item := min(_fitting(primary), key=lambda each: each.size, default=None)):
        return None
    thumbnail = _pixels(item, primary)
    cells = list(_cells(primary, thumbnail))
    gray = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    if len(cells) < _FEWEST_TILES or not _has_shape(gray, primary.item.size):
        return None
    shown = []
    for cell in _telling(cells, gray):
        tile = np.ascontiguousarray(_pixels(cell.tile, primary)[cell.in_tile])
        if _gap(thumbnail[cell.in_thumbnail], tile) > 1:
            return None
        shown.append((cell, tile))
    strength = _missing_sharpness(gray, shown)
    thumbnail = cv2.addWeighted(thumbnail, 1 + strength, _smooth(thumbnail), -strength, 0)
    is_soft = (sharpness(fit_within(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY), SIDE)) or 1) < _SOFT
    return None if is_soft else thumbnail


def _turned(pixels: Array, item: Item) -> Array:
    for kind, content in _turns(item):
        pixels = _TURNS[kind][content[0] % len(_TURNS[kind])].apply(pixels)
    return pixels


def _fitting(primary: Primary) -> Iterator[Item]:
    """The thumbnails that are large enough, and that the file turns and colours as it does the picture."""
    colours = _colour_spaces(primary.item) or _colour_spaces(primary.tiles[0])
    for item in primary.thumbnails:
        is_large = min(item.size) >= _SHORTEST and 2 * item.size[0] <= primary.item.size[0]
        is_alike = _turns(item) == _turns(primary.item) and _colour_spaces(item) <= colours
        if is_large and is_alike and not primary.item.having(b"clap", b"iscl"):
            yield item


def _turns(item: Item) -> list[tuple[bytes, bytes]]:
    return [each for each in item.having(*_TURNS) if each != (b"irot", b"\0")]


def _colour_spaces(item: Item) -> set[bytes]:
    """Its ICC profile, and the numbers of its primaries and transfer curve."""
    return {content[:8] if content.startswith(b"nclx") else content for _, content in item.having(b"colr")}


def _pixels(item: Item, primary: Primary) -> Array:
    """As stored, before any turn. An item that does not say how its colours are coded has them as the grid does."""
    coding = item.having(b"colr") or primary.item.having(b"colr")
    properties = (*item.having(b"hvcC", b"av1C", b"ispe", b"pixi"), *coding, *item.having(b"clap"))
    file = io.BytesIO(file_of(replace(item, properties=properties)))
    # Pillow would copy a HEIC's pixels twice, which adds a tenth to a tile's time.
    pixels = np.asarray(pillow_heif.open_heif(file) if item.kind == b"hvc1" else Image.open(file, formats=["AVIF"]))
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _has_shape(gray: Array, size: tuple[int, int]) -> bool:
    """Whether it has the picture's shape, but for rounding to even sides."""
    return bool(abs(gray.shape[1] * size[1] - gray.shape[0] * size[0]) < 2 * max(size))


def _cells(primary: Primary, thumbnail: Array) -> Iterator[_Cell]:
    (width, height), (tile_width, tile_height) = primary.item.size, primary.tiles[0].size
    rows = list(_spans(height, tile_height, len(thumbnail), count=primary.item.data[2] + 1))
    columns = list(_spans(width, tile_width, thumbnail.shape[1], count=primary.item.data[3] + 1))
    places = [(row, column) for row in rows for column in columns]
    for tile, (row, column) in zip(primary.tiles, places, strict=True):
        if row and column:
            yield _Cell(tile=tile, in_thumbnail=(row[0], column[0]), in_tile=(row[1], column[1]))


def _spans(length: int, tile: int, small: int, *, count: int) -> Iterator[tuple[slice, slice] | None]:
    """Along one axis, each tile's range in the thumbnail and in itself."""
    for start in range(0, count * tile, tile):
        first, end = -(-start * small // length), min(start + tile, length) * small // length
        within = slice(first * length // small - start, end * length // small - start)
        yield (slice(first, end), within) if end - first >= _NARROWEST else None


def _telling(cells: list[_Cell], gray: Array) -> list[_Cell]:
    """The cells to check: one that is rich in detail, and any whose size in bytes does not suit its detail.

    Painting over a tile or blurring it leaves few bytes, and drawing on a plain one adds many. Of the rich cells,
    which show a shift, the one with fewest bytes for its detail is the likeliest to differ and the quickest to decode.
    """
    edges = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    detail = np.log([cv2.mean(edges[cell.in_thumbnail])[0] + _GRAIN for cell in cells])
    areas = np.array([edges[cell.in_thumbnail].size for cell in cells])
    excess = np.log([cell.tile.length for cell in cells] / areas) - detail
    order = np.argsort(excess, kind="stable")
    seen = detail + np.log(areas)
    rich = order[seen[order] >= np.quantile(seen, 0.75)][0]
    excess -= np.median(excess)
    odd = (excess < -np.log(_FEWER)) | (excess > np.log(_MORE))
    odd[rich] = True
    return [cells[index] for index in order[odd[order]]]


def _gap(part: Array, tile: Array) -> float:
    """How far a part of the thumbnail is from its tile, overall, in its worst spot or by noise. Up to 1 is usual."""
    true = resize(tile, part.shape[1], part.shape[0])
    difference = part.astype(np.float32) - true
    edges = cv2.morphologyEx(true, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).astype(np.float32)
    overall = abs(difference.mean(axis=(0, 1))) / (_MEAN_GAP + _MEAN_SHARE * edges.mean())
    grain = cv2.absdiff(cv2.resize(tile, part.shape[1::-1], interpolation=cv2.INTER_NEAREST), true)
    allowed = _SPOT_GAP + cv2.blur(_SPOT_SHARE * edges + _GRAIN_SHARE * grain.astype(np.float32), _SPOT)
    spots = abs(cv2.blur(difference, _SPOT)) / allowed
    noise = difference.std(axis=(0, 1)).mean() / (_NOISE_GAP + _NOISE_SHARE * true.std(axis=(0, 1)).mean())
    return float(max(overall.max(), spots[1:-1, 1:-1].max(), noise))


def _missing_sharpness(gray: Array, shown: list[tuple[_Cell, Array]]) -> float:
    """The strength of the unsharp mask that gives the thumbnail the tiles' fine detail, at the features' size.

    An iPhone's thumbnail is softer than its picture. libheif's skips pixels, and so is harsher.
    """
    levels, scale = gray.astype(np.float32), SIDE / max(gray.shape)
    fine = levels - _smooth(levels)
    given, added, wanted = [], [], []
    for cell, tile in shown:
        height, width = (max(round(scale * side), 2) for side in gray[cell.in_thumbnail].shape)
        given.append(_steps(levels[cell.in_thumbnail], width, height))
        added.append(_steps(fine[cell.in_thumbnail], width, height))
        wanted.append(_steps(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), width, height))
    own, gain, true = map(np.concatenate, (given, added, wanted))
    strengths = np.linspace(*_STRENGTHS, 41)
    energies = own @ own + 2 * strengths * (own @ gain) + strengths**2 * (gain @ gain)
    return float(strengths[abs(energies - true @ true).argmin()])


def _steps(gray: Array, width: int, height: int) -> Array:
    """The differences between neighbouring pixels at this size."""
    small = resize(gray, width, height).astype(np.float32)
    return np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])


def _smooth(image: Array) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (3, 3), 0))
