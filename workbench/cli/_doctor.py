"""Checks of an installation, each with the fix for its failure."""

import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from workbench.errors import WorkbenchError

REINSTALL = f"{sys.executable} -m pip install --force-reinstall"
# The JupyterLab extension that draws each package's widgets.
EXTENSIONS = {
    "@jupyter-widgets/jupyterlab-manager": "jupyterlab-widgets",
    "@bokeh/jupyter_bokeh": "jupyter-bokeh",
    "@pyviz/jupyterlab_pyviz": "pyviz-comms",
    "jupyterlab-plotly": "plotly",
}


class Finding(NamedTuple):
    """The outcome of one check. A part that is not `needed` serves only some users."""

    part: str
    ok: bool
    detail: str
    needed: bool = True


def findings() -> Iterator[Finding]:
    """Run every check. None contacts a device or the network."""
    from workbench.capture import check_drivers

    yield _try("kernel", _kernel, f"{REINSTALL} ipykernel")
    yield _try("widgets", _widgets, f"{REINSTALL} {' '.join(EXTENSIONS.values())}")
    yield _try("TensorFlow", _tensorflow, f"{REINSTALL} tensorflow")
    yield _try("PyEMD", _pyemd, f"{sys.executable} -m pip uninstall pyemd; {REINSTALL} EMD-signal")
    yield _try("compiled cache", _compiled, "set NUMBA_CACHE_DIR to a folder that you can write to")
    for source, fix in check_drivers().items():
        yield Finding(f"{source} driver", not fix, f"Fix: {fix}" if fix else "loads", needed=False)


def _try(part: str, check: Callable[[], str], fix: str) -> Finding:
    try:
        return Finding(part, True, check())
    except Exception as error:
        return Finding(part, False, f"{str(error).rstrip('.')}. Fix: {fix}")


def _kernel() -> str:
    from workbench.report.kernel import kernel

    with kernel() as manager:
        client = manager.blocking_client()
        client.start_channels()
        try:
            client.wait_for_ready(timeout=60)
        finally:
            client.stop_channels()
    return f"starts on {sys.executable}"


def _widgets() -> str:
    from jupyter_core.paths import jupyter_path

    for extension, package in EXTENSIONS.items():
        if not any(Path(folder, extension).is_dir() for folder in jupyter_path("labextensions")):
            raise WorkbenchError(f"JupyterLab lacks the extension of {package}.")
    return f"JupyterLab {metadata.version('jupyterlab')} has its extensions"


def _tensorflow() -> str:
    from workbench.learning.autoencoder import import_tensorflow

    return f"{import_tensorflow().__version__} loads"


def _pyemd() -> str:
    from PyEMD import EMD

    return f"{EMD.__name__} loads"


def _compiled() -> str:
    import numpy as np

    from workbench.decompose import eemd, jeemd

    signal = np.sin(np.arange(512) ** 1.2)
    eemd(signal)
    jeemd(signal)
    return "the sifting engine is compiled and kept"
