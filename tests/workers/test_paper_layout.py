"""`paper` joins each cell to its mirror image, and models from before that keep their layout."""

from functools import cache

import numpy as np
import pytest
from pictures import scene

from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.families import by_block
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.layouts import LAYOUTS
from scenedex_workers.learning.projection import Projection


@cache
def blocks(*, mirrored=False):
    recipe = Recipe("paper")
    extraction = Extraction(recipe, recipe.descriptor_families)
    for seed in range(6):
        rgb = np.asarray(scene(seed, size=(256, 256)))
        extraction.add(np.ascontiguousarray(rgb[:, ::-1]) if mirrored else rgb)
    return by_block(extraction.table())


@pytest.mark.parametrize("name", ["mct9", "mct", "lmbp_lt", "llbp", "gist_sums", "gist_gaps"])
def test_a_folded_part_is_the_same_for_the_mirror_image(name):
    [part] = (part for part in LAYOUTS["paper"].parts if part.name == name)
    values = part.values(blocks())
    assert abs(values - part.values(blocks(mirrored=True))).mean() < 0.1 * values.std(axis=0).mean()


def test_a_model_that_was_fitted_unfolded_gives_the_descriptors_that_it_gave():
    fitted = Projection.fit_on("unfolded", blocks())
    assert np.array_equal(Projection("paper", fitted.arrays).descriptors(blocks()), fitted.descriptors(blocks()))
    assert Projection.fit_on("paper", blocks()).dimensions == fitted.dimensions == 1828
