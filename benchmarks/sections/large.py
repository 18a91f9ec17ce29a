"""100,000 real crops: ingest, training, a rerun, cold starts and every interface."""

import statistics

from fixtures import crops, files
from measuring import command, report
from sections.interfaces import compare

from scenedex import Collection


def store_of_crops(given, scratch):
    store, source = given.work / "crops-store", crops(given)
    if store.exists():
        return store
    small, large = (
        command("ingest", folder, "--labels", "folders", "--no-fit", "--store", place)
        for folder, place in ((source / "0", scratch / "tenth"), (source, store))
    )
    each = [1000 * ran.seconds / ran.answer["added"] for ran in (small, large)]
    report("extraction of 100,000 crops", 1000 / each[1], "images/s")
    report("time for each image, beside that at 10,000", each[1] / each[0], "x", most=1.2)
    report(f"a worker's memory, beside {small.child:.2f} GB at 10,000", large.child / small.child, "x", most=1.2)
    fit = command("fit", "--store", store)
    report(f"fit, with training on {fit.answer['labelled']:,} images", fit.seconds, "s", most=300)
    report("its peak memory", fit.peak, "GB", most=4)
    return store


def measure(given, scratch):
    store, source = store_of_crops(given, scratch), crops(given)
    status = Collection(store).status()
    report("stored for each image", status.stored_bytes / status.images / 1000, "KB", most=35)
    report(
        "rerun over unchanged files",
        command("ingest", source, "--labels", "folders", "--store", store).seconds,
        "s",
        most=5,
    )
    report("--help", min(command("--help", options=()).seconds for _ in range(3)), "s", most=0.2)
    starts = [command("search", photo, "--store", store).seconds for photo in files(given.corel)[:5]]
    report("cold search, median of 5", statistics.median(starts), "s", most=1.5)
    compare(given, scratch, store, source, whole=False)
