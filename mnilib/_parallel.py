"""Run seeded jobs through joblib, with the same numbers however many workers share them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from math import ceil
from threading import Lock
from typing import Any, TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from ._checks import check_count

Result = TypeVar("Result")
# Batches spread joblib's overhead, yet leave each worker many, so that all finish together.
BATCHES_A_WORKER, LARGEST_BATCH = 10, 50


def run_replicates(
    experiments: Sequence[Callable[[int], Result]], replicates: int, n_jobs: int | None = None
) -> list[list[Result]]:
    """Call each experiment on the replicate numbers 0, 1, ..., with one BLAS thread.

    Parameters
    ----------
    experiments : sequence of callable
        Functions of a replicate's number, from which each derives its own random stream.
    replicates : int
        How many times to call each.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core.

    Returns
    -------
    list of list
        The results of each experiment, in order.
    """
    check_count(replicates, "replicates")
    total = len(experiments) * replicates
    size = min(ceil(total / (BATCHES_A_WORKER * effective_n_jobs(n_jobs))), LARGEST_BATCH)
    batches = [
        delayed(_run_batch)(experiment, range(first, min(first + size, replicates)))
        for experiment in experiments
        for first in range(0, replicates, size)
    ]
    # Show a bar after two seconds, in a notebook or a terminal, unless TQDM_DISABLE is set.
    terminal_only: dict[str, Any] = {} if "ipykernel" in sys.modules else {"disable": None}
    with _one_thread(), tqdm(batches, delay=2, leave=False, **terminal_only) as queue:
        results = [result for batch in Parallel(n_jobs=n_jobs)(queue) for result in batch]
    return [results[first : first + replicates] for first in range(0, total, replicates)]


def _run_batch(experiment: Callable[[int], Result], numbers: range) -> list[Result]:
    with _one_thread():
        return [experiment(number) for number in numbers]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Limit BLAS, whose rounding depends on its threads and which would crowd out other workers.

    The limit belongs to the process. If two threads each set and restored it, the later one would
    restore the limit itself, so only the first touches it.
    """
    with ExitStack() as cleanup:
        if _LIMITING.acquire(blocking=False):
            cleanup.callback(_LIMITING.release)
            cleanup.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield


_LIMITING = Lock()
_controller = cache(ThreadpoolController)  # Finding the loaded libraries takes milliseconds.
