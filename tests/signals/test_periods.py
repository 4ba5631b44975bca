"""The kurtogram, the cepstrum and the synchronous average, on signals with known answers."""

import holoviews as hv
import numpy as np
import pytest
from bokeh.models import HoverTool
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.simulate import bearing


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@given(st.floats(1500, 5000), st.integers(0, 99))
def test_the_kurtogram_finds_the_resonance_beside_a_loud_tone(resonance, seed):
    pitted = bearing.simulate(impact=3, resonance_hz=resonance, seconds=4, seed=seed)
    tone = 5 * np.sin(0.4 * np.arange(len(pitted)))
    low, high = wb.kurtogram(wb.read(pitted.samples[0] + tone, 12_000)).band_hz
    assert low < resonance < high


def test_the_kurtosis_of_noise_is_zero_and_of_a_tone_minus_one():
    table = wb.kurtogram(wb.read(noise(100_001) + np.linspace(0, 50, 100_001), 1000)).table
    assert table["kurtosis"][table["low_hz"] > 0].abs().max() < 0.6
    tone = wb.kurtogram(wb.read(np.sin(np.arange(50_000)), 1000), narrowest_hz=200).table
    assert list(tone["kurtosis"][tone["low_hz"] == 0]) == pytest.approx([-1, -1], abs=0.01)


def test_an_on_off_carrier_has_the_kurtosis_of_its_duty():
    index = np.arange(2**17)
    bursts = np.sin(1.3 * index) * (index % 1000 < 250)
    assert wb.kurtogram(wb.read(bursts, 1)).table["kurtosis"][0] == pytest.approx(4 - 2, abs=0.1)


@given(st.integers(40, 900), st.floats(0.2, 0.6))
def test_an_echo_shows_at_its_delay_with_half_its_size(delay, share):
    x = noise(60_000)
    found = wb.cepstrum(wb.read(x + share * np.roll(x, delay), 1000), resolution_hz=0.05)
    peak = 32 + found.amplitude[0, 32:].argmax()
    assert found.quefrency[peak] == pytest.approx(delay / 1000)
    assert found.amplitude[0, peak] == pytest.approx(share / 2, abs=0.015)


@pytest.mark.parametrize("period", [1, 58 / 23])
def test_the_average_keeps_what_repeats_through_a_run_up(period):
    rpm = np.linspace(900, 1800, 200_000)
    turns = (np.cumsum(rpm) - rpm[0]) / 60 / 5000
    own, other = np.sin(2 * np.pi * 7 * turns / period), np.sin(2 * np.pi * 3.585 * turns)
    tracked = wb.order_track(wb.read(own + other + noise(len(rpm)), 5000), rpm)
    average = wb.synchronous_average(tracked, period)
    assert average.duration == pytest.approx(period)
    expected = np.sin(2 * np.pi * 7 * np.arange(len(average)) / len(average))
    assert (average.samples[0] - expected).std() < 1.5 / np.sqrt(turns[-1] / period)


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (wb.synchronous_average, "order_track"),
        (lambda x: wb.synchronous_average(x, 9), "up to 0.3"),
        (wb.kurtogram, "512 unbroken"),
    ],
)
def test_a_mistake_is_refused(tool, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        tool(wb.read(noise(300), 1000))


def test_the_figures_can_be_saved(tmp_path):
    pitted = bearing.simulate(seconds=1)
    for tool in (wb.kurtogram, wb.cepstrum):
        assert hv.render(tool(pitted).plot()).select({"type": HoverTool})
        wb.save_figure(tool(pitted).plot(), tmp_path / "figure.pdf")
