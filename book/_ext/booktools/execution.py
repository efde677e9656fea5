"""Run the pages in parallel before Sphinx reads them.

MyST-NB runs pages one by one, and its cache cannot see a change in mnilib. So each build refills
that cache, from stored outputs where the page's code and the library are unchanged.
"""

import copy
import json
from pathlib import Path

from joblib import Parallel, delayed
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbclient import execute
from nbclient.exceptions import CellExecutionError
from sphinx.errors import SphinxError
from sphinx.util import logging
from traitlets.config import Config

from booktools import explorers, pages

logger = logging.getLogger(__name__)
# A kernel prints a warning unless its connection is encrypted.
ENCRYPTED = Config({"KernelManager": {"transport_encryption": "auto"}})


def executed(path, timeout):
    notebook = pages.read_notebook(path)
    file = pages.outputs_file(notebook)
    if file.exists():
        outputs = json.loads(file.read_text(encoding="utf-8"))
    else:
        logger.info(f"running {path.parent.name}/{path.name}")
        try:
            run = execute(
                pages.read_notebook(path), cwd=path.parent, timeout=timeout, config=ENCRYPTED
            )
        except CellExecutionError as error:
            raise SphinxError(f"{path} failed.\n{error}") from None
        outputs = [cell.outputs for cell in pages.code_cells(run)]
        if file == pages.outputs_file(notebook):  # The library was not edited meanwhile.
            pages.save_outputs(file, outputs)
    pages.attach_outputs(notebook, outputs)
    return notebook


def run_pages(app, env, docnames):
    pages.use_book_kernel()
    paths = {name: path for name in docnames if pages.is_notebook(path := Path(env.doc2path(name)))}
    notebooks = Parallel(n_jobs=-1, prefer="threads", batch_size=1)(
        delayed(executed)(path, env.mystnb_config.execution_timeout) for path in paths.values()
    )
    app.executed_pages = dict(zip(paths, notebooks, strict=True))
    cache = get_cache(env.mystnb_config.execution_cache_path)
    for name, notebook in copy.deepcopy(app.executed_pages).items():
        explorers.add_html(notebook)
        bundle = CacheBundleIn(notebook, str(paths[name]))
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)


def setup(app):
    # Sphinx would otherwise keep a page whose text is unchanged, with its old numbers.
    app.connect("env-get-outdated", lambda app, env, *changes: env.found_docs)
    app.connect("env-before-read-docs", run_pages)
    return {"parallel_read_safe": True}
