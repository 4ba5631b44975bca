"""What the notebook learns from a set of cuts, and the measured milling set."""

import holoviews as hv
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.evaluation import grades_of
from workbench.methods.tool_wear.features import rank_features
from workbench.methods.tool_wear.model import cuts_of, followed_condition
from workbench.plots import results
from workbench.simulate import turning


def graded(table):
    return cuts_of(table).assign(state=grades_of("tool-wear", table))


def test_the_ranking_puts_a_perfect_feature_first_and_noise_last(fitted_on):
    perfect = np.exp(-np.digitize(fitted_on["wear"], [0.2, 0.3]) - fitted_on["run"] / 1e3)
    noise = np.random.default_rng(0).lognormal(size=len(fitted_on))
    table = fitted_on.assign(**{"emission:crest": perfect, "emission:band_1": noise})
    ranking = rank_features(graded(table))
    assert ranking.index[0] == "emission:crest"
    assert list(ranking.iloc[0][["separation", "trend"]]) == pytest.approx([1, -1], abs=0.01)
    assert ranking.at["emission:band_1", "separation"] < 0.1


def test_a_label_that_follows_a_condition_is_noticed(fitted_on):
    table = fitted_on[fitted_on["run"] < 3].drop(columns=["wear", "cutting_time", "run", "group"])
    table = table.assign(label=np.where(table["feed"] > 0.2, "worn", "healthy"))
    assert followed_condition(graded(table)) == "feed"
    assert followed_condition(graded(fitted_on)) == ""


def test_the_evidence_is_the_worst_tools_wear_against_its_cutting_time(wear_model):
    cuts = turning.example(1)
    diagnosis = wb.diagnose("tool-wear", cuts, model=wear_model)
    figure = results.evidence("tool-wear", cuts, diagnosis, wear_model, {})
    assert hv.render(figure).xaxis.axis_label == "Cutting time (min)"
    drawn = max(dots["wear_mm"].max() for dots in figure.traverse(specs=[hv.Scatter]))
    assert drawn == diagnosis.table["wear_mm"].max()


def missed(rows):
    """Return the share of worn cuts that are called healthy, once none at the limit is."""
    assert "healthy" not in set(rows["predicted"][rows["truth"] == "severe"])
    worn = rows[rows["reading"] >= 0.2]
    assert worn["reading"].between(worn["low"], worn["high"]).mean() > 0.85
    return (worn["predicted"] == "healthy").mean()


@pytest.fixture(scope="module")
def turned(measured):
    table = pd.read_csv(measured / "data" / "turning-features" / "features.csv.gz")
    return table.rename(columns={"Vb": "Vb (µm)"})


def test_a_model_of_one_measured_tool_clears_no_other_at_the_limit(turned):
    table = wb.features("tool-wear", turned)
    for _, tool in table[table["group"].isin(table["group"].unique()[:4])].groupby("group"):
        worn = table[table["wear"] >= 0.3].drop(tool.index, errors="ignore")
        verdicts = wb.diagnose("tool-wear", worn, model=wb.fit("tool-wear", tool))
        assert "healthy" not in verdicts.counts


@pytest.mark.slow
def test_the_turning_set(turned):
    result = wb.evaluate("tool-wear", turned, recipes=["recommended"])
    rows = result.of("recommended")
    assert np.sqrt(np.mean((rows["estimate"] - rows["reading"]) ** 2)) < 0.04
    assert result.scores["accuracy"].item() > 0.85
    assert missed(rows) < 0.08


@pytest.mark.slow
def test_a_log_that_begins_on_a_worn_tool_is_never_cleared(measured):
    table, verdicts = wb.features("tool-wear", measured / "data" / "milling"), []
    for name, tool in table.groupby("group"):
        used = tool[tool["wear"].ge(0.4).cummax()]
        if len(used):
            clock = {age: tool[age].to_numpy()[: len(used)] for age in ("run", "cutting_time")}
            model = wb.fit("tool-wear", table[table["group"] != name], severe_mm=0.4, limit_mm=0.4)
            verdicts += list(
                wb.diagnose("tool-wear", used.assign(**clock), model=model).table.verdict
            )
    assert "healthy" not in verdicts
    assert verdicts.count("cannot tell") < 0.1 * len(verdicts)


def test_a_young_clock_does_not_outvote_sensors_that_read_worn(wear_model):
    table = wb.features("tool-wear", turning.example(1))
    worn = table[table["wear"] >= 0.3].assign(run=1, cutting_time=0.5, group=lambda t: t["file"])
    assert set(wb.diagnose("tool-wear", worn, model=wear_model).counts) <= {"mild", "severe"}


@pytest.mark.slow
def test_the_milling_set(measured):
    table = wb.features("tool-wear", measured / "data" / "milling", windows=1, trials=2)
    result = wb.evaluate("tool-wear", table, recipes=["recommended"], severe_mm=0.4, limit_mm=0.4)
    score, rows = result.scores.loc["recommended"], result.of("recommended")
    assert score["error"] < 0.065
    assert 0.85 < score["coverage"] < 0.95
    assert score["accuracy"] > 0.8
    assert missed(rows) < 0.05
    corrupt = ["cut018.csv.gz", "cut095.csv.gz"]
    withheld = rows[rows["predicted"] == "cannot tell"]
    doubted = withheld["reason"].str.startswith("By themselves the sensors read a worn edge")
    assert list(withheld["file"][~doubted]) == corrupt
    assert doubted.sum() <= 4
    assert list(wb.fit("tool-wear", table).screened) == corrupt
