"""Histograms of what an audit goes by."""

import numpy as np

from scenedex.curate.audit.records import Distribution
from scenedex_storage.format.columns import Array

_BINS = 40
_TAIL = 0.002  # The share of images at each end that may not stretch the axis.


def distribution(name: str, issue: str, values: Array, limit: float, *, high_is_bad: bool = False) -> Distribution:
    """Of the values that are known, of which there must be one. The axis takes in the limit."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL]).tolist()
    low, high = min(low, limit), max(high, limit)
    room = (high - low) / 10 or 1
    low, high = max(min(low, limit - room * (not high_is_bad)), 0), max(high, limit + room)
    counts, edges = np.histogram(known.astype(float).clip(low, high), _BINS, (low, high))
    return Distribution(name, issue, edges.round(4).tolist(), counts.tolist(), round(limit, 4), high_is_bad)
