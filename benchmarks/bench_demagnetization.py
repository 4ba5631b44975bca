"""Fitting beside one plain Keras fit of the paper's network, diagnosing, and the controls."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import workbench as wb
from benchmarks.timing import Row, command, compare
from workbench.io.dataset import write_csv
from workbench.learning import autoencoder
from workbench.methods.demagnetization import circuit
from workbench.methods.demagnetization.paper import into_levels
from workbench.plots import demagnetization as plots
from workbench.simulate import pmsm
from workbench.widgets._live import LiveView

METHOD = "demagnetization"


def run(scratch: Path) -> Iterator[Row]:
    training = pmsm.protocol(pmsm.PUMP)[0]
    healthy = pmsm.as_recording(training)
    keras = autoencoder.import_tensorflow().keras
    rows = (healthy.samples / healthy.samples.max(axis=1, keepdims=True)).T

    def keras_fit() -> None:
        layers = [keras.layers.Dense(width, "tanh") for width in (16, 3, 16, 5)]
        network = keras.Sequential([keras.Input((5,)), *layers])
        network.compile("adam", "mse")
        network.fit(rows, rows, epochs=100, verbose=0)

    def first_fit(recipe: str = "recommended") -> None:
        circuit._identified.cache_clear()
        wb.fit(METHOD, healthy, recipe=recipe)

    def paper_fit() -> None:
        autoencoder._loop.cache_clear()  # so that compiling is timed too
        first_fit("paper")

    peer = ("one Keras fit", keras_fit)
    size = "1,000 rows"
    fitting = compare("Fit the autoencoder, 8 restarts", "Python", size, paper_fit, peer, repeats=2)
    yield fitting
    yield replace(
        compare("Fit the flux estimate", "Python", size, first_fit),
        peer=fitting.peer,
        peer_seconds=fitting.peer_seconds,
    )

    for name, motor in (("surface", pmsm.PUMP), ("traction", pmsm.TRACTION)):
        training, test = pmsm.protocol(motor, points=5000, repeats=1)
        model = wb.fit(METHOD, pmsm.as_recording(training))
        million = pmsm.as_recording(test.sample(10**6, replace=True, random_state=0))
        job = partial(wb.diagnose, METHOD, million, model=model)
        yield compare("Diagnose demagnetization", "Python", f"1M rows, {name}", job, repeats=1)
        model.save(scratch / "rms.model")
        write_csv(scratch / "rms.csv", million)
        job = command(
            "diagnose", METHOD, scratch / "rms.csv", "--model", scratch / "rms.model", "--json"
        )
        yield compare("Diagnose to JSON", "command", f"1M rows, {name}", job, repeats=2)

    model, cycle = wb.fit(METHOD, pmsm.drive_cycle()), pmsm.drive_cycle(flux_loss=0.1, seconds=1000)
    log = replace(cycle, samples=np.tile(cycle.samples, 100))
    for name, samples in (("log", log), ("rows", replace(log, rate=None))):
        job = partial(wb.diagnose, METHOD, samples, model=model)
        yield compare("Diagnose demagnetization", "Python", f"1M dq samples, {name}", job)

    wb.fit(METHOD, pmsm.example()).save(scratch / "motor.model")
    log = pmsm.demo("mild", seconds=5)
    table = pd.DataFrame(log.samples.T, columns=log.channels)
    table.to_csv(scratch / "log.csv", index=False)
    job = command(
        "diagnose", METHOD, scratch / "log.csv", "--rate", 1000, "--model", scratch / "motor.model"
    )
    yield compare("Diagnose demagnetization", "command", "5 s at 1 kHz", job)
    yield from _controls()


def _controls() -> Iterator[Row]:
    table = wb.features(METHOD, pmsm.example())
    fitted, test = wb.fit(METHOD, table, recipe="paper").estimator, table[-600:]
    apart = fitted.detector.distance(fitted.detector.codes(fitted.rows(test)))

    def clustered(n: int) -> object:
        level = into_levels(KMeans(2 + n % 3), apart[:, None], apart, fitted.detector.threshold)
        return plots.clusters(test.assign(distance=apart, level=level))

    def warmed(n: int) -> object:
        rows = pmsm.experiment(spread=5 * n)
        model = wb.fit(METHOD, rows[0])
        return plots.flux_loss(wb.diagnose(METHOD, rows[1:], model=model), model.settings)

    draws = {
        "threshold": lambda n: plots.distances(apart, test["label"], 0.01 * (1 + n)),
        "cluster count": clustered,
        "temperature spread": warmed,
    }
    for name, draw in draws.items():
        view, moves = LiveView(draw(0)), map(draw, count(1))
        job = partial(lambda view, moves: view.update(next(moves)), view, moves)
        yield compare(f"Move the demagnetization {name}", "widget", "600 rows", job)
