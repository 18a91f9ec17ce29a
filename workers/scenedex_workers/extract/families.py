"""The block families: what is computed from a picture and stored in shards.

A family's name holds its extractor's version and settings, so blocks that were computed
differently are never compared. A column is named `family/block`. Each extractor imports its
own code, so that an orchestrator can read this table without loading any.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.shards import KEYPOINTS, THUMBNAIL
from scenedex_workers.arrays import Array, Blocks

if TYPE_CHECKING:
    from scenedex_workers.extract.recipe import Recipe
    from scenedex_workers.extract.views import Views

SETS = ("paper", "rich", "deep")


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str  # With its version, which must rise whenever the blocks would differ.
    settings: Callable[[Recipe], str] | None = None
    stored_by: tuple[str, ...] = SETS
    describes: tuple[str, ...] = ()  # The feature sets whose descriptor it is part of.
    indexed: bool = False  # Segments need it, whatever the feature set.
    optional: bool = False  # It is computed with the others, and no file is read again for it alone.
    prepare: Callable[[Recipe], object] = lambda _: None  # Runs before any picture, so that its errors blame none.
    compute: Callable[[Views, Recipe], Blocks]
    join: Callable[[list[Array], Recipe], Any] = lambda rows, _: np.stack(rows)  # Pictures' blocks to a column.

    def name_in(self, recipe: Recipe) -> str:
        return f"{self.name},{self.settings(recipe)}" if self.settings else self.name


def _thumbnail(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.media.thumbnails import encode

    return {"jpeg": np.frombuffer(encode(views.small), np.uint8)}


def _corner_settings(recipe: Recipe) -> str:
    if isinstance(corners := recipe.corners, str):
        return corners
    return f"{corners.working_size},{corners.spatial:g},{corners.colour:g},{corners.min_region}"


def _corners(views: Views, recipe: Recipe) -> Blocks:
    from scenedex_workers.vision.corners import corners, quick_corners
    from scenedex_workers.vision.resizing import SIDE

    if isinstance(recipe.corners, str):
        return {"points": quick_corners(views.small)}
    return {"points": corners(views.small if recipe.corners.working_size == SIDE else views.detailed, recipe.corners)}


def _keypoints(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.vision.keypoints import keypoints

    return vars(keypoints(views.small_gray))


def _patterns(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.vision.descriptor import patterns
    from scenedex_workers.vision.packing import pack_counts

    blocks = patterns(views.gray)
    return blocks | {"counts": pack_counts(blocks["counts"])}


def _gist(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.vision.gist import gist

    return {"gist": gist(views.gray).astype(np.float16)}


def _gradients(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.vision.gradients import gradient_grid
    from scenedex_workers.vision.packing import pack_energy

    return {"grid": pack_energy(gradient_grid(views.gray))}


def _colour(views: Views, _: Recipe) -> Blocks:
    from scenedex_workers.vision.colour import colour_histograms
    from scenedex_workers.vision.packing import pack_counts

    return {"colours": pack_counts(colour_histograms(views.small))}


def _embedder(recipe: Recipe) -> Any:
    from scenedex_workers.extract.deep.network import load

    assert recipe.network
    return load(recipe.network)


def _ragged(rows: list[Array], _: Recipe) -> Ragged:
    return Ragged.of(rows)


FAMILIES = {
    "thumbnail": Family(name=THUMBNAIL, compute=_thumbnail, join=_ragged),
    "corners": Family(name="corners@1", settings=_corner_settings, indexed=True, compute=_corners, join=_ragged),
    "keypoints": Family(name=KEYPOINTS, optional=True, compute=_keypoints, join=_ragged),
    "patterns": Family(name="patterns@1", describes=("paper", "rich"), compute=_patterns),
    "gist": Family(name="gist@1", stored_by=("paper",), describes=("paper",), compute=_gist),
    "gradients": Family(name="gradients@1", stored_by=("rich", "deep"), describes=("rich",), compute=_gradients),
    "colour": Family(name="colour@1", stored_by=("rich", "deep"), describes=("rich",), compute=_colour),
    "embedding": Family(
        name="embedding@1",
        settings=lambda recipe: recipe.network.variant if recipe.network else "",
        stored_by=("deep",),
        describes=("deep",),
        prepare=_embedder,
        compute=lambda views, recipe: {"embedding": _embedder(recipe).crop(views.detailed)},
        join=lambda crops, recipe: _embedder(recipe).embed(crops),  # The model runs on whole batches.
    ),
}


def by_block(table: dict[str, Any]) -> dict[str, Any]:
    """A table's columns without their families' names."""
    return {name.rpartition("/")[2]: column for name, column in table.items()}
