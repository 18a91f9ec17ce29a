"""The kernels beside plain NumPy and OpenCV, on one core."""

import cv2
import numpy as np
import oracles
from fixtures import files
from measuring import one_core, report, times
from threadpoolctl import threadpool_limits

from scenedex import features
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.media.decoding import decode
from scenedex_workers.vision.resizing import fit_within, square


def measure(given, scratch):
    photos = [decode(file.read_bytes()).rgb for file in files(given.corel)[::20]]
    grays = [square(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)) for rgb in photos]
    small = [fit_within(rgb, 256) for rgb in photos]
    cv2.setNumThreads(1)
    with one_core(), threadpool_limits(1):
        for name, inputs, ours, peer, theirs, least in (
            ("describe", grays, features.describe, "the NumPy oracle", oracles.describe, 15),
            (
                "segment",
                small,
                features.segment,
                "pyrMeanShiftFiltering",
                lambda rgb: cv2.pyrMeanShiftFiltering(rgb, 3, 3, maxLevel=0),
                2,
            ),
        ):
            cost = times(ours, inputs).mean()
            report(name, cost, "ms")
            report(f"{name}: speed beside {peer}", times(theirs, inputs).mean() / cost, "x", least=least)
        paper, rich = (
            times(Extraction(Recipe(name), Recipe(name).computed_families).add, photos * 4).mean()
            for name in ("paper", "rich")
        )
    report("extraction that rich adds to paper", rich - paper, "ms", most=2)
    errors = [
        np.linalg.norm(features.gist(gray) - (full := oracles.gist(gray))) / np.linalg.norm(full) for gray in grays
    ]
    report("GIST: worst relative error", 100 * max(errors), "%", most=2)
