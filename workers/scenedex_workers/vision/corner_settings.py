"""How corners are found: with the second paper's parameters, or quickly."""

import math
from dataclasses import dataclass
from typing import Final, Literal

FRAME = (756, 504)  # The width and height of the paper's images, in pixels.
SIGMA = 20  # Corners are partners within this many pixels of the frame, on both axes.
QUICK: Final = "quick"  # Corners of the image itself, which is not segmented.


@dataclass(frozen=True)
class CornerSettings:
    """How the paper's corners are found. `spatial` and `min_region` are stated for the paper's 756-pixel images."""

    working_size: int = 256
    spatial: float = 3.0
    colour: float = 3.0
    min_region: int = 30

    def __post_init__(self) -> None:
        if not (32 <= self.working_size <= FRAME[0] and 0 < self.spatial <= 50):
            raise ValueError("the working size must be 32 to 756, and the spatial bandwidth above 0 and at most 50")
        if not (0 < self.colour <= 100 and self.min_region >= 1):
            raise ValueError("the colour bandwidth must be above 0 and at most 100, and the minimum region at least 1")

    def scaled(self, long_side: int) -> tuple[int, int]:
        """The radius and the minimum region in the pixels of an image of that size, rounded up."""
        scale = long_side / FRAME[0]
        return math.ceil(self.spatial * scale), math.ceil(self.min_region * scale**2)


CornerMethod = CornerSettings | Literal["quick"]
