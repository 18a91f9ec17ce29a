"""Two workers beside one, archives beside their folder, and the store's size."""

import shutil
from functools import partial

from fixtures import files
from measuring import report
from sections.peers import best, timed_ingest

from scenedex import Collection


def measure(given, scratch):
    ingest, count = partial(timed_ingest, scratch), len(files(given.corel))
    one, two = best(lambda: ingest(given.corel), lambda: ingest(given.corel, 2))
    report("two workers beside one", one / two, "x", least=1.8)
    one, two = best(lambda: ingest(given.corel, fit=False), lambda: ingest(given.corel, 2, fit=False))
    report("two workers beside one, without the fit", one / two, "x", least=1.8)
    for form in ("zip", "tar", "gztar"):
        archive = shutil.make_archive(scratch / "all", form, given.corel)
        folder, packed = best(lambda: ingest(given.corel, 2), lambda archive=archive: ingest(archive, 2))
        report(f"{form}: speed beside the folder", folder / packed, "x", least=0.8)
    Collection(scratch / "size").ingest(given.corel, labels="folders")
    report(
        "stored for each image",
        sum(file.stat().st_size for file in files(scratch / "size")) / count / 1000,
        "KB",
        most=35,
    )
