"""The viewer, used by pointing and clicking alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.viewer import Viewer

pytestmark = pytest.mark.slow

CURVES = "renderers[1].data_source.data"
TONES = """
import numpy as np, workbench as wb
def tones(rate, first, second):
    time = np.arange(4 * rate) / rate
    x = np.sin(2 * np.pi * np.where(time < 2, first, second) * time)
    return wb.Recording(x + np.random.default_rng(0).normal(0, 0.01, len(x)), rate, ["x"], ["g"])
before, after = tones(4000, 300, 700), tones(5000, 450, 1100)
viewer = wb.view(before, after, speed=1500)
viewer
"""


def opened(lab, *cells):
    lab.write("view.ipynb", *cells)
    lab.open("view.ipynb")
    return Viewer(lab.page)


def numbers(viewer, name):
    """Return the numbers in what a panel's title says of its cursors."""
    said = viewer.read(name, "title.text").partition("Cursor")[2]
    return [float(number) for number in re.findall(r"\d+\.?\d*", said)]


def highest(viewer):
    xs, ys = (viewer.read("spectrum", f"{CURVES}.{key}.map(a => [...a])") for key in ("xs", "ys"))
    return [x[y.index(max(y))] for x, y in zip(xs, ys, strict=True)]


def test_an_overlay_follows_the_zoom_and_its_code_draws_it_again(lab):
    viewer = opened(lab, TONES, "")
    assert viewer.read("spectrum", f"{CURVES}.name") == ["before: x", "after: x"]
    assert len(set(viewer.read("spectrum", f"{CURVES}.colour"))) == 2
    viewer.drag("waveform", 0.3, 1.7)
    assert highest(viewer) == pytest.approx([300, 450], abs=1)
    viewer.press("Zoom out")
    viewer.drag("spectrogram", 2.3, 3.7)
    assert highest(viewer) == pytest.approx([700, 1100], abs=1)

    viewer.point("spectrum", 1100)
    expect(lab.page.locator(".bk-tooltip-content").last).to_contain_text(
        re.compile(r"order:\s*4[34]")
    )
    viewer.choose("Axis", "orders")
    assert highest(viewer) == pytest.approx([28, 44], abs=0.05)
    viewer.choose("Show as", "mm/s")
    assert viewer.read("spectrum", "left[0].axis_label") == "dB re 1 mm/s"

    lab.retype(1, f"{viewer.code()}\nprint('peak', round(wb.spectrum(parts[1]).peaks().hz[0]))")
    lab.run_all()
    expect(lab.page.get_by_text("peak 1100")).to_be_visible()
    assert lab.page.problems == []


def test_a_mistake_is_explained_and_can_be_taken_back(lab):
    viewer = opened(lab, TONES)
    viewer.choose("Keep from (Hz)", 9000)
    expect(lab.page.locator(".workbench-status")).to_contain_text("half the rate")
    viewer.choose("Keep from (Hz)", 500)
    expect(lab.page.locator(".workbench-status")).to_have_text("")
    assert highest(viewer) == pytest.approx([700, 1100], abs=1)


def test_a_broken_rotors_sidebands_are_found_by_clicking(lab, measured, tmp_path):
    folder = measured / "data/rotor-bars"
    load = f"[e for e in wb.Dataset.open({str(folder)!r}) if e.facts['label'] != 'healthy'][0]"
    viewer = opened(lab, f"import workbench as wb\nwb.view({load})")
    viewer.drag("spectrum", 10, 200)
    viewer.drag("spectrum", 40, 80)
    viewer.click("spectrum", 60.1)
    viewer.click("spectrum", 52.7)
    lab.page.screenshot(path=tmp_path / "rotor.png")
    # The set's notes give a slip near 0.061, and so sidebands 7.3 Hz from the supply.
    assert numbers(viewer, "spectrum") == pytest.approx([60, 7.3], abs=0.2)
    assert lab.page.problems == []


def test_the_ims_outer_race_is_found_in_a_waterfall_by_clicking(lab, measured, tmp_path):
    run = f"wb.Dataset.open({str(measured / 'data/bearings/ims')!r})[:-1]"
    viewer = opened(lab, f"import workbench as wb\nwb.view({run})")
    assert len(viewer.read("envelope", f"{CURVES}.name")) == 24
    viewer.choose("Level", "linear")
    viewer.click("envelope", 237)
    lab.page.screenshot(path=tmp_path / "ims.png")
    assert numbers(viewer, "envelope") == pytest.approx([236.4, 7.092], rel=0.005)
    assert lab.page.problems == []
