import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.recording import Gap
from workbench.signals.quality import flaws, summarize

T = np.arange(20_000) / 5000
SINE = np.sin(2 * np.pi * 49.9 * T + 0.3)
NOISE = np.random.default_rng(0).normal(size=len(T))


def found(x, name="x"):
    return [(flaw.kind, flaw.seconds) for flaw in flaws(wb.Recording(x, 5000, (name,)))]


def spoilt(x, value, count=200):
    x = x.copy()
    x[5000 : 5000 + count] = value
    return x


@given(st.floats(0.3, 400), st.floats(1.5, 3000), st.floats(-2, 2), st.sampled_from([0, 0.3]))
def test_rounded_sine_is_sound(hz, levels, offset, noise):
    assert found(np.round(levels * np.sin(2 * np.pi * hz * T) + offset + noise * NOISE)) == []


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("x", np.sin(2 * np.pi * 50 * T)),
        ("x", np.sign(SINE)),
        ("x", np.maximum(SINE, 0)),
        ("x", np.round(0.2 * NOISE)),
        ("speed", np.full(len(T), 1500.0)),
        ("speed", np.clip(3000 * np.sin(6 * T), 0, 1500)),
        ("speed", np.clip(3000 * np.sin(6 * T), -1500, 1500)),
        ("speed", np.repeat([500.0, 2000, 1000, 2000], 5000)),
    ],
)
def test_sound_signal(name, x):
    assert found(x, name) == []


@pytest.mark.parametrize(
    ("name", "x", "kind", "seconds"),
    [
        ("x", np.clip(SINE, -0.9, 0.9), "clipping", 0.0028),
        ("x", np.clip(np.round(140 * SINE + NOISE), -128, 127), "clipping", 0.0028),
        ("x", np.minimum(4 * T - T**2 + 0.01 * NOISE, 3), "clipping", 1),
        ("x", np.full(len(T), 0.02), "flat", 0),
        ("x", SINE[np.arange(len(T)) // 44 * 44], "repeats", 0),
        ("speed", np.round(1500 + 3 * NOISE[(np.arange(len(T)) / 43.7).astype(int)]), "repeats", 0),
        ("speed", 0 * T, "flat", 0),
        ("x", spoilt(SINE, 0), "dropout", 1),
        ("x", spoilt(SINE, SINE[5000], 130), "dropout", 1),
        ("torque", spoilt(3 + 0.01 * NOISE, 0), "dropout", 1),
        ("x", spoilt(SINE, np.nan, 1), "non-finite", 1),
        ("x", spoilt(SINE, np.inf), "non-finite", 1),
    ],
)
def test_flaw_and_its_time(name, x, kind, seconds):
    assert found(x, name) == [(kind, pytest.approx(seconds, rel=0.1))]


def test_coarsely_sampled_clipping():
    x = np.clip(np.sin(2 * np.pi * T * 5000 / 20 + 0.1), -0.7, 0.7)
    assert [kind for kind, _ in found(x)] == ["clipping"]


def test_summary_counts_gaps_in_its_times_and_keeps_text_as_text():
    recording = wb.Recording(spoilt(SINE, np.nan), 5000, ("<b>",), gaps=(Gap(100, 2.0),))
    summary = json.loads(json.dumps(summarize(recording), allow_nan=False))
    assert [(f["kind"], f["seconds"]) for f in summary["flaws"]] == [
        ("gap", 0.0198),
        ("non-finite", 3),
    ]
    assert summary["channels"][0]["rms"] == pytest.approx(0.5**0.5, rel=1e-3)
    assert "&lt;b&gt; has 200 of 20,000 samples missing" in recording._repr_html_()
