"""The estimators that the book recommends: against their rivals, and at their limits."""

import os
import pickle
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeCV
from threadpoolctl import threadpool_limits

import mnilib
from mnilib import BayesianTransfer, BayesianTransferClassifier
from mnilib.studies.names import built_in

from . import classes, evidence, protocol
from .harness import Row, faster, problem, seconds, side_by_side, size_label, within
from .rivals import run_glmtrans
from .scale import peak_bytes

AT_THE_LIMIT = """
import resource, time
import numpy as np
import mnilib
rng, n, p = np.random.default_rng(0), {n}, {p}
X = rng.standard_normal((n, p), np.float32)
domain = np.r_[np.zeros(100), 1 + np.arange(n - 100) % 3]
y = X[:, :{k}] @ rng.standard_normal({k}, np.float32) / np.sqrt({k}) + rng.standard_normal(n) / 2
start = time.perf_counter()
mnilib.{model}.fit(X, {y}, domain)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def fitter(cls, *data):
    return lambda: cls(0).fit(*data)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def against_glmtrans():
    """Time one split of each problem on one thread, without R's start. Average geometrically."""
    if not shutil.which("Rscript"):
        print("Rscript is absent, so the rows against glmtrans are skipped.")
        return
    folder = os.environ.get("BENCHMARK_DATA")
    if not folder:
        print("BENCHMARK_DATA names no folder, so the rows on real data are skipped.")
    binary = [classes.TASKS["Reviews"], classes.TASKS["Microbiome"]]
    for name, cls, family, files in [
        ("Regressor", BayesianTransfer, "gaussian", evidence.TASKS.values()),
        ("Classifier", BayesianTransferClassifier, "binomial", binary),
    ]:
        worlds = [protocol.world(w, 100, classes=family == "binomial")[0] for w in protocol.WORLDS]
        cases = {"seven worlds": (worlds, 3)}
        if folder:
            splits = [next(protocol.splits(Path(folder) / f"{f}.npz", seed=100))[1] for f in files]
            cases["real sets"] = splits, 5
        for case, (problems, target) in cases.items():
            with threadpool_limits(1):
                ours = [min(once(fitter(cls, *data)) for _ in range(2)) for data in problems]
            theirs = [run_glmtrans(family, *data[:3], data[0][:2])[1] for data in problems]
            times = stats.gmean(ours), stats.gmean(theirs)
            yield faster(f"{name}, {case}, against glmtrans", *times, target)


def against_ridge():
    for size in (50, 3, 300, 2000), (37, 7, 111, 3001):
        X, y, domain = problem(*size)
        rival = partial(RidgeCV(np.logspace(-3, 6, 20)).fit, X, y)
        times = side_by_side(fitter(BayesianTransfer, X, y, domain), rival, agree=False)
        yield within(f"Regressor {size_label(*size)}, against pooled `RidgeCV`", *times, 4)


def many_rows():
    rng, p, domain = np.random.default_rng(0), 6000, np.repeat(range(4), [200, 1600, 1600, 1600])
    coefs = (rng.normal(size=p) + np.c_[0, 0.2, 0.4, 0.8].T * rng.normal(size=(4, p))) / np.sqrt(p)
    X = rng.normal(size=(len(domain), p))
    y = np.einsum("ij,ij->i", X, coefs[domain]) + rng.normal(size=len(X)) / 2
    ours, case = fitter(BayesianTransfer, X, y, domain), "Regressor, 5,000 rows of 6,000"
    times = side_by_side(ours, partial(Ridge(solver="cholesky").fit, X, y), agree=False, least=1)
    yield within(f"{case}, against one `Ridge`", *times, 5)
    peak, gram = peak_bytes(ours), 8 * len(X) ** 2
    sizes = f"{peak / 1e6:.0f} MB", f"{gram / 1e6:.0f} MB"
    ratio = f"{peak / gram:.1f}× memory"
    yield Row(
        "Peak memory at 5,000 rows, against one Gram matrix",
        *sizes,
        ratio,
        "≤ 3×",
        peak <= 3 * gram,
    )
    risk = np.sum((ours().coef_ - coefs[0]) ** 2)
    with patch("mnilib.bayesian.large.LARGE", len(X)):
        full = np.sum((ours().coef_ - coefs[0]) ** 2)
    cells = f"{risk:.3f}", f"{full:.3f}", f"{risk / full:.3f}× risk", "≤ 1.03×"
    yield Row("Risk at 5,000 rows, against learning from all", *cells, risk <= 1.03 * full)


def many_sources():
    many, few = problem(200, 500, 200, 20), problem(200, 100, 1000, 20)
    calls = fitter(BayesianTransfer, *many), fitter(BayesianTransfer, *few)
    times = side_by_side(*calls, agree=False, least=1)
    yield within("Regressor, 500 sources of 200×20, against 100 of 1,000×20", *times, 6)


def many_responses():
    X, Y, domain = problem(30, 3, 100, 1000, responses=500)
    model = BayesianTransfer(0)
    wait = once(partial(model.fit, X, Y, domain))
    size, least = len(pickle.dumps(model)), X.nbytes + model.coef_.nbytes
    cells = f"{size / 1e6:.0f} MB", f"{least / 1e6:.1f} MB", f"{size / least:.1f}× memory", "≤ 5×"
    case = f"A fit of 500 responses on 330×1,000 ({seconds(wait)}), against X and `coef_`"
    yield Row(case, *cells, size <= 5 * least)


def repeated_rows():
    rng, domain = np.random.default_rng(0), np.repeat(range(2), 2000)
    X, y = (
        sparse.random_array((4000, 30_000), density=0.002, rng=rng).tocsr(),
        rng.normal(size=4000),
    )
    repeated = X[np.r_[1, 1:2000, 2001, 2001:4000]]
    calls = (fitter(mnilib.WeightedTransferMNI, rows, y, domain) for rows in (repeated, X))
    case = "WTM, 4,000 sparse rows with a repeat in each domain, against none"
    yield within(case, *side_by_side(*calls, agree=False), 3)


def large_groups():
    X, y, domain = problem(400, 1, 200_000, 5)
    groups = 4 * domain + np.arange(len(y)) % 4
    calls = (fitter(mnilib.TransferAroundBoundary, X, y > 0, domain, g) for g in (groups, None))
    case = "TAB, a source of 200,000×5 in four groups, against no groups"
    yield within(case, *side_by_side(*calls, agree=False, least=1), 3)


def default_comparison():
    X, y, domain = problem(*(size := (40, 3, 150, 1500)))

    def loop():
        errors = []
        for train, test in mnilib.TargetKFold(0).split(X, domain=domain):
            models = [
                clone(m).set_params(target=0) for m in built_in([1, 2, 3], "compare").values()
            ]
            fits = [model.fit(X[train], y[train], domain[train]) for model in models]
            errors.append([(fit.predict(X[test]) - y[test]) ** 2 for fit in fits])
        return np.sort(np.hstack(errors).mean(axis=1))

    with threadpool_limits(1):
        times = side_by_side(lambda: mnilib.compare(X, y, domain, 0)["error"], loop, least=2)
    yield faster(f"The default `compare` {size_label(*size)}, against a loop of fits", *times, 2)


def at_the_limits():
    for case, model, y, n, p, k in [  # k of the p features matter.
        ("Pooled MNI", "PooledMNI(0)", "y", 20_000, 24_000, 24_000),
        ("Regressor", "BayesianTransfer(0)", "y", 20_000, 20_000, 20_000),
        ("Regressor, sparse signal", "BayesianTransfer(0)", "y", 8000, 8000, 30),
        ("Regressor, RBF", "BayesianTransfer(0, kernel='rbf')", "y", 10_000, 50, 50),
        ("Classifier", "BayesianTransferClassifier(0)", "y > 0", 10_000, 10_000, 10_000),
        ("Classifier, RBF", "BayesianTransferClassifier(0, kernel='rbf')", "y > 0", 10_000, 50, 50),
        ("Classifier, RBF", "BayesianTransferClassifier(0, kernel='rbf')", "y > 0", 8000, 50, 50),
    ]:
        script = AT_THE_LIMIT.format(model=model, y=y, n=n, p=p, k=k)
        run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        wait, peak = map(float, run.stdout.split())
        cells = "", "", f"{seconds(wait)}, {peak:.1f} GB", "< 600 s, 12 GB"
        yield Row(f"{case}, {n:,} rows of {p:,}, with X", *cells, wait < 600 and peak < 12)
