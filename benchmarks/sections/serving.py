"""HTTP through Redis and a query worker: latency, and 32 clients during an ingest."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import urllib3
from fixtures import crops, files, fresh_queries
from measuring import cluster, report, times
from services import SCENEDEX, Server, Service

from scenedex import Collection


def measure(given, scratch):
    store, photos = "s3://bench/served", files(given.corel)
    with cluster(scratch) as (redis, _, _), Server(scratch / "server.log", store, "--broker", redis.url) as server:
        collection, http = Collection(store, redis.url), urllib3.PoolManager(maxsize=32, retries=False)
        collection.ingest(given.corel, labels="folders")

        def upload(data):
            return http.request("POST", f"{server.url}/api/search", fields={"image": ("query.jpg", data)})

        ids = [image.id for image in collection.browse(limit=300).images]
        report("search by upload, median", np.median(times(upload, fresh_queries(given))), "ms", most=20)
        report(
            "search by id, median",
            np.median(times(lambda id: http.request("POST", f"{server.url}/api/search?id={id}"), ids)),
            "ms",
            most=8,
        )

        def client(seed):
            answers, generator = [], np.random.default_rng(seed)
            while time.monotonic() < end:
                photo, started = photos[generator.integers(len(photos))], time.perf_counter()
                response = upload(photo.read_bytes() + b"\0")
                right = response.status == 200 and response.json()["results"][0]["path"] == str(photo.resolve())
                answers.append((1000 * (time.perf_counter() - started), right, response.status in (429, 503)))
            return answers

        ingest = [SCENEDEX, "ingest", crops(given), "--store", store, "--broker", redis.url]
        with Service(ingest, scratch / "ingest.log"), ThreadPoolExecutor(32) as threads:
            end, memory = time.monotonic() + 60, []
            clients = threads.map(client, range(32))
            while time.monotonic() < end:
                time.sleep(5)
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
            waits, right, refused = np.vstack(list(clients)).T
    report("32 clients during an ingest", len(waits) / 60, "answers/s")
    report("p99", np.percentile(waits, 99), "ms")
    report("refused", refused.sum())
    report("wrong", len(waits) - right.sum() - refused.sum(), most=0)
    report(f"the server's growth from {memory[1]:.0f} MB at 10 s", memory[-1] - memory[1], "MB", most=20)
