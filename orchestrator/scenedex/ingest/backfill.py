"""Choosing what a collection computes for each image, and adding blocks to the images that lack them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scenedex.dispatch.loop import Dispatcher
from scenedex.ingest.run import Ingest
from scenedex.ingest.sources.presence import Presence
from scenedex_storage.catalog.edits import count_images
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.pretrained import DEFAULT_MODEL
from scenedex_workers.extract.recipe import Recipe, RecipeChange
from scenedex_workers.tasks.messages import Identify
from scenedex_workers.vision.corner_settings import CornerSettings


class LackingBlocksError(ScenedexError):
    """Some images cannot be read to compute the blocks that they lack."""


@contextmanager
def adopting(log: Log, dispatcher: Dispatcher, change: RecipeChange) -> Iterator[Recipe]:
    """The collection's recipe with this change. The old one returns if some images cannot be read for the new."""
    old, recipe = log.catalog.recipe, _adopt(log, dispatcher, change)
    try:
        yield recipe
    except LackingBlocksError:
        if old and set(recipe.families) - set(Recipe.of(old).families):
            log.commit(lambda catalog: Entry(Change(recipe=old)) if Recipe.of(catalog.recipe) == recipe else None)
        raise


def complete(log: Log, dispatcher: Dispatcher) -> None:
    """Compute the recipe's families that some images lack. Until that is done, the old model keeps serving."""
    catalog = log.refresh()
    recipe = Recipe.of(catalog.recipe)
    _add(log, dispatcher, recipe, _lacking(catalog, catalog.positions(), recipe))


def add_paper_blocks(log: Log, dispatcher: Dispatcher) -> None:
    """Give one file of each labelled picture what `paper` needs, so that it can be evaluated in any collection.

    Only files that are as they were ingested are read, so nothing else about an image changes.
    """
    catalog, presence = log.refresh(), Presence(links_too=True)
    recipe = Recipe("paper", Recipe.of(catalog.recipe).corners)
    lacking = _lacking(catalog, catalog.labelled(), recipe)
    hashes = np.unique(catalog.attribute("hash", lacking))
    hashes = hashes[catalog.one_with_content(hashes, recipe.families) < 0]
    files = catalog.with_content(hashes)[1]
    known = zip(catalog.paths(files), catalog.records(files, "size", "stamp", "hash").tolist(), strict=True)
    present = files.compress([presence.holds(path, *record) for path, record in known])
    if len(away := files[~np.isin(catalog.attribute("hash", files), catalog.attribute("hash", present))]):
        raise LackingBlocksError(
            f"the paper's features need GIST, and {count_images(len(away))} cannot be read for it, such as "
            f"{catalog.path(away[0])}; bring back what is missing, or ingest what has changed or moved with --prune"
        )
    if len(present):
        dispatcher.watcher.tell(f"storing GIST for {count_images(len(hashes))}, which the paper's features need")
        _add(log, dispatcher, recipe, catalog.one_for_each_content(present))


def _lacking(catalog: Catalog, positions: Array, recipe: Recipe) -> Array:
    has = catalog.has_families(catalog.attribute("shard", positions), recipe.families, lost_too=True)
    return positions.compress(~has)


def _add(log: Log, dispatcher: Dispatcher, recipe: Recipe, positions: Array) -> None:
    if not len(positions):
        return
    with Ingest(log, dispatcher, recipe) as ingest:
        ingest.revisit(positions)
    if (report := ingest.report()).failed:
        first = report.failures[0]
        raise LackingBlocksError(
            f"{count_images(report.failed)} cannot be read to add the features or corners that they lack, "
            f"such as {first.path} ({first.cause}); "
            "bring their files back or take them out with `scenedex remove PATH`, and run the command again"
        )


def _adopt(log: Log, dispatcher: Dispatcher, change: RecipeChange) -> Recipe:
    old, model = Recipe.of(log.catalog.recipe), change.model
    recipe = Recipe(change.features or ("deep" if model else old.features), change.corners or old.corners)
    if recipe.features == "paper" and not (change.corners or len(log.catalog.files)):
        recipe = replace(recipe, corners=CornerSettings())
    if recipe.features == "deep":
        network = old.network
        if model or not network:
            name = os.path.realpath(model) if model and os.path.isdir(model) else model or DEFAULT_MODEL
            [found] = dispatcher.gather("Fetching the model", [Identify(log.objects.address, name)])
            network = found.after(network)
        recipe = replace(recipe, network=network)
    log.commit(
        lambda catalog: (
            None if catalog.recipe and recipe.is_stored_as(catalog.recipe) else Entry(Change(recipe=recipe.stored()))
        )
    )
    return recipe
