"""The interface of an executor. It moves text, and knows nothing of the work."""

import enum
from typing import Protocol


class Interruption(enum.Enum):
    CRASHED = "its process died or passed its deadline"
    LEASE_EXPIRED = "its worker went silent while running it"
    LOST = "it vanished before any worker started it"


class Executor(Protocol):
    def slots(self, queue: str) -> int:
        """How many tasks of this queue can run at once."""

    def send(self, ticket: str, queue: str, kind: str, text: str) -> None: ...

    def poll(self, wait: float) -> list[tuple[str, str | Interruption]]:
        """The tickets that have ended, each with its reply or its interruption."""

    def avoid(self, worker: str, queue: str) -> bool:
        """Send this worker nothing more, and say whether another one serves the queue."""

    def rest(self, worker: str) -> None:
        """For a while, send this worker a task only if no other can take it."""

    def close(self) -> None:
        """Give up the tasks that have not ended."""
