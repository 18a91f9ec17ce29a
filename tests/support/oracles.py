"""Plain twins of the tuned kernels, written straight from the papers' definitions."""

import numba
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.mixture import GaussianMixture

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


def luv(rgb):
    """CIE L*u*v* planes. The white point's u is the kernel's: 0.0001 above D65, which moves u* by up to 0.13."""
    scaled = rgb / 255
    linear = np.where(scaled <= 0.04045, scaled / 12.92, ((scaled + 0.055) / 1.055) ** 2.4)
    primaries = [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
    x, y, z = np.einsum("ij,hwj->ihw", primaries, linear)
    light, total = np.where(y > 0.008856, 116 * np.cbrt(y) - 16, 903.3 * y), x + 15 * y + 3 * z + 1e-9
    return np.array([light, 13 * light * (4 * x / total - 0.19793943), 13 * light * (9 * y / total - 0.46831096)])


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


def gradient_grid(gray):
    """Each gradient is written as a sum of the two nearest of eight unit vectors, by the law of sines."""
    smooth = np.pad(gaussian_filter(gray.astype(float), 0.6, radius=1, mode="mirror"), 1, mode="reflect")
    gradient = smooth[1:-1, 2:] - smooth[1:-1, :-2] + 1j * (smooth[2:, 1:-1] - smooth[:-2, 1:-1])
    windows = np.maximum(0, 1 - abs(np.arange(256) - np.arange(3.5, 256, 8)[:, None]) / 8)
    windows /= windows.sum(axis=1, keepdims=True)
    grids = []
    for direction in np.arange(8) * np.pi / 4:
        away = abs(np.angle(gradient * np.exp(-1j * direction)))
        share = np.sin(np.maximum(np.pi / 4 - away, 0)) / np.sin(np.pi / 4)
        grids.append(windows @ (abs(gradient) * share) @ windows.T)
    return np.stack(grids, axis=1)


def colour_histograms(hsv):
    """Of a 128x128 image whose hue, saturation and value each run to 255. The first hue bin is centred on red."""
    hue, saturation, value = hsv.astype(int).transpose(2, 0, 1)
    coloured = saturation * value >= 1536
    bins = np.ravel_multi_index(((hue + 8) // 16 % 16 * coloured, saturation // 64 * coloured, value // 64), (16, 4, 4))
    blocks = [bins[y : y + 32, x : x + 32] for y in range(0, 128, 32) for x in range(0, 128, 32)]
    return np.array([np.bincount(block.ravel(), minlength=256) for block in blocks])


def patches(grid):
    """One row for each 3x3 window of a packed gradient grid: its 72 normalised values, and its height."""
    rows = []
    for y, x in np.ndindex(30, 30):
        patch = grid[y : y + 3, :, x : x + 3].astype(float).transpose(1, 0, 2)
        if (patch[[1, 5]] ** 2).sum() < (patch[[3, 7]] ** 2).sum():
            patch = patch[[4, 3, 2, 1, 0, 7, 6, 5], :, ::-1]
        rows.append([*patch.ravel() / np.sqrt((patch**2).sum() + 72 * 5**2), 0.3 * y / 29])
    return np.array(rows)


def mixture(vocabulary):
    """A vocabulary as scikit-learn's mixture of Gaussians."""
    model = GaussianMixture(len(vocabulary.means), covariance_type="diag")
    model.weights_ = vocabulary.priors.astype(float) / vocabulary.priors.sum()
    model.means_, model.covariances_ = vocabulary.means.astype(float), vocabulary.variances.astype(float)
    model.precisions_cholesky_ = model.covariances_**-0.5
    return model


def fisher_vector(vocabulary, grid):
    """Perronnin's gradients, with posteriors softened by a root and each word scaled by its own mass."""
    points, model = patches(grid) @ vocabulary.basis.T, mixture(vocabulary)
    shares = np.sqrt(model.predict_proba(points))
    shares /= shares.sum(axis=1, keepdims=True)
    words = []
    for share, mean, variance in zip(shares.T, model.means_, model.covariances_, strict=True):
        standard = (points - mean) / np.sqrt(variance)
        word = np.r_[share @ standard, share @ (standard**2 - 1) / np.sqrt(2), share.sum()]
        words.append(word / np.sqrt(share.sum() + 2))
    return np.ravel(words) / np.linalg.norm(words)


def sketch(points):
    """Of 26x39 cells over the frame, those that hold a corner, and those whose middle is within 20 pixels of one."""
    size = np.array([756 / 39, 504 / 26])
    places = np.array([(column, row) for row in range(26) for column in range(39)])[:, None]
    held = (np.floor(points / size) == places).all(axis=2).any(axis=1)
    near = (abs((places + 0.5) * size - points) <= 20).all(axis=2).any(axis=1)
    return held, near


def estimated_share(first, second):
    """The share of a set's corners that have a partner is taken to be that of its cells that have one."""
    matched = 0
    for ours, theirs in ((first, second), (second, first)):
        if len(ours):
            matched += len(ours) * sketch(theirs)[1][sketch(ours)[0]].mean()
    return matched / max(len(first) + len(second), 1)


def estimated_pairs(query, other):
    """Each corner of `other` is taken to have as many partners as the middles of its cells have, in 16 levels."""
    middles = np.array([(column, row) for row in range(26) for column in range(39)]) + 0.5
    counts = (abs((middles * (756, 504) / (39, 26)).astype(int)[:, None] - query) <= 20).all(axis=2).sum(axis=1)
    step = max(counts.max() / 15, 1)
    return len(other) * (np.rint(counts / step) * step)[sketch(other)[0]].mean() if len(other) else 0


def table_scores(tables, values):
    scores = np.tile(tables.bias, (len(values), 1))
    for column, top, heights in zip(values.T, tables.top, tables.heights, strict=True):
        scores += np.column_stack([np.interp(column, np.linspace(0, top, len(heights)), each) for each in heights.T])
    return scores


def descent_pass(mapped, labels, order, cost, duals):
    """One pass of Hsieh's dual coordinate descent for the squared hinge, on `duals` in place. Returns the weights."""
    signs = np.where(labels[:, None] == np.arange(duals.shape[1]), 1, -1)
    for row in order:
        gradient = signs[row] * ((signs * duals).T @ mapped @ mapped[row]) - 1 + duals[row] / (2 * cost)
        duals[row] = np.maximum(duals[row] - gradient / (mapped[row] @ mapped[row] + 1 / (2 * cost)), 0)
    return (signs * duals).T @ mapped


def rerank(query, nearest):
    """For at least 5 images, and no more than the shortlist holds."""
    points = np.vstack([query, nearest]).astype(float)
    count = min(8, len(points) // 6)
    neighbours = [np.argsort(-points @ point)[1 : count + 1] for point in points]
    averaged = points
    for _ in range(2):
        sums = [
            point + sum(2 * max(point @ points[other], 0) ** 2 * averaged[other] for other in near)
            for point, near in zip(points, neighbours, strict=True)
        ]
        averaged = np.array([each / np.linalg.norm(each) for each in sums])
    standing = np.array(
        [point @ (query - points[near[-1]] / 2) for point, near in zip(points, neighbours, strict=True)]
    )[1:]
    lead = np.maximum(standing - sorted(standing, reverse=True)[3], 0)
    return 1 - (1 - averaged[1:] @ averaged[0]) * np.exp(-20 * lead)
