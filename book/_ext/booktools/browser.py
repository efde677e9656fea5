"""Open a built site in headless Chromium, and list what is wrong with a page."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 360, "height": 780}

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
  const overflows = (e) => e.scrollWidth > e.clientWidth + 1;
  for (const e of all("article div.math").filter(overflows))
    faults.push(`formula clipped at ${innerWidth} px, break it: ${e.textContent.trim()}`);
  for (const table of all("article table")) {
    const box = table.closest(".pst-scrollable-table-container, .text_html");
    if (box && overflows(box) && getComputedStyle(box, "::before").content === "none")
      faults.push(`table clipped with no sign that it scrolls: ${table.innerText.slice(0, 40)}`);
  }
  return faults;
}"""

UNFOLD = """() => {
  document.querySelectorAll("article details:not(.hide)").forEach((e) => (e.open = true));
  document.querySelectorAll(".admonition.toggle-hidden > .admonition-title")
    .forEach((e) => e.click());
}"""

# Formulas are fitted in the frame after their fonts arrive or their box opens.
SETTLE = """async () => {
  await window.MathJax?.startup?.promise;
  await window.explorersDrawn;
  for (let frame = 0; frame < 3; frame++) {
    await new Promise(requestAnimationFrame);
    await document.fonts.ready;
  }
}"""

# Scrolls a title into view, and finds its last words, where a link or a formula may take the tap.
LAST_WORDS = """(title) => {
  title.scrollIntoView({ block: "center", behavior: "instant" });
  const words = document.createRange();
  words.selectNodeContents(title);
  words.setEndBefore(title.querySelector("button"));
  const line = [...words.getClientRects()].filter((box) => box.width > 10).at(-1);
  return [line.x + line.width / 2, line.y + line.height / 2];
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

    def visit(self, name, unfold=True):
        """Load a page, wait for its formulas and fonts, and open its proofs and solutions."""
        self.events.clear()
        self.page.goto(self.origin + name)
        self.settle()
        if unfold:
            self.unfold()

    def settle(self):
        self.page.evaluate(SETTLE)

    def unfold(self):
        self.page.evaluate(UNFOLD)
        self.settle()

    def dead_titles(self):
        """Click the words in the title of each folded box, and name those that stay shut."""
        dead = []
        for box in self.page.locator(".admonition.toggle-hidden").element_handles():
            title = box.query_selector(".admonition-title")
            self.page.mouse.click(*title.evaluate(LAST_WORDS))
            if box.evaluate("(box) => box.matches('.toggle-hidden')"):
                dead.append(f"a click does not open: {title.inner_text().strip()}")
        return dead

    def sliders_adrift_after_back(self):
        """Move the sliders, go to another page and back, and compare them with their chart."""
        page = self.page
        for slider in page.locator(".explorer input").all():
            slider.click(position={"x": 3, "y": 8})
        page.goto(self.origin + "search.html")
        page.go_back()
        self.settle()
        adrift = []
        for box in page.locator(".explorer").all():
            shown = box.inner_html()
            for slider in box.locator("input").all():
                slider.dispatch_event("input")  # Tells the chart where the slider really is.
            self.settle()
            if box.inner_html() != shown:
                adrift.append("after Back, the sliders and their chart disagree")
        return adrift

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
    """Serve a folder on loopback, and yield a function that opens a Reader on it, or on disk."""

    def open_reader(viewport, from_disk=False, **options):
        served = f"http://127.0.0.1:{server.server_port}"
        origin = Path(folder).resolve().as_uri() if from_disk else served
        return Reader(browser, f"{origin}/", viewport, **options)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"]
            )
            yield open_reader
    finally:
        server.shutdown()
        server.server_close()
