"""Telling images from archives and from clutter."""

import enum
import fnmatch
import re
from collections.abc import Callable, Sequence

from scenedex_workers.media.formats import FORMATS

_IMAGES = {extension for each in FORMATS for extension in each.extensions.split()}
# These are never opened. Camera raw files are here because they start like a TIFF.
_OTHERS = set(
    "3gp aae arw avi cls cr2 cr3 csv db dng htm html ini json lrv m4v md mkv mov mp3 mp4 "
    "mts nef npy nrw orf parquet pdf pef psd raf rw2 srw svg thm tsv txt wav webm xml xmp yaml".split()
)
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz|zst))$", re.IGNORECASE)
MOVED_MARKER = ".scenedex-moved"  # A file in each folder that duplicates were moved to.
STAGING = ".scenedex-moving-"  # Begins the name of a folder that holds a file while it is copied.
_CLUTTER = re.compile(rf"(^|/)(\._[^/]*$|(__MACOSX|@eaDir|\.git|\.thumbnails|{re.escape(STAGING)}[^/]*)/)")
# Folders of deleted files and of old versions. No name here is one that a person would give a folder of pictures.
_BIN_FOLDERS = (
    r"\.Trash[^/]*|\.local/share/Trash|Network Trash Folder",  # macOS and freedesktop
    r"\.DocumentRevisions-V\d+|\.MobileBackups|Backups\.backupdb|\.timemachine",  # macOS versions and Time Machine
    r"\$RECYCLE\.BIN|(RECYCLER|RECYCLED)/S-1-[\d-]+|System Volume Information|FileHistory/[^/]+/[^/]+/Data",  # Windows
    r"[#@.]recycle(bin|\.bin|_bin)?|\.@__recycle|\.SynologyWorkingDirectory",  # Synology, QNAP and Samba
    r"[#@.~]snapshots?|@Recently-Snapshot|@sharesnap|\.zfs/snapshot|\.snap|@GMT-[\d.-]+|timeshift(-btrfs)?/snapshots",
    r"\.stversions|\.sync/Archive|\.SyncArchive|\.SyncTrash|\.dropbox\.cache|\.debris",  # Syncthing, Resilio, MEGA
    r"files_trashbin|files_versions|__groupfolders/(trash|versions)",  # Nextcloud and ownCloud
    r"\.dtrash|\.picasaoriginals|\.globalTrash|\.trashBin|\.FilesByGoogleTrash",  # Photo programs and phones
)
_BIN = re.compile(
    rf"(^|/)({'|'.join(_BIN_FOLDERS)}|(?-i:RECYCLER))(?=/)|(^|/)\.trashed-[^/]*",  # The last is Android's, for a file.
    re.IGNORECASE,
)
_SIGNATURE = re.compile(b"|".join(each.signature for each in FORMATS), re.DOTALL)
HEAD = 16


class Kind(enum.Enum):
    IMAGE = enum.auto()
    ARCHIVE = enum.auto()
    OTHER = enum.auto()


class Selection:
    """Which files count. A pattern is matched against the path below the source and each tail of it.

    `include` and `exclude` are each one pattern or several.
    """

    def __init__(self, include: str | Sequence[str] = (), exclude: str | Sequence[str] = ()) -> None:
        self._include, self._exclude = _compiled(include), _compiled(exclude)

    def kind(self, relative: str, head: Callable[[], bytes]) -> Kind:
        """`head` gives the first bytes, and is asked only when the name does not tell."""
        extension = relative.rpartition(".")[2].lower()
        if _CLUTTER.search(relative) or in_bin(relative) or (self._exclude and self._exclude.match(relative)):
            return Kind.OTHER
        if extension not in _IMAGES and ARCHIVE.search(relative):
            return Kind.ARCHIVE
        if extension in _OTHERS or (self._include and not self._include.match(relative)):
            return Kind.OTHER
        return Kind.IMAGE if extension in _IMAGES or _SIGNATURE.match(head()) else Kind.OTHER


def in_bin(path: str) -> bool:
    """Whether a file lies in a recycle bin, a snapshot or a folder of old versions. A folder's path ends in a slash."""
    return bin_of(path) is not None


def bin_of(path: str) -> str | None:
    """The start of the path, up to the end of such a folder's name."""
    found = _BIN.search(path)
    return path[: found.end()] if found else None


def archives_above(path: str) -> list[str]:
    """The path's parents that are named like archives, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts)) if ARCHIVE.search(parts[end - 1])]


def _compiled(patterns: str | Sequence[str]) -> re.Pattern[str] | None:
    """A pattern that names a folder covers all that is in it."""
    if isinstance(patterns, str):
        patterns = [patterns] if patterns else []
    stems = [pattern.removeprefix("./").removeprefix("**/").strip("/") for pattern in patterns]
    forms = [form for stem in stems for form in (stem, f"*/{stem}", f"{stem}/*", f"*/{stem}/*")]
    return re.compile("|".join(map(fnmatch.translate, forms)), re.IGNORECASE) if forms else None
