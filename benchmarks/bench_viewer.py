"""The viewer in a real JupyterLab, from the mouse's release until the panels are drawn."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.timing import Row
from tests.browser.jupyter import serving
from tests.browser.viewer import PANEL, Viewer

RATE = 25_600
SET_UP = """
import numpy as np, workbench as wb
x = np.random.default_rng(0).normal(size={samples})
x += np.sin(np.arange(len(x)) / 10)
long = wb.Recording(x, 25_600, ["vibration"], ["g"])
wb.view(long.between(0, 1)).scene.spectra("envelope");  # the imports are not timed
"""


def run(scratch: Path) -> Iterator[Row]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for samples in (10**5, 10**7, 10**8):
            size, seconds = f"{samples:,} samples", samples / RATE
            with browser.new_page() as page, serving(page, scratch / str(samples)) as lab:
                lab.write("long.ipynb", SET_UP.format(samples=samples), "")
                lab.open("long.ipynb")
                page.wait_for_function("window.Bokeh?.index")
                lab.retype(1, "wb.view(long, speed=1500)")
                page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
                sent = []
                session = page.context.new_cdp_session(page)
                session.send("Network.enable")
                session.on(
                    "Network.webSocketFrameReceived",
                    lambda frame, sent=sent: sent.append(len(frame["response"]["payloadData"])),
                )
                start = time.perf_counter()
                page.evaluate("jupyterapp.commands.execute('notebook:run-cell').then(() => null)")
                page.wait_for_function(f"({PANEL})('envelope')?.frame.bbox.width > 0")
                took = time.perf_counter() - start
                yield Row(
                    "Viewer: first view, and its data", "widget", size, took, sum(sent) / 2**20
                )
                viewer, times = Viewer(page), {}
                for turn in range(3):
                    for name, took in [
                        ("zoom in time", viewer.drag("waveform", 0.1 * seconds, 0.9 * seconds)),
                        ("zoom in frequency", viewer.drag("spectrum", 100, 1000)),
                        ("cursor", viewer.click("spectrum", RATE / 20 / 3.1416)),
                        ("level", viewer.choose("Level", ["linear", "dB"][turn % 2])),
                        ("window", viewer.choose("Window", ["flattop", "hann"][turn % 2])),
                        ("zoom out", viewer.press("Zoom out")),
                    ]:
                        times.setdefault(name, []).append(took)
                times["filter"] = [viewer.choose("Keep from (Hz)", 100)]
                if samples < 10**8:
                    times["velocity"] = [viewer.choose("Show as", "mm/s")]
                for name, each in times.items():
                    yield Row(f"Viewer: {name}", "widget", size, median(each))
