"""Run the book's pages under nbval, against the text outputs kept in tests/expected/.

nbval collects only .ipynb files, and compares nothing in a notebook that has never been run.
"""

import difflib
import json
import re
from collections import defaultdict

import pytest
from nbval.plugin import IPyNbCell, IPyNbFile, coalesce_streams, find_metadata_tags

from booktools import pages


def pytest_addoption(parser):
    parser.addoption(
        "--update-expected",
        action="store_true",
        help="store the outputs of the selected pages in tests/expected/",
    )
    parser.addoption("--site", help="run the browser tests on the site built in this folder")


def pytest_collect_file(file_path, parent):
    if file_path.is_relative_to(parent.config.rootpath / "book") and pages.is_notebook(file_path):
        return Page.from_parent(parent, path=file_path)


def as_lines(outputs):
    """Reduce a cell's outputs to the text that is compared: prints, tables and glued values."""
    lines = []
    for output in coalesce_streams(outputs):
        data = output.get("data", {})
        if output["output_type"] == "stream":
            text = output["text"]
        elif output["output_type"] == "error":
            text = f"{output['ename']}: {output['evalue']}"
        elif glued := output["metadata"].get("scrapbook"):
            text = f"glue {glued['name']} = {data[glued['mime_prefix'] + 'text/plain']}"
        elif "image/png" in data or "image/svg+xml" in data:
            text = "<figure>"
        else:
            text = data.get("text/markdown") or data.get("text/latex") or data.get("text/plain", "")
        lines += [line.rstrip() for line in text.splitlines()]
    return lines


class Cell(IPyNbCell):
    passed = False

    def runtest(self):
        super().runtest()
        if any(output.get("name") == "stderr" for output in self.test_outputs):
            self.raise_cell_error("The cell wrote to stderr", "\n".join(self.lines))
        if any(re.search(r" at 0x[0-9a-f]+>|\.HTML object>", line) for line in self.lines):
            self.raise_cell_error(
                "The cell shows an object whose numbers cannot be compared. "
                "Show a plain DataFrame, and end a plot with plt.show()",
                "\n".join(self.lines),
            )
        self.passed = True

    @property
    def lines(self):
        return as_lines(self.test_outputs)

    def compare_outputs(self, test, ref, skip_compare=None):
        expected = self.parent.expected[self.cell_num]
        self.comparison_traceback = list(
            difflib.unified_diff(expected, as_lines(test), "expected", "computed", lineterm="")
        )
        return not self.comparison_traceback


class Page(IPyNbFile):
    def collect(self):
        root = self.config.rootpath
        name = self.path.relative_to(root / "book").with_suffix(".json")
        self.expected_file = root / "tests/expected" / name
        self.updating = self.config.getoption("update_expected")
        self.nb = pages.read_notebook(self.path)
        self.cells = []
        for number, cell in enumerate(pages.code_cells(self.nb)):
            cell.execution_count = number + 1  # nbval skips the comparison while this is None.
            options = defaultdict(bool, find_metadata_tags(cell.metadata))
            options["check"] = options.get("check", True) and not self.updating
            self.cells.append(
                Cell.from_parent(
                    self, name=f"Cell {number}", cell_num=number, cell=cell, options=options
                )
            )
        return self.cells

    def setup(self):
        if not self.updating:
            self.expected = self.read_expected()
        self.outputs_file = pages.outputs_file(self.nb, self.config.rootpath)
        pages.use_book_kernel()
        super().setup()

    def read_expected(self):
        if self.expected_file.exists():
            expected = json.loads(self.expected_file.read_text(encoding="utf-8"))
            if len(expected) == len(self.cells):
                return expected
        pytest.fail(
            f"Expected outputs are missing or stale: pytest {self.nodeid} --update-expected",
            pytrace=False,
        )

    def teardown(self):
        super().teardown()
        if not all(cell.passed for cell in self.cells):
            return
        if self.updating:
            text = json.dumps([cell.lines for cell in self.cells], indent=1, ensure_ascii=False)
            self.expected_file.parent.mkdir(parents=True, exist_ok=True)
            self.expected_file.write_text(text + "\n", encoding="utf-8")
        # Spare the build a second run, unless the library was edited meanwhile.
        if self.outputs_file == pages.outputs_file(self.nb, self.config.rootpath):
            pages.save_outputs(self.outputs_file, [cell.test_outputs for cell in self.cells])
