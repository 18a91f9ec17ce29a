"""Loading the code and the kernels before the first task needs them."""

import importlib

import numpy as np

from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.measures import measure_pixels
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.extract.views import Views


def warm_up() -> None:
    for module in ("extract", "reduce", "query", "compare", "audit"):
        importlib.import_module(f"scenedex_workers.tasks.{module}")
    Extraction(Recipe(), Recipe().computed_families).add(np.zeros((8, 8, 3), np.uint8))
    measure_pixels(Views(np.zeros((32, 32, 3), np.uint8)))
