"""Running a long job: threads, progress and Ctrl-C."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

QUIET_SECONDS = 2.0  # a shorter run shows no progress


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


def run_in_threads(work: Callable[[], Iterator[None]], threads: int) -> None:
    """Exhaust `work()` in each of `threads` threads, of which the caller's is one.

    Ctrl-C, or an error in any thread, stops them all at their next yield.
    """
    stop = Event()

    def run() -> None:
        try:
            for _ in work():
                if stop.is_set():
                    return
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(threads) as pool:
        try:
            others = [pool.submit(run) for _ in range(threads - 1)]
            run()
            for other in others:
                other.result()
        finally:
            stop.set()
