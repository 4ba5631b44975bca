"""Sifting by either engine, and averaging the modes of many noisy trials."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from threading import Lock, get_ident

import numpy as np

from workbench.decompose._checks import check_whole
from workbench.errors import WorkbenchError, check_choice
from workbench.support.running import cores, in_parallel, progress

# Sifting has converged when extrema and zero crossings differ by at most one for this many sifts
# in a row: the S-number rule, which is PyEMD's FIXE_H.
STEADY_SIFTS = 4
MOST_SIFTS = 1000
# A remainder whose range is under this many standard deviations of the signal holds no more
# modes. It is PyEMD's range_thr.
LEAST_RANGE = 1e-3

# sift(rests, modes, single) moves the fastest mode of each row of `rests` into that row of `modes`,
# or zeroes the row of `modes` if there is none. It returns whether any row had one. With `single`
# it may sift in single precision.
Sift = Callable[[np.ndarray, np.ndarray, bool], bool]

# Single precision is safe while the added noise bends the signal at its extrema far more than
# rounding does. Slower modes are too flat there, and would gain false extrema.
LEAST_BEND = 2.0**-17  # This share of the signal's peak is 128 times single precision's rounding.
# Curvature falls by this many octaves a mode, as white noise's modes halve in frequency and power.
BEND_FALLS = 2.5
NOISE_PEAK = 5  # One Gaussian sample in two million passes this many standard deviations.

# A standard deviation is this many integer steps, which leaves room for modes of 500,000
# deviations.
STEPS = 2.0**44
# CEEMDAN sifts its own total again, where coarser steps would make false extrema in slow modes.
# A noisy trial's peak is this many steps, which leaves room for local means of 8,000 peaks.
FINE_STEPS = 2.0**50
# Samples in a batch: enough that threads seldom wait for the interpreter, few enough for the cache.
BATCH_SAMPLES = 2**16
THREAD_SAMPLES = 2**12  # Less work than this does not pay for starting a thread.
# Starting a random stream holds up other threads, so short trials take successive parts of one.
STREAM_SAMPLES = 2**13
# A thread needs about 100 bytes a sample, so by default long signals get fewer, but at least 2.
SAMPLES_AT_ONCE = 4_000_000
# The noise's own modes do not depend on the signal, so J-EEMD keeps those of recent small batches.
KEPT_BATCHES = 32
KEPT_SAMPLES = 2**18  # A batch's noise and modes are kept up to this size together, 2 MB.
# Between modes CEEMDAN holds what is left of each trial's noise. Past this many samples, 1 GB, it
# draws and sifts the other trials' noise again for each mode.
HELD_SAMPLES = 2**27


@dataclass(frozen=True)
class Sifting:
    """How a mode is sifted: `sifts` times, or until it converges if that is None."""

    engine: str
    sifts: int | None
    ends: str

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ["native", "pyemd"])
        check_choice("rule for the ends", self.ends, ["mirror", "linear"])
        if self.engine == "pyemd" and self.ends != "mirror":
            raise WorkbenchError(
                'PyEMD only mirrors the ends; use engine="native" for linear ends.'
            )
        if self.sifts is not None:
            check_whole("sifts", self.sifts, 1)
            if self.sifts > MOST_SIFTS:
                raise WorkbenchError(f"sifts is {self.sifts}; give {MOST_SIFTS} or fewer.")

    def start(self, samples: int) -> Sift:
        """Return a function that sifts rows of this length, for use by one thread."""
        most, steady = (int(self.sifts), 0) if self.sifts else (MOST_SIFTS, STEADY_SIFTS)
        if self.engine == "pyemd":
            return _pyemd(most, steady)
        return _native(samples, most, steady, self.ends == "mirror")


def _native(samples: int, most: int, steady: int, mirrored: bool) -> Sift:
    from workbench.decompose._kernels import sift_rows, workspace

    @cache
    def others(single: bool) -> tuple[object, ...]:
        scratch = workspace(samples, np.float32 if single else np.float64)
        return most, steady, LEAST_RANGE, mirrored, *scratch

    return lambda rests, modes, single: sift_rows(rests, modes, *others(single))


def _pyemd(most: int, steady: int) -> Sift:
    from PyEMD import EMD

    peer = EMD(FIXE=0 if steady else most, FIXE_H=steady, MAX_ITERATION=most + 1)

    def sift(rests: np.ndarray, modes: np.ndarray, _single: bool) -> bool:
        modes[:] = 0
        for rest, mode in zip(rests, modes, strict=True):
            if np.ptp(rest) >= LEAST_RANGE:
                peer.emd(rest, max_imf=1)
                mode[:] = peer.imfs.sum(axis=0)  # of one mode or none
        rests -= modes
        return bool(modes.any())

    return sift


def single_modes(level: float, signal_peak: float) -> int:
    """Return how many modes single precision can sift, given the added noise's deviation."""
    least = LEAST_BEND * (signal_peak + NOISE_PEAK * level)
    return 1 + int(math.log2(level / least) / BEND_FALLS) if level > least else 0


# The noise-assisted ensembles, for either engine.
#
# Threads take batches of trials, and add each result to one shared total as soon as it is sifted,
# so memory does not grow with the number of trials. The total is kept in integers, whose sum does
# not depend on the order of adding: that is why any number of threads gives the same bits.

# job(batch, sift) yields the batch's trials × samples for each row of the total in turn. An array
# is valid until the next.
Job = Callable[[range, Sift], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Ensemble:
    """All that fixes each trial's noise and that noise's modes."""

    sifting: Sifting
    samples: int
    most_modes: int
    seed: int
    paired: bool

    def noise(self, batch: range) -> np.ndarray:
        """Return a row of unit white noise for each trial, the same in whatever batch it is."""
        from workbench.decompose._kernels import draw_normal

        trials = np.array(batch)
        share = max(STREAM_SAMPLES // self.samples, 1)
        streams, parts = np.divmod(trials // 2 if self.paired else trials, share)
        drawn = np.empty((streams[-1] - streams[0] + 1, share, self.samples))
        for stream, block in enumerate(drawn, streams[0]):
            draw_normal(np.random.default_rng([stream, self.seed]), block.ravel())
        if not self.paired:
            return drawn.reshape(-1, self.samples)[parts[0] :][: len(batch)]
        rows = drawn[streams - streams[0], parts]
        rows[trials % 2 == 1] *= -1
        return rows

    def noise_then_modes(self, batch: range, sift: Sift) -> Iterator[np.ndarray]:
        """Yield the trials' noise, then each of its modes. An array is valid until the next."""
        rests = self.noise(batch)
        yield rests
        modes = np.empty_like(rests)
        for number in range(self.most_modes):
            sift(rests, modes, number < single_modes(1, 0))
            yield modes


@lru_cache(KEPT_BATCHES)
def kept_noise(ensemble: Ensemble, batch: range) -> list[np.ndarray]:
    """Return all that `noise_then_modes` yields, from memory if it was asked for lately."""
    sift = ensemble.sifting.start(ensemble.samples)
    return [rows.copy() for rows in ensemble.noise_then_modes(batch, sift)]


@dataclass(frozen=True)
class Trials:
    """`count` trials of an ensemble, which add noise of `level` to a standardized signal."""

    ensemble: Ensemble
    count: int
    level: float
    workers: int | None

    def eemd(self, signal: np.ndarray, *, separate: bool = False) -> np.ndarray:
        """Return the mean modes, counting a trial's missing ones as 0. `separate` adds JADE."""
        singles = single_modes(self.level, np.abs(signal).max())
        job = partial(self._noisy_modes, signal, singles, separate and self.level > 0)
        with progress("J-EEMD" if separate else "EEMD", "trial", self.count) as advance:
            modes = self._mean(job, self.ensemble.most_modes, STEPS, advance)
        while len(modes) and not modes[-1].any():
            modes = modes[:-1]
        return modes

    def ceemdan(self, signal: np.ndarray) -> np.ndarray:
        """Return the modes, each what is left of the signal less its trials' mean local mean."""
        most, samples = self.ensemble.most_modes, self.ensemble.samples
        sift = self.ensemble.sifting.start(samples)
        held: dict[range, np.ndarray] = {}
        modes, rest = np.empty((most, samples)), signal
        with progress("CEEMDAN", "trial", most * self.count) as advance:
            for number in range(most):
                # With noise added, even a lone spike has a first mode.
                first = number == 0 and self.level > 0
                if not first and not sift(rest[None].copy(), modes[number, None], False):
                    return modes[:number]
                level, peak = self.level * rest.std(), np.abs(rest).max()
                single = number < single_modes(level, peak)
                job = partial(self._local_means, rest, number, level, single, held)
                (mean,) = self._mean(job, 1, FINE_STEPS / (peak + NOISE_PEAK * level), advance)
                modes[number], rest = rest - mean, mean
        return modes

    def _noisy_modes(
        self, signal: np.ndarray, singles: int, separate: bool, batch: range, sift: Sift
    ) -> Iterator[np.ndarray]:
        """The job of EEMD and J-EEMD: each mode of the signal with the batch's noise added."""
        from workbench.decompose._kernels import remove_noise

        ensemble = self.ensemble
        if separate and len(batch) * len(signal) * (ensemble.most_modes + 1) <= KEPT_SAMPLES:
            noise = iter(kept_noise(ensemble, batch))
        else:
            noise = ensemble.noise_then_modes(batch, sift)
        white = next(noise)
        rests = np.multiply(white, self.level, out=None if separate else white)
        rests += signal
        modes = np.empty_like(rests)
        for number in range(ensemble.most_modes):
            if not sift(rests, modes, number < singles):
                return
            if separate:
                remove_noise(modes, next(noise))
            yield modes

    def _local_means(
        self,
        rest: np.ndarray,
        number: int,
        level: float,
        single: bool,
        held: dict[range, np.ndarray],
        batch: range,
        sift: Sift,
    ) -> Iterator[np.ndarray]:
        """CEEMDAN's job: add the noise's mode `number` to `rest`, and take out the fastest mode."""
        noise, first = (held[batch], number) if batch in held else (self.ensemble.noise(batch), 0)
        noisy, fastest = np.empty((2, *noise.shape))
        for taken in range(first, number + 1):
            sift(noise, noisy, taken < single_modes(1, 0))
        if batch.stop * len(rest) <= HELD_SAMPLES:
            held[batch] = noise
        if number == 0:
            deviations = noisy.std(axis=1, keepdims=True)
            noisy /= np.where(deviations > 0, deviations, 1)
        noisy *= level
        noisy += rest
        sift(noisy, fastest, single)
        yield noisy

    def _mean(
        self, job: Job, rows: int, steps: float, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Return the mean over all trials of each of a job's `rows`, to one part in `steps`."""
        from workbench.decompose._kernels import add_rows

        threads, size = self._share()
        total = np.zeros((rows, self.ensemble.samples), np.int64)
        lock = Lock()
        sift_for = cache(lambda thread: self.ensemble.sifting.start(self.ensemble.samples))

        def add(start: int) -> int:
            batch = range(start, min(start + size, self.count))
            for number, results in enumerate(job(batch, sift_for(get_ident()))):
                with lock:
                    add_rows(total[number], results, steps / self.count)
            return len(batch)

        for done in in_parallel(add, range(0, self.count, size), threads):
            advance(done)
        return total / steps

    def _share(self) -> tuple[int, int]:
        """Return the number of threads, and a batch size that loads them evenly."""
        trials, samples = self.count, self.ensemble.samples
        threads = self.workers or min(cores(), max(SAMPLES_AT_ONCE // samples, 2))
        threads = min(int(threads), trials, max(trials * samples // THREAD_SAMPLES, 1))
        rounds = math.ceil(trials / threads / max(BATCH_SAMPLES // samples, 1))
        return threads, math.ceil(trials / threads / rounds)
