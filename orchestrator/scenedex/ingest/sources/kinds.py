"""Telling images from archives and from clutter."""

import enum
import fnmatch
import re
from collections.abc import Callable, Sequence

from scenedex.ingest.sources.found import Found, Skipped
from scenedex_workers.media.formats import FORMATS, format_of

IMAGE_EXTENSIONS = {extension for each in FORMATS for extension in each.extensions.split()}
# These are never opened. Camera raw files are here because they start like a TIFF.
_OTHERS = set(
    "3gp aae arw avi cls cr2 cr3 csv db dng htm html ini json jsonl lrv m4v md mkv mov mp3 mp4 "
    "mts nef npy nrw orf pdf pef psd raf rw2 srw svg thm tsv txt wav webm xml xmp yaml".split()
)
ARCHIVE = re.compile(r"\.(zip|parquet|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz|zst))$", re.IGNORECASE)
MOVED_MARKER = ".scenedex-moved"  # A file in each folder that duplicates were moved to.
STAGING = ".scenedex-moving-"  # Begins the name of a hidden folder that holds a file while it is copied.
_CLUTTER = re.compile(r"(^|/)(\._[^/]*$|(__MACOSX|@eaDir)/)")
_HIDDEN = re.compile(r"(^|/)\.(?!\./)[^/]+/")
_METADATA = ("metadata.csv", "metadata.jsonl")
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
HEAD = 16


class Kind(enum.Enum):
    """What a file is. The values are the reasons that a report gives for skipping one."""

    IMAGE = "listed twice"
    ARCHIVE = "an archive inside an archive"
    LABELS = "labels or metadata"
    HIDDEN = "hidden, or a system's clutter"
    BINNED = "in a bin, or set aside"
    EXCLUDED = "left out by a pattern"
    OTHER = "not an image"


class Selection:
    """Which files count. A pattern is matched against the path below the source and each tail of it.

    With `hidden`, hidden folders count too.
    """

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = (), *, hidden: bool = False) -> None:
        self._include, self._exclude, self._hidden = _compiled(include), _compiled(exclude), hidden

    def kind(self, relative: str, head: Callable[[], bytes]) -> Kind:
        """`head` gives the first bytes, and is asked only when the name does not tell."""
        extension = relative.rpartition(".")[2].lower()
        if in_bin(relative):
            return Kind.BINNED
        if _CLUTTER.search(relative) or (not self._hidden and _HIDDEN.search(relative)):
            return Kind.HIDDEN
        if self._exclude and self._exclude.match(relative):
            return Kind.EXCLUDED
        if extension in _OTHERS:
            return Kind.LABELS if relative.rpartition("/")[2] in _METADATA else Kind.OTHER
        if extension not in IMAGE_EXTENSIONS and ARCHIVE.search(relative):
            return Kind.ARCHIVE
        if self._include and not self._include.match(relative):
            return Kind.EXCLUDED
        return Kind.IMAGE if extension in IMAGE_EXTENSIONS or format_of(head()) else Kind.OTHER


def skipped(found: Found, kind: Kind, data: bytes | None = None) -> Skipped:
    holds_images = found.path.rpartition(".")[2].lower() in IMAGE_EXTENSIONS or ARCHIVE.search(found.path)
    return Skipped(found.path, kind.value, data, found.place if kind is Kind.EXCLUDED and holds_images else None)


def is_sidecar(name: str) -> bool:
    """Whether an archive's member may hold the label of the image that is named like it."""
    return name.lower().endswith((".cls", ".json"))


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


def _compiled(patterns: Sequence[str]) -> re.Pattern[str] | None:
    """A pattern that names a folder covers all that is in it."""
    stems = [pattern.removeprefix("./").removeprefix("**/").strip("/") for pattern in patterns if pattern]
    forms = [form for stem in stems for form in (stem, f"*/{stem}", f"{stem}/*", f"*/{stem}/*")]
    return re.compile("|".join(map(fnmatch.translate, forms)), re.IGNORECASE) if forms else None
