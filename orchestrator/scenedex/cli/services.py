"""Commands that run until they are stopped."""

from typing import Annotated

import typer
from typer import Option

from scenedex.cli.options import STORE, Broker, Store
from scenedex_storage.errors import UsageError

app = typer.Typer()


@app.command()
def worker(
    queues: Annotated[str, Option(help="The queues to serve.")] = "ingest,reduce,query",
    concurrency: Annotated[
        int | None,
        Option(min=1, help="Ingest and reduce slots; queries get one more. [default: one for each core]"),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only test that this machine's worker takes tasks.")] = False,
    store: Annotated[str | None, Option(hidden=True)] = None,  # Each task names its store.
    broker: Broker = None,
) -> None:
    """Run Celery workers until stopped."""
    if not broker:
        raise UsageError("a worker needs --broker or SCENEDEX_BROKER")
    if check:
        from scenedex.dispatch.health import check_worker

        check_worker(broker)
        return
    from joblib import cpu_count

    from scenedex_workers.runtime.supervisor import work

    work(broker, [queue.strip() for queue in queues.split(",")], concurrency or cpu_count())


@app.command()
def serve(
    host: Annotated[str, Option(help="Any address but this machine's own needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    token: Annotated[str | None, Option(envvar="SCENEDEX_TOKEN", help="The secret that clients must send.")] = None,
    root: Annotated[list[str] | None, Option(help="A folder or s3:// prefix under which clients may ingest.")] = None,
    store: Store = STORE,
    broker: Broker = None,
) -> None:
    """Serve the HTTP API and the web page until stopped."""
    from scenedex.web.server import serve as run

    run(store, broker, host, port, token, root or [])
