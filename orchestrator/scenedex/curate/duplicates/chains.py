"""Chains of related pictures, which a split keeps on one side."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.find import prepare
from scenedex.curate.duplicates.links import links
from scenedex.dispatch.loop import Dispatcher
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array

# The score from which an overlap counts without a verdict. Among 5,000 crops, no unrelated pair reached 5.
_SURE = 8


def chains(log: Log, dispatcher: Dispatcher, catalog: Catalog) -> Array:
    """For each file of `catalog`, the number of its chain. The numbers go by content, and not by path.

    An overlap is judged only if it is in doubt and would join two chains, which spares nearly all.
    """
    comparer, verdicts, _ = prepare(log, dispatcher, Filter(), look_up=True)
    hashes = np.unique(catalog.attribute("hash", catalog.positions()))
    overlaps = verdicts.overlaps()
    overlaps = np.delete(overlaps, _declared_different(catalog, overlaps))
    ours, theirs = _indices(hashes, overlaps["ours"]), _indices(hashes, overlaps["theirs"])
    held = (ours >= 0) & (theirs >= 0)
    sure = held & (overlaps["score"] >= _SURE)

    def components() -> Array:
        related = links(log, verdicts)
        first = np.append(_indices(hashes, related["first"]), ours[sure])
        second = np.append(_indices(hashes, related["second"]), theirs[sure])
        both = (first >= 0) & (second >= 0)
        graph = coo_array((np.ones(both.sum(), bool), (first[both], second[both])), shape=(len(hashes),) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])

    numbers = components()
    comparer.judge_overlaps(overlaps[held & (numbers[ours] != numbers[theirs])])
    verdicts.save()
    return np.asarray(components()[_indices(hashes, catalog.attribute("hash"))])


def _indices(hashes: Array, wanted: Array) -> Array:
    """Where each is among the sorted `hashes`, or -1."""
    found = hashes.searchsorted(wanted).clip(max=len(hashes) - 1)
    return np.where(hashes[found] == wanted, found, -1)


def _declared_different(catalog: Catalog, overlaps: Array) -> list[int]:
    decisions, declared = Decisions(catalog), catalog.contents["hash"][catalog.contents["different"] != 0]
    both = np.flatnonzero(np.isin(overlaps["ours"], declared) & np.isin(overlaps["theirs"], declared)).tolist()
    return [at for at in both if decisions.apart(int(overlaps["ours"][at]), int(overlaps["theirs"][at]))]
