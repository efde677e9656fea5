"""Read the built site in headless Chromium, as a visitor with no other network would."""

import importlib
import inspect
import mimetypes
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
COROLLARY = "book/theory/isotropic.html"  # It has wide formulas, solutions and an explorer.
PDF = "book.pdf"  # make pdf adds it to the built site.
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


@pytest.fixture
def phone_on_disk(open_reader):
    reader = open_reader(browser.PHONE, from_disk=True)
    yield reader
    reader.page.close()


@pytest.fixture(params=["phone", "phone_on_disk"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def with_explorers(site, names):
    found = [name for name in names if explorers.OPENING in (site / name).read_text("utf-8")]
    assert len(found) >= MINIMUM_EXPLORERS
    return found


def alter(reader, site, name, old, new):
    """Let one reader see a file of the site with a remedy taken out."""
    text = (site / name).read_text(encoding="utf-8")
    assert old in text
    reader.page.route(
        f"**/{name}*",
        lambda route: route.fulfill(
            body=text.replace(old, new), content_type=mimetypes.guess_type(name)[0]
        ),
    )


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_every_page_of_the_book_is_published(names):
    sources = (path.relative_to(pages.ROOT) for path in pages.ROOT.glob("book/**/*.md"))
    unlisted = [str(path) for path in sources if path.with_suffix(".html").as_posix() not in names]
    assert not [name for name in unlisted if "/." not in name], "Add these to _toc.yml."


def test_no_page_has_a_fault_on_a_phone(phone_on_disk, names):
    # From disk, where a browser allows least. The other tests read the site through a server too.
    reader, faults = phone_on_disk, []
    for name in names:
        reader.visit(name, unfold=False)
        dead = reader.dead_titles()
        reader.unfold()
        faults += [f"{name}: {fault}" for fault in dead + reader.faults()]
    assert not faults, "\n".join(faults)


def test_a_clipped_formula_or_table_is_noticed(phone, site):
    alter(phone, site, "_static/book.js", "  fitWideContent();", "")
    phone.visit(COROLLARY)
    assert any("formula clipped" in fault for fault in phone.faults())
    phone.visit("book/reference/speed.html")
    assert any("table clipped" in fault for fault in phone.faults())


def test_an_inline_formula_that_is_too_wide_is_noticed(phone, site):
    alter(phone, site, COROLLARY, r"\(n_0\)", rf"\({'n_0 + ' * 20} 1\)")
    phone.visit(COROLLARY)
    assert any("inline formula too wide" in fault for fault in phone.faults())


def test_a_dead_solution_title_is_noticed(phone, site):
    alter(phone, site, "_static/book.css", "pointer-events: none", "")
    title = '<p class="admonition-title">Solution'
    alter(phone, site, COROLLARY, title, f'{title} to <a href="#exercises">Exercise</a>')
    phone.visit(COROLLARY, unfold=False)
    assert any("Solution" in fault for fault in phone.dead_titles())


def test_a_slider_adrift_after_back_is_noticed(phone, site):
    alter(phone, site, "_static/explorer.js", 'slider.autocomplete = "off";', "")
    phone.visit(COROLLARY)
    assert phone.sliders_adrift_after_back()


def test_row_names_stay_while_a_table_scrolls(phone):
    phone.visit("book/reference/speed.html")
    box = phone.page.locator(".scrolls:has(table)").first
    name, last = (box.locator(f"tbody tr > :{cell}-child").first for cell in ("first", "last"))
    before = name.bounding_box()["x"], last.bounding_box()["x"]
    box.evaluate("(box) => (box.scrollLeft = box.scrollWidth)")
    assert name.bounding_box()["x"] == pytest.approx(before[0], abs=1)
    assert last.bounding_box()["x"] < before[1] - 1


def test_a_printed_sentence_wraps_and_printed_columns_do_not(phone):
    phone.visit(COROLLARY)
    sentence = phone.page.locator(".output pre", has_text="of the signal")
    assert sentence.evaluate("(box) => box.scrollWidth <= box.clientWidth")
    phone.visit("book/practice/your-data.html")
    expect(phone.page.locator(".output pre", has_text="error_se")).to_have_css("white-space", "pre")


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
            if url.scheme or url.path == f"../{PDF}":
                continue
            target = (site / name).parent / unquote(url.path) if url.path else site / name
            anchor = unquote(url.fragment)
            if not target.is_file() or (anchor and not parsed(target.resolve()).find(id=anchor)):
                broken.append(f"{name}: {link['href']}")
    assert not broken, "\n".join(broken)


def test_the_front_door_and_the_phone_menu_open(either):
    page = either.page
    page.goto(either.origin + "index.html")
    page.wait_for_url("**/book/index.html")
    link = page.locator("nav.bd-links").get_by_role("link", name="Contributing")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Contributing")


def test_search_leads_to_a_page_on_the_subject(either):
    either.visit("book/index.html")
    page = either.page
    page.locator("button.search-button__button:visible").first.click()
    page.locator("input[name=q]:visible").fill(SEARCH)
    page.keyboard.press("Enter")
    page.wait_for_url("**/search.html?*")
    page.locator("article ul.search a, .bd-search-container ul.search a").first.click()
    expect(page.locator("article")).to_contain_text(re.compile(SEARCH.split()[-1], re.IGNORECASE))
    assert not either.events


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Transfer MNI", "transfer.html#transfer-mni"),
        ("WTM", "glossary.html#"),
        ("Corollary 1", "isotropic.html#corollary-1"),
        ("return_std", ".predict.return_std"),
    ],
)
def test_search_puts_the_definition_first_and_shows_no_tex(phone, query, first):
    phone.visit(f"search.html?q={query}")
    results = phone.page.locator("#search-results")
    expect(results).to_contain_text("Search finished", timeout=30_000)
    phone.page.wait_for_load_state("networkidle")
    assert first in results.locator("li a").first.get_attribute("href")
    snippets = results.locator("p.context").all_inner_texts()
    assert snippets and not [text for text in snippets if re.search(r"\\[()\[\]]", text)]


def test_every_slider_changes_its_chart(phone_on_disk, with_explorers):
    for name in with_explorers:
        phone_on_disk.visit(name)
        assert not phone_on_disk.stuck_sliders() + phone_on_disk.events, name


def test_sliders_agree_with_their_chart_after_back(either):
    either.visit(COROLLARY)
    assert not either.sliders_adrift_after_back() + either.events


def test_the_transfer_explorer_names_the_best_size_of_corollary_1(phone):
    phone.visit(COROLLARY)
    verdict = phone.page.locator(".explorer [role=status]")
    best = 299 - (300 * 299 / (10 * (1 - 0.4))) ** 0.5
    expect(verdict).to_contain_text(f"has {best:.0f} rows")
    phone.page.locator(".explorer input").first.press("End")  # An SSR above 1.
    expect(verdict).to_contain_text("does not help")


def test_every_notebook_page_offers_a_download_that_stands_alone(site):
    for source in pages.all_notebooks():
        name = source.relative_to(pages.ROOT)
        file = site / "_sources" / name.with_suffix(".ipynb")
        assert parsed(site / name.with_suffix(".html")).select(f"a[href$='{file.name}']"), name
        notebook = nbformat.read(file, as_version=4)
        nbformat.validate(notebook)
        assert "application/pdf" not in nbformat.writes(notebook), name
        assert "install" in notebook.cells[0].source and "%pip" in notebook.cells[1].source, name
        for cell in notebook.cells:
            assert not re.search(r"\{[a-z:-]+\}`|(```|:::)\{|\bglue\(", cell.source), name
    assert not downloads.undefined_names(site)


def test_the_reference_shows_no_object_by_its_address(site):
    for file in site.glob("book/reference/api*.html"):
        assert not re.search(r"<function|<\S+ object at", parsed(file).article.get_text()), file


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
