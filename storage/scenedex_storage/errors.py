"""Every error that Scenedex raises on purpose. Each message names the cause and, if there is one, the remedy."""


class ScenedexError(Exception):
    """The root of all Scenedex errors."""


class UsageError(ScenedexError):
    """An argument or a setting is wrong."""


class NotFoundError(ScenedexError):
    """The collection, or something asked of it, does not exist."""


class NotIndexedError(ScenedexError):
    """An index lacks some images, so an answer could miss them."""


class UnreadableImageError(ScenedexError):
    """Bytes that are no image, a damaged one, or one past a limit."""


class UnavailableError(ScenedexError):
    """A server or a worker does not answer. Trying again later may succeed."""


class RefusedError(ScenedexError):
    """A server or a disk refuses these keys or settings. Trying again will not help until they change."""


class ObjectRefusedError(ScenedexError):
    """S3 refuses one object, such as an archived one. Others may still be read."""


class ConflictError(ScenedexError):
    """The collection has changed, so what was asked can no longer be done."""


class CancelledError(ScenedexError):
    """A run was asked to stop. What it had finished is kept."""


class WrongStoreError(ScenedexError):
    """A worker finds no collection, or another one, where its task names one."""


class MissingObjectError(ScenedexError):
    """The store has no object with that key."""

    @classmethod
    def in_store(cls, url: str, key: str) -> MissingObjectError:
        return cls(f"{url} has no object {key}; run `scenedex verify --repair`")


class DamagedObjectError(ScenedexError):
    """An object's bytes are not those that were written."""

    @classmethod
    def of(cls, key: str) -> DamagedObjectError:
        return cls(f"the object {key} is damaged; run `scenedex verify --repair`")


class DamagedCopyError(DamagedObjectError):
    """A local copy of an object was damaged, and has been dropped. The next reader fetches it again."""


class DamagedLogError(ScenedexError):
    """A log entry is damaged or missing, so what the collection holds is unknown."""

    key = ""
