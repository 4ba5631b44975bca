"""EMD, EEMD, J-EEMD and CEEMDAN: the checked functions that users call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from workbench.decompose._checks import Signal, as_signal, check_whole, standardized
from workbench.decompose._ensemble import Ensemble, Sifting, Trials
from workbench.decompose._hilbert import Hilbert, hilbert
from workbench.errors import WorkbenchError, check_rate
from workbench.support.running import progress

# Each mode is about twice as slow as the last, so no signal is long enough for more.
MOST_MODES = 64
# Noise of more standard deviations than this was meant as a percentage or an amplitude.
MOST_NOISE = 10


@dataclass(frozen=True, eq=False, repr=False)
class Modes:
    """`imfs` (modes × samples, fastest first) and the `residue` that completes their sum."""

    imfs: np.ndarray
    residue: np.ndarray

    def __repr__(self) -> str:
        return f"<Modes: {len(self.imfs)} modes and a residue, {len(self.residue)} samples>"

    @property
    def signal(self) -> np.ndarray:
        """The signal that was decomposed."""
        return self.imfs.sum(axis=0) + self.residue

    def energy_ratios(self) -> np.ndarray:
        """Return each mode's energy over the signal's.

        The paper's Eq. 5 sums squared spectral amplitudes, which by Parseval's theorem is the sum
        of squared samples. The signal's mean is left out, so a sensor's offset changes nothing.
        """
        return np.einsum("ij,ij->i", self.imfs, self.imfs) / (self.signal.var() * len(self.residue))

    def spectra(self, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Return frequencies in Hz and peak amplitudes (modes × frequencies), with no window."""
        check_rate(rate)
        samples = len(self.residue)
        amplitudes = np.abs(np.fft.rfft(self.imfs)) / samples
        amplitudes[:, 1 : (samples + 1) // 2] *= 2  # the lines that have a negative twin
        return np.fft.rfftfreq(samples, 1 / rate), amplitudes

    def gravity_frequencies(self, rate: float) -> np.ndarray:
        """Return each mode's Σ f p / Σ p in Hz, for amplitude p at frequency f (Eq. 6)."""
        hz, amplitudes = self.spectra(rate)
        return np.einsum("ij,j->i", amplitudes, hz) / amplitudes.sum(axis=1)

    def hilbert(self, rate: float) -> Hilbert:
        """Return each mode's instantaneous frequency and amplitude, at `rate` samples a second.

        A mode plus j times its Hilbert transform is a(t) exp(j φ(t)). The amplitude is a, in the
        signal's unit, and the frequency is (dφ/dt) / 2π in Hz, by central differences.
        """
        check_rate(rate)
        return hilbert(self.imfs, float(rate))


def emd(
    x: Signal,
    sifts: int | None = 10,
    max_imfs: int | None = None,
    engine: str = "native",
    *,
    ends: str = "mirror",
) -> Modes:
    """Split one channel into intrinsic mode functions, fastest first.

    A sift subtracts the mean of the cubic splines through the maxima and through the minima.
    Each mode takes `sifts` of them, or with None as many as it needs to converge. Modes are taken
    until there are `max_imfs`, or what is left no longer oscillates. `engine` is "native" or
    "pyemd", which give the same modes. `ends` is "mirror", PyEMD's way to carry the splines to the
    first and last samples, or "linear", that of Wu and Huang's EEMD program.
    """
    signal = as_signal(x)
    # With linear ends even a trend can be sifted, so the modes would never run out.
    limit = _mode_limit(max_imfs, _usual_modes(signal) if ends == "linear" else MOST_MODES)
    sift = Sifting(engine, sifts, ends).start(len(signal))
    rest, deviation = standardized(signal)
    imfs = np.empty((min(limit, _usual_modes(signal) + 3), len(signal)))
    found = 0
    with progress("EMD", "mode", total=None) as advance:
        while found < limit:
            if found == len(imfs):
                imfs = np.concatenate([imfs, np.empty_like(imfs)])
            if not sift(rest[None], imfs[found, None], False):
                break
            found += 1
            advance(1)
    return _in_units(imfs[:found], signal, deviation)


def eemd(
    x: Signal,
    trials: int = 100,
    noise: float = 0.2,
    seed: int = 0,
    workers: int | None = None,
    *,
    paired: bool = False,
    sifts: int | None = 10,
    max_imfs: int | None = None,
    engine: str = "native",
    ends: str = "mirror",
) -> Modes:
    """Average the modes of `trials` copies of one channel, each with its own white noise added.

    `noise` is in standard deviations of `x`. With `paired`, every second trial subtracts the
    noise of the one before, so the noise cancels in the modes' sum. `workers` is the number of
    threads (by default one a core), and never changes the result. There are at most `max_imfs`
    modes, by default ⌊log₂ samples⌋ - 1. `sifts`, `engine` and `ends` are as for `emd`.
    """
    sifting = Sifting(engine, sifts, ends)
    return _run(Trials.eemd, x, trials, noise, seed, workers, paired, sifting, max_imfs)


def jeemd(
    x: Signal,
    trials: int = 10,
    noise: float = 0.4,
    seed: int = 0,
    workers: int | None = None,
    *,
    paired: bool = False,
    sifts: int | None = 10,
    max_imfs: int | None = None,
    engine: str = "native",
    ends: str = "mirror",
) -> Modes:
    """Run `eemd` with JADE taking the added noise out of every trial (Chen, Fu and Li, 2013).

    Each trial also decomposes its noise alone. JADE separates each noisy mode and the noise's mode
    of the same number into two sources. The one less correlated with the noise is kept, and scaled
    to the noisy mode by least squares. The options are those of `eemd`.
    """
    sifting = Sifting(engine, sifts, ends)
    method = partial(Trials.eemd, separate=True)
    return _run(method, x, trials, noise, seed, workers, paired, sifting, max_imfs)


def ceemdan(
    x: Signal,
    trials: int = 100,
    noise: float = 0.2,
    seed: int = 0,
    workers: int | None = None,
    *,
    paired: bool = False,
    sifts: int | None = 10,
    max_imfs: int | None = None,
    engine: str = "native",
    ends: str = "mirror",
) -> Modes:
    """Run complete ensemble EMD with adaptive noise, as Colominas and others (2014) improved it.

    The trials are averaged after every mode, so no noise is left in the modes' sum. Let E_k(w) be
    mode k of a trial's white noise, and M(y) the local mean of y: y less its fastest mode. From
    r_0 = x,

        r_k = mean over trials of M(r_(k-1) + noise · std(r_(k-1)) · E_k(w))

    and mode k is r_(k-1) - r_k. E_1 alone is first scaled to a standard deviation of 1. Modes are
    taken until r no longer oscillates, or there are `max_imfs`. The options are those of `eemd`.
    """
    sifting = Sifting(engine, sifts, ends)
    return _run(Trials.ceemdan, x, trials, noise, seed, workers, paired, sifting, max_imfs)


def _run(
    method: Callable[[Trials, np.ndarray], np.ndarray],
    x: Signal,
    trials: int,
    noise: float,
    seed: int,
    workers: int | None,
    paired: bool,
    sifting: Sifting,
    max_imfs: int | None,
) -> Modes:
    signal = as_signal(x)
    check_whole("trials", trials, 1)
    check_whole("seed", seed, 0)
    if workers is not None:
        check_whole("workers", workers, 1)
    if not isinstance(noise, Real) or not 0 <= float(noise) <= MOST_NOISE:
        raise WorkbenchError(
            f"noise is {noise!r}; give it in standard deviations of the signal, "
            f"from 0 to {MOST_NOISE}, such as 0.2."
        )
    if paired and trials % 2:
        raise WorkbenchError(f"trials is {trials}; give an even number to run them in pairs.")
    limit = _mode_limit(max_imfs, _usual_modes(signal))
    scaled, deviation = standardized(signal)
    level = float(noise) if deviation else 0.0
    ensemble = Ensemble(sifting, len(signal), limit, int(seed), bool(paired))
    imfs = method(Trials(ensemble, int(trials), level, workers), scaled)
    return _in_units(imfs, signal, deviation)


def _usual_modes(signal: np.ndarray) -> int:
    """Return ⌊log₂ samples⌋ - 1, and at least 1."""
    return max(len(signal).bit_length() - 2, 1)


def _mode_limit(max_imfs: int | None, default: int) -> int:
    if max_imfs is None:
        return default
    check_whole("max_imfs", max_imfs, 1)
    return min(int(max_imfs), MOST_MODES)


def _in_units(imfs: np.ndarray, signal: np.ndarray, deviation: float) -> Modes:
    imfs *= deviation
    return Modes(imfs, signal - imfs.sum(axis=0))
