"""A spectrum's floor, peaks and families of lines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import workbench as wb
from tests.signals.test_filters import NOISE, RATE, TIME, taken, tone


@given(st.floats(20, 2400), st.floats(0, 6))
def test_a_peak_is_refined_between_the_bins(hz, phase):
    found = wb.spectrum(taken(3 * tone(hz, phase) + 1e-3 * NOISE)).peaks()
    assert list(found) == ["channel", "hz", "amplitude", "over_floor_db"]
    assert found.iloc[0].tolist()[:3] == [
        "DE",
        pytest.approx(hz, abs=0.002),
        pytest.approx(3, rel=0.002),
    ]
    assert len(found) == 1


def test_noise_and_silence_have_no_peaks():
    assert wb.spectrum(wb.Recording([NOISE, 0 * NOISE], RATE, "ab")).peaks().empty


@pytest.mark.parametrize("resolution", [None, 2])
def test_the_floor_is_the_noises_level_whatever_lines_stand_on_it(resolution):
    found = wb.spectrum(taken(NOISE + 10 * tone(300) + 10 * tone(900)), resolution_hz=resolution)
    density = signal.welch(NOISE, RATE)[1].mean()
    expected = np.sqrt(2 * density * found.window_bins * found.hz[1])
    assert np.median(found.floor) == pytest.approx(expected, rel=0.05)
    assert found.floor.max() < 1.6 * expected


@pytest.mark.parametrize("window", ["hann", "flattop", "boxcar"])
def test_a_bands_rms_is_right_under_any_window(window):
    found = wb.spectrum(taken(2 * tone(100) + tone(1000)), window=window)
    assert found.rms(50, 500) == pytest.approx([2**0.5], rel=0.01)
    assert found.to("mm/s").rms(50, 500) == pytest.approx([2**0.5 * 5 / np.pi], rel=0.01)


def test_a_family_is_found_off_its_place_with_its_sidebands():
    x = sum(tone(k * 101.5) * (1 + 0.5 * np.cos(2 * np.pi * 12 * TIME)) for k in (1, 2, 3))
    both = wb.spectrum(wb.Recording([NOISE, x + 0.3 * NOISE], RATE, ("quiet", "loud")))
    found = both.family(100, within=0.02, sidebands=12)
    assert (found.channel, found.hz) == ("loud", pytest.approx(101.5, abs=0.05))
    assert (found.harmonics_db > 30).tolist() == [True, True, True, False, False]
    assert found.harmonics_db[:3, None] - found.sidebands_db[:3] == pytest.approx(12, abs=1.5)
    assert both.family(100, within=0.02, needed=4).db < 10
    assert both.family(100, within=0.02, ignore=[101.5]).db < found.db - 15
    assert both.family(100, within=0.005).db < 15


def test_the_tools_alone_name_the_cwru_races(measured):
    """A user's few lines do what the method does, where nothing looks alike."""
    orders, named = {"outer race": 3.5848, "inner race": 5.4152}, 0
    for entry in wb.Dataset.open(measured / "data/bearings/cwru"):
        lines = wb.spectrum(entry.load().envelope((2000, 5000)))
        levels = {
            part: lines.family(order * entry.facts["speed"] / 60).db
            for part, order in orders.items()
        }
        if max(levels.values()) > 20:
            assert max(levels, key=levels.get) == entry.facts["label"]
            named += 1
    assert named == 10
