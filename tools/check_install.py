"""Install mnilib into an empty environment outside the checkout, and use it there."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOWNLOADS = ROOT / "_build/html/_sources"
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "JUPYTER_PATH")
} | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JUPYTER_PREFER_ENV_PATH": "1"}

PACKAGE_CHECK = """
import sys
from pathlib import Path

import mnilib
import mnilib.paper
import mnilib.plots

package = Path(mnilib.__file__).parent
assert package.is_relative_to(sys.prefix), package
missing = [name for name in sys.argv[1:] if not (package / name).is_file()]
assert not missing, f"not installed: {missing}"
results = mnilib.paper.reproduce("1a", dims=[300], replicates=2)
assert len(results) > 0 and (results["risk"] > 0).all(), results
"""


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, env=ENVIRONMENT | {"MPLBACKEND": "agg"}, check=True)


def build_wheel(folder):
    # From a copy, so that leftovers of earlier builds cannot stand in for a missing file.
    source = folder / "source"
    shutil.copytree(ROOT / "mnilib", source / "mnilib")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    options = ["--quiet", "--no-deps", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "wheel", *options, source, cwd=folder)
    return next(folder.glob("*.whl"))


def check_package(python, folder):
    package = ROOT / "mnilib"
    data = [str(path.relative_to(package)) for path in package.glob("paper/data/*")]
    run(python, "-c", PACKAGE_CHECK, "py.typed", *data, cwd=folder)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    run(python, "-c", re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], cwd=folder)


def check_notebooks(python):
    def passes(notebook):
        with tempfile.TemporaryDirectory() as empty:
            command = [python.with_name("jupyter-execute"), shutil.copy(notebook, empty)]
            result = subprocess.run(command, cwd=empty, env=ENVIRONMENT, capture_output=True)
        verdict = f"FAILED\n{result.stderr.decode()}" if result.returncode else "ok"
        print(notebook.relative_to(DOWNLOADS), verdict, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(passes, sorted(DOWNLOADS.rglob("*.ipynb"))))
    print(f"{sum(passed)} of {len(passed)} notebooks ran.")
    if not (passed and all(passed)):
        sys.exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="+", choices=["wheel", "git"], help="git installs HEAD")
    parser.add_argument(
        "--notebooks",
        action="store_true",
        help="add the book extra to the wheel, and run each notebook that the built site offers",
    )
    arguments = parser.parse_args()
    for route in arguments.routes:
        with tempfile.TemporaryDirectory(prefix="mnilib-install-") as name:
            folder = Path(name).resolve()
            if route == "wheel":
                requirement = f"{build_wheel(folder)}{'[book]' if arguments.notebooks else ''}"
            else:
                requirement = f"git+{ROOT.as_uri()}"
            venv.create(folder / "env", with_pip=True, symlinks=True)
            python = folder / "env/bin/python"
            options = ["--quiet", "--no-compile", "--constraint", ROOT / "requirements.txt"]
            run(python, "-m", "pip", "install", *options, requirement, cwd=folder)
            check_package(python, folder)
            print(f"The {route} install works.", flush=True)
            if arguments.notebooks and route == "wheel":
                check_notebooks(python)


if __name__ == "__main__":
    main()
