"""Scores are of what `fit` and `diagnose` give, on specimens that they never met."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.evaluation import fit_and_diagnose, is_right
from workbench.methods import NAMES, get_method
from workbench.simulate import induction, pmsm, turning
from workbench.splits import hold_out_groups
from workbench.verdicts import read_label


@pytest.fixture(scope="module")
def motors():
    return wb.features("rotor-bars", induction.example(0))


@pytest.fixture(scope="module")
def drive():
    return wb.features("demagnetization", pmsm.example(0))


@pytest.fixture(scope="module")
def tools():
    table = wb.features("tool-wear", turning.example(0))
    return table[table["group"].isin(["tool01", "tool02", "tool03"])]


@pytest.mark.parametrize(("method", "data"), [("rotor-bars", "motors"), ("tool-wear", "tools")])
def test_the_call_that_a_score_names_reproduces_it(method, data, request):
    table = request.getfixturevalue(data)
    result = wb.evaluate(method, table)
    assert list(result.scores.index) == ["paper", "recommended", "baseline"]
    for name, score in result.scores.iterrows():
        rows, right = result.of(name), []
        for _, fold in rows.groupby("fold"):
            test, training = table.loc[fold.index], table.drop(fold.index)
            assert set(test["group"]).isdisjoint(training["group"])
            model = eval(score["call"], {"wb": wb, "training": training})
            said = wb.diagnose(method, test, model=model).table["verdict"]
            right += list(said.to_numpy() == fold["truth"].to_numpy())
        assert score["accuracy"] == pytest.approx(np.mean(right))


def test_recommended_halves_the_papers_error_on_unseen_motors(motors):
    errors = 1 - wb.evaluate("rotor-bars", motors).scores["accuracy"]
    assert errors["recommended"] <= errors["paper"] / 2


def test_a_score_says_what_its_data_cannot_show(motors):
    assert "optimistic" in wb.evaluate("rotor-bars", motors.drop(columns="group")).split
    for poor in (motors.drop(columns="label"), motors[:1]):
        result = wb.evaluate("rotor-bars", poor)
        assert result.scores["accuracy"].isna().all()
        assert result.split.startswith("no score")


def test_settings_reach_the_scores(drive):
    def accuracy(**settings):
        result = wb.evaluate("demagnetization", drive, recipes=["recommended"], **settings)
        return result.scores["accuracy"].item()

    assert accuracy() >= 0.98
    assert accuracy(mild=0.03, severe=0.07) == pytest.approx(2 / 3, abs=0.02)


def test_a_given_model_is_scored_as_it_is(drive):
    model = wb.fit("demagnetization", drive, mild=0.03, severe=0.07)
    rows = wb.evaluate("demagnetization", drive, model=model).of("recommended")
    assert set(rows["predicted"][rows["truth"] == "mild"]) == {"severe"}


def test_held_out_estimates_do_not_see_their_own_readings(tools):
    own = (tools["group"] == "tool02").to_numpy()
    ours, theirs = (
        wb.evaluate("tool-wear", table, recipes=["recommended"]).predictions["estimate"]
        for table in (tools, tools.assign(wear=tools["wear"].mask(own, 1.0)))
    )
    assert list(ours[own]) == list(theirs[own])
    assert list(ours[~own]) != list(theirs[~own])


def test_sensors_are_said_to_help_only_where_they_do(tools):
    measured, shuffled = list(tools.filter(like=":")), tools.copy()
    shuffled[measured] = tools[measured].sample(frac=1, random_state=0).to_numpy()
    assert not wb.evaluate("tool-wear", shuffled).beats("recommended", "baseline")
    late = tools["cutting_time"] * tools["group"].map({"tool01": 4}).fillna(1)
    assert wb.evaluate("tool-wear", tools.assign(cutting_time=late)).beats(
        "recommended", "baseline"
    )


def test_cannot_tell_is_wrong_and_either_grade_suits_an_unknown_fault():
    said = ["cannot tell", "mild", "severe", "healthy"]
    assert list(is_right(["healthy", "mild", "cracked", "cracked"], said)) == [0, 1, 1, 0]


@given(
    st.lists(st.tuples(st.integers(0, 11), st.booleans()), min_size=12, max_size=60), st.booleans()
)
def test_no_file_or_named_group_lies_on_both_sides(rows, numeric):
    table = pd.DataFrame(rows, columns=["file", "label"])
    table["group"] = table["file"] % 4
    truth = table["label"].astype(float if numeric else str)
    try:
        split = hold_out_groups(table, truth)
    except wb.WorkbenchError as error:
        assert "A score needs" in str(error)
        return
    assert (split.fold.groupby(table["group" if split.whole else "file"]).nunique() == 1).all()
    assert (split.fold >= 0).all()


def test_an_unlabelled_log_is_judged_against_its_start_and_never_cleared():
    def grade(log, **options):
        table = wb.features("demagnetization", log)
        return next(fit_and_diagnose("demagnetization", table, **options)[1].by_file())

    assert grade(pmsm.shift())["verdict"] == "severe"
    assert grade(pmsm.demo("severe", seconds=20, rate=100))["verdict"] == "cannot tell"
    assert "record at least" in grade(pmsm.demo("mild", seconds=2))["reason"]


@pytest.mark.parametrize(
    "word", ["Healthy", "normal", "GOOD", "OK", "0", 0, 0.0, "No fault", "HLT"]
)
def test_everyday_words_mean_healthy(word, motors, drive):
    for method, table in (("rotor-bars", motors), ("demagnetization", drive)):
        labels = table["label"].astype(object).mask(table["label"] == "healthy", word)
        model = wb.fit(method, table.assign(label=labels))
        assert "as healthy" in repr(model)
        healthy = table[table["label"] == "healthy"]
        assert wb.diagnose(method, healthy, model=model).counts["healthy"] >= 0.99 * len(healthy)


@pytest.mark.parametrize("word", ["abnormal", "not OK", "NOK", "no good", "1", "0.5", "unhealthy"])
def test_other_words_are_faults(word):
    assert read_label(word) == word


@pytest.mark.parametrize("method", NAMES)
def test_a_model_prints_in_a_few_lines(method):
    examples = get_method(method).example()
    text = repr(wb.fit(method, examples))
    assert method in text
    assert len(text) < 400


def test_a_few_stray_alarms_do_not_condemn_an_unlabelled_log():
    table = wb.features("demagnetization", pmsm.demo("healthy", seconds=60, rate=100))
    lost = wb.features("demagnetization", pmsm.demo("severe", seconds=60, rate=100))
    table.iloc[-1, 1:] = lost.iloc[-1, 1:]
    assert next(fit_and_diagnose("demagnetization", table)[1].by_file())["verdict"] == "cannot tell"


def test_a_feature_table_that_lacks_a_column_is_refused_by_name(motors):
    for step in (wb.fit, wb.diagnose):
        with pytest.raises(wb.WorkbenchError, match="lacks the column 'thd'"):
            step("rotor-bars", motors.drop(columns="thd"))


def test_a_feature_table_opens_as_a_spreadsheet_saves_it(tmp_path):
    rows = [
        "Trial 4",
        "Tool;VB;force;",
        "-;µm;N;",
        "007;51;1.222,5;",
        "",
        "007;120;n/a;",
        "Total;171;;",
    ]
    (tmp_path / "cuts.csv").write_text("\n".join(rows), "utf-8")
    table = wb.features("tool-wear", tmp_path / "cuts.csv")
    assert list(table["group"]) == ["007", "007"]
    assert list(table["wear"]) == pytest.approx([0.051, 0.12])
    assert list(table["force"]) == pytest.approx([1222.5, float("nan")], nan_ok=True)


def test_a_specimen_in_two_spellings_stays_on_one_side(motors):
    names = motors["group"].where(motors.index % 2 == 0, motors["group"].str.upper() + " ")
    split = hold_out_groups(motors.assign(group=names), motors["label"])
    assert (split.fold.groupby(motors["group"]).nunique() == 1).all()
