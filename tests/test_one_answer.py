"""One file gets one grade: from Python, the command, the recorder, a report and a fleet."""

import json
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.capture import Take
from workbench.cli import main
from workbench.io.dataset import write_csv
from workbench.methods import NAMES, get_method
from workbench.simulate import pmsm
from workbench.widgets.capture import judge_take

RECIPES = [
    pytest.param(name, recipe, marks=() if recipe == "recommended" else pytest.mark.slow)
    for name in NAMES
    for recipe in get_method(name).recipes
]


def grades(method, file, model, folder, capsys):
    """Return the file's grade by each way in."""
    diagnosis = wb.diagnose(method, file, model=model)
    found = {"Python": next(diagnosis.by_file())["verdict"]}
    assert main(["diagnose", method, str(file), f"--model={model}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == list(diagnosis)
    found["recorder"] = judge_take(Take(file), method, {}, model=str(model)).verdict
    words = [f"--model={model}", f"--out={folder / 'fleet'}", "--reports=none"]
    assert main(["fleet", str(file.parent), f"--method={method}", *words]) == 0
    found["fleet"] = json.loads((folder / "fleet/fleet.json").read_bytes())["machines"][0][
        "verdict"
    ]
    assert main(["report", method, f"--data={file}", f"--model={model}", f"--out={folder}"]) == 0
    result = json.loads((folder / f"{method}.json").read_bytes())
    assert [row["verdict"] for row in result["verdicts"]] == [result["verdict"]]
    return found | {"report": result["verdict"]}


def late_and_brief_loss():
    """A log that is mostly healthy, and ends so, with 12 s of a 10 % loss before its end."""
    parts = [pmsm.demo(state, seconds=n, rate=50) for state, n in (("healthy", 20), ("mild", 12))]
    return replace(parts[0], samples=np.hstack([parts[n].samples for n in (0, 1, 0)]))


@pytest.mark.parametrize(("method", "recipe"), RECIPES)
def test_every_way_in_gives_the_same_grade(method, recipe, tmp_path, capsys):
    record, file, model = get_method(method), tmp_path / "data/run.csv", tmp_path / "m.model"
    drive = method == "demagnetization"
    write_csv(file, late_and_brief_loss() if drive else record.machine.demo("severe"))
    own = {"mild": 0.03, "severe": 0.08} if drive else record.demo_settings  # the model keeps them
    wb.fit(method, record.example(), recipe=recipe, **own).save(model)
    found = grades(method, file, model, tmp_path, capsys)
    assert len(set(found.values())) == 1, found
    if recipe == "recommended":
        assert found["Python"] == "severe"
