"""Sources that need no hardware: a simulated machine, test tones, and a file played again."""

import time
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np

from workbench.capture._source import PAUSE, Block, Channel, Source, now
from workbench.errors import WorkbenchError, check_choice
from workbench.recording import Recording
from workbench.verdicts import GRADES, HEALTHY

TONES = "tones"
TONES_HZ = (50, 100, 200, 400)
TONES_RATE = 10_000.0
TONES_BUFFER = 2.0  # seconds held for a reader that falls behind, as an acquisition card would
MAX_RATE = 1e7
RUN_SECONDS = 10.0  # the shortest run of a machine
RUN_SAMPLES = 2**22  # A run has at most this many samples, which bounds its memory.


class Simulator(Source):
    """A method's simulated machine in a grade. Each run of it is unbroken, and a gap parts runs.

    The seed fixes its operating point. Each stream has the noise of the next of its `takes`, so no
    two are copies. Without `realtime`, samples come as fast as they are taken.
    """

    def __init__(
        self,
        machine: str,
        rate: float | None = None,
        *,
        state: str = HEALTHY,
        seed: int = 0,
        realtime: bool = True,
    ) -> None:
        from workbench.methods import NAMES, get_method

        check_choice("simulated machine", machine, [*NAMES, TONES])
        check_choice("state", state, GRADES)
        self._demo = get_method(machine).machine.demo
        self._options = {"rate": _checked(rate)} if rate else {}
        self._state, self._seed, self._realtime, self.takes = state, seed, realtime, count()
        self.device = f"Simulated {state} machine for {machine}, from seed {seed}"
        self.rate, self.channels = _described(self._run(PAUSE, 0))

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        length = min(max(seconds + 1 / self.rate, RUN_SECONDS), RUN_SAMPLES / self.rate)
        run = self._run(length, next(self.takes))
        runs = (Block(first, run.samples) for first in count(0, len(run) + 1))
        yield from _paced(self, runs, realtime=self._realtime)

    def _run(self, seconds: float, take: int) -> Recording:
        return self._demo(self._state, seconds=seconds, seed=self._seed, take=take, **self._options)


class Tones(Source):
    """Four endless sines of 1 V, to learn whether this computer and its disk hold a rate."""

    def __init__(self, rate: float | None) -> None:
        self.rate = _checked(rate or TONES_RATE)
        self.device = "Simulated tones"
        self.channels = tuple(Channel(f"CH{n + 1}", "V") for n in range(len(TONES_HZ)))

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        self.start, began, due = now(), time.perf_counter(), 0
        while True:
            time.sleep(PAUSE)
            taken = int((time.perf_counter() - began) * self.rate)
            first = max(due, taken - int(TONES_BUFFER * self.rate))
            turns = np.outer(TONES_HZ, np.arange(first, taken) / self.rate)
            turns -= np.floor(turns)
            yield Block(first, np.sin(2 * np.pi * turns.astype(np.float32)))
            due = taken


class Replay(Source):
    """A recording at its own pace, gaps included. The stream ends where the file does."""

    def __init__(self, path: str | None, rate: float | None) -> None:
        from workbench.io import read

        if not path:
            raise WorkbenchError("The replay source needs --address, the file to play.")
        self._recording = read(path, rate)
        self.device = f"Replay of {Path(path).name}"
        self.rate, self.channels = _described(self._recording)

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        yield from _paced(self, self._stretches(), realtime=True)

    def _stretches(self) -> Iterator[Block]:
        first, lost = 0, 0
        for stop, seconds in [*self._recording.gaps, (len(self._recording), 0.0)]:
            yield Block(first + lost, self._recording.samples[:, first:stop])
            first, lost = stop, lost + max(1, round(seconds * self.rate))


def _paced(source: Source, stretches: Iterable[Block], *, realtime: bool) -> Iterator[Block]:
    """Hand on each stretch in short blocks, each once its last sample has been taken."""
    source.start, began = now(), time.perf_counter()
    size = max(1, round(source.rate * (PAUSE if realtime else 1.0)))
    for stretch in stretches:
        for first in range(0, stretch.samples.shape[1], size):
            block = Block(stretch.first + first, stretch.samples[:, first : first + size])
            due = began + (block.stop - 1) / source.rate
            while realtime and (wait := due - time.perf_counter()) > 0:
                time.sleep(min(wait, PAUSE))
                if wait > 2 * PAUSE:
                    yield source.nothing(min(block.first, int((due - wait - began) * source.rate)))
            yield block


def _described(recording: Recording) -> tuple[float, tuple[Channel, ...]]:
    return recording.require_rate(), tuple(map(Channel, recording.channels, recording.units))


def _checked(rate: float) -> float:
    if rate > MAX_RATE:
        raise WorkbenchError(f"The simulator cannot hold {rate:g} Hz; give {MAX_RATE:g} or less.")
    return rate
