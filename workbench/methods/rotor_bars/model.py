"""What is learned from recordings, and how it changes a verdict."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods._rows import records
from workbench.methods.baseline import Baseline, baselines_for
from workbench.methods.rotor_bars import paper
from workbench.methods.rotor_bars.features import LINES, WORDS
from workbench.methods.rotor_bars.settings import Settings
from workbench.methods.rotor_bars.verdict import (
    SIGNAL_RULES,
    Reference,
    Row,
    case_of,
    describe,
    ruling_on,
)
from workbench.methods.rules import Case, Rule, Ruling, decide
from workbench.places import Place
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, MILD

__all__ = ["Cuts", "RotorModel", "fit", "judge", "mappable", "upgrade"]

# The factor by which each may lie outside its training range, its name, and its unit.
OPERATING_POINT = {
    "supply_hz": (1.1, "supply", " Hz"),
    "current_rms": (2.0, "current", ""),
    "slip": (2.0, "slip", ""),
}
SAME_LOAD = 0.9  # A load is as in training down to this share of the least current there.
# The reason why a recording cannot be learned from, or "" if it can.
FIT_RULES = (
    *SIGNAL_RULES,
    Rule(
        "unresolved",
        CANNOT_TELL,
        lambda c: c.slip < c.slip_from or c.slip_from > c.slip_to,
        "The record is too short to resolve its sidebands; record for longer.",
    ),
    Rule("usable", HEALTHY, lambda c: True, ""),
)


class Cuts(NamedTuple):
    """The baseline: the levels of the lower sideband, in dB, that best part the labels."""

    edges: np.ndarray
    labels: list[str]

    @classmethod
    def fit(cls, levels: np.ndarray, labels: np.ndarray) -> "Cuts":
        from sklearn.tree import DecisionTreeClassifier

        levels, labels = levels[labels != ""], labels[labels != ""]
        if len(set(labels)) < 2:
            raise WorkbenchError("The baseline needs two labels; add a label column that has them.")
        tree = DecisionTreeClassifier(max_leaf_nodes=len(set(labels)), random_state=0)
        tree.fit(levels[:, None], labels)
        edges = np.sort(tree.tree_.threshold[tree.tree_.feature >= 0])
        bounds = np.r_[levels.min() - 1, edges, levels.max() + 1]
        return cls(edges, list(tree.predict((bounds[1:] + bounds[:-1])[:, None] / 2)))

    def ruling(self, row: Row) -> Ruling:
        """Grade a recording by its lower sideband alone."""
        if reason := _unfit(row) or row["skipped"]:
            return Ruling(CANNOT_TELL, reason, "unusable")
        level = row["(1-2s)f"]
        label = self.labels[np.searchsorted(self.edges, level)]
        reason = f"The lower sideband, at {level:.0f} dB, lies among those labelled {label}."
        return Ruling(label if label in GRADES else MILD, reason, "level")


@dataclass(eq=False)
class RotorModel:
    """Each motor's healthy level, the operating range and, given enough recordings, a map."""

    baselines: list[Baseline]  # Each has the strongest `sideband_db` and the least `current_rms`.
    ranges: dict[str, list[float]]
    strongest_db: float  # the strongest sideband in training
    weakest_db: float  # the weakest sideband that was labelled a fault
    trusts_pairs: bool  # whether a pair with no other support was always a fault in training
    map: paper.LabelledMap | None
    screened_: dict[str, str]
    cuts: Cuts | None = None  # the baseline recipe's, which then judge alone

    def __post_init__(self) -> None:
        names = [*OPERATING_POINT, "sideband_db", *(LINES if self.map else ())]
        self.feature_names_in_ = np.array(names, object)

    def reference(self, row: Row, settings: Settings, on_map: Row | None = None) -> Reference:
        """Return what is known of a recording's motor, and what its place on the map says."""
        found, unmatched = baselines_for(row, self.baselines)
        known = Reference(unmatched=unmatched, unfamiliar=self._unfamiliar(row))
        if found and not unmatched:
            known = known._replace(
                healthy_db=max(each.usual["sideband_db"] for each in found),
                named=bool(found[0].place.machine and Place.of(row).machine),
            )
        if found:
            least = max(each.usual["current_rms"] for each in found)
            known = known._replace(at_healthy_load=row["current_rms"] >= SAME_LOAD * least)
        if self.map is None or on_map is None or set(self.map.labels) <= {HEALTHY}:
            return known
        if on_map["distance"] > self.map.reach:
            return known._replace(far=True, strongest_db=self.strongest_db)
        if on_map["label"] == HEALTHY:  # a vote never clears what the lines do not
            return known
        bare = self.trusts_pairs and _has_bare_pair(row, settings)
        strong = max(row["sideband_db"], row["upper_db"]) >= self.weakest_db
        alike = bare or (row["cage_evidence"] and strong)
        return known._replace(label=on_map["label"], like_label=alike)

    def _unfamiliar(self, row: Row) -> str:
        for column, (low, high) in self.ranges.items():
            factor, name, unit = OPERATING_POINT[column]
            if row[column] < low / factor or row[column] > high * factor:
                return (
                    f"The {name} of {row[column]:.3g}{unit} is far from the {low:.3g} to "
                    f"{high:.3g}{unit} that the model was fitted on; fit on this operating point, "
                    "or diagnose with no model."
                )
        return ""


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> RotorModel:
    """Learn the healthy levels and the map.

    With no label at all, the recordings that raise no alarm serve as the healthy ones.
    """
    screened = {row["file"]: why for row in records(table, WORDS) if (why := _unfit(row))}
    table = table[~table["file"].isin(list(screened))]
    if table.empty:
        file, why = next(iter(screened.items()))
        raise WorkbenchError(f"No recording can be fitted on. {file}: {why}")
    rows, labels = records(table, WORDS), table["label"].to_numpy(object)
    healthy: dict[Place, Baseline] = {}
    for row, label in zip(rows, labels, strict=True):
        case = case_of(row, settings)
        found = ruling_on(case, settings)
        quiet = not any(labels) and (found.verdict == HEALTHY or found.rule == "no slip")
        if label == HEALTHY or quiet:
            place = Place.of(row)
            blank = Baseline(place, {"sideband_db": -math.inf, "current_rms": math.inf})
            usual = healthy.setdefault(place.key, blank).usual
            usual["sideband_db"] = max(usual["sideband_db"], case.noise_db)
            # A strong pair that nothing links to the cage may be the load's, and sets no level.
            if case.cage_evidence or case.stronger_db < settings.mild_db:
                usual["sideband_db"] = max(usual["sideband_db"], case.stronger_db)
            usual["current_rms"] = min(usual["current_rms"], case.current_rms)
    bare = set(labels[[_has_bare_pair(row, settings) for row in rows]]) - {""}
    spans = table[list(OPERATING_POINT)].astype(float).agg(["min", "max"]).dropna(axis="columns")
    levels = table[["(1-2s)f", "(1+2s)f"]].to_numpy(float).max(axis=1)
    changes = paper.PUBLISHED if recipe == "paper" else paper.MENDED
    enough = len(table) >= paper.FEWEST_FOR_MAP and recipe != "baseline"
    return RotorModel(
        baselines=list(healthy.values()),
        ranges=spans.to_dict("list"),
        strongest_db=float(levels.max()),
        weakest_db=float(levels[~np.isin(labels, ["", HEALTHY])].min(initial=0)),
        trusts_pairs=bool(bare) and HEALTHY not in bare,
        map=paper.train(table, changes, settings, seed) if enough else None,
        screened_=screened,
        cuts=Cuts.fit(table["(1-2s)f"].to_numpy(float), labels) if recipe == "baseline" else None,
    )


def upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
    """Turn an older model format into today's."""
    if version == 1 and (old := state["map"]):
        old["changes"] = dict(zip(paper.Changes._fields, old.pop("recipe"), strict=True))
        old["grid"] = dict(zip(("weights", "centres"), old["grid"], strict=True))
        old["labels"] = np.array(old["labels"], object)
    least = state["ranges"]["current_rms"][0]
    state["baselines"] = [
        {"place": {"machine": name}, "usual": {"sideband_db": level, "current_rms": least}}
        for name, level in state.pop("healthy_db").items()
    ]
    return state


def mappable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a feature table whose lines were resolved, so that a map can take them."""
    table = table[table["error"].isna()]
    return table[np.array([not _unfit(row) for row in records(table, WORDS)], bool)]


def judge(table: pd.DataFrame, model: RotorModel | None, settings: Settings) -> pd.DataFrame:
    """Give each row its verdict, reason, figures and findings."""
    places = model.map.place(table).to_dict("index") if model and model.map else {}
    judged = []
    for index, row in zip(table.index, records(table, WORDS), strict=True):
        on_map = places.get(index)
        case = case_of(row, settings, model.reference(row, settings, on_map) if model else None)
        ruling = model.cuts.ruling(row) if model and model.cuts else ruling_on(case, settings)
        judged.append(describe(case, ruling, settings))
        if on_map:
            judged[-1] |= {"map_unit": on_map["unit"], "map_distance": on_map["distance"]}
    return pd.DataFrame(judged, table.index)


def _unfit(row: Row) -> str:
    return decide(FIT_RULES, Case(**row)).reason


def _has_bare_pair(row: Row, settings: Settings) -> bool:
    """Whether a pair at the alarm level is there, with no slip to hold it against."""
    return math.isnan(row["slip"]) and row["suspect_db"] >= settings.mild_db
