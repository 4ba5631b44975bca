"""The Paderborn traction motor, whose measured magnet temperature is a truth for its flux.

`pytest -s` prints the figures that the manual quotes.
"""

import numpy as np
import pandas as pd
import pytest

import workbench as wb

ALARMS = ["mild", "severe"]
NO_TEMPERATURE = ["motor_speed", "i_d", "i_q", "u_d", "u_q"]
FOLDS = 5


@pytest.fixture(scope="module")
def rows(measured):
    return pd.read_csv(measured / "data/pmsm/rows.csv.gz")


def held_out(rows, fitted_on=lambda rows: rows, judged_as=lambda rows: rows):
    """Judge each profile's rows above 1,000 rpm by a model of other profiles."""
    fold = (rows.profile_id.rank(method="dense") - 1) % FOLDS
    parts = []
    for number in range(FOLDS):
        model = wb.fit("demagnetization", fitted_on(rows[fold != number]))
        test = rows[(fold == number) & (rows.motor_speed > 1000)]
        judged = wb.diagnose("demagnetization", judged_as(test), model=model).table
        parts.append(judged.set_axis(test.index))
    return rows.join(pd.concat(parts), how="inner")


def weakened(loss):
    """The motor's back-EMF is 0.46 V for each rad/s."""
    return lambda rows: rows.assign(u_q=rows.u_q - 0.46 * loss * rows.motor_speed * np.pi / 30)


def test_the_flux_follows_the_magnet_temperature_that_the_model_never_saw(rows):
    found = held_out(rows, lambda r: r.loc[r.pm < 45, NO_TEMPERATURE], lambda r: r[NO_TEMPERATURE])
    rank = found.flux_loss.corr(found.pm, method="spearman")
    slope = 100 * np.polyfit(found.pm, found.flux_loss, 1)[0]
    print(f"rank correlation {rank:.3f}, slope {slope:.3f} %/K")
    assert rank >= 0.89
    assert 0.09 <= slope <= 0.11
    hot = found[found.pm > 80]  # a true loss of flux, with all that it does to the iron
    assert hot.reason.str.contains("gain of|not the fitted motor").mean() <= 0.02
    assert found.reason[found.verdict == "mild"].str.contains("K warmer").all()


def test_a_sound_motor_is_cleared_and_its_interval_holds(rows):
    found = held_out(rows)
    graded, alarms = (found.verdict != "cannot tell").mean(), found.verdict.isin(ALARMS).mean()
    covered = ((found.flux_loss_low <= 0) & (found.flux_loss_high >= 0)).mean()
    print(f"{len(found)} rows: {graded:.1%} graded, {alarms:.2%} alarms, {covered:.1%} covered")
    assert graded >= 0.9
    assert alarms <= 0.003
    assert covered == pytest.approx(0.95, abs=0.02)


def test_a_loss_that_is_written_into_the_rows_is_found(rows):
    found = held_out(rows, judged_as=weakened(0.1))
    found = found[found.profile_id >= 45]
    alarms, cleared = found.verdict.isin(ALARMS).mean(), (found.verdict == "healthy").mean()
    print(f"{len(found)} rows: {alarms:.1%} found, {cleared:.2%} called healthy")
    assert alarms >= 0.95
    assert cleared <= 0.002


def test_a_drive_cycle_is_graded_and_cleared(rows, measured):
    model = wb.fit("demagnetization", rows[rows.profile_id != 60])
    diagnosis = wb.diagnose(
        "demagnetization", measured / "data/pmsm/drive_cycle.csv.gz", model=model
    )
    turning = diagnosis.table[~diagnosis.table.reason.str.contains("standstill")]
    graded = (turning.verdict != "cannot tell").mean()
    print(f"{len(turning)} turning windows: {graded:.1%} graded; {diagnosis.counts}")
    assert graded >= 0.955
    [whole] = diagnosis.by_file()
    assert (whole["verdict"], whole["findings"]) == ("healthy", [])


def test_no_profile_of_the_sound_motor_is_said_to_have_changed(rows):
    found = held_out(rows)
    files = wb.Diagnosis(found[["verdict", "reason", "findings"]].assign(file=found.profile_id))
    assert {(e["verdict"], len(e["findings"])) for e in files.by_file()} == {("healthy", 0)}


def test_profiles_that_differ_only_in_heat_fit_together(rows):
    for columns in (rows.columns, NO_TEMPERATURE):
        table = wb.features("demagnetization", rows[columns]).assign(file=rows.profile_id.map(str))
        assert len(wb.fit("demagnetization", table).screened) <= 3  # which stand still
