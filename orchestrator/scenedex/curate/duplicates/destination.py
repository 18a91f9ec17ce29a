"""The folder that duplicates are moved to. Its marker file keeps ingests out, and is the lock on it."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.kinds import MOVED_MARKER
from scenedex.ingest.sources.listing import Location, canonical, is_under
from scenedex.progress import Watcher
from scenedex_storage.catalog.snapshot import Catalog
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.marker import MARKER

_NOTE = b"Scenedex moved duplicates here, and `scenedex undo` moves them back. Ingests skip a folder with this file.\n"
_LOCK_EVERY = 0.1  # Seconds between tries.


def checked(location: Location, catalog: Catalog) -> str:
    """The folder's canonical path, if duplicates may be moved there."""
    folder = canonical(location)
    if folder.startswith("s3://"):
        raise UsageError(f"cannot move files to {folder}; name a local folder")
    above = folder
    while above != "/":
        if os.path.lexists(above) and not os.path.isdir(above):
            raise UsageError(f"{above} is a file; name a folder to move duplicates to")
        if os.path.exists(f"{above}/{MARKER}"):
            raise UsageError(f"cannot move files into the store {above}; name a folder outside it")
        above = os.path.dirname(above)
    if len(inside := catalog.under(catalog.positions(), [folder])):
        raise UsageError(
            f"{folder} holds images of the collection, such as {catalog.path(inside[0])}; name a folder of its own"
        )
    return folder


def path_below(folder: str, source: str, number: int) -> str:
    """Where a file goes: its whole path below the folder, with a number above 1 if that name is taken."""
    stem, extension = os.path.splitext(source)
    return folder + source if number == 1 else f"{folder}{stem} ({number}){extension}"


def marker_of(folder: str) -> str:
    return f"{folder}/{MOVED_MARKER}"


@contextmanager
def locked(folder: str, watcher: Watcher) -> Iterator[None]:
    """Make the folder and its marker, and wait until no other command moves files to it or from it."""
    try:
        descriptor = _lock(folder, watcher)
    except OSError as error:
        raise ScenedexError(f"cannot write to {folder}: {cause_of(error)}; no file was moved") from None
    try:
        yield
        with suppress(OSError):
            if os.listdir(folder) == [MOVED_MARKER]:
                os.unlink(marker_of(folder))
    finally:
        os.close(descriptor)


def remove_empty_folders(folder: str, targets: Iterable[str]) -> None:
    """Those that were made below `folder` for these paths."""
    for parent in set(map(os.path.dirname, targets)):
        with suppress(OSError):
            while parent != folder and is_under(parent, folder):
                with suppress(FileNotFoundError):
                    os.rmdir(parent)
                parent = os.path.dirname(parent)


def _lock(folder: str, watcher: Watcher) -> int:
    while True:
        os.makedirs(folder, exist_ok=True)
        with open(marker_of(folder), "ab", buffering=0) as marker, suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(marker.fileno())
            if os.path.samestat(status, os.stat(marker_of(folder))):  # The last holder may have removed it.
                if not status.st_size:
                    with suppress(OSError):  # A full disk must not keep an undo from emptying it.
                        marker.write(_NOTE)
                return os.dup(marker.fileno())
        watcher.tell(f"waiting for another command that moves files to or from {folder}")
        time.sleep(_LOCK_EVERY)
