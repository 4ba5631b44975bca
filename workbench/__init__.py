"""Explore a machine's signals, diagnose its faults, and estimate its life.

Each name below is imported when it is first used, so `import workbench` is instant.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Dataset": "io.dataset",
    "Diagnosis": "diagnosis",
    "Method": "methods",
    "Model": "pipeline.model",
    "Recording": "recording",
    "WorkbenchError": "errors",
    "cepstrum": "signals.periods",
    "diagnose": "pipeline",
    "envelope_spectrum": "signals.spectra",
    "evaluate": "evaluation",
    "features": "pipeline",
    "fit": "pipeline",
    "kurtogram": "signals.kurtogram",
    "load_model": "pipeline.model",
    "order_track": "signals.orders",
    "plot_spectra": "plots.signals",
    "read": "io",
    "save_figure": "plots.saving",
    "spectrogram": "signals.spectra",
    "spectrum": "signals.spectra",
    "synchronous_average": "signals.periods",
    "view": "widgets.viewer",
    "windows": "pipeline.samples",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
