"""Run the timing benchmarks: all sections, or those named. Their tables in results.md change."""

import os
import platform
import re
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

from scipy.linalg import LinAlgWarning
from threadpoolctl import threadpool_info

from . import recommended, regressors, scale, studies, threshold
from .harness import markdown

SECTIONS = {
    "recommended": [
        recommended.against_glmtrans,
        recommended.against_ridge,
        recommended.many_rows,
        recommended.many_sources,
        recommended.many_responses,
        recommended.repeated_rows,
        recommended.large_groups,
        recommended.default_comparison,
    ],
    "limits": [recommended.at_the_limits, scale.refusal],
    "targets": [regressors.targets, threshold.rows],
    "studies": [
        studies.panels,
        studies.simulations,
        studies.comparisons,
        studies.formulas,
    ],
    "memory": [scale.peak_memory],
    "scale": [scale.large_sizes],
    "interfaces": [regressors.interfaces],
}
RESULTS = Path(__file__).with_name("results.md")


def table(rows):
    """Put the verdict first, as a phone shows few columns. A row at a limit has no baseline."""
    lines = [["Case", "Result", "Target", "mnilib", "Baseline"], [*["---"] * 3, "--:", "--:"]]
    for row in rows:
        cells = row.result, row.target, row.ours, row.baseline
        result, *rest = (cell.replace(" ", "\N{NO-BREAK SPACE}") for cell in cells)
        lines.append([row.case, result if row.met else f"{result} **missed**", *rest])
    width = 5 if any(row.baseline for row in rows) else 3
    return markdown(line[:width] for line in lines)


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
    stored = RESULTS.read_text(encoding="utf-8") if names else ""
    blocks = dict(re.findall(r"<!-- (\w+) -->\n\n(.*?)\n\n<!-- end -->", stored, re.DOTALL))
    for name in names or SECTIONS:
        blocks[name] = table([row for section in SECTIONS[name] for row in section()])
        print(blocks[name], flush=True)
    missed = "".join(blocks.get(name, "") for name in SECTIONS).count("**missed**")
    blocks["summary"] = f"{machine()} Rows that miss their target: {missed or 'none'}."
    print(blocks["summary"])
    text = "".join(f"<!-- {k} -->\n\n{v}\n\n<!-- end -->\n" for k, v in blocks.items())
    RESULTS.write_text(text, encoding="utf-8")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
