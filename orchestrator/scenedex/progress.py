"""How a long operation tells of its progress, and hears that it should stop."""

import logging
import threading
import time

from scenedex_storage.errors import CancelledError

_REPEAT_AFTER = 30


class Watcher:
    """Override `progress` and `show` to follow a run. Call `cancel` from another thread to stop it."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._told: dict[str, float] = {}

    def progress(self, stage: str, done: int, total: int | None) -> None:
        """Called often. `total` is None while it is unknown."""

    def show(self, message: str) -> None:
        logging.getLogger("scenedex").warning(message)

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError("stopped; what was done is kept, and the same command resumes")

    def tell(self, message: str) -> None:
        """Show a message, unless it was shown a moment ago."""
        self.check()
        if time.monotonic() >= self._told.get(message, 0):
            self._told[message] = time.monotonic() + _REPEAT_AFTER
            self.show(message)
