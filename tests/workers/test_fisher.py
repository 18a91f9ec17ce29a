"""Fisher vectors, against scikit-learn's mixture of Gaussians."""

import numpy as np
import oracles
import pytest
from pictures import photo, scene
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from scenedex_workers.learning import fisher
from scenedex_workers.vision.gradients import gradient_grid
from scenedex_workers.vision.packing import pack_energy


def grid_of(image):
    return pack_energy(gradient_grid(np.asarray(image.convert("L").resize((256, 256)))))


@pytest.fixture(scope="module")
def grids():
    return np.stack([grid_of(image) for image in (photo(), photo("flower.jpg"), scene(0), scene(1), scene(2))])


@pytest.fixture(scope="module")
def vocabulary(grids):
    return fisher.Vocabulary.learn(grids)


@pytest.fixture(scope="module")
def patches(grids):
    return np.vstack([oracles.patches(grid) for grid in grids])


def test_patches_equal_the_oracle(grids, patches):
    np.testing.assert_allclose(np.hstack([fisher._patches(grid) for grid in grids]).T, patches, atol=1e-6)


def test_the_basis_is_the_principal_components_and_the_height(vocabulary, patches):
    theirs = PCA(31, svd_solver="full").fit(patches[:, :-1]).components_
    np.testing.assert_allclose(abs(vocabulary.basis[:-1, :-1] @ theirs.T), np.eye(31), atol=1e-2)
    np.testing.assert_allclose((patches @ vocabulary.basis.T)[:, -1], patches[:, -1])


def test_the_vocabulary_fits_as_well_as_scikit_learns(vocabulary, patches):
    """The score is a mean log likelihood. Runs from different starts differ by a few tenths."""
    points = patches @ vocabulary.basis.T
    theirs = GaussianMixture(32, covariance_type="diag", reg_covar=1e-4, tol=0.01, random_state=0).fit(points)
    assert oracles.mixture(vocabulary).score(points) > theirs.score(points) - 0.5


def test_vectors_equal_the_oracle(vocabulary, grids):
    others = np.stack([grids[0], grid_of(scene(7)), np.zeros_like(grids[0])])
    plain = [oracles.fisher_vector(vocabulary, grid) for grid in others]
    np.testing.assert_allclose(vocabulary.encode(others), plain, atol=1e-4)


def test_a_scene_and_its_mirror_image_are_alike(vocabulary):
    original, mirrored = vocabulary.encode(
        np.stack([grid_of(photo()), grid_of(photo().transpose(Image.FLIP_LEFT_RIGHT))])
    )
    assert original @ mirrored > 0.99


def test_blank_pictures_give_a_usable_vocabulary(grids):
    vectors = fisher.Vocabulary.learn(np.zeros_like(grids[:1])).encode(grids)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
