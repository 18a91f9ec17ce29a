"""A health check with a real task, since a worker that has stopped consuming still has a heartbeat."""

import secrets
import socket

from scenedex_storage.errors import UnavailableError
from scenedex_storage.format import records
from scenedex_storage.format.objects import Address
from scenedex_workers.runtime.broker import Broker, host_queue
from scenedex_workers.tasks.messages import Ping

_TRIES = 4
_WAIT = 2


def check_worker(url: str) -> None:
    """Raise unless a worker on this machine answers a task, or is busy with one."""
    broker, ticket = Broker(url), secrets.token_hex(8)
    replies = f"scenedex:replies:{ticket}"
    broker.send(host_queue(), ticket, replies, Ping.__name__, records.dump(Ping(Address("", ""))), _TRIES * _WAIT)
    for _ in range(_TRIES):
        if broker.receive(replies, _WAIT) or any(
            beat.tickets for beat in broker.workers() if beat.host == socket.gethostname()
        ):
            return
    raise UnavailableError(f"no worker on this machine took a task within {_TRIES * _WAIT} s")
