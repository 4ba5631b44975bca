"""Turning stainless steel with a wearing insert: tool-holder vibration and acoustic emission.

The laws are textbook ones: Taylor's tool life, Kienzle's cutting force, a rubbing force in
proportion to the wear land, and emitted power in proportion to the power of cutting. Every
constant is an assumption of a plausible size, and none comes from a measurement.

These effects are assumed too. The wear land damps the holder's three modes. Rubbing shakes the
holder at all frequencies, and chip forming mainly below about 1 kHz. Rubbing emits more than
shearing, and at higher frequencies. Inserts differ by 20 % in life. Set-ups differ by 8 % in gain
and 2 % in tuning, and cuts by 3 % in force.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import Dataset, Entry
from workbench.recording import Recording
from workbench.verdicts import GRADES, HEALTHY, MILD, SEVERE

__all__ = [
    "JOB_CONDITIONS",
    "PAPER_EDGES_MM",
    "Condition",
    "cut",
    "demo",
    "example",
    "experiment",
    "flank_wear",
    "forces",
    "tool_life",
]


@dataclass(frozen=True)
class Condition:
    """Cutting speed in m/min, depth in mm, feed in mm/rev and the insert's nose radius in mm."""

    cutting_speed: float
    depth: float
    feed: float
    nose_radius: float


# Table 1 of Chen, Fu and Li (2013).
PAPER_CONDITIONS = (
    Condition(190, 2.0, 0.13, 0.8),
    Condition(170, 1.2, 0.25, 0.4),
    Condition(200, 1.0, 0.21, 1.2),
    Condition(250, 2.0, 0.25, 0.8),
    Condition(180, 1.6, 0.29, 1.2),
    Condition(210, 1.8, 0.33, 0.4),
    Condition(270, 1.8, 0.21, 1.2),
    Condition(240, 1.4, 0.13, 1.2),
    Condition(220, 1.6, 0.17, 0.4),
    Condition(260, 1.2, 0.17, 0.4),
    Condition(230, 1.0, 0.33, 0.8),
    Condition(280, 1.4, 0.29, 0.8),
)
PAPER_EDGES_MM = (0.05, 0.1)
PAPER_LAST_MM = 0.15
# One workshop job, run at two speeds and two feeds.
JOB_CONDITIONS = tuple(Condition(v, 1.5, f, 0.8) for v in (200, 230) for f in (0.18, 0.22))

RATE = 10_000.0  # Hz; the paper states none, and this puts modes 1 to 3 in the bands it reports
REFERENCE = Condition(220, 1.5, 0.2, 0.8)

# Taylor: v T^n f^a d^b is constant, where T is the time to LIFE_MM of flank wear.
LIFE_MM = 0.3
REFERENCE_LIFE_MIN = 20.0
TAYLOR_N, TAYLOR_FEED, TAYLOR_DEPTH = 0.3, 0.3, 0.1
# The shares of LIFE_MM that come from running in, steady wear and the final rise.
RUN_IN, STEADY, FINAL = 0.15, 0.65, 0.2
RUN_IN_LIVES = 0.05

KIENZLE_N_MM2, KIENZLE_EXPONENT = 2000.0, 0.21
RUBBING_N_MM2 = 400.0  # friction stress on the wear land
# The holder's modes: frequency in Hz, damping ratio, modal mass in kg.
HOLDER_MODES = ((750.0, 0.06, 12.0), (1500.0, 0.05, 8.0), (3100.0, 0.04, 6.0))
LOWEST_RATE = 2 * HOLDER_MODES[-1][0]
PROCESS_DAMPING = 0.03  # damping ratio added by 1 mm² of wear land at the reference speed
# Force ripple in a band of 1 Hz, as a share of the steady force. Chips excite the low modes.
CHIP_RIPPLE, RUBBING_RIPPLE = 3e-4, 8e-4
CHIP_CORNER_HZ = 1200.0  # This holds at the reference speed and feed.
# The emission is the amplifier's output, shifted down into the recorded band.
EMISSION_V2_W = 1e-5
RUBBING_EMISSIVITY = 4.0  # Watt for watt, rubbing emits this many times more than shearing.
SHEAR_CORNER_HZ, RUBBING_CORNER_HZ = 900.0, 3000.0
BURSTS_HZ, BURST_HZ, BURST_DAMPING, BURST_SHARE = 40.0, 2200.0, 0.05, 0.1  # chip breaking
SENSOR_NOISE = (0.05, 0.005)  # m/s² and V

# Standard deviations of logarithms.
LIFE_SPREAD = 0.2  # Inserts' lives differ by this share.
GAIN_SPREAD, TUNING_SPREAD = 0.08, 0.02  # Set-ups differ by these shares.
HARDNESS_SPREAD = 0.03  # The work's hardness differs between cuts by this share.
READING_MM = 0.005  # the microscope's error


def tool_life(condition: Condition) -> float:
    """Return the minutes that an average insert takes to reach 0.3 mm, by Taylor's law."""
    harshness = (
        (condition.cutting_speed / REFERENCE.cutting_speed)
        * (condition.feed / REFERENCE.feed) ** TAYLOR_FEED
        * (condition.depth / REFERENCE.depth) ** TAYLOR_DEPTH
    )
    return REFERENCE_LIFE_MIN * harshness ** (-1 / TAYLOR_N)


def flank_wear(lives: np.ndarray | float) -> np.ndarray:
    """Return the flank wear in mm after cutting for this share of the tool's life."""
    run_in = np.expm1(-np.asarray(lives) / RUN_IN_LIVES) / np.expm1(-1 / RUN_IN_LIVES)
    return LIFE_MM * (RUN_IN * run_in + STEADY * lives + FINAL * np.power(lives, 4))


def forces(condition: Condition, wear: float) -> tuple[float, float]:
    """Return the chip-forming force and the rubbing force on the wear land, in N."""
    chip = KIENZLE_N_MM2 * condition.depth * condition.feed ** (1 - KIENZLE_EXPONENT)
    return chip, RUBBING_N_MM2 * _land_mm2(condition, wear)


def cut(
    condition: Condition,
    wear: float,
    *,
    seconds: float = 0.4,
    rate: float = RATE,
    seed: int | Sequence[int] = 0,
    gains: Sequence[float] = (1.0, 1.0),
    tuning: float = 1.0,
) -> Recording:
    """Record a steady cut with `wear` mm of flank wear.

    `gains` scale the two sensors, and `tuning` the holder's frequencies, as a new set-up does.
    """
    if not rate >= LOWEST_RATE:
        raise WorkbenchError(
            f"A rate of {rate:g} Hz cannot hold the simulated lathe's vibration; "
            f"give at least {LOWEST_RATE:g} Hz."
        )
    random = np.random.default_rng(seed)
    count = max(round(seconds * rate), 2)
    hz = np.fft.rfftfreq(count, 1 / rate)
    chip, rubbing = np.array(forces(condition, wear)) * random.lognormal(0, HARDNESS_SPREAD)

    def noise() -> np.ndarray:
        """Return the spectrum of white noise with a one-sided density of 1 per hertz."""
        return np.fft.rfft(random.standard_normal(count)) * np.sqrt(rate / 2)

    pace = condition.cutting_speed / REFERENCE.cutting_speed
    corner = CHIP_CORNER_HZ * pace * REFERENCE.feed / condition.feed
    ripple = CHIP_RIPPLE * chip * noise() / (1 + 1j * hz / corner)
    ripple += RUBBING_RIPPLE * rubbing * noise()
    added = PROCESS_DAMPING * _land_mm2(condition, wear) / pace
    accelerance = sum(
        -((hz / (tuning * mode_hz)) ** 2) * _resonance(hz, tuning * mode_hz, damping + added) / kg
        for mode_hz, damping, kg in HOLDER_MODES
    )

    metres_a_second = condition.cutting_speed / 60
    shear_v2 = EMISSION_V2_W * chip * metres_a_second
    rubbing_v2 = EMISSION_V2_W * RUBBING_EMISSIVITY * rubbing * metres_a_second
    breaks = random.poisson(BURSTS_HZ / rate, count) * random.standard_normal(count)
    bursts = np.fft.rfft(breaks) * rate / np.sqrt(2 * BURSTS_HZ)
    ringing = _resonance(hz, BURST_HZ, BURST_DAMPING) / np.sqrt(
        np.pi * BURST_HZ / (4 * BURST_DAMPING)
    )
    emission = (
        np.sqrt(shear_v2 * (1 - BURST_SHARE)) * noise() * _unit_low_pass(hz, SHEAR_CORNER_HZ)
        + np.sqrt(shear_v2 * BURST_SHARE) * bursts * ringing
        + np.sqrt(rubbing_v2) * noise() * _unit_low_pass(hz, RUBBING_CORNER_HZ)
    )

    samples = np.fft.irfft([ripple * accelerance, emission], count) * np.c_[list(gains)]
    samples += np.c_[list(SENSOR_NOISE)] * random.standard_normal(samples.shape)
    return Recording(
        samples, rate, ("vibration", "emission"), ("m/s²", "V"), origin="the simulated lathe"
    )


def experiment(
    conditions: Sequence[Condition] = PAPER_CONDITIONS,
    *,
    last_mm: float = PAPER_LAST_MM,
    cuts: int = 9,
    seconds: float = 0.4,
    rate: float = RATE,
    seed: int = 0,
) -> Dataset:
    """Wear out one insert under each condition. The defaults are the paper's experiment.

    The cuts are evenly spaced, so that an average insert reaches `last_mm` in `cuts` of them.
    Each insert is stopped before it passes `last_mm`, so a short-lived one makes fewer.
    """
    entries = []
    for tool, condition in enumerate(conditions, 1):
        random = np.random.default_rng([seed, tool])
        life = tool_life(condition) * random.lognormal(0, LIFE_SPREAD)
        gains, tuning = _set_up(random)
        step = tool_life(condition) * _lives_at(last_mm) / cuts
        minutes = np.arange(step / 10, life * _lives_at(last_mm), step)
        for run, wear in enumerate(flank_wear(minutes / life), 1):
            recording = cut(
                condition, wear, seconds=seconds, rate=rate, seed=(seed, tool, run),
                gains=gains, tuning=tuning,
            )  # fmt: skip
            facts = {
                "group": f"tool{tool:02}",
                "run": run,
                "wear": round(max(float(wear) + random.normal(0, READING_MM), 0.0), 3),
                "cutting_time": round(float(minutes[run - 1]), 2),
            }
            name = f"tool{tool:02}_cut{run:02}.csv"
            entries.append(Entry(name, recording, facts | asdict(condition)))
    return Dataset(entries, origin="a simulated lathe", simulated=True)


def example(seed: int = 0) -> Dataset:
    """Return eight inserts on one job, each worn from new to well past the usual limit."""
    return experiment(JOB_CONDITIONS * 2, last_mm=0.5, cuts=8, seed=seed)


def demo(
    verdict: str = HEALTHY,
    *,
    seconds: float = 1.0,
    seed: int = 0,
    rate: float = RATE,
    take: int = 0,
) -> Recording:
    """Record one cut of the example's job with an insert in the given grade."""
    check_choice("grade", verdict, GRADES)
    random = np.random.default_rng(seed)
    condition = JOB_CONDITIONS[random.integers(len(JOB_CONDITIONS))]
    gains, tuning = _set_up(random)
    wear = {HEALTHY: 0.08, MILD: 0.25, SEVERE: 0.42}[verdict]
    return cut(
        condition, wear, seconds=seconds, rate=rate, seed=(seed, take), gains=gains, tuning=tuning
    )


def _set_up(random: np.random.Generator) -> tuple[list[float], float]:
    return list(random.lognormal(0, GAIN_SPREAD, 2)), random.lognormal(0, TUNING_SPREAD)


def _land_mm2(condition: Condition, wear: float) -> float:
    """The wear land's area: its width times the engaged edge, which curves round the nose."""
    return wear * (condition.depth + (np.pi / 2 - 1) * condition.nose_radius)


def _lives_at(wear: float) -> float:
    lives = np.linspace(0, 3, 3001)
    return float(np.interp(wear, flank_wear(lives), lives))


def _resonance(hz: np.ndarray, natural_hz: float, damping: float) -> np.ndarray:
    ratio = hz / natural_hz
    return 1 / (1 - ratio**2 + 2j * damping * ratio)


def _unit_low_pass(hz: np.ndarray, corner_hz: float) -> np.ndarray:
    """A second-order Butterworth response whose squared gain integrates to 1 over all hertz."""
    return _resonance(hz, corner_hz, np.sqrt(0.5)) / np.sqrt(np.pi * corner_hz / np.sqrt(8))
