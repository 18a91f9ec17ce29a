"""One slot: a Celery worker on the solo pool, which takes a task only when it is free to run it."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker.consumer import Consumer

from scenedex_storage.errors import RefusedError, UnavailableError
from scenedex_storage.stores.retry import retry_for, with_retries
from scenedex_workers.runtime.broker import RECEIVING, TASK, Broker, queue_name
from scenedex_workers.runtime.connections import while_reading
from scenedex_workers.tasks import running

_REPLY_RETRY_SECONDS = 3


def log_as_json() -> None:
    """Write one JSON object a line to standard error."""
    handler = logging.StreamHandler()
    fields = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.ExtraAdder(),
        structlog.processors.TimeStamper("iso"),
    ]
    process = structlog.processors.CallsiteParameterAdder([structlog.processors.CallsiteParameter.PROCESS])
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*fields, process, structlog.processors.format_exc_info],  # type: ignore[list-item]
            processor=structlog.processors.JSONRenderer(),
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("scenedex").setLevel(logging.INFO)


def serve(url: str, queues: list[str], name: str, held: Any, refusal: Any, parent: int) -> None:
    """Take tasks until Redis goes away.

    Two pieces of shared memory inform the supervisor: `held` of the running task, and `refusal` of a lasting fault.
    """
    from scenedex_workers.runtime.warmup import warm_up

    running.follow_parent(parent)
    log_as_json()
    signals.setup_logging.connect(lambda **_: None, weak=False)
    warm_up()
    broker = Broker(url)

    @contextmanager
    def ending_if_refused() -> Iterator[None]:
        # Celery would log the error and end as it does in an outage, and the slot would be restarted without end.
        try:
            yield
        except RefusedError as error:
            refusal.value = str(error).encode()[: len(refusal) - 1]
            os._exit(1)

    @contextmanager
    def receiving() -> Iterator[None]:
        # On a slow link a large task is in no queue for a long time before it starts, and would count as lost.
        before = held.value
        held.value = before or RECEIVING.encode()
        try:
            yield
        finally:
            held.value = before

    class ReportingConsumer(Consumer):  # type: ignore[misc]
        def start(self) -> None:
            with ending_if_refused(), broker.explained():
                super().start()

    def run(task: Any, replies: str, kind: str, text: str) -> None:
        def deliver(answer: str) -> None:
            # If the reply is lost, the orchestrator sends the task again.
            with ending_if_refused(), suppress(UnavailableError), retry_for(_REPLY_RETRY_SECONDS):
                with_retries(lambda: broker.reply(replies, task.request.id, answer))

        held.value = f"{task.request.id} {replies}".encode()
        running.run(kind, text, deliver, name)
        held.value = b""

    while_reading.set(receiving)
    broker.app.task(name=TASK, bind=True)(run)
    options = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat", "quiet"), True)
    os.environ["C_FORCE_ROOT"] = "1"  # Celery's worry about root concerns pickle, which is never accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    broker.app.Worker(
        hostname=name,
        pool_cls="solo",
        consumer_cls=ReportingConsumer,
        concurrency=1,
        queues=list(map(queue_name, queues)),
        redirect_stdouts=False,
        **options,
    ).start()
