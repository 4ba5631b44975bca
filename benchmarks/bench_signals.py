"""The signal tools, beside SciPy's and beside the rota-order package's order tracking."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from rota.angle import angular_resample
from scipy import signal

import workbench as wb
from benchmarks.timing import Row, compare
from workbench.decompose import vmd
from workbench.simulate.bearing import simulate

RATE = 25_600


def tools(samples: int) -> Iterator[Row]:
    x = np.random.default_rng(0).normal(size=samples)
    recording = wb.Recording(x, RATE, ["vibration"], ["g"])

    def band(*edges: float) -> np.ndarray:
        return signal.sosfiltfilt(signal.butter(4, edges, "bandpass", fs=RATE, output="sos"), x)

    def peaks() -> None:
        power = signal.welch(x, RATE, nperseg=min(samples, 2**20))[1]
        signal.find_peaks(power, height=30 * np.median(power))

    jobs = {
        "filter": (lambda: recording.filter(10, 1000), "sosfiltfilt", lambda: band(10, 1000)),
        "envelope": (
            lambda: recording.envelope((2000, 5000)),
            "sosfiltfilt and hilbert",
            lambda: np.abs(signal.hilbert(band(2000, 5000))),
        ),
        "resample": (
            lambda: recording.resample(12_000),
            "resample_poly",
            lambda: signal.resample_poly(x, 15, 32),
        ),
        "to": (
            lambda: recording.to("mm/s"),
            "sosfiltfilt and cumsum",
            lambda: band(2, 0.49 * RATE).cumsum(),
        ),
        "peaks": (lambda: wb.spectrum(recording).peaks(), "welch and find_peaks", peaks),
    }
    for name, last in (("order_track, steady", 1510), ("order_track, run-up", 4500)):
        rpm = np.linspace(1500, last, samples)
        jobs[name] = (
            lambda rpm=rpm: wb.order_track(recording, rpm),
            "rota-order",
            lambda rpm=rpm: angular_resample(x, RATE, rpm),
        )
    for name, (ours, peer, theirs) in jobs.items():
        size = f"{samples:,} samples"
        yield compare(name, "Python", size, ours, (peer, theirs), repeats=2 + 10**6 // samples)


def tools_of_papers() -> Iterator[Row]:
    """openconmo pins an old pyarrow, so it is timed only where it was installed by hand."""
    from fast_vmdpy import VMD

    for samples in (121_000, 1_210_000):
        pitted, peer = simulate(seconds=samples / 12_000), None
        with suppress(ImportError):
            from openconmo.kurtogram import fast_kurtogram

            peer = "openconmo", partial(fast_kurtogram, pitted.samples[0].copy(), 12_000)
        yield compare(
            "kurtogram", "Python", f"{samples:,} samples", partial(wb.kurtogram, pitted), peer
        )
    for samples in (2048, 16_384, 65_536):
        x = simulate(seconds=samples / 12_000).samples[0]
        peer = "fast-vmdpy", partial(VMD, x, 2000, 0, 5, False, 1, 1e-7)
        yield compare("vmd, 5 modes", "Python", f"{samples:,} samples", partial(vmd, x), peer)


def run(scratch: Path) -> Iterator[Row]:
    yield from tools_of_papers()
    for samples in (100_000, 5_000_000):
        yield from tools(samples)
