import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import literal
import mnilib
from benchmarks.harness import problem
from benchmarks.scale import peak_bytes
from literal import assert_close
from mnilib import Covariance, Scenario, paper, simulate
from mnilib._parallel import run_replicates

CLASSES = [mnilib.MinNormInterpolator, mnilib.WeightedTransferMNI, mnilib.PooledMNI]
CLASSES += [mnilib.TransferMNI, mnilib.PretrainedSGD, mnilib.BayesianTransfer]


@pytest.mark.parametrize("cls", CLASSES)
@pytest.mark.parametrize("layout", ["plain", "offset", "column-major", "shuffled", "duplicate"])
def test_a_wide_fit_never_copies_its_input(cls, layout):
    X, y, domain = problem(40, 1, 80, 12_000)
    if layout == "offset":
        X += 100
    if layout == "column-major":
        X = np.asfortranarray(X)
    if layout == "shuffled":
        domain = np.random.default_rng(0).permutation(domain)
    if layout == "duplicate":
        X[0], X[-1] = X[1], X[-2]
    kept = cls is mnilib.BayesianTransfer  # It keeps one copy, and some vectors for each domain.
    assert peak_bytes(lambda: cls(0).fit(X, y, domain=domain)) < (2 if kept else 0.5) * X.nbytes


@pytest.mark.parametrize("cls", CLASSES)
def test_a_tall_source_forms_no_matrix_of_its_rows(cls):
    X, y, domain = problem(10, 1, 30_000, 40)
    assert peak_bytes(lambda: cls(0).fit(X, y, domain=domain)) < 3 * X.nbytes


def test_a_read_only_memory_map(tmp_path):
    X, y, domain = problem(10, 2, 20, 500)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    fits = [mnilib.WeightedTransferMNI(0).fit(data, y, domain=domain) for data in (X, mapped)]
    assert_close(fits[1].coef_, fits[0].coef_)


@pytest.mark.parametrize("cls", [cls for cls in CLASSES[1:] if cls is not mnilib.PretrainedSGD])
@pytest.mark.parametrize(("p", "kernel"), [(30_000, "linear"), (2, "rbf")])
def test_too_large_a_gram_matrix_is_refused_before_it_is_allocated(cls, p, kernel):
    X, domain = sparse.eye_array(25_010, p, format="csr"), np.repeat([0, 1], [10, 25_000])

    def fit():
        with pytest.raises(ValueError, match=r"limit is [12]0,000.*Subsample"):
            cls(0, kernel=kernel).fit(X, np.arange(25_010.0), domain=domain)

    assert peak_bytes(fit) < 2e7


def test_a_diagonal_simulation_needs_no_p_by_p_matrix():
    scenario = Scenario.random(5, Covariance.power_law(100_000, 1)).with_source(5)
    assert peak_bytes(lambda: simulate(scenario, replicates=1)) < 1e8
    X, y, _ = scenario.draw(0)
    risk = simulate(scenario, ["Pooled-MNI"], replicates=1)["risk"]
    assert_close(risk, scenario.risk(literal.mni(X, y)))


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_workers_use_one_blas_thread_and_the_callers_are_restored(backend):
    inner = {"inner_max_num_threads": 2} if backend == "loky" else {}
    with threadpool_limits(2), joblib.parallel_config(backend, **inner):
        before = blas_threads()
        assert run_replicates([blas_threads], 4, n_jobs=2) == [[{1}] * 4]
        assert blas_threads() == before


def test_dask_gives_the_numbers_of_a_serial_run():
    def study():
        return paper.reproduce(["1b", "4a"], dims=[300], replicates=6)

    def executed(client):
        return client.run(lambda dask_worker: dask_worker.state.executed_count).values()

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        remote = study()
        assert all(tasks_run := executed(client))
        table = mnilib.compare(*problem(20, 2, 30, 90), target=0)
        assert sum(executed(client)) > sum(tasks_run)
        with pytest.raises(ZeroDivisionError):
            run_replicates([lambda number: 1 / number], 4)
    pd.testing.assert_frame_equal(remote, study(), check_exact=True)
    pd.testing.assert_frame_equal(table, mnilib.compare(*problem(20, 2, 30, 90), target=0))


STALLED_RUN = """
import os, pathlib, signal, sys, time
from mnilib._parallel import run_replicates

signal.signal(signal.SIGINT, signal.default_int_handler)
folder = pathlib.Path(sys.argv[1])

def experiment(number):
    (folder / f"{os.getpid()}.pid").touch()
    while not (number == 1 and (folder / "fail").exists()):
        time.sleep(0.05)
    raise ValueError

try:
    run_replicates([experiment], 4, n_jobs=2)
except BaseException as error:
    print(type(error).__name__, flush=True)
sys.stdin.read()  # Stay alive, as a notebook's kernel would.
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("ending", ["ValueError", "KeyboardInterrupt"])
def test_a_run_that_stops_early_leaves_no_worker(tmp_path, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STALLED_RUN, tmp_path], **pipes) as run:
        while len(started := list(tmp_path.glob("*.pid"))) < 2:
            assert run.poll() is None
            time.sleep(0.05)
        if ending == "ValueError":
            (tmp_path / "fail").touch()
        else:
            run.send_signal(signal.SIGINT)
        # The other replicates never finish, so an answer shows that the run did not wait for them.
        assert run.stdout.readline().strip() == ending
        assert not any(psutil.pid_exists(int(path.stem)) for path in started)
