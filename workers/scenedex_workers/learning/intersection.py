"""The histogram intersection kernel."""

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel
from scenedex_workers.learning.threads import in_parallel

_BAND = 32  # Rows, which stay in the cache while the others pass by.


def gram(values: Array) -> Array:
    """`K[i, j] = sum(min(values[i], values[j]))` for (n, d) values, as (n, n) float64."""
    padded = np.zeros((-(-len(values) // 4) * 4, values.shape[1]), float32)
    padded[: len(values)] = values
    matrix = np.empty((len(padded),) * 2)
    in_parallel(lambda band: _fill_band(padded, band, matrix), range(0, len(padded), _BAND))
    return np.ascontiguousarray(matrix[: len(values), : len(values)])


@kernel
def _fill_band(values: Array, band: int, matrix: Array) -> None:
    # Tiles of 4 x 2 rows reuse each load.
    count = len(values)
    for j in range(band, count, 2):
        p, q = values[j], values[j + 1]
        for i in range(band, min(band + _BAND, count), 4):
            a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
            ap = bp = cp = dp = aq = bq = cq = dq = float32(0)
            for k in range(values.shape[1]):
                ap += a[k] if a[k] < p[k] else p[k]
                bp += b[k] if b[k] < p[k] else p[k]
                cp += c[k] if c[k] < p[k] else p[k]
                dp += d[k] if d[k] < p[k] else p[k]
                aq += a[k] if a[k] < q[k] else q[k]
                bq += b[k] if b[k] < q[k] else q[k]
                cq += c[k] if c[k] < q[k] else q[k]
                dq += d[k] if d[k] < q[k] else q[k]
            for offset, (first, second) in enumerate(((ap, aq), (bp, bq), (cp, cq), (dp, dq))):
                matrix[i + offset, j] = matrix[j, i + offset] = first
                matrix[i + offset, j + 1] = matrix[j + 1, i + offset] = second
