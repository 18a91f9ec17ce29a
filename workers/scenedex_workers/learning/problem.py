"""What an HIK solver is given."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex_workers.arrays import Array


@dataclass(frozen=True)
class Setting:
    """The SVM's C, and the weight of the adjustable dimensions."""

    cost: float
    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The kernel is `sum(scale * min(x, y))` over non-negative `values` (n, d) that do not pass `top`."""

    values: Array
    labels: Array
    classes: int
    scale: Array
    top: Array
    adjustable: Array

    @classmethod
    def of(cls, values: Array, labels: Array, weights: Array, adjustable: Array) -> Problem:
        """Scale the kernel to unit variance, so that one grid of C suits every descriptor."""
        ordered = np.sort(values[:: len(values) // 512 + 1].astype(np.float32), axis=0)
        ranks = np.arange(len(ordered), dtype=np.float32)
        spread = (2 * ranks + 1 - len(ordered)) @ ordered / len(ordered) ** 2  # Half the mean of |x - y|.
        top = values.max(axis=0).astype(np.float32)
        varies = top > values.min(axis=0)
        scale = weights * varies / (float(spread @ weights) or 1)
        return cls(
            values=values,
            labels=labels,
            classes=int(labels.max()) + 1,
            scale=scale,
            top=np.where(top > 0, top, 1),
            adjustable=adjustable & varies,
        )

    def subset(self, rows: Array) -> Problem:
        return replace(self, values=self.values[rows], labels=self.labels[rows])
