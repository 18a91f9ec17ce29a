"""`scenedex.json`, which says that a place holds a collection, which one, and in what format."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from scenedex_storage.errors import DamagedObjectError, MissingObjectError, NotFoundError, ScenedexError
from scenedex_storage.format import bundle, records
from scenedex_storage.format.checked import checksum
from scenedex_storage.stores.protocol import Store

FORMAT = 2
MARKER = "scenedex.json"
_FOLDERS = ("log", "checkpoints", "orders", "outcomes", "shards", "models", "segments")


class DamagedMarkerError(DamagedObjectError):
    """A collection's marker is damaged or missing."""


@dataclass(frozen=True)
class Marker:
    format: int
    id: str = ""
    checksum: int | None = None  # Format 1 has none.


def read(store: Store) -> Marker:
    damage = DamagedMarkerError(f"{store.url}/{MARKER} is damaged or missing; run `scenedex verify --repair`")
    try:
        marker = records.load(store.get(MARKER), Marker)
    except MissingObjectError:
        if not _has_log(store):
            raise NotFoundError(
                f"there is no collection at {store.url}; make one with `scenedex ingest FOLDER`"
            ) from None
        try:
            marker = records.load(store.get(MARKER), Marker)  # Another process may have just made it.
        except MissingObjectError:
            raise damage from None
    except ValueError:
        raise damage from None
    if marker.checksum not in (None, _checksum(marker.format, marker.id)):
        raise damage
    if marker.format > FORMAT:
        raise ScenedexError(
            f"{store.url} has store format {marker.format}, and this Scenedex reads up to {FORMAT}; upgrade it"
        )
    if not marker.id.isalnum():
        raise damage
    return marker


def create(store: Store) -> None:
    """Mark an empty place as a collection, unless it is one."""
    with suppress(NotFoundError):
        read(store)
        return
    probe = f"tmp/{secrets.token_hex(8)}"
    store.create(probe, b"first")
    overwrote = store.create(probe, b"second")
    store.delete(probe)
    if overwrote:
        raise ScenedexError(
            f"{store.url} cannot hold a store: its server ignores If-None-Match, so commits could be lost"
        )
    # Cleaning up deletes what it does not know in these folders, so they must not be someone else's.
    if any(next(store.list(folder), None) for folder in _FOLDERS):
        with suppress(NotFoundError):
            read(store)
            return
        raise ScenedexError(f"{store.url} holds other files and no {MARKER}; choose an empty place for the store")
    store.create(MARKER, _packed(secrets.token_hex(16)))


def rewrite(store: Store, id: str = "") -> None:
    """Write the marker of today's format, with this id or a new one."""
    store.replace(MARKER, _packed(id or secrets.token_hex(16)))


def _has_log(store: Store) -> bool:
    with suppress(MissingObjectError):
        return any(store.get(found.key, 0, len(bundle.MAGIC)) == bundle.MAGIC for found in store.list("log"))
    return False


def _packed(id: str) -> bytes:
    return records.dump(Marker(FORMAT, id, _checksum(FORMAT, id))).encode()


def _checksum(format: int, id: str) -> int:
    return checksum(ascii((format, id)).encode())
