"""First visits, sign-in, jobs, and every view in each colour scheme, width and browser."""

import re
import shutil
from pathlib import Path

import pytest
from browsers import MARKUP, button
from pictures import write_scenes
from playwright.sync_api import expect
from product import ROOT, held, require, require_program, upload
from proxy import Proxy
from services import Worker

from scenedex import Collection

AXE = ROOT / ".services/node_modules/axe-core/axe.min.js"
SERIOUS = """async () => (await axe.run()).violations
  .filter((each) => ["serious", "critical"].includes(each.impact))
  .map((each) => [each.id, each.nodes[0].html])"""
WIDTHS = "[document.documentElement, document.querySelector('main')].map((each) => each.scrollWidth - each.clientWidth)"


def test_a_first_visit_leads_to_a_first_search(visit, serve, source, tmp_path):
    write_scenes(source / MARKUP, 6)
    (bad := source / "bad.jpg").write_text("words")
    (source / "empty").mkdir()
    page = visit(serve(tmp_path / "store", "--root", source).url)
    page.get_by_label("Source").fill(str(source / "empty"))
    button(page, "Ingest").click()
    expect(page.locator("#ingested")).to_contain_text("no image was found")
    page.get_by_label("Source").fill(str(source))
    page.get_by_label("Folder names are labels").check()
    button(page, "Ingest").dblclick()
    page.locator(".card a").first.click()
    expect(page.locator("#results .card")).to_have_count(6)
    page.get_by_role("link", name="Activity").click()
    expect(page.get_by_role("cell", name="6 added, 1 failed")).to_be_visible()
    expect(page.get_by_role("cell", name="done")).to_have_count(2)
    expect(page.get_by_role("row", name="bad.jpg")).to_contain_text("not a JPEG")
    bad.unlink()
    expect(page.get_by_role("heading", name="Failed files")).to_have_count(0)


def test_signing_in_and_out_behind_a_tls_proxy(visit, serve, built, certificate):
    with Proxy(serve(built, env={"SCENEDEX_TOKEN": "a-long-secret"}).url, tls=certificate) as proxy:
        page = visit(proxy.url, "#/browse", ignore_https_errors=True)
        for token, message in (("a-löng-secret€", "only ASCII"), ("another-secret", "That is not the token.")):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("main").get_by_role("alert")).to_contain_text(message)
        page.get_by_label("Token").fill("a-long-secret")
        page.keyboard.press("Enter")
        expect(page.locator("#cell-0 img")).to_have_js_property("naturalWidth", 256)
        assert [(each["secure"], each["httpOnly"]) for each in page.context.cookies()] == [(True, True)]
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert not page.context.cookies()


def test_a_run_on_redis_and_minio(visit, serve, source, broker, prefix, tmp_path):
    write_scenes(source, 6)
    images, store = upload(source, f"{prefix}/images"), f"{prefix}/store"
    page = visit(serve(store, "--broker", broker.url, "--root", images).url, "#/activity")
    expect(page.get_by_text("No worker is running")).to_be_visible()
    button(page, "Ingest").click()
    expect(page.locator("#ingested")).to_contain_text("no worker is serving the ingest queue")
    button(page, "Cancel").click()
    expect(page.get_by_role("cell", name="cancelled")).to_be_visible()
    with Worker(tmp_path / "worker.log", broker.url, "--concurrency", 1):
        expect(page.get_by_role("cell", name="ingest 1, reduce 1, query 1")).to_be_visible()
        button(page, "Ingest").click()
        expect(page.locator("#ingested")).to_contain_text("6 added", timeout=120_000)
        page.get_by_role("link", name="Images", exact=True).click()
        page.locator("#cell-2 img").dblclick()
        expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 192)
        page.keyboard.press("Escape")
        page.locator("#cell-2").click()
        page.keyboard.type("cat\n")
        expect(page.locator(".filters a[title=cat]")).to_have_text("cat 1")
    assert Collection(store).status().labels == {"cat": 1}


def test_the_api_page_marks_what_is_required_and_its_examples_run(visit, site):
    page = visit(site.url, "#/api")
    route = page.locator("section", has=page.get_by_role("heading", name="POST /api/labels/rename"))
    expect(route).to_contain_text("old (required), new (required)")
    expect(route.locator(".command")).to_have_text(
        f"""curl --json '{{"old":"beach","new":"coast"}}' {site.url}/api/labels/rename"""
    )


@pytest.mark.parametrize(("width", "scheme"), [(1400, "light"), (320, "dark")])
def test_every_view_is_accessible_and_fits(width, scheme, visit, site):
    require(AXE.exists(), "axe-core; `make test` installs it with npm")
    site.collection.label(site.pile / "100.jpg", MARKUP * 6, fit=False)
    site.collection.clusters(3)
    page = visit(site.url, viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.evaluate(AXE.read_text())
    [temple] = site.collection.browse(containing="temple.jpg").images
    for address, pressed, shown in (
        ("search", None, ".card img"),
        (f"search?id={temple.id}", None, "#copies .card"),
        ("browse?show=guesses", None, "#cell-0 .hint"),
        ("browse", "Keys…", "dialog select"),
        ("overview", "Draw", "canvas"),
        ("duplicates", "Find duplicates|Look again", "#finish"),
        ("activity", None, "tbody tr"),
        ("api", None, ".command"),
    ):
        page.evaluate("address => location.hash = address", f"#/{address}")
        if pressed:
            page.locator("button").filter(has_text=re.compile(pressed)).click()
        expect(page.locator(shown).first).to_be_visible()
        assert (address, page.evaluate(SERIOUS), page.evaluate(WIDTHS)) == (address, [], [0, 0])


def test_a_pass_in_firefox(site):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    require_program("geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(shutil.which("geckodriver")).with_name("FirefoxApp") / "firefox")
    options.add_argument("-headless")
    for name, value in {"type": 1, "http": "127.0.0.1", "http_port": 9, "ssl": "127.0.0.1", "ssl_port": 9}.items():
        options.set_preference(f"network.proxy.{name}", value)  # Its own requests lead nowhere.
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as firefox:

        def find(selector):
            return WebDriverWait(firefox, 60, 0.05).until(lambda _: firefox.find_element("css selector", selector))

        firefox.get(site.url)
        find("input[type=file]").send_keys(str(site.pile / "temple-cropped.jpg"))
        find("#copies rect")
        firefox.refresh()
        assert "temple-cropped.jpg" in find("#results .card").text
        firefox.get(f"{site.url}/#/browse?unlabelled=true")
        path = find("#cell-1 small").get_attribute("title")
        find("#cell-1").click()
        webdriver.ActionChains(firefox).send_keys("fox\ue007").perform()
        find(".filters a[title=fox]")
        assert held(site.collection)[path] == "fox"
        webdriver.ActionChains(firefox).double_click(find("#cell-0")).perform()
        find(".stage img[src^='blob:']")
        for view, shown in (("overview", ".bars i"), ("duplicates", "h1"), ("activity", "tbody"), ("api", ".command")):
            firefox.get(f"{site.url}/#/{view}")
            assert find(shown).is_displayed()
