"""The guard on the pages really guards: each case runs pytest on a small book of its own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from booktools import pages

HEADER = """---
jupytext: {text_representation: {extension: .md, format_name: myst}}
kernelspec: {name: python3, display_name: Python 3, language: python}
---
# A page
"""
CELLS = {
    "printed": "print('β =', 0.125)",
    "table": "import pandas as pd\npd.DataFrame([[0.125 * (i == j == 40) for j in range(80)]"
    " for i in range(80)])",
    "glued": "from myst_nb import glue\nglue('key', f'{0.125:.3f}', display=False)",
    "claim": "assert 0.125 < 0.1255",
    "kernel": f"import os, sys\nassert sys.prefix == {sys.prefix!r}\n"
    "assert os.environ['TQDM_DISABLE'] == os.environ['OPENBLAS_NUM_THREADS'] == '1'",
}


def write_page(root, cells):
    page = root / "book/page.md"
    page.parent.mkdir(exist_ok=True)
    body = "".join(f"\n```{{code-cell}}\n{source}\n```\n" for source in cells)
    page.write_text(HEADER + body, encoding="utf-8")
    return page


def run_pytest(root, *options):
    search_path = os.pathsep.join(str(pages.ROOT / name) for name in ("book/_ext", "tests/book"))
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "collector", "-rA", "--color=no", *options],
        cwd=root,
        env=os.environ | {"PYTHONPATH": search_path, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


def stored_outputs(root):
    return pages.outputs_file(pages.read_notebook(root / "book/page.md"), root)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded")
    write_page(root, CELLS.values())
    result = run_pytest(root, "--update-expected")
    assert result.returncode == 0, result.stdout
    return root


@pytest.fixture(scope="module")
def changed(recorded, tmp_path_factory):
    """The report on the recorded page after one number has moved by under 1%."""
    root = shutil.copytree(recorded, tmp_path_factory.mktemp("changed"), dirs_exist_ok=True)
    write_page(
        root,
        [
            source.replace("0.125 ", "0.126 ")
            .replace("0.125)", "0.126)")
            .replace("0.125:", "0.126:")
            for source in CELLS.values()
        ],
    )
    report = run_pytest(root).stdout
    assert not stored_outputs(root).exists()
    return report


def test_an_unchanged_page_passes_and_its_outputs_are_kept_for_the_build(recorded):
    stored_outputs(recorded).unlink()
    result = run_pytest(recorded)
    assert result.returncode == 0, result.stdout
    outputs = json.loads(stored_outputs(recorded).read_text(encoding="utf-8"))
    assert "".join(output["text"] for output in outputs[0]) == "β = 0.125\n"


@pytest.mark.parametrize("cell", ["printed", "table", "glued"])
def test_a_changed_number_fails(changed, cell):
    assert f"FAILED book/page.md::Cell {list(CELLS).index(cell)}" in changed
    assert f"PASSED book/page.md::Cell {list(CELLS).index('kernel')}" in changed


def test_a_false_assert_fails(changed):
    assert f"FAILED book/page.md::Cell {list(CELLS).index('claim')}" in changed
    assert "AssertionError" in changed


def test_a_page_without_expected_outputs_fails(tmp_path):
    write_page(tmp_path, ["print(1)"])
    result = run_pytest(tmp_path)
    assert result.returncode == 1
    assert "pytest book/page.md --update-expected" in result.stdout


def test_a_faulty_page_cannot_be_recorded(tmp_path):
    faults = ["assert 1 > 2", "import warnings\nwarnings.warn('careful')", "object()"]
    write_page(tmp_path, faults)
    assert "3 failed" in run_pytest(tmp_path, "--update-expected").stdout
    assert not (tmp_path / "tests/expected/page.json").exists()


@pytest.mark.parametrize("name", ["mnilib/linalg/factor.py", "mnilib/paper/data/table.csv"])
def test_stored_outputs_follow_the_content_of_the_library(tmp_path, name):
    write_page(tmp_path, ["print(1)"])
    file = tmp_path / name
    file.parent.mkdir(parents=True)
    keys = []
    for content in ("1.00", "1.01", "1.00"):
        file.write_text(content, encoding="utf-8")
        keys.append(stored_outputs(tmp_path))
    assert keys[0] == keys[2] != keys[1]
