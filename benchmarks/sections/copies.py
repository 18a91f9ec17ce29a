"""The cost of described corners, `duplicates` and `search --method copies`, on 100,000 overlapping crops."""

import numpy as np
from edits import PARTIAL_EDITS, WHOLE_EDITS
from fixtures import copy_of, crops, files
from measuring import command, one_core, report, times
from PIL import Image
from threadpoolctl import threadpool_limits

from scenedex import Collection
from scenedex_storage.format.shards import KEYPOINTS
from scenedex_workers.duplicates.records import CORNER_INDEX
from scenedex_workers.extract.views import Views
from scenedex_workers.media.decoding import decode
from scenedex_workers.vision.keypoints import keypoints


def measure(given, scratch):
    store = scratch / "store"
    ingest = command("ingest", crops(given), "--labels", "folders", "--store", store)
    report("ingest with its fit", ingest.seconds, "s")
    _family(given, Collection(store))
    _search(given, Collection(store))
    alone = command("duplicates", "--workers", 1, "--store", copy_of(store, scratch))
    first, second = (command("duplicates", "--workers", 2, "--store", store) for _ in range(2))
    members = sum(len(group["images"]) for group in first.answer)
    report(f"duplicates: {len(first.answer):,} groups of {members:,} images", first.seconds, "s")
    report("beside the ingest with its fit", first.seconds / ingest.seconds, "x", most=0.5)
    report("its peak memory", first.peak, "GB", most=2)
    report(f"a second run, of {second.seconds:.1f} s, beside the first", second.seconds / first.seconds, "x", most=0.1)
    report("two workers beside one", alone.seconds / first.seconds, "x", least=1.7)


def _family(given, collection):
    views = [Views(decode(file.read_bytes()).rgb) for file in files(given.corel)[::5] + files(given.scenes)[::20]]
    assert all(each.small is not None for each in views)  # The thumbnail pays for this size.
    with one_core(), threadpool_limits(1):
        report(
            "described corners, for each image",
            times(lambda each: keypoints(each.small_gray), views).mean(),
            "ms",
            most=1,
        )
    log = collection._workspace.log()
    catalog, stored = log.catalog, sum(ref.size for ref in log.catalog.derived(CORNER_INDEX))
    for key in (key for key in catalog.objects if key.startswith("shards/")):
        stored += sum(
            column.length for name, column in log.objects.open(key)._header.columns.items() if KEYPOINTS in name
        )
    report("stored for each image, with the index", stored / len(catalog.positions()) / 1000, "KB", most=5)


def _search(given, collection):
    edits, random = list((WHOLE_EDITS | PARTIAL_EDITS).values()), np.random.default_rng(0)
    photos = [Image.open(file).convert("RGB") for file in files(given.corel)[::8]]
    queries = [edits[number % len(edits)](photo, random) for number, photo in enumerate(photos)]
    taken = times(lambda query: collection.search(query, method="copies"), queries)
    report("warm search for copies, median", np.median(taken), "ms", most=60)
    report("the same, 95th percentile", np.percentile(taken, 95), "ms", most=60)
