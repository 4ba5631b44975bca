"""From the evidence in each row to a verdict: the first of the `RULES` that applies gives it."""

from collections.abc import Callable
from itertools import compress, product

import numpy as np
import pandas as pd

from workbench.methods.demagnetization._dq import DqModel
from workbench.methods.demagnetization._evidence import (
    LOOK_ALIKES,
    MAGNET_PER_KELVIN,
    SENSORS,
    UNEXPLAINED,
    Evidence,
)
from workbench.methods.demagnetization._flux import FluxModel
from workbench.methods.demagnetization.rows import (
    BRAKING,
    CONTRADICTORY,
    KEPT,
    LIGHT,
    MISSING,
    OUTSIDE,
    RAMP,
    SPEED_CHANGE,
    STANDSTILL,
    contradictory,
    direction_of,
    enough,
    left_out_of,
    logs_of,
    per_unit,
)
from workbench.methods.demagnetization.settings import Settings
from workbench.methods.rules import Case, Rule, decide_rows, first_rule
from workbench.support.running import in_parallel
from workbench.verdicts import CANNOT_TELL, FAULTS, HEALTHY, MILD, SEVERE, Finding

__all__ = ["RULES", "judge_dq", "judge_flux", "unjudged"]

# Differences in χ². By the first, one explanation beats another at odds of 20 to 1, and within the
# second they draw.
CLEARLY, ALIKE = 6.0, 2.0
# The χ² by which a loss must beat no loss. With Gaussian scatter 1 healthy row in 2,000 does so, or
# 1 in 140 where a magnet sensor lets small losses be sought.
CHANGED, CHANGED_IF_KNOWN = 11.0, 6.0
VISIBLE = 9.0  # the χ² that a loss must give to count as visible: three standard deviations
RISEN = 8.0  # A rise in resistance counts from this χ², which withholds 1 healthy verdict in 400.
MOST_PER_KELVIN = 0.0012  # NdFeB loses at most this share of its flux in a kelvin.
LEAST_GAIN = 0.03  # A smaller error in a sensor is within its tolerance.
WARM_WINDING = 0.25  # the rise in resistance from some 60 K
MOST_LOSS = 0.7  # A greater loss is a dead voltage signal, since such a motor would hardly run.
MOST_KELVIN = 150  # Magnets survive this much warming from a cold motor.
# The rows whose median outvotes a small error that lasts through a change of speed. Such errors
# last up to five seconds in the Paderborn motor's drive cycle.
LASTING = 15
# A recording's grades are ignored once rows that fit no model outnumber them by this ratio.
MAX_MISFIT_RATIO = 2
# Of the rows around one, for a mismatch to be a finding. Tuned: the sound Paderborn motor's
# profiles have up to a tenth.
MISMATCHED_SHARE = 1 / 3
# This many rows are judged at a time, so that the work stays in the processor's cache.
CHUNK = 2**12

_LOST = "The magnets have lost about {percent} % of their flux ({least} to {most} %){unless}.{heat}"
_CHANGED_MOTOR = Finding(
    "changed",
    MILD,
    "The signals no longer match the healthy motor's, and lost flux does not explain the change.",
)

# Can this row be judged at all?
ROW_RULES = (
    Rule(
        "missing",
        CANNOT_TELL,
        lambda c: c.left_out == MISSING,
        "Too few signals have values; record speed with the signals that the model was fitted on: "
        "all four d and q parts, or else two of its current, voltage, power and torque.",
    ),
    # It reads as stopped with 30 % of the top voltage or 120 % of the top current, or as unloaded
    # with 20 % of the top power.
    Rule(
        "contradictory",
        CANNOT_TELL,
        lambda c: c.left_out == CONTRADICTORY,
        "The speed or the load reads zero while other signals show the motor at work; check for a "
        "stalled shaft or a dead sensor.",
    ),
    Rule(
        "standstill",
        CANNOT_TELL,
        lambda c: c.left_out == STANDSTILL,
        "The motor is at a standstill; judge it while it turns.",
    ),
    # With RMS signals, the speed moves by 1.5 % in the window, or the load by 10 %.
    Rule(
        "ramp",
        CANNOT_TELL,
        lambda c: c.left_out == RAMP,
        "The speed or load is on a ramp; hold both steady for a whole window.",
    ),
    # With RMS signals, the load is below 3 % of the top fitted load.
    Rule(
        "light",
        CANNOT_TELL,
        lambda c: c.left_out == LIGHT,
        "There is too little load to judge; measure under more.",
    ),
    # An RMS row is 15 % slower, 5 % faster, 25 % lighter or 10 % heavier than the healthy rows
    # reach, or lies in a large hole among them. With d and q parts, extrapolating leaves over 2.5 %
    # of the flux uncertain, and over a quarter of the loss.
    Rule(
        "outside",
        CANNOT_TELL,
        lambda c: c.left_out == OUTSIDE,
        "This speed and load are outside the region that the model was fitted on; "
        "fit it again with healthy data from here.",
    ),
    Rule(
        "braking",
        CANNOT_TELL,
        lambda c: c.left_out == BRAKING,
        "The model was not fitted on power flowing this way, as in braking; fit it again with such "
        "rows and a signed torque or power, or log the d and q parts.",
    ),
)
RULES = (
    *ROW_RULES,
    # Does something else explain the signals better than lost flux?
    Rule(
        "another motor",
        CANNOT_TELL,
        lambda c: c.another_motor,
        "The inductance or resistance has changed along with the flux, so this is not the fitted "
        "motor; give this motor's own model, or fit one while it is healthy.",
    ),
    Rule(
        "resistance",
        CANNOT_TELL,
        lambda c: c.resistance,
        "The signals match a rise in resistance, not a loss of flux; check the winding, its "
        "connections and its temperature.",
    ),
    Rule(
        "sensor",
        CANNOT_TELL,
        lambda c: c.sensor,
        "The signals match a change in the gain of {sensors}, not a loss of flux; "
        "check the calibration and the unit.",
    ),
    Rule(
        "unexplained",
        CANNOT_TELL,
        lambda c: c.unexplained,
        "The signals have changed in a way that flux loss does not explain; check the sensors, "
        "and that the motor and the drive's settings are those that the model was fitted on.",
    ),
    Rule(
        "like braking",
        CANNOT_TELL,
        lambda c: c.fault & c.like_braking,
        "The voltage is as low as braking would make it, and these signals have no sign; "
        "record the torque, the power or i_q as well.",
    ),
    # A small loss, which only a magnet sensor makes an alarm, does not show in the 15 or more rows
    # around it.
    Rule(
        "not lasting",
        CANNOT_TELL,
        lambda c: c.brief,
        "The flux reads about {percent} % low, but only briefly; "
        "real damage lasts, so go by the rows before and after.",
    ),
    Rule("severe loss", SEVERE, lambda c: c.fault & (c.loss >= c.severe), _LOST),
    Rule("mild loss", MILD, lambda c: c.fault, _LOST),
    # Would a loss have shown?
    Rule(
        "warm",
        CANNOT_TELL,
        lambda c: (c.loss >= c.mild) & (c.high < c.severe),
        "The flux is about {percent} % low ({least} to {most} %), which warming or scatter could "
        "explain; measure again on a cool motor, or record the magnets' temperature.",
    ),
    # The interval takes in a 10 % loss, or a loss of 10 to 30 % would move the signals by under
    # three standard deviations.
    Rule(
        "blind",
        CANNOT_TELL,
        lambda c: (c.loss >= c.mild) | c.blind,
        "A flux loss of up to {most} % would not show clearly at this speed and load; measure "
        "near base speed, record more signals, or set torque=measured if a sensor gives it.",
    ),
    Rule(
        "sound",
        HEALTHY,
        lambda c: True,
        "The signals match the healthy motor's, with at most {most} % of flux lost.",
    ),
)
# The rules under which the motor is not as it was fitted.
MISMATCHES = ("contradictory", "another motor", "resistance", "sensor", "unexplained")


def judge_dq(
    table: pd.DataFrame, model: DqModel, scales: dict[str, float], settings: Settings
) -> pd.DataFrame:
    """Return each row's verdict, reason, `flux_loss` with its 95 % interval, and `left_out`."""
    signals = per_unit(table, scales)

    def weigh(rows: np.ndarray) -> Evidence:
        return model.weigh({name: values[rows] for name, values in signals.items()})

    return _judge(table, scales, [(np.arange(len(table)), weigh)], settings)


def judge_flux(table: pd.DataFrame, model: FluxModel, settings: Settings) -> pd.DataFrame:
    """Return the same as `judge_dq`, from whichever RMS signals each row has."""
    signals = per_unit(table, model.scales)
    signed = np.isfinite(direction_of(table))

    def weigher(names: list[str]) -> Callable[[np.ndarray], Evidence]:
        left_out = left_out_of(table, {name: model.scales[name] for name in names})
        model.responses(tuple(names), settings.torque)  # once, and not in each thread

        def weigh(rows: np.ndarray) -> Evidence:
            chosen = {name: signals[name][rows] for name in names}
            found = model.weigh(chosen, left_out[rows], settings.torque)
            found.alike_misfit[LOOK_ALIKES.index("braking"), signed[rows]] = np.inf
            return found

        return weigh

    present, groups = pd.DataFrame(signals).notna(), []
    for has, rows in present.groupby(list(present)).indices.items():
        if enough(names := list(compress(signals, has))):
            # In order of speed, each chunk needs only a strip of the model's tables.
            groups.append((rows[np.argsort(signals["speed"][rows])], weigher(names)))
    return (
        _judge(table, model.scales, groups, settings) if groups else unjudged(table, model.scales)
    )


def unjudged(table: pd.DataFrame, scales: dict[str, float]) -> pd.DataFrame:
    """Return `cannot tell` for each row, with why it is `left_out`, for a recipe to fill in."""
    left_out = contradictory(table, scales, left_out_of(table, scales))
    rules = (*ROW_RULES, Rule("kept", CANNOT_TELL, lambda c: True, ""))
    judged = decide_rows(rules, Case(left_out=left_out)).drop(columns="rule")
    return judged.assign(left_out=left_out).set_axis(table.index)


def _judge(
    table: pd.DataFrame,
    scales: dict[str, float],
    groups: list[tuple[np.ndarray, Callable[[np.ndarray], Evidence]]],
    settings: Settings,
) -> pd.DataFrame:
    """Judge the rows at each group's positions, by the evidence that its function finds."""
    chunks = [
        (rows, weigh)
        for positions, weigh in groups
        for rows in np.array_split(positions, len(positions) // CHUNK + 1)
    ]
    found = {"left_out": np.full(len(table), MISSING)}
    signs = in_parallel(lambda chunk: _signs(chunk[1](chunk[0]), settings), chunks)
    for (rows, _), part in zip(chunks, signs, strict=True):
        for name, values in part.items():
            if name not in found:
                found[name] = np.zeros((len(table), *values.shape[1:]), values.dtype)
            found[name][rows] = values
    case = Case(**found, mild=settings.mild, severe=settings.severe, brief=False)
    case.left_out = contradictory(table, scales, case.left_out)
    log = logs_of(table)
    _compare_rows(case, log, settings)
    _add_words(case)
    judged = decide_rows(RULES, case)
    # A row that is out of the model's reach has no figure that could be trusted.
    sized = np.isin(case.left_out, [KEPT, RAMP, OUTSIDE])
    for name, values in {"": case.loss, "_low": case.low, "_high": case.high}.items():
        judged[f"flux_loss{name}"] = np.where(sized, values.astype(float).round(4), np.nan)
    if (case.edge[sized] < settings.mild).any():
        judged["mild_from"] = np.where(sized, case.edge, np.nan)
    changed = _has_changed(judged.pop("rule").isin(MISMATCHES), case.left_out, log, table)
    judged["findings"] = np.array([(), (_CHANGED_MOTOR,)], object)[changed.astype(int)]
    return judged.assign(left_out=case.left_out).set_axis(table.index)


def _signs(found: Evidence, settings: Settings) -> dict[str, np.ndarray]:
    """Return what the rules need to know of each row by itself."""
    loss, low, high, misfit = found.loss, found.low, found.high, found.misfit
    known = np.isfinite(found.magnets_warmer)
    # The magnets may be as cool as ever beside a hot winding, or somewhat hotter than it.
    kelvin = np.fmax(settings.warming, found.winding_warmer + settings.warming / 2)
    # Two thirds of the way to the interval's end is one-sided 90 % confidence.
    beyond_warming = (loss + 2 * low) / 3 > kelvin * MOST_PER_KELVIN
    needed = np.where(known & (loss < settings.mild), CHANGED_IF_KNOWN, CHANGED)
    edge = np.where(known, min(settings.mild, settings.mild_with_temperature), settings.mild)
    changed = (low > 0) & (found.null - misfit > needed)
    fault = changed & (loss >= edge) & (known | beyond_warming)

    size = dict(zip(LOOK_ALIKES, found.alike_size, strict=True))
    alike = dict(zip(LOOK_ALIKES, found.alike_misfit, strict=True))
    gains = np.array([alike[name] for name in SENSORS])
    off = np.abs([size[name] for name in SENSORS]) > LEAST_GAIN
    best_gain, beaten = gains.min(axis=0), np.minimum(misfit - CLEARLY, UNEXPLAINED)
    sensor = (off & (gains == best_gain)).any(axis=0) & (best_gain < beaten)
    # Stronger magnets would fit a rise in resistance too, but magnets do not grow stronger.
    unharmed = np.minimum(misfit + ALIKE, found.null - RISEN).clip(0, UNEXPLAINED)
    resistance = alike["resistance"] < np.where(fault, np.minimum(beaten, best_gain), unharmed)
    rewound = alike["turns"] < np.minimum(np.minimum(misfit, best_gain) - CLEARLY, UNEXPLAINED)
    cooled = np.where(known, 0, settings.warming * MOST_PER_KELVIN)
    plain = max(2 * settings.mild, 0.1)  # the loss that must be ruled out
    lost = changed & (loss >= settings.mild) & (found.left_out == KEPT)
    leads = np.fmin(misfit, UNEXPLAINED) - np.fmin([alike["turns"], *gains], UNEXPLAINED)
    return {
        "left_out": found.left_out,
        "loss": loss,
        "low": low,
        "high": high,
        "edge": edge,
        "fault": fault,
        "another_motor": rewound & (abs(size["turns"]) > LEAST_GAIN),
        "resistance": resistance
        & (size["resistance"] > WARM_WINDING)
        & (fault | (loss < settings.mild)),
        "sensor": sensor,
        "unexplained": (misfit > UNEXPLAINED)
        | (loss > MOST_LOSS)
        | (high < -np.maximum(LEAST_GAIN, cooled)),
        "like_braking": alike["braking"] < misfit + CLEARLY,
        "blind": (high >= plain) | (found.visibility * (plain / 0.1) ** 2 < VISIBLE),
        "like_heat": ~known & (loss < MOST_KELVIN * MAGNET_PER_KELVIN),
        "suspects": (off & (gains < np.where(sensor, best_gain + CLEARLY, misfit + ALIKE))).T,
        "lost": lost,
        "leads": np.where(lost, leads, 0).T,  # of another motor and of each sensor, over a loss
    }


def _compare_rows(case: Case, log: np.ndarray, settings: Settings) -> None:
    """Amend what each row shows by the other rows of the same recording."""
    if not case.fault.any():
        return
    # In one row, another motor or a bad sensor may look just like lost flux. Over many they differ.
    leads = np.array([np.bincount(log, lead) for lead in case.leads.T])
    best, needed = (
        leads.max(axis=0),
        np.maximum(np.bincount(log, case.lost) * ALIKE / 2, 2 * CLEARLY),
    )
    outvoted = case.lost & (best > needed)[log]
    case.another_motor[outvoted] = (leads[0] == best)[log[outvoted]]
    case.resistance[outvoted], case.sensor[outvoted] = False, True
    case.suspects[outvoted] = (leads[1:] > best / 2).T[log[outvoted]]

    # Among many rows that no loss explains, as another motor's, a few fit one by chance.
    # Its healthy rows go too, or they alone would clear the recording.
    chosen = first_rule(RULES, case)

    def under(*names: str) -> np.ndarray:
        return np.array([rule.name in names or rule.verdict in names for rule in RULES])[chosen]

    graded, misfits = under(HEALTHY, *FAULTS), under("another motor", "sensor", "unexplained")
    outnumbered = np.bincount(log, misfits) > MAX_MISFIT_RATIO * np.bincount(log, graded)
    case.unexplained |= graded & (outnumbered & (np.bincount(log, under(*FAULTS)) > 0))[log]

    # A small loss must show in the median of its stretch of the recording.
    rows = np.flatnonzero((graded | under("warm")) & ~case.unexplained)
    counts = np.bincount(log[rows])
    first, count = (np.cumsum(counts) - counts)[log[rows]], counts[log[rows]]
    stretch = first + (np.arange(len(rows)) - first) * np.maximum(count // LASTING, 1) // count
    usual = pd.Series(case.loss[rows]).groupby(stretch).transform("median")
    case.brief = case.fault & (case.loss < settings.mild)
    case.brief[rows] &= usual < settings.mild_with_temperature


def _add_words(case: Case) -> None:
    """Give the case the rounded figures and the phrases that the reasons quote."""
    percents = np.round(case.loss * 100), np.floor(case.low * 100), np.ceil(case.high * 100)
    case.percent, case.least, case.most = np.nan_to_num(percents).clip(0, 99).astype(int)
    sets = product((False, True), repeat=len(SENSORS))
    named = [" or ".join(f"the {name} sensor" for name in compress(SENSORS, each)) for each in sets]
    unless = [text and f", unless {text} is off, which would look the same" for text in named]
    which = np.ravel_multi_index(case.suspects.T, [2] * len(SENSORS))
    case.sensors, case.unless = (pd.Categorical(texts)[which] for texts in (named, unless))
    kelvins = (5 * round(percent / 500 / MAGNET_PER_KELVIN) for percent in range(100))
    heat = [
        f" Magnets {kelvin} K warmer than at fitting would read the same." for kelvin in kelvins
    ]
    case.heat = pd.Categorical([*heat, ""])[np.where(case.like_heat, case.percent, -1)]


def _has_changed(
    mismatch: pd.Series, left_out: np.ndarray, log: np.ndarray, table: pd.DataFrame
) -> np.ndarray:
    """Whether each row mismatches the healthy motor at a steady speed, or among many that do.

    A sound motor's logged signals lag one another while its speed changes.
    """
    lasting = table.reindex(columns=["speed_change"]).to_numpy(float)[:, 0] <= SPEED_CHANGE
    if mismatch.any():
        judged = np.isin(left_out, [KEPT, CONTRADICTORY])
        around = mismatch[judged].groupby(log[judged]).rolling(2 * LASTING, 1, center=True)
        lasting[judged] |= around.mean().to_numpy() >= MISMATCHED_SHARE
    return mismatch.to_numpy() & lasting
