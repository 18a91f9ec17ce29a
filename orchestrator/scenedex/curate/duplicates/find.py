"""`duplicates`: the groups within a collection."""

import numpy as np

from scenedex.curate.duplicates.against import match_outside
from scenedex.curate.duplicates.comparing import Comparer
from scenedex.curate.duplicates.files import Files
from scenedex.curate.duplicates.grouping import Grouper
from scenedex.curate.duplicates.groups import DuplicateGroup
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex.dispatch.loop import Dispatcher
from scenedex.model.corner_index import update_corner_index
from scenedex.model.fit import WAITING
from scenedex.model.index import distinct_contents
from scenedex.progress import Watcher
from scenedex.query.subjects import Image
from scenedex.workspace import Workspace
from scenedex_storage.catalog.filter import Filter
from scenedex_storage.catalog.log import Log
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import NotFoundError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_workers.duplicates.records import Pair

_ROUNDS = 4  # Of judging members against their keeper. Each round can change who the keepers are.


def duplicates(
    workspace: Workspace, filter: Filter, against: list[Image] | None, *, similar: bool = False
) -> list[DuplicateGroup]:
    def find(log: Log) -> list[DuplicateGroup]:
        if not filter.mask(log.catalog).any():
            return []
        with workspace.dispatcher() as dispatcher:
            comparer, verdicts, files = prepare(log, dispatcher, filter, look_up=against is None)
            if against is not None:
                return match_outside(against, comparer, verdicts, files, workspace.watcher, similar=similar)
            hashes = comparer.catalog.attribute("hash")[filter.mask(comparer.catalog)]
            if similar:
                overlaps = verdicts.overlaps()
                comparer.judge_overlaps(
                    overlaps[np.isin(overlaps["ours"], hashes) & np.isin(overlaps["theirs"], hashes)]
                )
            groups = _groups(hashes, comparer, verdicts, files, similar)
            files.tell_of_gone()
        return groups

    return workspace.read(find)


def prepare(log: Log, dispatcher: Dispatcher, filter: Filter, *, look_up: bool) -> tuple[Comparer, Verdicts, Files]:
    """With `look_up`, the pairs of the images that pass are judged, as far as that has not been done before."""
    indexed, catalog = update_corner_index(log, dispatcher), log.catalog
    passing = filter.mask(catalog)
    rows = _comparable(catalog, np.flatnonzero(passing), dispatcher.watcher)
    files, verdicts = Files(catalog, passing, dispatcher.watcher), Verdicts(log)
    comparer = Comparer(log.objects, catalog, dispatcher, verdicts, files)
    if look_up:
        comparer.look_up(rows[~verdicts.are_looked_up(catalog, rows["hash"])], indexed)
    return comparer, verdicts, files


def _comparable(catalog: Catalog, images: Array, watcher: Watcher) -> Array:
    rows = distinct_contents(catalog, [shards.THUMBNAIL], images)
    if lost := int(catalog.holds(images).sum()) - len(rows):
        if not len(rows):
            raise NotFoundError(f"no image can be compared; {WAITING}")
        watcher.tell(f"{lost:,} images are compared by their bytes alone; {WAITING}")
    return rows


def _groups(hashes: Array, comparer: Comparer, verdicts: Verdicts, files: Files, similar: bool) -> list[DuplicateGroup]:
    distinct, counts = np.unique(hashes, return_counts=True)
    passing, repeated = set(distinct.tolist()), distinct[counts > 1].tolist()
    grouper = Grouper(verdicts, files, similar=similar)
    tried: set[tuple[int, int]] = set()
    verdicts.save()
    for _ in range(_ROUNDS):
        doubted = {pair for pair, verdict in verdicts if verdict.unconfirmed and passing.issuperset(pair)} - tried
        comparer.confirm([Pair(*pair) for pair in sorted(doubted)])
        tried |= doubted
        found = grouper.stars(passing, repeated)
        if not found.unjudged:
            break
        comparer.judge(found.unjudged)
    else:
        found = grouper.stars(passing, repeated, judged_only=True)
    verdicts.save()
    verdicts.tidy()
    return sorted(filter(None, map(grouper.group, found.stars)), key=lambda group: group.images[0].path)
