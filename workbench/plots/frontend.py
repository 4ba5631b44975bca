"""Whether a person is at the notebook, and getting Bokeh's scripts into their page."""

from importlib import import_module
from typing import Any

import holoviews as hv
from IPython import get_ipython
from IPython.display import publish_display_data
from IPython.utils.capture import capture_output

from workbench.plots.patches import without_pause

__all__ = ["headless", "load_hvplot", "request", "running_cell"]


def headless() -> bool:
    """Whether no person is at this run. Front ends allow input, and papermill does not."""
    return not request().get("content", {}).get("allow_stdin", bool(request()))


def running_cell() -> str | None:
    """Return the id of the cell that is running, where the front end gives one."""
    return request().get("metadata", {}).get("cellId")


def load_hvplot() -> None:
    """Import hvplot, and show its scripts in the running cell whenever that cell runs.

    Running a cell clears its output, and without the scripts every figure is blank once the page
    is reloaded.
    """
    hv.extension.inline = True  # or a notebook draws nothing offline
    with capture_output(stdout=False, stderr=False) as loading:
        import_module("hvplot.pandas")

    def publish(cell: Any = None) -> None:
        if cell and cell.cell_id != importing:
            return
        for output in loading.outputs:
            at_once = {kind: without_pause(script) for kind, script in output.data.items()}
            publish_display_data(at_once, output.metadata)

    importing = running_cell()
    publish()
    if importing:
        shell: Any = get_ipython()
        shell.events.register("pre_run_cell", publish)


def request() -> dict[str, Any]:
    """Return the message that the kernel is working on."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent() if kernel else {}
