"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014)."""

import math

import numpy as np

from workbench.decompose._checks import Signal, as_signal, check_whole
from workbench.decompose._empirical import MOST_MODES, Modes
from workbench.errors import WorkbenchError

MOST_ITERATIONS = 498  # The authors' program returns the modes of this one, at the latest.


def vmd(x: Signal, modes: int = 5, alpha: float = 2000.0, *, tolerance: float = 1e-7) -> Modes:
    """Split one channel into narrow bands about centres that it finds, fastest first.

    In turn, each mode becomes what the others leave, through the filter 1 / (1 + alpha (f - c)²),
    and its centre c moves to the mean frequency of its power. f is in cycles a sample, so `alpha`
    is as in the authors' program, with no Lagrange multiplier and with evenly spread first centres.
    The residue is what no mode takes. The iteration stops once the modes' squared change is under
    `tolerance` times the signal's mean square, so a change of unit only rescales the result.
    """
    from scipy.fft import dct, idct

    from workbench.decompose import _kernels

    signal = as_signal(x)
    check_whole("modes", modes, 1)
    if modes > MOST_MODES or not (0 < alpha < math.inf and tolerance >= 0):
        raise WorkbenchError(f"Give up to {MOST_MODES} modes and a positive alpha, such as 2000.")
    # The mirrored signal's spectrum is its cosine transform, and each mode's is a multiple of that.
    lines = dct(signal)
    power = np.square(lines / (np.abs(lines).max() or 1))
    power *= 2 * len(signal) / (power.sum() or 1)
    gains, centres = np.zeros((modes, len(signal))), np.arange(modes) / (2 * modes)
    _kernels.settle(
        power, gains, centres, np.ones(len(signal)), float(alpha), 2.0 * tolerance, MOST_ITERATIONS
    )
    gains *= lines
    imfs = idct(gains, overwrite_x=True)[np.argsort(-centres)]
    return Modes(imfs, signal - imfs.sum(axis=0))
