"""Deep features, with the real models."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec

import httpx
import numpy as np
import pytest
from edits import jpeg
from pictures import photo, save, scene, write_scenes
from product import ROOT, blocks, counts, require, require_program, run
from services import SCENEDEX, Server, free_port
from sklearn.pipeline import make_pipeline

from scenedex import Collection, HIKClassifier, SceneDescriptor, ScenedexError, Watcher
from scenedex_workers.extract.extraction import Extraction
from scenedex_workers.extract.pretrained import DEFAULT_MODEL
from scenedex_workers.extract.recipe import Recipe
from scenedex_workers.learning.projection import unit
from scenedex_workers.tasks.identify import network_named


@pytest.fixture
def deep():
    require(find_spec("torch") and find_spec("transformers"), 'the deep extra: pip install ".[deep]"')


def test_deep_is_added_while_the_collection_stays_searchable(deep, collection, source, tmp_path):
    files = write_scenes(source, 12)
    collection.ingest(source, labels="folders")
    before, served = blocks(collection), set()

    class Searching(Watcher):
        def progress(self, *_):
            assert len(collection.search(jpeg(scene(0), 60), 99)[0].results) == 12
            served.add(collection.status().model.features)

    assert Collection(tmp_path / "store", workers=1, watcher=Searching()).fit(features="deep").features == "deep"
    assert "rich" in served
    assert blocks(collection).items() > before.items()
    assert len(collection._workspace.log().catalog.recipe["network"]["revision"]) == 40
    assert collection.search(jpeg(scene(0), 60))[0].results[0].path == str(files[0])
    assert [each.label for each in collection.classify([jpeg(scene(99)), jpeg(scene(101))])] == ["blobs", "lines"]
    with pytest.raises(ScenedexError, match="image-text model"):
        collection.search(text="a tower")
    [stored] = [column for name, column in blocks(collection).items() if name.endswith("/embedding")]
    halves = unit(np.frombuffer(stored, np.float16).astype(float).reshape(12, 2, -1))
    expected = unit(np.hstack([halves[:, 0], 0.75 * halves[:, 1]]))
    collection.export("vectors", tmp_path / "vectors.npy")
    found = np.load(tmp_path / "vectors.npy")
    assert np.sort(found @ found.T, None) == pytest.approx(np.sort(expected @ expected.T, None), abs=2e-3)


def test_other_weights_are_refused_until_the_remedy_is_run(deep, source, tmp_path):
    from huggingface_hub import snapshot_download

    folder = shutil.copytree(
        snapshot_download(DEFAULT_MODEL, allow_patterns=["*.json", "*.safetensors"]), tmp_path / "my model"
    )
    write_scenes(source, 1)
    save(scene(0, size=(3, 4000)), source / "strip.png")
    assert run("ingest", source, "--model", folder, cwd=tmp_path).returncode == 0
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(np.float32(0.5).tobytes())
    write_scenes(source, 2)
    refusal = run("ingest", source, cwd=tmp_path).stderr
    assert "other weights" in refusal
    remedy = run(*shlex.split(re.search("`scenedex (.*?)`", refusal)[1]), cwd=tmp_path)
    assert remedy.returncode == 0, remedy.stderr
    assert counts(Collection(tmp_path / "scenedex-store", workers=1).ingest(source)) == {"added": 1, "unchanged": 2}


def test_words_find_pictures_and_suggest_labels(deep, source, tmp_path):
    for name in ("china.jpg", "flower.jpg"):
        save(photo(name), source / name)
    collection = Collection(tmp_path / "store", workers=1)
    collection.ingest(source, model="google/siglip-base-patch16-224")
    with (
        Server(tmp_path / "server.log", tmp_path / "store") as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
    ):
        for words, name in (("a pagoda by a lake", "china.jpg"), ("an orange dahlia", "flower.jpg")):
            assert client.post("/api/search", params={"text": words}).json()["results"][0]["path"] == str(source / name)
        suggested = client.get("/api/labels/suggestions?name=pagoda&name=flower").json()
        assert client.get("/api/labels/suggestions?name=cat").json() == []
        shouted, plain, absent = (
            client.post("/api/search", params={"text": words}).json()["results"][0]["score"]
            for words in ("An Orange DAHLIA", "an orange dahlia", "a cat")
        )
        assert shouted == plain > 0.5 > absent
    assert [(each["label"], each["path"]) for each in suggested] == [
        ("pagoda", f"{source}/china.jpg"),
        ("flower", f"{source}/flower.jpg"),
    ]


def test_with_no_network_the_error_says_what_to_do(deep, scenes, tmp_path):
    nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_CACHE": str(tmp_path / "hub")}
    result = run("ingest", scenes, "--features", "deep", cwd=tmp_path, env=nowhere)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--model FOLDER" in result.stderr


def test_with_nowhere_to_save_a_model_the_error_says_what_to_do(deep, tmp_path, monkeypatch):
    from scenedex_workers.extract.deep.weights import identified

    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "file/hub"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    with pytest.raises(ScenedexError, match="Not a directory; set HF_HOME to a writable folder"):
        identified(DEFAULT_MODEL)


@pytest.mark.parametrize("library", ["huggingface_hub", "onnxruntime", "torch"])
def test_without_a_library_the_error_says_how_to_get_it(library, deep, monkeypatch):
    from scenedex_workers.extract.deep.network import general_embedder

    for module in ("general", "dinov2", "linear"):
        monkeypatch.delitem(sys.modules, f"scenedex_workers.extract.deep.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ScenedexError, match=rf'such as {library}; run `pip install ".\[deep\]"`'):
        general_embedder(network_named(DEFAULT_MODEL))


def test_the_default_model_needs_no_torch_and_sends_nothing(deep, source, tmp_path):
    from huggingface_hub import snapshot_download

    require_program("unshare")
    require(not subprocess.run(["unshare", "--net", "true"]).returncode, "the right to make namespaces")
    model = snapshot_download(DEFAULT_MODEL, allow_patterns=["*.json", "*.safetensors"])
    write_scenes(source, 2)
    (home := tmp_path / "home").mkdir()
    for library in ("torch", "transformers"):
        (tmp_path / f"{library}.py").write_text("import os; os._exit(1)")
    # Nothing else is passed on, since libraries keep quiet where variables say that this is CI.
    env = {name: os.environ[name] for name in ("PATH", "SCENEDEX_CACHE")} | {
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    # The namespace has no route, so its counters show any try at a connection or a name look-up, native code's too.
    script = '"$@" >&2 && grep ^Ip: /proc/net/snmp'
    command = ["unshare", "--net", "sh", "-c", script, "-", SCENEDEX, "ingest", source, "--model", model]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    counters = dict(zip(*map(str.split, result.stdout.splitlines()), strict=True))
    assert (counters["OutNoRoutes"], counters["OutRequests"], list(home.rglob("*"))) == ("0", "0", [])


def test_every_processor_gives_the_vector_that_stores_hold(deep):
    from scenedex_workers.extract.deep.network import load

    # A change in the last bit of one step moves these by 0.002 or so. If one is meant, `Network.variant` must change.
    embedder, (y, x) = load(network_named(DEFAULT_MODEL)), np.mgrid[:300, :400]
    picture = np.dstack([x * y // 64, x ^ y, (x * x + y * y) // 256]).astype(np.uint8)
    [vector] = embedder.embed([embedder.crop(picture)])
    np.testing.assert_allclose(vector[::128], [-0.00367, 0.06207, -0.02477, 0.00716, 0.05569, -0.02939], atol=0.0001)


def test_a_query_agrees_with_the_embeddings_of_the_first_release(deep, source, tmp_path):
    shutil.unpack_archive(ROOT / "tests/support/stores/format-1-deep.tar.xz", tmp_path, filter="data")
    collection, [query] = Collection(tmp_path / "store", workers=1), write_scenes(source, 1)
    before = blocks(collection)
    collection.fit(model=DEFAULT_MODEL)  # Its files are gone, so nothing can be computed again.
    assert blocks(collection) == before
    best = collection.search(query.read_bytes() + b"\0")[0].results[0]  # As a file that it does not hold.
    assert best.path.endswith("blobs/0.jpg")
    recipe = Recipe.of(collection._workspace.log().catalog.recipe)
    extraction = Extraction(recipe, recipe.descriptor_families)
    extraction.add_file(query.read_bytes(), query.name)
    [(column, vector)] = extraction.table().items()
    assert np.linalg.norm(np.frombuffer(before[column], np.float16).reshape(4, -1) - vector, axis=1).min() < 0.002


def test_the_descriptor_takes_deep_features(deep):
    pictures = [scene(seed) for seed in range(9)]
    model = make_pipeline(SceneDescriptor("deep"), HIKClassifier()).fit(pictures, [0, 1, 2] * 3)
    assert model[0].recipe_.network.name == DEFAULT_MODEL
    assert model.predict([scene(seed) for seed in range(9, 12)]).tolist() == [0, 1, 2]
