"""The signal tools, beside SciPy's and beside the rota-order package's order tracking."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rota.angle import angular_resample
from scipy import signal

import workbench as wb
from benchmarks.timing import Row, compare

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


def run(scratch: Path) -> Iterator[Row]:
    for samples in (100_000, 5_000_000):
        yield from tools(samples)
