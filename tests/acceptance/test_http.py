"""The HTTP API, on a real server."""

import io
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from edits import jpeg
from pictures import save, scene, write_scenes
from PIL import Image
from product import answer
from services import Server, Worker, wait_until

from scenedex import Collection, Filter
from scenedex.web import guards
from scenedex_storage.catalog.entry import image_ids
from scenedex_storage.format import bundle
from scenedex_storage.format.columns import Ragged


@contextmanager
def serving(tmp_path, store, *options, env=None):
    with (
        Server(tmp_path / "server.log", store, *options, env=env) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):
        client.server = server
        yield client


@pytest.fixture
def client(tmp_path, store, source):
    with serving(tmp_path, store, "--root", source) as client:
        yield client


def ended(client, response):
    assert response.status_code == 202, response.text
    path = f"/api/jobs/{response.json()['id']}"
    return wait_until(lambda: (job := client.get(path).json())["state"] not in ("queued", "running") and job)


def test_answers_equal_the_command_lines(client, store, tmp_path):
    query = save(scene(100), tmp_path / "query.png")
    files = {"image": ("query.png", query.read_bytes())}
    found = client.post("/api/search?k=3", files=files).json()
    assert found["results"] == [
        pytest.approx(each) for each in answer("search", query, "-k", 3, "--store", store)[0]["results"]
    ]
    assert client.post("/api/classify", files=files).json().items() >= {"path": "query.png", "label": "boxes"}.items()
    best = found["results"][0]["id"]
    assert client.post(f"/api/search?id={best}").json()["results"][0]["id"] == best
    assert client.get(f"/api/images/{best}/thumbnail").content.startswith(b"\xff\xd8")
    page = client.get("/api/images?label=lines&offset=15&limit=10").json()
    assert (page["total"], len(page["images"])) == (20, 5)
    assert client.get("/readyz").status_code == 200
    assert "scenedex_images 60.0" in client.get("/metrics").text
    assert 'route="/api/search",status="200"} 2.0' in client.get("/metrics").text
    refused = client.post("/api/search", files={"image": ("note.jpg", b"words")})
    assert (refused.status_code, refused.json()["error"][:15]) == (422, "note.jpg: not a")


def test_feedback_is_limited_to_100_ids(client):
    image = client.get("/api/images?limit=1").json()["images"][0]["id"]
    for name in ("liked", "disliked"):
        answers = [client.post("/api/search", params={"id": image, name: [image] * count}) for count in (100, 101)]
        assert [each.status_code for each in answers] == [200, 422]


def test_filters_renaming_and_undo(client, scenes):
    page = client.get("/api/images", params={"under": str(scenes / "boxes"), "sort": "-path", "limit": 1}).json()
    assert (page["total"], page["images"][0]["path"]) == (20, f"{scenes}/boxes/7.jpg")
    image = page["images"][0]["id"]
    found = client.post("/api/search", params={"id": image, "containing": "/lines/", "k": 99}).json()["results"]
    assert [match["label"] for match in found] == ["lines"] * 20
    for query in ("after=soon", "min-side=9", "label=a&label=b"):
        assert client.get(f"/api/images?{query}").status_code == 400
    assert client.get("/api/images?label=&containing=").json()["total"] == 0
    assert client.post("/api/remove?label=lines", json={"ids": [image]}).status_code == 400
    assert client.post("/api/undo", json={"edit": 1}).status_code == 400
    assert client.post("/api/labels/rename", json={"old": "boxes", "new": "squares"}).json() == {"changed": 20}
    client.post("/api/remove", json={"ids": [image]})
    removal, rename = client.get("/api/history").json()
    assert [client.post(f"/api/undo?edit={removal['id']}").status_code for _ in range(2)] == [200, 409]
    assert client.post("/api/undo").json() == rename
    assert client.get(f"/api/images/{image}").json()["label"] == "boxes"


def test_a_job_that_the_first_release_left_resumes(tmp_path, store):
    job = {"id": "0123", "kind": "search", "sources": [], "created": 0.0}
    order = {"kind": "search", "names": ["query"], "k": 3, "method": "corners"}
    (store / "orders").mkdir()
    (store / "orders/0123").write_bytes(bundle.pack({"files": Ragged.of_bytes([jpeg(scene(99))])}, (job, order)))
    with serving(tmp_path, store) as client:
        assert len(wait_until(lambda: client.get("/api/jobs/0123").json()["result"])[0]["results"]) == 3


def test_jobs_ingest_and_answer_batches(client, source):
    file = save(scene(70), source / os.fsdecode(b"caf\xe9.jpg"))
    assert ended(client, client.post("/api/ingest", json={"sources": [str(source)]}))["result"]["added"] == 1
    files = [("image", ("a.jpg", file.read_bytes())), ("image", ("b.jpg", b"words"))]
    good, bad = ended(client, client.post("/api/batch?k=1", files=files))["result"]
    assert (good["results"][0]["path"], bad["error"][:6]) == (str(file), "b.jpg:")
    failed = ended(client, client.post("/api/ingest", json={"sources": [f"{source}/gone"]}))
    assert (failed["state"], failed["message"]) == ("failed", f"{source}/gone does not exist")


def test_only_the_roots_are_read(client, source, scenes):
    (source / "link").symlink_to(scenes)
    for outside in (scenes, f"{source}/..", f"{source}/link", f"{source}2", "s3://bucket", client.server.url):
        assert client.post("/api/ingest", json={"sources": [str(outside)]}).status_code in (400, 403)
    assert client.post("/api/ingest", json={"sources": [str(source)], "labels": __file__}).status_code == 403
    report = ended(client, client.post("/api/ingest", json={"sources": [str(source)]}))["result"]
    assert (report["seen"], report["failed"]) == (1, 1)
    assert client.post("/api/remove", json={"ids": [str(scenes)]}).status_code == 404


def test_other_sites_large_uploads_and_overload_are_refused(client):
    for headers in (
        {"Host": "other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.post("/api/fit", headers=headers).status_code == 403
    assert client.get("/api/status", headers={"Origin": client.server.url}).status_code == 200
    assert client.post("/api/search", files={"image": bytes(guards.UPLOAD_BYTES)}).status_code == 413
    assert client.post("/api/labels", content=(bytes(2**20) for _ in range(65))).status_code == 413
    with ExitStack() as stalled:
        for _ in range(2 * guards.IN_FLIGHT):
            if (status := client.get("/api/status").status_code) != 200:
                break
            connection = stalled.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            connection.sendall(b"POST /api/labels HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
        assert status == 429
        assert client.get("/healthz").status_code == 200
    wait_until(lambda: client.get("/api/status").status_code == 200, 10)


def test_a_token_guards_everything_private(tmp_path, built):
    with serving(tmp_path, built, env={"SCENEDEX_TOKEN": "a-long-secret"}) as client:
        for path in ("/api/status", "/metrics", "/api/images"):
            assert client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert (
            "a-long-secret"
            not in client.post("/api/session", headers={"Authorization": "Bearer a-long-secret"}).headers["set-cookie"]
        )
        assert client.get("/api/status").json()["images"] == 60


def test_jobs_wait_for_workers_can_be_cancelled_and_resume(tmp_path, store, source, broker):
    write_scenes(source, 3, 70)
    with serving(tmp_path, store, "--root", source, "--broker", broker.url) as client:
        refused = client.post("/api/search", files={"image": jpeg(scene(0))})
        assert (refused.status_code, "no worker" in refused.text, client.get("/readyz").status_code) == (503, True, 503)
        dropped, kept = (
            client.post("/api/ingest", json={"sources": [f"{source}/{kind}"]}) for kind in ("blobs", "boxes")
        )
        wait_until(lambda: "no worker" in client.get(f"/api/jobs/{dropped.json()['id']}").json()["message"])
        assert client.delete(f"/api/jobs/{dropped.json()['id']}").json()["state"] == "cancelled"
        batch = client.post("/api/batch?kind=classify", files={"image": jpeg(scene(100))})
        for stop in ("terminate", "kill"):
            getattr(client.server.process, stop)()
            client.server.process.wait(30)
            client.server.start()
        with Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1):
            assert ended(client, kept)["result"]["added"] == 1
            assert ended(client, batch)["result"][0]["label"] == "boxes"
            assert ended(client, dropped)["state"] == "cancelled"
            assert client.get("/api/status").json()["images"] == 61


def test_schemathesis_finds_no_server_error(client, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.server.url}/openapi.json"]
    options = ["--checks", "not_a_server_error", "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout[-4000:]
    assert "Traceback" not in client.server.output


def test_decisions_are_stored_and_a_move_is_undone_only_under_the_roots(client, store, source, tmp_path):
    collection, keeper = Collection(store), save(scene(99), source / "keeper.jpg")
    twin, here = save(scene(99), source / "twin.jpg"), Filter(under=str(source))
    collection.ingest(source, fit=False)
    ids = [image.id for image in collection.list(here)]
    assert client.post("/api/decisions", json={"keep": [str(keeper)]}).status_code == 404
    assert client.post("/api/decisions", json={"different": ids}).status_code == 400
    assert client.post("/api/decisions", json={"keep": ids[:1], "drop": ids[1:]}).json() == {"changed": 2}
    [group] = ended(client, client.post("/api/duplicates", params={"similar": True, "under": str(source)}))["result"]
    assert [image["decision"] for image in group["images"]] == ["keep", "drop"]
    for folder, status in ((source / "moved", 200), (tmp_path / "outside", 409)):
        assert collection.move_duplicates(folder, filter=here).moved == 1
        assert (client.post("/api/undo").status_code, twin.exists()) == (status, status == 200)


def test_an_upload_that_crashes_the_decoder_does_not_end_the_server(tmp_path, built):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, simplejpeg\n"
        "def decode(data, *arguments, decode=simplejpeg.decode_jpeg, **options):\n"
        "    if bytes(data).endswith(b'poison'):\n"
        "        os.abort()\n"
        "    return decode(data, *arguments, **options)\n"
        "simplejpeg.decode_jpeg = decode\n"
    )
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with serving(tmp_path, built, env={"PYTHONPATH": paths}) as client:
        refused = client.post("/api/search", files={"image": ("bad.jpg", jpeg(scene(0)) + b"poison")})
        assert (refused.status_code, refused.json()["error"][:19]) == (422, "bad.jpg: it crashed")
        assert client.post("/api/classify", files={"image": jpeg(scene(0))}).json()["label"] == "blobs"


def test_a_preview_is_only_ever_of_the_collections_own_picture(tmp_path, collection, source):
    file, secret = save(scene(0, size=(3000, 1500)), source / "a.png"), save(scene(1), tmp_path / "secret.png")
    collection.ingest(source, fit=False)
    address = f"/api/images/{collection.list()[0].id}/preview"
    with serving(tmp_path, tmp_path / "store", env={"SCENEDEX_TOKEN": "a-long-secret"}) as client:
        assert client.get(address).status_code == 401
        client.headers["Authorization"] = "Bearer a-long-secret"
        assert Image.open(io.BytesIO(client.get(address).content)).size == (2048, 1024)
        for other in (f"{image_ids([str(secret)])[0]:016x}", quote(str(secret), safe="")):
            assert client.get(f"/api/images/{other}/preview").status_code == 404
        file.unlink()
        file.symlink_to(secret)
        swapped = client.get(address)
        assert swapped.headers["Scenedex-From"] == "thumbnail"
        assert swapped.content == collection.thumbnail(collection.list()[0].id)


def test_a_doubled_request_starts_one_job(tmp_path, store, source, broker):
    save(scene(100), source / "a.jpg")
    with serving(tmp_path, store, "--root", source, "--broker", broker.url) as client:  # No worker ever ends them.
        first, second = (client.post("/api/ingest", json={"sources": [str(source)]}).json() for _ in range(2))
        assert first["id"] == second["id"] != client.post("/api/fit").json()["id"]
