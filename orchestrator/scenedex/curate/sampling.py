"""`sample`: the unlabelled images that are most worth labelling."""

from dataclasses import replace

import numpy as np

from scenedex.curate.selection import check_names
from scenedex.dispatch.loop import Dispatcher
from scenedex.dispatch.scratch import scratch
from scenedex.model.fit import ensure_index
from scenedex.model.predict import best_guesses
from scenedex.query.listing import ImageInfo, infos
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import UsageError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.sampling import balanced_sample
from scenedex_workers.tasks import messages

_CANDIDATES = 8000  # Unlabelled contents that one run chooses among. A worker holds 4 bytes for each pair: 256 MB.
_LABELLED = 50_000  # Labelled contents that they are compared with. Beyond, the largest classes are sampled.
_FLAWS = ("blank", "blurry", "dark", "bright", "tiny")  # The stored issues that put an image last.


def sample(workspace: Workspace, filter: Filter, count: int) -> list[ImageInfo]:
    """The best first. There are fewer than `count` only if the others are labelled, or copies."""
    catalog = workspace.log().catalog
    check_names(catalog, filter)
    available = len(_unlabelled(catalog, filter))
    if min(count, available) > _CANDIDATES:
        raise UsageError(f"a sample has at most {_CANDIDATES:,} images; label those, and ask again")
    images = []
    if available:
        ensure_index(workspace)
        with workspace.dispatcher() as dispatcher:
            images = workspace.read(lambda log: _sample(log, dispatcher, filter, count))
    if len(images) < count:
        workspace.watcher.tell(f"found {len(images):,} of {count:,}: labelled images and copies are left out")
    return images


def _sample(log: Log, dispatcher: Dispatcher, filter: Filter, count: int) -> list[ImageInfo]:
    catalog, objects = log.catalog, log.objects
    candidates, labelled = _unlabelled(catalog, filter), _one_for_each_content(catalog, catalog.labelled())
    # Each round of labelling looks at another part of a large collection.
    candidates = np.random.default_rng(len(labelled)).permutation(candidates)[:_CANDIDATES]
    if not len(candidates):
        return []
    positions = np.append(candidates, labelled[balanced_sample(catalog.labels_at(labelled), _LABELLED)])
    positions = positions[catalog.attribute("hash", positions).argsort()]
    table = {name: catalog.attribute(name, positions) for name in ("hash", "shard", "slot")}
    table["label"] = catalog.labels_at(positions)
    table["flawed"] = np.any([Filter(issue=flaw).mask(catalog)[positions] for flaw in _FLAWS], axis=0)
    if (doubts := _doubts(log, dispatcher, catalog, positions)) is not None:
        table["doubt"] = doubts
    with scratch(objects, objects.write("tmp", table)) as contents:
        request = messages.Sample(objects.address, list(catalog.segments), contents, min(count, len(candidates)))
        [rows] = dispatcher.gather("Choosing", [request])
    return infos(catalog, positions[rows])


def _unlabelled(catalog: Catalog, filter: Filter) -> Array:
    """An image for each content that passes, and that no labelled file has."""
    positions = replace(filter, unlabelled=True).positions(catalog)
    return _one_for_each_content(catalog, positions[~catalog.holds(catalog.labelled())[catalog.contents_of(positions)]])


def _one_for_each_content(catalog: Catalog, positions: Array) -> Array:
    """In order of hash, and only images with a thumbnail."""
    return catalog.one_for_each_content(catalog.having(positions, [shards.THUMBNAIL]))


def _doubts(log: Log, dispatcher: Dispatcher, catalog: Catalog, positions: Array) -> Array | None:
    """One less the classifier's confidence, for those of these images that are unlabelled. None without one."""
    record = catalog.classifier
    if not (record and record.key and (recipe := Recipe.of(record.recipe)).is_stored_as(record.recipe)):
        return None
    places = catalog.places(positions)
    usable = catalog.has_families(places["shard"], recipe.descriptor_families)
    asked = np.flatnonzero(usable & (catalog.labels_at(positions) == 0))
    asked = asked[shards.by_shard(places[asked])]
    doubts = np.zeros(len(positions), np.float32)
    doubts[asked] = [1 - guess.confidence for guess in best_guesses(log, catalog, dispatcher, positions[asked])]
    return doubts
