"""Putting the service together, and running it."""

import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio.to_thread
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from threadpoolctl import threadpool_limits

from scenedex.collection import Collection, workspace_of
from scenedex.curate.grid.listings import Listings
from scenedex.ingest.sources.found import cause_of
from scenedex.ingest.sources.listing import existing
from scenedex.web import guards
from scenedex.web.jobs import Jobs
from scenedex.web.metrics import Metrics
from scenedex.web.replays import Replays
from scenedex.web.replies import Refusal, explain, refusal, reply
from scenedex.web.review import Reviews
from scenedex.web.routes import duplicates, edits, grid, images, queries
from scenedex.web.routes import jobs as job_routes
from scenedex.web.routes.parameters import check_query
from scenedex_storage.catalog.issues import ISSUES
from scenedex_storage.errors import ScenedexError, UsageError
from scenedex_storage.format.objects import Objects
from scenedex_storage.stores.opening import open_store
from scenedex_workers.search.results import Subject

_PAGE = Path(__file__).with_name("page")
_SHORTEST_TOKEN = 12


@dataclass(frozen=True)
class Service:
    """`issues` has the meaning of each issue that an audit looks for."""

    store: str
    roots: list[str]
    has_token: bool
    issues: dict[str, str]


def serve(store: str, broker: str | None, host: str, port: int, token: str | None, roots: Sequence[str]) -> None:
    if not token and not guards.is_loopback(host):
        raise UsageError(f"serving on {host or 'every address'} needs a secret in SCENEDEX_TOKEN")
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise UsageError(f"the token must be at least {_SHORTEST_TOKEN} ASCII characters")
    roots = [existing(root) for root in roots]
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else cause_of(error)
        raise ScenedexError(f"cannot listen on {host}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = _app(store, broker, token, roots)
    threadpool_limits(1)  # Requests are what runs in parallel.
    print(f"Serving at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", file=sys.stderr)
    config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])


def _app(store: str, broker: str | None, token: str | None, roots: Sequence[str]) -> FastAPI:
    collection, metrics = Collection(store, broker), Metrics()
    collection.create()
    collection.browse(limit=0)  # The catalog is read before the first request needs it.
    workspace = workspace_of(collection)
    workspace.isolates_uploads, listings = True, Listings(workspace)
    jobs = Jobs(collection, Objects(open_store(store)), roots, listings.guesses)
    # Without a broker, images are decoded on this machine. More at once than there are cores would only cost memory.
    turn: AbstractContextManager[Any] = nullcontext() if broker else threading.Semaphore(os.process_cpu_count() or 1)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = guards.IN_FLIGHT + 8
        jobs.resume()
        if not broker:
            threading.Thread(target=_warm_up, args=(collection,), daemon=True).start()
        yield
        jobs.close()

    app = FastAPI(
        title="Scenedex",
        version=version("scenedex"),
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts.
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys((ScenedexError, HTTPException, RequestValidationError), explain),
        responses={"4XX": {"model": Refusal}, 422: {"model": Refusal}, 503: {"model": Refusal}},
    )
    app.add_middleware(Replays)
    app.add_middleware(guards.Guards, token=token)
    app.add_middleware(metrics.timed)
    for router in (
        queries.router(collection, turn),
        images.router(collection, turn),
        grid.router(collection, listings, jobs),
        duplicates.router(collection, Reviews(workspace, jobs)),
        edits.router(collection, roots),
        job_routes.router(jobs),
    ):
        app.include_router(router, dependencies=[Depends(check_query)])

    @app.post("/api/session", status_code=204, tags=["service"])
    def session(request: Request) -> Response:
        """Trade the token for a cookie, as the page does."""
        response = Response(status_code=204)
        if token:
            secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(
                guards.COOKIE, guards.session_of(token), secure=secure, httponly=True, samesite="strict"
            )
        return response

    @app.delete("/api/session", status_code=204, tags=["service"])
    def sign_out() -> Response:
        """Take the cookie away again."""
        response = Response(status_code=204)
        response.delete_cookie(guards.COOKIE, httponly=True, samesite="strict")
        return response

    @app.get("/api/service", response_model=Service, tags=["service"])
    def service() -> Response:
        """How this server was started."""
        return reply(Service(workspace.objects().address.url, list(roots), bool(token), ISSUES))

    @app.get("/healthz", tags=["service"])
    async def health() -> Response:
        """Whether the process answers."""
        return reply({"ok": True})

    @app.get("/readyz", tags=["service"])
    def readiness() -> Response:
        """Whether the store answers and, with a broker, a worker serves queries. /api/status has the details."""
        try:
            cluster = collection.status().cluster
        except ScenedexError:
            return refusal(503, "the store cannot be read")
        if cluster and not any("query" in worker.slots for worker in cluster.workers):
            return refusal(503, "no worker is serving the query queue")
        return reply({"ok": True})

    @app.get("/metrics", response_class=Response, tags=["service"])
    def prometheus() -> Response:
        """Prometheus metrics."""
        return Response(metrics.text(collection.status()), media_type=CONTENT_TYPE_LATEST)

    app.get("/", include_in_schema=False)(lambda: FileResponse(_PAGE / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: RedirectResponse("/#/api"))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _warm_up(collection: Collection) -> None:
    """Start the process that answers uploads, and have it load its kernels and the index."""
    with suppress(ScenedexError):
        if collection.status().model:
            collection.search(Subject("", b"P5 8 8 255 " + bytes(64)), k=1)
