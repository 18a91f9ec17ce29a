"""Headless Chromium, which asks nothing of any other host."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_FLAGS, *flags])


def hand_over(page, kind, data, name="query.jpg"):
    """Drop or paste a file."""
    page.evaluate(
        """([kind, bytes, name]) => {
          const data = new DataTransfer();
          data.items.add(new File([new Uint8Array(bytes)], name));
          const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
          dispatchEvent(new Kind(kind, { dataTransfer: data, clipboardData: data }));
        }""",
        [kind, list(data), name],
    )


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


class Held:
    """Holds back the page's POST requests to some addresses, until each is let go or cut."""

    def __init__(self, page, pattern):
        self._page, self._pattern, self.routes = page, pattern, []
        page.route(
            pattern, lambda route: self.routes.append(route) if route.request.method == "POST" else route.fallback()
        )

    def next(self):
        while not self.routes:
            self._page.wait_for_timeout(10)
        return self.routes.pop(0)

    def release(self):
        routes, self.routes = self.routes, []
        for route in routes:
            route.continue_()
        self._page.unroute(self._pattern)
