"""The limit on how far an archive may expand."""

import io
import tarfile
import zipfile
from compression import zstd

import numpy as np
import pytest
from edits import jpeg
from pictures import scene
from product import counts, held

from scenedex.ingest.sources import member

FORMS = ["zip", "tar.gz", "tar.zst"]
MIB = 2**20


@pytest.fixture
def small_allowance(monkeypatch):
    """Any archive may expand to 1 MiB, in place of 1 GiB."""
    monkeypatch.setattr(member, "_ALWAYS_FINE", MIB)


def write_archive(path, fillers):
    """Other files, and then one image."""
    files = {f"{number}.txt": data for number, data in enumerate(fillers)} | {"a.jpg": jpeg(scene(0, size=(16, 16)))}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    path.write_bytes(buffer.getvalue() if path.suffix == ".gz" else zstd.compress(buffer.getvalue()))
    return path


@pytest.mark.parametrize("form", FORMS)
def test_members_that_together_expand_too_far_fail_their_archive_alone(form, small_allowance, collection, source):
    bomb = write_archive(source / f"bomb.{form}", [bytes(MIB // 2)] * 4)
    sound = write_archive(source / f"sound.{form}", [])
    [failure] = collection.ingest(source, fit=False).failures
    assert failure.path == str(bomb)
    assert "expands past the limit of 200 times its size" in failure.cause
    assert list(held(collection)) == [f"{sound}/a.jpg"]


@pytest.mark.parametrize("form", FORMS)
def test_a_small_archive_may_expand_any_number_of_times(form, small_allowance, collection, source):
    archive = write_archive(source / f"small.{form}", [bytes(MIB - 10_000)])
    assert 200 * archive.stat().st_size < MIB - 10_000
    assert counts(collection.ingest(source, fit=False)) == {"added": 1, "skipped": 1}


@pytest.mark.parametrize("form", FORMS)
def test_a_large_archive_may_expand_in_proportion(form, small_allowance, collection, source):
    write_archive(source / f"large.{form}", [np.random.default_rng(0).bytes(10_000), bytes(2 * MIB)])
    assert counts(collection.ingest(source, fit=False)) == {"added": 1, "skipped": 2}
