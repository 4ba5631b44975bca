"""Watching a source between takes and during them."""

import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from workbench.capture._source import Block, Channel, Source, check_distinct
from workbench.capture._take import Take
from workbench.capture.folder import record_listed
from workbench.recording import Gap, Recording

__all__ = ["Monitor"]

RECENT_SECONDS = 2.0
# At least this many sample periods are shown, so that a slowly polled drive draws a line.
FEWEST_RECENT = 60


class Monitor:
    """Keeps a source's latest samples, and owns the source until `close`.

    `failure` is whatever ended the watching, such as a pulled cable.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.failure: Exception | None = None
        self.progress = 0.0  # the share of the current take that is recorded
        self._blocks: deque[Block] = deque()
        self._leaving = threading.Event()
        self._in_use, self._closed = threading.Lock(), False
        self._describing, self._recording = threading.Lock(), False
        self._start_watching()

    def describe(self, channels: tuple[Channel, ...]) -> None:
        """Rename and rescale the channels, unless a take is being written under the old ones."""
        check_distinct(channels)
        with self._describing:
            if not self._recording:
                self.source.channels = channels

    def recent(self) -> Recording | None:
        """Return the last moments in their channels' units, or None before any have come."""
        blocks, source = self._blocks.copy(), self.source
        if not blocks:
            return None
        ends = accumulate(block.samples.shape[1] for block in blocks)
        gaps = tuple(
            Gap(end, (after.first - before.stop) / source.rate)
            for end, (before, after) in zip(ends, pairwise(blocks), strict=False)
            if after.first > before.stop
        )
        samples = source.scaled(np.hstack([block.samples for block in blocks]))
        names, units = zip(*((c.name, c.unit) for c in source.channels), strict=True)
        return Recording(samples, source.rate, names, units, gaps=gaps, origin=source.device)

    def record(
        self, path: Path, facts: Mapping[str, Any], seconds: float, stop: threading.Event
    ) -> Take:
        """Record and list a take, in the caller's thread until the time is up or `stop` is set."""

        def watch(take: Take, block: Block) -> bool:
            self.progress = take.seconds / seconds
            self._keep(block)
            return stop.is_set() or self._closed

        with self._in_use:
            if self._closed:
                return Take(path)
            with self._describing:
                self._recording = True
            self._stop_watching()
            try:
                return record_listed(self.source, path, facts, seconds=seconds, watch=watch)
            finally:
                self.progress, self._recording = 0.0, False
                if not self._closed:
                    self._start_watching()

    def close(self) -> None:
        """End any take, and release the device before returning."""
        self._closed = True
        with self._in_use:
            self._stop_watching()
            self.source.close()

    def _start_watching(self) -> None:
        self._leaving.clear()
        self._watching = threading.Thread(target=self._watch, daemon=True)
        self._watching.start()

    def _stop_watching(self) -> None:
        self._leaving.set()
        self._watching.join()

    def _watch(self) -> None:
        try:
            with closing(self.source.stream(RECENT_SECONDS)) as blocks:
                for block in blocks:
                    self._keep(block)
                    if self._leaving.is_set():
                        return
        except Exception as error:  # in a thread, nobody would see it raised
            self.failure = error

    def _keep(self, block: Block) -> None:
        if not block.samples.size:
            return
        if self._blocks and block.first < self._blocks[-1].stop:  # a new stream
            self._blocks.clear()
        self._blocks.append(block)
        oldest = block.stop - max(RECENT_SECONDS * self.source.rate, FEWEST_RECENT)
        while self._blocks[0].stop <= oldest:
            self._blocks.popleft()
