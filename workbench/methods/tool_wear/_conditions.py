"""Telling a table's cutting conditions from its own features, counts and remarks."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.io.dataset import KNOWN_COLUMNS
from workbench.methods.tool_wear._cuts import NOTES, Cuts, age_column
from workbench.methods.tool_wear._estimates import FILLED
from workbench.methods.tool_wear.features import channels_in, is_feature

NOT_CONDITIONS = {*KNOWN_COLUMNS, *NOTES, "error", "file_notes"} - {"speed"}
# Words of a heading. The first kind is never a condition, whatever it happens to go with. The
# second always is, even where the fitted cuts held it constant and so show nothing of its effect.
REMARKS = re.compile(
    r"\b(notes?|comments?|remarks?|operator|date|day|id|no|nr|serial|index|unnamed|rul|wear|vb\w*)\b"
)
# With only these beside such a word, a heading is no feature either: `VB max`, `flank wear 2`.
QUALIFIERS = re.compile(r"\b(flank|tool|part|edge|flute|max|mean|avg|mm|um|µm|\d+)\b")
OF_CUTTING = re.compile(
    r"\b(speed|rpm|vc|feed(rate)?|f[nz]?|vf|depth|doc|a[pe]|width|radius|diameter"
    r"|material|hardness|coating|coolant)\b"
)
CHANCE = 0.01  # This is the chance that a column with no effect is taken for a condition.
MOST_LEVELS = 30
MOVES = 0.1  # A number that changes at over this share of a tool's cuts is no setting.
# A value is far outside when it passes the fitted range by half its width, and by 30 %.
FAR_WIDTHS, FAR_SHARE = 0.5, 0.3


def external_features(cuts: Cuts) -> list[str]:
    """Return the columns of numbers that were measured elsewhere.

    They change from cut to cut, where a condition is set and stays, and they are no running
    number, remark or further reading.
    """
    channels, same_tool = channels_in(cuts.table), np.diff(cuts.tool) == 0
    found = []
    for name in cuts.table:
        if name in (*NOT_CONDITIONS, "speed") or (
            is_feature(name) and name.rpartition(":")[0] in channels
        ):
            continue
        numbers, words = cuts.numbers(name), _words(name)
        known = numbers[np.isfinite(numbers)]
        if len(known) < FILLED * len(cuts):
            continue
        remark = REMARKS.search(words) and not QUALIFIERS.sub("", REMARKS.sub("", words)).strip()
        steps = np.diff(numbers)[same_tool] if cuts.has_histories else np.diff(numbers)
        running = (known % 1 == 0).all() and np.sum(np.abs(steps) == 1) > FILLED * len(steps)
        many = len(np.unique(known)) > len(known) / 2
        moves = np.mean(np.abs(steps) > 0) > MOVES if cuts.has_histories else many
        if moves and (many or not OF_CUTTING.search(words)) and not (remark or running):
            found.append(name)
    return found


@dataclass(frozen=True)
class Conditions:
    """The range of each numeric condition, and the values of each named one."""

    ranges: dict[str, list[float]]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, cuts: Cuts, external: Collection[str]) -> "Conditions":
        """Find the columns that may be conditions. No remark, count or `external` one is."""
        ranges, levels, others = {}, {}, {*NOT_CONDITIONS, *external}
        for name, column in cuts.table.items():
            if name in others or is_feature(name) or column.notna().mean() < FILLED:
                continue
            numbers = cuts.numbers(name)
            if _says(name, REMARKS) or (_counts(numbers, cuts) and not _says(name, OF_CUTTING)):
                continue
            if np.isfinite(numbers).sum() == column.notna().sum():
                ranges[name] = [float(np.nanmin(numbers)), float(np.nanmax(numbers))]
                continue
            tools = pd.Series(cuts.tool).groupby(cuts.words(name)).nunique()
            if len(tools) <= 2 or (len(tools) <= MOST_LEVELS and tools.max() > 1):
                levels[name] = list(tools.index)
        return cls(ranges, levels)

    def telling(self, cuts: Cuts, wear: np.ndarray) -> "Conditions":
        """Keep the known cutting conditions, and the other columns that have a clear effect.

        The least clear goes first, so that it cannot hide the effect of one that it goes with.
        """
        kept = self._only([n for n in self.names if n in self.varied or _says(n, OF_CUTTING)])
        while unknown := [name for name in kept.names if not _says(name, OF_CUTTING)]:
            chance, weakest = max((kept._chance(name, cuts, wear), name) for name in unknown)
            if chance < CHANCE:
                break
            kept = kept._only([name for name in kept.names if name != weakest])
        return kept

    @property
    def names(self) -> list[str]:
        """Every condition."""
        return [*self.ranges, *self.levels]

    @property
    def varied(self) -> list[str]:
        """The conditions that took more than one value."""
        every: dict[str, Any] = self.ranges | self.levels
        return [name for name, values in every.items() if len(set(values)) > 1]

    @property
    def headings(self) -> list[str]:
        """A name for each column of `encode`."""
        numeric = [name for name in self.varied if name in self.ranges]
        named = [name for name in self.varied if name in self.levels]
        return numeric + [f"{name} = {level}" for name in named for level in self.levels[name]]

    def encode(self, cuts: Cuts) -> np.ndarray:
        """Return cuts × columns, from -1 to 1 over the fitted range, with NaN for unknown.

        A positive quantity goes in as its logarithm, which makes Taylor's law linear.
        """
        columns = [np.empty((len(cuts), 0))]
        for name in self.varied:
            if name in self.ranges:
                low, high, values = self._scaled(name, cuts)
                columns.append((2 * values - low - high) / (high - low))
            else:
                words = cuts.words(name)
                hot = (words.to_numpy(object, na_value="")[:, None] == self.levels[name]) * 1.0
                columns.append(np.where(hot.any(axis=1, keepdims=True), 2 * hot - 1, np.nan))
        return np.column_stack(columns)

    def outside(self, cuts: Cuts) -> np.ndarray:
        """Return for each cut which condition is far from those fitted on, or ""."""
        reasons = np.full(len(cuts), "", object)
        for name, (least, most) in self.ranges.items():
            low, high, values = self._scaled(name, cuts)
            share = np.log1p(FAR_SHARE) if least > 0 else FAR_SHARE * max(-least, abs(most))
            margin = max(FAR_WIDTHS * (high - low), share)
            far = (values < low - margin) | (values > high + margin)
            fitted = f"{least:g} to {most:g}" if least < most else f"{least:g}"
            reasons[far] = [
                f"{name} is {value:g}, far from the {fitted} that the model was fitted on"
                for value in cuts.numbers(name)[far]
            ]
        for name, levels in self.levels.items():
            words = cuts.words(name)
            new = (words.notna() & ~words.isin(levels)).to_numpy()
            reasons[new] = [
                f"{name} is {word}, and the model was fitted on {', '.join(levels)}"
                for word in words[new]
            ]
        return reasons

    def _only(self, names: list[str]) -> "Conditions":
        return Conditions(
            {name: ends for name, ends in self.ranges.items() if name in names},
            {name: words for name, words in self.levels.items() if name in names},
        )

    def _chance(self, name: str, cuts: Cuts, wear: np.ndarray) -> float:
        """Return the p-value of a column's effect on the pace of wear or on any channel's level.

        One tool's cuts are alike, so those that share a value count once. A column that changes
        during a tool's life is judged within each tool, and there only by the levels.
        """
        tested = self._only([name]).encode(cuts)
        others = self._only([other for other in self.names if other != name]).encode(cuts)
        read = np.isfinite(wear + tested.sum(axis=1))
        units = np.unique(np.c_[cuts.tool, tested][read], axis=0, return_inverse=True)[1]

        def means(values: np.ndarray) -> np.ndarray:
            return pd.DataFrame(values[read]).groupby(units).mean().to_numpy()

        tested, others, worn, tool = map(means, (tested, np.nan_to_num(others), wear, cuts.tool))
        within = len(np.unique(tool)) < len(tool)
        usual = np.c_[others, tool == np.unique(tool) if within else np.ones(len(tool))]
        with np.errstate(divide="ignore", invalid="ignore"):
            levels = [np.log(means(cuts.features(c, ["rms"]))) for c in channels_in(cuts.table)]
            age = means(cuts.numbers(age_column(cuts, wear)))
            pace = np.log(worn / age) if np.isfinite(age).any() else worn
        chances = [_f_test(level, tested, np.c_[usual, worn]) for level in levels]
        if not within:
            chances.append(_f_test(pace, tested, usual))
        return min(chances) * len(chances) if chances else 1.0

    def _scaled(self, name: str, cuts: Cuts) -> tuple[float, float, np.ndarray]:
        (low, high), values = self.ranges[name], cuts.numbers(name)
        if low <= 0:
            return low, high, values
        return np.log(low), np.log(high), np.log(np.maximum(values, low / 100))


def _says(heading: str, words: re.Pattern[str]) -> bool:
    return bool(words.search(_words(heading)))


def _words(heading: str) -> str:
    return re.sub(r"[\W_]+", " ", heading.casefold().partition("(")[0])


def _counts(numbers: np.ndarray, cuts: Cuts) -> bool:
    """Whether the numbers run on through each tool's life or, with no tools, through the rows."""
    if cuts.has_histories:
        return cuts.adds_up(numbers)
    return bool(np.sum(np.diff(numbers) > 0) > 0.8 * len(numbers))


def _f_test(effect: np.ndarray, tested: np.ndarray, usual: np.ndarray) -> float:
    """Return the p-value of what the `tested` columns add to a regression on the `usual` ones."""
    from scipy.special import fdtrc

    rows = np.isfinite(effect[:, 0])
    fits = []
    for design in (usual[rows], np.c_[usual, tested][rows]):
        weights, _, rank, _ = np.linalg.lstsq(design, effect[rows])
        fits.append((np.sum((effect[rows] - design @ weights) ** 2) + 1e-12, rank))
    (before, fewer), (after, rank) = fits
    added, spare = rank - fewer, rows.sum() - rank
    if min(added, spare) < 1:
        return 1.0
    return float(fdtrc(added, spare, max(before / after - 1, 0) * spare / added))
