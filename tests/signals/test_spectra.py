import holoviews as hv
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

import workbench as wb
from workbench.plots import signals
from workbench.recording import Gap
from workbench.signals.spectra import spectrogram

T = np.arange(8000) / 1000
TONE = 3 * np.sin(2 * np.pi * 50 * T)


def take(x, **facts):
    return wb.Recording(x, 1000, ("Ia",), ("A",), **facts)


@pytest.mark.parametrize("window", ["hann", "flattop"])
def test_spectrum_is_welchs(window):
    x = TONE + np.random.default_rng(0).normal(size=len(T))
    spectrum = wb.spectrum(take(x), resolution_hz=1, window=window)
    hz, power = welch(x, 1000, window, 1000, scaling="spectrum")
    np.testing.assert_allclose(spectrum.hz, hz)
    np.testing.assert_allclose(spectrum.amplitude[0, 1:-1], np.sqrt(2 * power[1:-1]))


def test_spectrum_spans_no_gap_or_missing_sample():
    x = np.r_[TONE[:3000], -TONE[3000:]]
    x[6000] = np.nan
    spectrum = wb.spectrum(take(x, gaps=(Gap(3000, 0.01),)))
    assert spectrum.amplitude[0, spectrum.hz == 50] == pytest.approx(3)
    with pytest.raises(wb.WorkbenchError, match="takes 10 s without a break"):
        wb.spectrum(take(x), resolution_hz=0.1)


@given(st.integers(0, 99_990), st.sampled_from([-1, 1]), st.integers(0, 9))
def test_thinning_keeps_a_one_sample_spike_even_beside_a_hole(at, sign, offset):
    y = np.zeros(99_991)
    y[max(at - offset, 0)], y[at] = np.nan, sign
    x, thinned = signals.thin(np.arange(len(y)), y, 500)
    assert len(x) < 510
    assert thinned[x == at] == sign


def test_spectrogram_shows_a_one_sample_spike():
    x = np.zeros(1_000_000)
    x[700_001] = 1
    found = spectrogram(take(x))
    assert found.seconds[found.amplitude[0, 50].argmax()] == pytest.approx(700, abs=2.5)


def test_figures_are_small_and_leave_a_gap_open():
    recording = take(np.tile(TONE, 50), gaps=(Gap(1000, 5.0),))
    curve = recording.plot()
    assert len(curve) < 1.1 * signals.POINTS
    assert np.isnan(curve.dimension_values(1)).sum() == 1
    assert hv.render(curve).yaxis.axis_label == "Ia (A)"
    assert hv.render(recording.spectrum(mark_hz=[50])).xaxis.axis_label == "Frequency (Hz)"
    assert hv.render(recording.spectrogram()).yaxis.axis_label == "Frequency (Hz)"


def test_zoom_in_a_live_notebook_shows_every_sample(monkeypatch):
    monkeypatch.setattr(signals, "headless", lambda: False)
    figure = take(np.tile(TONE, 50)).plot()
    figure.event(x_range=(100, 101))
    assert np.diff(figure[()].dimension_values(0)) == pytest.approx(0.001)
