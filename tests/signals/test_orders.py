"""Order tracking, on shafts whose angle is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.recording import Gap

RATE = 10_000.0
TIME = np.arange(50_000) / RATE
LINES = {1: 1.0, 7.3: 0.3, 45: 0.2}


def machine(hz, pulses=1):
    turns = np.cumsum(hz) / RATE
    x = sum(size * np.sin(2 * np.pi * order * turns) for order, size in LINES.items())
    tacho = 5 * np.clip(4 * np.sin(2 * np.pi * pulses * turns), 0, 1)
    return wb.Recording([x, tacho, 60 * hz], RATE, ("vib", "Tacho", "n"), ("g", "V", ""))


def lines(tracked):
    peaks = wb.spectrum(tracked["vib"]).peaks().query("amplitude > 0.01")
    return dict(zip(peaks["hz"].round(1), peaks["amplitude"], strict=True))


@given(
    st.floats(10, 50), st.floats(10, 50), st.sampled_from(["Tacho", "n", None]), st.integers(1, 4)
)
def test_a_changing_speed_smears_no_line(first, last, speed, pulses):
    recording = machine(np.linspace(first, last, len(TIME)), pulses)
    tracked = wb.order_track(recording, speed, pulses=pulses if speed == "Tacho" else None)
    assert lines(tracked) == pytest.approx(LINES, rel=0.02)
    assert (tracked.angular, tracked["vib"].units) == (True, ("g",))
    assert (speed or "n") not in tracked.channels


def test_a_speed_that_swings_is_no_train_of_pulses_and_may_be_in_any_unit():
    whole = machine(25 + 6 * np.sin(2 * np.pi * 1.5 * TIME))
    radians = replace(
        whole, samples=whole.samples * [[1], [1], [np.pi / 30]], units=("g", "V", "rad/s")
    )
    for recording, speed in ((whole, "n"), (radians, "n"), (whole, whole.samples[2])):
        assert lines(wb.order_track(recording, speed)) == pytest.approx(LINES, rel=0.01)


@pytest.mark.parametrize("last", [20.2, 50])
def test_few_samples_to_a_turn_alias_nothing_and_keep_what_fits(last):
    tracked = wb.order_track(machine(np.linspace(20, last, len(TIME))), "n", per_turn=18)
    assert tracked.rate == 18
    assert lines(tracked) == pytest.approx({1: 1, 7.3: 0.3}, rel=0.01)


def test_a_line_can_be_followed_in_place_of_a_tachometer():
    drifting = machine(50 + 4 * np.sin(TIME))["vib"]
    assert lines(wb.order_track(drifting, follow=50)) == pytest.approx(LINES, rel=0.02)


def test_a_missed_pulse_and_a_noisy_edge_lose_no_turn():
    whole = machine(np.linspace(20, 30, len(TIME)))
    turns = np.cumsum(whole.samples[2]) / 60 / RATE
    tacho = whole.samples[1] * (turns // 1 != 40) + np.random.default_rng(0).normal(
        0, 0.1, len(TIME)
    )
    tracked = wb.order_track(replace(whole, samples=[whole.samples[0], tacho, tacho]), "Tacho")
    assert lines(tracked)[7.3] == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("speed", ["Tacho", "n"])
def test_a_gap_and_a_stop_become_gaps(speed):
    whole = machine(np.where(abs(TIME - 3.5) < 0.25, 0, 30.0))
    tracked = wb.order_track(replace(whole, gaps=(Gap(10_000, 0.1),)), speed)
    assert len(tracked.gaps) == 2
    assert lines(tracked)[7.3] == pytest.approx(0.3, rel=0.03)


RUN_UP = np.linspace(10, 50, len(TIME))


def spoiled(row, change, unit):
    recording = machine(RUN_UP)
    samples, units = recording.samples.copy(), list(recording.units)
    samples[row], units[row] = change(samples[row]), unit
    return replace(recording, samples=samples, units=units)


def at(index, value):
    return lambda x: np.where(np.arange(len(x)) == index, value, x)


@pytest.mark.parametrize(
    ("change", "unit"),
    [
        (lambda x: 10_000 + 4000 * x, ""),
        (lambda x: -10 - x / 2.5, "V"),
        (lambda x: x * RUN_UP / 50, "V"),
        (at(25_000, 12), "V"),
        (at(25_050, 5), "V"),
        (at(25_250, 5), "V"),
    ],
    ids=["counts", "probe", "pickup", "spike", "spurious early", "spurious late"],
)
def test_tachometers_as_they_come_lose_no_turn(change, unit):
    tracked = wb.order_track(spoiled(1, change, unit), "Tacho")
    assert tracked.duration == pytest.approx(RUN_UP.sum() / RATE, abs=2.1)
    assert not tracked.gaps
    assert lines(tracked)[7.3] == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize(
    ("row", "change", "unit", "speed"),
    [(0, at(100, np.nan), "g", "Tacho"), (2, at(30_000, 65_535), "rpm", "n")],
)
def test_one_bad_sample_costs_only_the_turns_beside_it(row, change, unit, speed):
    tracked = wb.order_track(spoiled(row, change, unit), speed)
    assert len(tracked) / tracked.rate == pytest.approx(RUN_UP.sum() / RATE, abs=2.1)


def test_a_speed_may_be_in_hertz():
    assert lines(wb.order_track(spoiled(2, lambda x: x / 60, "Hz"), "n")) == pytest.approx(
        LINES, rel=0.02
    )


def test_noise_is_neither_a_tachometer_nor_a_line():
    noise = 0.01 * np.random.default_rng(0).normal(size=len(TIME))
    with pytest.raises(wb.WorkbenchError, match="no regular pulses"):
        wb.order_track(spoiled(1, lambda _: noise, "V"), "Tacho")
    with pytest.raises(wb.WorkbenchError, match="no steady line"):
        wb.order_track(wb.Recording(noise, RATE, ["Ia"]), follow=50)
    late = wb.Recording(noise + np.sin(100 * np.pi * TIME) * (TIME > 2), RATE, ["Ia"])
    assert wb.order_track(late, follow=50).duration == pytest.approx(150, abs=3)


@pytest.mark.parametrize("speed", ["Tacho", "n"])
def test_an_envelope_can_be_tracked_by_the_speed_beside_it(speed):
    turns = np.cumsum(RUN_UP) / RATE
    ringing = (1 + 0.5 * np.sin(2 * np.pi * 3.6 * turns)) * np.sin(2 * np.pi * 3000 * TIME)
    tracked = wb.order_track(spoiled(0, lambda _: ringing, "g").envelope((2000, 4000)), speed)
    assert lines(tracked) == pytest.approx({3.6: 0.5}, rel=0.02)


def test_turns_are_not_integrated_as_seconds():
    tracked = wb.order_track(machine(RUN_UP))
    for source in (tracked, wb.spectrum(tracked)):
        with pytest.raises(wb.WorkbenchError, match="before order_track"):
            source.to("mm/s")
    assert tracked.to("m/s²").samples[0] == pytest.approx(9.80665 * tracked.samples[0])


def test_its_figures_speak_of_orders_and_turns():
    import holoviews as hv

    tracked = wb.order_track(machine(30 + 0 * TIME)["vib"], 1800).rows(0, 2000)
    labels = [hv.render(figure).xaxis.axis_label for figure in (tracked.plot(), tracked.spectrum())]
    assert labels == ["Turns", "Order"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no speed channel"),
        ({"speed": "Key"}, "no channel 'Key'"),
        ({"speed": 0}, "no speed for a whole turn"),
        ({"speed": [1, 2]}, "one for each"),
        ({"speed": 1800, "per_turn": -1}, "positive"),
        ({"follow": 9000}, "half the rate"),
    ],
)
def test_a_mistake_is_refused(options, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.order_track(machine(30 + 0 * TIME)["vib"], **options)
