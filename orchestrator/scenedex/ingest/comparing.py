"""Whether two contents are one picture, before and after an edit."""

from contextlib import suppress

import numpy as np

from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import DamagedObjectError, MissingObjectError
from scenedex_storage.format import shards
from scenedex_storage.format.columns import Array
from scenedex_storage.format.objects import Objects


def are_one_picture(objects: Objects, catalog: Catalog, pair: Array) -> bool:
    """For two rows: whether they were taken in the same second, or differ only as retouching makes them.

    In doubt they are not, since a missing label does less harm than a wrong one.
    """
    import simplejpeg

    from scenedex_workers.vision.retouching import is_retouched

    taken = catalog.contents.at("taken", catalog.contents.find(pair["hash"]))
    if np.equal(*taken):
        return True
    with suppress(MissingObjectError, DamagedObjectError):
        thumbnails = (shards.thumbnail(objects, *place) for place in pair[["shard", "slot"]].tolist())
        return is_retouched(*map(simplejpeg.decode_jpeg, thumbnails))
    return False
