"""Real Celery workers, Redis and MinIO, and what happens when they die."""

import json
import os
import shutil
import signal
import subprocess
import sys

import cluster
import httpx
import psutil
import pytest
from edits import cropped, jpeg, scaled
from faults import PARTS, disturbed
from pictures import save, scene, write_scenes
from PIL import Image
from product import ROOT, answer, blocks, counts, held, ranking, require, require_program, run, upload
from services import SCENEDEX, Minio, Service, Worker, free_port, wait_until

from scenedex import Collection, Filter, ScenedexError

MANY = 400


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    """Enough scenes to interrupt, and an undisturbed local run's collection of them."""
    folder = tmp_path_factory.mktemp("many")
    write_scenes(folder / "images", MANY)
    reference = Collection(folder / "store")
    reference.ingest(folder / "images", labels="folders")
    return folder / "images", reference


def assert_equal(collection, reference):
    query = jpeg(scene(9999))
    assert held(collection) == held(reference)
    assert blocks(collection) == blocks(reference)
    assert collection.status().model == reference.status().model
    assert collection.classify(query)[0].confidence == pytest.approx(reference.classify(query)[0].confidence)
    for method in ("descriptor", "corners", "corner-pairs"):
        assert ranking(collection, query, method) == ranking(reference, query, method)
    assert collection.verify().ok


def test_a_cluster_gives_the_local_result_and_stays_current(worker, broker, prefix, scenes, built, source):
    collection = Collection(prefix, broker.url)
    collection.ingest(scenes, labels="folders")
    assert_equal(collection, Collection(built))
    assert collection.status().cluster.workers[0].slots == {"ingest": 1, "reduce": 1, "query": 1}
    assert [found.results[0].path == found.query for found in collection.search(scenes)] == [True] * 60
    found = collection.search(jpeg(scene(0)), 99, filter=Filter(under=scenes / "lines", after="2000-01-01"))[0].results
    assert [match.label for match in found] == ["lines"] * 20

    write_scenes(source, 3, 70)
    collection.ingest(upload(source, f"{prefix}-images"))
    assert collection.search(jpeg(scene(70)))[0].results[0].path == f"{prefix}-images/boxes/70.jpg"
    other = Collection(f"{prefix}-other", broker.url)
    other.ingest(source)
    assert len(other.search(jpeg(scene(70)))[0].results) == 3

    assert {json.loads(line)["event"] for line in worker.output.splitlines()} == {"worker started", "task ended"}
    assert broker.password not in worker.output


@pytest.mark.parametrize("part", PARTS)
def test_kill_9_in_mid_ingest_and_mid_reduce(part, many, broker, tmp_path, monkeypatch):
    require_program("minio")
    with (
        Minio(tmp_path) as minio,
        Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1, env=minio.access) as worker,
    ):
        for command in (["ingest", many[0], "--labels", "folders", "--no-fit"], ["fit"]):
            disturbed(part, [*command, "--store", "s3://tests/killed"], tmp_path / "run.log", worker, broker, minio)
        for name, value in minio.access.items():
            monkeypatch.setenv(name, value)
        assert_equal(Collection("s3://tests/killed", broker.url), many[1])


def test_overlapping_ingests_at_once(worker, broker, prefix, many):
    command = [SCENEDEX, "ingest", "--labels", "folders", "--store", prefix, "--broker", broker.url, "--json"]
    runs = [
        subprocess.Popen([*command, many[0] / "boxes", many[0] / own], stdout=subprocess.PIPE)
        for own in ("blobs", "lines")
    ]
    assert sum(json.loads(each.communicate(timeout=200)[0])["added"] for each in runs) == MANY
    collection = Collection(prefix)
    assert held(collection) == held(many[1])
    assert len(collection.search(jpeg(scene(0)), 9999)[0].results) == MANY


@pytest.mark.parametrize("queued", [False, True])
def test_an_image_that_kills_or_hangs_its_process_is_isolated(queued, source, tmp_path, request):
    files = write_scenes(source, 14)
    for file, mark in ((files[3], b"KILL"), (files[8], b"HANG")):
        file.write_bytes(file.read_bytes() + mark)
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time, simplejpeg\n"
        "def decode(data, decode=simplejpeg.decode_jpeg, **options):\n"
        "    if data.endswith(b'KILL'): os.kill(os.getpid(), 9)\n"
        "    if data.endswith(b'HANG'): time.sleep(999)\n"
        "    return decode(data, **options)\n"
        "simplejpeg.decode_jpeg = decode\n"
    )
    env = {"PYTHONPATH": str(tmp_path), "SCENEDEX_IMAGE_TIMEOUT": "1"}
    if queued:
        env["SCENEDEX_BROKER"] = request.getfixturevalue("broker").url
        worker = Worker(tmp_path / "worker.log", env["SCENEDEX_BROKER"], "--queues", "ingest", env=env).start()
        request.addfinalizer(worker.kill)
    report = answer("ingest", source, "--no-fit", "--store", tmp_path / "store", env=env)
    assert report["added"] == 12
    assert {failure["path"] for failure in report["failures"]} == {str(files[3]), str(files[8])}


def test_a_cluster_finds_the_duplicates_that_a_local_run_does(worker, broker, prefix, source, collection):
    for file in write_scenes(source, 6)[:4]:
        with Image.open(file) as image:
            file.with_suffix(".small.jpg").write_bytes(jpeg(scaled(image, 0.7)))
            file.with_suffix(".cropped.jpg").write_bytes(jpeg(cropped(image, 0.1, 0.1, 1, 1)))
    shutil.make_archive(source / "more", "zip", save(scaled(scene(5), 0.8), source.parent / "zipped/5.jpg").parent)
    queued = Collection(prefix, broker.url)
    for each in (queued, collection):
        each.ingest(source, fit=False)
    groups = queued.duplicates()
    assert [[image.kind for image in group.images] for group in groups].count(["keeper", "copy", "edited"]) == 4
    assert (len(groups), groups) == (5, collection.duplicates())
    query = jpeg(cropped(scene(4), 0.2, 0.1, 0.9, 0.8))
    assert ranking(queued, query, "copies") == ranking(collection, query, "copies") != []


def test_a_pair_that_kills_its_process_is_isolated(source, tmp_path):
    for file in write_scenes(source, 4):
        with Image.open(file) as image:
            file.with_suffix(".small.jpg").write_bytes(jpeg(scaled(image, 0.7)) + b"KILL" * (file.stem == "2"))
    answer("ingest", source, "--no-fit", "--store", tmp_path / "store")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, simplejpeg\n"
        "def decode(data, *arguments, decode=simplejpeg.decode_jpeg, **options):\n"
        "    if data.endswith(b'KILL'): os.kill(os.getpid(), 9)\n"
        "    return decode(data, *arguments, **options)\n"
        "simplejpeg.decode_jpeg = decode\n"
    )
    result = run("duplicates", "--json", "--store", tmp_path / "store", env={"PYTHONPATH": str(tmp_path)})
    assert [group["kind"] for group in json.loads(result.stdout)] == ["copy"] * 3
    assert "2.small.jpg" in result.stderr


def test_a_worker_in_its_own_namespaces_survives_being_cut_off(many, tmp_path):
    for program in ("redis-server", "minio", "unshare", "ip"):
        require_program(program)
    require(
        not subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode, "the right to make namespaces"
    )
    command = ["unshare", "--net", sys.executable, ROOT / "tests/support/cut_off.py", tmp_path, many[0]]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert (json.loads(result.stdout)["images"], json.loads(result.stdout)["failed"]) == (MANY, 0)
    assert "waiting for the broker" in (tmp_path / "far.log").read_text()


def test_without_a_worker_an_ingest_waits_and_a_query_fails(broker, store, source, tmp_path):
    with pytest.raises(ScenedexError, match="no worker is serving the query queue"):
        Collection(store, broker.url).search(jpeg(scene(0)))
    write_scenes(source, 2, 70)
    with Service([SCENEDEX, "ingest", source, "--store", store, "--broker", broker.url], tmp_path / "log") as ingest:
        wait_until(lambda: "no worker is serving the ingest queue" in ingest.output)
        with Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1):
            assert ingest.process.wait(120) == 0
    assert len(held(Collection(store))) == 62


def test_a_query_does_not_wait_behind_batches(worker, broker, store, many, tmp_path):
    with Service([SCENEDEX, "ingest", many[0], "--store", store, "--broker", broker.url], tmp_path / "log"):
        [busy] = wait_until(
            lambda: [json.loads(line)["process"] for line in worker.output.splitlines() if "Extract" in line][:1]
        )
        os.kill(busy, signal.SIGSTOP)
        assert len(Collection(store, broker.url).search(jpeg(scene(0)))[0].results) == 10


def test_a_wrong_password_is_named_and_not_shown(broker, built, scenes):
    result = run(
        "search", scenes / "blobs/0.jpg", "--store", built, "--broker", broker.url.replace(broker.password, "hunter2")
    )
    assert "refuses the password" in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_local_ingest_leaves_no_process_and_resumes(stop, many, tmp_path):
    collection = Collection(tmp_path / "store")
    collection.create()
    with Service(
        [SCENEDEX, "ingest", many[0], "--store", tmp_path / "store", "--workers", 1], tmp_path / "log"
    ) as ingest:
        wait_until(lambda: held(collection))
        children = psutil.Process(ingest.process.pid).children()
        ingest.process.send_signal(stop)
        assert ingest.process.wait(30) == (130 if stop == signal.SIGINT else -9)
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in children), 20)
    kept = len(held(collection))
    assert counts(collection.ingest(many[0], fit=False)).get("unchanged") == kept


def test_the_compose_file_is_valid_and_its_commands_work(scenes, tmp_path):
    for program in ("docker-compose", "redis-server", "minio", "curl"):
        require_program(program)
    variables = {name: f"secret-{name.lower()}" for name in ("REDIS_PASSWORD", "MINIO_PASSWORD", "SCENEDEX_TOKEN")}
    variables |= {"IMAGES": str(scenes), "INGEST_SLOTS": "1", "REDUCE_SLOTS": "1"}
    config = subprocess.check_output(
        ["docker-compose", "config", "--format", "json"], cwd=ROOT, env=os.environ | variables
    )
    published = [port for service in json.loads(config)["services"].values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in published] == ["127.0.0.1"] * 3

    ports = {port: free_port() for port in cluster.PORTS}
    with cluster.running(variables, tmp_path, ports) as env:
        assert answer("ingest", scenes, "--labels", "folders", env=env)["added"] == 60
        found = httpx.post(
            f"http://127.0.0.1:{ports['8000']}/api/classify",
            files={"image": jpeg(scene(100))},
            headers={"Authorization": f"Bearer {env['SCENEDEX_TOKEN']}"},
            timeout=60,
            trust_env=False,
        )
        assert found.json()["label"] == "boxes"
