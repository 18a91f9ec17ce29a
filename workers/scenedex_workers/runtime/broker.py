"""What orchestrators and workers keep in Redis: Celery queues, reply lists and heartbeats."""

import json
import math
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import redis
from celery import Celery
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from scenedex_storage.format import records
from scenedex_workers.runtime import connections
from scenedex_workers.runtime.address import BrokerAddress
from scenedex_workers.runtime.faults import Faults
from scenedex_workers.tasks.messages import QUEUES

TASK = "scenedex.run"
CRASHED = "crashed"
RECEIVING = "receiving"  # In a heartbeat, stands for the ticket of a task that has not all arrived.
HEARTBEAT = 1.0
_LEASE = 3.5
_TIMEOUTS = {"socket_timeout": 3, "socket_connect_timeout": 3}
_WORKERS = "scenedex:workers"
_REPLY_SECONDS = 600


@dataclass(frozen=True)
class Heartbeat:
    """A live worker: its slots for each queue, and the tickets of the tasks that it is running."""

    name: str
    host: str
    slots: dict[str, int]
    tickets: list[str]
    at: float


def queue_name(queue: str) -> str:
    return f"scenedex.{queue}"


def own_queue(queue: str, worker: str) -> str:
    """The part of a queue that one worker alone serves, for runs that must keep away from other workers."""
    return f"{queue}.{worker}"


def host_queue() -> str:
    """A queue that only this machine's workers serve, for health checks."""
    return f"host.{socket.gethostname()}"


class Broker:
    def __init__(self, url: str) -> None:
        self._address = address = BrokerAddress.parse(url)
        self.name, self._faults = address.name, Faults(address)
        self._redis = redis.Redis.from_url(address.url, retry=Retry(NoBackoff(), 0), **_TIMEOUTS, **address.tls)
        # from_url lets a rediss:// address overrule this class as an argument.
        self._redis.connection_pool.connection_class = (
            connections.TlsConnection if address.tls else connections.Connection
        )
        self._clock = -math.inf, 0.0  # This machine's time and Redis's, when last compared.

    @cached_property
    def app(self) -> Any:
        app = Celery("scenedex", set_as_current=False)
        app.conf.update(
            broker_read_url=self._address.url,
            broker_write_url=self._address.url,
            broker_transport=f"{connections.__name__}:Transport",
            broker_use_ssl=self._address.tls,
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_publish_retry=False,
            # The orchestrator sends lost tasks again, so Redis needs no copy of those that are running.
            broker_transport_options={
                **_TIMEOUTS,
                "max_retries": 0,
                "ack_emulation": False,
                "body_encoding": None,
                # kombu shares connections within a process by address and these options, whatever their TLS settings.
                "tls_settings": hash(frozenset(self._address.tls.items())),
            },
            # Celery's own reconnection backs off for up to 30 s. A slot ends instead, and its supervisor
            # starts another as soon as Redis answers.
            broker_connection_retry=False,
            broker_connection_retry_on_startup=False,
            worker_enable_remote_control=False,
        )
        return app

    def send(self, queue: str, ticket: str, replies: str, kind: str, text: str, expires: float) -> float:
        """Queue a task, and return the time at which it was sent."""
        if time.monotonic() - self._clock[0] > HEARTBEAT:
            self.now()
        sent = time.monotonic() - self._clock[0] + self._clock[1]
        with self.explained():
            self.app.send_task(
                TASK,
                (replies, kind, text),
                task_id=ticket,
                queue=queue_name(queue),
                headers={"sent": sent},
                expires=expires,
                argsrepr=kind,
                ignore_result=True,
                declare=[],
            )
        return sent

    def reply(self, replies: str, ticket: str, text: str) -> None:
        with self.explained():
            self._redis.pipeline(transaction=False).rpush(replies, f"{ticket} {text}").expire(
                replies, _REPLY_SECONDS
            ).execute()

    def receive(self, replies: str, wait: float) -> list[tuple[str, str]]:
        """The (ticket, text) replies that have come, or the first within `wait` seconds."""
        with self.explained():
            found = (self._redis.blpop([replies], wait) or ())[1:] if wait else self._redis.lpop(replies, 256) or ()
        return [(ticket, text) for ticket, _, text in (each.decode().partition(" ") for each in found)]

    def check(self) -> None:
        """Raise if Redis would refuse any worker: they write, and wait on several lists at once."""
        probe = f"scenedex:replies:{secrets.token_hex(8)}"
        self.reply(probe, "", "")
        with self.explained():
            self._redis.blpop([probe, f"{probe}-other"], 1)

    def oldest_sent(self, queue: str) -> float:
        """When the next task in a queue was sent. Any task sent before that has left the queue."""
        with self.explained():
            message = self._redis.lindex(queue_name(queue), -1)
        return float(json.loads(message)["headers"].get("sent", 0)) if message else float("inf")

    def depths(self, queues: Sequence[str]) -> dict[str, int]:
        with self.explained():
            return {queue: self._redis.llen(queue_name(queue)) for queue in queues}

    def beat(self, heartbeat: Heartbeat) -> None:
        with self.explained():
            self._redis.hset(_WORKERS, heartbeat.name, records.dump(heartbeat))

    def leave(self, name: str) -> None:
        with self.explained():
            self._redis.hdel(_WORKERS, name)
            queues = [queue_name(own_queue(queue, name)) for queue in QUEUES]
            bindings = [f"_kombu.{table}.{queue}" for table in ("binding", "binding_permanent") for queue in queues]
            with suppress(redis.ResponseError):  # Tidying up is no reason to stop a run.
                self._redis.delete(*queues, *bindings)

    def workers(self) -> list[Heartbeat]:
        """The workers whose lease has not lapsed."""
        with self.explained():
            now, beats = self.now(), [records.load(text, Heartbeat) for text in self._redis.hvals(_WORKERS)]
        for beat in beats:
            if now - beat.at > _REPLY_SECONDS:
                self.leave(beat.name)
        return sorted((beat for beat in beats if now - beat.at < _LEASE), key=lambda beat: beat.name)

    def now(self) -> float:
        """Redis's clock, which is the one that all machines share."""
        with self.explained():
            seconds, microseconds = self._redis.time()
        self._clock = time.monotonic(), float(seconds + microseconds / 1e6)
        return self._clock[1]

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the libraries' errors into UnavailableError if they pass, and RefusedError if they last."""
        try:
            yield
        except (redis.RedisError, OperationalError, OSError) as error:
            if isinstance(error, redis.ReadOnlyError):  # After a failover, the same name leads to the new primary.
                self._redis.connection_pool.disconnect(inuse_connections=False)
            raise self._faults.explain(error) from None
