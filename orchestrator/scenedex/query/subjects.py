"""From the images that a caller gives, as paths or bytes, to the subjects of queries."""

import os
from collections.abc import Iterable, Iterator

from scenedex.ingest.sources.found import Found, Unreadable, cause_of
from scenedex.ingest.sources.kinds import ARCHIVE, Selection
from scenedex.ingest.sources.listing import Lister, Location, archive_of, canonical, existing
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.errors import NotFoundError
from scenedex_workers import limits
from scenedex_workers.media import reading
from scenedex_workers.search.results import Subject

Image = Location | bytes | Subject
Images = Image | Iterable[Image]


def as_list(images: Images) -> list[Image]:
    return [images] if isinstance(images, str | os.PathLike | bytes | Subject) else list(images)


def subjects(images: Images) -> Iterator[Subject | Unreadable]:
    """Each image that is given or lies in a folder, an archive or a prefix that is."""
    for image in as_list(images):
        if isinstance(image, Subject):
            yield image
        elif isinstance(image, bytes):
            yield Subject("(bytes)", image)
        elif archive_of(path := canonical(image)):
            yield Subject(path, id=f"{image_ids([path])[0]:016x}")
        elif os.path.isfile(existing(image)) and not ARCHIVE.search(path):
            yield _loaded(Found(path, os.path.getsize(path), 0, ""))
        else:
            empty = True
            for each in Lister(Selection()).walk(path):
                if isinstance(each, Found | Unreadable):
                    empty = False
                    yield each if isinstance(each, Unreadable) else _loaded(each)
            if empty:
                raise NotFoundError(f"there is no image in {os.fspath(image)}")


def _loaded(found: Found) -> Subject | Unreadable:
    try:
        limits.check_bytes(found.size)
        return Subject(found.path, reading.read(found.path) if found.data is None else found.data)
    except reading.FILE_ERRORS as error:
        return Unreadable(found.path, cause_of(error))
