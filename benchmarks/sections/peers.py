"""Extraction and whole jobs beside cleanvision and pHash, on one core. Start-up is left out on both sides."""

import contextlib
import io
import secrets

import imagehash
import numpy as np
from cleanvision import Imagelab
from fixtures import camera_photos, files
from measuring import one_core, report, seconds
from PIL import Image

from scenedex import Collection


def timed_ingest(scratch, source, workers=1, **options):
    return seconds(Collection(scratch / secrets.token_hex(4), workers=workers).ingest, source, **options)


def best(*runs):
    """Three rounds alternate, and the quickest of each counts. The first also starts the pool."""
    return np.min([[run() for run in runs] for _ in range(3)], axis=0)


def cleanvision(folder):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return seconds(Imagelab(str(folder)).find_issues, n_jobs=1)


def small_photos(given, scratch):
    count = len(files(given.corel))
    with one_core():
        extraction, ingest, theirs = best(
            lambda: timed_ingest(scratch, given.corel, fit=False),
            lambda: timed_ingest(scratch, given.corel),
            lambda: cleanvision(given.corel),
        )
    report("extraction of the photo set, from files to the store", count / extraction, "images/s")
    report("speed beside cleanvision", theirs / extraction, "x", least=1.5)
    report("the same with the fit", count / ingest, "images/s")
    report("speed beside cleanvision", theirs / ingest, "x", least=0.8)


def large_photos(given, scratch):
    camera = camera_photos(given)
    count = len(files(camera))

    def everything():
        collection = Collection(scratch / secrets.token_hex(4), workers=1)
        return seconds(collection.ingest, camera) + seconds(collection.audit) + seconds(collection.duplicates)

    with one_core():
        ingest, whole, hashing = best(
            lambda: timed_ingest(scratch, camera),
            everything,
            lambda: seconds(lambda: [imagehash.phash(Image.open(file)) for file in files(camera)]),
        )
        theirs = cleanvision(camera)
    report("ingest of camera JPEGs, with the fit", count / ingest, "images/s")
    report("speed beside pHash", hashing / ingest, "x", least=1.6)
    report("the same with audit and duplicates", count / whole, "images/s")
    report("speed beside cleanvision", theirs / whole, "x", least=10)


def measure(given, scratch):
    small_photos(given, scratch)
    large_photos(given, scratch)
