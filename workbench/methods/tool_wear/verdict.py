"""From estimates to verdicts: the first of the `RULES` that applies gives each."""

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.methods.rules import Case, Rule, decide
from workbench.methods.tool_wear._estimates import CURVE, QUANTILES
from workbench.methods.tool_wear._readings import WORN
from workbench.methods.tool_wear.features import channels_in
from workbench.methods.tool_wear.model import WearModel
from workbench.methods.tool_wear.settings import Settings
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, MILD, SEVERE

__all__ = ["RULES", "describe", "judge", "states"]

# Inputs whose held-out estimates follow the readings less well than this (a tenth of the variance)
# give a grade only where their interval rules one out.
LEAST_CORRELATION = 0.3
DIGITS = 9  # Wear and edges are rounded, so that 0.19999999999999996 is 0.2.

_NARROWER = (
    "measure the edge. More fitted tools narrow the interval, and so does a full list of this "
    "tool's cuts with their cutting_time."
)
_MORE_TOOLS = (
    "so it may not know this one when worn; fit on two or more tools, each worn past the limit."
)
RULES = (
    # Is this a cut of the fitted kind?
    # It has wild values, leaps to 8 times any fitted level or 3 times any fitted wear, or has no
    # usable channel. Or half its channels are unlike any fitted cut, as hum and white noise are, or
    # its level is too low for its spectrum.
    Rule(
        "corrupt",
        CANNOT_TELL,
        lambda c: c.corrupt,
        "The recording cannot be used: {corrupt}; check the sensors, their units and the rate, and "
        "record another cut.",
    ),
    Rule(
        "other columns",
        CANNOT_TELL,
        lambda c: not c.sensed and c.lacking and not c.fitted,
        "The model was fitted on a table of features, and this cut lacks {lacking}; give a table "
        "with the same columns.",
    ),
    Rule(
        "other sensors",
        CANNOT_TELL,
        lambda c: not (c.sensed or c.shares_a_channel),
        "The model was fitted on {fitted}, and this recording has {channels}; record the same "
        "sensors, or name them with --channel.",
    ),
    # A condition has a new name, or passes the fitted range by both 30 % and half the range's
    # width.
    Rule(
        "outside",
        CANNOT_TELL,
        lambda c: c.outside,
        "The {outside}; fit a model on cuts like this one or, if that has no bearing on wear, drop "
        "the column from the manifest.",
    ),
    Rule(
        "incomplete",
        CANNOT_TELL,
        lambda c: not c.sensed or np.isnan(c.wear),
        "The cut lacks some of the model's features; record a longer one, or give them all.",
    ),
    # Would wear have shown?
    Rule(
        "no wear known",
        CANNOT_TELL,
        lambda c: c.state == HEALTHY and not c.vouched and c.most_wear < c.mild_from,
        "The model has met no wear past {most_wear:.2f} mm, " + _MORE_TOOLS,
    ),
    Rule(
        "one tool known",
        CANNOT_TELL,
        lambda c: c.state == HEALTHY and not c.vouched and c.untried,
        "The model has met only one other tool, " + _MORE_TOOLS,
    ),
    # It seems healthy, but with no clock and no history its sensors read halfway from `mild_mm` to
    # the limit. If they read past `mild_mm` in the tool's first cut, that level suffices.
    Rule(
        "sensors read worn",
        CANNOT_TELL,
        lambda c: c.state == HEALTHY and c.contradicted,
        "By themselves the sensors read a worn edge, though the tool's age and history do not; "
        "measure the edge, and check whether the tool was new at its first listed cut.",
    ),
    Rule(
        "vague",
        CANNOT_TELL,
        lambda c: c.spans_all and c.correlation < LEAST_CORRELATION,
        "The estimate's interval{span} takes in every grade; " + _NARROWER,
    ),
    Rule(
        "near the limit",
        CANNOT_TELL,
        lambda c: c.state == HEALTHY and c.near_limit,
        "The estimate's interval{span} reaches the limit; " + _NARROWER,
    ),
    Rule("worn out", SEVERE, lambda c: c.state == SEVERE, "{estimate}"),
    Rule("worn", MILD, lambda c: c.state != HEALTHY, "{estimate}"),
    Rule("sound", HEALTHY, lambda c: True, "{estimate}"),
)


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
    channels = np.array(channels_in(table), object)
    present = table[[f"{name}:rms" for name in channels]].notna().to_numpy(bool)
    absent = table.rename(columns=str).reindex(columns=list(model.external)).isna()
    cuts = found.assign(
        state=np.array(names)[state],
        mild_from=mild_from,
        most_wear=model.most_wear,
        vouched=found["timed"] | bool(model.grades),
        spans_all=highest - lowest == len(edges),
        past_limit=wear >= limit,
        near_limit=(high >= limit) & (not model.grades),
        contradicted=plainly | from_the_start,
        fitted=", ".join(model.limits),
        channels=[", ".join(channels[has]) or "none" for has in present],
        shares_a_channel=(present & np.isin(channels, list(model.limits))).any(axis=1),
        lacking=[listed(absent.columns[row], 3) for row in absent.to_numpy(bool)],
    )
    rulings = []
    for cut in (Case(**row) for row in cuts.to_dict("records")):
        cut.span = "" if model.grades else f" ({cut.low:.2f} to {cut.high:.2f} mm)"
        cut.estimate = _estimate_in_words(cut, model, settings)
        rulings.append(decide(RULES, cut)[:2])
    figures = {"wear_score": "wear"}
    if not model.grades:
        figures = {"wear_mm": "wear", "wear_low_mm": "low", "wear_high_mm": "high"}
        if model.age:
            unit = "cuts" if model.age == "run" else "minutes"
            figures |= {f"{unit}_{end}": end for end in ("left", "left_low", "left_high")}
    judged = pd.DataFrame(rulings, table.index, ["verdict", "reason"])
    return judged.assign(**{name: found[column] for name, column in figures.items()})


def states(grades: dict[str, float], settings: Settings) -> tuple[list[str], np.ndarray]:
    """Return the states that a model tells apart, and the estimates at which they part."""
    if not grades:
        return list(GRADES), np.array(settings.edges)
    stand_ins = np.array(list(grades.values()))
    return list(grades), (stand_ins[1:] + stand_ins[:-1]) / 2


def _estimate_in_words(cut: Case, model: WearModel, settings: Settings) -> str:
    aside = f" Not used: {cut.unused}." if cut.unused else ""
    if model.grades:
        label = "worn to an unknown grade" if cut.state == WORN else cut.state
        return (
            f"The cut is most like those labelled {label}; "
            f"the model had no wear readings, so it gives no millimetres.{aside}"
        )
    life = ""
    if cut.past_limit:
        life = f", past the limit of {settings.limit_mm:g} mm"
    elif cut.near_limit:
        life = f", and may already be at the limit of {settings.limit_mm:g} mm"
    elif not np.isnan(cut.left):
        left, low, high = (
            f"{age:.0f}" if age >= 10 else f"{age:.1f}"
            for age in (cut.left, cut.left_low, cut.left_high)
        )
        unit = "cuts" if model.age == "run" else "min of cutting"
        life = f", with about {left} {unit} ({low} to {high}) left to {settings.limit_mm:g} mm"
    if cut.state != HEALTHY and round(cut.wear, DIGITS) < cut.mild_from:
        aside = f" The chance that it is past {cut.mild_from:g} mm is one in four or more.{aside}"
    basis = "the tool's age" if cut.basis == CURVE else cut.basis.removeprefix("level of ")
    if basis.startswith("rise of "):
        basis = f"the change in {basis.removeprefix('rise of ')} since the first cut"
    return (
        f"Flank wear is about {cut.wear:.3f} mm (90 % interval {cut.low:.2f} to {cut.high:.2f})"
        f"{life}. That rests mostly on {basis}.{aside}"
    )
