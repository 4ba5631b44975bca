"""Running many tasks so that one that hangs or kills its process costs only itself."""

import gc
import logging
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from itertools import islice
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, NamedTuple

from workbench.errors import WorkbenchError

# This many seconds of work repay local Dask workers, which take about two to start.
WORTH_A_CLUSTER = 8.0
# A batch is long beside the cost of sending it, and little to lose if the run is killed.
BATCH_SECONDS = 0.5
WORKER_BYTES = 2 * 10**9  # A worker with a long recording takes this much memory.
PATIENCE_SECONDS = 10  # A scheduler has this long to answer, and a worker six times as long.


class Failure(NamedTuple):
    """Why a task gave no result."""

    reason: str


class Workers(ExitStack):
    """One child process for small jobs, and otherwise Dask: `count` local workers or a cluster."""

    def __init__(self, scheduler: str | None = None, count: int | None = None) -> None:
        super().__init__()
        self._scheduler, self._count = scheduler, count
        self._submit: Callable[..., Future[Any]] = self._submit_to_child
        self._window = 1  # batches under way at once
        self._child: Any = None
        self._client: Any = None

    def map(
        self, task: Callable[[Any], Any], items: Iterable[Any], costs: list[float], timeout: float
    ) -> Iterator[tuple[Any, Any]]:
        """Yield each item with `task(item)` or a Failure, as they finish.

        `costs` guesses each item's seconds. Items are drawn only as workers become free.
        """
        if not costs:
            return
        asked = self._scheduler or self._count
        if not self._client and (asked or sum(costs) > WORTH_A_CLUSTER):
            self._start_dask()
        size = max(1, round(min(BATCH_SECONDS / sum(costs), 1 / self._window) * len(costs)))
        fresh = iter(items)
        suspects: deque[list[Any]] = deque()
        running: dict[Future[Any], list[Any]] = {}
        while True:
            while len(running) < self._window and (batch := list(islice(fresh, size))):
                running[self._submit(_attempt_all, task, batch, timeout)] = batch
            # A suspect runs alone, so that a death can be blamed on it and on no other.
            alone = not running and bool(suspects)
            if alone:
                batch = suspects.popleft()
                running[self._submit(_attempt_all, task, batch, timeout)] = batch
            if not running:
                return
            done = wait(running, PATIENCE_SECONDS, FIRST_COMPLETED).done
            if not done and self._client:
                self._await_worker()
            for future in done:
                batch = running.pop(future)
                if (error := self._error_of(future)) is None:
                    yield from zip(batch, future.result(), strict=True)
                elif alone and len(batch) == 1:
                    yield (
                        batch[0],
                        Failure(
                            f"Its worker died ({type(error).__name__}); the file may be corrupt, "
                            "or too large for the worker's memory."
                        ),
                    )
                else:
                    half = (len(batch) + 1) // 2
                    suspects.extend(part for part in (batch[:half], batch[half:]) if part)

    def _error_of(self, future: Future[Any]) -> BaseException | None:
        if future.cancelled():
            raise WorkbenchError("The Dask scheduler went away; run again to resume from here.")
        return future.exception()

    def _submit_to_child(self, *call: Any) -> Future[Any]:
        from loky import get_reusable_executor

        child = get_reusable_executor(1, initializer=_start_child)  # new, if the last has died
        if child is not self._child:
            self._child = child
            self.callback(child.shutdown, kill_workers=True)
        return child.submit(*call)

    def _start_dask(self) -> None:
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster
        from distributed.system import MEMORY_LIMIT

        where: Any = self._scheduler
        if not where:
            # `map` finds the item that kills a worker, so Dask need not try it three more times.
            options: dict[str, Any] = {
                "scheduler.allowed-failures": 1,
                "worker.profile.enabled": False,
            }
            # Dask's default hands each freed array back to the system, which slows every task.
            options["nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"] = None
            # A worker that restarts slowly, as after several deaths in a row, is still ours.
            options["deploy.lost-worker-timeout"] = "1 day"
            self.enter_context(dask.config.set({f"distributed.{k}": v for k, v in options.items()}))
            cluster = LocalCluster(
                n_workers=self._count or local_workers(CPU_COUNT, MEMORY_LIMIT),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                local_directory=self.enter_context(TemporaryDirectory()),
                silence_logs=logging.CRITICAL,
            )
            where = self.enter_context(cluster)
        try:
            client = self.enter_context(
                Client(where, timeout=PATIENCE_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise WorkbenchError(
                f"No Dask scheduler answers at {where}; check the address, "
                "or leave out --scheduler to work on this machine."
            ) from error
        self._client = client
        self._await_worker()
        self._submit = client.get_executor(pure=False).submit
        self._window = 3 * sum(client.nthreads().values())

    def _await_worker(self) -> None:
        if self._client.nthreads():
            return
        print("Waiting for the Dask scheduler to have a worker.", file=sys.stderr, flush=True)
        try:
            self._client.wait_for_workers(1, timeout=6 * PATIENCE_SECONDS)
        except TimeoutError as error:
            raise WorkbenchError(
                "The Dask scheduler has no worker; start one, and run again to resume from here."
            ) from error


def local_workers(cores: int, memory: int) -> int:
    """Return how many workers these cores and bytes of memory can serve."""
    return max(min(cores, memory // WORKER_BYTES), 1)


def _start_child() -> None:
    """Make this child import as quickly as the command does, and end when the run is killed."""
    import psutil

    gc.set_threshold(50_000)
    parent = psutil.Process(os.getppid())  # on Windows the number stays when the parent has gone

    def watch() -> None:
        with suppress(psutil.Error):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _attempt_all(task: Callable[[Any], Any], items: list[Any], timeout: float) -> list[Any]:
    return [_attempt(task, item, timeout) for item in items]


def _attempt(task: Callable[[Any], Any], item: Any, timeout: float) -> Any:
    """Run the task in a thread that can be left behind, since a shared worker must live on."""
    outcome: list[Any] = [
        Failure(f"It took over {timeout:g} s; check the file, or raise --timeout.")
    ]

    def work() -> None:
        try:
            outcome[0] = task(item)
        except Exception as error:
            known = isinstance(error, WorkbenchError)
            outcome[0] = Failure(str(error) if known else f"It failed with {error!r}.")

    thread = Thread(target=work, daemon=True)
    thread.start()
    thread.join(timeout)
    return outcome[0]
