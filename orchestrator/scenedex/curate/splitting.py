"""`split`: dividing images into train, val and test, with each picture and its like on one side."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.sparse import csr_array

from scenedex.curate.duplicates.chains import chains
from scenedex.curate.selection import check_names
from scenedex.progress import Watcher
from scenedex.workspace import Workspace
from scenedex_storage.catalog.edits import count_images
from scenedex_storage.catalog.filter import SPLITS, Filter
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.catalog.splits import store_drawn
from scenedex_storage.errors import NotFoundError, UsageError
from scenedex_storage.format.columns import Array

_USUAL = (0.8, 0.1, 0.1)
_SLACK = 0.02  # By which a label's share of a split may be off without a word.
_NAMED = 3


@dataclass(frozen=True)
class SplitReport:
    """Counts of images, in all and for each label. `largest_group` is the most that had to stay together."""

    train: int
    val: int
    test: int
    labels: dict[str, dict[str, int]]
    largest_group: int


def shares_of(train: float | None, val: float | None, test: float | None) -> tuple[float, ...]:
    """The shares that are not given get what is left: `train` if it is one of them, and else the others equally."""
    shares = (train, val, test)
    given = [share for share in shares if share is not None]
    if not given:
        return _USUAL
    if not all(isinstance(share, Real) and 0 <= share <= 1 for share in given):
        raise UsageError("a split's share is a number from 0 to 1, such as 0.8")
    left = round(1 - math.fsum(given), 9)
    if left < -0.011 or (len(given) == len(shares) and left > 0.011):
        raise UsageError(f"the shares add up to {1 - left:g}, and not to 1")
    if train is None:
        return max(left, 0), val or 0, test or 0
    return tuple(max(left, 0) / (len(shares) - len(given)) if share is None else share for share in shares)


def split(workspace: Workspace, filter: Filter, shares: tuple[float, ...], seed: int) -> SplitReport:
    log = workspace.log()
    catalog = log.catalog
    check_names(catalog, filter)
    if not len(positions := filter.positions(catalog)):
        raise NotFoundError("there is no image to split")
    with workspace.dispatcher() as dispatcher:
        groups = log.retrying(lambda: chains(log, dispatcher, catalog))
    classes, names = catalog.classes(positions)
    members = csr_array((np.ones(len(positions), np.int64), (groups[positions], classes)))
    held = _held_sides(catalog, groups, positions)
    sides = _deal(members, shares, held, seed)[groups[positions]]

    hashes, first = np.unique(catalog.attribute("hash", positions), return_index=True)
    before = catalog.attribute("source_split", positions)[catalog.attribute("drawn_split", positions) == 0]
    summary = f"{':'.join(f'{100 * share:g}' for share in shares)} with seed {seed}"
    store_drawn(log, hashes, [SPLITS[side] for side in sides[first].tolist()], summary)
    if replaced := int(np.count_nonzero(before)):
        workspace.watcher.tell(f"this replaces the splits that {replaced:,} images had from their folders")
    if len(joined := positions[np.isin(groups[positions], list(held))]):
        workspace.watcher.tell(
            f"like an image outside the filter, and so in its split: {count_images(len(joined))}, "
            f"such as {catalog.path(joined[0])}"
        )
    counts = np.zeros((len(names), len(SPLITS)), np.int64)
    np.add.at(counts, (classes, sides), 1)
    _tell_of_misses(workspace.watcher, counts, names, shares)
    labels = {name: dict(zip(SPLITS, row, strict=True)) for name, row in zip(names, counts.tolist(), strict=True)}
    train, val, test = counts.sum(axis=0).tolist()
    return SplitReport(train, val, test, {name: labels[name] for name in names if name}, int(members.sum(axis=1).max()))


def _held_sides(catalog: Catalog, groups: Array, positions: Array) -> dict[int, int]:
    """The groups that have an image in a split that is not drawn now, and that split's index."""
    others = np.setdiff1d(catalog.positions(), positions)
    splits = catalog.attribute("split", others)
    return {
        group: side
        for side, name in enumerate(SPLITS)
        for group in groups[others[catalog.texts.equal(splits, name)]].tolist()
    }


def _deal(members: csr_array, shares: tuple[float, ...], held: dict[int, int], seed: int) -> Array:
    """Each group's split, from its count of each class. The largest groups go first."""
    sizes = members.sum(axis=1)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    order = order[np.lexsort((-sizes[order], ~np.isin(order, list(held))))]
    bounds, cells = members.indptr.tolist(), list(zip(members.indices.tolist(), members.data.tolist(), strict=True))
    dealer, sides = _Dealer(members.sum(axis=0), shares), np.zeros(len(sizes), np.int64)
    for group in order.tolist():
        own = cells[bounds[group] : bounds[group + 1]]
        sides[group] = dealer.deal(own, held.get(group))
    return sides


class _Dealer:
    """A group goes to the split that is furthest behind in its classes, as Sainte-Laguë's method deals seats.

    What is left of a class after whole quotas goes where the fractions of all classes add up to most.
    """

    def __init__(self, totals: Array, shares: tuple[float, ...]) -> None:
        quotas = np.outer(shares, totals).round(6)
        self._quotas, self._fractions = quotas.tolist(), (quotas % 1).sum(axis=1).tolist()
        self._dealt = np.zeros_like(quotas).tolist()
        self._sides, self._largest = np.flatnonzero(shares).tolist(), int(np.argmax(shares))

    def deal(self, counts: list[tuple[int, int]], side: int | None) -> int:
        side = self._choose(counts) if side is None else side
        for each, count in counts:
            self._dealt[side][each] += count
        return side

    def _choose(self, counts: list[tuple[int, int]]) -> int:
        dealt, quotas = self._dealt, self._quotas

        def fullness(side: int) -> float:
            return float(sum(count * (dealt[side][each] + count / 2) / quotas[side][each] for each, count in counts))

        if not all(dealt[self._largest][each] for each, _ in counts):  # No class may be missing there.
            return self._largest
        fitting = [
            side for side in self._sides if all(dealt[side][each] + n <= quotas[side][each] for each, n in counts)
        ]
        [(each, count), *others] = counts
        if fitting or others or count > 1:
            return int(min(fitting or self._sides, key=fullness))
        behind = [side for side in self._sides if dealt[side][each] < quotas[side][each]]
        side: int = max(behind or self._sides, key=self._fractions.__getitem__)
        self._fractions[side] -= 1
        return side


def _tell_of_misses(watcher: Watcher, counts: Array, names: list[str], shares: tuple[float, ...]) -> None:
    sizes = counts.sum(axis=1, keepdims=True)
    is_off = abs(counts - sizes * shares) > np.maximum(_SLACK * sizes, 1)
    missed = np.flatnonzero((is_off | ((counts == 0) & np.greater(shares, 0))).any(axis=1)).tolist()
    if missed:
        some = "; ".join(f"{names[at] or 'no label'}: {':'.join(map(str, counts[at]))}" for at in missed[:_NAMED])
        more = f"; and {len(missed) - _NAMED:,} more" if len(missed) > _NAMED else ""
        watcher.tell(f"some labels have too few unrelated pictures to meet the shares ({some}{more})")
