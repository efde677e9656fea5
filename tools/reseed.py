"""Run pages with other values of SEED, to see whether their checks hold for almost any seed."""

import argparse
import ast
import contextlib
import io
import json
import os
import sys
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "book/_ext")]
KERNEL = json.loads((ROOT / "book/_ext/jupyter/kernels/python3/kernel.json").read_bytes())
# Before NumPy loads. The template backend draws nothing.
os.environ.update(KERNEL["env"], MPLBACKEND="template")

import matplotlib.pyplot as plt  # noqa: E402

from booktools import pages  # noqa: E402


def with_seed(source, seed):
    """Parse a cell, with its assignment to SEED changed, and say whether it had one."""
    tree, found = ast.parse(source), False
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="SEED")]):
                statement.value, found = ast.Constant(seed), True
    return ast.fix_missing_locations(tree), found


def first_failure(cells, seed):
    """Run a page's cells, and describe the first that fails, if any does."""
    namespace = {"__name__": "__main__", "display": print}
    for number, cell in enumerate(cells):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(with_seed(cell.source, seed)[0], "<cell>", "exec"), namespace)
        except Exception as error:
            if "raises-exception" not in cell.metadata.get("tags", []):
                line = traceback.extract_tb(error.__traceback__)[1].lineno
                return f"cell {number}: {cell.source.splitlines()[line - 1].strip()}  [{error!r}]"
        finally:
            plt.close("all")
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="default: every page")
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    plt.show = lambda *args, **kwargs: None
    failed = False
    for path in arguments.pages or pages.all_notebooks():
        name = os.path.relpath(path)
        cells = pages.code_cells(pages.read_notebook(path))
        if not any(with_seed(cell.source, 0)[1] for cell in cells):
            print(f"{name}: skipped, as no line sets SEED alone")
            continue
        start = time.process_time()
        failures = {seed: failure for seed in seeds if (failure := first_failure(cells, seed))}
        cost = (time.process_time() - start) / len(seeds)
        print(f"{name}: {len(seeds) - len(failures)} of {len(seeds)} seeds pass", end=" ")
        print(f"({cost:.1f} CPU seconds each)", flush=True)
        for seed, failure in failures.items():
            print(f"  seed {seed}, {failure}")
        failed |= bool(failures)
    sys.exit(failed)


if __name__ == "__main__":
    main()
