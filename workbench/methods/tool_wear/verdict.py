"""From estimates to verdicts, each with its reason."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.methods.tool_wear._estimates import CURVE, QUANTILES
from workbench.methods.tool_wear._readings import WORN
from workbench.methods.tool_wear.features import channels_in
from workbench.methods.tool_wear.model import WearModel
from workbench.methods.tool_wear.settings import Settings
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, MILD

__all__ = ["describe", "judge", "states"]

# Inputs whose held-out estimates follow the readings less well than this (a tenth of the variance)
# give a grade only where their interval rules one out.
LEAST_CORRELATION = 0.3
DIGITS = 9  # to which wear and edges are rounded, so that 0.19999999999999996 is 0.2


def judge(table: pd.DataFrame, model: WearModel, settings: Settings) -> pd.DataFrame:
    """Return each row's verdict, reason and figures."""
    if model.decomposed_with and model.decomposed_with != [settings.noise, settings.trials]:
        raise WorkbenchError(
            "The model was fitted with noise={:g} and trials={:g}, ".format(*model.decomposed_with)
            + "and other values give other features; leave them as they were, or fit again."
        )
    return describe(model.estimate(table, settings.limit_mm), table, model, settings)


def describe(
    found: pd.DataFrame, table: pd.DataFrame, model: WearModel, settings: Settings
) -> pd.DataFrame:
    """Put the model's estimates for these rows into verdicts, reasons and figures."""
    names, edges = states(model.grades, settings)
    wear, low, quartile, high = (found[c].round(DIGITS) for c in ("wear", *QUANTILES))
    edges, limit = edges.round(DIGITS), round(settings.limit_mm, DIGITS)
    mild_from, worn_out = (edges[0], edges[-1]) if model.grades else (min(edges[0], limit), limit)
    state, lowest, highest = (np.digitize(values, edges) for values in (wear, low, high))
    if not model.grades:  # to miss a worn tool is taken to cost three false alarms
        state[(state == 0) & (quartile >= mild_from)] = 1
    # The sensors alone err more than the clock, so they must read well past the edge to contradict
    # it. If they read worn from the first cut on, its age and history are themselves in doubt.
    plainly = found["by_sensors"] >= (mild_from + worn_out) / 2
    from_the_start = (found[["by_sensors", "first_by_sensors"]] >= mild_from).all(axis="columns")
    found = found.assign(
        state=np.array(names)[state],
        vague=(highest - lowest == len(edges)) & (found["correlation"] < LEAST_CORRELATION),
        unworn=model.most_wear < mild_from,
        past_limit=wear >= limit,
        near_limit=(high >= limit) & (not model.grades),
        near_edge=(state > 0) & (wear < mild_from),
        contradicted=plainly | from_the_start,
    )
    channels = np.array(channels_in(table), object)
    present = table[[f"{name}:rms" for name in channels]].notna().to_numpy(bool)
    absent = table.rename(columns=str).reindex(columns=list(model.own)).isna()
    lacking = [absent.columns[row] for row in absent.to_numpy(bool)]
    withheld = [
        _why_ungraded(cut, model, channels[has], lacks)
        for cut, has, lacks in zip(found.itertuples(), present, lacking, strict=True)
    ]
    verdicts = np.where(
        [bool(d) for d in withheld], CANNOT_TELL, found["state"].replace(WORN, MILD)
    )
    reasons = [
        why or _reason(cut, model, settings)
        for why, cut in zip(withheld, found.itertuples(), strict=True)
    ]
    if model.grades:
        figures = {"wear_score": found["wear"]}
    else:
        figures = {
            "wear_mm": found["wear"],
            "wear_low_mm": found["low"],
            "wear_high_mm": found["high"],
        }
        if model.age:
            unit = "cuts" if model.age == "run" else "minutes"
            figures |= {f"{unit}_{end}": found[end] for end in ("left", "left_low", "left_high")}
    return pd.DataFrame({"verdict": verdicts, "reason": reasons} | figures, index=table.index)


def states(grades: dict[str, float], settings: Settings) -> tuple[list[str], np.ndarray]:
    """Return the states that a model tells apart, and the estimates at which they part."""
    if not grades:
        return list(GRADES), np.array(settings.edges)
    stand_ins = np.array(list(grades.values()))
    return list(grades), (stand_ins[1:] + stand_ins[:-1]) / 2


def _why_ungraded(cut: Any, model: WearModel, channels: np.ndarray, lacking: pd.Index) -> str:
    if cut.corrupt:
        return (
            f"The recording cannot be used: {cut.corrupt}; "
            "check the sensors, their units and the rate, and record another cut."
        )
    if not cut.sensed and len(lacking) and not model.limits:
        return (
            f"The model was fitted on a table of features, and this cut lacks "
            f"{listed(lacking, 3)}; give a table with the same columns."
        )
    if not cut.sensed and not set(channels) & set(model.limits):
        return (
            f"The model was fitted on {', '.join(model.limits)}, and this recording has "
            f"{', '.join(channels) or 'none'}; record the same sensors, or name them with "
            "--channel."
        )
    if cut.outside:
        return (
            f"The {cut.outside}; fit a model on cuts like this one or, if that has no bearing on "
            "wear, drop the column from the manifest."
        )
    if not cut.sensed or np.isnan(cut.wear):
        return "The cut lacks some of the model's features; record a longer one, or give them all."
    if cut.state == HEALTHY and not (cut.timed or model.grades) and (cut.untried or cut.unworn):
        known = f"no wear past {model.most_wear:.2f} mm" if cut.unworn else "only one other tool"
        return (
            f"The model has met {known}, so it may not know this one when worn; fit on two or "
            "more tools, each worn past the limit."
        )
    if cut.state == HEALTHY and cut.contradicted:
        return (
            "By themselves the sensors read a worn edge, though the tool's age and history do not; "
            "measure the edge, and check whether the tool was new at its first listed cut."
        )
    if cut.vague or (cut.near_limit and cut.state == HEALTHY):
        span = "" if model.grades else f" ({cut.low:.2f} to {cut.high:.2f} mm)"
        doubt = "takes in every grade" if cut.vague else "reaches the limit"
        return (
            f"The estimate's interval{span} {doubt}; measure the edge. More fitted tools narrow "
            "the interval, and so does a full list of this tool's cuts with their cutting_time."
        )
    return ""


def _reason(cut: Any, model: WearModel, settings: Settings) -> str:
    aside = f" Not used: {cut.unused}." if cut.unused else ""
    if model.grades:
        label = "worn to an unknown grade" if cut.state == WORN else cut.state
        return (
            f"The cut is most like those labelled {label}; "
            f"the model had no wear readings, so it gives no millimetres.{aside}"
        )
    if cut.past_limit:
        life = f", past the limit of {settings.limit_mm:g} mm"
    elif cut.near_limit:
        life = f", and may already be at the limit of {settings.limit_mm:g} mm"
    elif np.isnan(cut.left):
        life = ""
    else:
        left, low, high = (
            f"{age:.0f}" if age >= 10 else f"{age:.1f}"
            for age in (cut.left, cut.left_low, cut.left_high)
        )
        unit = "cuts" if model.age == "run" else "min of cutting"
        life = f", with about {left} {unit} ({low} to {high}) left to {settings.limit_mm:g} mm"
    if cut.near_edge:
        edge = min(settings.mild_mm, settings.limit_mm)
        aside = f" The chance that it is past {edge:g} mm is one in four or more.{aside}"
    return (
        f"Flank wear is about {cut.wear:.3f} mm (90 % interval {cut.low:.2f} to {cut.high:.2f})"
        f"{life}. That rests mostly on {_in_words(cut.basis)}.{aside}"
    )


def _in_words(basis: str) -> str:
    """Return the name of a curve or a regression as a user would put it."""
    kind, _, source = basis.partition(" of ")
    if basis == CURVE:
        return "the tool's age"
    return f"the change in {source} since the first cut" if kind == "rise" else source
