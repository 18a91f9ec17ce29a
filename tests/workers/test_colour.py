"""Colour histograms."""

import cv2
import numpy as np
import oracles
import pytest
from pictures import photo

from scenedex_workers.vision.colour import colour_histograms


def test_the_histograms_equal_the_oracle():
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    for rgb in (noise, noise // 16, np.asarray(photo().resize((128, 128)))):
        plain = oracles.colour_histograms(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL))
        assert np.array_equal(colour_histograms(rgb), plain)


@pytest.mark.parametrize(
    ("colour", "hue", "saturation", "value"),
    [
        ((255, 0, 0), 0, 3, 3),
        ((255, 0, 20), 0, 3, 3),  # Reds on both sides of hue 0 share a bin.
        ((0, 150, 0), 5, 3, 2),
        ((100, 100, 255), 11, 2, 3),
        ((128, 130, 128), 0, 0, 2),  # Too grey to have a hue.
        ((0, 0, 5), 0, 0, 0),  # Too dark.
    ],
)
def test_a_colour_lands_in_its_own_cell_and_bin(colour, hue, saturation, value):
    rgb = np.full((256, 512, 3), 255, np.uint8)
    rgb[64:128, 256:384] = colour
    expected = np.zeros((4, 4, 16, 4, 4))
    expected[:, :, 0, 0, 3] = 32 * 32
    expected[1, 2] = 0
    expected[1, 2, hue, saturation, value] = 32 * 32
    assert np.array_equal(colour_histograms(rgb), expected.reshape(16, 256))
