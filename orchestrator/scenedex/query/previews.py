"""Large pictures for the page."""

from contextlib import suppress
from functools import partial

import numpy as np

from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.presence import relisted
from scenedex.query.listing import info, thumbnail
from scenedex.query.sending import send
from scenedex.workspace import Workspace
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.errors import ScenedexError
from scenedex_storage.stores.retry import retry_for
from scenedex_workers.media import reading
from scenedex_workers.search.results import Rendered, Subject
from scenedex_workers.tasks import messages

SIDE = 2048


def of_upload(workspace: Workspace, upload: Subject, side: int = SIDE) -> Rendered:
    return send(workspace, [upload], partial(messages.Preview, side=side), lambda *_: Rendered(b"", 0, 0))[0]


def of_image(workspace: Workspace, image: str) -> tuple[Rendered, bool]:
    """From the image's file, and True. Or its thumbnail and False, if the file is away or holds anything else now."""
    catalog = workspace.log().catalog
    rows, known = catalog.rows_at(np.array([catalog.position_of(image)])), info(catalog, image)
    with suppress(OSError, ScenedexError), retry_for(0):
        if isinstance(found := next(relisted([known.path], rows)), Found):
            data = reading.read(found.path) if found.data is None else found.data
            if content_hash(data) == (rows["hash"][0], rows["hash2"][0]):
                return of_upload(workspace, Subject(known.path, data)), True
    return Rendered(workspace.read(lambda log: thumbnail(log, image)), known.width, known.height), False
