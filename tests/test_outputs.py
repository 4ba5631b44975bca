"""A command replaces or deletes only what it wrote itself and nobody has edited."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench import WorkbenchError
from workbench.support import outputs as ledger
from workbench.support.outputs import Outputs


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


@given(st.lists(st.tuples(st.sampled_from(["write", "edit", "remove"]), st.integers(0, 3))))
def test_no_order_of_runs_and_edits_loses_an_edit(steps):
    with TemporaryDirectory() as name:
        folder, edits = Path(name), {}
        for number, (step, which) in enumerate(steps):
            outputs, files = Outputs(folder, "fleet"), [*texts(folder), "a.csv"]
            file = files[which % len(files)]
            if step == "write":
                written = outputs.write("a.csv", f"run {number}")
                assert texts(folder)[written] == f"run {number}"
            elif step == "remove":
                outputs.remove(file)
            else:
                (folder / file).write_text(edits.setdefault(file, f"edit {number}"))
            assert edits.items() <= texts(folder).items()


def test_an_unedited_file_is_replaced_and_another_commands_is_not(tmp_path):
    for text in ("first", "second"):
        Outputs(tmp_path, "report").write("index.html", text)
    assert texts(tmp_path) == {"index.html": "second"}
    with pytest.raises(WorkbenchError, match="not from `workbench fleet`"):
        Outputs(tmp_path, "fleet").claim(["index.html"])


def test_a_folder_with_no_ledger_is_taken_over_and_its_table_is_kept_once(tmp_path):
    (tmp_path / "page.html").write_text("by workbench")
    (tmp_path / "marks.csv").write_text("by workbench, and edited")
    for text in ("first", "second"):
        outputs = Outputs(tmp_path, "fleet")
        if not outputs.names():
            outputs.adopt(["page.html", "marks.csv"])
        outputs.claim(["page.html", "marks.csv"])
        for name in ("page.html", "marks.csv"):
            outputs.write(name, text)
    kept = {"marks.old.csv": "by workbench, and edited"}
    assert texts(tmp_path) == {"page.html": "second", "marks.csv": "second"} | kept


def test_the_ledger_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "SPARE_LINES", 3)
    for run in range(30):
        assert Outputs(tmp_path, "fleet").write("a.csv", str(run)) == "a.csv"
    assert len((tmp_path / ".workbench-fleet").read_text().splitlines()) < 8
