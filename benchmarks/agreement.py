"""Measure how well the regressors keep scikit-learn's rules, and agree with independent answers."""

import contextlib
import io
import sys
from collections import Counter
from importlib import import_module
from itertools import product
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import check_estimator

from mnilib import PretrainedSGD

TESTS = Path(__file__).resolve().parents[1] / "tests"
TOLERANCE = 1e-7

# Each kind of input on which similar tools have failed, and the tests that cover it.
KINDS = {
    "Intercepts, repeated rows and chains, by hand": ["small_cases_with_known_answers"],
    "Centring before cross-validation": ["leave_one_out_refits_the_intercept"],
    "Short rows and the rank cut-off": ["a_short_row_is_not_discarded"],
    "Single precision": ["single_precision_spectra"],
    "Offsets between domains": ["each_domain_has_its_own_offset"],
    "Units": ["units"],
    "Column order": ["columns_are_matched_by_name"],
    "Pipelines": ["a_pipeline_scales_all_domains_alike"],
    "Only target rows are tested, and twins stay out": [
        "only_target_rows_are_tested_and_no_twin_is_trained_on",
        "cross_val_score_and_grid_search_match_a_loop",
    ],
    "Global state and the caller's data": [
        "a_fit_changes_neither_the_data_nor_global_state",
        "importing_changes_no_global_state",
    ],
}


class Outcomes:
    """A pytest plugin that counts the cases of each test, and how many of them pass."""

    def __init__(self):
        self.run, self.passed = Counter(), Counter()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.failed:
            name = report.nodeid.split("::test_")[1].partition("[")[0]
            self.run[name] += 1
            self.passed[name] += report.passed


def conventions(classes):
    for cls in classes:
        counts = Counter(r["status"] for r in check_estimator(cls(), on_skip=None, on_fail=None))
        text = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
        yield f"check_estimator, {cls.__name__}", text, not counts["failed"]


def inputs():
    outcomes = Outcomes()
    chosen = [
        "test_user_inputs.py",
        "test_estimators.py::test_small_cases_with_known_answers",
        "test_compare.py::test_only_target_rows_are_tested_and_no_twin_is_trained_on",
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        pytest.main(["--tb=no", *(str(TESTS / name) for name in chosen)], plugins=[outcomes])
    others = set(outcomes.run).difference(*KINDS.values())
    for kind, names in (KINDS | {"Other forms of data, and bad input": others}).items():
        passed, run = (sum(counts[n] for n in names) for counts in (outcomes.passed, outcomes.run))
        yield kind, f"{passed} of {run} cases pass", passed == run > 0


def kernels(tests):
    for cls in tests.CLASSES:
        cases = product(tests.SHAPES, (True, False), range(3))
        worst = max(tests.linear_gap(cls, shape, fit, seed=seed) for shape, fit, seed in cases)
        yield f"Linear kernel as a callable, {cls.__name__}", f"{worst:.0e}", worst < TOLERANCE
    worst = max(tests.closed_form_gap(seed, p, 1 / p) for seed in range(10) for p in (3, 8, 50))
    yield "RBF Transfer MNI against the closed form", f"{worst:.0e}", worst < TOLERANCE


def main():
    sys.path.insert(0, str(TESTS))
    rows = list(inputs())
    tests = import_module("test_kernels")
    rows += [*conventions([*tests.CLASSES, PretrainedSGD]), *kernels(tests)]
    print("| Check | Result |\n|---|---|")
    for name, result, met in rows:
        print(f"| {name} | {result}{'' if met else ': **missed**'} |")
    print("\nKernel results are the worst difference in a prediction, relative to the largest.")
    return not all(met for *_, met in rows)


if __name__ == "__main__":
    sys.exit(main())
