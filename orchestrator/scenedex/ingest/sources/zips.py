"""Reading a zip file."""

import copy
import shlex
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from scenedex.ingest.sources.found import Found
from scenedex.ingest.sources.member import Member, check_expansion
from scenedex_workers import limits

_ENCRYPTED, _UTF_8 = 0x1, 0x800  # Flags.
_DEFLATE64 = 9
_PIECE = 4096  # Compressed bytes at a time. They expand to less than 100 MB.


def members(file: IO[bytes], archive: Found, encoding: str | None, tell: Callable[[str], None]) -> Iterator[Member]:
    """`encoding` is for the names that are not UTF-8."""
    with zipfile.ZipFile(file) as opened:
        files = [entry for entry in opened.infolist() if not entry.is_dir()]
        check_expansion(sum(entry.file_size for entry in files if entry.file_size <= limits.FILE_BYTES), archive)
        names = [_name(entry, encoding) for entry in files]
        if None in names:
            tell(
                f"{archive.path} does not say how its names are encoded, and they are not {encoding or 'UTF-8'}. "
                f"If {shlex.quote(files[names.index(None)].filename)} is garbled, ingest it again with --prune "
                "and a --zip-encoding such as cp932 (Japanese), gbk (Chinese), cp949 (Korean) or cp866 (Cyrillic)"
            )
        for entry, name in zip(files, names, strict=True):
            modified = time.mktime((*entry.date_time, 0, 0, -1)) if entry.date_time[1] else None
            yield Member(name or entry.filename, entry.file_size, entry.CRC, modified, partial(_read, opened, entry))


def _name(entry: zipfile.ZipInfo, encoding: str | None) -> str | None:
    """macOS and `zip` write UTF-8 without its flag. An extra field may have replaced the name with a Unicode one."""
    if entry.flag_bits & _UTF_8 or entry.filename.isascii() or entry.filename != entry.orig_filename:
        return entry.filename
    for each in filter(None, ("utf-8", encoding)):
        with suppress(UnicodeDecodeError):
            return entry.filename.encode("cp437").decode(each)
    return None


def _read(opened: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & _ENCRYPTED:
        raise ValueError("the member is encrypted")
    if entry.compress_type == _DEFLATE64:
        return _read_deflate64(opened, entry)
    try:
        with opened.open(entry) as member:
            return member.read(entry.file_size + 1)  # Asking for a size keeps a lying header from filling the memory.
    except NotImplementedError:
        raise ValueError(f"zip compression method {entry.compress_type} is not supported; unpack the zip") from None


def _read_deflate64(opened: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    import inflate64

    packed = copy.copy(entry)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
    del packed.CRC
    inflater, data = inflate64.Inflater(), bytearray()
    with opened.open(packed) as member:
        while len(data) <= entry.file_size and (piece := member.read(_PIECE)):
            data += inflater.inflate(piece)
    if len(data) != entry.file_size or zlib.crc32(data) != entry.CRC:
        raise ValueError("the member is damaged")
    return bytes(data)
