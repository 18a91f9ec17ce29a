"""How many images each further condition of a filter would give."""

from dataclasses import dataclass, replace

import numpy as np

from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.findings import count_unaudited, current
from scenedex_storage.catalog.issues import NUMBERS
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array


@dataclass(frozen=True)
class Counts:
    """Each kind of count leaves out the filter's own condition of that kind, so it is what choosing another gives.

    `unaudited` counts the images of the whole collection that no audit has seen.
    """

    passing: int
    any_label: int
    unlabelled: int
    labels: dict[str, int]
    splits: dict[str, int]
    issues: dict[str, int]
    clusters: dict[int, int]
    unaudited: int


def counts(catalog: Catalog, filter: Filter, among: Array | bool) -> Counts:
    """`among` is one more condition, as a mask over all files."""
    conditions = {
        "label": Filter(label=filter.label, unlabelled=filter.unlabelled),
        "split": Filter(split=filter.split),
        "issue": Filter(issue=filter.issue),
        "cluster": Filter(cluster=filter.cluster),
    }
    masks = {kind: each.mask(catalog) for kind, each in conditions.items() if each}
    rest = replace(filter, label=None, unlabelled=False, split=None, issue=None, cluster=None).mask(catalog) & among

    def without(kind: str | None) -> Array:
        return np.flatnonzero(np.logical_and.reduce([rest, *(masks[each] for each in masks if each != kind)]))

    labels, issues = catalog.labels[without("label")], current(catalog).issues[without("issue")]
    clusters = catalog.attribute("cluster", without("cluster"))
    numbers, sizes = np.unique(clusters[~np.isnan(clusters)].astype(np.int64), return_counts=True)
    return Counts(
        passing=len(without(None)),
        any_label=len(labels),
        unlabelled=int((labels == 0).sum()),
        labels=catalog.text_counts(labels),
        splits=catalog.text_counts(catalog.attribute("split", without("split"))),
        issues={name: int(np.count_nonzero(issues & 1 << number)) for name, number in NUMBERS.items()},
        clusters=dict(zip(numbers.tolist(), sizes.tolist(), strict=True)),
        unaudited=count_unaudited(catalog),
    )
