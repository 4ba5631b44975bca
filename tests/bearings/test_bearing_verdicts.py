"""Verdicts on simulated bearings: the part, the grade, the look-alikes and the spoilt records."""

from dataclasses import replace

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.io.dataset import Entry
from workbench.methods.bearings import Settings, fault_orders
from workbench.plots.bearings import evidence
from workbench.recording import Gap
from workbench.simulate import bearing, induction
from workbench.simulate.bearing import ORDERS, PARTS
from workbench.widgets.capture import rehearse

TIME = np.arange(36_000) / 12_000


def make(part="outer race", **options):
    return bearing.simulate(part, **{"seconds": 3} | options)


def said(recording, **options):
    entry = wb.diagnose("bearings", recording, **{"speed": 1770} | ORDERS | options)[0]
    return entry | entry["figures"]


def changed(recording, samples):
    return replace(recording, samples=samples)


def ramped(recording, share):
    when = TIME + share * TIME * (TIME / TIME[-1] - 1) / 2
    return changed(recording, np.interp(when, TIME, recording.samples[0]))


@given(st.sampled_from(PARTS), st.integers(900, 3000), st.floats(-0.04, 0.04), st.integers(0, 99))
def test_the_part_is_named_and_the_speed_refined(part, speed, error, seed):
    recording = make(part, speed=speed, velocity=2, seconds=100 * 60 / speed, seed=seed)
    found = said(recording, speed=speed * (1 + error))
    assert found.get("part") == part or "is proved to make them" in found["reason"]
    assert found["shaft_rpm"] == pytest.approx(speed, rel=0.004)


@pytest.mark.slow
def test_a_survey_of_other_bearings():
    rng, counts = np.random.default_rng(0), {part: [] for part in (*PARTS, "sound")}
    for seed in range(250):
        part = [*counts][seed % 5]
        balls = int(rng.integers(7, 20))
        size = rng.uniform(1.4, 2.2) / balls
        orders = fault_orders(balls=balls, ball_diameter=size, pitch_diameter=1)._asdict()
        speed = rng.uniform(600, 3000)
        recording = bearing.simulate(
            "ball" if part == "sound" else part,
            impact=0 if part == "sound" else rng.uniform(4, 20),
            velocity=rng.uniform(1, 3),
            speed=speed,
            orders=orders,
            resonance_hz=rng.uniform(2000, 8000),
            jitter=rng.uniform(0.002, 0.01),
            seconds=rng.uniform(40, 150) * 60 / speed,
            rate=25_600,
            seed=seed,
        )
        found = said(recording, speed=speed * rng.uniform(0.97, 1.03), **orders)
        counts[part].append(found.get("part", found["verdict"]))
    table = pd.DataFrame(counts).apply(pd.Series.value_counts).fillna(0)
    print(table)
    races = ["outer race", "inner race"]
    right = sum(table.loc[part, part] for part in races)
    assert right >= 90
    assert table.loc[list(PARTS), races].sum().sum() - right <= 2
    assert table.loc[list(PARTS), "sound"].sum() == 0
    assert table.loc["healthy", "sound"] >= 40
    assert table.loc["healthy", list(PARTS)].sum() == 0


@pytest.mark.parametrize("part", ["outer race", "inner race"])
def test_a_race_whose_order_is_close_to_a_whole_number_is_not_taken_for_the_shaft(part):
    orders = {"bpfo": 3.053, "bpfi": 4.947, "bsf": 1.994, "ftf": 0.3816}
    found = said(make(part, orders=orders, impact=20), speed=1800, **orders)
    assert (found["part"], found["shaft_rpm"]) == (part, pytest.approx(1770, abs=3))


def test_impacts_with_no_slip_survive_the_whitening():
    found = said(make(speed=1800, jitter=0, orders=ORDERS | {"bpfo": 3.6}), speed=1800)
    assert found["part"] == "outer race"


@pytest.mark.parametrize("hz", [29.5, 59, 100, 120, 2.3 * 29.5])
def test_impacts_from_elsewhere_raise_no_alarm(hz):
    knocks = make(orders=ORDERS | {"bpfo": hz / 29.5}, jitter=0)
    assert said(knocks, bpfo=3.41, bsf=2.02)["verdict"] == "cannot tell"


def test_two_tones_a_fault_frequency_apart_raise_no_alarm():
    tones = sum(np.sin(2 * np.pi * hz * TIME) for hz in (2500, 2500 + 29.5 * ORDERS["bpfo"]))
    sound = make(impact=0)
    assert "part" not in said(changed(sound, sound.samples + tones))


def knocked():
    sound, rng = make(impact=0), np.random.default_rng(0)
    return changed(sound, sound.samples + 15 * (rng.random(len(sound)) < 0.001))


@pytest.mark.parametrize(
    ("recording", "options", "cause"),
    [
        (make(seconds=0.5), {}, "revolutions"),
        (make(seconds=0.01), {}, "too few samples"),
        (make(rate=2000), {}, "too low"),
        (make(rate=5000), {}, "too low"),
        (make(), {"speed": 0}, "stopped"),
        (make(), {"speed": None}, "--speed"),
        (make(impact=0, velocity=0), {}, "stopped"),
        (changed(make(), np.zeros(len(TIME))), {}, "barely moves"),
        (changed(make(), np.full(len(TIME), np.nan)), {}, "barely moves"),
        (ramped(make(impact=0, velocity=0.1), 0.3), {}, "speed"),
        (changed(make(), make().samples.clip(-2, 2)), {}, "clipped"),
        (make(orders=ORDERS | {"bpfo": 4}, jitter=0), {"bpfo": 4}, "repeat at 4.00"),
        (changed(make(), np.r_[1e200, make().samples[0]]), {}, "too large"),
        (knocked(), {}, "no known order"),
        (replace(make(impact=0), units=("mm/s",)), {}, "record the acceleration"),
        (
            induction.simulate(rate=12_000, phases=1).samples[0],
            {"rate": 12_000, "speed": 2900},
            "hum",
        ),
    ],
)
def test_what_cannot_be_judged_says_why(recording, options, cause):
    found = said(recording, **options)
    assert found["verdict"] == "cannot tell"
    assert cause in found["reason"]


def test_a_current_is_no_vibration():
    assert "no vibration channel" in said(induction.demo("mild"))["reason"]


def test_gaps_missing_samples_and_idle_channels_do_not_hide_a_fault():
    x = make().samples[0].copy()
    x[3000] = np.nan
    rows = np.vstack([0 * TIME, make(impact=0, seed=1).samples[0], x])
    found = said(wb.Recording(rows, 12_000, ("a", "b", "c"), gaps=(Gap(6000, 0.3),)))
    assert found["part"] == "outer race"


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_the_lines_do_not_depend_on_the_scale(scale):
    found = said(changed(make(), scale * make().samples))
    for figure in ("defect_db", "depth"):
        assert found[figure] == pytest.approx(said(make())[figure], abs=0.01)


def test_the_figures_of_a_sine_in_g_need_no_geometry():
    x = wb.read(0.1 * np.sin(2 * np.pi * 29.5 * TIME), 12_000)
    options = {"speed": 1770, "unit": "g", "machine_class": "medium-rigid"}
    [found] = wb.diagnose("bearings", x, **options)
    assert "geometry" in found["reason"]
    velocity = 980.665 / (2 * np.pi * 29.5) / np.sqrt(2)
    expected = {"velocity": velocity, "velocity_1x": velocity, "kurtosis": 1.5, "crest": 2**0.5}
    assert {k: found["figures"][k] for k in expected} == pytest.approx(expected, rel=0.01)
    assert found["figures"]["velocity_2x"] < 0.01
    assert found["figures"]["zone"] == "C"
    assert "velocity" not in said(x)


@pytest.mark.parametrize(
    ("velocity", "machine", "zone", "verdict"),
    [
        (2.6, "medium-rigid", "B", "mild"),
        (3.0, "medium-rigid", "C", "severe"),
        (4.7, "medium-flexible", "C", "severe"),
        (7.3, "large-rigid", "D", "severe"),
        (6.9, "large-flexible", "B", "mild"),
        (6.9, "", "B to D", "mild"),
        (7.3, "", "C to D", "severe"),
    ],
)
def test_the_zone_grades_a_defect_and_makes_none(velocity, machine, zone, verdict):
    found = said(make(velocity=velocity), machine_class=machine)
    assert (found["zone"], found["verdict"]) == (zone, verdict)
    assert said(make(impact=0, velocity=velocity), machine_class=machine)["verdict"] == "healthy"


def test_a_baseline_serves_its_own_bearing_at_its_own_speed():
    def entry(group, speed=1770, label=None, **options):
        facts = {"group": group, "speed": speed, "label": label}
        return Entry(f"{group} {speed} {options}", make(speed=speed, **options), facts)

    sound = [entry("a", speed, "ok", impact=0, velocity=speed / 1770) for speed in (1770, 2950)]
    mislabelled = entry("a", label="ok")
    model = wb.fit("bearings", [*sound, mislabelled], **ORDERS)
    assert list(model.screened) == [mislabelled.file]
    later = [entry(*key, velocity=2.5) for key in (("a",), ("a", 2950), ("a", 1200), ("b",))]
    found = wb.diagnose("bearings", later, model=model).table
    assert list(found["verdict"]) == ["severe", "mild", "mild", "mild"]
    assert list(found["velocity_rise"].notna()) == [True, True, False, False]


@pytest.mark.parametrize(("hiss", "verdict"), [(0.5, "healthy"), (3, "cannot tell")])
def test_a_bearing_that_has_grown_loud_with_no_lines_is_not_cleared(hiss, verdict):
    model = wb.fit("bearings", make(impact=0), speed=1770, **ORDERS)
    later = make(impact=0, seed=1)
    level = np.diff(later.samples).std() / np.sqrt(2)
    noise = np.random.default_rng(0).normal(0, hiss * level, later.samples.shape)
    assert said(changed(later, later.samples + noise), model=model)["verdict"] == verdict


def test_a_saved_feature_table_is_judged_alike(tmp_path):
    table = wb.features("bearings", bearing.example())
    table.to_csv(tmp_path / "features.csv", index=False)
    ours, saved = (wb.diagnose("bearings", t).table for t in (table, tmp_path / "features.csv"))
    assert list(ours["reason"]) == list(saved["reason"])
    assert list(ours["verdict"]) == list(table["label"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bpfo": 107.4, "bpfi": 162.2, "ftf": 11.9}, "not hertz"),
        ({"bpfo": -1}, "positive"),
        ({"balls": 9}, "pitch_diameter"),
        ({"machine_class": "big"}, "large-rigid"),
        ({"unit": "V"}, "such as g"),
        ({"velocity_mild": 2}, "velocity_severe"),
        ({"bearing": "6205"}, "bearing_table"),
    ],
)
def test_a_bad_setting_is_refused(options, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        said(make(), **options)


def test_the_evidence_marks_the_harmonics_and_sidebands():
    figure = evidence(
        Entry("x", make("inner race"), {"speed": 1750}), None, None, Settings(**ORDERS)
    )
    marks = {dots.label: dots["hz"] / 29.5 for dots in figure.traverse(specs=[hv.Scatter])}
    assert marks["harmonics"] == pytest.approx(ORDERS["bpfi"] * np.arange(1, 6), rel=0.002)
    assert marks["sidebands"][:2] == pytest.approx(ORDERS["bpfi"] + np.array([-1, 1]), rel=0.003)


@pytest.mark.parametrize("state", ["healthy", "mild", "severe"])
def test_a_rehearsal_gets_its_grade(state, tmp_path):
    assert rehearse("bearings", str(tmp_path), state=state, seconds=2).verdict == state
