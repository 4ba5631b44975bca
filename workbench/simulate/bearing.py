"""The vibration of a rolling bearing: each impact on a defect rings the housing.

It rings one resonance. The orders and the load zone follow from the geometry, and the levels and
the damping are assumed.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from workbench.errors import check_choice
from workbench.io.dataset import Dataset, Entry
from workbench.recording import Recording
from workbench.verdicts import GRADES, HEALTHY

__all__ = ["ORDERS", "demo", "example", "simulate"]

ORDERS = {"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 2.3567, "ftf": 0.39828}  # These are an SKF 6205's.
PARTS = ("outer race", "inner race", "ball", "cage")
RATE = 12_000.0
# These are assumptions.
DAMPING = 0.05  # This is the damping ratio of the housing's resonance.
# Each harmonic of the shaft has this share of the velocity.
SHAFT_SHARES = {1: 0.92, 2: 0.37, 3: 0.13}
STATES = {"healthy": (0.0, 1.0), "mild": (6.0, 1.5), "severe": (20.0, 9.0)}  # impact and velocity


def simulate(
    part: str = "outer race",
    *,
    impact: float = 6.0,
    velocity: float = 1.0,
    speed: float = 1770.0,
    orders: dict[str, float] = ORDERS,
    resonance_hz: float = 3000.0,
    jitter: float = 0.005,
    noise: float = 0.5,
    seconds: float = 10.0,
    rate: float = RATE,
    seed: int = 0,
) -> Recording:
    """Return the housing's acceleration in m/s², with a defect on this part.

    `impact` is the peak of one impact under full load, or 0 for a sound bearing, and `noise` the
    RMS of the rest, in m/s². `velocity` is that of the shaft's harmonics, in mm/s RMS, and `speed`
    is in rpm. The time between impacts scatters by the share `jitter`, as the balls slip. A defect
    on the inner race or a ball passes through the load zone, where the load follows cos^1.5.
    """
    check_choice("part", part, PARTS)
    rng, shaft_hz = np.random.default_rng(seed), speed / 60
    order, carried = {
        "outer race": (orders["bpfo"], 0),
        "inner race": (orders["bpfi"], 1),
        "ball": (2 * orders["bsf"], orders["ftf"]),
        "cage": (orders["ftf"], 0),
    }[part]
    time = np.arange(round(seconds * rate)) / rate
    x = rng.normal(0, noise, len(time))
    for k, share in SHAFT_SHARES.items():
        omega = 2 * math.pi * k * shaft_hz
        peak = math.sqrt(2) * share * velocity / 1000 * omega
        x += peak * np.sin(omega * time + rng.uniform(0, 7))
    gaps = rng.normal(1, jitter, int(seconds * order * shaft_hz) + 2) / (order * shaft_hz)
    strikes = np.cumsum(gaps) - gaps[0] * rng.uniform(1, 2)
    load = np.maximum(np.cos(2 * math.pi * carried * shaft_hz * strikes), 0) ** 1.5
    if resonance_hz < rate / 2:  # or else the recorder's anti-alias filter removes the ringing
        last = np.searchsorted(strikes, time, side="right") - 1
        angle = 2 * math.pi * resonance_hz * (time - strikes[last])
        x += impact * load[last] * np.exp(-DAMPING * angle) * np.sin(angle)
    return Recording(x, rate, ("vibration",), ("m/s²",), origin="a simulated bearing")


def example(seed: int = 0) -> Dataset:
    """Return a small labelled folder: four machines, each in three grades with one part damaged."""
    rng, entries = np.random.default_rng(seed), []
    speeds, resonances = rng.uniform(1450, 1790, 4), rng.uniform(2000, 4500, 4)
    for (at, part), grade in product(enumerate(PARTS), GRADES):
        impact, velocity = STATES[grade]
        recording = simulate(
            part,
            impact=impact,
            velocity=velocity,
            speed=speeds[at],
            resonance_hz=resonances[at],
            seconds=4,
            seed=int(rng.integers(2**32)),
        )
        name = f"pump{at + 1}_{grade}{'' if grade == HEALTHY else '_' + part.split()[0]}.csv"
        facts = {"label": grade, "group": f"pump{at + 1}", "speed": round(speeds[at], -1), **ORDERS}
        entries.append(Entry(name, replace(recording, origin=name), facts))
    return Dataset(entries, origin="simulated bearings", simulated=True)


def demo(
    verdict: str, *, seconds: float = 10.0, seed: int = 0, rate: float = RATE, take: int = 0
) -> Recording:
    """Return a bearing with a sound or damaged outer race. It logs its speed."""
    check_choice("grade", verdict, GRADES)
    impact, velocity = STATES[verdict]
    bare = simulate(impact=impact, velocity=velocity, seconds=seconds, rate=rate, seed=seed + take)
    samples = np.vstack([bare.samples, np.full(len(bare), 1770.0)])
    names, units = (*bare.channels, "speed"), (*bare.units, "rpm")
    return replace(bare, samples=samples, channels=names, units=units)
