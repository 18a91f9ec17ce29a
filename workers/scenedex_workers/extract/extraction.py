"""From decoded pictures to the stored form of each block family. Ingest and queries both come through here."""

from collections.abc import Collection
from typing import Any

import cv2
import numpy as np
import simplejpeg

from scenedex_storage.errors import UnreadableImageError
from scenedex_storage.format.columns import Ragged, Table
from scenedex_storage.format.shards import THUMBNAIL, THUMBNAIL_COLUMN
from scenedex_workers.arrays import Array
from scenedex_workers.extract.families import COLOUR, GIST, GRADIENTS, PATTERNS, Recipe
from scenedex_workers.media.decoding import decode_named
from scenedex_workers.vision import packing
from scenedex_workers.vision.colour import colour_histograms
from scenedex_workers.vision.corners import corners
from scenedex_workers.vision.descriptor import patterns
from scenedex_workers.vision.gist import gist
from scenedex_workers.vision.gradients import gradient_grid
from scenedex_workers.vision.resizing import SIDE, fit_within, square

_THUMBNAIL_BYTES = 10_500
_THUMBNAIL_QUALITIES = (60, 40, 25, 12)


class Extraction:
    """Collects the given families of a recipe, picture by picture."""

    def __init__(self, recipe: Recipe, families: Collection[str]) -> None:
        self._recipe, self._families = recipe, set(families)
        self._rows: list[dict[str, Array]] = []
        self._network: Any = None
        self._crops: list[Array] = []
        if recipe.network and recipe.descriptor_families[0] in families:
            from scenedex_workers.extract.deep.network import load

            self._network = load(recipe.network)

    def add(self, rgb: Array) -> None:
        """Add a picture. If this raises, the extraction is as it was."""
        blocks = _blocks(rgb, self._recipe, self._families)
        if self._network:
            self._crops.append(self._network.crop(rgb))
        self._rows.append(blocks)

    def add_file(self, data: bytes, name: str) -> None:
        """Decode and add a query. Any error names the file."""
        rgb = decode_named(data, name).rgb
        try:
            self.add(rgb)
        except Exception as error:
            raise UnreadableImageError(f"{name}: {feature_fault(error)}") from error

    def table(self) -> Table:
        ragged = (THUMBNAIL_COLUMN, f"{self._recipe.corner_family}/points")
        table = {
            name: (Ragged.of if name in ragged else np.stack)([row[name] for row in self._rows])
            for name in self._rows[0]
        }
        if self._network:
            table[f"{self._recipe.descriptor_families[0]}/embedding"] = self._network.embed(self._crops)
        return table


def feature_fault(error: Exception) -> str:
    """The cause to give for an image on which the feature code raised."""
    return f"its features could not be computed ({type(error).__name__}: {' '.join(str(error).split())})"


def _blocks(rgb: Array, recipe: Recipe, families: set[str]) -> dict[str, Array]:
    blocks = {}
    gray = square(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    small = fit_within(rgb, SIDE) if families & {THUMBNAIL, COLOUR, recipe.corner_family} else rgb
    if THUMBNAIL in families:
        blocks[THUMBNAIL_COLUMN] = np.frombuffer(thumbnail(small), np.uint8)
    if recipe.corner_family in families:
        source = small if recipe.corners.working_size == SIDE else rgb
        blocks[f"{recipe.corner_family}/points"] = corners(source, recipe.corners)
    if PATTERNS in families:
        found = patterns(gray)
        found["counts"] = packing.pack_counts(found["counts"])
        blocks |= {f"{PATTERNS}/{name}": block for name, block in found.items()}
    if GIST in families:
        blocks[f"{GIST}/gist"] = gist(gray).astype(np.float16)
    if GRADIENTS in families:
        blocks[f"{GRADIENTS}/grid"] = packing.pack_energy(gradient_grid(gray))
    if COLOUR in families:
        blocks[f"{COLOUR}/colours"] = packing.pack_counts(colour_histograms(small))
    return blocks


def thumbnail(small: Array) -> bytes:
    """A JPEG of an image that is 256 pixels long, at the best quality that fits the budget."""
    for quality in _THUMBNAIL_QUALITIES:
        data: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(small), quality, colorsubsampling="420")
        if len(data) <= _THUMBNAIL_BYTES:
            break
    return data
