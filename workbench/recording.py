"""Samples that carry their rate, channel names and units."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from workbench.errors import WorkbenchError, check_choice, check_rate
from workbench.signals import filters, spectra

__all__ = ["Gap", "Recording"]

GIVEN = "the user"  # The `rate_from` of a rate that was typed in.
WAVEFORM_HZ = 50  # A recording at a lower rate than this is a log of slow readings.
DAY = 86_400  # seconds


class Gap(NamedTuple):
    """A break in time: `seconds` are missing just before the sample at `index`."""

    index: int  # type: ignore[assignment]
    seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Read-only samples, channels × time, at one rate in Hz.

    `rate` is None when the source states none; whatever needs one calls `require_rate`.
    `roles` holds the channels that the user named for a role, such as `{"current": ("CH2",)}`.
    `left_out` names whatever else the file holds, such as other sheets or channels of text. `notes`
    are sentences on how it was read, which every verdict on it repeats. `rate_from` says where
    the rate came from, or why there is none. An `angular` recording's time counts a shaft's turns.
    `speed` is in rpm, where the file states one number for it. `facts` are its manifest's.
    """

    samples: np.ndarray
    rate: float | None
    channels: tuple[str, ...]
    units: tuple[str, ...] = ()
    start: datetime | None = None
    gaps: tuple[Gap, ...] = ()
    origin: str = "the recording"
    format: str = ""
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    rate_from: str = ""
    angular: bool = False
    speed: float | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        samples = np.atleast_2d(np.asarray(self.samples, dtype=float)).view()
        samples.flags.writeable = False
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "units", tuple(self.units) or ("",) * len(self.channels))
        if samples.ndim != 2 or not len(samples) == len(self.channels) == len(self.units):
            raise WorkbenchError(
                f"{self.origin} has samples of shape {samples.shape}, {len(self.channels)} names "
                f"and {len(self.units)} units; give one row, name and unit for each channel."
            )
        if self.rate is not None:
            check_rate(self.rate)

    def __len__(self) -> int:
        return self.samples.shape[1]

    def __getitem__(self, names: str | Sequence[str]) -> "Recording":
        """Return the named channel or channels as a recording."""
        wanted = (names,) if isinstance(names, str) else tuple(names)
        for name in wanted:
            check_choice(f"channel in {self.origin} named", name, self.channels)
        if wanted == self.channels:  # with no copy of the samples
            return replace(self, roles={})
        rows = [self.channels.index(name) for name in wanted]
        samples = self.samples[rows[0]] if len(rows) == 1 else self.samples[rows]
        units = tuple(self.units[row] for row in rows)
        return replace(self, samples=samples, channels=wanted, units=units, roles={})

    def __repr__(self) -> str:
        rate = f"{self.rate:g} Hz" if self.rate else "no rate"
        return f"<Recording {self.origin!r}: {len(self)} samples, {rate}, {self.channels}>"

    def require_rate(self) -> float:
        """Return the rate in Hz, or raise where the source states none."""
        if self.rate is None:
            why = f" ({self.rate_from})" if self.rate_from else ""
            raise WorkbenchError(
                f"{self.origin} has no time axis and states no sample rate{why}; "
                "give it in Hz with --rate, rate=, or the `rate` column of a folder's manifest."
            )
        return self.rate

    @property
    def duration(self) -> float:
        """Seconds covered, gaps included."""
        return len(self) / self.require_rate() + sum(gap.seconds for gap in self.gaps)

    def time_at(self, index: np.ndarray | int) -> np.ndarray:
        """Return the seconds from the first sample to the samples at `index`, gaps included."""
        missing = np.cumsum([0.0, *(gap.seconds for gap in self.gaps)])
        passed = np.searchsorted([gap.index for gap in self.gaps], index, side="right")
        return np.asarray(index) / self.require_rate() + missing[passed]

    def index_at(self, seconds: float) -> int:
        """Return the index of the first sample at or after this many seconds from the start."""
        return bisect_left(range(len(self)), seconds, key=lambda at: float(self.time_at(at)))

    def rows(self, first: int, stop: int) -> "Recording":
        """Return the samples from index `first` up to `stop`."""
        start = self.start
        if start and self.rate:
            start += timedelta(seconds=float(self.time_at(first)))
        gaps = tuple(Gap(at - first, lost) for at, lost in self.gaps if first < at < stop)
        return replace(self, samples=self.samples[:, first:stop], start=start, gaps=gaps)

    def between(self, start: float = 0.0, stop: float = math.inf) -> "Recording":
        """Return the part from `start` up to `stop`, in seconds from the first sample."""
        first, last = self.index_at(start), self.index_at(stop)
        if first >= last:
            raise WorkbenchError(
                f"{self.origin} has no samples from {start:g} to {stop:g} s; "
                f"choose a range within its {self.duration:g} s."
            )
        return self.rows(first, last)

    def segments(self) -> list["Recording"]:
        """Return the unbroken stretches between gaps. No spectrum may span two of them."""
        edges = [0, *(gap.index for gap in self.gaps), len(self)]
        return [self.rows(first, stop) for first, stop in pairwise(edges)]

    def stretches(self) -> list[tuple[int, int]]:
        """Return the index ranges that hold neither a gap nor a missing sample."""
        edges = sorted({0, *self._holes, *(gap.index for gap in self.gaps), len(self)})
        return [ends for ends in pairwise(edges) if np.isfinite(self.samples[:, ends[0]]).all()]

    @cached_property
    def _holes(self) -> list[int]:
        """The indices at which samples begin or cease to be missing."""
        finite = np.isfinite(self.samples)
        return [] if finite.all() else (np.flatnonzero(np.diff(finite.all(axis=0))) + 1).tolist()

    def joined(self, parts: Sequence[np.ndarray], begins: np.ndarray, rate: float) -> "Recording":
        """Return these channels with other samples, in parts that begin at these seconds."""
        counts = np.array([part.shape[1] for part in parts])
        missing = np.maximum(np.diff(begins) - counts[:-1] / rate, 0)
        gaps = tuple(map(Gap, np.cumsum(counts).tolist(), missing.tolist()))
        return replace(self, samples=np.hstack(parts), rate=float(rate), gaps=gaps)

    filter = filters.filtered
    resample = filters.resample
    to = filters.convert
    envelope = filters.envelope

    def plot(self, **options: Any) -> Any:
        """Draw the waveforms. `options` are HoloViews', such as `height` or `title`."""
        from workbench.plots import signals

        return signals.plot_signals(self, **options)

    def spectrum(self, *, resolution_hz: float | None = None, **options: Any) -> Any:
        """Draw the spectrum, with `Spectrum.plot`'s options. `wb.spectrum` gives its numbers."""
        return spectra.spectrum(self, resolution_hz=resolution_hz).plot(**options)

    def spectrogram(
        self,
        *,
        resolution_hz: float | None = None,
        band_hz: tuple[float, float] | None = None,
        window: Any = "hann",
        **options: Any,
    ) -> Any:
        """Draw how the spectrum changes over time. `wb.spectrogram` gives its numbers."""
        settings = {"resolution_hz": resolution_hz, "band_hz": band_hz, "window": window}
        return spectra.spectrogram(self, **settings).plot(**options)

    def _repr_html_(self) -> str:
        from workbench.pages import render
        from workbench.signals.quality import summarize

        return render("recording", recording=self, summary=summarize(self))
