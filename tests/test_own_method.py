"""A user's own `Method` works wherever a built-in one does."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.methods import get_method
from workbench.methods.rules import Case, Rule, decide_rows
from workbench.report import write_condition_report
from workbench.simulate import bearing


@dataclass(frozen=True)
class Settings:
    factor: float = 1.3


@dataclass
class Usual:
    rms: float


RULES = [
    Rule("loud", "mild", lambda c: c.ratio > c.factor, "It rings {ratio} times as hard as usual."),
    Rule("quiet", "healthy", lambda c: True, "It is as usual."),
]


def judge(table, usual, settings):
    ratio = (table["rms"] / (usual.rms if usual else 0.3)).round(1).to_numpy()
    return decide_rows(RULES, Case(ratio=ratio, factor=settings.factor)).set_axis(table.index)


RINGING = wb.Method(
    name="ringing",
    settings=Settings,
    measure=lambda recording, facts, settings: pd.DataFrame(
        {"rms": wb.spectrum(recording).rms(2000, 5000)}
    ),
    fit=lambda table, recipe, seed, settings: Usual(
        table["rms"][table["label"] == "healthy"].mean()
    ),
    estimator=Usual,
    judge=judge,
)


@pytest.fixture(scope="module")
def pumps():
    return wb.Dataset(
        replace(
            entry, facts=entry.facts | {"label": "healthy" if "healthy" in entry.file else "worn"}
        )
        for entry in bearing.example()
        if entry.file.startswith(("pump1", "pump2")) or "mild" not in entry.file
    )


def test_it_is_fitted_saved_and_reported_on(pumps, tmp_path):
    wb.fit(RINGING, pumps, factor=1.2).save(tmp_path / "m")
    found = write_condition_report(RINGING, pumps, tmp_path / "r.html", model=tmp_path / "m")
    assert list(found.table["verdict"] == "healthy") == list(pumps.manifest["label"] == "healthy")
    assert "times as hard as usual" in (tmp_path / "r.html").read_text("utf-8")
    assert wb.diagnose("ringing", pumps, model=tmp_path / "m", factor=99).counts == {"healthy": 10}
    with pytest.raises(wb.WorkbenchError, match="needs a model"):
        wb.diagnose(RINGING, pumps)


@pytest.mark.parametrize("method", [RINGING, replace(RINGING, name="plain", fit=None)])
def test_it_is_scored_on_whole_specimens(pumps, method):
    result = wb.evaluate(method, pumps, factor=1.2)
    assert result.scores["accuracy"].item() == 1
    assert "4 whole groups held out" in result.split
    assert wb.evaluate(method, pumps, factor=99).scores["accuracy"].item() == 0.4


def test_an_edited_built_in_method_does_not_replace_the_original():
    def lenient(table, *_):
        return pd.DataFrame({"verdict": "healthy", "reason": "Always."}, table.index)

    edited, faulty = (
        replace(get_method("bearings"), judge=lenient),
        bearing.demo("severe", seconds=2),
    )
    assert wb.diagnose(edited, faulty, **bearing.ORDERS).counts == {"healthy": 1}
    assert wb.diagnose("bearings", faulty, **bearing.ORDERS).counts == {"severe": 1}


def test_rows_share_a_sentence_and_the_first_rule_wins():
    found = decide_rows(RULES, Case(ratio=np.array([2.0, 1.0, 3.0, 2.0]), factor=1.5))
    assert list(found["rule"]) == ["loud", "quiet", "loud", "loud"]
    assert found["reason"][0] is found["reason"][3]
    assert "3.0 times" in found["reason"][2]
