"""From an address that a user gives to its store."""

import os
from pathlib import Path

from scenedex_storage.errors import UsageError
from scenedex_storage.stores.addresses import check_location
from scenedex_storage.stores.protocol import Store


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store at a folder or an `s3://bucket/prefix`. Nothing is read or written yet."""
    text = os.fspath(location)
    check_location(text, "a store is a folder or s3://bucket/prefix")
    if text.startswith("s3://"):
        from scenedex_storage.stores.s3 import S3Store

        return S3Store(text)
    if "://" in text:
        raise UsageError("a store is a folder or s3://bucket/prefix, not another kind of address")
    from scenedex_storage.stores.folder import FolderStore

    return FolderStore(Path(os.path.realpath(os.path.expanduser(text))))
