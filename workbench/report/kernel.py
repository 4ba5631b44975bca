"""Executing a notebook with papermill, in a kernel that cannot clash with another."""

import logging
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client import AsyncKernelClient, KernelManager
from jupyter_client.channels import AsyncZMQSocketChannel
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.utils import run_sync

from workbench.errors import WorkbenchError

__all__ = ["execute", "kernel"]

CELL_SECONDS = 3600
FILE_SOCKETS = sys.platform != "win32"
TRIES = 3

logging.getLogger("papermill").addHandler(logging.NullHandler())


class _ShellChannel(AsyncZMQSocketChannel):
    """Looks for a reply every second.

    nbclient answers an Output widget on this socket while it waits, which can lose the wake-up
    for the reply. The run would then stand still until the cell's time is up.
    """

    async def get_msg(self, timeout: float | None = None) -> dict[str, Any]:  # type: ignore[override]
        left = math.inf if timeout is None else timeout
        while left > 1:
            with suppress(Empty):
                return await super().get_msg(1)
            left -= 1
        return await super().get_msg(left)


class _Manager(KernelManager):
    """Closes the client of each run, which papermill leaves open on a kernel that it borrowed."""

    _last: Any = None

    def client(self, **options: Any) -> Any:
        self.close_client()
        self._last = super().client(**options)
        if isinstance(self._last, AsyncKernelClient):
            self._last.shell_channel_class = _ShellChannel
        return self._last

    def close_client(self) -> None:
        if self._last:
            self._last.stop_channels()


@contextmanager
def kernel(preload: str = "") -> Iterator[Any]:
    """Start a kernel of this very Python, on sockets of its own, and kill it afterwards.

    It imports the module `preload` as it starts, while the caller goes on with other work.
    """
    with TemporaryDirectory() as folder:
        for _ in range(TRIES):
            manager = _started(folder, preload)
            try:
                if FILE_SOCKETS or _answers(manager):
                    yield manager
                    return
            finally:
                manager.close_client()
                manager.shutdown_kernel(now=True)
    raise WorkbenchError("No kernel would start; run `workbench doctor`, and check the firewall.")


def _started(folder: str, preload: str) -> _Manager:
    manager = _Manager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
        connection_file=f"{folder}/kernel.json",
        **({"transport": "ipc", "ip": f"{folder}/socket"} if FILE_SOCKETS else {}),
    )
    # Looking for garbage as often as Python does by default slows imports by a tenth.
    lines = ["import gc; gc.set_threshold(50_000); del gc"]
    # HoloViews' own display needs a kernel, so a report draws its figures as `show` does.
    lines.append(
        "get_ipython().display_formatter.ipython_display_formatter.for_type_by_name("
        "'holoviews.core.dimension', 'Dimensioned', "
        "lambda figure: __import__('workbench.widgets').widgets.show(figure))"
    )
    if preload:
        lines.append(f"import {preload}")
    manager.start_kernel(
        extra_arguments=[
            "--HistoryManager.enabled=False",
            *(f"--IPKernelApp.exec_lines={x}" for x in lines),
        ],
        # Our notebooks' matrices are small, and spare threads would spin on other reports' cores.
        env={"OMP_NUM_THREADS": "1"} | os.environ if preload else dict(os.environ),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    return manager


def _answers(manager: _Manager) -> bool:
    """Whether the kernel got its TCP ports, which another process may take while it starts."""
    client = manager.client()
    try:
        run_sync(client.wait_for_ready)(timeout=60)
    except RuntimeError:
        return False
    return True


def execute(
    path: Path,
    parameters: Mapping[str, Any],
    manager: KernelManager,
    on_cell: Callable[..., object] | None = None,
) -> nbformat.NotebookNode:
    """Return the executed notebook. A failure, even inside a widget, raises WorkbenchError.

    Cells tagged `live`, and those that `widgets.leave_out` names, are emptied and not run.
    """
    import papermill
    from nbclient.exceptions import CellTimeoutError, DeadKernelError

    left_out = {"live"}

    def before(cell: nbformat.NotebookNode, **_: Any) -> None:
        if left_out.intersection(cell.metadata.get("tags", ())):
            cell.source = ""

    def after(cell: nbformat.NotebookNode, **_: Any) -> None:
        for output in cell.outputs:
            if omission := output.get("metadata", {}).get("workbench_leave_out"):
                left_out.add(omission["tag"])
                output.data["text/html"] = omission["html"]
        if on_cell:
            on_cell()

    try:
        notebook = papermill.execute_notebook(
            nbformat.read(path, as_version=4),
            None,
            dict(parameters),
            progress_bar=False,
            execution_timeout=CELL_SECONDS,
            km=manager,
            kernel_name="python3",
            language="python",
            on_cell_start=before,
            on_cell_executed=after,
        )
    except papermill.PapermillExecutionError as error:
        raise _failure(error.ename, error.evalue, f"cell {error.exec_count}") from error
    except (CellTimeoutError, DeadKernelError) as error:
        raise WorkbenchError(
            f"The kernel died, or a cell ran for over {CELL_SECONDS} s; try less data."
        ) from error
    for store in notebook.metadata.get("widgets", {}).values():
        for widget in store.get("state", {}).values():
            for output in widget["state"].get("outputs", ()):
                if output["output_type"] == "error":
                    raise _failure(output["ename"], output["evalue"], "a widget")
    return notebook


def _failure(kind: str, message: str, place: str) -> WorkbenchError:
    if kind == WorkbenchError.__name__:
        return WorkbenchError(message)
    return WorkbenchError(f"The notebook failed in {place} with {kind}: {message}")
