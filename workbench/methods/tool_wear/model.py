"""The wear model: what each estimate reads, and how a tool's cuts are followed."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods.tool_wear._conditions import NOT_CONDITIONS, Conditions, external_features
from workbench.methods.tool_wear._cuts import Cuts, age_column, gather, new_until
from workbench.methods.tool_wear._estimates import (
    FILLED,
    QUANTILES,
    Ensemble,
    Inputs,
    Regression,
    Trend,
)
from workbench.methods.tool_wear._readings import folds_of, named_tools, readings
from workbench.methods.tool_wear._screening import LOUDER, QUIETER, Limits, Signature, leaps, screen
from workbench.methods.tool_wear.features import FEATURES, channels_in
from workbench.methods.tool_wear.paper import PAPER
from workbench.methods.tool_wear.settings import Settings

__all__ = ["RECIPES", "Recipe", "WearModel", "cuts_of", "fit", "followed_condition", "upgrade"]

FOLLOWS = 0.8  # the share of a constant guess's mistakes that one condition must remove
FAR_PAST = 3  # A regression says nothing at this many times the largest fitted reading.
# Tools that never pass this share of `mild_mm` teach nothing of wear. Inches stay under it.
LEAST_WORN = 1 / 3
# Sensors whose held-out estimates follow the readings this well can contradict the clock.
TELLING_CORRELATION = 0.5
# One tool's cuts cannot show how tools differ, so an interval then allows this much for that, in
# log(1 + wear). It is assumed: 90 % of tools within 30 % of one another.
BETWEEN_TOOLS = 0.3
FIRST_CUT = "first cut"


@dataclass(frozen=True)
class Recipe:
    """What an estimate may use. With every feature, it also uses those measured elsewhere."""

    features: tuple[str, ...] = FEATURES
    history: bool = True  # the tool's earlier cuts
    clock: bool = True  # cutting time and conditions


RECIPES = {
    "recommended": Recipe(),
    "paper": Recipe(PAPER, history=False, clock=False),
    "baseline": Recipe(features=()),  # cutting time and conditions, with no sensor
    "sensors": Recipe(clock=False),
    "rms": Recipe(("rms",), history=False, clock=False),
    "rms-history": Recipe(("rms",), clock=False),
}


@dataclass
class WearModel:
    """Estimates flank wear from a cut and the same tool's earlier cuts."""

    recipe: Recipe
    limits: dict[str, Limits]  # each channel's limits
    # The least, mean and greatest size of each feature that was measured elsewhere.
    external: dict[str, list[float]]
    conditions: Conditions
    changing: np.ndarray  # whether each encoded condition changed during a tool's life
    age: str  # the column that the wear curve follows, or ""
    new_until: dict[str, float]  # the age until which a tool is new, for each column of ages
    new_wear: float  # the readings' lower quartile, which a new tool is not surely above
    scale: float  # the mean reading
    grades: dict[str, float]  # what stood in for wear, where there were only labels
    ensemble: Ensemble
    screened_: dict[str, str]
    decomposed_with: list[float] | None = None  # J-EEMD's noise and trials
    only_tool: str = ""  # the `group` of the one tool that it was fitted on, if there was no second
    ignored_: list[str] = field(default_factory=list, init=False)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that an estimate reads."""
        read = {name for ridge in self.ensemble.ridges for name in ridge.names}
        measured = [f"{channel}:{name}" for channel in self.limits for name in self.recipe.features]
        sensed = [name for name in (*measured, *self.external) if name in read]
        known = [self.age, *self.conditions.varied] if self.recipe.clock else []
        return np.array([*sensed, *filter(None, known)], object)

    @property
    def most_wear(self) -> float:
        """The largest reading that it was fitted on."""
        return float(self._wear(np.nanmax(self.ensemble.truth)))

    @classmethod
    def fit(cls, table: pd.DataFrame, recipe: Recipe) -> "WearModel":
        """Learn from a feature table with `wear` readings, or failing those with labels."""
        cuts, screened = screen(gather(table), table["file"])
        wear, grades = readings(table, cuts)
        age = age_column(cuts, wear) if recipe.clock else ""
        if not (recipe.features or age):  # nothing else would be left
            recipe = RECIPES["rms"]
        scale, folds = float(np.nanmean(wear)), folds_of(cuts, wear)
        external = external_features(cuts)
        sizes = {
            name: np.abs(cuts.numbers(name)) for name in external if recipe.features == FEATURES
        }
        conditions = Conditions.of(cuts, external).telling(cuts, wear)
        encoded = conditions.encode(cuts)
        model = cls(
            recipe=recipe,
            limits={
                name: replace(
                    Limits.of(cuts, name), signature=Signature.of(cuts, name, wear / scale, folds)
                )
                for name in channels_in(cuts.table)
            },
            external={
                name: [np.nanmin(x), np.nanmean(x), np.nanmax(x)] for name, x in sizes.items()
            },
            conditions=conditions,
            changing=(np.abs(encoded - encoded[cuts.first()]) > 0).any(axis=0),
            age=age,
            new_until=new_until(cuts),
            new_wear=float(np.nanquantile(wear, 0.25)),
            scale=scale,
            grades=grades,
            ensemble=Ensemble([], [], *np.empty((4, 0))),
            screened_=screened,
            only_tool=tools[0] if len(tools := named_tools(cuts, wear)) == 1 else "",
        )
        inputs = model._inputs(cuts, *model._fresh(cuts))
        # Members that read no condition stand by for cuts that state none.
        paces = [conditions.headings, []] if recipe.clock and conditions.varied else [[]]
        regressions = model._regressions(inputs, np.isfinite(wear), paces)
        ensemble = Ensemble.fit(inputs, paces, regressions, wear / scale, folds)
        # Held-out cuts follow their tool's trend only where judged ones will.
        followed = np.where(cuts.ordered & recipe.history, cuts.tool, -1 - np.arange(len(cuts)))
        model.ensemble = replace(ensemble, tool=followed)
        if not model.ensemble.held_out.size:
            raise WorkbenchError(
                "The cuts with a wear reading have none of the features that this recipe reads; "
                "check the files with `workbench inspect`, or give a table with columns of numbers."
            )
        return model

    def estimate(
        self, table: pd.DataFrame, limit: float = np.nan, trend: Trend | None = None
    ) -> pd.DataFrame:
        """Return each row's `wear` with its quantiles, and the age `left` to `limit` with its ends.

        `corrupt`, `unused` and `outside` say in words what is wrong with the cut, with some of its
        channels and with its conditions. `sensed` is whether any sensor could be used, and `alone`
        is the wear before the tool's trend is followed. Given that `trend`, only the last cut adds
        to it. `by_sensors` is the wear with no clock and no history, and `first_by_sensors` that of
        the tool's first cut. `untried` is whether the model knows only one other tool, and `timed`
        whether a wear curve vouches for it.
        """
        cuts = gather(table.drop(columns=["wear", "label"], errors="ignore"), self.limits)
        cuts = self._screen_external(screen(cuts, table["file"], self.limits)[0])
        outside, (fresh, certain) = self.conditions.outside(cuts), self._fresh(cuts)
        # What the sensors read with no clock and no history.
        bare = self._inputs(cuts, np.zeros(len(cuts), bool), certain)
        bare = self.ensemble.estimate(bare._replace(age=np.full(len(cuts), np.nan)))
        sensors = bare["estimate"].where(bare["correlation"] >= TELLING_CORRELATION)
        # A tool that was plainly worn in its first cut was not new, whatever age its log gives.
        used = fresh & (self._wear(sensors + bare["low"]) > self.new_wear)[cuts.first()]
        inputs = self._inputs(cuts, fresh & ~used, certain)
        inputs = inputs._replace(age=np.where(used, np.nan, inputs.age))
        found = self.ensemble.estimate(inputs)
        if not self.ensemble.ridges:
            levels = [cuts.numbers(f"{channel}:rms") for channel in self.limits]
            found["sensed"] = np.isfinite(levels).any(axis=0) if levels else True

        alone, corrupt = (
            self._wear(found["estimate"]),
            cuts.table["corrupt"].to_numpy(object).copy(),
        )
        far = leaps(alone, FAR_PAST * self.most_wear, cuts)
        corrupt[far & cuts.intact] = "it reads as far more wear than any that was fitted on"
        estimate = np.where(corrupt == "", found["estimate"], np.nan)

        # An unreliable estimate must not hold up the later ones.
        reliable = np.isfinite(estimate) & (outside == "") & found["sensed"] & self.recipe.history
        reliable &= cuts.ordered & (certain | (cuts.first() < np.arange(len(cuts))))
        followed = [cut for cut in np.flatnonzero(reliable) if not trend or cut == len(cuts) - 1]
        trends: defaultdict[int, Trend] = defaultdict(lambda: trend or Trend())
        for cut in followed:
            estimate[cut] = trends[cuts.tool[cut]].add(estimate[cut])
        names = cuts.words("group").to_numpy(object, na_value="")
        untried = (names != self.only_tool) & bool(self.only_tool)
        for name, side in (("low", -1), ("high", 1)):
            found[name] = side * np.hypot(found[name], BETWEEN_TOOLS * untried)
        ends = {name: estimate + cuts.novelty * found[name].to_numpy() for name in QUANTILES}
        three = np.column_stack([estimate, ends["high"], ends["low"]])
        left, rates = self.ensemble.life_left(inputs, three, np.log1p(limit / self.scale))
        for cut in followed:
            if np.isfinite(left[cut, 0]):
                left[cut, 0] = trends[cuts.tool[cut]].count_down(left[cut, 0], *three[cut, :2])
        result = found[["correlation", "basis", "sensed"]].assign(
            wear=self._wear(estimate),
            **{name: self._wear(end) for name, end in ends.items()},
            alone=alone,
            by_sensors=self._wear(sensors),
            first_by_sensors=self._wear(sensors)[cuts.first()],
            left=left[:, 0] / rates,
            left_low=left.min(axis=1) / rates,
            left_high=left.max(axis=1) / rates,
            corrupt=corrupt,
            unused=cuts.table["unused"],
            outside=outside,
            untried=untried,
            timed=self.ensemble.is_timed(inputs),
        )
        return result.iloc[cuts.of_row].set_axis(table.index)

    def _wear(self, estimate: Any) -> np.ndarray:
        return self.scale * np.expm1(np.clip(np.asarray(estimate, float), 0, 50))

    def _screen_external(self, cuts: Cuts) -> Cuts:
        """Mark as corrupt the cuts whose features from elsewhere are out of all scale."""
        odd = np.zeros(len(cuts))
        for name, (least, _, most) in self.external.items():
            size = np.abs(cuts.numbers(name))
            odd += (size < least / QUIETER) | (size > most * LOUDER)
        # One or two may be near zero for a new tool, or leap for a broken one.
        foreign = cuts.intact & (odd > max(2, (1 - FILLED) * len(self.external)))
        cuts.table.loc[foreign, "corrupt"] = "its features are out of scale with those fitted on"
        return cuts

    def _fresh(self, cuts: Cuts) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each cut's tool may have been new at its first cut, and whether an age
        confirms that."""
        first = cuts.first()
        old, young = np.zeros((2, len(cuts)), bool)
        for name, until in self.new_until.items():
            old |= cuts.numbers(name)[first] > until
            young |= cuts.numbers(name)[first] <= until
        return ~old, young & ~old

    def _inputs(self, cuts: Cuts, fresh: np.ndarray, certain: np.ndarray) -> Inputs:
        """Return each feature as it stands and against a new tool's first cut, and the conditions.

        Features from elsewhere may be zero or negative, so they get a signed log(1 + |x| / mean).
        """
        columns: dict[str, np.ndarray] = {}
        names = self.recipe.features
        for channel in self.limits:
            headings = [f"{channel}:{name}" for name in names]
            columns |= dict(zip(headings, cuts.logs(channel, names).T, strict=True))
        for name, (_, mean, _) in self.external.items():
            values = np.where(cuts.intact, cuts.numbers(name), np.nan)
            columns[name] = np.sign(values) * np.log1p(np.abs(values) / mean)
        first, encoded = cuts.first(), self.conditions.encode(cuts)
        moved, is_first = encoded - encoded[first], first == np.arange(len(cuts))
        comparable = fresh & (certain | ~is_first)
        comparable &= ~(np.abs(moved[:, ~self.changing]) > 0).any(axis=1)
        known = np.where(comparable, 1, np.nan)
        columns |= {f"rise of {name}": known * (x - x[first]) for name, x in columns.items()}
        columns[FIRST_CUT] = known * is_first
        for name, value, change in zip(self.conditions.headings, encoded.T, moved.T, strict=True):
            columns |= {name: value, f"change of {name}": change}
        return Inputs(cuts.tool, cuts.numbers(self.age), columns)

    def _regressions(
        self, inputs: Inputs, read: np.ndarray, paces: list[list[str]]
    ) -> list[Regression]:
        """Return the regressions on each channel alone, and on the features that most cuts have."""
        sources = {c: [f"{c}:{name}" for name in self.recipe.features] for c in self.limits}
        sources["the table's features"] = list(self.external)
        sources = {
            source: kept
            for source, names in sources.items()
            if (kept := [name for name in names if np.isfinite(inputs.columns[name]).any()])
        }
        every = [name for names in sources.values() for name in names]
        common = [name for name in every if np.isfinite(inputs.columns[name][read]).mean() > FILLED]
        if common and len(sources) > 1:
            sources["all features" if self.external else "all channels"] = common
        return [
            regression
            for conditions in paces
            for source, names in sources.items()
            for regression in _pair(source, names, conditions, self.changing)[
                : 1 + self.recipe.history
            ]
        ]


def _pair(
    source: str, names: list[str], conditions: list[str], changing: np.ndarray
) -> tuple[Regression, Regression]:
    """Return the regressions on these features' level, and on their rise."""
    changes = [
        f"change of {name}" for name, moves in zip(conditions, changing, strict=False) if moves
    ]
    rises = [f"rise of {name}" for name in names]
    return (
        Regression(f"level of {source}", names, conditions),
        Regression(f"rise of {source}", rises, [FIRST_CUT, *conditions, *changes]),
    )


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> WearModel:
    """Fit a recipe. Nothing in it is random, so the seed changes nothing."""
    model = WearModel.fit(table, RECIPES[recipe])
    most = model.most_wear
    if not model.grades and most < LEAST_WORN * settings.mild_mm:
        raise WorkbenchError(
            f"The wear readings reach only {most:g}, far short of the {settings.mild_mm:g} mm at "
            "which mild begins; if they are inches, head the column `wear (in)`, and otherwise "
            "add worn tools or lower mild_mm."
        )
    model.decomposed_with = [settings.noise, settings.trials]
    known = {*NOT_CONDITIONS, "speed", *model.feature_names_in_}
    filled = table.replace("", None).dropna(axis="columns", how="all").rename(columns=str)
    model.ignored_ = [name for name in filled if name not in known and not name.endswith(":rate")]
    return model


def upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
    """Turn model format 1, which kept unnamed members in one or two panels, into today's.

    Format 2 differs only in calling the `external` features `own`.
    """
    if version == 2:
        state["external"] = state.pop("own")
    if version > 1:
        return state
    panels, sources = state.pop("panels"), state.pop("sources")
    curves, ridges, by_curves, by_ridges = [], [], [], []
    for panel in panels:
        informed = panel["combinations"].shape[1]
        conditions = Conditions(**state["conditions"]).headings if informed else []
        if panel["curve"]:
            curves.append(panel["curve"] | {"conditions": conditions})
            by_curves.append(panel["held_out"][:, :1])
        by_ridges.append(panel["held_out"][:, 1:])
        regressions: dict[str, Regression] = {}
        for source, channels in sources.items():
            names = [f"{c}:{name}" for c in channels for name in state["recipe"]["features"]]
            regressions |= {
                r.source: r for r in _pair(source, names, conditions, state["changing"])
            }
        for source, ridge in panel["ridges"].items():
            names = regressions[source].features + regressions[source].conditions
            usual = (ridge["low"] + ridge["high"]) / 2
            ridges.append(ridge | {"source": source, "names": names, "usual": usual})
    ensemble = {name: panels[0][name] for name in ("truth", "tool", "folds")}
    ensemble |= {"curves": curves, "ridges": ridges, "held_out": np.hstack(by_curves + by_ridges)}
    state.pop("landmarks", None)
    return state | {"external": {}, "ensemble": ensemble, "decomposed_with": state.get("ensemble")}


def cuts_of(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each intact cut of a feature table, in the order each `tool` made them.

    The files of one cut are merged, under the table's index of the first of them.
    """
    readable = table[table["error"].isna()]
    if readable.empty:
        raise WorkbenchError(table["error"].iloc[0])
    cuts = screen(gather(readable), readable["file"])[0]
    first = np.unique(cuts.of_row, return_index=True)[1]
    return cuts.table.assign(tool=cuts.tool).set_axis(readable.index[first])[cuts.intact]


def followed_condition(cuts: pd.DataFrame) -> str:
    """Return a condition whose value alone nearly gives each cut's `state`, or ""."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.arange(len(cuts))
    ordered = Cuts(cuts.drop(columns=["state", "tool"]), cuts["tool"].to_numpy(), rows, rows >= 0)
    for name in Conditions.of(ordered, external_features(ordered)).varied:
        known = cuts[cuts["state"] != ""].dropna(subset=name)
        if (count := known["state"].nunique()) < 2:
            continue
        values, states = pd.get_dummies(known[[name]]), known["state"].astype(str)
        tree = DecisionTreeClassifier(max_leaf_nodes=count, random_state=0).fit(values, states)
        guess = states.value_counts(normalize=True).max()
        if tree.score(values, states) - guess >= FOLLOWS * (1 - guess):
            return name
    return ""
