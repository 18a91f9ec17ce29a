"""Writing images into a new tree of folders, in formats that training libraries load."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from scenedex.ingest.moves import remedy_for
from scenedex.ingest.sources.found import EXPORTED, Found, Listed, cause_of
from scenedex.ingest.sources.listing import archive_of
from scenedex.ingest.sources.presence import Presence, relisted
from scenedex.output.file_names import Names
from scenedex.progress import Watcher
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.columns import Array
from scenedex_workers import limits
from scenedex_workers.media import reading
from scenedex_workers.media.formats import TIFF, format_of

# The formats that torchvision's ImageFolder takes, with the extensions by which it knows them.
_LOADED = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "WebP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "PPM": (".ppm", ".pgm"),
}
_UNFINISHED = ".scenedex-exporting-"
_JPEG_END = b"\xff\xd9"
_GREY_OF_16_BITS = b"\x10\0"  # In a PNG's header.
_JPEG_QUALITY = 95
_AHEAD = 8  # Files that are read before their turn.


@dataclass(frozen=True)
class _File:
    position: int
    path: str
    format: str
    size: int
    stamp: int
    content: int
    folder: str


@dataclass
class Written:
    linked: int = 0
    copied: int = 0
    converted: int = 0


def check_target(target: str) -> None:
    try:
        if os.path.lexists(target) and (inside := sorted(os.listdir(target))):
            if inside[0].startswith(_UNFINISHED):
                raise UsageError(f"an export to {target} is running or was killed; if so, delete its {inside[0]}")
            raise UsageError(f"{target} holds {inside[0]}; export to a new or an empty folder")
    except OSError as error:
        raise UsageError(f"cannot export to {target}: {cause_of(error)}") from None


def write_tree(
    catalog: Catalog, positions: Array, folders: list[str], target: str, watcher: Watcher, *, link: bool
) -> Written:
    """Put each image in its folder below `target`, where nothing shows until all are written."""
    formats = map(catalog.texts.__getitem__, catalog.attribute("format", positions).tolist())
    columns = (catalog.attribute(name, positions).tolist() for name in ("size", "stamp", "hash"))
    files = map(_File, positions.tolist(), catalog.paths(positions), formats, *columns, folders, strict=True)
    waiting = {file.path: file for file in sorted(files, key=lambda file: file.path)}
    # Folders of splits come before any file's name.
    names, written = {folder: Names(hides_splits="/" not in folder) for folder in set(folders)}, Written()

    with _staged(target) as root:

        def new_path(file: _File, format: str) -> str:
            watcher.check()
            watcher.progress("Exporting", written.linked + written.copied + written.converted, len(positions))
            stem, extension = os.path.splitext(file.path.rpartition("/")[2])
            extension = extension if extension.lower() in _LOADED[format] else _LOADED[format][0]
            return f"{root}/{file.folder}/{names[file.folder].new(stem, extension)}"

        for folder in names:
            os.makedirs(f"{root}/{folder}")
        presence = Presence(links_too=True)
        for file in [*waiting.values()] if link else ():
            if _can_link(file) and presence.holds(file.path, file.size, file.stamp, file.content):
                os.symlink(EXPORTED + waiting.pop(file.path).path, new_path(file, file.format))
                written.linked += 1
        rows = catalog.records(np.array([file.position for file in waiting.values()], np.int64), "size", "stamp")
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            loaded = pool.map(partial(_load, waiting), relisted(waiting, rows), buffersize=_AHEAD)
            for file, data, format, is_converted in loaded:
                with open(new_path(file, format), "xb") as output:
                    output.write(data)
                written.converted += is_converted
                written.copied += not is_converted
    return written


@contextmanager
def _staged(target: str) -> Iterator[str]:
    """A hidden folder in the target, whose contents move up when the block succeeds."""
    is_new, root = not os.path.lexists(target), None
    try:
        os.makedirs(target, exist_ok=True)
        root = tempfile.mkdtemp(prefix=_UNFINISHED, dir=target)
        yield root
        if os.listdir(target) != [os.path.basename(root)]:
            raise ScenedexError(f"something else has written to {target} meanwhile, so nothing was exported")
        for name in os.listdir(root):
            os.rename(f"{root}/{name}", f"{target}/{name}")
    except OSError as error:
        raise ScenedexError(f"cannot write {target}: {cause_of(error)}") from None
    finally:
        if root:
            shutil.rmtree(root, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # Unless it is empty.
                os.rmdir(target)


def _can_link(file: _File) -> bool:
    """Whether it is a local file that loads as it is."""
    if file.format not in _LOADED or file.path.startswith("s3://") or archive_of(file.path):
        return False
    try:
        with open(file.path, "rb", buffering=0) as opened:  # Most files tell by their first or last bytes.
            if file.format == "JPEG" and os.pread(opened.fileno(), 2, file.size - 2) == _JPEG_END:
                return True
            return _loads(opened.read() if file.format in ("JPEG", "TIFF", "PPM") else opened.read(32), file.format)
    except reading.FILE_ERRORS:
        return False


def _loads(data: bytes, format: str) -> bool:
    """Whether Pillow, which those libraries read with, takes the whole file and does not clip it to white."""
    if format == "JPEG" and not data.endswith(_JPEG_END):
        from scenedex_workers.media.jpeg_endings import lacks_end

        return not lacks_end(data)
    if format in ("TIFF", "PPM"):
        from scenedex_workers.media.decoding import decode

        picture = decode(data)
        return picture.is_whole and not picture.original.mode.startswith(("I", "F"))
    return format in _LOADED and not (format == "PNG" and data[24:26] == _GREY_OF_16_BITS)


def _load(files: Mapping[str, _File], listed: Listed) -> tuple[_File, bytes, str, bool]:
    """The bytes to write, their format, and whether they were converted."""
    file, data = files[listed.path], None
    if isinstance(listed, Found):
        with suppress(*reading.FILE_ERRORS):
            data = reading.read(file.path) if listed.data is None else listed.data
    if data is None or content_hash(data)[0] != file.content:
        raise ScenedexError(f"nothing was exported, since {file.path} is missing or changed; {remedy_for(file.path)}")
    format = file.format or (format_of(data) or TIFF).name  # A store of format 1 does not know it.
    return (file, data, format, False) if _loads(data, format) else (file, *_converted(data, format), True)


def _converted(data: bytes, format: str) -> tuple[bytes, str]:
    from PIL import Image

    from scenedex_workers.media.decoding import decode

    picture, output = decode(data, most_pixels=limits.BASELINE_JPEG_PIXELS), io.BytesIO()
    format = "PNG" if picture.alpha is not None or format in ("GIF", "TIFF", "PNG", "PPM") else "JPEG"
    Image.fromarray(picture.rgb).save(output, format, quality=_JPEG_QUALITY)
    return output.getvalue(), format
