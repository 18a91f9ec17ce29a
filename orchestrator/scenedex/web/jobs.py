"""Long work for HTTP clients. Orders and outcomes are in the store, so a job outlasts its server."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec
from starlette.exceptions import HTTPException

from scenedex.collection import Collection, workspace_of
from scenedex.curate.grid.views import Guesses
from scenedex.progress import Watcher
from scenedex.web.orders import Order, summary_of
from scenedex_storage.errors import CancelledError, DamagedObjectError, MissingObjectError, NotFoundError, ScenedexError
from scenedex_storage.format import bundle
from scenedex_storage.format.columns import Ragged
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.retry import retry_for

UNFINISHED = 32
KEPT = 200
_DOUBLED_WITHIN = 2  # Seconds. A fit is never merged with one that has begun, since labels may have changed.


@dataclass(frozen=True)
class Job:
    """`result` is the matching command's JSON once the job is done. Lists of jobs leave it out.

    `version` is the collection's when it was asked for. `is_whole` says that it has no filter.
    """

    id: str
    kind: str
    sources: list[str]
    created: float
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    stage: str = ""
    done: int = 0
    total: int | None = None
    message: str = ""
    result: Any = None
    summary: str = ""
    version: int = 0
    is_whole: bool = False
    similar: bool = False


class _Followed(Watcher):
    def __init__(self, job: Job, order: Order) -> None:
        super().__init__()
        self.job, self.order = job, order

    def progress(self, stage: str, done: int, total: int | None) -> None:
        message = self.job.message if (stage, done) == (self.job.stage, self.job.done) else ""
        self.job = replace(self.job, stage=stage, done=done, total=total, message=message)

    def show(self, message: str) -> None:
        self.job = replace(self.job, message=message)


class Jobs:
    """Jobs that write run one after another. Those that only read have a lane of their own."""

    def __init__(self, collection: Collection, objects: Objects, roots: Sequence[str], guesses: Guesses) -> None:
        self.roots, self._guesses = roots, guesses
        self._collection, self._objects = collection, objects
        self._lanes = {writes: ThreadPoolExecutor(1) for writes in (False, True)}
        self._open: dict[str, _Followed] = {}
        self._ended: dict[str, Job] = {}
        self._lock = threading.RLock()

    def resume(self) -> None:
        store = self._objects.store
        for found in store.list("outcomes"):
            with suppress(MissingObjectError, DamagedObjectError):
                job = replace(self._objects.open(found.key).meta(Job), result=None)
                self._ended[job.id] = job
        for key in sorted(found.key for found in store.list("orders")):
            with suppress(MissingObjectError, DamagedObjectError):
                job, stored = self._objects.open(key).meta(tuple[Job, dict[str, Any]])
                order = msgspec.convert({"options": stored} | stored, Order)  # Format 1 has `k` and `method` on top.
                if job.id in self._ended:
                    store.delete(key)
                else:
                    self._queue(job, order)

    def submit(self, order: Order, uploads: Sequence[bytes] = ()) -> Job:
        """The same order gives the same job, while that waits or has only just begun."""
        order, name = order.within(self.roots), f"{time.time_ns() // 1000:013x}{secrets.token_hex(4)}"
        version = workspace_of(self._collection).log().catalog.sequence
        job = Job(
            name,
            order.kind,
            order.sources,
            time.time(),
            version=version,
            is_whole=not order.options.filter,
            similar=order.similar,
        )
        with self._lock:
            for followed in self._open.values() if not uploads else ():
                is_fresh = followed.job.state == "queued" or (
                    job.created - followed.job.created < _DOUBLED_WITHIN and order.kind != "fit"
                )
                if followed.order == order and (is_fresh or order.kind == "guess"):
                    return followed.job
            if len(self._open) >= UNFINISHED:
                raise HTTPException(429, f"{UNFINISHED} jobs are waiting already; try again when one has ended")
            self._objects.store.create(
                f"orders/{job.id}", bundle.pack({"files": Ragged.of_bytes(uploads)}, (job, order))
            )
            self._queue(job, order)
        return job

    def all(self) -> list[Job]:
        with self._lock:
            jobs = {name: followed.job for name, followed in self._open.items()} | self._ended
        return sorted(jobs.values(), key=lambda job: job.id, reverse=True)

    def get(self, name: str, *, result: bool = True) -> Job:
        if followed := self._open.get(name):
            return followed.job
        if not result and (job := self._ended.get(name)):
            return job
        with suppress(MissingObjectError, DamagedObjectError):
            if name in self._ended:
                return self._objects.open(f"outcomes/{name}").meta(Job)
        raise NotFoundError(f"there is no job {name!r}; the last {KEPT} are kept")

    def cancel(self, name: str) -> Job:
        if followed := self._open.get(name):
            followed.cancel()
            self._end(replace(followed.job, state="cancelled", message="what was done is kept"))
        return self.get(name)

    def close(self) -> None:
        """Stop every job without ending it, so that the next start resumes it."""
        for followed in list(self._open.values()):
            followed.cancel()
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)

    def _queue(self, job: Job, order: Order) -> None:
        followed = self._open[job.id] = _Followed(job, order)
        self._lanes[order.writes].submit(self._run, followed, order)

    def _run(self, followed: _Followed, order: Order) -> None:
        with suppress(CancelledError), retry_for(math.inf, followed.tell):
            followed.check()
            followed.job = replace(followed.job, state="running")
            outcome = self._outcome(followed, order)
            try:
                self._end(outcome)
            except CancelledError:
                raise
            except ScenedexError as error:  # The store is full. The order stays, for the next start.
                followed.job = replace(outcome, state="failed", message=str(error), result=None)

    def _outcome(self, followed: _Followed, order: Order) -> Job:
        try:
            files = self._objects.open(f"orders/{followed.job.id}").column("files")
            uploads = [files.row(index).tobytes() for index in range(len(files))]
            result = order.carry_out(self._collection.watched_by(followed), uploads, self.roots, self._guesses)
        except CancelledError:
            raise
        except (ScenedexError, HTTPException) as error:
            return replace(followed.job, state="failed", message=getattr(error, "detail", str(error)))
        except Exception:
            logging.getLogger("scenedex").exception("a job broke")
            return replace(followed.job, state="failed", message="the job broke; see the server's log")
        return replace(followed.job, state="done", result=result, summary=summary_of(result))

    def _end(self, job: Job) -> None:
        store = self._objects.store
        if not store.create(f"outcomes/{job.id}", bundle.pack({}, job)):  # A cancellation and the end may cross.
            job = self._objects.open(f"outcomes/{job.id}").meta(Job)
        with self._lock:
            self._ended[job.id] = replace(job, result=None)
            self._open.pop(job.id, None)
            old = [self._ended.pop(name).id for name in sorted(self._ended)[:-KEPT]]
        for key in (f"orders/{job.id}", *(f"outcomes/{name}" for name in old)):
            store.delete(key)
