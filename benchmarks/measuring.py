"""Timing, peak memory, and the table that the figures go into."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import psutil
from services import SCENEDEX, Minio, Redis, Worker

from scenedex_workers.tasks.running import ONE_THREAD

missed = []


def report(name, value, unit="", *, least=None, most=None):
    met = (least is None or value >= least) and (most is None or value <= most)
    target = f"at least {least:,g}" if least is not None else f"at most {most:,g}" if most is not None else ""
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    print(f"{name:<66} {figure:>10} {unit:<9} {target}{'' if met else '  MISSED'}", flush=True)
    missed.extend([] if met else [name])


def times(call, inputs):
    """Milliseconds for each input, after one call that is not counted."""
    call(inputs[0])
    return np.array([1000 * seconds(call, each) for each in inputs])


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


@dataclass
class Ran:
    """`peak` is the most GB that all its processes held at once, and `child` the most that one worker did."""

    seconds: float
    peak: float
    child: float
    answer: object


def command(*arguments, env=None, program=(SCENEDEX,), options=("--json",)):
    peak = child = 0
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [*program, *map(str, arguments), *options], stdout=output, stderr=errors, env=os.environ | (env or {})
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                sizes = [each.memory_info().rss / 1e9 for each in (parent, *parent.children(recursive=True))]
                peak, child = max(peak, sum(sizes)), max(child, 0, *sizes[1:])
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.02 if time.perf_counter() - started < 1 else 0.2)
        taken = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{arguments} failed: {errors.read().decode()[-2000:]}")
        return Ran(taken, peak, child, json.load(output) if options else None)


@contextmanager
def cluster(folder):
    """Redis, MinIO and one plain worker. This process gets the keys."""
    with (
        Redis(folder) as redis,
        Minio(folder) as minio,
        Worker(folder / "worker.log", redis.url, env=minio.access) as worker,
    ):
        os.environ.update(minio.access)
        yield redis, minio, worker


@contextmanager
def one_core():
    """Keep this process, and those that it starts, to one core and one thread."""
    process, before = psutil.Process(), dict(os.environ)
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    os.environ.update(ONE_THREAD)
    try:
        yield
    finally:
        process.cpu_affinity(cores)
        os.environ.clear()
        os.environ.update(before)
