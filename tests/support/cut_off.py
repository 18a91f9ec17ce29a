"""Run inside a new network namespace: an ingest whose worker sees no source files, and is cut off for 20 s."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

from services import SCENEDEX, Minio, Redis, Service, Worker, wait_until

folder, source = map(Path, sys.argv[1:])


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


for step in (
    "link set lo up",
    "link add hub type veth peer name far",
    "address add 10.77.0.1/24 dev hub",
    "link set hub up",
):
    ip(step)
isolated = f"""set -e; mount -t tmpfs none {shlex.quote(str(source))}; echo isolated
    until ip address add 10.77.0.2/24 dev far 2>/dev/null; do sleep 0.1; done; ip link set far up
    exec {shlex.quote(SCENEDEX)} worker --queues ingest --concurrency 1"""

with Redis(folder, "10.77.0.1") as redis, Minio(folder, "10.77.0.1") as minio:
    env = minio.access | {"SCENEDEX_BROKER": redis.url, "SCENEDEX_STORE": "s3://tests/cut"}
    with (
        Service(["unshare", "--net", "--mount", "sh", "-c", isolated], folder / "far.log", env) as far,
        Worker(folder / "near.log", redis.url, "--queues", "ingest", "--concurrency", 1, env=env) as near,
    ):
        wait_until(lambda: "isolated" in far.output)
        ip(f"link set far netns {far.process.pid}")
        wait_until(lambda: len(redis.client.hgetall("scenedex:workers")) == 2)
        with Service([SCENEDEX, "ingest", source, "--no-fit"], folder / "ingest.log", env) as ingest:
            wait_until(lambda: "task ended" in far.output)
            ip("link set hub down")
            near.kill()  # The rest can only be done by the worker that is cut off.
            time.sleep(20)
            assert ingest.process.poll() is None
            ip("link set hub up")
            assert ingest.process.wait(120) == 0, ingest.output
        subprocess.run([SCENEDEX, "verify"], env=env, check=True, stdout=sys.stderr)
        subprocess.run([SCENEDEX, "status", "--json"], env=env, check=True)
