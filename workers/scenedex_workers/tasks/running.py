"""Running one request in a worker process: JSON in, JSON out, under a deadline."""

import importlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from scenedex_storage import errors
from scenedex_storage.format import records
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.retry import retry_for
from scenedex_workers import limits
from scenedex_workers.tasks import messages
from scenedex_workers.tasks.stores import objects_for

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)
# glibc would hand each image's arrays back to the system, and fault them in again for the next.
ENVIRONMENT = ONE_THREAD | {"MALLOC_MMAP_THRESHOLD_": str(16 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
_STORE_RETRY_SECONDS = 5
_WORKER_FAULTS = (errors.RefusedError, errors.UnavailableError, errors.WrongStoreError)
_LONGEST_TIMER = 10**8  # Seconds. Some systems refuse more.
_log = logging.getLogger("scenedex.worker")
_guarded = False


@dataclass(frozen=True)
class Failure:
    """An error on its way to the orchestrator, which raises it again.

    `worker` is set if the fault may lie in that worker's keys, mounts, cache or network, so that another may succeed.
    """

    kind: str
    message: str
    worker: str = ""

    def error(self) -> errors.ScenedexError:
        kind: type[errors.ScenedexError] = getattr(errors, self.kind, errors.ScenedexError)
        return kind(self.message)


def serve(request: messages.Request[Any], objects: Objects) -> Any:
    module, function = request.handler.split(".")
    return getattr(importlib.import_module(f"scenedex_workers.tasks.{module}"), function)(request, objects)


def run(kind: str, text: str, deliver: Callable[[str], None] = lambda _: None, worker: str = "") -> str:
    """Serve a request in this process's main thread, and return `[reply, failure]`. `deliver` gets that sooner."""
    global _guarded
    _guarded, started = True, time.monotonic()
    reply = failure = objects = None
    try:
        request = records.load(text, getattr(messages, kind))
        reset_deadline(request.seconds)
        with retry_for(_STORE_RETRY_SECONDS):
            if isinstance(request, messages.Ping):
                reply = True
            else:
                objects = objects_for(request)
                reply = serve(request, objects)
    except errors.ScenedexError as error:
        own = objects is None or isinstance(error, _WORKER_FAULTS)
        failure = Failure(type(error).__name__, str(error), worker if own else "")
    except Exception as error:
        _log.exception("task broke", extra={"task": kind})
        failure = Failure("ScenedexError", f"a worker's {kind} task broke: {error!r}")
    finally:
        reset_deadline(0)
    deliver(answer := records.dump((reply, failure)))
    outcome = {"error": failure.message} if failure else {}
    _log.info("task ended", extra={"task": kind, "seconds": round(time.monotonic() - started, 4), **outcome})
    return answer


def reset_deadline(seconds: float) -> None:
    """End this worker process unless it calls again in time. The default action of the alarm stops native code too."""
    if _guarded:
        signal.setitimer(signal.ITIMER_REAL, seconds)


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end when it does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def seconds_per_image() -> float:
    """How long decoding one image may take. Zero means no limit."""
    with suppress(ValueError):
        if (seconds := float(os.environ.get("SCENEDEX_IMAGE_TIMEOUT") or limits.SECONDS_PER_IMAGE)) >= 0:
            return min(seconds, _LONGEST_TIMER)
    raise errors.UsageError("SCENEDEX_IMAGE_TIMEOUT must be a number of seconds, such as 120 or 1.5")
