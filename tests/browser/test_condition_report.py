"""The condition report, as its reader gets it on screen and on paper."""

import re

import pytest

import workbench as wb
from tests.browser.test_reports import assert_drawn
from workbench.cli import main
from workbench.io.dataset import write_csv
from workbench.methods import NAMES, get_method


@pytest.mark.parametrize("method", NAMES)
def test_one_machine_gets_its_finding_advice_and_figure_on_two_sheets(method, tmp_path, page):
    record, file, model = get_method(method), tmp_path / "<b>run.csv", tmp_path / "m.model"
    write_csv(file, record.machine.demo("severe"))
    wb.fit(method, record.example(), **record.demo_settings).save(model)
    words = ["diagnose", method, str(file), f"--model={model}", f"--report={tmp_path / 'r.html'}"]
    assert main(words) == 0
    assert_drawn(page, tmp_path / "r.html")
    text = page.inner_text("body")
    own = record.concerns[""]
    for part in (own.headline, own.advice["severe"].action, record.unchecked, "<b>run.csv"):
        assert part in text
    assert page.inner_text("h1") == "Condition report"
    assert not re.search(r"--\w|-p |`|\(s\)|not named|confirm it", text)
    assert str(tmp_path) not in page.content()
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 2


def test_a_folder_opens_with_every_file_worst_first(plant, tmp_path, page):
    assert main(["diagnose", "rotor-bars", str(plant), f"--report={tmp_path / 'r.html'}"]) == 1
    assert_drawn(page, tmp_path / "r.html")
    verdicts = [text[2:] for text in page.locator("table.files .verdict").all_inner_texts()]
    assert verdicts == ["severe"] * 3 + ["mild"] * 3 + ["error", "cannot tell"] + ["healthy"] * 7
    assert page.locator("h2").all_inner_texts()[1:] == ["mill", "pump", "blip"]


def test_a_report_never_replaces_a_users_file(plant, tmp_path):
    (tmp_path / "r.html").write_text("mine")
    assert main(["diagnose", "rotor-bars", str(plant), f"--report={tmp_path / 'r.html'}"]) == 1
    assert (tmp_path / "r.html").read_text() == "mine"


def test_a_report_is_not_written_under_the_name_of_a_pdf(plant, tmp_path, capsys):
    assert main(["diagnose", "rotor-bars", str(plant), f"--report={tmp_path / 'r.pdf'}"]) == 1
    assert "print it from a browser" in capsys.readouterr().err
    assert not (tmp_path / "r.pdf").exists()


def test_one_machines_finding_comes_before_its_history(plant, tmp_path, page):
    header, *rows = (plant / "manifest.csv").read_text().splitlines()
    (plant / "manifest.csv").write_text("\n".join([header, *(r for r in rows if ",mill," in r)]))
    assert main(["diagnose", "rotor-bars", str(plant), f"--report={tmp_path / 'r.html'}"]) == 0
    assert_drawn(page, tmp_path / "r.html")
    text = page.inner_text("body")
    assert text.index("Broken rotor bars are likely") < text.index("recordings, newest first")
