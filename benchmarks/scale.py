"""Memory, and sizes far past the paper's."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import lstsq

import mnilib

from .harness import Row, check_same, faster, problem, seconds, side_by_side, size_label

REFUSAL = """
import resource, time
import numpy as np
import mnilib
from scipy import sparse
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
X, y = sparse.eye_array(25_000, format="csr"), np.arange(25_000) % 2
start = time.perf_counter()
for model in mnilib.MinNormInterpolator, mnilib.BayesianTransfer, mnilib.BayesianTransferClassifier:
    try:
        model().fit(X, y)
    except ValueError as error:
        assert "limit" in str(error)
    else:
        raise AssertionError(model)
print(time.perf_counter() - start)
"""


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def wtm(X, y, domain):
    return mnilib.WeightedTransferMNI(0).fit(X, y, domain=domain).coef_


def memory(case, call, input_bytes, gram_sizes=(), limit=0.5):
    extra = peak_bytes(call)
    share = max(extra - 8 * sum(n**2 for n in gram_sizes), 0) / input_bytes
    sizes = f"{extra / 1e6:.1f} MB", f"{input_bytes / 1e6:.0f} MB"
    return Row(case, *sizes, f"{share:.2f}× input", f"≤ {limit}×", share <= limit)


def linear(case, large, small):
    """Compare a size with one that is a tenth of it. Linear growth gives 10; caches add some."""
    ratio = large / small
    return Row(case, seconds(large), seconds(small), f"{ratio:.1f}× time", "about 10×", ratio < 15)


def peak_memory():
    for size in (50, 3, 300, 2000), (200, 5, 500, 20_000):
        X, y, domain = problem(*size)
        grams, order = np.bincount(domain), np.random.default_rng(0).permutation(len(y))
        for name, data in [
            ("WTM", (X, y, domain)),
            ("WTM, shuffled rows far from zero", (X[order] + 100, y[order], domain[order])),
        ]:
            yield memory(f"{name} {size_label(*size)}", partial(wtm, *data), X.nbytes, grams)
    for name, cls, copies in (
        ("Pooled", mnilib.PooledMNI, 0),
        ("Bayesian, which keeps one copy", mnilib.BayesianTransfer, 1),
    ):
        X, y, domain = problem(*(size := (50, 3, 100, 30_000)))
        fit = partial(cls(0).fit, X, y, domain=domain)
        yield memory(f"{name} {size_label(*size)}", fit, X.nbytes, [len(y)], copies + 0.5)


def large_sizes():
    tenth, full = problem(40, 3, 120, 100_000), problem(40, 3, 120, 1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "X.npy", full[0])
        mapped = (np.load(path, mmap_mode="r"), *full[1:])
        check_same(wtm(*mapped), wtm(*full))
        calls = [partial(wtm, *data) for data in (full, mapped, tenth)]
        in_memory, on_disk, small = side_by_side(*calls, agree=False, least=2)
        yield linear("WTM, 400 rows, p = 1,000,000 against 100,000", in_memory, small)
        yield linear("WTM at those sizes, from a read-only memory map", on_disk, small)
        yield memory("WTM's memory at p = 1,000,000", calls[1], full[0].nbytes)
    del full, mapped, calls

    def study(p):
        target = mnilib.Scenario.random(25, mnilib.Covariance.power_law(p, 1))
        return partial(mnilib.simulate, target.with_source(75).with_source(75), replicates=3)

    times = side_by_side(study(100_000), study(10_000), agree=False)
    yield linear("`simulate`, p = 100,000 against 10,000", *times)

    X, y, domain = problem(50, 1, 200_000, 200)

    def ours():
        return mnilib.TransferMNI(0, fit_intercept=False).fit(X, y, domain=domain).coef_

    def least_squares():
        start = lstsq(X[50:], y[50:])[0]
        return start + lstsq(X[:50], y[:50] - X[:50] @ start)[0]

    yield faster("TM, source of 200,000×200, against `lstsq`", *side_by_side(ours, least_squares))
    yield memory("TM's memory with that source", ours, X.nbytes)


def refusal():
    run = subprocess.run([sys.executable, "-c", REFUSAL], capture_output=True, check=True)
    wait = float(run.stdout)
    case = "The MNI and both Bayesian models refuse 25,000 wide rows, under a 2 GB cap"
    yield Row(case, "", "", seconds(wait), "< 1 s", wait < 1)
