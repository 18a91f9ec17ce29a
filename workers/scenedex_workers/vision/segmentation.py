"""Illumination correction and mean-shift segmentation, after Weber and d'Ornellas and EDISON.

Images are (3, H, W) float32 planes of CIE L*u*v*, so that kernels run along rows.
"""

import cv2
import numpy as np
from numpy import float32, uint32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel

_STEPS = 3  # Mean-shift steps for each pixel.
_FAR = 1e4  # A colour that no window accepts, for the margin.
# The linear light, from 0 to 1, of each sRGB byte.
_LINEAR = np.array([v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in np.arange(256) / 255], float32)


def to_luv(rgb: Array) -> Array:
    """L*u*v* planes of an (H, W, 3) uint8 sRGB image."""
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise ValueError(f"expected an RGB (H, W, 3) uint8 image, got {rgb.dtype} of shape {rgb.shape}")
    luv = np.empty((3, *rgb.shape[:2]), float32)
    _luv(cv2.LUT(rgb, _LINEAR).ravel(), *luv.reshape(3, -1))
    return luv


def to_rgb(luv: Array) -> Array:
    """The (H, W, 3) uint8 sRGB image of L*u*v* planes."""
    rgb: Array = cv2.convertScaleAbs(cv2.cvtColor(cv2.merge(list(luv)), cv2.COLOR_Luv2RGB), alpha=255)
    return rgb


def correct_illumination(luv: Array) -> Array:
    """Divide lightness by its smoothed closing, keeping the overall level.

    The closing spans an eighth of the long side. It is smooth, so it is computed at quarter size.
    """
    height, width = luv.shape[1:]
    small = cv2.resize(luv[0], (-(-width // 4), -(-height // 4)))
    span = (max(small.shape) // 8 | 1,) * 2
    light = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones(span, np.uint8)), span) + 10
    corrected = luv.copy()
    corrected[0] *= cv2.resize(light.mean() / light, (width, height))
    return corrected


def mean_shift(luv: Array, radius: int, bandwidth: float) -> Array:
    """Move each pixel's colour to the mean of those within `radius` pixels and `bandwidth` units.

    The window stays on its pixel for three steps, so that a whole row moves at once. A plain mean
    shift also moves the window; docs/papers.md has the measured difference.
    """
    padded = np.full((3, luv.shape[1] + 2 * radius, luv.shape[2] + 2 * radius), _FAR, float32)
    padded[:, radius:-radius, radius:-radius] = luv
    modes = luv.copy()
    _shift(padded, radius, float32(bandwidth**2), modes)
    return modes


def regions(modes: Array, bandwidth: float, min_region: int) -> tuple[Array, Array]:
    """Each pixel's region as (H, W) uint32, and the regions' mean colours as (n, 3) float32.

    Neighbours whose modes agree are joined, adjacent regions closer than half the bandwidth are
    fused, and each region under `min_region` pixels is merged into its nearest-coloured neighbour.
    """
    return _regions(modes, float32((bandwidth / 2) ** 2), min_region)


@kernel
def _luv(linear: Array, lightness: Array, u: Array, v: Array) -> None:
    for index in range(lightness.size):
        red, green, blue = linear[3 * index], linear[3 * index + 1], linear[3 * index + 2]
        x = float32(0.412453) * red + float32(0.357580) * green + float32(0.180423) * blue
        y = float32(0.212671) * red + float32(0.715160) * green + float32(0.072169) * blue
        z = float32(0.019334) * red + float32(0.119193) * green + float32(0.950227) * blue
        # A cube root by Halley's method vectorises, which the library call does not.
        root = float32(0.15) + float32(0.85) * np.sqrt(y)
        for _ in range(2):
            cube = root * root * root
            root *= (cube + y + y) / (cube + cube + y)
        light = float32(116) * root - float32(16) if y > float32(0.008856) else float32(903.3) * y
        scale = float32(1) / (x + float32(15) * y + float32(3) * z + float32(1e-9))
        lightness[index] = light
        u[index] = float32(13) * light * (float32(4) * x * scale - float32(0.19793943))
        v[index] = float32(13) * light * (float32(9) * y * scale - float32(0.46831096))


@kernel
def _shift(padded: Array, radius: int, limit: float32, modes: Array) -> None:
    height, width = modes.shape[1:]
    squares = np.arange(-radius, radius + 1) ** 2
    downs, rights = np.nonzero(squares.reshape(-1, 1) + squares <= radius**2)
    sum_l, sum_u = np.empty(width, float32), np.empty(width, float32)
    sum_v, count = np.empty(width, float32), np.empty(width, float32)
    for y in range(height):
        mode_l, mode_u, mode_v = modes[0, y], modes[1, y], modes[2, y]
        own_l, own_u, own_v = (
            padded[0, y + radius, radius:],
            padded[1, y + radius, radius:],
            padded[2, y + radius, radius:],
        )
        for _ in range(_STEPS):
            for x in range(width):
                dl, du, dv = own_l[x] - mode_l[x], own_u[x] - mode_u[x], own_v[x] - mode_v[x]
                sum_l[x], sum_u[x], sum_v[x], count[x] = _pull(dl, du, dv, limit)
            for pair in range(len(downs) // 2):
                # The window is symmetric. Taking opposite neighbours together halves the traffic to the sums.
                a, b = (y + downs[pair], rights[pair]), (y + downs[-1 - pair], rights[-1 - pair])
                al, au, av = padded[0, a[0], a[1] :], padded[1, a[0], a[1] :], padded[2, a[0], a[1] :]
                bl, bu, bv = padded[0, b[0], b[1] :], padded[1, b[0], b[1] :], padded[2, b[0], b[1] :]
                for x in range(width):
                    dl, du, dv, inside = _pull(al[x] - mode_l[x], au[x] - mode_u[x], av[x] - mode_v[x], limit)
                    el, eu, ev, within = _pull(bl[x] - mode_l[x], bu[x] - mode_u[x], bv[x] - mode_v[x], limit)
                    sum_l[x] += dl + el
                    sum_u[x] += du + eu
                    sum_v[x] += dv + ev
                    count[x] += inside + within
            for x in range(width):
                share = float32(1) / max(count[x], float32(1))
                mode_l[x] += sum_l[x] * share
                mode_u[x] += sum_u[x] * share
                mode_v[x] += sum_v[x] * share


@kernel
def _pull(dl: float32, du: float32, dv: float32, limit: float32) -> tuple[float32, float32, float32, float32]:
    """A neighbour's offset and a count of 1 if its colour is within the bandwidth, and else zeros."""
    inside = float32(dl * dl + du * du + dv * dv <= limit)
    return inside * dl, inside * du, inside * dv, inside


@kernel
def _regions(modes: Array, limit: float32, min_region: int) -> tuple[Array, Array]:
    # Every stage works on the region graph that the stage before left, and the graph shrinks fast.
    labels, colours, edges = _join_pixels(modes, limit)
    renamed = np.arange(len(colours), dtype=uint32)
    parent = _close_pairs(colours, edges, limit)
    while True:
        colours = _merge(parent, colours)
        for index in range(renamed.size):
            renamed[index] = parent[renamed[index]]
        edges = _edges_of_small(parent, colours, edges, min_region)
        if not len(edges):
            break
        parent = _nearest_neighbours(colours, edges, min_region)
    for index in range(labels.size):
        labels[index] = renamed[labels[index]]
    return labels.reshape(modes.shape[1:]), colours[:, :3].copy()


@kernel
def _join_pixels(modes: Array, limit: float32) -> tuple[Array, Array, Array]:
    """Labels, (n, 4) mean colours with sizes, and (m, 2) adjacent pairs of the 4-connected regions."""
    width, size = modes.shape[2], modes[0].size
    flat = modes.reshape(3, size)
    as_left, as_above = _agrees(flat, 1, limit), _agrees(flat, width, limit)
    as_left[::width] = 0
    # Runs along rows come first, without a branch. Only links to the row above need a union.
    labels, links = np.empty(size, uint32), np.empty(size + 1, uint32)
    runs = linked = uint32(0)
    for index in range(size):
        runs += uint32(1) - as_left[index]
        labels[index] = runs - uint32(1)
    for index in range(size - width):
        below = uint32(index + width)
        links[linked] = index
        linked += as_above[below] & ~(as_left[below] & as_left[index] & as_above[below - uint32(1)])
    parent = np.arange(runs, dtype=uint32)
    for index in links[:linked]:
        _union(parent, labels[index], labels[index + uint32(width)])
    colours = np.zeros((_number(parent), 4), float32)
    for index in range(size):
        label = labels[index] = parent[labels[index]]
        for channel in range(3):
            colours[label, channel] += flat[channel, index]
        colours[label, 3] += float32(1)
    _divide(colours)
    return labels, colours, _adjacent(labels.reshape(-1, width))


@kernel
def _agrees(flat: Array, back: int, limit: float32) -> Array:
    agrees = np.zeros(flat.shape[1], np.uint8)
    later, lightness, u, v = agrees[back:], flat[0, back:], flat[1, back:], flat[2, back:]
    for index in range(later.size):
        dl, du, dv = lightness[index] - flat[0, index], u[index] - flat[1, index], v[index] - flat[2, index]
        later[index] = dl * dl + du * du + dv * dv < limit
    return agrees


@kernel
def _adjacent(labels: Array) -> Array:
    edges, found = np.empty((2 * labels.size + 1, 2), uint32), uint32(0)
    for y in range(len(labels)):
        row, below = labels[y], labels[min(y + 1, len(labels) - 1)]
        for neighbours in (row[1:], below):
            for x in range(neighbours.size):
                edges[found, 0], edges[found, 1] = row[x], neighbours[x]
                found += uint32(row[x] != neighbours[x])
    return edges[:found]


@kernel
def _distance(colours: Array, a: uint32, b: uint32) -> float32:
    dl, du, dv = colours[a, 0] - colours[b, 0], colours[a, 1] - colours[b, 1], colours[a, 2] - colours[b, 2]
    return float32(dl * dl + du * du + dv * dv)


@kernel
def _close_pairs(colours: Array, edges: Array, limit: float32) -> Array:
    parent = np.arange(len(colours), dtype=uint32)
    for edge in range(len(edges)):
        if _distance(colours, edges[edge, 0], edges[edge, 1]) < limit:
            _union(parent, edges[edge, 0], edges[edge, 1])
    return parent


@kernel
def _nearest_neighbours(colours: Array, edges: Array, min_region: int) -> Array:
    # A distance's bits, above the neighbour's number, make one integer whose minimum needs no branch.
    best = np.full(len(colours), np.iinfo(np.int64).max)
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        distance = np.int64(float32(_distance(colours, a, b)).view(np.int32)) << 32
        best[a], best[b] = min(best[a], distance | b), min(best[b], distance | a)
    parent = np.arange(len(colours), dtype=uint32)
    for region in range(len(colours)):
        if colours[region, 3] < min_region:
            _union(parent, uint32(region), uint32(best[region] & 0xFFFFFFFF))
    return parent


@kernel
def _edges_of_small(parent: Array, colours: Array, edges: Array, min_region: int) -> Array:
    small = colours[:, 3] < min_region
    kept = uint32(0)
    for edge in range(len(edges)):
        a, b = parent[edges[edge, 0]], parent[edges[edge, 1]]
        edges[kept, 0], edges[kept, 1] = a, b
        kept += uint32((a != b) & (small[a] | small[b]))
    return edges[:kept]


@kernel
def _union(parent: Array, a: uint32, b: uint32) -> None:
    """Rem's union with splicing. A parent's number is never above its child's."""
    while parent[a] != parent[b]:
        if parent[a] < parent[b]:
            a, b = b, a
        above = parent[a]
        parent[a] = parent[b]
        if above == a:
            return
        a = above


@kernel
def _number(parent: Array) -> int:
    """Replace each parent by the number of its tree, and count the trees."""
    count = 0
    for index in range(parent.size):
        above = parent[index]
        parent[index] = count
        count += above == index
        parent[index] = parent[above]
    return count


@kernel
def _merge(parent: Array, colours: Array) -> Array:
    merged = np.zeros((_number(parent), 4), float32)
    for region in range(len(colours)):
        for channel in range(3):
            merged[parent[region], channel] += colours[region, channel] * colours[region, 3]
        merged[parent[region], 3] += colours[region, 3]
    _divide(merged)
    return merged


@kernel
def _divide(colours: Array) -> None:
    for region in range(len(colours)):
        for channel in range(3):
            colours[region, channel] /= colours[region, 3]
