"""The autoencoder, its plane and threshold, and the clusters."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
from workbench.learning import autoencoder
from workbench.learning.autoencoder import Autoencoder
from workbench.methods.demagnetization.paper import Clusters
from workbench.simulate import pmsm


@pytest.fixture(scope="module")
def table():
    return wb.features("demagnetization", pmsm.example(0))


@pytest.fixture(scope="module")
def paper(table):
    return wb.fit("demagnetization", table[table.file == "map_healthy.csv"], recipe="paper")


@pytest.fixture
def uncompiled():
    """Tiny fits of many shapes are quicker when nothing is compiled."""
    tf = autoencoder.import_tensorflow()
    tf.config.run_functions_eagerly(True)
    yield tf
    tf.config.run_functions_eagerly(False)


def diagnose(rows, model, **settings):
    return wb.diagnose("demagnetization", rows, model=model, **settings).table


def test_the_autoencoder_is_a_scikit_learn_estimator(uncompiled):
    check_estimator(Autoencoder(epochs=1, hidden=0, batch_size=500), on_skip=None)


def test_training_takes_the_same_steps_as_keras(uncompiled):
    keras = uncompiled.keras
    rows = np.random.default_rng(0).uniform(0, 1, (40, 5)).astype("f4")
    start = Autoencoder(hidden=0, epochs=1, learning_rate=0).fit(rows).network_
    ours = Autoencoder(hidden=0, epochs=8, batch_size=40, learning_rate=0.01).fit(rows)
    theirs = keras.Sequential([keras.Input((5,)), *(keras.layers.Dense(n, "tanh") for n in (3, 5))])
    theirs.set_weights([values for pair in zip(*start, strict=True) for values in pair])
    theirs.compile(keras.optimizers.Adam(0.01), "mse")
    losses = [theirs.train_on_batch(rows, rows) for _ in range(8)]
    assert ours.loss_curves_[0, 0] == pytest.approx(losses[0], rel=1e-4)
    assert ours.inverse_transform(ours.transform(rows)) == pytest.approx(
        theirs(rows).numpy(), abs=1e-4
    )


def test_the_working_pipeline_beats_the_published_accuracy(table, paper):
    test = table[table.file != "map_healthy.csv"]
    assert np.mean(diagnose(test, paper).verdict.to_numpy() == test.label.to_numpy()) >= 0.96


@pytest.mark.parametrize("grade", ["healthy", "mild", "severe"])
def test_one_level_is_not_split_in_two(table, paper, grade):
    verdicts = diagnose(table[table.file == f"test_{grade}.csv"], paper).verdict
    assert set(verdicts) <= {grade, "cannot tell"}
    assert (verdicts == grade).mean() > 0.9


def test_a_single_abnormal_row_is_graded_with_or_without_centres(table, paper, tmp_path):
    paper.save(tmp_path / "paper.model")
    model, severe = wb.load_model(tmp_path / "paper.model"), table.tail(1)
    assert diagnose(table, model).equals(diagnose(table, paper))
    entry = diagnose(severe, model).iloc[0]
    assert entry.verdict == "severe"
    model.estimator.keep_levels(table)
    model.save(tmp_path / "paper.model")
    assert diagnose(severe, tmp_path / "paper.model").verdict[0] == "severe"


@pytest.mark.parametrize("levels", [[0.2], [0.25, 0.1], [0.3, 0.08, 0.19]])
def test_the_elbow_finds_the_levels_and_orders_them_by_flux_loss(levels):
    loss = np.repeat(levels, 100) + np.random.default_rng(0).normal(0, 0.008, 100 * len(levels))
    assert Clusters.find(-3 * loss[:, None], loss).losses == pytest.approx(
        sorted(levels), abs=0.005
    )


def test_without_tensorflow_only_training_stops(table, paper, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert diagnose(table.head(1), paper).verdict[0] == "healthy"
    with pytest.raises(wb.WorkbenchError, match="needs TensorFlow"):
        wb.fit("demagnetization", table, recipe="paper")


def test_a_model_of_format_1_still_opens_and_judges():
    model = Path(__file__).parents[1] / "models/1-demagnetization-paper.model"
    for grade, verdict in (("healthy", "healthy"), ("severe", "severe")):
        entry = diagnose(pmsm.demo(grade, seconds=1), model).iloc[0]
        assert entry.verdict == verdict
        assert entry.flux_loss == pytest.approx(pmsm.FLUX_LOSS[grade], abs=0.02)


def test_the_keras_model_is_the_trained_network(uncompiled):
    rows = np.random.default_rng(0).uniform(0, 1, (40, 5))
    ours = Autoencoder(epochs=1, batch_size=40).fit(rows)
    assert ours.to_keras()(rows).numpy() == pytest.approx(
        ours.inverse_transform(ours.transform(rows)), abs=1e-5
    )


def test_the_literal_recipe_needs_no_motor_model(table):
    rows = table[table.label == "healthy"].copy()
    for seed, name in enumerate(["current", "power", "torque"]):
        rows[name] = np.random.default_rng(seed).permutation(rows[name])
    with pytest.raises(wb.WorkbenchError, match="equations"):
        wb.fit("demagnetization", rows)
    model = wb.fit("demagnetization", rows, recipe="paper", literal=True)
    assert set(diagnose(rows, model).verdict) == {"healthy"}
    lone = diagnose(rows.head(1), model, threshold=1e-9).iloc[0]
    assert lone.verdict == "cannot tell"
    assert "ungraded" in lone.reason
