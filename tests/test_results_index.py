"""The index of results lists every result, and each of the paper's is checked on one page."""

import re
from pathlib import Path

import pytest

BOOK = Path(__file__).resolve().parents[1] / "book"
# The contributors' guide shows an example page, whose labels are not real.
PAGES = {
    path.relative_to(BOOK).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(BOOK.rglob("*.md"))
    if path.name != "contributing.md"
}


def numbered(**counts):
    return [f"{kind}-{i}" for kind, count in counts.items() for i in range(1, count + 1)]


STATEMENTS = numbered(
    assumption=2, definition=2, lemma=13, theorem=2, corollary=3, remark=2, algorithm=1
)
EXHIBITS = numbered(figure=4, table=2)


def definitions(label):
    """Return, for each place that defines the label, the page and the text that follows."""
    pattern = re.compile(rf"^ *(:?name: {label}|:label: {label}|\({label}\)=)$", re.MULTILINE)
    return [
        (page, text[found.end() :])
        for page, text in PAGES.items()
        for found in pattern.finditer(text)
    ]


def statement_boxes():
    """Return the name of every statement box in the book."""
    boxes = re.findall(r"\{admonition\}.*\n((?: *:\w+:.*\n)+)", "\n".join(PAGES.values()))
    statements = "".join(box for box in boxes if re.search(r":class:.*\bstatement\b", box))
    return re.findall(r":name: (\S+)", statements)


def index_rows():
    """Return the label, check and verdict of each row of the index."""
    row = r"^\| \[[^]]+\]\(#([\w-]+)\)[^|]*\| ([^|]+) \| ([^|]+) \|$"
    return re.findall(row, PAGES["reference/results.md"], re.MULTILINE)


@pytest.mark.parametrize("label", STATEMENTS + EXHIBITS)
def test_a_result_is_labelled_on_one_page_that_goes_on_to_assert(label):
    found = definitions(label)
    assert len(found) == 1, f"{label} is labelled in {[page for page, _ in found]}"
    cells = re.findall(r"^```\{code-cell\}.*?^```$", found[0][1], re.MULTILINE | re.DOTALL)
    assert re.search(r"^ *assert ", "\n".join(cells), re.MULTILINE)


def test_the_numbered_items_are_statement_boxes():
    assert set(STATEMENTS) <= set(statement_boxes())


@pytest.mark.parametrize("label", STATEMENTS + EXHIBITS)
def test_a_result_is_indexed_once_with_its_check_and_control(label):
    checks = [check for name, check, _ in index_rows() if name == label]
    assert len(checks) == 1
    assert re.match(r"\*\*(Identity|Monte Carlo|Rate|Tail|Example)\b.* Control: \S", checks[0])


def test_every_statement_on_transfer_around_boundary_is_indexed():
    boxes = {name for name in statement_boxes() if name.startswith("tab-")}
    assert boxes
    assert boxes - {label for label, _, _ in index_rows()} == set()


def test_every_link_in_the_index_leads_to_one_place():
    labels = set(re.findall(r"\]\(#([\w-]+)\)", PAGES["reference/results.md"]))
    assert {label for label in labels if len(definitions(label)) != 1} == set()
