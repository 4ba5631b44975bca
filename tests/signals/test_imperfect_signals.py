"""The tools on signals that sweep, drift or have holes, and on mistaken arguments."""

import numpy as np
import pytest

import workbench as wb

RATE = 5000
TIME = np.arange(4 * RATE) / RATE
TONE = np.sin(2 * np.pi * 50 * TIME)
MICRONS = 9_806_650 / (2 * np.pi * 50) ** 2  # The displacement of 1 g at 50 Hz.


def shaking(x, unit="g"):
    return wb.Recording(x, RATE, ["vib"], [unit])


def test_most_run_ups_integrate_to_their_ends():
    errors = []
    for first in (13, 20, 31):
        for sweep in (0.5, 1, 2, 3, 4):
            phase = 2 * np.pi * (first * TIME + sweep * TIME**2 / 2)
            speed = 2 * np.pi * (first + sweep * TIME)
            acceleration = 2 * np.pi * sweep * np.cos(phase) - speed**2 * np.sin(phase)
            found = shaking(acceleration, "m/s²").to("m").samples[0]
            errors.append(np.abs(found - np.sin(phase)).max())
    assert np.median(errors) < 0.1


def test_stretches_too_short_to_integrate_are_blank():
    holed = TONE.copy()
    holed[[10_000, 10_030, 10_200]] = np.nan
    found = shaking(holed).to("µm").samples[0]
    assert np.isnan(found[10_000:10_201]).all()
    assert np.nanmax(np.abs(found)) == pytest.approx(MICRONS, rel=0.01)


def test_a_missing_sample_does_not_hide_the_shorter_half_from_the_spectrum():
    x = TONE * np.where(TIME < 2.1, 1, 5)
    x[10_500] = np.nan
    assert wb.spectrum(shaking(x)).rms() > 0.8 * np.nanstd(x)


def test_a_spectrum_integrates_as_its_recording_does():
    drifting = shaking(TONE + 0.02 * TIME)
    assert wb.spectrum(drifting).to("µm").rms() == pytest.approx(MICRONS / 2**0.5, rel=0.01)


def test_a_family_needs_no_harmonic_past_half_the_rate():
    noise = 0.01 * np.random.default_rng(0).normal(size=len(TIME))
    x = np.sin(2000 * np.pi * TIME) + np.sin(4000 * np.pi * TIME) + noise
    found = wb.spectrum(shaking(x)).family(1010)
    assert (round(found.hz), found.db > 60) == (1000, True)


def test_a_flat_top_reads_a_peak_between_bins():
    found = wb.spectrum(shaking(np.sin(2 * np.pi * 50.125 * TIME)), window="flattop").peaks()
    assert found["amplitude"][0] == pytest.approx(1, rel=0.002)


def test_an_assumed_unit_is_not_for_the_speed():
    both = wb.Recording([TONE, 1500 + 0 * TIME], RATE, ["vibration", "speed"])
    assert both.to("mm/s", assume="g").units == ("mm/s", "")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda r: r.filter((10, 100)), "a low and a high"),
        (lambda r: r.filter(3000, 4000), r"\(3000, 4000\).*2500 Hz"),
        (lambda r: r.filter(10, 100, order=0), "order is 0"),
        (lambda r: r.envelope(500), "a low and a high"),
        (lambda r: r.to("µm", low=0), "positive low"),
        (lambda r: r.to(None), "No channel"),
        (lambda r: wb.spectrum(r).rms(1000, 10), "a low and a high"),
        (lambda r: wb.spectrum(r).family(3000), "up to 2500"),
        (lambda r: wb.order_track(r, 1500, follow=50), "not both"),
        (lambda r: wb.order_track(r, r), "a channel's name"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        mistake(shaking(TONE))
