"""The pairs of contents that have been judged related."""

import numpy as np

from scenedex.curate.duplicates.decisions import Decisions
from scenedex.curate.duplicates.groups import KINDS
from scenedex.curate.duplicates.verdicts import Verdicts
from scenedex_storage.catalog.log import Log
from scenedex_storage.format.columns import Array

_LINK = np.dtype([("first", "<u8"), ("second", "<u8"), ("kind", "u1")])


def links(log: Log, verdicts: Verdicts) -> Array:
    """In both directions, with each kind's index in `KINDS`. A content of several images is related to itself.

    What a person has declared different is left out.
    """
    catalog, decisions = log.catalog, Decisions(log.catalog)
    hashes, counts = np.unique(catalog.attribute("hash", catalog.positions()), return_counts=True)
    twins = np.array([(content, content, 0) for content in hashes[counts > 1].tolist()], _LINK)
    related = ((*pair, KINDS.index(each.kind)) for pair, each in verdicts if each.kind and not decisions.apart(*pair))
    forwards = np.fromiter(related, _LINK)
    backwards = forwards.copy()
    backwards["first"], backwards["second"] = forwards["second"], forwards["first"]
    return np.concatenate([twins, forwards, backwards])
