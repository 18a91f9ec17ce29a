"""A store that is restored or made anew under running processes."""

import shutil

import httpx
import pytest
from edits import jpeg
from pictures import scene, write_scenes
from product import held
from services import Server, Worker

from scenedex import Collection, ScenedexError, Watcher


def restore(backup, store):
    shutil.rmtree(store)
    shutil.copytree(backup, store)


@pytest.mark.parametrize("later_edits", [0, 1, 3])
def test_a_restored_store_is_read_anew(store, built, scenes, later_edits):
    running = Collection(store)
    running.remove(scenes / "lines")
    assert len(running.search(jpeg(scene(0)), 99)[0].results) == 40
    restore(built, store)
    for turn in range(later_edits):  # The new history may be shorter, as long, or longer.
        Collection(store).label(scenes / "boxes/1.jpg", f"turn {turn}", fit=False)
    assert len(running.search(jpeg(scene(0)), 99)[0].results) == 60
    running.label(scenes / "lines/2.jpg", "mine", fit=False)
    Collection(store).compact()
    assert held(Collection(store)) == held(running)
    assert Collection(store).verify().ok


def test_work_under_way_is_refused_after_a_restore(store, built, scenes, source):
    Collection(store).remove(scenes / "lines")
    write_scenes(source, 3, 70)

    class Restoring(Watcher):
        def progress(self, *_):
            if len(held(Collection(store))) == 40:
                restore(built, store)

    with pytest.raises(ScenedexError, match="restored or replaced"):
        Collection(store, watcher=Restoring()).ingest(source)
    assert held(Collection(store)) == held(Collection(built))


def test_a_server_and_its_worker_follow_a_store_that_is_made_anew(store, source, broker, tmp_path):
    with (
        Worker(tmp_path / "worker.log", broker.url, "--queues", "query", "--concurrency", 1),
        Server(tmp_path / "server.log", store, "--broker", broker.url) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):

        def search():
            return client.post("/api/search?k=99", files={"image": jpeg(scene(0))})

        assert len(search().json()["results"]) == 60
        shutil.rmtree(store)
        assert "no collection" in search().json()["error"]
        write_scenes(source, 3, 70)
        Collection(store).ingest(source)
        found = search().json()["results"]
        assert len(found) == 3
        assert client.post("/api/labels", json={"ids": [found[0]["id"]], "label": "mine"}).json() == {"changed": 1}
    assert Collection(store).status().labels == {"mine": 1}


def test_another_history_copied_over_the_store_is_refused(store, scenes, tmp_path):
    running, other = Collection(store), shutil.copytree(store, tmp_path / "other")
    Collection(other).label(scenes / "blobs/0.jpg", "theirs", fit=False)
    for turn in range(3):
        running.label(scenes / "blobs/0.jpg", f"turn {turn}", fit=False)
    shutil.copytree(other, store, dirs_exist_ok=True)
    with pytest.raises(ScenedexError, match="does not follow"):
        running.label(scenes / "blobs/0.jpg", "lost", fit=False)
