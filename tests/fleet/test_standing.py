from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.diagnosis import Diagnosis
from workbench.io.dataset import Entry
from workbench.machines import Reading
from workbench.machines.standing import standing
from workbench.verdicts import WORST_FIRST, Finding

WORDS = {"h": "healthy", "m": "mild", "s": "severe", "?": "cannot tell", "x": "error"}


def history(verdicts, times=None):
    times = [year and f"{year}-03-02" for year in times] if times else None
    return [
        Reading(Entry("f", Path("f")), "", verdict, "Because.", time=times and times[i], digest=i)
        for i, verdict in enumerate(verdicts)
    ]


@pytest.mark.parametrize(
    ("letters", "label", "alarm"),
    [
        ("h", "healthy", False),
        ("hm", "mild, seen once", False),
        ("mhm", "mild, seen once", False),
        ("mm", "mild", True),
        ("m?m", "mild", True),
        ("sm", "mild", True),
        ("hs", "severe, unconfirmed", True),
        ("ms", "severe, unconfirmed", True),
        ("ss", "severe", True),
        ("ssx", "severe", True),
        ("ssh", "healthy", False),
        ("h?", "cannot tell", False),
        ("hx", "error", False),
    ],
)
def test_an_alarm_persists_unless_it_is_severe(letters, label, alarm):
    found = standing(history(map(WORDS.get, letters)))
    assert (found.label, found.alarm) == (label, alarm)


@pytest.mark.parametrize(
    ("letters", "times", "label"),
    [
        ("mm", ["2024", "2024"], "mild, seen once"),
        ("sh", ["2024", "2024"], "severe, unconfirmed"),
        ("h?", ["2024", "2024"], "healthy, out of date"),
        ("shh", [None, "2023", "2024"], "severe, unconfirmed"),
        ("xh", [None, "2024"], "error"),
        ("sh", ["2024", "2924"], "severe, unconfirmed"),
    ],
)
def test_a_recording_not_known_to_be_later_clears_nothing(letters, times, label):
    assert standing(history(map(WORDS.get, letters), times)).label == label


def test_a_copy_does_not_confirm_a_fault():
    assert not standing([replace(row, digest="same") for row in history(["mild", "mild"])]).alarm


@given(st.lists(st.sampled_from(WORST_FIRST), min_size=1))
def test_a_machine_is_healthy_only_if_its_newest_recording_is(verdicts):
    assert (standing(history(verdicts)).verdict == "healthy") == (verdicts[-1] == "healthy")


@pytest.mark.parametrize(
    ("letters", "verdict"),
    [
        ("hhhshhh", "healthy"),
        ("hhhhhhhmmm", "mild"),
        ("hhhhhhs?s?s", "severe"),
        ("hs", "severe"),
        ("hhhhhhhss", "severe"),
        ("hhhhhhhms", "mild"),
        ("hhhhhhhhs", "cannot tell"),
        ("???h", "cannot tell"),
        ("___h", "healthy"),
        ("hhh" + 297 * "?", "cannot tell"),
        (80 * "h" + 20 * "?", "cannot tell"),
        (40 * "h" + 20 * "?" + 40 * "h", "healthy"),
        (50 * "h" + "uuu" + 50 * "h", "cannot tell"),
        (50 * "h" + "u" + 50 * "h", "healthy"),
        (50 * "h" + "ss" + 50 * "_", "severe"),
        (50 * "h" + "s" + 50 * "_", "cannot tell"),
        (50 * "h" + "u" + 50 * "_", "cannot tell"),
        (20 * "hhhss" + "hhh", "severe"),
        (5 * (199 * "h" + "s") + "h", "healthy"),
        ("??", "cannot tell"),
    ],
)
def test_a_recording_of_many_windows_gets_the_worst_grade_that_persists(letters, verdict):
    """An underscore is an idle window, and `u` one with an unexplained change."""
    changed = Finding("changed", "mild", "It has changed.")
    rows = [
        {"file": "log", "verdict": WORDS.get(letter, "cannot tell"), "reason": "Because."}
        | {"idle": 1 if letter == "_" else None, "findings": (changed,) if letter == "u" else ()}
        for letter in letters
    ]
    [entry] = Diagnosis(pd.DataFrame(rows)).by_file()
    assert entry["verdict"] == verdict
    assert entry["findings"] == ([changed._asdict()] if "uuu" in letters else [])


def test_a_file_is_described_by_its_median_row():
    table = pd.DataFrame({"file": "a", "verdict": "mild", "loss": [0.10, 0.11, 0.06, 0.12, 0.09]})
    [entry] = Diagnosis(table.assign(reason="")).by_file()
    assert entry["figures"] == {"loss": 0.10}


def test_a_file_with_no_grade_gives_its_commonest_reason():
    table = pd.DataFrame({"reason": ["hot", "stopped", "hot"], "loss": [0.1, None, 0.2]})
    [entry] = Diagnosis(table.assign(file="a", verdict="cannot tell")).by_file()
    assert entry["reason"].startswith("hot")


@given(st.lists(st.sampled_from(WORST_FIRST)), st.sampled_from(["mild", "severe"]))
def test_a_file_that_ends_in_a_fault_is_never_healthy(verdicts, last):
    table = pd.DataFrame({"file": "log", "verdict": [*verdicts, last], "reason": "Because."})
    assert next(Diagnosis(table).by_file())["verdict"] != "healthy"
