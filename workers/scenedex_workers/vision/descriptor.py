"""Every block of the first paper's descriptor, before PCA."""

import cv2
import numpy as np

from scenedex_workers.arrays import Array, Blocks
from scenedex_workers.kernel import kernel
from scenedex_workers.vision import codes
from scenedex_workers.vision.gist import gist
from scenedex_workers.vision.resizing import SIDE, square

_CELL = SIDE // 4


def describe(gray: Array) -> Blocks:
    """The paper's blocks for an (H, W) uint8 image, which is first resized to 256x256.

    Cells are the 2x2 grid and then the 4x4 grid, row by row.

    - `mct9` (256,): histogram of the 9x9 census transform
    - `mct`, `lmbp_lt`, `llbp` (20, 256): histograms per cell, the four LL-BP joined
    - `statistics` (20, 20): the means of ten code images per cell, and then their variances
    - `contrast` (20, 2): mean 3x3 variance and mean grey per cell
    - `gist` (512,)
    - `llbp_whole` (256,): the four LL-BP histograms of the whole image
    """
    gray = square(gray)
    blocks = patterns(gray)
    counts = blocks["counts"]
    return {
        "mct9": blocks["mct9"],
        **{name: pyramid(counts[index]) for index, name in enumerate(("mct", "lmbp_lt", "llbp"))},
        "statistics": blocks["statistics"],
        "contrast": blocks["contrast"],
        "gist": gist(gray),
        "llbp_whole": counts[2].sum(axis=0),
    }


def patterns(gray: Array) -> Blocks:
    """What the binary codes give for a 256x256 image. `counts` is (3, 16, 256): the finest cells only."""
    magnitude, linear = codes.lmbp_lt(gray), codes.llbp(gray)
    counts = np.zeros((3, 16, 256), np.uint16)
    _count(codes.mct(gray), magnitude, linear, counts)
    images = (magnitude, *linear, codes.lmbp_lt(magnitude), *codes.llbp(magnitude), np.array(gray, order="C"))
    moments = np.empty((16, 2 * len(images) + 1))
    _sum_all_powers(images, moments)
    moments[:, -1] = codes.contrast(gray).reshape(4, _CELL, SIDE).sum(axis=1).reshape(16, _CELL).sum(axis=1)
    moments = pyramid(moments) / np.repeat([4 * _CELL**2, _CELL**2], [4, 16])[:, None]
    means, squares = moments[:, :10], moments[:, 11:21]
    return {
        "counts": counts,
        "mct9": cv2.calcHist([codes.mct9(gray)], [0], None, [256], [0, 256]).ravel(),
        "statistics": np.hstack([means, squares - means**2]).astype(np.float32),
        "contrast": moments[:, [-1, 10]].astype(np.float32),
    }


def pyramid(cells: Array) -> Array:
    """Put the sums over the 2x2 grid before the 4x4 cells: (16, n) becomes (20, n)."""
    quarters = cells.reshape(2, 2, 2, 2, -1).sum(axis=(1, 3), dtype=cells.dtype)
    return np.vstack([quarters.reshape(4, -1), cells])


@kernel
def _count(census: Array, magnitude: Array, linear: Array, counts: Array) -> None:
    # Six histograms advance together, so that a run of equal codes does not stall on one counter.
    for y in range(SIDE):
        for column in range(4):
            cell, left = y // _CELL * 4 + column, column * _CELL
            first, second, joined = counts[0, cell], counts[1, cell], counts[2, cell]
            third, fourth, fifth, sixth = joined[0:], joined[64:], joined[128:], joined[192:]
            a, b = census[y, left:], magnitude[y, left:]
            c, d, e, f = linear[0, y, left:], linear[1, y, left:], linear[2, y, left:], linear[3, y, left:]
            for x in range(_CELL):
                first[a[x]] += 1
                second[b[x]] += 1
                third[c[x]] += 1
                fourth[d[x]] += 1
                fifth[e[x]] += 1
                sixth[f[x]] += 1


@kernel
def _sum_all_powers(images: tuple[Array, ...], moments: Array) -> None:
    for index in range(len(images)):
        _sum_powers(images[index], moments, index, len(images) + index)


@kernel
def _sum_powers(image: Array, moments: Array, total_at: int, squares_at: int) -> None:
    for band in range(4):
        totals, squares = np.zeros(SIDE, np.uint32), np.zeros(SIDE, np.uint32)
        for y in range(band * _CELL, (band + 1) * _CELL):
            row = image[y]
            for x in range(SIDE):
                totals[x] += row[x]
                squares[x] += row[x] * row[x]
        for column in range(4):
            moments[band * 4 + column, total_at] = totals[column * _CELL : (column + 1) * _CELL].sum()
            moments[band * 4 + column, squares_at] = squares[column * _CELL : (column + 1) * _CELL].sum()
