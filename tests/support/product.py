"""Calling the product as users do, and reading what it holds."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from services import SCENEDEX

from scenedex import Watcher
from scenedex_storage.format import shards
from scenedex_storage.stores.bucket import Bucket

ROOT = Path(__file__).parents[2]


def require(available, how):
    """Skip without something that a test needs. In CI, fail."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {how}")


def require_program(name):
    require(shutil.which(name), f"{name} on PATH; `make test` installs the servers with micromamba or conda")


def shared(name):
    folder = ROOT.parent / "shared/data" / name
    require(folder.is_dir(), f"the image set ../shared/data/{name}")
    return folder


def run(*arguments, env=None, **options):
    command = [SCENEDEX, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=300, **options)


def answer(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def counts(report):
    """The counts that are not zero. Every run's must add up."""
    parts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "skipped", "failed")}
    assert report.seen == sum(parts.values())
    return {name: count for name, count in (parts | {"removed": report.removed}).items() if count}


def held(collection):
    """Each image's label by its path."""
    images = collection.browse(limit=10**9).images
    assert len({image.path for image in images}) == len(images)
    return {image.path: image.label for image in images}


def blocks(collection):
    """Every stored block's bytes, in order of content."""
    log = collection._workspace.log()
    rows = log.catalog.rows_at(log.catalog.positions())
    table = shards.read(log.objects, rows[rows["hash"].argsort()], None)
    return {name: getattr(column, "values", column).tobytes() for name, column in table.items()}


def ranking(collection, query, method="descriptor"):
    return [(match.path, round(match.score, 4)) for match in collection.search(query, 20, method=method)[0].results]


def upload(folder, url):
    name, _, prefix = url.removeprefix("s3://").partition("/")
    bucket = Bucket(name)
    bucket.ensure()
    for file in folder.rglob("*"):
        if file.is_file():
            bucket.create(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())
    return url


def follow(message, **options):
    """Run the command that a message suggests, as it is printed."""
    [command] = re.findall(r"`scenedex ([^`]+)`", message)[:1]
    result = run(*shlex.split(command), **options)
    assert result.returncode == 0, result.stderr


class Listener(Watcher):
    """Keeps what it is told."""

    def __init__(self):
        super().__init__()
        self.heard = []

    def show(self, message):
        self.heard.append(message)
        super().show(message)

    def has_heard(self, pattern):
        return any(re.search(pattern, message) for message in self.heard)
