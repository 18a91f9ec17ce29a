"""The measures of pixels and the distances behind outliers, against plain twins."""

import numpy as np
import pytest
from pictures import photo
from scipy.spatial.distance import cdist

from scenedex_workers.extract.measures import measure_pixels
from scenedex_workers.extract.views import Views
from scenedex_workers.learning.outliers import extremeness, local_ratios, neighbour_distances, weighted
from scenedex_workers.vision import quality


def pixels(size):
    image = photo().resize(size)
    return np.asarray(image), np.array(image.convert("L"))


@pytest.mark.parametrize("size", [(256, 171), (37, 250), (20, 20)])
def test_sharpness_equals_its_definition(size):
    gray = pixels(size)[1]
    side = 16 if min(size) > 64 else 8
    down, across = (np.array(gray.shape) - 4) // side
    top, left = (np.array(gray.shape) - [side * down, side * across]) // 2

    def largest(dy, dx, back, on):
        one, other = (np.roll(gray.astype(int), (-n * dy, -n * dx), (0, 1)) for n in (-back, on))
        tiles = abs(one - other)[top:, left:][: side * down, : side * across].reshape(down, side, across, side)
        return tiles.max(axis=(1, 3)).ravel()

    directions = [(0, 1), (1, 0), (1, 1), (1, -1)]
    steps, heights = (np.array([largest(*each, *span) for each in directions]) for span in ((0, 1), (2, 2)))
    highest = np.sort(heights)[:, -3:].mean(axis=1)
    shares = np.sort(steps / (heights + 3 + 0.1 * highest.max()))[:, -3:].mean(axis=1)
    assert quality.sharpness(gray) == pytest.approx(shares[highest >= 0.3 * highest.max()].min())


def test_a_level_horizon_is_sharp_and_a_gradient_has_no_edge():
    rows = np.arange(100, dtype=np.uint8)[:, None].repeat(100, axis=1)
    assert quality.sharpness(np.where(rows < 50, 200, 40).astype(np.uint8)) > 0.8
    assert quality.sharpness(2 * rows) is None


def test_tones_and_contrast_equal_their_definitions():
    rgb, gray = pixels((64, 43))
    rgb = rgb.copy()
    rgb[:5] = 255, 0, 0
    peaks = rgb.max(axis=2)
    burnt = (peaks >= 250) & (rgb.min(axis=2) >= 200)
    assert quality.tones(rgb, gray) == pytest.approx(
        {
            "luminance": gray.mean(),
            "shadows": np.quantile(gray, 0.02, method="inverted_cdf"),
            "midtones": np.quantile(peaks[~burnt], 0.5, method="inverted_cdf"),
            "highlights": np.quantile(peaks, 0.95, method="inverted_cdf"),
            "clipped": burnt.mean(),
            "colour": np.ptp(rgb, axis=2).max(),
        }
    )
    blocks = gray[:42].reshape(21, 2, 32, 2).mean(axis=(1, 3))
    assert quality.contrast(gray) == max(abs(np.diff(blocks, axis=axis)).max() for axis in (0, 1))


def test_the_margin_is_plain_where_nothing_reaches_it():
    gray = np.full((128, 128), 255, np.uint8)
    gray[20:100, 20:100] = np.random.default_rng(0).integers(0, 256, (80, 80))
    assert quality.plain_margin(gray) == 1
    gray[:10] = np.arange(128) % 8 * 30
    assert quality.plain_margin(gray) == pytest.approx(0.73, abs=0.02)


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (3000, 2), (19, 200), (2, 2)])
def test_any_size_is_measured(size):
    measures = measure_pixels(Views(np.full((*size, 3), 90, np.uint8)))
    assert (measures["luminance"], measures["contrast"], measures["sharpness"]) == (90, 0, None)


def test_neighbour_distances_are_weighted_l1_without_the_row_itself():
    random = np.random.default_rng(0)
    rows, weights = random.integers(0, 256, (21, 101), np.uint8), np.r_[np.ones(10), random.random(91)]
    scaled, hashes = weighted(rows, weights), np.arange(21)
    expected = np.sort(cdist(rows * weights, rows * weights, "cityblock"))[:, 1:6].mean(axis=1)
    np.testing.assert_allclose(neighbour_distances(scaled, hashes, scaled, hashes), expected, rtol=0.005)
    nearest = np.argsort(cdist(scaled, scaled, "cityblock"))[:, 1:6]
    ratios = local_ratios(scaled[:3], hashes[:3], scaled, hashes)
    np.testing.assert_allclose(ratios, (expected / expected[nearest].mean(axis=1))[:3], rtol=0.005)
    shares = np.average(np.isin(rows, [0, 255]), axis=1, weights=weights)
    np.testing.assert_allclose(extremeness(rows, weights) ** 2, shares, rtol=1e-5)
