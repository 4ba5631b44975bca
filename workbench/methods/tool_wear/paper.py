"""The paper's features: the energy ratio and gravity frequency of J-EEMD's first modes."""

import numpy as np

from workbench.decompose import jeemd
from workbench.methods.tool_wear.settings import Settings
from workbench.support.running import in_parallel

__all__ = ["mode_features", "spread_windows"]

MODES = 3  # The paper keeps modes 1 to 3.
WINDOW = 2048  # J-EEMD's; one length for every cut keeps the features comparable
PAPER = tuple(f"{kind}_{n}" for kind in ("energy", "gravity_hz") for n in range(1, MODES + 1))


def mode_features(x: np.ndarray, rate: float, settings: Settings) -> dict[str, float]:
    """Return the paper's energy ratio and gravity frequency of modes 1 to 3, averaged over windows.

    A window that rests, and so lacks a mode, is left out.
    """

    def features(window: np.ndarray) -> np.ndarray:
        modes = jeemd(window, settings.trials, settings.noise, workers=1, max_imfs=MODES)
        return np.concatenate([modes.energy_ratios(), modes.gravity_frequencies(rate)])

    each = in_parallel(features, spread_windows(x, WINDOW, settings.windows))
    found = [values for values in each if len(values) == len(PAPER)]
    return dict(zip(PAPER, np.mean(found, axis=0), strict=True)) if found else {}


def spread_windows(x: np.ndarray, size: int, most: int) -> np.ndarray:
    """Return up to `most` windows, evenly spread and not overlapping, or a short signal whole."""
    size = min(size, len(x))
    starts = np.linspace(0, len(x) - size, min(len(x) // size, most)).astype(int)
    return x[starts[:, None] + np.arange(size)]
