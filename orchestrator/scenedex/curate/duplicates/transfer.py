"""Moving one file so that nothing is overwritten, and so that a kill at any point loses nothing.

Where the system can rename without replacing, that is the one step. Otherwise the file has two names for a moment.
A staging folder beside the target exists all that while, and tells `revert_half_move` that the second is ours.
"""

import ctypes
import errno
import os
import shutil
import stat
from contextlib import suppress

import xxhash

from scenedex.ingest.sources.kinds import STAGING
from scenedex_storage.catalog.entry import content_hash
from scenedex_storage.stores.folder import sync_folder
from scenedex_workers.media import reading

Content = tuple[int, int]  # A file's 128-bit hash.

_RENAMEAT2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)  # Only Linux has it.
_AT_FDCWD, _RENAME_NOREPLACE = -100, 1
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


class ChangedError(OSError):
    """A file is not what it was expected to be."""


def status_if_holds(path: str, content: Content) -> os.stat_result | None:
    """The status of a regular file that has this content, or None. It raises if the file is there and unreadable."""
    try:
        status = os.lstat(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    return status if stat.S_ISREG(status.st_mode) and content_hash(reading.read(path)) == content else None


def move(source: str, target: str, content: Content, seen: os.stat_result) -> None:
    """Move a file that had the status `seen` when its content was checked. On an OSError it stays where it is."""
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, *_UNSUPPORTED):
            raise
        _move_in_steps(source, target, content, seen)
        return
    if not _is_same(os.lstat(target), seen):
        _rename(target, source)
        raise ChangedError("it changed while it was being moved")


def revert_half_move(source: str, target: str, content: Content) -> None:
    """Clear up after a `move` that was killed, so that the file is in one place."""
    if not os.path.isdir(_staging(target)):
        return
    two_names = os.path.realpath(source) != os.path.realpath(target)
    if two_names and status_if_holds(source, content) and status_if_holds(target, content):
        os.unlink(target)
    _remove_staging(target)


def _move_in_steps(source: str, target: str, content: Content, seen: os.stat_result) -> None:
    os.mkdir(_staging(target))
    try:
        try:
            os.link(source, target)
        except FileExistsError:
            raise
        except OSError:  # Another file system, or one without links.
            _copy(source, target, content, seen)
        try:
            _sync_folders_above(target)
            if not _is_same(os.lstat(source), seen):
                raise ChangedError("it changed while it was being moved")
            os.unlink(source)
        except OSError:
            if os.path.lexists(source):
                os.unlink(target)
            raise
    except OSError:
        _remove_staging(target)
        raise
    _remove_staging(target)


def _copy(source: str, target: str, content: Content, seen: os.stat_result) -> None:
    partial = f"{_staging(target)}/file"
    with open(source, "rb") as old, open(partial, "xb") as new:
        shutil.copyfileobj(old, new)
        new.flush()
        with suppress(OSError):  # Not every user may set the owner, and not every file system has a mode.
            os.chown(partial, seen.st_uid, seen.st_gid)
        with suppress(OSError):
            shutil.copystat(source, partial)
        os.utime(partial, ns=(seen.st_atime_ns, seen.st_mtime_ns))
        os.fsync(new.fileno())
    if not status_if_holds(partial, content):
        raise ChangedError("its copy differs from it")
    try:
        _rename(partial, target)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        os.link(partial, target)


def _rename(source: str, target: str) -> None:
    """Rename, unless the target exists."""
    if not _RENAMEAT2:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if _RENAMEAT2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), _RENAME_NOREPLACE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _is_same(status: os.stat_result, seen: os.stat_result) -> bool:
    return os.path.samestat(status, seen) and (status.st_size, status.st_mtime_ns) == (seen.st_size, seen.st_mtime_ns)


def _sync_folders_above(path: str) -> None:
    """Any of them may be new, and a power cut must not take the copy with it."""
    while not os.path.ismount(path):
        path = os.path.dirname(path)
        if os.access(path, os.R_OK | os.W_OK):
            sync_folder(path)


def _staging(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, STAGING + xxhash.xxh3_64_hexdigest(os.fsencode(name)))


def _remove_staging(target: str) -> None:
    shutil.rmtree(_staging(target), ignore_errors=True)
