"""What the current says of the stator and its supply, whatever the state of the rotor."""

import math

import numpy as np

from workbench.channels import REVERSALS

# Long enough that little noise lies by a harmonic, and short enough that the mains do not drift.
BLOCK_CYCLES = 50
MOST_BLOCKS = 4
FEWEST_CYCLES = 6  # In fewer cycles than this, neighbouring harmonics overlap.
HIGHEST_HARMONIC = 25
PEAK_BINS = np.arange(-2, 3)  # the width of a Hann window's peak


def distortion_and_unbalance(currents: np.ndarray, per_cycle: float) -> tuple[float, float]:
    """Return the harmonics' RMS over the fundamental's, and negative over positive sequence.

    `per_cycle` is the number of samples in a supply cycle. The first is NaN if no harmonic was
    recorded, and the second unless there are three phases, which may be in either order.
    """
    from scipy.fft import next_fast_len

    count = currents.shape[1]
    length = min(count, round(BLOCK_CYCLES * per_cycle))
    size, window = next_fast_len(length, real=True), np.hanning(length)
    centres = np.round(np.arange(1, HIGHEST_HARMONIC + 1) * size / per_cycle).astype(int)
    peaks = centres[centres + PEAK_BINS[-1] <= size // 2, None] + PEAK_BINS
    starts = np.linspace(0, count - length, min(math.ceil(count / length), MOST_BLOCKS)).astype(int)
    blocks = (currents[:, start : start + length] for start in starts)
    spectra = (np.fft.rfft((x - x.mean(axis=1, keepdims=True)) * window, size) for x in blocks)
    lines = np.stack([spectrum[:, : peaks.max() + 1].copy() for spectrum in spectra], axis=1)

    power = (np.abs(lines) ** 2).sum(axis=(0, 1))
    harmonics = (power[peaks] - np.median(power)).sum(axis=1)  # less the noise under them
    thd = math.sqrt(max(harmonics[1:].sum() / harmonics[0], 0)) if len(peaks) > 1 else math.nan
    if len(currents) != 3:
        return thd, math.nan
    fundamentals = lines[..., peaks[0]].reshape(3, -1)
    signs = REVERSALS[np.linalg.norm(REVERSALS @ fundamentals, axis=1).argmin()]
    sequences = np.linalg.norm(np.fft.fft(signs[:, None] * fundamentals, axis=0)[1:], axis=1)
    return thd, float(sequences.min() / sequences.max())
