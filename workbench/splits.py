"""How a feature table is split, so that no score rests on rows that a model has met."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.learning.folds import deal
from workbench.pipeline import labels_of
from workbench.places import canonical_name, written_name
from workbench.verdicts import HEALTHY

__all__ = [
    *("Split", "files_of", "hold_out_groups", "hold_out_healthy", "hold_out_whole"),
    *("operating_points", "specimens_of", "without_copies"),
]

OPTIMISTIC = "this split is optimistic, as it shows nothing about a new specimen"
BLOCKS = 5  # Where no second specimen is named, successive files are held out in this many blocks.
FEWEST_FILES = 3  # Each class needs one file to test and two to learn from.
# Speeds are one setting within this much of √(speed / top speed), a scale that spreads low speeds.
SAME_SPEED = 0.03


class Split(NamedTuple):
    """The fold in which each row is tested, or -1 where it only ever trains, and how in words.

    `whole` is whether the tested rows are of specimens that training never met. The `untested`
    rows are of classes that training would lack. They are held out with their fold, but not scored.
    """

    fold: pd.Series
    words: str
    whole: bool
    untested: pd.Index = pd.Index([])

    def parts(self, table: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """Return the training rows and the test rows of each fold."""
        table = table.loc[self.fold.index]
        folds = np.unique(self.fold[self.fold >= 0])
        tested = self.fold.drop(self.untested).reindex(table.index)
        return [(table[self.fold != fold], table[tested == fold]) for fold in folds]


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
    specimen, file = specimens_of(table, by, known.index), files_of(table)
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
    return split._replace(words=f"{split.words}, since {cause}; {OPTIMISTIC}", whole=False)


def hold_out_whole(
    units: pd.Series, truth: pd.Series, folds: int, seed: int, unlearned: Sequence[str] = ()
) -> Split:
    """Split rows into folds, so that no unit lies on both sides, whatever that leaves to test.

    `units` names each row's specimen or file, and its own name says which. `truth` holds the
    classes, or floats, of the rows that have any. A class of one unit could never be named in a
    test, so that unit only trains. That does not hold of the classes that stay `unlearned`.
    """
    kind, note, untested = units.name, "", truth.index[:0]
    if not pd.api.types.is_float_dtype(truth):
        counts = units.groupby(truth).nunique()
        lone = counts.index[(counts == 1) & ~counts.index.isin(unlearned)]
        if len(counts) < 2:
            raise WorkbenchError(f"No {kind} can be held out, as there is one class.")
        if len(counts) - len(lone) < 2:  # A test of one class would reward always naming it.
            raise WorkbenchError(
                f"No {kind} can be held out, as only one is of {listed([*map(str, lone)], 5)}."
            )
        untested = truth.index[truth.isin(lone)]
        learned = counts.drop([*lone, *unlearned], errors="ignore")
        truth, folds = truth.drop(untested), min(folds, max(int(learned.median()), 2))
        if len(lone):
            note = f"; {', '.join(map(str, lone))} cannot be tested, for want of a second {kind}"
    tested = units[truth.index]
    if (held := tested.nunique()) < 2:
        raise WorkbenchError(f"No {kind} can be held out, as there is only one.")
    fold = pd.Series(deal(tested, min(folds, held), truth, seed), tested).groupby(level=0).first()
    how = "one at a time" if fold.is_unique else f"in {fold.nunique()} folds"
    words = f"{held} whole {kind}s held out {how}{note}"
    return Split(units.map(fold).fillna(-1).astype(int), words, True, untested)


def specimens_of(table: pd.DataFrame, by: str, scored: pd.Index) -> pd.Series:
    """Return each row's specimen in one spelling. `machine` serves where no two groups are named.

    Where each is named only at its first file, as merged cells are saved, the name holds for the
    rows below. Otherwise a row that names none may be of any, so it cannot be among the `scored`.
    """
    columns = table.reindex(columns=["group", "machine"] if by == "group" else [by])
    cells = columns[next((name for name in columns if columns[name].nunique() > 1), by)]
    codes, written = pd.factorize(cells, use_na_sentinel=False)
    spellings = pd.Series([*map(written_name, written)], dtype=object)
    spellings = spellings.groupby(spellings.map(canonical_name)).transform("first")
    names = pd.Series(spellings.to_numpy()[codes], table.index, object, cells.name)
    blank = names == ""
    if names[~blank].nunique() < 2 or not blank[scored].any():
        return names
    if blank.iloc[0] or table["file"][~blank].groupby(names).nunique().max() > 1:
        raise WorkbenchError(
            f"{table['file'][scored][blank].iloc[0]} has no {names.name}, though others have; "
            "fill it in for every row, as one with none may be of any."
        )
    return names.mask(blank).ffill()


def files_of(table: pd.DataFrame) -> pd.Series:
    """Return each row's file. The spans and the channels of one file count as it."""
    return table.get("part_of", table["file"]).astype(str).rename("file")


def without_copies(units: pd.Series, files: pd.Series, values: pd.DataFrame) -> pd.Series:
    """Return the units, with those joined between which a file was copied.

    A copy has all of its rows in another unit too. Coarse values coincide by chance, so that counts
    only with three columns that hardly repeat, or with one that has many decimals.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    varied = values.loc[:, values.nunique() > max(len(values) / 20, 5)].astype(float)
    if varied.shape[1] < 3 and varied.round(4).equals(varied):
        return units
    rows = pd.DataFrame({"unit": pd.factorize(units)[0], "file": files})
    rows["key"] = pd.factorize(pd.util.hash_pandas_object(values, index=False))[0]
    shared = rows.groupby("key")["unit"].transform("nunique") > 1
    copies = rows[shared.groupby([rows["unit"], rows["file"]]).transform("all")]
    links = rows[rows["key"].isin(copies["key"])]
    ends = links["unit"], links.groupby("key")["unit"].transform("first")
    graph = coo_array((np.ones(len(links)), ends), shape=[units.nunique()] * 2)
    return units.groupby(connected_components(graph)[1][rows["unit"]]).transform("first")


def hold_out_healthy(table: pd.DataFrame, *, assume: bool = True) -> Split:
    """Choose one machine's healthy rows to train on, and keep all the other rows for the test.

    Of the healthy rows, every third file is held out. One file gives up the later part of its
    log or, with no time axis, every third speed. With no row labelled healthy, the unlabelled
    ones are taken to begin healthy, if it may `assume` that.
    """
    label = labels_of(table)
    labelled = (label == HEALTHY).any()
    if not (labelled or assume):
        raise WorkbenchError(
            "No rows are labelled healthy, and the paper's steps learn from those."
        )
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
