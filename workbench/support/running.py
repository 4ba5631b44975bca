"""Running a long job: on several cores, and with its progress shown."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

__all__ = ["cores", "in_parallel", "progress"]

QUIET_SECONDS = 2.0  # A shorter run shows no progress.


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def progress(name: str, unit: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts work done, and draws a bar on standard error in a long run.

    The clock starts at the first count, so the wait for the compiler makes no run long.
    """
    done, started, bar = 0, 0.0, None

    def advance(count: int) -> None:
        nonlocal done, started, bar
        done += count
        started = started or time.monotonic()
        if bar is not None:
            bar.update(count)
        elif time.monotonic() - started > QUIET_SECONDS:
            from tqdm import tqdm

            bar = bars.enter_context(
                tqdm(desc=name, unit=unit, total=total, initial=done, leave=False, mininterval=0.5)
            )

    with ExitStack() as bars:
        yield advance


def in_parallel(
    work: Callable[[Any], Any],
    items: Iterable[Any],
    workers: int | None = None,
    *,
    processes: bool = False,
    on_exit: Callable[[], None] = lambda: None,
) -> Iterator[Any]:
    """Yield `work(item)` for each item in order, worked out on so many `workers`, or on each core.

    They are threads, which suit work that NumPy or numba does, or else `processes`. Items are drawn
    only as workers become free, so an error or Ctrl-C stops the run after those under way.
    `on_exit` is called before those are awaited, and may cut them short.
    """
    workers = min(workers or cores(), len(items) if isinstance(items, Sized) else sys.maxsize)
    if workers <= 1:
        yield from map(work, items)
        return
    with ExitStack() as stack:
        if processes:
            from loky import get_reusable_executor

            pool = get_reusable_executor(workers, env={"OMP_NUM_THREADS": "1"})
        else:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(on_exit)
        running: deque[Future[Any]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
