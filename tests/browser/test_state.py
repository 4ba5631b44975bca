"""The picker, the sliders, the verdict and the command share one set of settings."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from workbench.io.dataset import write_csv
from workbench.report import write_reports
from workbench.simulate import induction

pytestmark = pytest.mark.slow

PARAMETERS = 'data = ""\nopening = {}\nmodel = ""\nthreshold = None'
IMPORTS = "import workbench as wb\nfrom workbench.widgets import *"


def test_choices_are_shared_outlive_a_restart_and_yield_to_a_typed_value(lab, tmp_path):
    write_csv(lab.folder / "motor.csv", induction.demo("mild"))
    panel = "control = slider('T', threshold or 10, 0, 99)\n"
    panel += "explore(lambda threshold: f'{} at {{threshold}}', threshold=control)"
    lab.write(
        "mine.ipynb",
        IMPORTS,
        "picker = Picker(data, **opening)",
        panel.format("first"),
        panel.format("second"),
        "conclude(f'{len(picker.open() or ())} files, threshold {threshold}')",
        "show_command('rotor-bars')",
        parameters=PARAMETERS,
    )
    lab.open("mine.ipynb")
    page, box, stale = (
        lab.page,
        lab.page.locator(".conclusion"),
        lab.page.locator(".workbench-stale"),
    )
    command, handle = page.locator(".workbench-command code"), page.locator(".noUi-handle").first
    handle.press("ArrowRight")
    expect(page.get_by_text("second at 11")).to_be_visible()
    expect(stale).to_contain_text("threshold changed")
    handle.press("ArrowLeft")  # back where it began
    expect(stale).to_have_count(0)
    own = f"workbench report {lab.folder / 'mine.ipynb'}"
    expect(command).to_have_text(own)

    handle.press("ArrowRight")
    expect(page.get_by_text("second at 11")).to_be_visible()
    page.get_by_label("File or folder").fill("motor.csv")
    page.get_by_label("File or folder").press("Enter")
    expect(page.get_by_text("second at 10")).to_be_visible()  # It was tried on other data.
    handle.press("ArrowRight")
    wanted = f"{own} --data={lab.folder / 'motor.csv'} -p threshold=11"
    expect(command).to_have_text(wanted)
    lab.restart()
    lab.run_all()
    expect(box).to_contain_text("1 files, threshold 11")
    expect(box).to_contain_text("Set by a control: threshold = 11.")
    expect(stale).to_have_count(0)
    expect(command).to_have_text(wanted)

    write_reports([lab.folder / "mine.ipynb"], tmp_path / "out")
    assert "0 files, threshold None" in (tmp_path / "out/mine.json").read_text()

    lab.retype(0, PARAMETERS.replace("None", "30"))
    lab.run_all()
    expect(box).to_contain_text("1 files, threshold 30")
    expect(page.get_by_text("first at 30")).to_be_visible()


@pytest.fixture
def two_motors(lab):
    """A file with no rate, whose two channels are the currents of different motors."""
    sick, sound = (induction.demo(state).samples[0] for state in ("severe", "healthy"))
    slower = np.interp(np.arange(len(sound)) * 0.7, np.arange(len(sound)), sound)
    pd.DataFrame({"CH1": slower, "CH2": sick}).to_csv(lab.folder / "two.csv", index=False)


def test_the_picker_checks_a_path_chooses_a_channel_and_is_named_by_mistakes(lab, two_motors):
    lab.write(
        "pick.ipynb",
        IMPORTS,
        "picker = Picker(data, **opening)",
        "if picker.open():\n"
        "    picker.open()[0].load().require_rate()\n"
        "    conclude(wb.diagnose('rotor-bars', picker.open())[0]['verdict'])",
        parameters=PARAMETERS,
    )
    lab.open("pick.ipynb")
    page, picker = lab.page, lab.page.locator(".workbench-picker")

    def fill(label, text):
        picker.get_by_label(label).fill(text)
        picker.get_by_label(label).press("Tab")

    fill("File or folder", "nowhere.csv")
    expect(picker).to_contain_text("There is no file or folder nowhere.csv")
    fill("File or folder", "two.csv")
    expect(picker).to_contain_text("1 recording")
    lab.run_all(check=False)
    mistake = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(mistake).to_contain_text("the picker's Rate box")
    expect(mistake).not_to_contain_text("Traceback")

    fill("Rate (Hz)", str(induction.EXAMPLE_RATE))
    picker.get_by_label("Channels").select_option(label="CH2")
    page.wait_for_timeout(500)
    lab.run_all()
    expect(page.locator(".conclusion")).to_contain_text("severe")

    fill("File or folder", "data")  # what was typed for one file does not outlast it
    expect(picker.get_by_label("Rate (Hz)")).to_have_value("0")


def test_a_result_is_stale_by_what_it_was_made_from(lab):
    lab.write(
        "chain.ipynb",
        IMPORTS,
        "picker = Picker(data, **opening)",
        "def doubled():\n    return 2 * (threshold or 10)\n\n\nlevel = doubled()",
        "explore(lambda threshold: threshold, threshold=slider('T', threshold or 10, 0, 99))",
        "show(f'level {level}')",
        "show(f'{len(picker.open() or ())} files')",
        parameters=PARAMETERS,
    )
    lab.open("chain.ipynb")
    stale = lab.page.locator(".workbench-stale")
    lab.page.locator(".noUi-handle").press("ArrowRight")
    expect(stale).to_have_count(1)
    lab.run(5, 6)
    expect(stale).to_contain_text("threshold changed")
    lab.run(3)
    expect(stale).to_have_count(1)
    lab.run(5)
    expect(lab.page.get_by_text("level 22")).to_be_visible()
    expect(stale).to_have_count(0)
    lab.retype(3, "level = 7")
    lab.run(3)
    expect(stale).to_contain_text("a cell's code changed")


def test_typing_an_option_keeps_the_pickers_and_typing_other_data_drops_them(lab, two_motors):
    cells = IMPORTS, "picker = Picker(data, **opening)", "show(f'<{picker.data} {picker.opening}>')"
    typed = PARAMETERS.replace('data = ""', 'data = "two.csv"')
    lab.write("typed.ipynb", *cells, parameters=typed)
    lab.open("typed.ipynb")
    lab.page.get_by_label("Rate (Hz)").fill("4000")
    lab.page.get_by_label("Rate (Hz)").press("Tab")
    expect(lab.page.locator(".workbench-stale")).to_contain_text("opening changed")
    lab.retype(0, typed := typed.replace("{}", "{'poles': 4}"))
    lab.run_all()
    expect(lab.page.get_by_text("<two.csv {'poles': 4, 'rate': 4000.0}>")).to_be_visible()
    lab.retype(0, typed.replace("two.csv", "data"))
    lab.run_all()
    expect(lab.page.get_by_text("<data {'poles': 4}>")).to_be_visible()


def test_a_copy_inherits_the_data_and_says_how_to_wake_its_controls(lab, two_motors):
    cells = IMPORTS, "picker = Picker(data, **opening)", "show(f'<{picker.data}>')"
    lab.write("first.ipynb", *cells, "show_command('bearings')", parameters=PARAMETERS)
    lab.open("first.ipynb")
    hint = lab.page.locator(".workbench-rerun").first
    expect(hint).to_be_hidden()
    lab.page.get_by_label("File or folder").fill("two.csv")
    lab.page.get_by_label("File or folder").press("Enter")
    expect(lab.page.locator(".workbench-command")).to_contain_text("two.csv")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.save().then(() => null)")
    shutil.copy(lab.folder / "first.ipynb", lab.folder / "second.ipynb")
    lab.open("second.ipynb", run=False)
    shown = lab.page.locator(".jp-NotebookPanel").last
    expect(shown.locator(".workbench-rerun").first).to_be_visible()
    lab.run_all(check=False)
    expect(shown.get_by_text("<two.csv>")).to_be_visible()
    expect(shown.locator(".workbench-command")).to_contain_text("second.ipynb --data")
