"""Find and read the notebook pages, and keep their outputs between runs."""

import hashlib
import json
import os
from pathlib import Path

import nbformat
from myst_nb.core.read import is_myst_markdown_notebook, read_myst_markdown_notebook

ROOT = Path(__file__).resolve().parents[3]
KERNEL = ROOT / "book/_ext/jupyter/kernels/python3"


def is_notebook(path):
    return path.suffix == ".md" and is_myst_markdown_notebook(path.read_text(encoding="utf-8"))


def all_notebooks():
    return [path for path in sorted((ROOT / "book").rglob("*.md")) if is_notebook(path)]


def read_notebook(path):
    return read_myst_markdown_notebook(path.read_text(encoding="utf-8"), path=path)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def use_book_kernel():
    """Put the book's kernel ahead of any other "python3". Jupyter runs it with this Python."""
    os.environ["JUPYTER_PATH"] = str(KERNEL.parents[1])


def outputs_file(notebook, root=ROOT):
    """Name the file for a page's outputs after everything that can change them."""
    digest = hashlib.sha256(json.dumps([cell.source for cell in code_cells(notebook)]).encode())
    for path in sorted([*root.glob("mnilib/**/*"), *root.glob("requirements.txt")]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    for name in ("kernel.json", "startup.py"):
        digest.update((KERNEL / name).read_bytes())
    return root / "_build/outputs" / f"{digest.hexdigest()[:32]}.json"


def save_outputs(file, outputs):
    """Write one list of outputs per code cell, atomically, as other runs may be reading."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(outputs), encoding="utf-8")
    partial.replace(file)


def attach_outputs(notebook, outputs):
    for count, (cell, shown) in enumerate(zip(code_cells(notebook), outputs, strict=True), 1):
        cell.execution_count, cell.outputs = count, nbformat.from_dict(shown)
    notebook.metadata.language_info = {
        "name": "python",
        "pygments_lexer": "ipython3",
        "file_extension": ".py",
    }
