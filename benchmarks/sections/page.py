"""The page in Chromium, at 100,000 images. The browser and the server share the cores."""

import statistics
import time

from browsers import button, chromium
from fixtures import copy_of, crops, store_of
from measuring import report
from services import Server

# Milliseconds from an action until a frame in which a condition holds.
_UNTIL = """async ([action, condition]) => {
  const started = performance.now();
  eval(action);
  do await new Promise(requestAnimationFrame); while (!eval(condition));
  return performance.now() - started;
}"""
_PICTURES = (
    """[...document.querySelectorAll(".card img")].filter((each) => each.getBoundingClientRect().top < innerHeight)"""
)
_SHOWN = f"{_PICTURES}.length > 0 && {_PICTURES}.every((each) => each.complete)"
_FRAMES = """async () => {
  const canvas = document.querySelector("canvas"), started = performance.now();
  for (let frame = 0; frame < 120; frame++) {
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: frame % 8 < 4 ? "ArrowLeft" : "ArrowRight" }));
    await new Promise(requestAnimationFrame);
  }
  return 120_000 / (performance.now() - started);
}"""


def measure(given, scratch):
    store = copy_of(store_of(given, crops(given)), scratch)
    with Server(scratch / "server.log", store) as server, chromium() as browser:
        time.sleep(10)  # The server starts a process for uploads.
        for view in ("search", "browse"):
            page, started = _new_page(browser), time.perf_counter()
            page.goto(f"{server.url}/#/{view}", wait_until="commit")
            page.wait_for_function(_SHOWN)
            report(f"first screen of {view}, with its pictures", time.perf_counter() - started, "s", most=1)
        _filters(page)
        _labels(page)
        _scrolling(page)
        _map(page)


def _new_page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 900}, bypass_csp=True)  # For the conditions' `eval`.
    page.set_default_timeout(300_000)
    return page


def _filters(page):
    for query in ("label=Forest", "min_side=200", "containing=7", "sort=-size", "label=Coast&sort=path", "sort=-date"):
        first = page.locator("#cell-0").element_handle()
        first.evaluate("cell => window.before = cell")
        action = f"location.hash = '#/browse?{query}'"
        taken = page.evaluate(_UNTIL, [action, "!before.isConnected && document.querySelector('#cell-0 img')"])
        report(f"a filter's first rows: {query}", taken / 1000, "s", most=0.3)
        page.wait_for_function(_SHOWN)
        page.wait_for_timeout(300)


def _labels(page):
    shown, saved = [], []
    page.locator("#cell-0").click()
    for index in range(10):
        press = "document.querySelector('.scroller').dispatchEvent(new KeyboardEvent('keydown', { key: '1' }))"
        cell = f"document.querySelector('#cell-{index}')"
        page.evaluate("window.pressed = performance.now()")
        shown.append(page.evaluate(_UNTIL, [press, f"{cell}.textContent.startsWith('Bedroom')"]))
        page.evaluate(_UNTIL, ["", f"!{cell}.matches('.unsaved')"])
        saved.append(page.evaluate("performance.now() - pressed"))
        page.wait_for_timeout(300)
    report("a label is shown, median", statistics.median(shown), "ms")
    report("and saved, at worst", max(saved) / 1000, "s", most=0.2)


def _scrolling(page):
    session, sizes = page.context.new_cdp_session(page), {}
    for wanted in (1000, 10_000):
        while int(page.locator(".card").first.get_attribute("aria-posinset")) < wanted:
            scroll = (
                "window.before = document.querySelector('.card'); document.querySelector('.scroller').scrollTop += 750"
            )
            page.evaluate(_UNTIL, [scroll, f"!before.isConnected && {_SHOWN}"])
        session.send("HeapProfiler.collectGarbage")
        sizes[wanted] = session.send("Memory.getDOMCounters")["nodes"], session.send("Runtime.getHeapUsage")["usedSize"]
    (nodes, heap), (later_nodes, later_heap) = sizes.values()
    report(f"DOM nodes after 10,000 images, beside {nodes:,} after 1,000", later_nodes / nodes, "x", most=1.2)
    report(f"the heap, beside {heap / 1e6:.1f} MB", later_heap / heap, "x", most=1.2)


def _map(page):
    page.get_by_role("link", name="Overview").click()
    started = time.perf_counter()
    button(page, "Draw the map").click()
    page.locator("canvas").wait_for()
    report("the map is computed and shown", time.perf_counter() - started, "s", most=60)
    page.locator("canvas").scroll_into_view_if_needed()
    report("it pans", page.evaluate(_FRAMES), "frames/s", least=30)
