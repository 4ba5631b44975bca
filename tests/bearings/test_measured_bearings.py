"""The scores in the manual, on measured rigs."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from scipy.signal import butter, sosfiltfilt

import workbench as wb
from workbench.cli import main

SKF = {"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 2.3567, "ftf": 0.3983}
REXNORD = {"balls": 16, "ball_diameter": 0.331, "pitch_diameter": 2.815, "contact_angle": 15.17}


def judged(table, **options):
    verdicts = wb.diagnose("bearings", table, **options).table
    return table[["file", "label"]].join(verdicts.drop(columns="file"))


@pytest.fixture(scope="module")
def cwru(measured):
    return wb.Dataset.open(measured / "data/bearings/cwru")


@pytest.fixture(scope="module")
def ims(measured):
    return wb.Dataset.open(measured / "data/bearings/ims")


def bearing_of(ims, number, **options):
    return wb.features("bearings", ims, channels={"vibration": number}, **REXNORD, **options)


@pytest.mark.parametrize("error", [-0.04, 0, 0.04])
def test_the_cwru_races_are_named_even_from_a_poor_speed(cwru, error):
    entries = [wb.Dataset.open(e, speed=e.facts["speed"] * (1 + error)) for e in cwru]
    rows = judged(wb.features("bearings", entries, **SKF))
    named = rows.dropna(subset="part")
    assert list(named["part"]) == list(named["label"])
    races, balls = (rows[rows["label"].str.endswith(word)] for word in ("race", "ball"))
    assert all(races[races["part"].isna()]["file"].str.startswith("OR014"))
    assert "healthy" not in set(races["verdict"])
    assert "healthy" not in set(balls["verdict"])
    assert rows["verdict"].iloc[-1] == "healthy"
    assert list(rows["shaft_rpm"]) == pytest.approx(list(cwru.manifest["speed"]), abs=3)


def test_against_a_sound_bearing_no_damaged_ball_is_cleared(cwru):
    table = wb.features("bearings", cwru, **SKF).drop(columns="group")
    rows = judged(table, model=wb.fit("bearings", table))
    assert list(rows["label"][rows["verdict"] == "healthy"]) == ["healthy"]
    named = rows.dropna(subset="part")
    assert list(named["part"]) == list(named["label"])


def test_another_bearings_orders_name_no_part_and_clear_no_clear_fault(cwru):
    clear = [e for e in cwru if e.file.startswith(("IR", "OR007", "OR021"))]
    found = wb.diagnose("bearings", clear, bpfo=4.3, bpfi=6.7, bsf=2.9, ftf=0.39)
    assert found.counts == {"cannot tell": 10}


def test_the_four_ims_bearings_are_cleared_while_sound(ims):
    sound = [entry for entry in ims if entry.facts["run"] <= 500]
    counts = Counter(v for n in (1, 2, 3, 4) for v in judged(bearing_of(sound, n))["verdict"])
    # In one file of the third bearing, no line confirms the speed.
    assert counts["healthy"] >= 30
    assert counts["healthy"] + counts["cannot tell"] == 32


def test_the_run_to_failure_is_named_early_and_graded_by_a_model(ims):
    table = bearing_of(ims, 1)
    alone = judged(table).set_index(table["run"])
    assert set(alone.loc[535:975, "part"]) == {"outer race"}
    own = judged(table, model=wb.fit("bearings", table[:4])).set_index(table["run"])
    assert set(own.loc[:520, "verdict"]) == {"healthy"}
    assert set(own.loc[535:975, "part"]) == {"outer race"}
    assert own.loc[975, "verdict"] == "severe"
    assert alone.loc[984, "verdict"] == own.loc[984, "verdict"] == "cannot tell"


def test_a_fleet_shows_the_rise(ims, tmp_path):
    wb.fit("bearings", ims[1:5], **REXNORD).save(tmp_path / "m")
    words = ["--method=bearings", f"--model={tmp_path / 'm'}", "--reports=none"]
    assert main(["fleet", ims.origin, *words, f"--out={tmp_path / 'out'}"]) == 0
    [machine] = json.loads((tmp_path / "out/fleet.json").read_bytes())["machines"]
    assert machine["verdict"] in ("mild", "severe")
    assert "<polyline" in (tmp_path / "out/index.html").read_text("utf-8")


@pytest.fixture(scope="module")
def races(cwru):
    """The ten records of a race whose pit shows."""
    return [e for e in cwru if e.file.startswith(("IR", "OR007", "OR021"))]


def test_the_other_laboratories_rigs(measured):
    rows = judged(wb.features("bearings", measured / "data/bearings/other-rigs"))
    sound = rows["label"] == "healthy"
    assert list(rows["part"][~sound]) == list(rows["label"][~sound])
    doubted = rows[sound & (rows["verdict"] != "healthy")]
    reasons = dict(zip(doubted["file"], doubted["reason"], strict=True))
    assert "strong impacts" in reasons.pop("uestc_N_800_2.wav")  # It knocks as hard as a defect.
    # Their spectra have the lines of the record at 1,200 rpm, and none at their stated speeds.
    assert list(reasons) == ["hit_Normal_600.wav", "hit_Normal_900.wav"]
    assert all("suit a shaft at 120" in reason for reason in reasons.values())


def test_with_no_geometry_the_race_is_guessed_and_no_sound_bearing_alarms(measured, races, ims):
    others = wb.Dataset.open(measured / "data/bearings/other-rigs")
    others = [replace(e, facts={k: e.facts[k] for k in ("label", "speed")}) for e in others]
    rows = judged(wb.features("bearings", [*races, *others]))
    faulty = rows["label"] != "healthy"
    assert list(rows["likely_part"][faulty]) == list(rows["label"][faulty])
    assert set(rows["verdict"][~faulty]) == {"healthy", "cannot tell"}
    assert set(wb.diagnose("bearings", ims[:8]).counts) <= {"healthy", "cannot tell"}


@pytest.mark.parametrize("times", [1 / 60, 0.105, 0.5, 0.66, 0.743, 0.88, 1.15, 1.345, 1.51])
def test_a_speed_far_off_names_no_part_and_clears_no_fault(races, times):
    entries = [wb.Dataset.open(e, speed=e.facts["speed"] * times) for e in races]
    found = wb.diagnose("bearings", entries, **SKF)
    assert found.counts == {"cannot tell": 10}
    assert all("mpacts repeat at" in entry["reason"] for entry in found)


@pytest.mark.parametrize("change", [500, 1000, "in/s", "ips"])
def test_a_fault_with_its_ringing_filtered_away_is_not_cleared(races, change):
    for entry in races:
        recording = entry.load()
        if isinstance(change, str):
            recording = recording.to(change, assume="g")
        else:
            low_pass = butter(8, change, fs=recording.rate, output="sos")
            recording = replace(recording, samples=sosfiltfilt(low_pass, recording.samples))
        [found] = wb.diagnose("bearings", recording, speed=entry.facts["speed"], **SKF)
        assert found["verdict"] != "healthy"
        assert found["figures"].get("part") in (None, entry.facts["label"])


def test_two_pole_pumps_do_not_lock_on_to_the_mains(measured):
    speeds = wb.diagnose("bearings", measured / "data/pumps").table["shaft_rpm"]
    assert speeds.between(2971, 2981).all()  # as the set's notes give them
