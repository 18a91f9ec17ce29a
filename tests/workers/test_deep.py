"""Deep features, with the real models."""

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
from product import blocks, counts, require, run
from services import Server, free_port
from sklearn.pipeline import make_pipeline

from scenedex import Collection, HIKClassifier, SceneDescriptor, ScenedexError, Watcher
from scenedex_workers.extract.pretrained import DEFAULT_MODEL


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


def test_without_the_extra_the_error_says_how_to_get_it():
    code = "import sys; sys.modules['torch'] = None; import scenedex_workers.extract.deep"
    assert (
        'pip install ".[deep]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_the_descriptor_takes_deep_features(deep):
    pictures = [scene(seed) for seed in range(9)]
    model = make_pipeline(SceneDescriptor("deep"), HIKClassifier()).fit(pictures, [0, 1, 2] * 3)
    assert model[0].recipe_.network.name == DEFAULT_MODEL
    assert model.predict([scene(seed) for seed in range(9, 12)]).tolist() == [0, 1, 2]
