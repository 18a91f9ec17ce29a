"""The web page, in headless Chromium."""

import json
import shutil

import pytest
from edits import jpeg
from pictures import photo, save, scene, write_scenes
from playwright.sync_api import expect, sync_playwright
from product import held, require_program
from services import Server, Worker

from scenedex import Collection
from scenedex_storage.format import records

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"
HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], `${kind}.jpg`));
  dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, { dataTransfer: data, clipboardData: data }));
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path, request):
    """Serves a store and opens its page. No page may throw, open a dialog or ask another host."""
    faults = []

    def visit(store, address="", *options, env=None):
        server = Server(tmp_path / "server.log", store, *options, env=env).start()
        page = browser.new_page()
        request.addfinalizer(server.kill)
        request.addfinalizer(page.close)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        page.goto(f"{server.url}/{address}")
        return page

    yield visit
    assert not faults


def test_searching_and_refining(visit, built, scenes):
    page = visit(built)
    page.locator("input[type=file]").set_input_files(scenes / "blobs/3.jpg")
    cards = page.locator("#results .card")
    expect(cards.first).to_contain_text("1.000 blobs3.jpg")
    for kind, seed, label in (("drop", 100, "boxes"), ("paste", 101, "lines")):
        page.evaluate(HAND_OVER, [kind, list(jpeg(scene(seed)))])
        expect(page.locator("#scene b")).to_contain_text(label)

    name = cards.nth(2).locator("small").inner_text()
    cards.nth(2).get_by_role("link").press("Enter")
    expect(page.locator("h1")).to_have_text(name)
    unwanted = cards.nth(1).locator("small").inner_text()
    cards.nth(1).get_by_role("button", name="Less").click()
    expect(page.get_by_text(unwanted, exact=True)).to_have_count(0)
    cards.nth(30).get_by_role("button", name="More").click()
    expect(page.get_by_role("button", name="Clear 2 marks")).to_be_visible()
    order = cards.all_inner_texts()
    page.reload()
    expect(cards).to_have_text(order, use_inner_text=True)

    page.get_by_label("Method").select_option("corners")
    page.get_by_role("button", name="Matched corners").nth(1).click()
    expect(page.get_by_role("dialog")).to_contain_text("have a partner")
    page.keyboard.press("Escape")
    page.get_by_label("Label").select_option("boxes")
    expect(cards).to_have_count(20)
    page.evaluate(HAND_OVER, ["drop", [1, 2, 3]])
    expect(page.get_by_role("alert")).to_contain_text("drop.jpg: not a JPEG")


def test_labelling_by_keyboard_and_refitting(visit, store, source):
    files = write_scenes(source, 6, 90)
    collection = Collection(store)
    collection.ingest(source)
    page = visit(store, "#/browse?label=boxes")
    cards = page.locator(".card")
    expect(cards).to_have_count(20)
    page.get_by_label("Show").select_option("show:unlabelled")
    expect(cards).to_have_count(6)
    order = [each.path for each in collection.predict()]
    assert [card.locator("img").get_attribute("alt") for card in cards.all()] == order

    cards.first.focus()
    for key in ("Space", "ArrowRight", "Space", "3", "Enter", "Shift+ArrowRight", "l", "n", "e", "w", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".saved")).to_have_count(5)
    assert [held(collection)[path] for path in order] == ["lines", "lines", order[2].split("/")[-2], "new", "new", None]
    page.get_by_role("button", name="Refit").click()
    expect(page.locator("#accuracy")).to_contain_text("% → ")
    assert collection.status().model.labelled == 60 + len(files) - 1


def test_ingesting_and_reviewing_duplicates_on_a_phone(visit, tmp_path, source):
    original = save(photo(), source / MARKUP / f"{MARKUP}.jpg")
    save(photo().reduce(2), source / "small.jpg")
    (source / "bad.jpg").write_text("words")
    page = visit(tmp_path / "store", "", "--root", source)
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="Add some").click()
    page.get_by_label("Folder names are labels").check()
    page.get_by_role("button", name="Ingest").click()
    expect(page.get_by_role("cell", name="done")).to_be_visible()
    expect(page.get_by_role("row", name="bad.jpg")).to_contain_text("not a JPEG")

    for view, shown in (
        ("Activity", "bad.jpg"),
        ("Label", MARKUP),
        ("API", "POST /api/search"),
        ("Duplicates", "Find"),
    ):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("main")).to_contain_text(shown)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Find duplicates").click()
    expect(page.locator(".keep")).to_contain_text(str(original))
    page.get_by_role("button", name="Remove the others").click()
    expect(page.get_by_role("status")).to_contain_text("1 image removed")
    assert held(Collection(tmp_path / "store")) == {str(original): MARKUP}
    assert (source / "small.jpg").exists()


def test_only_copies_are_swept_and_keeping_is_stored(visit, collection, source, tmp_path):
    keeper = save(scene(0), source / "0.jpg")
    files = [keeper, *(shutil.copy(keeper, source / f"{index}.jpg") for index in (1, 2, 3))]
    collection.ingest(source, fit=False)
    page = visit(tmp_path / "store")
    [group] = json.loads(records.dump(collection.duplicates()))
    group["images"].sort(key=lambda image: image["path"])
    group["kind"] = group["images"][3]["kind"] = "edited"
    group["images"][3]["reason"] = MARKUP
    page.route("**/api/jobs/found", lambda route: route.fulfill(json={"state": "done", "result": [group]}))
    page.evaluate("location.hash = '#/duplicates?job=found'")
    expect(page.get_by_role("heading", name="Edits of one picture")).to_be_visible()
    expect(page.locator(".card").last).to_contain_text(MARKUP)
    page.get_by_role("button", name="Keep this").nth(1).click()
    expect(page.get_by_role("button", name="Keeping")).to_be_focused()
    page.get_by_role("button", name="Remove only the copies").click()
    expect(page.locator(".card")).to_have_count(3)
    assert set(held(collection)) == {str(files[index]) for index in (0, 1, 3)}
    assert collection.history()[1].summary == f"chose to keep {files[1]}"


def test_signing_in_and_watching_workers(visit, store, source, broker, tmp_path):
    write_scenes(source, 2, 70)
    page = visit(store, "#/activity", "--broker", broker.url, "--root", source, env={"SCENEDEX_TOKEN": "a-long-secret"})
    page.get_by_label("Token").fill("a-long-secret")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No worker is running")).to_be_visible()
    page.get_by_role("button", name="Ingest").click()
    expect(page.get_by_text("no worker is serving the ingest queue")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("cell", name="cancelled")).to_be_visible()
    with Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1):
        expect(page.get_by_role("cell", name="ingest 1, reduce 1, query 1")).to_be_visible()


def test_a_double_click_undoes_one_edit(visit, store, scenes):
    collection, file = Collection(store), scenes / "blobs/0.jpg"
    for label in ("first", MARKUP):
        collection.label(file, label, fit=False)
    page = visit(store, "#/activity")
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(0)
    page.get_by_role("button", name="Undo").dispatch_event("click", {"detail": 2})  # After the list was redrawn.
    assert page.get_by_role("button", name="Undo").is_enabled()
    assert held(collection)[str(file)] == "first"
