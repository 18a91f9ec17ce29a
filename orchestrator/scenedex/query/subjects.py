"""From the images that a caller gives to the subjects of queries."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from scenedex.ingest.sources.found import Found, Unreadable, cause_of
from scenedex.ingest.sources.kinds import ARCHIVE, Selection
from scenedex.ingest.sources.listing import Lister, Location, archive_of, canonical, existing, own_path
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.errors import NotFoundError, UnreadableImageError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers import limits
from scenedex_workers.media import reading
from scenedex_workers.search.results import Subject

if TYPE_CHECKING:
    import PIL.Image

type Image = Location | bytes | IO[bytes] | PIL.Image.Image | Array | Subject
type Images = Image | Iterable[Image]


def as_list(images: Any) -> list[Image]:
    """One image or several, as a list. An array of four dimensions is a batch."""
    if getattr(images, "ndim", 0) == 2 and np.asarray(images).dtype.kind in "OUST":  # A table of paths.
        if images.shape[1] != 1:
            raise UsageError(f"a table of images has one column, not {images.shape[1]}")
        images = np.asarray(images)[:, 0]
    given = (
        list(images)
        if isinstance(images, Iterable) and not (_is_one(images) or isinstance(images, Mapping))
        else [images]
    )
    for each in given:
        if not _is_one(each):
            raise UsageError(
                f"an image is a path, bytes, a file, a Pillow image or an array, and not {type(each).__name__}"
            )
    return given


def subjects(images: Images, *, by_link: bool = False) -> Iterator[Subject | Unreadable]:
    """Each image that is given or lies in a folder, an archive or a prefix that is.

    With `by_link`, a link to a file is named by its own path.
    """
    for image in as_list(images):
        if not isinstance(image, str | os.PathLike):
            yield _in_memory(image)
        elif archive_of(path := canonical(image)):
            yield Subject(path, id=f"{image_ids([path])[0]:016x}")
        elif os.path.isfile(existing(image)) and not (ARCHIVE.search(path) or ARCHIVE.search(os.fspath(image))):
            yield _loaded(Found(path, os.path.getsize(path), 0, link=own_path(image)), by_link)
        else:
            empty = True
            for each in Lister(Selection()).walk(image):
                if isinstance(each, Found | Unreadable):
                    empty = False
                    yield each if isinstance(each, Unreadable) else _loaded(each, by_link)
            if empty:
                raise NotFoundError(f"there is no image in {os.fspath(image)}")


def _is_one(image: object) -> bool:
    if isinstance(image, np.ndarray):
        return image.ndim != 4 and not (image.ndim == 1 and image.dtype.kind in "OUST")
    is_pillow = "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image)
    is_plain = isinstance(image, str | os.PathLike | bytes | bytearray | memoryview | Subject)
    return is_plain or is_pillow or callable(getattr(image, "read", None))


def _in_memory(image: Any) -> Subject | Unreadable:
    if isinstance(image, Subject):
        return image
    if isinstance(image, bytes | bytearray | memoryview):
        return Subject("(bytes)", bytes(image))
    if hasattr(image, "read"):
        return _opened(image)
    from scenedex.query.pixels import file_of

    name = "(array)" if isinstance(image, np.ndarray) else os.fsdecode(getattr(image, "filename", "") or "(image)")
    try:
        return Subject(name, file_of(image, name))
    except UnreadableImageError as error:
        return Unreadable(name, str(error).removeprefix(f"{name}: "))


def _opened(file: Any) -> Subject | Unreadable:
    """The whole file, even if something has read from it before."""
    name = file.name if isinstance(getattr(file, "name", None), str) else "(file)"
    try:
        if getattr(file, "seekable", bool)():
            file.seek(0)
        if isinstance(file.read(0), str):
            raise UsageError(f'{name} is open as text; open it with "rb"')
        data = file.read(limits.FILE_BYTES + 1)
        limits.check_bytes(len(data))
    except (OSError, ValueError, UnreadableImageError) as error:
        return Unreadable(name, cause_of(error))
    return Subject(name, data)


def _loaded(found: Found, by_link: bool) -> Subject | Unreadable:
    try:
        limits.check_bytes(found.size)
        data = reading.read(found.path) if found.data is None else found.data
    except reading.FILE_ERRORS as error:
        return Unreadable(found.path, cause_of(error))
    return Subject(found.link if by_link and found.link else found.path, data)
