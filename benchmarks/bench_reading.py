"""Reading files, and looking at them."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import holoviews as hv
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.signal import welch

import workbench as wb
from benchmarks.timing import Row, compare
from workbench.signals.quality import flaws

RATE = 10_000
BLOCK = 1_000_000  # rows, about 36 MB
PANDAS = "pandas.read_csv"


def run(scratch: Path) -> Iterator[Row]:
    """Time CSV files from 1 GB down to 1,000 rows, a long manifest, and a look at a recording.

    The largest file comes first, so all are read with the compiled parser loaded.
    """
    for rows, size, copies in (
        (28 * BLOCK, "1 GB CSV, 672 MB of samples", 1),
        (BLOCK, "35 MB CSV", 1),
        (30_000, "100 CSV files of 1 MB", 100),
        (1000, "1,000 CSV files of 1,000 rows", 1000),
    ):
        yield _reading(_write(scratch / f"{rows}.csv", rows), size, copies)
    packed = scratch / "packed.csv.gz"
    packed.write_bytes(gzip.compress((scratch / f"{BLOCK}.csv").read_bytes(), 1))
    yield _reading(packed, "35 MB CSV, gzipped", 1)

    times = pd.date_range("2024-01-01", periods=10_000, freq="h")
    listing = {"file": [f"{at}.csv" for at in range(len(times))], "time": times, "rate": RATE}
    pd.DataFrame(listing).to_csv(scratch / "manifest.csv", index=False)
    yield compare("Open a manifest", "Python", "10,000 rows", lambda: wb.Dataset.open(scratch))

    x = np.random.default_rng(0).normal(size=10_000_000)
    recording, size = wb.Recording(x, RATE, ("Ia",)), "10 million samples"
    yield compare("Find flaws", "Python", size, lambda: flaws(recording))
    yield compare(
        "Spectrum",
        "Python",
        size,
        lambda: wb.spectrum(recording, resolution_hz=0.1),
        ("scipy.signal.welch", lambda: welch(x, RATE, nperseg=10 * RATE)),
    )
    yield compare("Draw a waveform", "Python", size, lambda: hv.render(recording.plot()))
    yield compare("Draw a spectrogram", "Python", size, lambda: hv.render(recording.spectrogram()))


def _reading(path: Path, size: str, copies: int) -> Row:
    return compare(
        "Read",
        "Python",
        size,
        lambda: [len(wb.read(path)) for _ in range(copies)],
        (PANDAS, lambda: [len(pd.read_csv(path)) for _ in range(copies)]),
    )


def _write(path: Path, rows: int) -> Path:
    """Write time and three currents with six decimals."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(b"time [s],Ia [A],Ib [A],Ic [A]\n")
        for first in range(0, rows, BLOCK):
            index = np.arange(first, min(first + BLOCK, rows))
            columns = [index / RATE, *random.normal(0, 5, (3, len(index))).round(6)]
            table = pa.table(columns, names=list("tabc"))
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))
    return path
