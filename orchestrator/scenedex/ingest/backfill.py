"""Choosing what a collection computes for each image, and adding blocks to the images that lack them."""

import os
from dataclasses import replace

from scenedex.dispatch.loop import Dispatcher
from scenedex.ingest.run import Ingest
from scenedex_storage.catalog.entry import Change, Entry
from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import ScenedexError
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.pretrained import DEFAULT_MODEL
from scenedex_workers.extract.recipe import Recipe, RecipeChange
from scenedex_workers.tasks.messages import Identify
from scenedex_workers.vision.corner_settings import CornerSettings


class LackingBlocksError(ScenedexError):
    """Some images cannot be read to compute the blocks that they lack."""


def adopt(log: Log, dispatcher: Dispatcher, change: RecipeChange) -> Recipe:
    """Commit the collection's recipe with this change, and return it."""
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


def complete(log: Log, dispatcher: Dispatcher) -> None:
    """Compute the recipe's families that some images lack. Until that is done, the old model keeps serving."""
    catalog = log.refresh()
    _add(log, dispatcher, Recipe.of(catalog.recipe), catalog.positions(), "run `scenedex fit`")


def add_paper_blocks(log: Log, dispatcher: Dispatcher) -> None:
    """Give the labelled images what `paper` needs, so that it can be evaluated in a collection of other features."""
    catalog = log.refresh()
    _add(log, dispatcher, Recipe("paper", Recipe.of(catalog.recipe).corners), catalog.labelled(), "evaluate again")


def _add(log: Log, dispatcher: Dispatcher, recipe: Recipe, positions: Array, then: str) -> None:
    catalog = log.catalog
    lacking = positions[~catalog.has_families(catalog.attribute("shard", positions), recipe.families, lost_too=True)]
    if not len(lacking):
        return
    with Ingest(log, dispatcher, recipe) as ingest:
        ingest.revisit(lacking)
    if (report := ingest.report()).failed:
        first = report.failures[0]
        raise LackingBlocksError(
            f"{report.failed} images cannot be read to add {recipe.features} features, "
            f"such as {first.path} ({first.cause}); "
            f"bring their files back or take them out with `scenedex remove PATH`, and {then}"
        )
