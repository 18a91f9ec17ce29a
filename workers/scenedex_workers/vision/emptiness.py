"""Whether a picture shows anything."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array

# These were chosen on every other image of Corel-1k and of 15-scene, none of which falls below either.
_GRID = 16  # Cells along each side.
_FAINTEST_SHAPE = 20  # Grey levels of the cells' Laplacian. A lens cap has 3, and a smooth gradient up to 19.
_COARSE_SHARE = 0.2  # Of the pixels' deviation, which remains between cells. Noise has 0.12, and photos over 0.45.


def is_empty(gray: Array) -> bool:
    """Whether an (h, w) uint8 image is one colour, a smooth gradient or noise."""
    cells = cv2.resize(gray.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    strongest = np.abs(cv2.Laplacian(cells, -1)[1:-1, 1:-1]).max()
    return bool(strongest < _FAINTEST_SHAPE or cells.std() < _COARSE_SHARE * gray.std())
