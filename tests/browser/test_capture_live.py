"""The capture notebook's recorder, driven in JupyterLab."""

import re
import socket

import pandas as pd
import pytest
from playwright.sync_api import expect

import workbench as wb

pytestmark = pytest.mark.slow

LIVE_TRACE = """() => [...Bokeh.index.roots].map(view => view.model)
    .find(plot => plot.below?.[0].axis_label === "Time before now (s)")
    .renderers[0].data_source"""


def test_the_recorder_shows_records_stops_and_lets_go(lab):
    page = lab.page
    lab.open("00_capture.ipynb")
    panel = page.locator(".workbench-recorder")
    status, verdict = panel.locator(".workbench-status"), panel.locator(".workbench-verdict")

    link, takes = panel.locator(".workbench-link"), panel.locator(".workbench-takes tbody tr")

    def press(name):
        panel.get_by_role("button", name=name, exact=True).click()

    def enter(label, text):
        panel.get_by_label(label, exact=True).first.fill(text)
        page.keyboard.press("Tab")

    press("Connect")
    expect(panel.locator(".workbench-level").first).to_contain_text("A RMS")
    first = page.evaluate(f"({LIVE_TRACE})().data.y.join()")
    page.wait_for_function(f"first => ({LIVE_TRACE})().data.y.join() !== first", arg=first)
    page.wait_for_function(f"({LIVE_TRACE})().tags.length")  # the receipt for a frame

    enter("Label", "stopped early")
    enter("Scale", "100")
    enter("Seconds", "100")
    press("Record")
    expect(panel.locator(".progress-bar").last).not_to_have_attribute("style", re.compile(": 0%"))
    press("Stop")
    expect(status).to_contain_text("with no gap")
    expect(verdict).to_contain_text(re.compile("Severe|Cannot tell"))
    rehearsal, stopped = wb.Dataset.open(lab.folder / "captures" / "simulated-rotor-bars")
    assert stopped.facts["label"] == "stopped early" and stopped.load().duration < 100
    gains = stopped.load().samples.std(axis=1) / rehearsal.load().samples.std(axis=1)
    assert gains == pytest.approx([100, 1, 1], rel=0.05)  # Only the first phase was scaled.

    press("Disconnect")
    expect(link).to_have_text("Disconnected.")
    press("Connect")
    expect(link).to_contain_text("Connected")
    expect(panel.get_by_label("Scale", exact=True).first).to_have_value("100")
    press("Disconnect")
    panel.get_by_label("Source").select_option("virtual drive")
    expect(panel.get_by_label("Method")).to_have_value("demagnetization")
    press("Connect")
    expect(link).to_contain_text("tcp://127.0.0.1")
    port = int(re.search(r":(\d+)", link.inner_text())[1])
    panel.get_by_label("Planned point").select_option("speed 1000, load 1.5")
    enter("Seconds", "1")
    enter("Takes", "2")
    press("Record")
    expect(panel).to_contain_text("998 of 1000")
    expect(verdict).to_contain_text("Severe", timeout=120_000)
    expect(takes).to_have_text([re.compile("no gap.*severe", re.DOTALL)] * 2)
    enter("Model", "absent.model")
    press("Judge")
    expect(panel.locator(".workbench-problem")).to_contain_text("no model file absent.model")
    expect(status).to_contain_text("take-0002")
    folder = lab.folder / "captures" / "simulated-demagnetization"
    manifest = pd.read_csv(folder / "manifest.csv")
    assert manifest["speed"].tolist() == [1000, 1000]
    assert wb.read(folder / manifest["file"][1])["speed"].samples == pytest.approx(1000, rel=0.02)

    lab.run_all()
    expect(panel.get_by_role("button", name="Connect", exact=True)).to_be_enabled()
    expect(panel.get_by_label("Source")).to_have_value("virtual drive")
    expect(panel.get_by_label("Label", exact=True)).to_have_value("stopped early")
    expect(takes).to_have_count(2)
    assert len(wb.Dataset.open(lab.folder / "captures" / "simulated-rotor-bars")) == 2
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0
    assert page.problems == []
