import shutil
from types import SimpleNamespace

import pytest
from browsers import chromium
from edits import cropped
from pictures import photo, save, scene
from PIL import Image
from playwright.sync_api import expect
from product import require_program
from services import Server

from scenedex import Collection

expect.set_options(timeout=int(__import__("os").environ.get("PT", 30000)))


@pytest.fixture(scope="session")
def browser():
    require_program("chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def _served(built, tmp_path_factory):
    """The 60 labelled scenes, and a pile of 150 without labels."""
    folder = tmp_path_factory.mktemp("site")
    collection = Collection(shutil.copytree(built, folder / "store"))
    plain = [save(scene(seed), folder / f"pile/{seed}.jpg") for seed in range(100, 244)]
    original = save(photo(), folder / "pile/temple.jpg", quality=92)
    shutil.copy(original, folder / "pile/temple-again.jpg")
    save(photo().reduce(2), folder / "pile/temple-small.jpg")
    save(cropped(photo(), 0.1, 0.1, 0.7, 0.8), folder / "pile/temple-cropped.jpg")
    save(scene(300, size=(600, 900)), folder / "pile/portrait.heic", format="HEIF")
    save(Image.new("RGB", (192, 144)), folder / "pile/black.jpg")
    # The odd ones come in the middle, since identical files share a label, and tests label the first and the last.
    for part in (plain[:72], set(folder.glob("pile/*")) - set(plain)):
        collection.ingest(part, fit=False)
    collection.ingest(folder / "pile")
    with Server(folder / "server.log", folder / "store", "--root", folder) as server:
        yield SimpleNamespace(url=server.url, collection=collection, pile=folder / "pile", store=folder / "store")


@pytest.fixture
def site(_served):
    """One server for many tests. A test's edits are undone after it."""
    yield _served
    while _served.collection.history(limit=1):
        _served.collection.undo()
    _served.collection.fit(full=False)


@pytest.fixture
def visit(browser):
    """Opens a page. None may throw, show an alert or ask another host."""
    faults, contexts = [], []

    def visit(url, address="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(int(__import__("os").environ.get("PT", 30000)))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.type == "beforeunload" or faults.append(dialog))
        page.on("request", lambda sent: url in sent.url or faults.append(sent.url))
        page.goto(f"{url}/{address}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def serve(tmp_path, request):
    """Starts a server of the test's own."""

    def serve(store, *options, env=None):
        server = Server(tmp_path / "server.log", store, *options, env=env).start()
        request.addfinalizer(server.kill)
        return server

    return serve
