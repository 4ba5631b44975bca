"""The modes' instantaneous frequencies and amplitudes, and the spectra made from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.decompose._checks import check_whole
from workbench.errors import WorkbenchError

BINS, COLUMNS = 200, 400  # The Hilbert spectrum has cells of a pixel or two in its figure.
Band = tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Hilbert:
    """Instantaneous frequency `hz` and `amplitude`, each modes × samples, at the signal's `rate`.

    Where a mode's amplitude is near zero its frequency means little, and may be negative.
    """

    hz: np.ndarray
    amplitude: np.ndarray
    rate: float

    def __repr__(self) -> str:
        return f"<Hilbert: {len(self.hz)} modes, {self.hz.shape[1]} samples at {self.rate:g} Hz>"

    def spectrum(
        self, *, bins: int = BINS, band_hz: Band = None, columns: int = COLUMNS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the Hilbert spectrum: seconds, Hz, and amplitudes as frequencies × times.

        `band_hz`, by default from 0 to half the rate, is cut into equal `bins`, and the time into
        at most `columns`. A cell holds the summed amplitude of the modes whose frequency is in its
        bin, averaged over its time. The seconds and Hz are those of the cells' centres.
        """
        check_whole("bins", bins, 2)
        check_whole("columns", columns, 1)
        band = (0, self.rate / 2) if band_hz is None else band_hz
        if np.shape(band) != (2,) or not 0 <= band[0] < band[1] < math.inf:
            raise WorkbenchError(
                f"band_hz is {band_hz!r}; give the lowest and highest frequency, such as (0, 500)."
            )
        samples, low, bin_hz = self.hz.shape[1], band[0], (band[1] - band[0]) / bins
        columns = min(columns, samples)
        column = np.arange(samples) * columns // samples
        cells = np.zeros(bins * columns)
        for hz, amplitude in zip(self.hz, self.amplitude, strict=True):
            row = np.floor((hz - low) / bin_hz)
            inside = (row >= 0) & (row < bins)
            cell = row[inside].astype(int) * columns + column[inside]
            cells += np.bincount(cell, amplitude[inside], len(cells))
        seconds = (np.arange(columns) + 0.5) * samples / columns / self.rate
        centres = low + (np.arange(bins) + 0.5) * bin_hz
        return seconds, centres, cells.reshape(bins, columns) / np.bincount(column)

    def marginal(self, *, bins: int = BINS, band_hz: Band = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the marginal spectrum: Hz, and the Hilbert spectrum's mean over all the time.

        It is in the signal's unit, so a steady tone inside one bin reads its peak amplitude.
        """
        _, hz, amplitude = self.spectrum(bins=bins, band_hz=band_hz, columns=1)
        return hz, amplitude[:, 0]

    def plot(self, *, bins: int = BINS, band_hz: Band = None, title: str = "") -> Any:
        """Draw the Hilbert spectrum and the marginal spectrum, with `bins` across `band_hz`."""
        from workbench.plots.modes import hilbert_spectrum

        return hilbert_spectrum(self, bins=bins, band_hz=band_hz, title=title)


def hilbert(imfs: np.ndarray, rate: float) -> Hilbert:
    """Transform one mode at a time, so that a long signal needs little more than the result."""
    from scipy import signal

    hz, amplitude = np.empty(imfs.shape), np.empty(imfs.shape)
    for number, mode in enumerate(imfs):
        analytic = signal.hilbert(mode)
        amplitude[number] = np.abs(analytic)
        hz[number] = np.gradient(np.unwrap(np.angle(analytic))) * (rate / (2 * np.pi))
    return Hilbert(hz, amplitude, rate)
