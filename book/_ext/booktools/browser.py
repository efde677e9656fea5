"""Open a built site in headless Chromium, and list what is wrong with a page."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import sync_playwright

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}

# MathJax draws an unknown macro in red and carries on, so look for that as well as for errors.
PAGE_FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const root = document.documentElement;
  const faults = [
    ...all("mjx-merror").map((e) => `TeX error: ${e.dataset.mjxError}`),
    ...all("mjx-assistive-mml mtext[mathcolor=red]").map((e) => `TeX error: ${e.textContent}`),
    ...all("article .math").filter((e) => !e.querySelector("mjx-container"))
      .map((e) => `TeX not typeset: ${e.textContent.slice(0, 60)}`),
    ...all("img").filter((e) => !e.naturalWidth).map((e) => `broken image: ${e.src}`),
    ...all("article img").filter((e) => !e.alt || /\\.(png|svg)$/.test(e.alt))
      .map((e) => `image without alt text: ${e.src}`),
  ];
  if (root.scrollWidth > root.clientWidth) faults.push(`sideways scroll at ${innerWidth} px`);
  for (const e of all("article span.math mjx-math")) {
    const box = e.closest("p, li, dd, dt, article");
    if (!e.closest("table") && e.getBoundingClientRect().width > box.clientWidth + 1)
      faults.push(`inline formula too wide at ${innerWidth} px, display it: `
        + e.parentNode.textContent.slice(0, 60));
  }
  return faults;
}"""

UNFOLD = """() => {
  document.querySelectorAll("article details:not(.hide)").forEach((e) => (e.open = true));
  document.querySelectorAll(".admonition.toggle-hidden > .admonition-title")
    .forEach((e) => e.click());
}"""

# Tries every position, then puts the slider back.
SLIDER_REDRAWS = """async (label) => {
  const slider = label.querySelector("input");
  const drawings = new Set();
  for (const position of [...Array(Number(slider.max) + 1).keys(), slider.value]) {
    slider.value = position;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await new Promise((resolve) => setTimeout(resolve));
    const paths = label.closest(".explorer").querySelectorAll(".role-mark path");
    drawings.add([...paths].map((path) => path.getAttribute("d")).join());
  }
  return drawings.size > 1;
}"""


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "google-chrome", "chromium-browser"]
    return next(filter(None, map(shutil.which, names)), None)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class Reader:
    """One tab on a site. It refuses and records any request that would leave that site."""

    def __init__(self, browser, origin, viewport, **options):
        self.origin = origin
        self.events = []
        self.page = page = browser.new_page(viewport=viewport, **options)
        page.route(lambda url: not url.startswith(origin), self.refuse)
        page.on("pageerror", lambda error: self.events.append(f"script error: {error}"))
        page.on("console", self.record)

    def refuse(self, route):
        self.events.append(f"outside request: {route.request.url}")
        route.abort()

    def record(self, message):
        if message.type == "error":
            self.events.append(f"console error: {message.text} {message.location['url']}")

    def visit(self, name):
        """Load a page, wait for its formulas and fonts, and open its proofs and solutions."""
        self.events.clear()
        self.page.goto(self.origin + name)
        self.page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
        self.page.evaluate("async () => { await window.explorersDrawn; }")
        self.page.evaluate(UNFOLD)
        self.page.evaluate("async () => { await document.fonts.ready; }")

    def faults(self):
        return self.page.evaluate(PAGE_FAULTS) + self.events

    def stuck_sliders(self):
        """Move each explorer's sliders, and name those that leave the drawing as it was."""
        stuck = []
        for box in self.page.locator(".explorer").all():
            labels = box.locator("label").all()
            if not labels:
                stuck.append("an explorer was not drawn")
            for label in labels:
                if not label.evaluate(SLIDER_REDRAWS):
                    stuck.append(
                        f"slider changes nothing: {label.locator('span').first.inner_text()}"
                    )
        return stuck


@contextmanager
def serve(folder):
    """Serve a folder on loopback, and yield a function that opens a Reader on it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"]
            )
            yield partial(Reader, browser, f"http://127.0.0.1:{server.server_port}/")
    finally:
        server.shutdown()
        server.server_close()
