import json
import os
import secrets
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from pictures import write_scenes
from product import ROOT, Listener, require_program
from services import Minio, Redis, Worker
from threadpoolctl import threadpool_limits

from scenedex import Collection


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith(("SCENEDEX_", "AWS_"))]:
        del os.environ[name]
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["NO_PROXY"] = "*"  # On macOS, Python would fall back on the system's proxies.
    os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
    os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"  # Until the `minio` fixture starts one. Never AWS.
    os.environ["SCENEDEX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    threadpool_limits(1)


def pytest_pyfunc_call():
    os.environ.pop("PYTEST_CURRENT_TEST", None)  # Any change of environment would start a new local pool.


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder, 60)
    return folder


@pytest.fixture(scope="session")
def built(scenes, tmp_path_factory):
    """The store of the labelled scenes. Tests that change it use `store`, which is a copy."""
    folder = tmp_path_factory.mktemp("built") / "store"
    Collection(folder).ingest(scenes, labels="folders")
    return folder


@pytest.fixture
def store(built, tmp_path):
    return shutil.copytree(built, tmp_path / "store")


@pytest.fixture
def format_1(tmp_path):
    """The store that release 0.1.0 wrote with `stores/write.py`, a query, and that release's answers."""
    shutil.unpack_archive(ROOT / "tests/support/stores/format-1.tar.xz", tmp_path / "old", filter="data")
    answers = json.loads((tmp_path / "old/answers.json").read_text())
    return SimpleNamespace(store=tmp_path / "old/store", query=tmp_path / "old/query.png", answers=answers)


@pytest.fixture
def collection(tmp_path, listener):
    return Collection(tmp_path / "store", watcher=listener)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture(scope="session")
def minio(tmp_path_factory, _own_settings):
    require_program("minio")
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        os.environ.update(server.access)
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    require_program("openssl")
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tests -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", "cert.pem", "-keyout", "key.pem"], cwd=folder, check=True, capture_output=True
    )
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture
def prefix(minio):
    return f"s3://tests/{secrets.token_hex(4)}"


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    return str(tmp_path / "place") if request.param == "folder" else request.getfixturevalue("prefix")


@pytest.fixture
def broker(tmp_path):
    require_program("redis-server")
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture
def worker(broker, minio, tmp_path):
    with Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1) as service:
        yield service


@pytest.fixture
def listener():
    return Listener()
