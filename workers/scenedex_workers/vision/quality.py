"""Measures of a picture's exposure, colour and sharpness. Levels run from 0 to 255."""

import numpy as np

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_SAMPLES = 64  # Tones are read at about this many places along the long side.
_CLIPPED = 250  # Level. JPEG's rounding leaves burnt-out pixels up to 5 below white.
_WHITISH = 200  # Level of its lowest channel from which such a pixel is burnt out, and not just of a vivid colour.
_PLAIN = 3  # Levels by which two pixels of a plain ground may differ, which allows for JPEG's noise.
_BLOCKS = 32  # Along the long side. At 256 pixels, a block's mean has an eighth of its pixels' noise.
_TILE = 16  # Pixels on a side, and half as many in a small picture. A power of two.
_NOISE = 3  # Levels that are added to each edge's height, so that noise on a flat part is no sharp edge.
_DAMPING = 0.1  # So is this share of the highest edge, which tells blur as well as more levels would, and spares fog.
_EDGE = 36  # Levels over four pixels. Clouds and dense fog have no edge this high, and a shaken photo does.
_WEAKEST = 0.3  # A direction counts if its edges are this share of the highest. Along a horizon they are not.
_TONES = ("luminance", "shadows", "midtones", "highlights", "clipped", "colour")
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def tones(rgb: Array, gray: Array) -> dict[str, float]:
    """Statistics of an (H, W, 3) uint8 picture and its (H, W) grey levels.

    `luminance` is the mean level, and `shadows` the level of the darkest 2%. `highlights` is that of the
    brightest 5%, by each pixel's highest channel, and `clipped` the share that is burnt out to near white.
    `midtones` is the median of that channel over the other pixels.
    `colour` is the widest gap between one pixel's channels.
    """
    pixels = np.ascontiguousarray(rgb).view()
    pixels.flags.writeable = False  # One compiled kernel then serves decoders' read-only arrays too.
    return dict(zip(_TONES, _tones(pixels, gray, max(gray.shape) // _SAMPLES | 1), strict=True))


@kernel
def plain_margin(gray: Array) -> float:
    """The share of a line around the picture, just inside its border, along which the level stays as it is."""
    height, width = gray.shape
    inset, step = min(height, width) // 64, min(max(height, width) // 32 + 1, 4)
    plain = count = 0
    for side in range(4):
        at = inset if side % 2 else -1 - inset
        line = gray[at, :] if side < 2 else gray[:, at]
        for x in range(inset + step, len(line) - inset):
            plain += int(max(line[x], line[x - step]) - min(line[x], line[x - step]) <= _PLAIN)
            count += 1
    return plain / max(count, 1)


def contrast(gray: Array) -> float:
    """The largest difference between the mean levels of two neighbouring blocks. Noise and slow shading have little."""
    return float(_block_contrast(gray, max(min(max(gray.shape) // _BLOCKS, *gray.shape), 1)))


def sharpness(gray: Array) -> float | None:
    """The share of an edge's height that one pixel's step covers: about 0.8 if sharp, and 0.3 if blurred.

    It is taken in the sharpest tiles, so a soft background does not count, and in the worst of four directions,
    which finds shake. None if the (H, W) uint8 picture has no edge to tell by.
    """
    if min(gray.shape) < _TILE + 4:
        return None
    return _sharpness(*_edges(gray, _TILE if min(gray.shape) > 4 * _TILE else _TILE // 2)) or None


# These are kernels down to their last steps: after a large decode the caches are cold, and each NumPy call is dear.


@kernel
def _tones(rgb: Array, gray: Array, step: int) -> tuple[float, ...]:
    levels, peaks, intact = np.zeros(256, np.int64), np.zeros(256, np.int64), np.zeros(256, np.int64)
    count = total = unclipped = colour = np.int64(0)
    for y in range(min(step, len(gray)) // 2, len(gray), step):
        for x in range(min(step, gray.shape[1]) // 2, gray.shape[1], step):
            red, green, blue = np.int64(rgb[y, x, 0]), np.int64(rgb[y, x, 1]), np.int64(rgb[y, x, 2])
            peak, least = max(red, green, blue), min(red, green, blue)
            burnt = peak >= _CLIPPED and least >= _WHITISH
            levels[gray[y, x]] += 1
            peaks[peak] += 1
            intact[peak] += not burnt
            count, total, unclipped = count + 1, total + np.int64(gray[y, x]), unclipped + (not burnt)
            colour = max(colour, peak - least)
    shadows, midtones = _level(levels, 0.02 * count), _level(intact, float(unclipped) / 2) if unclipped else 255.0
    return (
        float(total / count),
        shadows,
        midtones,
        _level(peaks, 0.95 * count),
        float(1 - unclipped / count),
        float(colour),
    )


@kernel
def _level(histogram: Array, count: float) -> float:
    """The lowest level that `count` pixels do not exceed."""
    level, seen = 0, histogram[0]
    while seen < count:
        level += 1
        seen += histogram[level]
    return float(level)


@kernel
def _sharpness(steps: Array, heights: Array) -> float:
    """Zero without an edge."""
    highest, worst, shares = 0.0, 0.0, np.empty(steps.shape[1], np.float32)
    for direction in range(len(steps)):
        highest = max(highest, _mean_of_largest(heights[direction]))
    for direction in range(len(steps)):
        if highest >= _EDGE and _mean_of_largest(heights[direction]) >= _WEAKEST * highest:
            for tile in range(len(shares)):
                shares[tile] = steps[direction, tile] / (heights[direction, tile] + _NOISE + _DAMPING * highest)
            worst = min(worst, _mean_of_largest(shares)) if worst else _mean_of_largest(shares)
    return worst


@kernel
def _mean_of_largest(values: Array) -> float:
    """Of the largest three. A sharp subject has to reach into that many tiles, and a speck does not."""
    first = second = third = 0.0
    for value in values:
        first, second, third = max(first, value), max(second, min(first, value)), max(third, min(second, value))
    return (first + second + third) / min(len(values), 3)


@kernel
def _block_contrast(gray: Array, side: int) -> float:
    sums, columns = np.zeros((len(gray) // side, gray.shape[1] // side), np.int32), np.empty(gray.shape[1], np.int32)
    most = 0
    for y in range(len(sums)):
        columns[:] = 0
        for row in range(y * side, (y + 1) * side):
            levels = gray[row]
            for x in range(len(columns)):
                columns[x] += levels[x]
        for x in range(sums.shape[1]):
            for column in range(x * side, (x + 1) * side):
                sums[y, x] += columns[column]
            most = max(most, abs(sums[y, x] - sums[max(y - 1, 0), x]), abs(sums[y, x] - sums[y, max(x - 1, 0)]))
    return most / side**2


@kernel
def _edges(gray: Array, side: int) -> tuple[Array, Array]:
    """For each direction and tile, the largest difference over one pixel and over four."""
    down, across, stride = (len(gray) - 4) // side, (gray.shape[1] - 4) // side, gray.shape[1]
    corner = (len(gray) - down * side) // 2 * stride + (stride - across * side) // 2
    largest = np.empty((2, 4, down * across), np.float32)
    levels, differences = gray.ravel(), np.zeros(side * stride, np.uint8)
    for band in range(down):
        first, count = corner + band * side * stride, (side - 1) * stride + across * side
        for direction, (dy, dx) in enumerate(_DIRECTIONS):
            shift = dy * stride + dx
            for kind, (back, on) in enumerate(((0, 1), (2, 2))):
                # A band is one long run of bytes, and is then folded in halves, so that all of it is vector code.
                _differ(differences[:count], levels[first - back * shift :], levels[first + on * shift :])
                rows = side // 2
                while rows:
                    _keep_larger(differences[: rows * stride], differences[rows * stride :])
                    rows //= 2
                for tile in range(across):
                    most = np.uint8(0)
                    for x in range(side):
                        most = max(most, differences[np.uint64(tile * side + x)])
                    largest[kind, direction, band * across + tile] = most
    return largest[0], largest[1]


@kernel
def _differ(differences: Array, first: Array, second: Array) -> None:
    for x in range(len(differences)):
        differences[x] = max(first[x], second[x]) - min(first[x], second[x])


@kernel
def _keep_larger(kept: Array, others: Array) -> None:
    for x in range(len(kept)):
        kept[x] = max(kept[x], others[x])
