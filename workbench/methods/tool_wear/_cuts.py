"""From a row for each file to a row for each cut, in the order in which each tool made them."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.methods.tool_wear.features import channels_in, is_feature
from workbench.places import canonical_name

NOTES = ("corrupt", "unused")
RECURS = 3  # A word in this many cuts' file names is taken to name a sensor.

UNPLACED = -np.inf  # the place in its tool's order of a cut that states none
AGES = ("cutting_time", "run")
RESTART = 0.5  # A cutting time under this share of the one before begins a new tool.
# A tool's first cut is taken as new up to this age: twice that of the oldest first cut fitted on,
# or a twentieth of a usual life.
NEW_OVER_FIRST, NEW_OF_LIFE = 2, 0.05
# An age restarts with each tool if this share of them begin in the first half of a usual life.
MOST_BEGIN_NEW = 0.75


@dataclass(frozen=True)
class Cuts:
    """`table` has a row for each cut, and `tool` numbers their tools, each in one block.

    `of_row` gives the cut of each row of the feature table. A cut with no `group` is a tool of
    its own, since nothing says which other cuts the same edge made. A cut is `ordered` if the
    table says where in its tool's life it came.
    """

    table: pd.DataFrame
    tool: np.ndarray
    of_row: np.ndarray
    ordered: np.ndarray
    novelty: np.ndarray | float = 1.0  # its channels' mean `Signature` distance, if that is over 1

    def __len__(self) -> int:
        return len(self.table)

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as numbers, with NaN where it has none."""
        return _numbers(self.table, column)

    def words(self, column: str) -> pd.Series:
        """Return a column as text in lower case, with NA where it has none."""
        cells = self.table.reindex(columns=[column])[column]
        return cells.astype("string").str.strip().str.casefold()

    def features(self, channel: str, names: Collection[str]) -> np.ndarray:
        """Return a channel's features, cuts × names."""
        columns = [self.numbers(f"{channel}:{name}") for name in names]
        return np.array(columns).reshape(-1, len(self)).T

    def logs(self, channel: str, names: Collection[str]) -> np.ndarray:
        """Return the logarithms of a channel's features."""
        return np.log(np.maximum(self.features(channel, names), 1e-300))

    @property
    def intact(self) -> np.ndarray:
        """Whether each cut is free of corruption."""
        return (self.table["corrupt"] == "").to_numpy()

    @property
    def has_histories(self) -> bool:
        """Whether any tool made more than one cut."""
        return bool(self.tool[-1] + 1 < len(self))

    def adds_up(self, values: np.ndarray) -> bool:
        """Whether the values rise through each tool's life, bar a few slips."""
        steps = np.diff(values)[np.diff(self.tool) == 0]
        return bool(np.sum(steps > 0) > 3 * np.sum(steps < 0))

    def first(self) -> np.ndarray:
        """Return for each cut the index of its tool's first intact cut, or else its own."""
        index, intact = np.arange(len(self)), self.intact
        firsts = np.full(self.tool[-1] + 1, len(self))
        np.minimum.at(firsts, self.tool[intact], index[intact])
        return np.where(self.ordered, np.minimum(firsts[self.tool], index), index)


def gather(table: pd.DataFrame, known: Collection[str] | None = None) -> Cuts:
    """Merge the files of each cut, and sort the cuts.

    Files are of one cut if they share a tool and a place in its order. Where their channels have
    the same name, the words that tell the file names apart go before it, provided that this gives
    channels `known` to the model. Failing that, they are separate cuts.
    """
    notes = table.reindex(columns=NOTES).astype(object).fillna("")  # CSV reads "" as missing
    table = pd.concat([table.drop(columns=list(NOTES), errors="ignore"), notes], axis="columns")
    table = table.rename(columns=str).reset_index(drop=True)
    tool, order, by_run = _places(table)
    sharing = pd.Series(order).groupby([tool, order]).indices.values()
    copy = np.zeros(len(table), int)
    if several := [list(rows) for rows in sharing if len(rows) > 1 and order[rows[0]] > UNPLACED]:
        table, copy = _tell_apart(table, several, known)
    copy = np.where(order > UNPLACED, copy, np.arange(len(table)))
    # A run number met twice starts another history; a rounded time met twice does not.
    keys = np.column_stack([tool, copy * by_run, order, copy])
    keys, firsts, of_row = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    merged = table.iloc[firsts] if len(keys) == len(table) else _merged(table, of_row)
    histories = np.unique(keys[:, :2], axis=0, return_inverse=True)[1]
    tool = _parted_at_restarts(merged, histories, by_run[firsts], firsts)
    places = pd.Series(keys[:, 2]).groupby(tool)
    ordered = (places.transform("nunique") > places.transform("size") / 2).to_numpy()
    if "run" in merged:  # which may count on through a restart
        runs = pd.Series(_numbers(merged, "run"))
        before = runs.groupby(tool).transform("min") - runs.groupby(histories).transform("min")
        merged = merged.assign(run=(runs - before).to_numpy())
    again = np.argsort(tool, kind="stable")
    merged = merged.iloc[again].reset_index(drop=True)
    return Cuts(merged, tool[again], np.argsort(again)[of_row], ordered[again])


def _parted_at_restarts(
    cuts: pd.DataFrame, tool: np.ndarray, by_run: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Number the tools anew, so that each fall of `cutting_time` begins another.

    The cuts were made in the order of `run`, or of `time`, or else of their `rows`, read in the
    direction in which the cutting time mostly rises. Shuffled rows show no restart.
    """
    ages, moments, life = _numbers(cuts, "cutting_time"), _moments(cuts), np.zeros(len(cuts), int)
    timed = np.flatnonzero(np.isfinite(ages))
    for places in pd.Series(timed).groupby(tool[timed]).indices.values():
        history = timed[places]
        if not by_run[history[0]]:
            dated = np.isfinite(moments[history]).all()
            history = history[np.argsort((moments if dated else rows)[history], kind="stable")]
            rises, falls = (np.sum(sign * np.diff(ages[history]) > 0) for sign in (1, -1))
            if not dated and max(rises, falls) <= 3 * min(rises, falls):
                continue
            history = history if dated or rises >= falls else history[::-1]
        life[history[1:]] = np.cumsum(ages[history[1:]] < RESTART * ages[history[:-1]])
    # A cut with no cutting time stays with the one before it.
    life = pd.Series(life).where(np.isfinite(ages)).groupby(tool).ffill().fillna(0)
    return np.unique(np.column_stack([tool, life]), axis=0, return_inverse=True)[1]


def _merged(table: pd.DataFrame, of_row: np.ndarray) -> pd.DataFrame:
    by_cut = table.groupby(of_row)
    merged = by_cut.first()
    facts = [name for name in table if not is_feature(name) and name not in ("file", "wear")]
    merged[facts] = merged[facts].mask(by_cut[facts].nunique() > 1)  # of a sensor, not of the cut
    for name in NOTES:
        merged[name] = by_cut[name].agg(lambda notes: ", ".join(filter(None, notes)))
    return merged


def _numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    if column not in table:
        return np.full(len(table), np.nan)
    values = table[column].to_numpy()
    if values.dtype != float:
        values = np.asarray(pd.to_numeric(values, errors="coerce"), float)
    return np.where(np.isfinite(values), values, np.nan)


def _places(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's tool, its place in that tool's order, and whether `run` gave it.

    A tool goes by the first that it has of `run`, `cutting_time` and `time`. With none, all its
    rows have the same place, since a table may list the newest first.
    """
    names = table.reindex(columns=["machine", "group"]).map(canonical_name)
    tool = names.groupby(list(names)).ngroup().to_numpy()
    candidates = [_numbers(table, "run"), _numbers(table, "cutting_time"), _moments(table)]
    order = np.full(len(table), UNPLACED)
    for values in reversed(candidates):
        order = np.where(np.isin(tool, tool[np.isfinite(values)]), values, order)
    alone = (names["group"] == "").to_numpy() | np.isnan(order)
    tool = np.where(alone, len(table) + np.arange(len(table)), tool)
    return tool, np.nan_to_num(order, neginf=UNPLACED), np.isfinite(candidates[0])


def _moments(table: pd.DataFrame) -> np.ndarray:
    """Return the rank of each row's `time`, with NaN where it has none."""
    if "time" not in table:
        return np.full(len(table), np.nan)
    moments = pd.to_datetime(table["time"], errors="coerce", utc=True, format="mixed")
    return moments.rank().to_numpy()


def _tell_apart(
    table: pd.DataFrame, sharing: list[list[int]], known: Collection[str] | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Rename clashing channels, and number the files that still clash from 0."""
    measured = [column for column in table if is_feature(column)]
    names = channels_in(table)
    present = table[[f"{name}:rms" for name in names]].notna().to_numpy(bool)
    # Rows of features from elsewhere have no channel, and are each a cut.
    has = [[names[i] for i in np.flatnonzero(row)] if names else [""] for row in present]
    tags: dict[int, str] = {}
    for rows in sharing:
        counts = Counter(name for row in rows for name in has[row])
        words = [re.findall(r"[^\W_]+", str(table.at[row, "file"])) for row in rows]
        common = set(words[0]).intersection(*words)
        for row, labels in zip(rows, words, strict=True):
            if any(counts[name] > 1 for name in has[row]):
                tags[row] = " ".join(word for word in labels if word not in common)
    uses = Counter(tags.values())
    tags = {
        row: tag
        for row, tag in tags.items()
        if tag and names
        if (uses[tag] >= RECURS if known is None else f"{tag} {has[row][0]}" in known)
    }
    tagged = pd.Series(tags, dtype=object)
    parts = [
        table.loc[rows, measured].dropna(axis="columns", how="all").add_prefix(f"{tag} ")
        for tag, rows in tagged.groupby(tagged).groups.items()
    ]
    if parts:
        kept = table[measured].drop(list(tags)).dropna(axis="columns", how="all")
        table = table.drop(columns=measured).join([kept, *parts])
    copy = np.zeros(len(table), int)
    for rows in sharing:
        met: Counter[str] = Counter()
        for row in rows:
            labels = [f"{tags.get(row, '')} {name}" for name in has[row]]
            copy[row] = max((met[name] for name in labels), default=0)
            met.update(labels)
    return table, copy


def age_column(cuts: Cuts, wear: np.ndarray) -> str:
    """Return the column that most readings have and that adds up over a tool's life, or ""."""
    for name in AGES:
        ages = cuts.numbers(name)
        adds_up = cuts.adds_up(ages) or not cuts.has_histories
        if adds_up and np.isfinite(ages + wear).sum() > np.isfinite(wear).sum() / 2:
            return name
    return ""


def new_until(cuts: Cuts) -> dict[str, float]:
    """Return the age up to which a tool counts as new, for each column that restarts with one."""
    limits = {}
    for name in AGES:
        by_tool = pd.Series(cuts.numbers(name))[cuts.intact].groupby(cuts.tool[cuts.intact])
        starts, life = by_tool.first().dropna(), by_tool.max().median()
        if (early := starts < life / 2).mean() >= MOST_BEGIN_NEW:
            limits[name] = float(max(NEW_OVER_FIRST * starts[early].max(), NEW_OF_LIFE * life))
    return limits
