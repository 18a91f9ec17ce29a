"""The cluster beside the local pool, dispatch, queued queries and recovery."""

import secrets
import sys
import time
from pathlib import Path

import numpy as np
from faults import PARTS, disturbed
from fixtures import fresh_queries
from measuring import cluster, command, report, seconds, times
from services import SCENEDEX, Service, wait_until
from threadpoolctl import threadpool_limits

from scenedex import Collection
from scenedex.ingest.sources.found import Found, Place
from scenedex.ingest.sources.listing import Lister

DISPATCHED = 400_000


def measure(given, scratch):
    with cluster(scratch) as (redis, minio, worker):
        Collection("s3://bench/photos", redis.url).ingest(given.corel, labels="folders")
        local = command("ingest", given.scenes, "--labels", "folders", "--store", scratch / "local")
        queued = command(
            "ingest", given.scenes, "--labels", "folders", "--store", "s3://bench/scenes", "--broker", redis.url
        )
        report("ingest and fit of the scene set, local pool", local.seconds, "s")
        report("the cluster's time beside that", queued.seconds / local.seconds, "x", most=1.25)
        _queries(given, scratch, redis)
        for part in PARTS:
            store = ["--store", f"s3://bench/{part.replace(' ', '-')}"]
            delays = [
                disturbed(part, [*arguments, *store], scratch / "run.log", worker, redis, minio)
                for arguments in (["ingest", given.corel, "--labels", "folders", "--no-fit"], ["fit"])
            ]
            report(f"{part} back, until a task has ended: the worse of ingest and fit", max(delays), "s", most=10)
        worker.kill()
        _dispatch(scratch, redis)


def _queries(given, scratch, redis):
    here, queued, photos = (
        Collection("s3://bench/photos"),
        Collection("s3://bench/photos", redis.url),
        fresh_queries(given),
    )
    rounds = [photos[start : start + 10] for start in range(0, len(photos) - 9, 10)]
    with threadpool_limits(1):
        added = np.median([times(queued.search, some) - times(here.search, some) for some in rounds])
    report("what the queue adds to a search by upload, median", added, "ms", most=3)
    with Service(
        [SCENEDEX, "ingest", given.scenes, "--no-fit", "--store", "s3://bench/photos", "--broker", redis.url],
        scratch / "log",
    ):
        wait_until(lambda: here.status().images > len(photos) * 5)
        report("a queued search during an ingest, p99", np.percentile(times(queued.search, photos * 2), 99), "ms")


def _dispatch(scratch, redis):
    """Real workers, Redis and MinIO. The listing is made up, and extraction is a wait."""

    def walk(self, source):
        for number in range(DISPATCHED):
            yield Found(
                f"/volume/photos/2026/event-{number // 500:06}/IMG_{number:08}.jpg",
                200_000 + number,
                time.time_ns(),
                Place(f"/volume/photos/2026/event-{number // 500:06}", "/volume/photos"),
            )

    (scratch / "sitecustomize.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); import waiting"
    )
    worker = [sys.executable, SCENEDEX, "worker", "--queues", "ingest", "--concurrency", 4, "--broker", redis.url]
    collection, real = Collection(f"s3://bench/{secrets.token_hex(4)}", redis.url), Lister.walk
    with Service(worker, scratch / "waiting.log", {"PYTHONPATH": str(scratch)}):
        time.sleep(10)
        Lister.walk = walk
        try:
            taken = seconds(collection.ingest, scratch, labels="folders", fit=False)
        finally:
            Lister.walk = real
    report("dispatched and committed by one orchestrator", collection.status().images / taken, "images/s", least=20_000)
