"""Offer each notebook page as an .ipynb that stands alone."""

import copy
import subprocess
import sys
from ast import literal_eval
from functools import partial
from pathlib import Path

import nbformat
from pybtex.database import parse_file
from sphinx.util import docname_join, logging

from booktools import pages, publishing
from booktools.plain_markdown import Converter

logger = logging.getLogger(__name__)
NOTICE = """**To run this notebook**, install `mnilib`: the next cell does, if it is missing.
{source}

Any sliders appear once you run it. Each `assert` checks a claim of the text at the page's own
parameters, so if you change them, an `AssertionError` marks a claim that no longer shows."""
BESIDE = "Save `{}`, from the book's page *Getting started*, in this notebook's folder first."


def glued_values(notebook):
    """Collect the strings that a run glued, by key."""
    return {
        glued["name"]: str(literal_eval(output.data[glued["mime_prefix"] + "text/plain"]))
        for cell in pages.code_cells(notebook)
        for output in cell.outputs
        if (glued := output.get("metadata", {}).get("scrapbook"))
    }


def read_citations(path):
    citations = {}
    for key, entry in parse_file(path).entries.items():
        names = [person.last_names[0] for person in entry.persons["author"]]
        authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
        citations[key] = authors, entry.fields["year"]
    return citations


def opening_cells(notebook, site_url):
    """Say how to install what the page needs, and do it where it is missing."""
    code = "\n".join(cell.source for cell in pages.code_cells(notebook))
    needed = {"mnilib": site_url + publishing.WHEEL}
    needed |= {name: pin for name, pin in publishing.BOOK_EXTRA.items() if f'"{name}"' in code}
    lines = ["from importlib.util import find_spec", ""]
    for name, requirement in needed.items():
        lines += [f'if not find_spec("{name}"):', f'    %pip install --quiet "{requirement}"']
    source = f"The book is at <{site_url}>." if site_url else BESIDE.format(publishing.WHEEL)
    return [
        nbformat.v4.new_markdown_cell(NOTICE.format(source=source)),
        nbformat.v4.new_code_cell("\n".join(lines)),
    ]


def standalone(notebook, converter, site_url=""):
    """Turn an executed page into a notebook that needs nothing from the site."""
    cells = opening_cells(notebook, site_url)
    for cell in copy.deepcopy(notebook.cells):
        tags = cell.metadata.get("tags", [])
        if "remove-cell" in tags:
            continue
        if cell.cell_type == "code":
            caption = cell.metadata.pop("mystnb", {}).get("figure", {}).get("caption", "")
            if {"hide-input", "remove-input"} & set(tags):
                cell.metadata.jupyter = {"source_hidden": True}
            for output in cell.outputs:
                output.get("data", {}).pop("application/pdf", None)  # The copy for print.
            cells.append(cell)
        if text := converter.convert(caption if cell.cell_type == "code" else cell.source):
            cells.append(nbformat.v4.new_markdown_cell(text))
    # No jupytext metadata: it would make JupyterLab treat the file as a MyST source.
    metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def undefined_names(site):
    """List the names that a site's downloads use but lost with their remove-cell cells."""
    notebooks = sorted((site / "_sources").rglob("*.ipynb"))
    if not notebooks:
        return []
    options = ["--isolated", "--no-cache", "--quiet", "--select=F821", "--output-format=concise"]
    command = [sys.executable, "-m", "ruff", "check", *options, *notebooks]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    return (result.stdout + result.stderr).splitlines()


def title_of(env, pagename, target):
    path, _, label = target.partition("#")
    docname = docname_join(pagename, path.removesuffix(".md"))
    if path and docname in env.titles:
        return env.titles[docname].astext()
    return env.domains["std"].labels.get(label or path, [label or path])[-1]


def offer_download(app, pagename, template, context, doctree):
    if notebook := app.executed_pages.get(pagename):
        try:
            converter = Converter(
                macros=app.config.mathjax3_config["tex"]["macros"],
                glued=glued_values(notebook),
                citations=read_citations(Path(app.srcdir) / app.config.bibtex_bibfiles[0]),
                title_of=partial(title_of, app.env, pagename),
                folder=(Path(app.srcdir) / pagename).parent,
            )
            download = standalone(notebook, converter, publishing.site_url())
        except (KeyError, ValueError) as error:
            logger.warning(f"cannot make the .ipynb: {error!r}", location=pagename)
            return
        context["ipynb_source"] = f"{pagename}.ipynb"  # The theme adds the button.
        file = Path(app.outdir) / "_sources" / context["ipynb_source"]
        file.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(download, file)


def setup(app):
    app.connect("html-page-context", offer_download, priority=400)
    return {"parallel_read_safe": True}
