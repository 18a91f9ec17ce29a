"""The histogram intersection kernel."""

import numpy as np
from numpy import float32

from scenedex_workers.arrays import Array
from scenedex_workers.kernel import kernel


def gram(values: Array) -> Array:
    """`K[i, j] = sum(min(values[i], values[j]))` for (n, d) values, as (n, n) float64."""
    padded = np.zeros((-(-len(values) // 4) * 4, values.shape[1]), float32)
    padded[: len(values)] = values
    return np.ascontiguousarray(_gram(padded)[: len(values), : len(values)])


@kernel
def _gram(values: Array) -> Array:
    # Tiles of 4 x 2 rows reuse each load, and a band of 32 rows stays in the cache.
    count = len(values)
    matrix = np.empty((count, count))
    for band in range(0, count, 32):
        for j in range(band, count, 2):
            p, q = values[j], values[j + 1]
            for i in range(band, min(band + 32, count), 4):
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
    return matrix
