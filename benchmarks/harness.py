"""Time two ways of doing one job, after checking that they agree, and write tables for the book."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

ALLOWANCE = 0.002  # A call may be this many seconds slower than its plain baseline.


class Row(NamedTuple):
    """One line of the results."""

    case: str
    ours: str
    baseline: str
    result: str
    target: str
    met: bool


def side_by_side(*calls, agree=True, budget=1.5, least=3):
    """Return each call's best wall time. The calls alternate, so that drift hits all alike."""
    answers = [call() for call in calls]  # This also warms the caches.
    for answer in answers[1:] if agree else []:
        check_same(answers[0], answer)
    best, rounds, deadline = np.full(len(calls), np.inf), 0, time.perf_counter() + budget
    while rounds < least or (time.perf_counter() < deadline and rounds < 15):
        for i, call in enumerate(calls):
            best[i] = min(best[i], *_timings(call))
        rounds += 1
    return best


def _timings(call):
    """Repeat a quick call for 0.15 s, which outlasts the other library's spinning BLAS threads."""
    times = []
    while sum(times) < 0.15:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def check_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * np.abs(theirs).max())


def seconds(value):
    return f"{value:.3g} s" if value >= 0.9995 else f"{1000 * value:.3g} ms"


def faster(case, ours, theirs, times=None):
    """Report a speed-up, against a target of `times`, or else of being no slower."""
    met = ours <= theirs + ALLOWANCE if times is None else theirs >= times * ours
    target = "≤ 2 ms slower" if times is None else f"≥ {times}×"
    factor = f"{max(ours / theirs, theirs / ours):.1f}×"
    ratio = "level" if factor == "1.0×" else f"{factor} {'speed' if ours < theirs else 'slower'}"
    return Row(case, seconds(ours), seconds(theirs), ratio, target, met)


def within(case, ours, theirs, times=None):
    """Report a cost, against a limit of `times` if there is one."""
    met = times is None or ours <= times * theirs
    target = "none" if times is None else f"≤ {times}×"
    return Row(case, seconds(ours), seconds(theirs), f"{ours / theirs:.2f}× time", target, met)


def problem(n_target, n_sources, n_source, p, responses=None):
    """Return stacked rows whose sources are ever further from the target."""
    rng = np.random.default_rng(0)
    domain = np.repeat(np.arange(n_sources + 1), [n_target] + [n_source] * n_sources)
    X = rng.standard_normal((len(domain), p))
    shape = (p,) if responses is None else (p, responses)
    beta = rng.standard_normal(shape)
    signal = [
        X[domain == q] @ (beta + 0.3 * q * rng.standard_normal(shape)) for q in range(n_sources + 1)
    ]
    y = np.concatenate(signal)
    return X, y + rng.standard_normal(y.shape), domain


def size_label(n_target, n_sources, n_source, p):
    return f"({n_target}, {n_sources}×{n_source}, {p})"


def markdown(lines):
    """Return rows of cells as a Markdown table."""
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_table(name, cells, corner):
    """Print a DataFrame of text, and store it as the Markdown table that a page includes."""
    lines = [[corner, *cells.columns], ["---", *["--:"] * cells.shape[1]]]
    lines += [[label, *row] for label, row in cells.fillna("").iterrows()]
    text = markdown(lines) + "\n"
    (Path(__file__).with_name("tables") / f"{name}.md").write_text(text, encoding="utf-8")
    print(text)
