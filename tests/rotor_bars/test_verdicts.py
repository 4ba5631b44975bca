"""The verdict with no model, on sums of sines and on the measured set."""

import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, hilbert, sosfilt
from sklearn.metrics import roc_auc_score

import workbench as wb
from workbench.io.dataset import Dataset, Entry
from workbench.recording import Gap
from workbench.simulate.induction import Motor, operating_point, simulate

BROKEN = {"lower": -38, "upper": -43, "fifth": -44, "shaft": -55}
ALARMS = ("mild", "severe")


def judge(recording, **options):
    return wb.diagnose("rotor-bars", recording, **options)[0]


def survey(current, choose, *, count=40, nameplate=None):
    """Count the verdicts on random motors. `nameplate` is the range of given over true slip."""
    entries = []
    for seed in range(count):
        draw = np.random.default_rng([seed, 1]).uniform
        motor = {"hz": draw(30, 60), "slip": draw(0.015, 0.05), "poles": 2 + 2 * (seed % 3)}
        motor |= {"swing_hz": draw(1, 6), "rate": 1000} | choose(draw)
        facts = {}
        if nameplate:
            facts["speed"] = (
                120 * motor["hz"] / motor["poles"] * (1 - motor["slip"] * draw(*nameplate))
            )
        entries.append(Entry(str(seed), current(seed, **motor), facts))
    verdicts = wb.diagnose("rotor-bars", Dataset(entries)).table["verdict"]
    return Counter("alarm" if verdict in ALARMS else verdict for verdict in verdicts)


def pair(draw, levels=(-42, -30)):
    lower = draw(*levels)
    return {"lower": lower, "upper": lower - draw(0, 8), "harmonics": False}


def cage(draw, levels=(-42, -30)):
    lines = pair(draw, levels)
    return lines | {"fifth": lines["lower"] - draw(3, 12), "harmonics": True}


def test_the_measured_set(measured):
    folder = Dataset.open(measured / "data" / "rotor-bars")
    table = wb.diagnose("rotor-bars", folder).table
    broken = folder.manifest["label"] == "broken"
    assert table["verdict"][broken].isin(ALARMS).sum() == 20
    assert not table["verdict"][~broken].isin(ALARMS).any()
    # The rest read -50 dB or more, as one broken bar does in other motors.
    assert (table["verdict"][~broken] == "healthy").sum() >= 130
    assert table["slip"][broken].to_numpy() == pytest.approx(0.061, abs=0.002)
    assert table["sideband_db"][broken].to_numpy() == pytest.approx(-34, abs=1)
    assert table["slip"][~broken].dropna().to_numpy() == pytest.approx(0.05, abs=0.007)


@pytest.fixture(scope="module")
def shorts(measured):
    folder = Dataset.open(measured / "data" / "stator-shorts")
    return Dataset(Entry(entry.file, entry.load(), {}) for entry in folder)


@pytest.mark.parametrize("options", [{}, {"speed": 1725, "poles": 4}, {"span": (3, 5)}])
def test_an_unloaded_motor_with_shorted_turns_raises_no_alarm(shorts, options):
    assert wb.diagnose("rotor-bars", shorts, **options).counts == {"cannot tell": 39}


def test_the_unbalance_of_one_second_shows_the_shorted_turns(shorts):
    table = wb.diagnose("rotor-bars", shorts, span=(2, 3)).table
    assert not table["verdict"].isin(ALARMS).any()
    assert roc_auc_score(~table["file"].str.contains("HLT"), table["unbalance"]) >= 0.98
    assert (table["findings"].astype(bool) == (table["unbalance"] > 0.1)).all()


@given(st.floats(25, 65), st.floats(0.02, 0.09), st.floats(-42, -25), st.floats(1000, 9000))
def test_figures_are_exact_between_bins_and_at_any_rate(current, hz, slip, level, rate):
    lines = BROKEN | {"lower": level, "upper": level - 5}
    found = judge(current(hz=hz, slip=slip, rate=rate, seconds=8, **lines))
    assert found["verdict"] in ALARMS
    assert found["figures"]["supply_hz"] == pytest.approx(hz, abs=0.005)
    assert found["figures"]["slip"] == pytest.approx(slip, abs=1e-4)
    assert found["figures"]["sideband_db"] == pytest.approx(level, abs=0.3)


@pytest.mark.parametrize("swing", [0, 0.02])
def test_broken_bars_are_found_with_no_speed(current, swing):
    counts = survey(current, lambda draw: cage(draw) | {"swing": swing})
    assert counts["alarm"] >= 38
    assert not counts["healthy"]


@pytest.mark.parametrize("swing_all", [True, False])
def test_a_swing_on_a_sound_motor_raises_no_alarm(current, swing_all):
    swinging = {"swing": 0.02, "swing_all": swing_all}
    lines = swinging | {"shaft": -55, "hz": 50}
    counts = survey(current, lambda draw: cage(draw, (-62, -52)) | lines)
    assert counts["healthy"] >= 34
    assert not counts["alarm"]
    assert survey(current, lambda _: swinging, count=15) == {"cannot tell": 15}


@pytest.mark.parametrize("swing_hz", [2.9, 2.96, 3, 3.05, 3.13])
@pytest.mark.parametrize("swing_all", [True, False])
@pytest.mark.parametrize(("level", "wrong"), [(-42, ["healthy"]), (-52, ALARMS)])
def test_a_swing_within_the_same_peak_misleads_no_verdict(
    current, swing_hz, swing_all, level, wrong
):
    lines = {"lower": level, "upper": level - 4, "fifth": level - 10, "swing_all": swing_all}
    for seed in range(5):
        found = judge(current(seed, slip=0.03, swing=0.02, swing_hz=swing_hz, **lines))
        assert found["verdict"] not in wrong


@pytest.mark.parametrize("load", [0.5, 1])
@pytest.mark.parametrize("swing", [0.03, 0.3])
def test_a_swing_at_exactly_the_given_speeds_sidebands_raises_no_alarm(current, load, swing):
    bare = Motor(eccentricity=0, fifth=0, seventh=0, pitch=0, residual_asymmetry=0)
    slip = operating_point(bare, load=load).slip
    physical = simulate(bare, load=load, swing=swing, swing_hz=100 * slip, rate=1000)
    plain = current(swing=swing, swing_hz=100 * slip, harmonics=False)
    for recording in (physical, plain):
        assert judge(recording, speed=3000 * (1 - slip))["verdict"] == "cannot tell"


def test_a_fan_that_passes_for_eccentricity_excuses_no_strong_pair(current):
    fan = {"swing": 2 * 10 ** (-50 / 20), "swing_hz": 15.5, "swing_all": False}
    for seed in range(20):
        found = judge(current(seed, lower=-28, upper=-30, rate=1000, **fan))
        assert found["verdict"] == "cannot tell"
        assert "lines 3 Hz either side of the supply, at -28 dB" in found["reason"]


@pytest.mark.parametrize(
    ("hz", "slip", "faint", "sound"),
    [(50, 0.03, -49, -51), (50, 0.008, -54, -57), (35, 0.03, -54, -56)],
    ids=["loaded", "lightly loaded", "behind a drive"],
)
def test_a_level_that_a_broken_bar_can_have_clears_no_motor(current, hz, slip, faint, sound):
    for level, verdict in {-45: "cannot tell", faint: "cannot tell", sound: "healthy"}.items():
        motor = current(hz=hz, slip=slip, lower=level, upper=level - 8, shaft=-55, floor=-95)
        assert judge(motor, speed=30 * hz * (1 - slip))["verdict"] == verdict


def waves(amplitudes, name="CH1", unit=""):
    """Return 10 s of sines, given their amplitudes by frequency."""
    time = np.arange(40_000) / 4000
    x = sum(size * np.sin(2 * np.pi * hz * time + hz) for hz, size in amplitudes.items())
    noise = np.random.default_rng(0).normal(0, 0.002 * x.std(), len(x))
    return wb.Recording(x + noise, 4000, (name,), (unit,))


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (waves({50: 325, 250: 8}), "mains voltage"),
        (waves({50: 325, 47: 0.3, 53: 0.1}), "mains voltage"),
        (waves({50: 325, 250: 8}, "Ia", "V"), "is a voltage"),
        (waves({50: 3.25, 250: 0.08}, "Kanal"), "a voltage or"),
        (waves({50: 0.007}, "Ia", "A"), "stopped motor"),
        (waves({50: 7}, "Ia", "mA"), "stopped motor"),
        (waves({50: 10, 250: 3.5, 350: 1.2, 25.75: 0.1, 74.25: 0.1}, "Ia"), "rectifier"),
        (waves({50: 10, 250: 2, 350: 1.4}, "Ia"), "mains-side"),
        (waves({100: 1, 24.25: 0.4, 48.5: 0.2}), "vibration"),
        (waves({100: 1, 75.75: 0.02, 124.25: 0.02}), "vibration"),
        (waves({25: 5}), "tachometer"),
        (waves({25 * k: 5 / k for k in range(1, 20, 2)}), "pulse train"),
    ],
)
def test_a_speed_clears_no_signal_but_a_running_motors_current(signal, words):
    found = judge(signal, speed=1455)
    assert found["verdict"] == "cannot tell"
    assert words in found["reason"]


def test_an_unnamed_channel_is_cleared_by_a_rotors_line_or_the_users_word(current):
    assert judge(replace(current(shaft=-60), channels=("CH1",)))["verdict"] == "healthy"
    bare = replace(current(), channels=("CH1",))
    assert judge(bare, speed=1455, channels={"current": "CH1"})["verdict"] == "healthy"


def test_a_trace_of_microseconds_is_told_to_record_for_seconds():
    trace = wb.Recording(np.sin(np.arange(2000) / 9), 1e9, ("CH1",))
    assert "record for 10 s" in judge(trace)["reason"]


def unbalanced(three, share):
    """Return the three phases with a negative sequence added, and with no names."""
    turns = np.exp(2j * np.pi * np.arange(3) / 3)[:, None]
    time = np.arange(len(three)) / three.rate
    backwards = share * np.sqrt(2) * three.samples.std() * turns * np.exp(100j * np.pi * time)
    return wb.Recording(three.samples + backwards.real, three.rate, ("CH1", "CH2", "CH3"))


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.45])
@pytest.mark.parametrize(("broken", "verdict"), [(0, "healthy"), (1, "mild")])
def test_unbalance_is_measured_and_changes_no_grade(share, broken, verdict):
    three = unbalanced(simulate(broken=broken, drift_hz=0, rate=1000), share)
    miswired = replace(three, samples=three.samples[[0, 2, 1]] * [[1], [-1], [1]])
    for found in map(judge, (three, miswired)):
        assert found["verdict"] == verdict
        assert found["figures"]["unbalance"] == pytest.approx(share, abs=0.003)
        assert ("unbalance of" in found["reason"]) == (share > 0.1)


@pytest.mark.parametrize(("share", "grades"), [(0.05, []), (0.14, ["mild"]), (0.4, ["severe"])])
def test_an_unbalance_is_a_finding_with_a_grade_of_its_own(share, grades):
    found = judge(unbalanced(simulate(drift_hz=0, rate=1000), share))
    assert [(f["finding"], f["grade"]) for f in found["findings"]] == [
        ("unbalance", g) for g in grades
    ]


def test_three_motors_of_different_sizes_are_no_unbalance():
    three = simulate(rate=1000)
    names = ("I motor1", "I motor2", "I motor3")
    found = judge(replace(three, samples=three.samples * [[1], [0.5], [2]], channels=names))
    assert (found["verdict"], found["findings"]) == ("healthy", [])


@pytest.mark.parametrize(
    ("spoil", "verdicts"),
    [
        (lambda x: x.clip(-0.7 * x.max(), 0.7 * x.max()), {"cannot tell"}),
        (lambda x: 0 * x, {"cannot tell"}),
        (lambda x: np.nan * x, {"cannot tell"}),
        (lambda x: x / 10, {"severe"}),
    ],
    ids=["clipped", "flat", "blank", "smaller"],
)
def test_a_measured_sound_motor_does_not_clear_the_broken_one_beside_it(measured, spoil, verdicts):
    rig = wb.Dataset.open(measured / "data/rotor-bars")
    broken, sound = (
        [entry.load().samples[0] for entry in rig if entry.facts["state"] == state]
        for state in ("broken bars", "normal")
    )
    names = ("I motor1", "I motor2")
    pairs = [wb.Recording([spoil(a), b], 7680, names) for a, b in zip(broken, sound, strict=True)]
    found = wb.diagnose("rotor-bars", pairs).table
    assert set(found["verdict"]) == verdicts
    assert found["reason"].str.contains("I motor1").all()


@pytest.mark.parametrize("other", ["In", "Neutral current", "I rms"])
def test_a_current_that_is_no_phase_does_not_stop_a_clearance(other):
    one = simulate(phases=1, rate=1000)
    both = wb.Recording([one.samples[0], 0 * one.samples[0]], 1000, ("Ia", other), ("A", "A"))
    assert judge(both)["verdict"] == "healthy"


@pytest.mark.parametrize("slip", [0.01, 0.02, 0.03, 0.05])
@pytest.mark.parametrize("swing_all", [True, False])
def test_a_belt_at_the_nameplates_speed_clears_no_broken_rotor(current, slip, swing_all):
    belt = {"swing": 0.01, "swing_hz": 1440 / 60, "swing_all": swing_all}
    broken = current(slip=slip, lower=-38, upper=-38, in_phase=True, **belt)
    assert judge(broken, speed=1440)["verdict"] == "cannot tell"


@pytest.mark.parametrize(("unit", "verdict"), [("", "cannot tell"), ("A", "healthy")])
def test_a_mains_voltage_that_is_named_as_a_current_is_not_cleared(current, unit, verdict):
    mains = replace(current(), samples=230 * np.sqrt(2) * current().samples, units=(unit,))
    assert judge(mains, speed=1455)["verdict"] == verdict


def test_a_lost_phase_is_an_unbalance_and_an_idle_input_is_none():
    three = simulate(rate=1000)
    a, b, _ = three.samples
    assert judge(replace(three, samples=[a, -a, 0 * a]))["figures"]["unbalance"] > 0.99
    assert "unbalance" not in judge(replace(three, samples=[a, b, 0 * a]))["figures"]


@pytest.mark.parametrize(("seconds", "verdict"), [(10, "healthy"), (1, "cannot tell")])
def test_distortion_and_eccentricity_are_mentioned_and_change_no_grade(seconds, verdict):
    lines = {50.02: 10, 250.1: 1, 350.14: 0.5, 650.26: 0.4, 25.77: 0.316, 74.27: 0.3}
    found = judge(waves(lines).between(0, seconds))
    assert found["verdict"] == verdict
    assert found["figures"]["thd"] == pytest.approx(np.sqrt(1.41) / 10, rel=0.01)
    assert found["figures"]["eccentricity_db"] == pytest.approx(-30, abs=0.2)
    assert "(THD) is 12%" in found["reason"]
    assert "uneven air gap" in found["reason"]


def test_a_long_recording_takes_less_memory_again_than_its_samples():
    three = replace(simulate(seconds=30, rate=25_600), channels=("A", "B", "C"), units=())
    judge(three.between(0, 2))  # the imports
    tracemalloc.start()
    judge(three)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < three.samples.nbytes


@pytest.mark.parametrize("swing_hz", [1, 2.5, 4.17, 6, 12])
@pytest.mark.parametrize("bare", [False, True])
def test_nor_does_a_swing_from_the_dq_equations(swing_hz, bare):
    motor = Motor(eccentricity=0, fifth=0, seventh=0, pitch=0) if bare else Motor()
    found = judge(simulate(motor, swing=0.08, swing_hz=swing_hz, rate=1000))
    unsure = bare or swing_hz == 4.17  # twice the slip frequency
    assert found["verdict"] == ("cannot tell" if unsure else "healthy")


def test_nor_does_a_randomly_varying_load(current):
    for seed in range(20):
        sound = current(seed, shaft=-55, rate=1000)
        load = sosfilt(
            butter(2, 4, fs=1000, output="sos"), np.random.default_rng(seed).normal(size=len(sound))
        )
        found = judge(replace(sound, samples=sound.samples * (1 + 0.03 * load / load.std())))
        assert found["verdict"] not in ALARMS


def test_a_bare_pair_is_never_cleared_and_a_speed_settles_it(current):
    assert not survey(current, pair, count=20)["healthy"]
    for nameplate in [(1, 1), (0.8, 1.6)]:
        counts = survey(current, lambda draw: pair(draw) | {"hz": 50}, nameplate=nameplate)
        assert counts["alarm"] >= 26  # the phases are random, and a third take a swing's shape
        assert not counts["healthy"]


def test_one_second_at_a_high_slip_and_a_high_noise_floor(current):
    def short(draw):
        return {"hz": 50, "slip": draw(0.08, 0.2), "seconds": 1, "floor": -50, "poles": 4}

    broken = survey(current, lambda draw: pair(draw, (-36, -25)) | short(draw), nameplate=(1, 1))
    assert broken["alarm"] >= 16  # at such slips, half of all random phases are a swing's shape
    assert not broken["healthy"]
    assert not survey(current, short, nameplate=(1, 1))["alarm"]
    quieter = survey(current, lambda draw: short(draw) | {"floor": -58}, nameplate=(1, 1))
    assert quieter["healthy"] >= 36
    faint = survey(
        current, lambda draw: pair(draw, (-42, -36)) | short(draw), count=300, nameplate=(1, 1)
    )
    assert not faint["healthy"]


@pytest.mark.parametrize("poles", [2, 4, 6, 8])
def test_eccentricity_gives_a_sound_motors_slip(current, poles):
    found = judge(current(shaft=-55, poles=poles, slip=0.027))
    assert found["verdict"] == "healthy"
    assert found["figures"]["slip"] == pytest.approx(0.027, abs=2e-4)


@pytest.mark.parametrize("slip", [0.12, 0.16])
def test_a_high_slips_sidebands_are_not_taken_for_eccentricity(current, slip):
    assert judge(current(slip=slip, lower=-33, upper=-35))["verdict"] == "cannot tell"
    assert judge(current(slip=slip, lower=-33, upper=-35, fifth=-40))["verdict"] == "severe"


def test_a_motor_is_not_cleared_until_its_slip_is_known(current):
    found = judge(current())
    assert found["verdict"] == "cannot tell"
    assert "slips from 0.6 % to 10 %" in found["reason"]
    assert judge(current(), speed=1455)["verdict"] == "healthy"
    assert "not used" in judge(current(), speed=9000)["reason"]


@pytest.mark.parametrize(
    "unsteady",
    [{"drift": lambda t: 0.1 * np.sin(t / 2)}, {"drift": lambda t: t / 300}, {"slip_wander": 0.04}],
)
def test_drift_smears_no_sideband_in_a_long_record(current, unsteady):
    found = judge(current(seconds=60, rate=1000, **BROKEN, **unsteady))
    assert found["verdict"] == "mild"
    assert found["figures"]["sideband_db"] == pytest.approx(-38, abs=0.5)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seconds": 1, "slip": 0.02}, "too short"),
        ({"seconds": 0.1}, "too short"),
        ({"seconds": 40, "slip": 0.003}, "too light"),
        ({"floor": -41, "lower": None, "upper": None}, "noise"),
        ({"drift": lambda t: t / 2}, "drifts"),
        ({"rate": 130}, "too low"),
    ],
)
def test_cannot_tell_names_the_cause(current, changes, words):
    found = judge(current(**BROKEN | changes))
    assert found["verdict"] == "cannot tell"
    assert words in found["reason"]
    assert found["figures"]["supply_hz"] == pytest.approx(52.5 if "drift" in changes else 50, 0.02)


def test_a_short_record_is_told_the_seconds_that_it_needs(current):
    assert "needs 4 seconds" in judge(current(seconds=1, slip=0.02), speed=1470)["reason"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x, t: x.clip(-0.9, 0.9), "clipped"),
        (lambda x, t: x * (1 + 5 * (t < 0.5)), "start-up"),
        (lambda x, t: x * ((t < 7) | (t > 7.05)), "sticks at 0"),
        (lambda x, t: np.random.default_rng(0).normal(size=len(t)), "no supply line"),
        (lambda x, t: 0 * x + 3, "never moves"),
        (lambda x, t: x * np.nan, "too few"),
        (lambda x, t: np.where(abs(x) > 0.99, np.copysign(np.inf, x), x), "over range"),
        (lambda x, t: np.where(t % 0.2 < 0.001, np.nan, x), "s in a row, of 10 s"),
    ],
)
def test_a_spoilt_recording_gets_no_grade(current, spoil, words):
    clean = current(**BROKEN)
    found = judge(replace(clean, samples=spoil(clean.samples, np.arange(len(clean)) / clean.rate)))
    assert found["verdict"] == "cannot tell"
    assert words in found["reason"]


@given(st.integers(1, 400), st.floats(1, 1e5), st.integers(0, 99), st.floats(0, 3.2))
def test_any_short_signal_gets_an_answer(count, rate, seed, step):
    samples = np.sin(step * np.arange(count)) + np.random.default_rng(seed).normal(0, 0.1, count)
    assert judge(wb.Recording(samples, rate, ("Ia",)))["verdict"] == "cannot tell"


def test_a_rate_too_low_for_the_fifth_harmonic_still_gives_a_verdict():
    assert judge(simulate(broken=2, rate=250))["verdict"] == "severe"
    assert judge(simulate(broken=0, rate=250))["verdict"] == "healthy"


def test_a_swing_at_twice_the_slip_frequency_raises_no_alarm_without_the_fifth():
    swing_hz = 100 * operating_point(Motor()).slip
    assert judge(simulate(swing=0.04, swing_hz=swing_hz, rate=250))["verdict"] == "cannot tell"


def test_an_aliased_harmonic_is_no_sideband(current):
    assert judge(current(rate=397))["verdict"] == "cannot tell"  # 7 × 50 Hz folds to 47 Hz


def test_switching_ripple_is_not_the_supply(current):
    clean = current(hz=35.05, rate=10_000, **BROKEN)
    ripple = 0.8 * np.sin(0.8 * np.pi * np.arange(len(clean)))
    assert judge(replace(clean, samples=clean.samples + ripple))["verdict"] == "mild"


def test_scale_offset_and_channel_name_change_nothing(current):
    clean = current(**BROKEN)
    clamp = wb.Recording(2.5 + 0.01 * clean.samples, clean.rate, ("Channel A",), ("V",))
    assert judge(clamp)["figures"] == pytest.approx(judge(clean)["figures"])


def test_sound_phases_serve_when_one_is_clipped_or_idle():
    three = simulate(broken=1)
    a, b, c = three.samples
    found = judge(replace(three, samples=[a.clip(-12, 12), -b, 0 * c]))
    assert found["verdict"] == "mild"
    expected = judge(three)["figures"]["sideband_db"]
    assert found["figures"]["sideband_db"] == pytest.approx(expected, abs=0.3)


def test_no_spectrum_spans_a_gap_or_a_missing_sample(current):
    clean = current(**BROKEN)
    gapped = replace(
        clean, samples=np.delete(clean.samples, np.s_[5000:5013]), gaps=(Gap(5000, 0.0065),)
    )
    holed = replace(clean, samples=np.where(np.arange(len(clean)) == 5000, np.nan, clean.samples))
    for recording in (gapped, holed):
        assert judge(recording)["figures"]["sideband_db"] == pytest.approx(-38, abs=0.3)


def test_channels_that_may_not_be_currents_are_asked_about(current):
    x = current(**BROKEN).samples[0]
    both = wb.Recording([300 * x, x], 2000, ("CH1", "CH2"))
    assert "--channel current=NAME" in judge(both)["reason"]
    assert judge(both, channels={"current": "2"})["verdict"] == "mild"


def lagging(recording, degrees):
    """Return the samples with every line delayed by this angle."""
    return (hilbert(recording.samples[0]) * np.exp(-1j * np.radians(degrees))).real


@pytest.mark.parametrize("degrees", [0, 30, 90, 180])
def test_unnamed_channels_are_phases_only_at_a_phases_angle(current, degrees):
    mains, clamp = current(1, in_phase=True), current(in_phase=True, **BROKEN)
    both = wb.Recording([1.3 * mains.samples[0], lagging(clamp, degrees)], 2000, ("CH1", "CH2"))
    assert "--channel current=NAME" in judge(both)["reason"]


@pytest.mark.parametrize("names", [("CH1", "CH2"), ("Ia", "Ib")])
@pytest.mark.parametrize("degrees", [60, 120, 240])
@pytest.mark.parametrize("flicker", [0, 0.04])
def test_averaging_hides_no_fault_that_one_channel_shows(current, names, degrees, flicker):
    mains = current(1, in_phase=True, swing=flicker, swing_hz=8)
    clamp = current(in_phase=True, lower=-42, upper=-48, fifth=-50)
    found = judge(wb.Recording([1.6 * mains.samples[0], lagging(clamp, degrees)], 2000, names))
    assert found["verdict"] == "mild"
    assert found["figures"]["sideband_db"] == pytest.approx(-42, abs=0.3)
    assert f"{names[1]}, the worst" in found["reason"]


@pytest.mark.parametrize(("broken", "verdict"), [(0, "healthy"), (1, "mild")])
def test_one_motors_unnamed_phases_are_averaged(broken, verdict):
    three = simulate(broken=broken)
    found = judge(wb.Recording(three.samples * [[1], [-1], [1.1]], three.rate, ("A", "B", "C")))
    assert found["verdict"] == verdict
    assert "the worst" not in found["reason"]


def test_an_unnamed_channel_does_not_stand_in_for_a_clipped_one(current):
    mains, clamp = current(1, in_phase=True), current(in_phase=True, **BROKEN)
    both = [mains.samples[0], lagging(clamp, 120).clip(-0.9, 0.9)]
    found = judge(wb.Recording(both, 2000, ("CH1", "CH2")), speed=1455)
    assert "--channel current=NAME" in found["reason"]


@pytest.mark.parametrize(
    "name", ["Voltage L1", "Voltage L1 (V)", "Ua", "Spannung", "CH1 U voltage"]
)
def test_a_voltage_is_no_current_unless_the_user_says_so(current, name):
    voltage = replace(current(**BROKEN), channels=(name,), units=("V",))
    assert judge(voltage, speed=1455)["verdict"] == "error"
    assert judge(voltage, channels={"current": "1"})["verdict"] == "mild"


@pytest.mark.parametrize("name", ["CH1", "CH1 (V)", "CH1_Voltage", "clamp_mV"])
def test_a_scopes_input_in_volts_is_a_current_unless_the_user_says_not(current, name):
    clamp = replace(current(**BROKEN), channels=(name,))
    assert judge(clamp)["verdict"] == "mild"
    assert judge(clamp, channels={"voltage": "1"})["verdict"] == "error"


@pytest.mark.parametrize("slip", [0.001, 0.002, 0.004, 0.007, 0.08, 0.12, 0.2])
def test_a_nameplate_clears_no_broken_motor_that_runs_far_from_it(current, slip):
    for seed in range(8):
        found = judge(current(seed, slip=slip, lower=-34, upper=-40), speed=1440, poles=4)
        assert found["verdict"] != "healthy"


@pytest.mark.parametrize("load", [0.05, 0.1, 0.2, 1.6])
def test_nor_one_from_the_dq_equations(load):
    motor = Motor(eccentricity=0, pitch=0, inertia=0.1)
    found = judge(simulate(motor, broken=3, load=load, rate=1000), speed=2875)
    assert found["verdict"] != "healthy"


@pytest.mark.parametrize(
    "changes", [{}, {"swing": 0.02}, {"drift": lambda t: 0.03 * np.sin(t / 3)}]
)
def test_a_nameplate_clears_a_sound_motor_and_says_what_it_assumes(current, changes):
    least = 18 if "swing" in changes else 19  # a swing may fall on the given speed's sidebands
    assert survey(current, lambda _: changes, count=20, nameplate=(0.8, 1.6))["healthy"] >= least
    found = judge(current(**changes, swing_hz=2), speed=1440)
    assert "assumes that the motor was loaded" in found["reason"]


def test_a_current_that_wanders_as_real_ones_do_is_no_unloaded_cage(current):
    cleared = 0
    for seed in range(20):
        sound = current(seed, seconds=3, rate=1000)
        walk = np.random.default_rng(seed).normal(size=len(sound)).cumsum()
        wandering = sound.samples * (1 + 0.005 * (walk - walk.mean()) / walk.std())
        cleared += judge(replace(sound, samples=wandering), speed=1440)["verdict"] == "healthy"
    assert cleared >= 17


def test_a_swing_beyond_the_searched_slips_is_known_by_its_shape():
    bare = Motor(eccentricity=0, fifth=0, seventh=0, pitch=0)
    found = judge(simulate(bare, swing=0.08, swing_hz=9, rate=1000), speed=2875)
    assert found["verdict"] == "healthy"
    assert "swinging load" in found["reason"]


@pytest.mark.parametrize("poles", [8, 12])
def test_eccentricity_lines_are_not_called_a_swing(current, poles):
    lines = {"shaft": -35, "poles": poles, "in_phase": True}
    assert "swinging load" not in judge(current(**lines), poles=poles)["reason"]
    swinging = judge(current(**lines, swing=0.02, swing_hz=2.2), poles=poles)
    assert "lines 2.2 Hz either side" in swinging["reason"]


def test_an_over_range_phase_is_left_out():
    three = simulate(broken=1)
    a, b, c = three.samples
    assert judge(replace(three, samples=[np.where(a > 12, np.inf, a), b, c]))["verdict"] == "mild"


def test_a_wrong_rate_shows_against_the_stated_supply(current):
    entry = Entry("a", replace(current(**BROKEN), rate=4000), {"supply": 50})
    assert "sample rate" in judge(Dataset([entry]))["reason"]


@pytest.mark.parametrize(("broken", "verdict"), [(1, "mild"), (2, "severe"), (3, "severe")])
def test_the_bar_count_gives_the_number_broken(broken, verdict):
    found = judge(simulate(Motor(bars=28), broken=broken), bars=28)
    assert found["verdict"] == verdict
    assert found["figures"]["broken_bars"] == pytest.approx(broken, rel=0.2)


def test_grade_levels_are_settings(current):
    assert judge(current(**BROKEN), severe_db=-40)["verdict"] == "severe"
    assert judge(current(**BROKEN), mild_db=-36)["verdict"] == "cannot tell"
    assert judge(current(**BROKEN), mild_db=-30, severe_db=-20)["verdict"] == "healthy"
    with pytest.raises(wb.WorkbenchError, match="negative"):
        judge(current(), mild_db=45)


@pytest.mark.parametrize("broken", [0, 1])
def test_a_nameplate_speed_alone_tells_a_swing_from_a_cage_by_shape(broken):
    """With no harmonics and no eccentricity, the swing lies just where the nameplate points."""
    bare = Motor(fifth=0, seventh=0, pitch=0, eccentricity=0)
    slip = operating_point(bare, broken=broken).slip
    for seed, off in enumerate([0.75, 0.85, 1.15, 1.25]):
        swing = {} if broken else {"swing": 0.04, "swing_hz": 100 * slip * off}
        current = simulate(bare, broken=broken, phases=1, seed=seed, **swing)
        speed = 3000 * (1 - slip * (off if broken else 1))
        assert (judge(current, speed=speed)["verdict"] in ALARMS) == broken


@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        (("Pump current", "Fan current"), "error"),
        (("Pump current A", "Pump current B"), "mild"),
        (("Ia", "Neutral current"), "mild"),
    ],
)
def test_two_motors_in_one_file_are_not_taken_for_phases(names, verdict):
    assert judge(replace(simulate(broken=1, phases=2), channels=names))["verdict"] == verdict


@pytest.mark.parametrize(("share", "doubted"), [(1, False), (0.8, True)])
def test_a_given_rate_that_puts_the_supply_off_the_mains_is_doubted(share, doubted):
    motor = simulate(phases=1)
    reason = judge(replace(motor, rate=None), rate=share * motor.rate)["reason"]
    assert ("The supply is at 40 Hz" in reason) == doubted


def test_an_unnamed_channel_beside_a_named_one_can_show_a_fault(current):
    sound = current(1, shaft=-55)
    for other, verdict in ((current(**BROKEN), "mild"), (current(2), "healthy")):
        found = judge(wb.Recording([sound.samples[0], other.samples[0]], 2000, ("Ia", "CH2")))
        assert (found["verdict"], "CH2" in found["reason"]) == (verdict, True)


def test_a_lost_first_phase_is_a_severe_unbalance():
    three = simulate(rate=1000)
    a, hiss = three.samples[0], np.random.default_rng(0).normal(0, 0.01, len(three))
    [finding] = judge(replace(three, samples=[hiss, a, -a]))["findings"]
    assert finding["grade"] == "severe"
