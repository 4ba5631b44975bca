"""A real JupyterLab, driven through a Playwright page."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import expect

RUN_SECONDS = 300
# Everything that a group of controls draws: its figures' data and marks, and its text.
DRAWN = """group => JSON.stringify([
    group.querySelector(".workbench-views").innerText,
    Bokeh.index.roots.filter(view => group.contains(view.el)).map(view =>
        [...view.model.references()].map(model => [model.data, model.location])
            .flat().map(value => Object.values(value ?? {}).map(String).concat(String(value)))),
])"""
# From the key press or choice until the busy sign has come and gone.
STOPWATCH = """group => {
    const status = group.querySelector(".workbench-status");
    let start;
    window.redrawSeconds = 0;
    const begin = () => start ??= performance.now();
    for (const kind of ["keydown", "change"])
        group.addEventListener(kind, begin, {once: true, capture: true});
    new MutationObserver((_, observer) => {
        if (status.textContent.startsWith("Working")) return;
        window.redrawSeconds = (performance.now() - start) / 1000;
        observer.disconnect();
    }).observe(status, {childList: true, subtree: true});
}"""


class Lab:
    """`workbench lab` on a folder of its own, seen through `page`."""

    def __init__(self, page, folder, address, token):
        self.page, self.folder, self._address, self._token = page, folder, address, token

    def write(self, notebook, *sources, parameters=""):
        """Put a notebook of these code cells in the folder, after any parameters cell."""
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        if parameters:
            cells.insert(
                0, nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
            )
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.folder / notebook
        )

    def open(self, notebook, run=True):
        """Open a notebook of the folder, and run all its cells."""
        self.page.goto(f"{self._address}/lab/tree/{notebook}?token={self._token}")
        self.page.wait_for_function(
            f"window.jupyterapp?.shell.currentWidget?.context?.path === {notebook!r} && "
            "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status"
            " === 'idle'",
            timeout=RUN_SECONDS * 1000,
        )
        if run:
            self.run_all()

    def run(self, *numbers):
        """Run these cells."""
        for number in numbers:
            self.page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {number}")
            self.page.evaluate("jupyterapp.commands.execute('notebook:run-cell').then(() => null)")

    def run_all(self, *, check=True):
        self.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
        expect(self.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
        assert not check or self.errors() == []

    def restart(self):
        context = "jupyterapp.shell.currentWidget.sessionContext"
        self.page.evaluate(f"{context}.restartKernel().then(() => null)")
        self.page.wait_for_function(f"{context}.session.kernel.status === 'idle'")

    def retype(self, number, source):
        """Replace the code of a cell."""
        cell = f"jupyterapp.shell.currentWidget.content.model.cells.get({number})"
        self.page.evaluate(f"source => {cell}.sharedModel.setSource(source)", source)

    def controls(self):
        """Return every slider and menu that redraws something, each with its group."""
        return [
            (group, control)
            for group in self.page.locator(".workbench-explore").all()
            for control in group.locator(".widget-slider, .widget-dropdown").all()
        ]

    def move(self, group, control):
        """Give the control another value, and return the seconds until its group is redrawn."""
        control.scroll_into_view_if_needed()
        before = group.evaluate(DRAWN)
        group.evaluate(STOPWATCH)
        if (menu := control.locator("select")).count():
            menu.select_option(index=menu.evaluate("m => (m.selectedIndex + 1) % m.length"))
        else:
            handle = control.locator(".noUi-handle")
            knob, track = handle.bounding_box(), control.locator(".noUi-base").bounding_box()
            handle.press("End" if knob["x"] < track["x"] + track["width"] / 2 else "Home")
        seconds = self.page.wait_for_function("window.redrawSeconds").json_value()
        self.page.wait_for_function(
            f"([group, before]) => ({DRAWN})(group) != before",
            arg=[group.element_handle(), before],
            polling=100,
        )
        expect(group.locator(".workbench-status")).to_have_text("")
        return seconds

    def errors(self):
        """Return the text of every traceback, warning or broken widget on show."""
        marks = "[data-mime-type='application/vnd.jupyter.stderr'], .jupyter-widgets-error-widget"
        texts = self.page.locator(marks).all_inner_texts()
        return [text for text in texts if re.search("Error|Warning|WARNING", text)]


@contextmanager
def serving(page, scratch):
    """Start `workbench lab` on an empty folder, with its news and update checks off."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = secrets.token_hex()
    config, folder = scratch / "config", scratch / "lab"
    settings = config / "lab" / "user-settings" / "@jupyterlab"
    for name, text in {
        config / "jupyter_lab_config.json": '{"LabApp": {"expose_app_in_browser": true, '
        '"news_url": null, "extension_manager": "readonly", '
        '"check_for_updates_class": "jupyterlab.NeverCheckForUpdate"}}',
        settings / "apputils-extension/notification.jupyterlab-settings": '{"fetchNews": "false"}',
    }.items():
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text(text)
    server = subprocess.Popen(
        [sys.executable, "-m", "workbench", "lab", folder, f"--port={port}", "--no-browser"],
        env=os.environ | {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_DIR": str(config)},
        stderr=(scratch / "server.log").open("w"),
    )
    try:
        while server.poll() is None and not _listening(port):
            time.sleep(0.1)
        yield Lab(page, folder, f"http://127.0.0.1:{port}", token)
    finally:
        server.terminate()
        server.wait(timeout=60)


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
