"""`clusters` and `sample` on a collection."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from edits import cropped, scaled, watermarked
from pictures import KINDS, save, scene, write_scenes
from PIL import Image
from product import Listener, follow, upload
from typer.testing import CliRunner

from scenedex import Collection, Filter, ScenedexError
from scenedex.cli import app, terminal
from scenedex.dispatch.loop import Dispatcher
from scenedex_storage.catalog.findings import new_findings, store_findings
from scenedex_workers.tasks import explore, messages


@pytest.fixture
def pile(store, scenes):
    """The scenes without their labels."""
    collection = Collection(store)
    collection.label(scenes, None)
    return collection


def kind(image):
    return Path(image.path).parent.name


def ids(images):
    return {image.id for image in images}


def stored(collection):
    found = {number: ids(collection.list(Filter(cluster=number))) for number in range(10)}
    return {number: members for number, members in found.items() if members}


def test_clusters_find_the_kinds_and_are_stored(store):
    collection = Collection(store)
    found = collection.clusters(3)
    assert {one.label for one in found} == set(KINDS)
    assert all(one.labelled == sum(kind(image) == one.label for image in one.images) for one in found)
    assert sum(one.labelled for one in found) >= 54
    assert stored(Collection(store)) == {one.cluster: ids(one.images) for one in found}
    assert not list(store.glob("tmp/*"))


def test_clusters_come_largest_first_with_their_typical_images_first(pile, tmp_path):
    found = pile.clusters(5)
    assert [one.cluster for one in found] == [1, 2, 3, 4, 5]
    assert [one.size for one in found] == sorted((len(one.images) for one in found), reverse=True)
    pile.export("vectors", tmp_path / "v.npy")
    vectors = dict(zip((tmp_path / "v.ids.txt").read_text().split(), np.load(tmp_path / "v.npy"), strict=True))
    for one in found:
        members = np.array([vectors[image.id] for image in one.images])
        assert (np.diff(members @ members.mean(axis=0)) < 1e-6).all()


def test_a_run_leaves_no_number_of_an_earlier_one(pile):
    first = pile.clusters(6)
    pile.remove(first[-1].images[0].id)
    parts = pile.clusters(2, filter=Filter(cluster=1))
    pile.undo()  # The removed image is back.
    assert ids(parts[0].images + parts[1].images) == ids(first[0].images)
    assert stored(pile) == {one.cluster: ids(one.images) for one in parts}
    assert pile.clusters(filter=Filter(min_side=5000)) == []
    assert stored(pile) == {}


def test_a_mistyped_filter_is_refused_and_keeps_the_clusters(pile, tmp_path):
    pile.clusters(2)
    for filter in (Filter(label="nothing"), Filter(under=tmp_path / "nowhere")):
        for ask in (pile.clusters, pile.sample):
            with pytest.raises(ScenedexError, match="no image"):
                ask(3, filter=filter)
    assert len(stored(pile)) == 2


def test_contents_beyond_the_fitted_sample_are_assigned_from_every_segment(store, monkeypatch):
    log = Collection(store)._workspace.log()
    objects, whole = log.objects, log.objects.open(*log.catalog.segments).table(["hash", "vector"])
    segments = [objects.write("tmp", {name: whole[name][start::2] for name in whole}).key for start in (0, 1)]
    contents = objects.write("tmp", {"hash": np.append(whole["hash"], np.uint64(2**64 - 1))}).key
    monkeypatch.setattr(explore, "_FITTED", 45)
    monkeypatch.setattr(explore, "_ASSIGNED", 7)
    reply = explore.cluster(messages.Cluster(objects.address, segments, contents, 3), objects)
    *clusters, unindexed = objects.open(reply.key).column("cluster")
    labels = log.catalog.labels_at(log.catalog.one_with_content(whole["hash"]))
    assert unindexed == -1 and set(clusters) == {0, 1, 2}
    assert sum(np.bincount(labels[np.equal(clusters, number)]).max() for number in range(3)) >= 54


def test_an_empty_collection_and_one_without_an_index(tmp_path, source):
    collection = Collection(tmp_path / "store", watcher=(listener := Listener()))
    collection.create()
    assert collection.clusters() == collection.sample(3) == []
    shutil.copy(write_scenes(source, 3)[0], source / "twin.jpg")
    collection.ingest(source, fit=False)
    unindexed = Collection(shutil.copytree(tmp_path / "store", tmp_path / "other"))
    assert len(unindexed.sample(10**9)) == 3
    assert [one.size for one in collection.clusters()] == [4]
    assert [one.size for one in collection.clusters(10**9)] == [2, 1, 1]
    assert "there are 3" in listener.heard[-1]


def test_a_sample_covers_the_kinds_and_then_the_one_without_labels(pile):
    first = pile.sample(3)
    assert sorted(map(kind, first)) == sorted(KINDS)
    assert pile.sample(3) == first
    for name in KINDS[:2]:
        pile.label([image.id for image in pile.list() if kind(image) == name][:5], name, fit=False)
    assert kind(pile.sample(1)[0]) == KINDS[2]
    pile.fit()
    assert kind(pile.sample(1)[0]) == KINDS[2]
    assert ids(pile.sample(100)) == ids(pile.list(Filter(unlabelled=True)))
    assert set(map(kind, pile.sample(4, filter=Filter(containing=KINDS[0])))) == {KINDS[0]}


def test_a_sample_is_told_the_classifiers_doubts(store, monkeypatch):
    collection, told, gather = Collection(store), {}, Dispatcher.gather
    collection.label([image.id for image in collection.list()[::2]], None)
    log = collection._workspace.log()

    def watched(dispatcher, stage, requests):
        for request in (requests := list(requests)):
            if isinstance(request, messages.Sample):
                table = log.objects.open(request.contents).table()
                told.update(zip(table["hash"].tolist(), table["doubt"], strict=True))
        return gather(dispatcher, stage, requests)

    monkeypatch.setattr(Dispatcher, "gather", watched)
    collection.sample(1)
    for one in collection.predict():
        content = int(log.catalog.attribute("hash", log.catalog.position_of(one.id)))
        assert told[content] == pytest.approx(1 - one.confidence, abs=1e-6)


def test_a_sample_has_no_copies_and_puts_junk_last(collection, source):
    for seed in range(8):
        image = scene(seed, size=(320, 240))
        shutil.copy(save(image, source / f"{seed}/a.jpg"), source / f"{seed}/twin.jpg")
        save(image, source / f"{seed}/poor.jpg", quality=25)
        for number, edited in enumerate([scaled(image, 0.6), cropped(image, 0.1, 0.1, 0.9, 0.9), watermarked(image)]):
            save(edited, source / f"{seed}/{number}.jpg")
    for seed in range(6):
        save(Image.new("RGB", (200 + seed, 150), "black"), source / f"blank/{seed}.png")
        noise = np.random.default_rng(seed).integers(0, 256, (150, 200, 3), np.uint8)
        save(Image.fromarray(noise), source / f"noise/{seed}.png")
    collection.ingest(source)
    collection.ingest(source / "0/a.jpg", labels="folders")
    taken = [kind(image) for image in collection.sample(100)]
    assert sorted(taken[:7]) == list("1234567")
    assert set(taken[7:]) == {"blank", "noise"}
    assert taken.count("blank") == 1


def test_a_sample_puts_images_with_a_stored_flaw_last(pile):
    [best] = pile.sample(1)
    log = pile._workspace.log()
    position = np.array([log.catalog.position_of(best.id)])
    store_findings(
        log, [new_findings(log.catalog, "blurry", position, scores=[1], reasons=["it is soft"])], log.catalog
    )
    assert pile.sample(60)[-1].id == best.id


def test_the_commands_print_tables_json_and_a_report(store, tmp_path, monkeypatch):
    def run(*arguments):
        """In this process, whose workers are warm."""
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    def answer(*arguments):
        return json.loads(run(*arguments, "--json"))

    monkeypatch.setattr(terminal, "_store_option", "")
    Collection(store).label(None, "<b>", filter=Filter(label="lines"), fit=False)
    table = run("clusters", "-k", 3, "--report", tmp_path / "page.html", "--store", store)
    assert len(table.splitlines()) == 11 and "<b> (" in table
    follow(table)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<h2>") == 3 and page.count("<img") > 45 and "labelled &lt;b&gt;" in page
    found = answer("clusters", "-k", 3, "--store", store)
    assert answer("label", "--cluster", 2, "--clear", "--no-fit", "--store", store) == {"changed": found[1]["size"]}
    chosen = answer("sample", 4, "--store", store)
    listed = answer("list", "--cluster", 2, "--store", store)
    assert len(chosen) == 4 and all(image in listed for image in chosen)
    assert run("sample", 4, "--paths", "--store", store).splitlines() == [image["path"] for image in chosen]


def test_workers_on_s3_give_the_same_answers(pile, store, prefix, broker, worker):
    remote = Collection(upload(store, prefix), broker.url)
    assert remote.clusters() == pile.clusters()
    assert remote.sample(5) == pile.sample(5)
