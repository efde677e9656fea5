"""Run ruff on the code of every page, which it can read only as an .ipynb file.

A reader who changes a parameter may trip an assert, so each must also have a message.
"""

import ast
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "book/_ext"))

from booktools import pages  # noqa: E402

# Longer lines scroll on a desktop. Exercises import what they need, where they need it.
RULES = ["--line-length=80", "--select=E,F,I,NPY,W", "--ignore=E402,E741"]


def bare_asserts(cells):
    nodes = (node for cell in cells for node in ast.walk(ast.parse(cell.source)))
    return [ast.unparse(node) for node in nodes if isinstance(node, ast.Assert) and not node.msg]


bare = []
with tempfile.TemporaryDirectory() as folder:
    for path in pages.all_notebooks():
        name = "-".join(path.relative_to(ROOT).with_suffix(".ipynb").parts)
        notebook = nbformat.v4.new_notebook(cells=pages.code_cells(pages.read_notebook(path)))
        bare += [f"{name}: no message: {line}" for line in bare_asserts(notebook.cells)]
        nbformat.write(notebook, Path(folder) / name)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--output-format=concise"]
    first_party = ["--config", "lint.isort.known-first-party = ['mnilib']"]
    failed = subprocess.run([*command, *first_party, *RULES], cwd=folder).returncode
sys.exit("\n".join(bare) or failed)
