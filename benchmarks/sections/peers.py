"""Whole ingests, fit included, beside cleanvision and pHash. Start-up is left out on both sides."""

import contextlib
import io
import secrets
from functools import partial

import imagehash
import numpy as np
from cleanvision import Imagelab
from fixtures import files
from measuring import one_core, report, seconds
from PIL import Image

from scenedex import Collection


def timed_ingest(scratch, source, workers=1, **options):
    return seconds(Collection(scratch / secrets.token_hex(4), workers=workers).ingest, source, **options)


def best(*runs):
    """Three rounds alternate, and the quickest of each counts. The first also starts the pool."""
    return np.min([[run() for run in runs] for _ in range(3)], axis=0)


def measure(given, scratch):
    ingest = partial(timed_ingest, scratch)

    def cleanvision():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return seconds(Imagelab(str(given.corel)).find_issues, n_jobs=1)

    count, camera = len(files(given.corel)), scratch / "camera"
    camera.mkdir()
    large = [file for file in files(given.camera) if file.stat().st_size > 2**20]
    for number in range(120):
        (camera / f"{number}.jpg").write_bytes(large[number % len(large)].read_bytes() + bytes(number))
    with one_core():
        ours, theirs = best(lambda: ingest(given.corel), cleanvision)
        report("ingest of the photo set, one core", count / ours, "images/s")
        report("speed beside cleanvision", theirs / ours, "x", least=0.8)
        ours, theirs = best(
            lambda: ingest(camera),
            lambda: seconds(lambda: [imagehash.phash(Image.open(file)) for file in files(camera)]),
        )
        report("ingest of camera JPEGs, one core", 120 / ours, "images/s")
        report("speed beside pHash", theirs / ours, "x", least=1.6)
