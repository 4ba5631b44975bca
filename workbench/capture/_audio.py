"""Sensors on a sound card, through PortAudio. A reading of 1 is the card's full scale.

The length of a loss is estimated from the computer's clock. Some Windows drivers report no loss, so
the count of samples is also compared with the clock. If it stays more than 30 ms behind, the second
or so in which the loss lies becomes a gap.
"""

import math
import queue
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from typing import Any

import numpy as np
import sounddevice

from workbench.capture._source import PAUSE, SILENCE, Block, Input, Source, now, signals_in
from workbench.errors import WorkbenchError, check_choice

LATENCY = 0.5  # seconds that the card buffers, to ride out a busy Python
BACKLOG = 256  # buffers that may wait for the disk before the card is left to overflow
DEFAULT_INPUTS = 2
JITTER = 0.03  # seconds by which a buffer may be late: two ticks of the timer in Windows
CATCHING_UP = 2 * LATENCY  # seconds in which a card that lost nothing is on time again
# A card's clock may run this much slower than the computer's, or ten times a crystal's error.
DRIFT = 1e-3
MME_NAME = 31  # the characters of a card's name that the oldest host API of Windows keeps


class Audio(Source):
    """The system's default input, or the one whose number or part of whose name is `address`."""

    full_scale = 1.0

    def __init__(self, address: str | None, profile: Mapping[str, Any], rate: float | None):
        for key in profile:
            check_choice("key in a sound card's profile named", key, ["signals"])
        card = _card(address)
        self.device = f"Sound card {card['name']}"
        count = card["max_input_channels"]
        inputs = signals_in(profile, Input) or tuple(
            Input(f"CH{n + 1}", channel=n + 1) for n in range(min(count, DEFAULT_INPUTS))
        )
        self.channels, self._rows = inputs, [sensor.channel - 1 for sensor in inputs]
        if max(self._rows) >= count:
            raise WorkbenchError(
                f"{self.device} has inputs 1 to {count}; use those in the profile."
            )
        self.rate = rate or card["default_samplerate"]
        self._settings = {"device": card["index"], "channels": max(self._rows) + 1}
        self._settings |= {"samplerate": self.rate, "dtype": "float32"}
        try:
            sounddevice.check_input_settings(**self._settings)
        except sounddevice.PortAudioError as error:
            raise WorkbenchError(
                f"{self.device} cannot record at {self.rate:g} Hz ({error.args[0]}); close other "
                f"programs that use it, and try its own rate, {card['default_samplerate']:g} Hz."
            ) from error

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        arrivals: queue.Queue[tuple[np.ndarray, Any, float]] = queue.Queue(BACKLOG)
        ending = threading.Event()

        def arrive(frames: np.ndarray, _count: int, _times: Any, flags: Any) -> None:
            arrival = (frames.T[self._rows], flags, time.perf_counter())
            while not ending.is_set():
                with suppress(queue.Full):
                    return arrivals.put(arrival, timeout=PAUSE)
            raise sounddevice.CallbackAbort

        try:
            # Only with a blocksize of 0 does an overflow lie just before the buffer that flags it.
            card = sounddevice.InputStream(
                **self._settings, blocksize=0, latency=LATENCY, callback=arrive
            )
            with closing(card):
                try:
                    self.rate, self.start, began = card.samplerate, now(), time.perf_counter()
                    card.start()
                    yield from self._blocks(arrivals, card, began)
                finally:
                    ending.set()
        except sounddevice.PortAudioError as error:
            raise WorkbenchError(
                f"{self.device} failed ({error.args[0]}); check its cable, "
                "and close other programs that use it."
            ) from error

    def _blocks(
        self, arrivals: queue.Queue, card: Any, began: float
    ) -> Generator[Block, None, None]:
        timeline, arrived = _Timeline(self.rate), began
        while True:
            try:
                samples, flags, arrived = arrivals.get(timeout=PAUSE)
            except queue.Empty:
                if not card.active or time.perf_counter() - arrived > SILENCE:
                    raise WorkbenchError(f"{self.device} stopped; check its cable.") from None
            else:
                yield from timeline.place(samples, flags, arrived - began)
            yield self.nothing(timeline.settled)


class _Timeline:
    """Gives each buffer its place in time, by the count of samples and by the computer's clock.

    PortAudio flags no overflow on WASAPI or DirectSound. A loss shows there as a lag of the count
    behind the clock that never shrinks again, while buffers that were only delayed catch up. So
    late buffers are held back. If the lag stays, the loss lies somewhere among them, and they all
    join the gap.
    """

    def __init__(self, rate: float) -> None:
        self.settled = 0  # the sample period before which nothing more will come
        self._rate, self._due = rate, 0
        self._usual_lag = math.inf
        self._held: list[tuple[Block, float, float]] = []  # each with its arrival and its lag

    def place(self, samples: np.ndarray, flags: Any, arrived: float) -> list[Block]:
        """Take a buffer that came `arrived` s after the start, and return those now placed."""
        count = samples.shape[1]
        lag = arrived - (self._due + count) / self._rate
        self._usual_lag = min(lag, self._usual_lag + DRIFT * count / self._rate)
        if flags.input_overflow:
            self._due += max(1, round((lag - self._usual_lag) * self._rate))
            lag = self._usual_lag
        if not flags.input_underflow:  # which means that PortAudio padded the buffer with zeros
            self._held.append((Block(self._due, samples), arrived, lag))
        self._due += count
        if lag <= self._usual_lag + JITTER:
            placed = [block for block, _, _ in self._held]
        elif self._held and arrived > self._held[0][1] + CATCHING_UP:
            least = min(late for _, _, late in self._held)
            self._due += round((least - self._usual_lag) * self._rate)
            placed = []
        else:
            return []
        self._held, self.settled = [], self._due
        return placed


def _card(address: str | None) -> dict[str, Any]:
    """Return the card at `address`. Windows lists each card once for every host API."""
    cards = [card for card in sounddevice.query_devices() if card["max_input_channels"]]
    if not cards:
        raise WorkbenchError("This computer has no sound input; plug one in and start again.")
    cards.sort(key=lambda card: card["hostapi"] != sounddevice.default.hostapi)
    if not address or address.isdecimal():
        number = int(address) if address else sounddevice.default.device[0]
        found = [card for card in cards if card["index"] == number]
    else:
        exact = [card for card in cards if card["name"].lower() == address.lower()]
        found = exact or [card for card in cards if _is_named(card, address)]
    if sum(card["hostapi"] == found[0]["hostapi"] for card in found) == 1:
        return found[0]
    first_api: dict[str, int] = {}
    names = ", ".join(
        f"{card['index']} ({card['name']})"
        for card in cards
        if first_api.setdefault(card["name"][:MME_NAME], card["hostapi"]) == card["hostapi"]
    )
    cause = f"No single sound input matches {address!r}" if address else "No input is the default"
    raise WorkbenchError(f"{cause}; give one of these as --address: {names}.")


def _is_named(card: Mapping[str, Any], address: str) -> bool:
    title = f"{card['name']}, {sounddevice.query_hostapis(card['hostapi'])['name']}".lower()
    return all(word in title for word in address.lower().split())
