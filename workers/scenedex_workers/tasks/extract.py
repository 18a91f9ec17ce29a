"""The extract task: a batch of images to one shard."""

from collections.abc import Sequence

import numpy as np

from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.errors import (
    DamagedObjectError,
    MissingObjectError,
    ScenedexError,
    UnreadableImageError,
)
from scenedex_storage.format import columns, shards
from scenedex_storage.format.columns import Table
from scenedex_storage.format.objects import Objects
from scenedex_workers.extract.extraction import Extraction, feature_fault
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.measures import measure, measure_pixels
from scenedex_workers.extract.views import Views
from scenedex_workers.media.decoding import decode
from scenedex_workers.models import load_projection
from scenedex_workers.search import segments
from scenedex_workers.tasks.messages import Extract, Extracted, Shard
from scenedex_workers.tasks.running import reset_deadline, seconds_per_image


def extract(request: Extract, objects: Objects) -> Shard:
    if request.measure_only:
        return Shard(_describe(request, objects, {})[0], None, None)
    try:
        known = columns.concatenate(list(shards.stream(objects, request.reuse, None))) if request.reuse else {}
    except MissingObjectError, DamagedObjectError:
        known = {}
    images, table = _describe(request, objects, known)
    if known and table and (table[shards.HASH] != known[shards.HASH][_good(images)]).any():
        images, table = _describe(request, objects, {})  # A file has changed, so its old blocks are no use.
    if not table:
        return Shard(images, None, None)
    segment = None
    if request.projection:
        try:
            projection = load_projection(objects, request.projection)
        except MissingObjectError, DamagedObjectError:
            pass  # Whatever is left out here is projected when the ingest ends.
        else:
            needed = {name: table[name] for name in shards.of_families(table, request.recipe.indexed_families)}
            part = segments.merged([segments.project(projection, by_block(needed))])
            segment = objects.write("segments", part, rows=len(part["hash"]))
    return Shard(images, shards.write(objects, table), segment)


def _describe(request: Extract, objects: Objects, known: Table) -> tuple[list[Extracted], Table]:
    wanted = set() if request.measure_only else set(request.recipe.computed_families) - set(shards.families_of(known))
    extraction = Extraction(request.recipe, wanted)
    staged = objects.open(request.staged).column("files") if request.staged else None
    images, blind = [], False
    for item in request.items:
        # A transfer has the connection's own time limits, and on a slow link may take longer than a decoder may.
        reset_deadline(
            request.seconds if item.staged is not None or item.path.startswith("s3://") else seconds_per_image()
        )
        data = None
        if staged is not None and item.staged is not None:
            data = staged.row(item.staged).tobytes()
        elif not (blind and item.path.startswith("s3://")):
            try:
                data = item.read()
            except ScenedexError:
                blind = True  # Each further try would wait for the same server, or be refused by it.
        if data is None:
            images.append(Extracted(unseen=True))
            continue
        reset_deadline(seconds_per_image())
        try:
            picture = decode(data)
            measures = measure(picture)
            reset_deadline(request.seconds)  # The first image also compiles the kernels.
            views = Views(picture.rgb, picture.in_detail)
            measures |= measure_pixels(views)
            extraction.add(picture.rgb, views)
            images.append(Extracted(*content_hash(data), picture.width, picture.height, measures))
        except UnreadableImageError as error:
            if len(data) == item.size:
                images.append(Extracted(cause=str(error)))
            else:  # These are not the bytes that were listed, which may be sound.
                cause = f"{error} ({len(data):,} bytes were read, and {item.size:,} listed)"
                images.append(Extracted(cause=cause, retry=True))
        except MemoryError:
            images.append(Extracted(cause="there was not enough memory to decode it", retry=True))
        except Exception as error:  # A fault of ours, so a later release may succeed.
            images.append(Extracted(cause=feature_fault(error), retry=True))
    reset_deadline(request.seconds)
    good = _good(images)
    if not len(good):
        return images, {}
    hashes = np.array([images[index].hash for index in good], np.uint64)
    return images, columns.take(known, good) | extraction.table() | {shards.HASH: hashes}


def _good(images: Sequence[Extracted]) -> columns.Array:
    return np.flatnonzero([not image.cause and not image.unseen for image in images])
