"""Run independent tasks on any executor, with results that do not depend on the workers."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from epiform.errors import check_positive

# A forked worker starts at once, with the kernels loaded, and a script needs no `__main__` guard.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def stream(seed: int, *key: int) -> np.random.Generator:
    """Return the random stream that belongs to `key` (a replicate's number, say) under `seed`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def cores() -> int:
    """Return the number of cores that this process may use, which a scheduler may have limited."""
    return os.process_cpu_count() or 1


def spread[Item, Result](
    task: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """Yield ``task(item)`` for each item, in order, computed in parallel.

    Parameters
    ----------
    workers
        Number of local processes; by default one for each core that this process may use.
    executor
        Any `concurrent.futures.Executor`, to use instead of local processes.
    label
        Title of the progress bar, which appears once the work has taken a second.
    """
    from tqdm import tqdm

    check_positive(workers=workers)
    items = list(items)
    workers = min(workers or cores(), len(items))
    with ExitStack() as stack:
        if executor is None and workers > 1:
            executor = stack.enter_context(processes(workers))
        results = map(task, items) if executor is None else executor.map(_Portable(task), items)
        yield from tqdm(results, label, len(items), leave=False, delay=1, disable=label is None)


@dataclass(frozen=True)
class _Portable:
    """A task that travels by value, so that a worker can run a lambda or a notebook's function."""

    task: Callable[[Any], Any]

    def __call__(self, item: Any) -> Any:
        return self.task(item)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(self.task),)


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Yield a pool of local processes, which drops its waiting tasks when the block ends."""
    pool = ProcessPoolExecutor(count, multiprocessing.get_context(START_METHOD), _prepare_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    import threading

    from threadpoolctl import threadpool_limits

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threadpool_limits(1)  # the workers already fill the cores
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=follow_parent, daemon=True).start()  # a kill leaves no orphans
