"""Every feature through each interface that offers it, in milliseconds, with the command line's peak memory."""

import shutil

import urllib3
from fixtures import copy_of, files, store_of
from measuring import cluster, command, seconds
from product import upload
from services import Server, wait_until

from scenedex import Collection


def measure(given, scratch):
    compare(given, scratch, store_of(given, given.corel), given.corel, whole=True)


def compare(given, scratch, store, source, *, whole):
    """Without `whole`, a feature that takes minutes runs from the command line only."""
    store, photo = copy_of(store, scratch), scratch / "query.jpg"
    photo.write_bytes(files(given.corel)[1].read_bytes() + b"\0")
    root = ["--root", source]
    with cluster(scratch) as (redis, _, _), Server(scratch / "server.log", store, *root) as server:
        here, queued, http = Collection(store), Collection(store, redis.url), urllib3.PoolManager(retries=False)

        def ask(path, method="POST", **options):
            response = http.request(method, f"{server.url}/api/{path}", **options)
            assert response.status < 300, response.data
            if response.status == 202:
                wait_until(lambda: ask(f"jobs/{response.json()['id']}", "GET")["state"] == "done", 900)
            return response.json()

        def row(name, arguments, call, request=None, *, quick=False, queue=True):
            ran = command(*arguments, "--store", store)
            ways = [call and (lambda: call(here)), call and queue and (lambda: call(queued)), request]
            cells = [
                min(seconds(way) for _ in range(5 if quick else 1)) if way and (quick or whole) else None
                for way in ways
            ]
            print(
                f"{name:<22}",
                *(f"{1000 * cell:>10,.1f}" if cell else f"{'-':>10}" for cell in (ran.seconds, *cells)),
                f"{ran.peak:>8.2f}",
                flush=True,
            )

        queued.search(photo)  # Nothing is timed while the worker starts.
        print(f"{'ms':<22}", *(f"{name:>10}" for name in ("shell", "Python", "queue", "HTTP")), f"{'peak GB':>8}")
        fields = {"image": ("query.jpg", photo.read_bytes())}
        for method in ("descriptor", "corners", "corner-pairs", "copies"):
            row(
                f"search, {method}",
                ["search", photo, "--method", method],
                lambda each, method=method: each.search(photo, method=method),
                lambda method=method: ask(f"search?method={method}", fields=fields),
                quick=True,
            )
        row(
            "classify",
            ["classify", photo],
            lambda each: each.classify(photo),
            lambda: ask("classify", fields=fields),
            quick=True,
        )
        row("status", ["status"], Collection.status, lambda: ask("status", "GET"), quick=True)
        row(
            "rerun",
            ["ingest", source],
            lambda each: each.ingest(source),
            lambda: ask("ingest", json={"sources": [str(source)]}),
            quick=True,
        )
        for what, file in (("catalog", scratch / "all.parquet"), ("vectors", scratch / "all.npy")):
            row(
                f"export {what}",
                ["export", what, file],
                lambda each, what=what, file=file: each.export(what, file),
                quick=True,
                queue=False,
            )
        row("duplicates", ["duplicates"], None)  # Only the first judges anything.
        row("duplicates again", ["duplicates"], Collection.duplicates, lambda: ask("duplicates"), quick=True)
        row(
            "list 100",
            ["list", "--limit", 100],
            lambda each: each.list(limit=100),
            lambda: ask("images?limit=100", "GET"),
            quick=True,
            queue=False,
        )
        row("audit", ["audit"], Collection.audit, lambda: ask("audit"))
        row("findings", ["findings"], Collection.findings, lambda: ask("findings", "GET"), quick=True, queue=False)
        row(
            "suspects",
            ["suspects"],
            Collection.suspects,
            lambda: ask("labels/suspects", "GET"),
            quick=True,
            queue=False,
        )
        row("clusters", ["clusters"], Collection.clusters, lambda: ask("clusters"))
        row("split", ["split"], Collection.split)
        row("export links", ["export", "folders", scratch / "links", "--link"], None)
        row("clear a tenth's labels", ["label", "--under", min(source.iterdir()), "--clear", "--no-fit"], None)
        row("sample 30", ["sample", 30], lambda each: each.sample(30), lambda: ask("sample?count=30", "GET"))
        row("undo", ["undo"], None)
        row("history", ["history"], Collection.history, lambda: ask("history", "GET"), quick=True, queue=False)
        row("verify", ["verify"], Collection.verify, queue=False)
        here.remove([image.id for image in here.browse(limit=10**9).images[::100]])
        row("compact", ["compact"], None)  # Only the first has anything to do.
        if whole:
            row("fit", ["fit"], Collection.fit)
            sources = {
                "folder": source,
                "tar": shutil.make_archive(scratch / "all", "tar", source),
                "S3": upload(source, "s3://bench/images"),
            }
            for name, origin in sources.items():
                shutil.rmtree(store := scratch / "new", ignore_errors=True)
                here, queued = Collection(scratch / f"here-{name}"), Collection(scratch / f"queued-{name}", redis.url)
                row(f"ingest, {name}", ["ingest", origin], lambda each, origin=origin: each.ingest(origin))
