"""Run the timing benchmarks: all of them, which rewrites results.md, or the sections named."""

import os
import platform
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

from scipy.linalg import LinAlgWarning
from threadpoolctl import threadpool_info

from . import regressors, scale, studies, threshold

SECTIONS = {
    "targets": [regressors.targets, threshold.rows],
    "studies": [
        studies.panels,
        studies.simulations,
        studies.comparisons,
        studies.formulas,
        studies.importing,
    ],
    "memory": [scale.peak_memory],
    "scale": [scale.large_sizes],
    "interfaces": [regressors.interfaces],
}
HEADER = "| Case | mnilib | Baseline | Ratio | Target |\n|---|--:|--:|---|---|"


def machine():
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores, with {blas['num_threads']} BLAS "
        f"threads ({blas.get('architecture')} kernels), Python {platform.python_version()}, "
        f"{packages}."
    )


def main(names):
    # An unpenalised Ridge on centred rows is singular, and says so, though its answer is right.
    warnings.filterwarnings("ignore", category=LinAlgWarning)
    warnings.filterwarnings("ignore", "Singular matrix")
    blocks, met = {}, []
    for name in names or SECTIONS:
        blocks[name] = HEADER
        for row in (row for section in SECTIONS[name] for row in section()):
            figures = [cell.replace(" ", "\N{NO-BREAK SPACE}") for cell in row[1:-1]]
            line = f"| {' | '.join([row.case, *figures])}{'' if row.met else ': **missed**'} |"
            print(line, flush=True)
            blocks[name] += f"\n{line}"
            met.append(row.met)
    blocks["summary"] = f"{machine()} Of {len(met)} rows, {sum(met)} meet their target."
    print(blocks["summary"])
    if not names:
        text = "".join(f"<!-- {k} -->\n\n{v}\n\n<!-- end -->\n" for k, v in blocks.items())
        Path(__file__).with_name("results.md").write_text(text, encoding="utf-8")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
