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
    tracked = wb.order_track(
        machine(np.linspace(first, last, len(TIME)), pulses), speed, pulses=pulses
    )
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
        ({"speed": 0}, "no whole turn"),
        ({"speed": [1, 2]}, "one for each"),
        ({"speed": 1800, "per_turn": -1}, "positive"),
        ({"follow": 9000}, "half the rate"),
    ],
)
def test_a_mistake_is_refused(options, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.order_track(machine(30 + 0 * TIME)["vib"], **options)
