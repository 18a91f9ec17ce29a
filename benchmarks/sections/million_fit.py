"""`fit` and `duplicates` on 1,000,000 rows derived from real features.

A row's blocks are the mean of three real crops'. It has the first one's thumbnail, its corners
shifted, and its described corners with random bits flipped. One row in a hundred is left unmixed, and has nine copies.

The rows' files do not exist. `duplicates` proposes pairs and judges them by their thumbnails, and then finds
every file missing. So it chooses no keeper, compares nothing with one, and returns no group.
"""

import numpy as np
from measuring import command, report
from sections.large import store_of_crops

from scenedex import Collection
from scenedex_storage.catalog.entry import Change, Entry, columns_of, image_ids
from scenedex_storage.format import columns, shards
from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.shards import shard_number
from scenedex_workers.vision.corner_settings import FRAME

COPIES = 10


def measure(given, scratch):
    store = given.work / "million-fit-store"
    if not store.exists():
        _derive(Collection(store_of_crops(given, scratch))._workspace.log(), store)
    collection = Collection(store)
    for name in ["duplicates"] if collection.status().model else ["fit", "duplicates"]:
        ran = command(name, "--store", store)
        work = "duplicates without grouping" if name == "duplicates" else name
        report(f"{work}, {collection.status().images:,} images", ran.seconds, "s", most=600)
        report("its peak memory", ran.peak, "GB", most=4)
    report("status", command("status", "--store", store).seconds, "s", most=2)


def _derive(real, store):
    Collection(store).create()
    log, generator = Collection(store)._workspace.log(), np.random.default_rng(0)
    log.commit(lambda _: Entry(Change(recipe=real.catalog.recipe)))
    real_rows = real.catalog.rows_at(real.catalog.positions())
    order = generator.permutation(np.unique(real_rows["shard"]))
    for some in np.array_split(order, len(order) // 16):
        rows = real_rows[np.isin(real_rows["shard"], some)]
        table = shards.read(real.objects, rows, None)
        for part in np.array_split(np.tile(np.arange(len(rows)), COPIES), len(rows) * COPIES // 256):
            mixed = columns.take(table, part)
            second, third = np.where(part % 100, generator.integers(len(rows), size=(2, len(part))), part)
            for name, column in mixed.items():
                if name.endswith("/points"):
                    moved = (
                        column.values
                        + generator.integers(0, FRAME, (len(part), 2)).repeat(np.diff(column.bounds), axis=0)
                    ) % FRAME
                    mixed[name] = Ragged(moved.astype(np.uint16), column.bounds)
                elif name.endswith("/codes") and name.startswith(shards.KEYPOINTS):
                    masks = np.where(part % 100, generator.integers(0, 2**64, len(part), np.uint64), np.uint64(0))
                    mixed[name] = Ragged(column.values ^ masks.repeat(np.diff(column.bounds)), column.bounds)
                elif not isinstance(column, Ragged):
                    blend = (column.astype(np.float32) + table[name][second] + table[name][third]) / 3
                    mixed[name] = (
                        (blend + 0.5 * (column.dtype.kind == "u")).astype(column.dtype) if name != "hash" else column
                    )
            new = rows[part]
            new["hash"] = mixed["hash"] = generator.integers(0, 2**64, len(part), np.uint64)
            paths = [f"/derived/{content % 1000:03}/{content:016x}.jpg" for content in new["hash"].tolist()]
            ref = shards.write(log.objects, mixed)
            new["id"], new["shard"], new["slot"], new["given"] = (
                image_ids(paths),
                shard_number(ref.key),
                np.arange(len(part)),
                0,
            )
            log.commit(lambda _, ref=ref, new=new, paths=paths: Entry(Change((ref,)), columns_of(new, paths)))
    log.checkpoint()
