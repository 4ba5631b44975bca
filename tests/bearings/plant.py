"""Machines as a plant has them, made without the package's simulator: all is tied to the shaft."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

import workbench as wb

B6205 = {"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 2.3567, "ftf": 0.3983}
B6309 = {"bpfo": 3.037, "bpfi": 4.963, "bsf": 1.956, "ftf": 0.3796}
B6313 = {"bpfo": 3.073, "bpfi": 4.927, "bsf": 2.041, "ftf": 0.3841}


class Machine:
    """Noise and a shaft's lines in m/s², to which each method adds a source and returns itself."""

    def __init__(self, rpm=1480, *, seed=0, seconds=5, rate=25_600, change=0, swing=0, lines=3):
        self.rate, self.rng = rate, np.random.default_rng(seed)
        self.time = np.arange(int(seconds * rate)) / rate
        self.rpm = rpm * (1 + change * (self.time / seconds - 0.5) + swing * np.sin(3 * self.time))
        self.turns = np.cumsum(self.rpm) / 60 / rate
        self.x = self.rng.normal(0, 0.5, len(self.time))
        for k in range(1, lines + 1):
            self.x += 0.25 / k * self.wave(k)

    def wave(self, order):
        return np.cos(2 * np.pi * order * self.turns + self.rng.uniform(0, 7))

    def strikes(self, order, size=8, scatter=0.005, carried=0, resonance=3500):
        angles = np.cumsum(self.rng.normal(1, scatter, int(self.turns[-1] * order) + 9)) / order
        angles = angles[angles < self.turns[-1]]
        load = (0.55 + 0.45 * np.cos(2 * np.pi * carried * angles)) ** 2
        train = np.zeros(len(self.x))
        train[self.turns.searchsorted(angles)] = size * load
        pole = np.exp((-0.05 + 1j) * 2 * np.pi * resonance / self.rate)
        self.x += lfilter([1], [1, -pole], train).imag
        return self

    def hiss(self, low, high, size):
        band = butter(6, (low, high), "bandpass", fs=self.rate, output="sos")
        noise = sosfilt(band, self.rng.normal(size=len(self.x)))
        return size * noise / noise.std()

    def vanes(self, count, sharpness=3):
        swell = ((1 + self.wave(count)) / 2) ** sharpness
        self.x += self.hiss(2000, 8000, 3) * (0.2 + swell) + 0.6 * self.wave(count)
        return self

    def inverter(self, hz, carrier=4000):
        for times, sides in ((1, (-5, -3, -1, 1, 3, 5)), (2, (-6, -4, -2, 0, 2, 4, 6))):
            for side in sides:
                self.x += np.cos(2 * np.pi * (times * carrier + side * hz) * self.time) * (
                    3 / (1 + abs(side))
                )
        self.x += 0.3 * np.cos(4 * np.pi * hz * self.time)
        return self

    def gears(self, teeth, wheel, rough=0.0):
        slow = teeth / wheel
        swell = 1 + sum(0.5 / k * self.wave(k * slow) for k in range(1, 6))
        mesh = sum(3 / k * self.wave(k * teeth) for k in range(1, 7))
        self.x += swell * (mesh + self.hiss(2000, 6000, rough)) + 0.2 * self.wave(slow)
        return self

    def recording(self, **others):
        names = ("vibration", *others)
        units = ("m/s²", *({"speed": "rpm"}.get(name, "V") for name in others))
        return wb.Recording([self.x, *others.values()], self.rate, names, units)

    def pulses(self, per_turn=1):
        return 5.0 * (self.turns * per_turn % 1 < 0.3)
