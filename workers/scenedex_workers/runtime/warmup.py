"""Loading the code and the kernels before the first task needs them."""

import importlib

import numpy as np

from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.recipe import Recipe


def warm_up() -> None:
    for module in ("extract", "reduce", "query", "compare"):
        importlib.import_module(f"scenedex_workers.tasks.{module}")
    Extraction(Recipe(), Recipe().computed_families).add(np.zeros((8, 8, 3), np.uint8))
