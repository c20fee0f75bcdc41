"""Parallel maps whose results do not depend on the number of workers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCHES_PER_WORKER = 4  # Set by hand: several batches per worker balance the load.
_MAX_BATCH_SIZE = 16  # Items. Set by hand, to bound a batch's memory.


class _BlasLimitState:
    """The reference count of the BLAS thread limit, which is global to the process."""

    lock = threading.Lock()
    reference_count = 0
    limiter: Any = None


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, which avoids oversubscription and rounding that depends on the thread count."""
    state = _BlasLimitState
    with state.lock:
        if state.reference_count == 0:
            state.limiter = _get_threadpool_controller().limit(limits=1, user_api="blas")
        state.reference_count += 1
    try:
        yield
    finally:
        with state.lock:
            state.reference_count -= 1
            if state.reference_count == 0:
                state.limiter.restore_original_limits()


def peek_items(items: Iterable[Item], count: int = 1) -> tuple[list[Item], Iterator[Item]]:
    """Return the first `count` items, and an iterator over all items, those included."""
    remaining = iter(items)
    head = list(islice(remaining, count))
    return head, chain(head, remaining)


def _run_task(function: Callable[[Item], Result], item: Item) -> Result:
    with limit_blas_threads():
        return function(item)


def _dispatch_tasks(parallel: Parallel, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    with limit_blas_threads():  # A limit that is set in a worker thread would not apply to the other threads.
        yield from parallel(delayed(_run_task)(function, item) for item in items)


def iter_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None, *, local: bool = False
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, computed by threads or by joblib's configured backend.

    Inside another parallel loop, such as a grid search, the items run sequentially to avoid oversubscription.
    With ``local=True``, the tasks always run in this process.
    """
    is_nested = bool(get_active_backend()[0].nesting_level)
    head, items = peek_items(items, 2)
    if is_nested or len(head) < 2 or effective_n_jobs(n_jobs) == 1:
        return (_run_task(function, item) for item in items)
    is_lazy = local or get_active_backend(prefer="threads")[0].supports_return_generator
    backend, return_as = "threading" if local else None, "generator" if is_lazy else "list"
    parallel = Parallel(effective_n_jobs(n_jobs), backend, return_as=return_as, prefer="threads")
    return _dispatch_tasks(parallel, function, items)


def _map_batch(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]


def map_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None, *, local: bool = False
) -> list[Result]:
    """Return the results of `iter_parallel` as a list.

    Tasks for other processes are batched, so that `function` and the model that it holds are pickled once per batch.
    joblib's automatic batching leaves tasks this long unbatched, which costs 25% to 35% more CPU time.
    """
    if not (local or getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)):
        return list(iter_batched(partial(_map_batch, function), list(items), n_jobs))
    with limit_blas_threads():  # Sets the limit once, not once per item.
        return list(iter_parallel(function, items, n_jobs, local=local))


def iter_batched(
    function: Callable[[list[Item]], list[Result]],
    items: list[Item],
    n_jobs: int | None,
    size: int | None = None,
    *,
    local: bool = False,
) -> Iterator[Result]:
    """Like `iter_parallel`, for a vectorized `function` that maps a list of up to `size` items to a list of results."""
    size = size or min(-(-len(items) // (_BATCHES_PER_WORKER * effective_n_jobs(n_jobs))), _MAX_BATCH_SIZE) or 1
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    return chain.from_iterable(iter_parallel(function, batches, n_jobs, local=local))
