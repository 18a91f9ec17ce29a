"""The stored verdicts on pairs of contents, the overlaps that were proposed, and which contents have been looked up."""

from collections.abc import Iterator, Sequence

import numpy as np

from scenedex.model.corner_index import replace_derived
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.format.columns import Array, Table
from scenedex_workers.duplicates.records import OVERLAP, VERDICTS, Verdict

_MOST_TABLES = 16  # Past this, they are written again as one.
_PAIR = np.dtype([("first", "<u8"), ("second", "<u8"), ("verdict", "<u4")])
_LOOKED_UP = np.dtype([("hash", "<u8"), ("sequence", "<i8")])


class Verdicts:
    """A pair is kept with its lower hash first. Verdicts repeat, so a table holds each distinct one once."""

    def __init__(self, log: Log) -> None:
        self._log, self._keys = log, [ref.key for ref in log.catalog.derived(VERDICTS)]
        self._known: dict[tuple[int, int], Verdict] = {}
        self._distinct: dict[Verdict, Verdict] = {}
        self._looked_up = [np.empty(0, _LOOKED_UP)]
        self._overlaps = [np.empty(0, OVERLAP)]  # One for each of `_looked_up`.
        for key in self._keys:
            stored = log.objects.open(key)
            table, verdicts = stored.table(), stored.meta(list[Verdict])
            for first, second, number in _records(table, _PAIR).tolist():
                if not (verdicts[number].unconfirmed and (first, second) in self._known):
                    self._known[first, second] = verdicts[number]
            self._looked_up.append(_records(table, _LOOKED_UP))
            self._overlaps.append(_records(table, OVERLAP))
        self._new: list[tuple[int, int]] = []
        self._saved = len(self._looked_up)

    def __iter__(self) -> Iterator[tuple[tuple[int, int], Verdict]]:
        return iter(self._known.items())

    def has(self, first: int, second: int) -> bool:
        return (min(first, second), max(first, second)) in self._known

    def between(self, first: int, second: int) -> Verdict | None:
        if first < second:
            return self._known.get((first, second))
        verdict = self._known.get((second, first))
        return verdict and verdict.reversed()

    def add(self, first: int, second: int, verdict: Verdict) -> None:
        if first > second:
            first, second, verdict = second, first, verdict.reversed()
        if self._known.get((first, second)) != verdict:
            self._known[first, second] = self._distinct.setdefault(verdict, verdict)
            self._new.append((first, second))

    def are_looked_up(self, catalog: Catalog, hashes: Array) -> Array:
        """Whether each content has been looked up since it last came into the collection."""
        done = np.concatenate(self._looked_up)
        latest, arrived = np.full(len(catalog.contents) + 1, -1), np.full(len(catalog.contents), catalog.sequence)
        np.maximum.at(latest, catalog.contents.find(done["hash"]), done["sequence"])
        images = catalog.positions()
        np.minimum.at(arrived, catalog.contents_of(images), catalog.attribute("version", images))
        return np.asarray((latest[:-1] >= arrived)[catalog.contents.find(hashes)])

    def overlaps(self) -> Array:
        """Records of the type `OVERLAP`, judged or not."""
        return np.concatenate(self._overlaps)

    def add_look_up(self, hashes: Array, sequence: int, overlaps: Array) -> None:
        """Note that these contents' pairs with all of the catalog at `sequence` are judged, but for the `overlaps`."""
        done = np.empty(len(hashes), _LOOKED_UP)
        done["hash"], done["sequence"] = hashes, sequence
        self._looked_up.append(done)
        self._overlaps.append(overlaps)

    def save(self) -> None:
        """Store what is new."""
        if self._new or self._saved < len(self._looked_up):
            done, overlaps = (
                np.concatenate([each[0], *each[self._saved :]]) for each in (self._looked_up, self._overlaps)
            )
            self._write([], self._new, done, overlaps)
            self._new, self._saved = [], len(self._looked_up)

    def tidy(self, keep: Array | None = None) -> None:
        """Write many tables again as one. With `keep`, leave out what is known of any other content."""
        pairs, done, overlaps = list(self._known), np.concatenate(self._looked_up), self.overlaps()
        before = len(pairs), len(done), len(overlaps)
        if keep is not None:
            live = set(keep.tolist())
            pairs = [pair for pair in pairs if live.issuperset(pair)]
            done = done[np.isin(done["hash"], keep)]
            overlaps = overlaps[np.isin(overlaps["ours"], keep) & np.isin(overlaps["theirs"], keep)]
        if len(self._keys) > _MOST_TABLES or (len(pairs), len(done), len(overlaps)) != before:
            self._write(self._keys, pairs, done, overlaps)

    def _write(self, old: list[str], pairs: Sequence[tuple[int, int]], done: Array, overlaps: Array) -> None:
        numbers: dict[Verdict, int] = {}
        rows = np.array([(*pair, numbers.setdefault(self._known[pair], len(numbers))) for pair in pairs], _PAIR)
        table = {name: each[name] for each in (rows, done, _distinct(overlaps)) for name in each.dtype.names or ()}
        ref = self._log.objects.write("segments", table, list(numbers), compress=table, families=(VERDICTS,))
        if replace_derived(self._log, old, [ref]):
            self._keys = [key for key in self._keys if key not in old] + [ref.key]


def _distinct(overlaps: Array) -> Array:
    """Each pair once, from the side with the better score."""
    overlaps = overlaps[(-overlaps["score"]).argsort(kind="stable")]
    return overlaps[np.unique(overlaps["ours"] ^ overlaps["theirs"], return_index=True)[1]]


def _records(table: Table, kind: np.dtype[np.void]) -> Array:
    names = kind.names or ()
    records = np.empty(len(table[names[0]]), kind)
    for name in names:
        records[name] = table[name]
    return records
