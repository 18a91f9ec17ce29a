"""`audit`, `findings`, `dismiss`, `clusters` and `sample` in a shell, over HTTP and on a cluster."""

import pytest
from pictures import save, scene
from product import answer, run
from test_http import ended, serving

from scenedex import Collection


@pytest.fixture
def dark(store, source):
    file = save(scene(100).point(lambda level: level / 5), source / "dark.jpg")
    Collection(store).ingest(source, fit=False)
    return str(file)


def test_the_commands(store, dark, tmp_path):
    at = "--store", store
    assert answer("audit", "--report", tmp_path / "audit.html", *at)["issues"]["dark"] == 1
    assert dark in (tmp_path / "audit.html").read_text()
    assert [image["path"] for image in answer("list", "--issue", "dark", *at)] == [dark]
    assert f"{dark}  its mean brightness is" in run("findings", "--issue", "dark", *at).stdout
    assert answer("dismiss", dark, "--issue", "dark", *at) == {"changed": 1}
    assert [each["issue"] for each in answer("findings", "--dismissed", *at)] == ["dark"]
    assert "besides 1 dismissed" in run("audit", *at).stdout
    refused = run("list", "--issue", "drak", *at)
    assert (refused.returncode, "there is no issue 'drak'" in refused.stderr) == (2, True)


def test_the_routes(store, dark, tmp_path):
    with serving(tmp_path, store) as client:
        assert ended(client, client.post("/api/audit"))["result"]["issues"]["dark"] == 1
        [finding] = client.get("/api/findings?issue=dark").json()
        assert finding["path"] == dark
        body = {"ids": [finding["id"]], "issue": "dark"}
        assert client.post("/api/findings/dismiss", json=body).json() == {"changed": 1}
        assert client.get("/api/images?issue=dark").json()["total"] == 0
        assert client.get("/api/findings?dismissed=true").json() == [finding]
        assert client.post("/api/findings/dismiss", json=body | {"restore": True}).json() == {"changed": 1}
        assert client.post("/api/findings/dismiss", json=body | {"issue": "drak"}).status_code == 400
        assert client.post("/api/findings/dismiss", json=body | {"ids": [dark]}).status_code == 404
        assert client.post("/api/findings/dismiss", json={"ids": body["ids"]}).status_code == 422
        assert client.get("/api/findings?issue=drak").status_code == 400


def test_a_cluster_finds_what_a_local_run_does(worker, broker, prefix, scenes, dark, tmp_path):
    results = []
    for each in (Collection(tmp_path / "local"), Collection(prefix, broker.url)):
        each.ingest([scenes, dark], labels="folders", fit=False)
        results.append((each.audit(), each.findings()))
    assert results[0] == results[1]
    assert results[0][0].issues["dark"] == 1


def test_clusters_and_a_sample_over_http(store, scenes, tmp_path):
    Collection(store).label(scenes / "lines", None)
    with serving(tmp_path, store) as client:
        clusters = ended(client, client.post("/api/clusters?k=2&unlabelled=true"))["result"]
        assert [cluster["cluster"] for cluster in clusters] == [1, 2]
        assert sum(cluster["size"] for cluster in clusters) == 20
        assert client.get("/api/images?cluster=2").json()["total"] == clusters[1]["size"]
        assert ["/lines/" in image["path"] for image in client.get("/api/sample?count=3").json()] == [True] * 3
        assert client.get("/api/sample", params={"under": str(scenes / "blobs")}).json() == []
        assert client.post("/api/clusters?k=0").status_code == 422
