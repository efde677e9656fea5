"""Read the built site in headless Chromium, as a visitor with no other network would."""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from booktools import browser, downloads, explorers, pages

pytestmark = pytest.mark.skipif(
    "not config.getoption('site')",
    reason="The browser tests need the built site and Chromium: run make test-site.",
)

MINIMUM_EXPLORERS = 3
SEARCH = "variance inflation"
# The reader refuses the picture before any connection: its address is not the site's origin.
FAULTY_PAGE = r"""<script src="_static/mathjax/tex-chtml.js"></script>
<article style="width: 500px">
<span class="math">\(\nosuch\)</span> <span class="math">\(\frac{1}\)</span> <img alt="Missing">
</article>
<script>
document.images[0].src = `http://localhost:${location.port}/missing.png`;
console.error("planted");
</script>"""


@pytest.fixture(scope="module")
def site(request):
    return Path(request.config.getoption("site")).resolve()


@pytest.fixture(scope="module")
def names(site):
    found = sorted(path.relative_to(site).as_posix() for path in site.glob("book/**/*.html"))
    assert "book/index.html" in found
    return [*found, "search.html"]


@pytest.fixture(scope="module")
def open_reader(site):
    assert browser.find_chromium(), "Install Chromium, or set CHROMIUM to its path."
    with browser.serve(site) as opener:
        yield opener


@pytest.fixture
def phone(open_reader):
    reader = open_reader(browser.PHONE)
    yield reader
    reader.page.close()


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_every_page_of_the_book_is_published(names):
    sources = (path.relative_to(pages.ROOT) for path in pages.ROOT.glob("book/**/*.md"))
    unlisted = [str(path) for path in sources if path.with_suffix(".html").as_posix() not in names]
    assert not [name for name in unlisted if "/." not in name], "Add these to _toc.yml."


def test_no_page_has_a_fault_on_a_phone(phone, names):
    faults = []
    for name in names:
        phone.visit(name)
        faults += [f"{name}: {fault}" for fault in phone.faults()]
    assert not faults, "\n".join(faults)


def test_planted_faults_are_noticed(phone):
    phone.page.route(
        "**/faulty.html", lambda route: route.fulfill(body=FAULTY_PAGE, content_type="text/html")
    )
    phone.visit("faulty.html")
    faults = "\n".join(phone.faults())
    for fault in (r"\nosuch", r"\frac", "broken image", "sideways", "planted", "outside request"):
        assert fault in faults


def test_every_link_leads_somewhere(site, names):
    broken = []
    for name in names:
        for link in parsed(site / name).select("a[href]"):
            url = urlsplit(link["href"])
            if url.scheme:
                continue
            target = (site / name).parent / unquote(url.path) if url.path else site / name
            anchor = unquote(url.fragment)
            if not target.is_file() or (anchor and not parsed(target.resolve()).find(id=anchor)):
                broken.append(f"{name}: {link['href']}")
    assert not broken, "\n".join(broken)


def test_the_front_door_and_the_phone_menu_open(phone):
    page = phone.page
    page.goto(phone.origin)
    page.wait_for_url("**/book/index.html")
    link = page.locator("nav.bd-links").get_by_role("link", name="Contributing")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Contributing")


def test_search_leads_to_a_page_on_the_subject(phone):
    phone.visit("book/index.html")
    page = phone.page
    page.locator("button.search-button__button:visible").first.click()
    page.locator("input[name=q]:visible").fill(SEARCH)
    page.keyboard.press("Enter")
    page.wait_for_url("**/search.html?*")
    page.locator("article ul.search a, .bd-search-container ul.search a").first.click()
    expect(page.locator("article")).to_contain_text(re.compile(SEARCH.split()[-1], re.IGNORECASE))
    assert not phone.events


def test_every_slider_changes_its_chart(phone, site, names):
    moved = 0
    for name in names:
        if explorers.OPENING not in (site / name).read_text(encoding="utf-8"):
            continue
        phone.visit(name)
        assert not (stuck := phone.stuck_sliders()), f"{name}: {stuck}"
        assert not phone.events
        moved += phone.page.locator(".explorer").count()
    assert moved >= MINIMUM_EXPLORERS


def test_every_notebook_page_offers_a_download_that_stands_alone(site):
    for source in pages.all_notebooks():
        name = source.relative_to(pages.ROOT)
        file = site / "_sources" / name.with_suffix(".ipynb")
        assert parsed(site / name.with_suffix(".html")).select(f"a[href$='{file.name}']"), name
        notebook = nbformat.read(file, as_version=4)
        nbformat.validate(notebook)
        for cell in notebook.cells:
            assert not re.search(r"\{[a-z:-]+\}`|(```|:::)\{|\bglue\(", cell.source), name
    assert not downloads.undefined_names(site)


@pytest.mark.parametrize("name", ["mnilib", "mnilib.theory", "mnilib.paper", "mnilib.plots"])
def test_every_public_name_is_in_the_reference(site, name):
    module = importlib.import_module(name)
    public = [n for n in module.__all__ if n[0] != "_" and not inspect.ismodule(getattr(module, n))]
    ids = {
        tag["id"]
        for file in site.glob("book/reference/api*.html")
        for tag in parsed(file)("dt", id=True)
    }
    assert {f"{name}.{member}" for member in public} <= ids
