"""Run seeded jobs through joblib, with the same numbers however many workers share them."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from ..model.checks import check_count

Result = TypeVar("Result")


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
    # Batches spread joblib's overhead, yet leave each worker many, so that all finish together.
    total = len(experiments) * replicates
    size = min(-(-total // (10 * effective_n_jobs(n_jobs))), 50)
    batches = (
        delayed(_run_batch)(experiment, range(first, min(first + size, replicates)))
        for experiment in experiments
        for first in range(0, replicates, size)
    )
    # Show a bar after two seconds, in a notebook or a terminal, unless TQDM_DISABLE is set.
    terminal_only: dict[str, Any] = {} if "ipykernel" in sys.modules else {"disable": None}
    results: list[Result] = []
    with (
        _one_thread(),  # Workers that are threads would otherwise restore each other's limits.
        tqdm(total=total, delay=2, leave=False, **terminal_only) as bar,
        closing(Parallel(n_jobs=n_jobs, return_as="generator")(batches)) as finished,
    ):
        for batch in finished:
            results += batch
            bar.update(len(batch))
    return [results[first : first + replicates] for first in range(0, total, replicates)]


def _run_batch(experiment: Callable[[int], Result], numbers: range) -> list[Result]:
    with _one_thread():
        return [experiment(number) for number in numbers]


def _one_thread() -> Any:
    """Limit BLAS, whose rounding depends on its threads and which would crowd out other workers."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the loaded libraries takes milliseconds.
