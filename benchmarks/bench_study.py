"""A researcher's own study, beside the loop and the cross-validation that they would write."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

import workbench as wb
from benchmarks.timing import Row, compare
from workbench.feature_sets import statistics
from workbench.io.dataset import Entry
from workbench.learning import networks
from workbench.learning.networks import wide_kernel_cnn
from workbench.simulate import bearing, induction


def sorted_slowly(piece: wb.Recording) -> dict[str, float]:
    """A feature in plain Python, which holds the interpreter's lock."""
    return {"middle": max(sorted(piece.samples[0].tolist())[n] for n in range(20))}


def looped(function: object, files: list[Path]) -> pd.DataFrame:
    rows = []
    for file in files:
        x = pd.read_csv(file).iloc[:, 1].to_numpy()
        rate = int(induction.EXAMPLE_RATE)
        rows += [function(wb.Recording(part, rate, ("x",))) for part in x.reshape(-1, rate)]
    return pd.DataFrame(rows)


def network_by_hand(table: pd.DataFrame) -> None:
    """Train and test the same network in the same four folds, by Keras's own `fit`."""
    samples, codes = np.stack(list(table["samples"])).mT, pd.factorize(table["label"])[0]
    for training, test in GroupKFold(4).split(samples, groups=table["group"]):
        network = wide_kernel_cnn(samples.shape[1:], 2)
        network.compile("adam", "sparse_categorical_crossentropy")
        network.fit(samples[training], codes[training], epochs=20, verbose=0)
        network.predict(samples[test], verbose=0)


def afresh(table: pd.DataFrame) -> None:
    networks._TRAINERS.clear()  # so that compiling counts
    wb.evaluate(networks.NetworkClassifier(), table, folds=4)


def run(scratch: Path) -> Iterator[Row]:
    induction.example().save(scratch / "motors")
    forest = RandomForestClassifier(random_state=0)
    for copies in (1, 10, 50):
        dataset = wb.Dataset.open([scratch / "motors"] * copies)
        files, size = [entry.source for entry in dataset], f"{len(dataset)} files"
        for function in (statistics, sorted_slowly):
            ours = partial(wb.features, function, dataset, window=1)
            peer = "a loop over pandas.read_csv", partial(looped, function, files)
            yield compare(f"features, {function.__name__}", "Python", size, ours, peer, repeats=1)
        table = wb.features(statistics, dataset, window=1)
        given = table.loc[:, "rms":"band_4"], table["label"]
        by_hand = partial(
            cross_val_predict, forest, *given, groups=table["group"], cv=GroupKFold(4)
        )
        ours = partial(wb.evaluate, forest, table)
        yield compare("evaluate", "Python", size, ours, ("cross_val_predict", by_hand), repeats=1)
    for seconds in (5, 50):
        table = wb.windows(
            [
                Entry(
                    str(n),
                    bearing.simulate(impact=n % 2, seconds=seconds, seed=n),
                    {"label": n % 2, "group": n},
                )
                for n in range(8)
            ],
            0.1,
        )
        peer, size = ("Keras fit", partial(network_by_hand, table)), f"{len(table)} windows"
        yield compare("evaluate the CNN", "Python", size, partial(afresh, table), peer, repeats=1)
    figure = dataset[0].load().spectrum()
    yield compare("save_figure", "Python", "", partial(wb.save_figure, figure, scratch / "a.pdf"))
