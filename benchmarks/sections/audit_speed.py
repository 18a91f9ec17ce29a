"""What the measures add to an ingest, and an audit of 100,000 real crops."""

import time

from fixtures import copy_of, crops, files, store_of
from measuring import command, one_core, report
from threadpoolctl import threadpool_limits

from scenedex_workers.extract.measures import measure_pixels
from scenedex_workers.extract.views import Views
from scenedex_workers.media.decoding import decode


def measure(given, scratch):
    with one_core(), threadpool_limits(1):
        for folder in (given.scenes, given.corel, given.camera):
            report(f"the measures, for each image of {folder.name}", cost(files(folder)[:1000]), "ms", most=0.2)
    store = copy_of(store_of(given, crops(given)), scratch)
    report("duplicates among 100,000 crops", command("duplicates", "--store", store).seconds, "s")
    again = command("duplicates", "--store", store)
    report("the same from stored verdicts, which every audit repeats", again.seconds, "s")
    ran = command("audit", "--report", scratch / "audit.html", "--store", store)
    report("audit with its report, besides that", ran.seconds - again.seconds, "s", most=30)
    report("its peak memory, duplicates included", ran.peak, "GB", most=2)
    print(f"    {ran.answer['issues']}")
    report("listing the images of one issue", command("list", "--issue", "outlier", "--store", store).seconds, "s")


def cost(photos):
    """Milliseconds for each photo, once the views exist that the thumbnail and the described corners need."""
    taken = []
    for file in photos[:1] + photos:
        views = Views(decode(file.read_bytes()).rgb)
        assert views.small_gray.size
        started = time.thread_time()
        measure_pixels(views)
        taken.append(time.thread_time() - started)
    return 1000 * sum(taken[1:]) / len(photos)
