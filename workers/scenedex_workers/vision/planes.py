"""A picture as planes of luma, chroma and opacity, and its quarter turns and mirrors."""

from dataclasses import dataclass

import cv2
import numpy as np

from scenedex_workers.arrays import Array

Planes = tuple[Array, ...]  # (H, W) uint8 each: Y, Cr and Cb as in a JPEG, then opacity if any pixel lacks some.


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One of the eight quarter turns and mirrors. The flips follow the transposition."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def apply(self, image: Array) -> Array:
        if self.transpose:
            image = cv2.transpose(image)
        if self.flip_x:
            image = cv2.flip(image, -1 if self.flip_y else 1)
        elif self.flip_y:
            image = cv2.flip(image, 0)
        return image

    def inverse(self) -> Turn:
        return Turn(transpose=True, flip_x=self.flip_y, flip_y=self.flip_x) if self.transpose else self


def split_planes(rgb: Array, alpha: Array | None) -> Planes:
    planes = tuple(cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)))
    return planes if alpha is None or alpha.min() == 255 else (*planes, alpha)


def reduction(size: tuple[int, ...], most_pixels: int) -> int:
    """The least power of two that, dividing both sides, leaves at most `most_pixels`."""
    factor = 1
    while size[0] * size[1] > most_pixels * factor**2:
        factor *= 2
    return factor


def reduce(plane: Array, factor: int) -> Array:
    """The means of squares of `factor` pixels. A plane that is too thin for one is returned as it is."""
    if factor == 1 or min(plane.shape) < factor:
        return plane
    reduced: Array = cv2.resize(plane, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return reduced


def blur(plane: Array, sigma: float) -> Array:
    width = 2 * round(2.4 * sigma) + 1  # Holds 99% of the weight.
    blurred: Array = cv2.GaussianBlur(plane.astype("float32", copy=False), (width, width), sigma)
    return blurred


def gradients(plane: Array) -> tuple[Array, Array]:
    """Along x and y, in levels per pixel."""
    return cv2.Sobel(plane, cv2.CV_32F, 1, 0, ksize=1, scale=0.5), cv2.Sobel(
        plane, cv2.CV_32F, 0, 1, ksize=1, scale=0.5
    )


def sample(plane: Array, count: int = 12_000) -> Array:
    """About `count` values, evenly spread. The stride is odd, so it meets every place within a JPEG's blocks."""
    stride = int((plane.size / count) ** 0.5) | 1
    return plane[::stride, ::stride].ravel()


def robust_fit(design: Array, target: Array, *, ridge: float) -> Array:
    """Fit (K, N) `design` to N levels. Cauchy weights, starting from a fit of zero, leave a mark little say."""
    fit, penalty = np.zeros(len(design)), ridge * np.eye(len(design))
    for _ in range(2):
        errors = abs(target - fit.astype(np.float32) @ design)
        weighted = design / (1 + (errors / (4 * quantile(errors[::5], 0.5) + 1)) ** 2)
        fit = np.linalg.solve(weighted @ design.T + penalty, weighted @ target)
    return fit


def quantile(values: Array, share: float) -> float:
    """The value of that rank, several times as fast as NumPy's own on small arrays."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def with_tones_of(plane: Array, target: Array) -> Array:
    """A uint8 plane as float32, under the smooth curve that best takes its levels to the target's."""
    knots = np.eye(9, dtype=np.float32)
    hats = np.stack([np.interp(np.arange(256), np.linspace(0, 255, len(knots)), knot) for knot in knots])
    # Slightly blurred, so that a change of sharpness is not taken for one of contrast.
    ours, theirs = (sample(cv2.blur(each, (3, 3)), 4000) for each in (plane, target))
    fit = robust_fit(hats[:, ours].astype(np.float32), theirs.astype(np.float32) - ours, ridge=0.01)
    return np.asarray(cv2.LUT(plane, (np.arange(256) + fit @ hats).astype(np.float32)))
