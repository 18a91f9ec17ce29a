"""The grid of gradient energy."""

import numpy as np
import oracles
import pytest
from pictures import photo

from scenedex_workers.vision.gradients import gradient_grid


def test_the_grid_equals_the_oracle():
    noise = np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8)
    for gray in (noise, np.asarray(photo().convert("L").resize((256, 256)))):
        np.testing.assert_allclose(gradient_grid(gray), oracles.gradient_grid(gray), atol=1e-3)


@pytest.mark.parametrize("direction", range(4))
def test_a_ramp_has_all_its_energy_in_one_direction(direction):
    """Directions turn clockwise from the right. A central difference spans two pixels."""
    ramp = np.rot90(np.tile(np.arange(256, dtype=np.uint8), (256, 1)), -direction)
    inner = gradient_grid(ramp)[1:-1, :, 1:-1]
    np.testing.assert_allclose(inner - 2 * np.eye(8)[2 * direction, :, None], 0, atol=1e-3)
