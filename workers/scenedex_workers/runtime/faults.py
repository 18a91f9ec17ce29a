"""Sorting what goes wrong with Redis: it passes, or it lasts until a setting changes."""

import math
import time

import redis
from redis import exceptions

from scenedex_storage.errors import RefusedError, ScenedexError, UnavailableError
from scenedex_storage.stores import tls
from scenedex_workers.runtime.address import BrokerAddress

_PASSING_REPLIES = ("BUSY ", "NOREPLICAS ", "UNBLOCKED ")
_CLUSTER_ERRORS = (exceptions.AskError, exceptions.ClusterCrossSlotError, exceptions.ClusterDownError)
_FAILOVER_SECONDS = 30.0  # How long an address may lead to a replica before that counts as a mistake.
_SAME_FAILOVER_SECONDS = 10  # Refusals that are further apart than this belong to two failovers.


class Faults:
    def __init__(self, address: BrokerAddress) -> None:
        self._address = address
        self._first_read_only = self._last_read_only = -math.inf

    def explain(self, error: Exception) -> ScenedexError:
        """The error to raise for one of redis-py's, or for kombu's wrapping of one."""
        name = self._address.name
        cause = next((each for each in tls.causes(error) if isinstance(each, redis.RedisError)), error)
        trust = "check the host name, or add ?ssl_ca_certs=FILE to SCENEDEX_BROKER, with its authority's PEM file"
        address = "check the port, ssl_certfile and ssl_keyfile in SCENEDEX_BROKER"
        if fault := tls.lasting_fault(error, trust=trust, address=address):
            return RefusedError(f"no secure connection to {name}: {fault}")
        if refusal := self._refusal(cause):
            return RefusedError(f"{name} {refusal}")
        return UnavailableError(f"{name} does not answer ({type(cause).__name__})")

    def _refusal(self, error: BaseException) -> str | None:
        # Redis quotes the arguments of a command that it does not know, and those of a login are secret.
        said = str(error).rpartition("caused error: ")[2].partition(", with args")[0]
        if isinstance(error, redis.AuthenticationError):
            return "refuses the password; check SCENEDEX_BROKER"
        if isinstance(error, exceptions.InvalidResponse):
            return "answers in another protocol; check the port in SCENEDEX_BROKER"
        if not isinstance(error, redis.ResponseError) or isinstance(error, exceptions.MasterDownError):
            return None
        if isinstance(error, exceptions.ReadOnlyError):
            return None if self._is_failing_over() else "is a read-only replica; set SCENEDEX_BROKER to the primary"
        if isinstance(error, exceptions.NoPermissionError):
            denied = said.lower().rpartition("no permissions ")[2]
            return f"does not allow this user {denied}; grant that with ACL SETUSER"
        if isinstance(error, exceptions.OutOfMemoryError):
            return "is out of memory; raise its maxmemory, or delete keys"
        if isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in said:
            return "is a Redis Cluster, which Celery cannot use; set SCENEDEX_BROKER to a plain Redis"
        if "DB index" in said:
            return "has no database of that number; end SCENEDEX_BROKER with /0"
        if "unknown command" in said or "wrong number of arguments" in said:
            return f"lacks a command ({said}); use Redis 6.2 or later"
        if said.startswith(_PASSING_REPLIES):
            return None
        return f"refuses: {said.replace(self._address.password, '***') if self._address.password else said}"

    def _is_failing_over(self) -> bool:
        now = time.monotonic()
        if now - self._last_read_only > _SAME_FAILOVER_SECONDS:
            self._first_read_only = now
        self._last_read_only = now
        return now - self._first_read_only < _FAILOVER_SECONDS
