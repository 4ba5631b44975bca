"""Every control of the papers' notebooks, in a real JupyterLab with the network off."""

import pytest
from playwright.sync_api import expect

from workbench.io.dataset import write_csv
from workbench.methods import NAMES
from workbench.report import shipped_notebooks
from workbench.simulate import induction

pytestmark = pytest.mark.slow

FIGURE = "Bokeh.documents.flatMap(d => d.roots()).findLast(root => root.type == 'Figure')"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_control_redraws(lab, name):
    lab.open(shipped_notebooks()[name].name)
    assert lab.controls()
    command = f"workbench report {lab.folder / shipped_notebooks()[name].name}"
    expect(lab.page.locator(".workbench-command code")).to_have_text(command)
    for group, control in lab.controls():
        lab.move(group, control)  # waits for the drawing to change, and for the status to clear
    if name == "bearings":  # Its sliders only try things out, and the orders are typed.
        expect(lab.page.locator(".workbench-command code")).to_have_text(command)
        lab.page.get_by_label("Order of the outer race").fill("3.585")
        lab.page.keyboard.press("Tab")
    expect(lab.page.locator(".workbench-command")).to_contain_text(f"{command} -p")
    assert lab.errors() == []
    assert lab.page.problems == []


def test_a_choice_survives_run_all_a_zoom_a_redraw_and_a_figure_a_reload(lab):
    write_csv(lab.folder / "motor.csv", induction.demo("mild"))
    lab.write(
        "small.ipynb",
        "import workbench as wb\nfrom workbench.widgets import Picker, explore, show, slider",
        'picker = Picker("")',
        'show(f"{len(picker.open()[0].load())} samples" if picker.open() else "no data")',
        "def draw(top):\n"
        "    return wb.spectrum(wb.read('motor.csv')).plot(mark_hz=[top]), f'top {top}'\n"
        "explore(draw, top=slider('Top', 10, 0, 100))",
    )
    lab.open("small.ipynb")
    page, picker = lab.page, lab.page.locator(".workbench-picker")
    picker.get_by_label("Browse").select_option(label="motor.csv")
    picker.get_by_label("To (s)").fill("2")
    picker.get_by_label("To (s)").press("Tab")
    expect(picker).to_contain_text("1 recording")
    lab.run_all()
    expect(page.get_by_text(f"{2 * induction.EXAMPLE_RATE:.0f} samples")).to_be_visible()

    axis = f"{FIGURE}.x_range"
    page.evaluate(f"{axis}.setv({{start: 40, end: 60}})")
    page.locator(".noUi-handle").press("ArrowRight")
    expect(page.get_by_text("top 11")).to_be_visible()
    page.wait_for_function(f"{FIGURE}.renderers.some(r => r.data_source.data.x?.[0] == 11)")
    assert page.evaluate(f"[{axis}.start, {axis}.end]") == [40, 60]
    assert page.problems == []

    page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => null)")
    page.reload()
    expect(page.locator(".workbench-views .bk-Figure")).to_be_visible()
    page.wait_for_function(f"{FIGURE}.renderers.some(r => r.data_source.data.x?.[0] == 11)")


def test_zooming_into_a_long_recording_brings_every_sample(lab):
    lab.write(
        "long.ipynb",
        "import numpy as np, workbench as wb\nfrom workbench.widgets import show",
        "show(wb.read(np.random.default_rng(0).normal(size=10**6), rate=1000).plot())",
    )
    lab.open("long.ipynb")
    expect(lab.page.locator(".bk-Figure canvas").first).to_be_visible()
    lab.page.evaluate(f"{FIGURE}.x_range.setv({{start: 500, end: 501}})")
    lab.page.evaluate(
        f"Bokeh.index.query_one(v => v.model == {FIGURE}).trigger_ranges_update_event()"
    )
    points = f"{FIGURE}.renderers[0].data_source.get_length()"
    lab.page.wait_for_function(f"{points} >= 1000 && {points} < 1010")
    assert lab.page.problems == []
