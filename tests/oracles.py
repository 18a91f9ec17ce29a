"""Plain twins of the tuned kernels, written straight from the papers' definitions."""

import numba
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def shifted(image, offsets):
    padded = np.pad(image.astype(np.int64), 4, mode="reflect")
    height, width = image.shape
    return np.array([padded[4 + dy : 4 + dy + height, 4 + dx : 4 + dx + width] for dy, dx in offsets])


def pack(bits):
    return sum(bit.astype(np.uint8) << index for index, bit in enumerate(bits))


def mct(gray):
    ring = shifted(gray, RING)
    return pack(9 * ring >= ring.sum(0) + gray)


def mct9(gray):
    window = [*RING, (0, 0)]
    sums = np.array([shifted(gray, [(3 * y + dy, 3 * x + dx) for dy, dx in window]).sum(0) for y, x in window])
    return pack(9 * sums[:8] >= sums.sum(0))


def lmbp_lt(gray):
    window = shifted(gray, [*RING, (0, 0)])
    return pack(9 * abs(window[:8] - gray) >= window.sum(0) - 9 * window.min(0))


def llbp(gray):
    codes = []
    for dy, dx in [(1, 1), (1, -1), (1, 0), (0, 1)]:
        line = shifted(gray, [(step * dy, step * dx) for step in (-3, -2, -1, 1, 2, 3, 0)])
        codes.append(pack(7 * abs(line[:6] - gray) > line.sum(0) - 7 * line.min(0)))
    return np.array(codes)


def _filters():
    fy, fx = np.meshgrid(np.fft.fftfreq(320), np.fft.fftfreq(320), indexing="ij")
    for scale in range(4):
        for orientation in range(8):
            turn = np.arctan2(fy, fx) + orientation * np.pi / 8
            turn = np.where(turn > np.pi, turn - 2 * np.pi, turn)
            yield np.exp(-3.5 * (np.hypot(fy, fx) / (0.3 / 1.85**scale) - 1) ** 2 - 2 * np.pi * turn**2)


FILTERS = list(_filters())


def gist(gray):
    image = gray.astype(float) - gray.min()
    log = np.pad(np.log1p(255 * image / max(image.max(), 1)), 5, mode="symmetric")
    cycles = np.fft.fftfreq(266) * 266
    low = np.exp(-(cycles[:, None] ** 2 + cycles**2) * np.log(2) / 16)
    high = log - np.fft.ifft2(np.fft.fft2(log) * low).real
    flat = high / (0.2 + np.sqrt(abs(np.fft.ifft2(np.fft.fft2(high**2) * low))))
    spectrum = np.fft.fft2(np.pad(flat[5:-5, 5:-5], 32, mode="symmetric"))
    responses = (abs(np.fft.ifft2(spectrum * gain))[32:-32, 32:-32] for gain in FILTERS)
    return np.ravel([response.reshape(4, 64, 4, 64).mean((1, 3)) for response in responses])


def cells(image):
    return [
        image[y : y + side, x : x + side].ravel()
        for side in (128, 64)
        for y in range(0, 256, side)
        for x in range(0, 256, side)
    ]


def describe(gray):
    def histograms(code, bins):
        return np.array([np.bincount(cell, minlength=bins) for cell in cells(code)])

    def per_cell(statistic, images):
        return np.array([[statistic(cell) for cell in cells(image)] for image in images]).T

    magnitude, linear = lmbp_lt(gray), llbp(gray)
    ten = [magnitude, *linear, lmbp_lt(magnitude), *llbp(magnitude)]
    return {
        "mct9": np.bincount(mct9(gray).ravel(), minlength=256),
        "mct": histograms(mct(gray), 256),
        "lmbp_lt": histograms(magnitude, 256),
        "llbp": np.hstack([histograms(code, 64) for code in linear]),
        "statistics": np.hstack([per_cell(np.mean, ten), per_cell(np.var, ten)]),
        "contrast": per_cell(np.mean, [shifted(gray, [*RING, (0, 0)]).var(0), gray]),
        "gist": gist(gray),
        "llbp_whole": np.hstack([np.bincount(code.ravel(), minlength=64) for code in linear]),
    }


@numba.njit
def mean_shift(luv, radius, bandwidth):
    """Pixel by pixel, a window that moves in (x, y, L, u, v) until it settles."""
    _, height, width = luv.shape
    modes = np.empty_like(luv)
    for y, x in np.ndindex(height, width):
        at = np.array([y, x, luv[0, y, x], luv[1, y, x], luv[2, y, x]])
        for _ in range(100):
            total, count = np.zeros(5), 0
            for row in range(max(int(at[0]) - radius, 0), min(int(at[0]) + radius + 2, height)):
                for column in range(max(int(at[1]) - radius, 0), min(int(at[1]) + radius + 2, width)):
                    point = (
                        1.0 * row,
                        1.0 * column,
                        1.0 * luv[0, row, column],
                        1.0 * luv[1, row, column],
                        1.0 * luv[2, row, column],
                    )
                    near = (point[0] - at[0]) ** 2 + (point[1] - at[1]) ** 2 <= radius**2
                    if (
                        near
                        and (point[2] - at[2]) ** 2 + (point[3] - at[3]) ** 2 + (point[4] - at[4]) ** 2 <= bandwidth**2
                    ):
                        count += 1
                        for axis in range(5):
                            total[axis] += point[axis]
            if not count or np.abs(total / count - at).max() < 0.01:
                break
            at = total / count
        modes[:, y, x] = at[2:]
    return modes


def painted(modes, bandwidth, min_region):
    """Join, fuse and merge small regions; each pixel's mean region colour as (H, W, 3)."""
    _, height, width = modes.shape
    pixels = modes.reshape(3, -1).T.astype(float)
    grid = np.arange(height * width).reshape(height, width)
    a = np.r_[grid[:, :-1].ravel(), grid[:-1].ravel()]
    b = np.r_[grid[:, 1:].ravel(), grid[1:].ravel()]

    def joined(labels, left, right):
        graph = coo_matrix((np.ones(len(left)), (left, right)), shape=(labels.max() + 1,) * 2)
        return connected_components(graph, directed=False)[1][labels]

    def means(labels):
        return np.array([np.bincount(labels, channel) / np.bincount(labels) for channel in pixels.T]).T

    def gaps(labels):
        return np.linalg.norm(means(labels)[labels[a]] - means(labels)[labels[b]], axis=1)

    labels = grid.ravel()
    for _ in ("join", "fuse"):
        close = gaps(labels) < bandwidth / 2
        labels = joined(labels, labels[a][close], labels[b][close])
    while labels.max() and (sizes := np.bincount(labels)).min() < min_region:
        source, target = np.r_[labels[a], labels[b]], np.r_[labels[b], labels[a]]
        order = np.argsort(np.tile(gaps(labels), 2))
        order = order[(source != target)[order] & (sizes[source] < min_region)[order]]
        small, first = np.unique(source[order], return_index=True)
        labels = joined(labels, small, target[order][first])
    return means(labels)[labels].reshape(height, width, 3)
