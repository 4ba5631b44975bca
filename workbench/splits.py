"""How a feature table is split, so that no score rests on rows that a model has met."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.learning.folds import deal
from workbench.pipeline import labels_of
from workbench.places import canonical_name, written_name
from workbench.verdicts import HEALTHY

__all__ = [
    *("Split", "files_of", "hold_out_groups", "hold_out_healthy", "hold_out_whole"),
    *("operating_points", "specimens_of"),
]

OPTIMISTIC = "this split is optimistic, as it shows nothing about a new specimen"
BLOCKS = 5  # Where no second specimen is named, successive files are held out in this many blocks.
FEWEST_FILES = 3  # Each class needs one file to test and two to learn from.
# Speeds are one setting within this much of √(speed / top speed), a scale that spreads low speeds.
SAME_SPEED = 0.03


class Split(NamedTuple):
    """The fold in which each row is tested, or -1 where it only ever trains, and how in words.

    `whole` is whether the tested rows are of specimens that training never met.
    """

    fold: pd.Series
    words: str
    whole: bool

    def parts(self, table: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """Return the training rows and the test rows of each fold."""
        table = table.loc[self.fold.index]
        folds = np.unique(self.fold[self.fold >= 0])
        return [(table[self.fold != fold], table[self.fold == fold]) for fold in folds]


def hold_out_groups(
    table: pd.DataFrame, truth: pd.Series, *, by: str = "group", folds: int = 3, seed: int = 0
) -> Split:
    """Split into folds of whole specimens or, where there are too few of those, of whole files.

    Parameters
    ----------
    table
        A feature table.
    truth
        Each row's class, with "" for none, or its number, with NaN for none. Classes are spread
        evenly over the folds.
    by
        The column that names the specimen.
    folds
        The most folds to make.
    seed
        Shuffles the specimens.
    """
    numeric = pd.api.types.is_float_dtype(truth)
    known = truth[truth.notna() if numeric else truth.notna() & (truth != "")]
    specimen, file = specimens_of(table, by), files_of(table)
    named = specimen[known.index].replace("", None)
    if numeric:
        fewest, cause = named.nunique(), ""
    else:
        files, spread = (units.groupby(known).nunique() for units in (file, specimen))
        if len(files) < 2 or files.min() < FEWEST_FILES:
            raise WorkbenchError(f"A score needs {FEWEST_FILES} files for each of two labels.")
        fewest, cause = spread.min(), f"only one {specimen.name} is labelled {spread.idxmin()}"
    if fewest > 1:
        return hold_out_whole(specimen, known, min(folds, fewest), seed)
    if not numeric:
        split = hold_out_whole(file, known, min(folds, files.min()), seed)
    elif len(order := file[known.index].unique()) < BLOCKS:
        raise WorkbenchError(f"A score needs {BLOCKS} files with a reading, or two groups.")
    else:
        fold = file.map(pd.Series(deal(len(order), BLOCKS), order)).fillna(-1).astype(int)
        split = Split(fold, f"{BLOCKS} blocks of successive files held out", whole=False)
    cause = cause if cause and named.notna().any() else f"no second {specimen.name} is named"
    return Split(split.fold, f"{split.words}, since {cause}; {OPTIMISTIC}", whole=False)


def hold_out_whole(units: pd.Series, truth: pd.Series, folds: int, seed: int) -> Split:
    """Split rows into folds, so that no unit lies on both sides, whatever that leaves to test.

    `units` names each row's specimen or file, and its own name says which. `truth` holds the
    classes, or floats, of the rows that have any. A class of one unit could never be named in a
    test, so that unit only trains.
    """
    kind, note = units.name, ""
    if not pd.api.types.is_float_dtype(truth):
        counts = units.groupby(truth).nunique()
        lone = counts.index[counts == 1]
        if len(counts) < 2 or len(lone) == len(counts):
            cause = "there is one class" if len(counts) < 2 else f"each class is of one {kind}"
            raise WorkbenchError(f"No {kind} can be held out, as {cause}.")
        truth, folds = truth[~truth.isin(lone)], min(folds, max(int(counts.drop(lone).median()), 2))
        if len(lone):
            note = f"; {', '.join(map(str, lone))} cannot be tested, for want of a second {kind}"
    tested = units[truth.index]
    if (held := tested.nunique()) < 2:
        raise WorkbenchError(f"No {kind} can be held out, as there is only one.")
    fold = pd.Series(deal(tested, min(folds, held), truth, seed), tested).groupby(level=0).first()
    how = "one at a time" if fold.is_unique else f"in {fold.nunique()} folds"
    words = f"{held} whole {kind}s held out {how}{note}"
    return Split(units.map(fold).fillna(-1).astype(int), words, whole=True)


def specimens_of(table: pd.DataFrame, by: str) -> pd.Series:
    """Return each row's specimen in one spelling. `machine` serves where no two groups are named.

    A row that names no specimen may be of any, so all such rows share the name "".
    """
    columns = table.reindex(columns=["group", "machine"] if by == "group" else [by])
    names = columns[next((name for name in columns if columns[name].nunique() > 1), by)]
    return names.map(written_name).groupby(names.map(canonical_name)).transform("first")


def files_of(table: pd.DataFrame) -> pd.Series:
    """Return each row's file. Spans of one file, which are listed as `a (2).csv`, count as it."""
    return table["file"].astype(str).str.replace(r" \(\d+\)(?=\.|$)", "", regex=True)


def hold_out_healthy(table: pd.DataFrame) -> Split:
    """Choose one machine's healthy rows to train on, and keep all the other rows for the test.

    Of the healthy rows, every third file is held out. One file gives up the later part of its
    log or, with no time axis, every third speed. With no row labelled healthy, the unlabelled
    ones are taken to begin healthy.
    """
    label = labels_of(table)
    labelled = (label == HEALTHY).any()
    healthy = table[label == (HEALTHY if labelled else "")]
    if healthy.empty:
        raise WorkbenchError(
            "Every recording is labelled as a fault; add some of the healthy machine, "
            "or give a fitted model with --model."
        )
    files = healthy["file"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    speed = healthy.get("speed", pd.Series(1.0, healthy.index)).abs().fillna(0)
    if labelled and len(files) > 1:
        held = healthy["file"].isin(files.index[1::3])
        words = "fitted on healthy files, tested on other files"
    elif len(files) > 1 or "seconds" in healthy:
        running = speed > speed.max() / 20
        count = round(max(running.sum() / 3, min(running.sum() * 0.7, 10)))
        held = running.cumsum() > count
        words = f"fitted on the first {count} rows in which it runs, tested on the rest"
    else:
        rank, unit = operating_points(healthy), "speed"
        if rank.max() < 2:
            rank, unit = np.arange(len(healthy)), "row"
        held = pd.Series(rank % 3 == 1, healthy.index)
        words = f"every third {unit} held out for the test"
    if not labelled:
        words += ", taking the fitted rows to be healthy"
    training = (~held).reindex(table.index, fill_value=False)
    if training.all():
        raise WorkbenchError("There are too few rows to hold any out; record for longer.")
    return Split(-training.astype(int), words, whole=True)


def operating_points(rows: pd.DataFrame) -> np.ndarray:
    """Number the settings of `speed` at which these rows were taken, from the slowest."""
    speed = rows.reindex(columns=["speed"])["speed"].abs().fillna(0).to_numpy(float)
    place = np.sqrt(speed / max(speed.max(), 1e-9))
    order = np.argsort(place)
    rising = place[order]
    # A setting ends at a gap, and a continuous sweep is cut into pieces.
    new = np.diff(rising, prepend=-1) > SAME_SPEED / 5
    new |= np.diff((rising - rising[new][np.cumsum(new) - 1]) // SAME_SPEED, prepend=0) > 0
    return (np.cumsum(new) - 1)[np.argsort(order)]
