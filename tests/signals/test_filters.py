"""Filters, conversions, envelopes and resampling, against known answers and SciPy."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import workbench as wb
from workbench.recording import Gap

RATE = 5000.0
TIME = np.arange(10_061) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
MIDDLE = slice(4000, 6000)


def taken(x, unit="m/s²", **facts):
    return wb.Recording(x, RATE, ("DE",), (unit,), **facts)


def tone(hz, phase=1.0, time=TIME):
    return np.sin(2 * np.pi * hz * time + phase)


@pytest.mark.parametrize("order", [2, 4, 8])
@pytest.mark.parametrize(
    ("band", "edges", "kind"),
    [((30, 900), [30, 900], "band"), ((None, 200), 200, "low"), ((200, None), 200, "high")],
)
def test_away_from_the_ends_a_filter_is_scipys(band, edges, kind, order):
    sections = signal.butter(order, edges, kind, fs=RATE, output="sos")
    ours = taken(NOISE).filter(*band, order=order).samples[0]
    assert ours[MIDDLE] == pytest.approx(signal.sosfiltfilt(sections, NOISE)[MIDDLE], abs=1e-6)


@given(st.floats(50, 150), st.floats(0, 6), st.floats(-50, 50))
def test_a_filter_does_not_ring_at_the_ends(hz, phase, offset):
    x = tone(hz, phase) + tone(2100) + offset + 3 * TIME
    assert taken(x).filter(10, 600).samples[0] == pytest.approx(tone(hz, phase), abs=0.002)


@given(st.floats(10, 1500), st.floats(0, 6), st.floats(-1, 1))
def test_integration_and_differentiation_are_right_to_the_ends(hz, phase, offset):
    omega, acceleration = 2 * np.pi * hz, taken(tone(hz, phase) + offset, "g")
    velocity = acceleration.to("mm/s")
    assert (velocity.channels, velocity.units) == (("DE",), ("mm/s",))
    assert velocity.samples[0] * omega / 9806.65 == pytest.approx(
        tone(hz, phase - np.pi / 2), abs=0.01
    )
    assert acceleration.to("µm").samples[0] * omega**2 / 9.80665e6 == pytest.approx(
        -tone(hz, phase), abs=0.02
    )
    assert velocity.to("g").samples[0] == pytest.approx(tone(hz, phase), abs=0.01)


def test_noise_makes_an_integral_no_worse_at_its_ends_than_in_its_middle():
    errors = []
    for seed in range(10):
        x = tone(49.3) + np.random.default_rng(seed).normal(0, 0.1, len(TIME)) + 9.81
        velocity = taken(x).to("m/s", low=10).samples[0] * 2 * np.pi * 49.3
        errors.append(velocity - tone(49.3, 1 - np.pi / 2))
    errors = np.array(errors)
    assert errors[:, np.r_[:200, -200:0]].std() < 1.5 * errors[:, MIDDLE].std()


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [("A", "mA", 2000), ("rad/s", "rpm", 60 / np.pi), ("°C", "°F", 35.6), ("in/s", "mm/s", 50.8)],
)
def test_a_unit_is_converted_and_other_channels_stay(old, new, value):
    both = wb.Recording([[2.0] * 9] * 2, None, ("x", "bar"), (old, "bar")).to(new)
    assert (both.samples[:, 0].tolist(), both.units) == (pytest.approx([value, 2]), (new, "bar"))


def test_a_missing_unit_is_asked_for():
    with pytest.raises(wb.WorkbenchError, match=r'no unit.*assume="g"'):
        taken(NOISE, "").to("mm/s")
    assert taken(NOISE, "").to("m/s²", assume="g").samples[0] == pytest.approx(9.80665 * NOISE)


def test_the_envelope_is_the_modulation_and_scipys_analytic_signal():
    depth = 2 + tone(37)
    x = depth * tone(1500) + 5 * tone(30)
    assert taken(x).envelope((900, 2100)).samples[0] == pytest.approx(depth, abs=0.002)
    reference = np.abs(signal.hilbert(NOISE - NOISE.mean()))
    assert taken(NOISE).envelope().samples[0, MIDDLE] == pytest.approx(reference[MIDDLE], abs=0.05)


@given(st.floats(300, 20_000), st.floats(0.01, 0.44))
def test_resampling_keeps_what_fits_and_aliases_nothing(rate, share):
    hz = share * min(rate, RATE)
    above = tone(rate * 0.51) if rate < 0.9 * RATE else 0
    found = taken(3 + tone(hz) + above).resample(rate)
    assert (found.rate, found.duration) == (rate, pytest.approx(len(TIME) / RATE, abs=1 / rate))
    assert found.samples[0] == pytest.approx(
        3 + tone(hz, time=np.arange(len(found)) / rate), abs=0.004
    )


TOOLS = {
    "filter": lambda r: r.filter(20, 400),
    "resample": lambda r: r.resample(1700),
    "to": lambda r: r.to("mm/s"),
    "envelope": lambda r: r.envelope((500, 2000)),
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_nothing_crosses_a_gap_or_a_missing_sample(tool):
    x = np.r_[100 * NOISE[:5000], np.zeros(3000), np.nan, NOISE[:3000]]
    whole = taken(x, gaps=(Gap(5000, 0.3),), start=datetime(2026, 3, 2))
    found = tool(
        replace(whole, samples=[x, np.resize(NOISE, len(x))], channels="ab", units=("g", "g"))
    )
    assert (found.channels, found.start) == (("a", "b"), whole.start)
    [gap] = found.gaps
    assert found.time_at(gap.index) == pytest.approx(1.3)
    assert not found.between(1.3, 1.89).samples[0].any()
    assert np.isfinite(found.samples[1]).all()
    assert np.isnan(found.samples[0]).sum() <= 1


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
@given(st.integers(1, 60), st.sampled_from([0, 1e-12, 1, 1e12]))
def test_any_short_or_flat_stretch_gives_finite_samples(tool, count, size):
    found = tool(taken(size * NOISE[: count + 50], gaps=(Gap(count, 1.0),)))
    # A stretch of less than a cycle of `low` has no integral.
    kept = found.segments()[tool is TOOLS["to"] and count < 50 :]
    assert all(np.isfinite(part.samples).all() for part in kept)


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.filter(900, 30),
        lambda r: r.filter(-1),
        lambda r: r.filter(3000),
        lambda r: r.resample(0),
        lambda r: r.resample(1e12),
        lambda r: r.to("A"),
        lambda r: replace(r, rate=None).filter(10),
    ],
)
def test_a_mistake_is_refused(call):
    with pytest.raises(wb.WorkbenchError):
        call(taken(NOISE))
