"""Prometheus metrics."""

import time

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scenedex.upkeep.status import Status


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._seconds = Histogram("scenedex_request_seconds", "Requests", ["route", "status"], registry=registry)
        self._images = Gauge("scenedex_images", "Images in the collection", registry=registry)
        self._failed = Gauge("scenedex_failed_files", "Files that could not be read", registry=registry)
        self._waiting = Gauge("scenedex_queue_waiting", "Tasks in a queue", ["queue"], registry=registry)
        self._workers = Gauge("scenedex_workers", "Live workers", registry=registry)

    def text(self, status: Status) -> bytes:
        self._images.set(status.images)
        self._failed.set(status.failed)
        if status.cluster:
            self._workers.set(len(status.cluster.workers))
            for queue, depth in status.cluster.queues.items():
                self._waiting.labels(queue).set(depth)
        return generate_latest(self._registry)

    def timed(self, app: ASGIApp) -> ASGIApp:
        async def timing(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.perf_counter()

            async def observed(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    self._seconds.labels(route, message["status"]).observe(time.perf_counter() - started)
                await send(message)

            await app(scope, receive, observed)

        return timing
