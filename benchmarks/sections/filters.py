"""At 100,000 images: filtered lists and searches, undo, and searches side by side."""

import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fixtures import copy_of, crops, fresh_queries
from measuring import command, report, seconds, times
from sections.large import store_of_crops
from threadpoolctl import threadpool_limits

from scenedex import Collection, Filter


def measure(given, scratch):
    store, source = copy_of(store_of_crops(given, scratch), scratch), crops(given)
    collection = Collection(store)
    images = collection.list()
    sides = np.array([min(image.width, image.height) for image in images])
    few = min((source / "0").iterdir(), key=lambda folder: abs(len(list(folder.iterdir())) - len(images) / 1000))
    filters = {
        "0.1%": {"min_side": int(np.quantile(sides, 0.999))},
        "one folder": {"under": str(few)},
        "10%": {"under": str(source / "0")},
        "90%": {"min_side": int(np.quantile(sides, 0.1)), "after": "2000-01-01"},
    }
    photos, ids = fresh_queries(given, 100), [image.id for image in images[:: len(images) // 200]]
    for name, conditions in filters.items():
        filter = Filter(**conditions)
        name = f"{name} ({collection.browse(filter=filter, limit=0).total:,} pass)"
        flags = [part for key, value in conditions.items() for part in (f"--{key.replace('_', '-')}", value)]
        for form in ("--json", "--paths"):
            runs = [command("list", *flags, form, "--store", store, options=()).seconds for _ in range(5)]
            report(f"list {form}, {name}, median of 5", statistics.median(runs), "s", most=0.7)
        with threadpool_limits(1):
            by_id = times(lambda id, filter=filter: collection.search(ids=id, filter=filter), ids)
            by_upload = times(lambda data, filter=filter: collection.search(data, filter=filter), photos)
        report(f"warm search by id, {name}", np.median(by_id), "ms", most=15)
        report(f"warm search by upload, {name}", np.median(by_upload), "ms", most=15)

    with threadpool_limits(1):
        for name, search, queries in (
            ("id", lambda id: collection.search(ids=id), ids),
            ("upload", collection.search, photos),
        ):
            ratios = [_in_threads(1, search, queries) / _in_threads(2, search, queries) for _ in range(5)]
            report(f"two threads beside one, by {name}, median of 5", statistics.median(ratios), "x", least=1.6)

    collection.label([image.id for image in images[::2]], "mine", fit=False)
    undo = command("undo", "--store", store)
    report(f"undo of {undo.answer['images']:,} labels, from the shell", undo.seconds, "s", most=2)


def _in_threads(count, call, inputs):
    with ThreadPoolExecutor(count) as threads:
        return seconds(lambda: list(threads.map(call, inputs)))
