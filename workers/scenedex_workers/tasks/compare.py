"""The tasks behind `duplicates`: indexing described corners, proposing pairs, and judging them."""

from functools import lru_cache

import numpy as np

from scenedex_storage.catalog.log import Log
from scenedex_storage.errors import UnreadableImageError
from scenedex_storage.format.columns import Table
from scenedex_storage.format.objects import Objects, Ref
from scenedex_workers.duplicates import index
from scenedex_workers.duplicates.judging import judge, may_be_edit
from scenedex_workers.duplicates.pictures import Loaded
from scenedex_workers.duplicates.records import CORNER_INDEX, OVERLAP, Pair, Verdict
from scenedex_workers.tasks import messages
from scenedex_workers.tasks.running import reset_deadline, seconds_per_image
from scenedex_workers.vision.keypoints import THOROUGH, keypoints

_PROPOSED = 24  # Contents for each picture. A larger group is reached through its members.
_PROPOSED_OUTSIDE = 500  # The same for an outside picture, which has no members.
_DECODINGS = 5  # A pair may take as long as this many images may, which allows for compiling and slow links.
_LOADED = 512  # Stored thumbnails that a task keeps decoded.


def index_corners(request: messages.IndexCorners, objects: Objects) -> Ref:
    return _write(objects, index.indexed(list(index.stored_keypoints(objects, request.where))))


def merge_corners(request: messages.MergeCorners, objects: Objects) -> Ref:
    keep = None
    if request.purge:
        catalog = Log(objects).catalog
        keep = catalog.attribute("hash", catalog.positions())
    return _write(objects, index.merged([objects.open(key).table() for key in request.parts], keep))


def propose(request: messages.Propose, objects: Objects) -> messages.Proposed:
    parts = index.load(objects, request.parts)
    allowed = [np.ones(len(part.hashes), bool) for part in parts]
    queries, unreadable = list(index.stored_keypoints(objects, request.where)), []
    for picture in request.outside:
        try:
            queries.append((picture.hash, keypoints(Loaded.of(objects, picture).sharpest, THOROUGH)))
        except UnreadableImageError as error:
            unreadable.append(str(error))
    pairs, overlaps = [], []
    for content, query in queries:
        for found in index.look_up(query, parts, allowed, _PROPOSED_OUTSIDE if request.outside else _PROPOSED + 1):
            if found.hash == content:
                continue
            if request.similar or may_be_edit(found.warp):
                pairs.append(Pair(content, found.hash, tuple(found.warp.round(4).ravel().tolist())))
            else:
                overlaps.append((content, found.hash, found.score, found.warp.ravel()))
    return messages.Proposed(pairs, unreadable, np.array(overlaps, OVERLAP).tobytes())


def judge_pairs(request: messages.Judge, objects: Objects) -> list[Verdict]:
    pictures = {picture.hash: picture for picture in request.pictures}
    load = lru_cache(_LOADED)(lambda content: Loaded.of(objects, pictures[content]))
    verdicts = []
    for pair in request.pairs:
        reset_deadline(_DECODINGS * seconds_per_image())
        first, second = load(pair.first), load(pair.second)
        rough = np.reshape(pair.warp, (2, 3)) if pair.warp else index.rough_warp(first.gray, second.gray)
        verdicts.append(Verdict() if rough is None else judge(first, second, rough)[0])
    return verdicts


def _write(objects: Objects, table: Table) -> Ref:
    return objects.write("segments", table, rows=len(table["hash"]), families=(CORNER_INDEX,))
