"""Each row's verdict and its reason, by the flux estimate, the paper's stages or the baseline."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from workbench._running import cores, run_in_threads
from workbench.methods.demagnetization._dq import DqModel
from workbench.methods.demagnetization._evidence import (
    MAGNET_PER_KELVIN,
    RIVALS,
    SENSORS,
    UNEXPLAINED,
    Evidence,
)
from workbench.methods.demagnetization._flux import FluxModel
from workbench.methods.demagnetization.paper import FEWEST_ABNORMAL, Detector, Levels, sort_rows
from workbench.methods.demagnetization.rows import (
    KEPT,
    LEFT_OUT,
    MISSING,
    OUTSIDE,
    RAMP,
    SPEED_CHANGE,
    direction_of,
    enough,
    left_out_of,
    per_unit,
)
from workbench.methods.demagnetization.settings import Settings
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, MILD, SEVERE, Finding

__all__ = ["judge_baseline", "judge_dq", "judge_flux", "judge_paper", "logs_of", "unjudged"]

_OFF = "The code lies off the healthy plane"
_UNGRADED = (
    f"{_OFF}, but the fault is ungraded, because the model has no cluster centres; judge "
    f"{FEWEST_ABNORMAL} or more abnormal rows together, or use the recommended recipe."
)
_DISAGREE = (
    "The autoencoder and the estimate of flux loss disagree; "
    "measure again, or use the recommended recipe."
)

_CLEARLY, _ALIKE = 6.0, 2.0  # the misfit by which a rival wins, at odds of 20 to 1, or draws
# The misfit by which a loss must beat no loss. With Gaussian scatter 1 healthy row in 2,000 does
# so, or 1 in 140 where a magnet sensor lets small losses be sought.
_CHANGED, _CHANGED_IF_KNOWN = 11.0, 6.0
_SEEN = 9.0  # the trace of a loss that counts as visible: three standard deviations
_RISEN = 8.0  # the same for a rise in resistance, which withholds 1 healthy verdict in 400
_MOST_PER_KELVIN = 0.0012  # of flux, in NdFeB
_LEAST_GAIN = 0.03  # a smaller error in a sensor is within its tolerance
_WARM_WINDING = 0.25  # the rise in resistance from some 60 K
_MOST_LOSS = 0.7  # more than this is a dead voltage signal, since such a motor would hardly run
_MOST_KELVIN = 150  # of warming that magnets can survive, from a cold motor
# Rows whose median outvotes an outlier, and a small error that lasts through a change of speed.
# Such errors last up to five seconds in the Paderborn motor's drive cycle.
_BRIEF, _LASTING = 3, 15
_FEWEST_FOR_THREADS = 50_000  # rows
_CHUNK = 2**12  # rows at a time, so that the work stays in the processor's cache

_LOST = "The magnets have lost about {loss} % of their flux ({low} to {high} %)"
# The first cases are the reasons for leaving a row out, in the order of `rows.LEFT_OUT`.
_CASES = {
    "missing": (
        CANNOT_TELL,
        "Too few signals have values; record speed with the signals that the model was fitted on: "
        "all four d and q parts, or else two of its current, voltage, power and torque.",
    ),
    "standstill": (CANNOT_TELL, "The motor is at a standstill; judge it while it turns."),
    "ramp": (CANNOT_TELL, "The speed or load is on a ramp; hold both steady for a whole window."),
    "light": (CANNOT_TELL, "There is too little load to judge; measure under more."),
    "outside": (
        CANNOT_TELL,
        "This speed and load are outside the region that the model was fitted on; "
        "fit it again with healthy data from here.",
    ),
    "braking": (
        CANNOT_TELL,
        "The model was not fitted on power flowing this way, as in braking; fit it again with such "
        "rows and a signed torque or power, or log the d and q parts.",
    ),
    "another motor": (
        CANNOT_TELL,
        "The inductance or resistance has changed along with the flux, so this is not the fitted "
        "motor; give this motor's own model, or fit one while it is healthy.",
    ),
    "resistance": (
        CANNOT_TELL,
        "The signals match a rise in resistance, not a loss of flux; check the winding, its "
        "connections and its temperature.",
    ),
    "sensor": (
        CANNOT_TELL,
        "The signals match a change in the gain of {sensors}, not a loss of flux; "
        "check the calibration and the unit.",
    ),
    "unexplained": (
        CANNOT_TELL,
        "The signals have changed in a way that flux loss does not explain; check the sensors, "
        "and that the motor and the drive's settings are those that the model was fitted on.",
    ),
    "like braking": (
        CANNOT_TELL,
        "The voltage is as low as braking would make it, and these signals have no sign; "
        "record the torque, the power or i_q as well.",
    ),
    "glitch": (
        CANNOT_TELL,
        "The flux reads about {loss} % low, but only briefly; "
        "real damage lasts, so go by the rows before and after.",
    ),
    "severe": (SEVERE, _LOST + "{alike}.{heat}"),
    "mild": (MILD, _LOST + "{alike}.{heat}"),
    "warm": (
        CANNOT_TELL,
        "The flux is about {loss} % low ({low} to {high} %), which warming or scatter could "
        "explain; measure again on a cool motor, or record the magnets' temperature.",
    ),
    "blind": (
        CANNOT_TELL,
        "A flux loss of up to {high} % would leave no clear trace at this speed and load; measure "
        "near base speed, record more signals, or set torque=measured if a sensor gives it.",
    ),
    "healthy": (
        HEALTHY,
        "The signals match the healthy motor's, with at most {high} % of flux lost.",
    ),
}
_CODE = {name: code for code, name in enumerate(_CASES)}
_LEFT_OUT = range(1, len(LEFT_OUT))
_ALARMS = [_CODE["mild"], _CODE["severe"]]
_MISFITS = [_CODE[name] for name in ("another motor", "sensor", "unexplained")]
_MISMATCHES = ("another motor", "resistance", "sensor", "unexplained")
# Of the rows around one. Tuned: the sound Paderborn motor's profiles have up to a tenth.
_MISMATCHED_SHARE = 1 / 3
_CHANGED_MOTOR = Finding(
    "changed",
    MILD,
    "The signals no longer match the healthy motor's, and lost flux does not explain the change.",
)
_OUTNUMBERED = 2  # to one, by misfits in the same recording, from which grades do not count
_HEAT = (
    "",
    " Magnets {kelvin} K warmer than at fitting would read the same.",
    " The loss recedes later in the log, and magnets do not heal, so suspect heat or a sensor.",
)
# What is kept of each row's evidence, with its value where there is none.
_LASTING_RIVALS = ("turns", *SENSORS)  # these hold for a whole recording
_FINDINGS: dict[str, float] = {"case": 0, "left_out": MISSING, "sensors": 0, "heat": 0}
_FINDINGS |= dict.fromkeys(("loss", "low", "high", "edge", *_LASTING_RIVALS), np.nan)


def judge_dq(
    table: pd.DataFrame, model: DqModel, scales: dict[str, float], settings: Settings
) -> pd.DataFrame:
    """Return each row's verdict, reason, `flux_loss` with its 95 % interval, and `left_out`."""
    signals = per_unit(table, scales)

    def weigh(rows: np.ndarray) -> Evidence:
        return model.weigh({name: values[rows] for name, values in signals.items()})

    return _judge(table, [(np.arange(len(table)), weigh)], settings)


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
            found.rival_misfit[RIVALS.index("braking"), signed[rows]] = np.inf
            return found

        return weigh

    present = sum(~np.isnan(x) * 2**bit for bit, x in enumerate(signals.values()))
    groups = []
    for pattern in np.flatnonzero(np.bincount(present)):
        names = [name for bit, name in enumerate(signals) if pattern >> bit & 1]
        if enough(names):
            # In order of speed, each chunk needs only a strip of the model's tables.
            rows = np.flatnonzero(present == pattern)
            groups.append((rows[np.argsort(signals["speed"][rows])], weigher(names)))
    return _judge(table, groups, settings)


def _judge(
    table: pd.DataFrame,
    groups: list[tuple[np.ndarray, Callable[[np.ndarray], Evidence]]],
    settings: Settings,
) -> pd.DataFrame:
    """Judge the rows at each group's positions, by the evidence that its function finds."""
    found = {name: np.full(len(table), blank) for name, blank in _FINDINGS.items()}
    chunks = [
        (rows, weigh)
        for positions, weigh in groups
        for rows in np.array_split(positions, len(positions) // _CHUNK + 1)
    ]
    waiting = iter(chunks)

    def work() -> Iterator[None]:
        for rows, weigh in waiting:
            for name, values in _findings(weigh(rows), settings).items():
                found[name][rows] = values
            yield

    run_in_threads(work, cores() if len(table) > _FEWEST_FOR_THREADS else 1)
    _compare_rows(found, table, settings)
    verdicts, reasons = _words(found)
    # A row that is out of the model's reach has no figure that could be trusted.
    sized = np.isin(found["left_out"], [KEPT, RAMP, OUTSIDE])
    ends = {"flux_loss": "loss", "flux_loss_low": "low", "flux_loss_high": "high"}
    figures = {name: np.where(sized, found[end].round(4), np.nan) for name, end in ends.items()}
    if (found["edge"] < settings.mild).any():
        figures["mild_from"] = found["edge"]
    columns = {"verdict": verdicts, "reason": reasons, **figures, "left_out": found["left_out"]}
    findings = np.array([(), (_CHANGED_MOTOR,)], object)[_has_changed(found["case"], table) * 1]
    return pd.DataFrame(columns | {"findings": findings}, index=table.index)


def _has_changed(case: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """Whether each row mismatches the healthy motor at a steady speed, or among many that do.

    A sound motor's logged signals lag one another while its speed changes.
    """
    mismatch = np.isin(case, [_CODE[name] for name in _MISMATCHES])
    if not mismatch.any():
        return mismatch
    judged = case > max(_LEFT_OUT)
    logs = pd.Series(mismatch[judged]).groupby(logs_of(table)[judged])
    common = np.zeros(len(case), bool)
    common[judged] = logs.rolling(2 * _LASTING, 1, center=True).mean() >= _MISMATCHED_SHARE
    steady = table.reindex(columns=["speed_change"])["speed_change"].to_numpy(float) <= SPEED_CHANGE
    return mismatch & (common | steady)


def _findings(found: Evidence, settings: Settings) -> dict[str, np.ndarray]:
    """Return the `_FINDINGS` of each row by itself. Its `case` is the first that applies.

    Under a rival's name is the misfit by which it leads a loss, in rows that seem to have one.
    """
    loss, low, high, misfit = found.loss, found.low, found.high, found.misfit
    known = np.isfinite(found.magnets_warmer)
    # The magnets may be as cool as ever beside a hot winding, or somewhat hotter than it.
    kelvin = np.fmax(settings.warming, found.winding_warmer + settings.warming / 2)
    # Two thirds of the way to the interval's end is one-sided 90 % confidence.
    beyond_warming = (loss + 2 * low) / 3 > kelvin * _MOST_PER_KELVIN
    needed = np.where(known & (loss < settings.mild), _CHANGED_IF_KNOWN, _CHANGED)
    edge = np.where(known, min(settings.mild, settings.mild_with_temperature), settings.mild)
    changed = (low > 0) & (found.null - misfit > needed)
    fault = changed & (loss >= edge) & (known | beyond_warming)

    rival = dict(zip(RIVALS, found.rival_misfit, strict=True))
    gains = found.rival_misfit[-len(SENSORS) :]
    best_gain = gains.min(axis=0)
    beaten = np.minimum(misfit - _CLEARLY, UNEXPLAINED)
    off = abs(found.rival_size[-len(SENSORS) :]) > _LEAST_GAIN
    sensor = (off & (gains == best_gain)).any(axis=0) & (best_gain < beaten)
    suspects = off & (gains < np.where(sensor, best_gain + _CLEARLY, misfit + _ALIKE))
    # Stronger magnets would fit these rows too, but magnets do not grow stronger.
    resistance = (found.rival_size[RIVALS.index("resistance")] > _WARM_WINDING) & np.where(
        fault,
        rival["resistance"] < np.minimum(beaten, best_gain),
        rival["resistance"] < np.minimum(misfit + _ALIKE, found.null - _RISEN).clip(0, UNEXPLAINED),
    )
    plain = max(2 * settings.mild, 0.1)  # the loss that must be ruled out
    faint = found.trace * (plain / 0.1) ** 2 < _SEEN
    cooled = settings.warming * _MOST_PER_KELVIN
    rewound = abs(found.rival_size[RIVALS.index("turns")]) > _LEAST_GAIN
    lead = np.minimum(misfit, best_gain) - rival["turns"]
    tests = {n: found.left_out == code for code, n in zip(_LEFT_OUT, _CASES, strict=False)}
    tests |= {
        "another motor": rewound & (lead > _CLEARLY) & (rival["turns"] < UNEXPLAINED),
        "resistance": resistance & (fault | (loss < settings.mild)),
        "sensor": sensor,
        "unexplained": (misfit > UNEXPLAINED)
        | (loss > _MOST_LOSS)
        | (high < -np.maximum(_LEAST_GAIN, ~known * cooled)),
        "like braking": fault & (rival["braking"] < misfit + _CLEARLY),
        "severe": fault & (loss >= settings.severe),
        "mild": fault,
        "warm": (loss >= settings.mild) & (high < settings.severe),
        "blind": (loss >= settings.mild) | (high >= plain) | faint,
    }
    weighty = changed & (loss >= settings.mild) & (found.left_out == KEPT)
    return {
        "case": np.select(list(tests.values()), [_CODE[name] for name in tests], _CODE["healthy"]),
        "left_out": found.left_out,
        "sensors": 2 ** np.arange(len(SENSORS)) @ suspects,
        "heat": ~known & (loss < _MOST_KELVIN * MAGNET_PER_KELVIN),
        "loss": loss,
        "low": low,
        "high": high,
        "edge": edge,
    } | {
        name: np.where(
            weighty, np.fmin(misfit, UNEXPLAINED) - np.fmin(rival[name], UNEXPLAINED), np.nan
        )
        for name in _LASTING_RIVALS
    }


def logs_of(table: pd.DataFrame) -> np.ndarray:
    """Number each row's recording: a new one begins with a new file, or where time goes back."""
    rows = table.reindex(columns=["file", "seconds"])
    file = pd.factorize(rows["file"])[0]
    return np.cumsum((np.diff(file, prepend=-2) != 0) | (rows["seconds"].diff() <= 0).to_numpy())


def _compare_rows(found: dict[str, np.ndarray], table: pd.DataFrame, settings: Settings) -> None:
    """Amend the findings by what the other rows of the same recording show."""
    case = found["case"]
    if not np.isin(case, _ALARMS).any():
        return
    log = logs_of(table)
    # In one row, another motor or a bad sensor may look just like lost flux. Over many they differ.
    changed = np.isfinite(found["turns"])
    count = np.bincount(log, changed)
    leads = np.array([np.bincount(log, np.where(changed, found[n], 0)) for n in _LASTING_RIVALS])
    best = leads.max(axis=0)
    outvoted = changed & (best > np.maximum(count * _ALIKE / 2, 2 * _CLEARLY))[log]
    named = np.where(leads[0] == best, _CODE["another motor"], _CODE["sensor"])
    case[outvoted] = named[log[outvoted]]
    suspects = 2 ** np.arange(len(SENSORS)) @ (leads[1:] > best / 2)
    found["sensors"][outvoted] = suspects[log[outvoted]]

    # Among many rows that no loss explains, as another motor's, a few fit one by chance.
    # Its healthy rows go too, or they alone would clear the recording.
    alarms, misfits = (np.isin(case, codes) for codes in (_ALARMS, _MISFITS))
    graded = alarms | (case == _CODE["healthy"])
    outnumbered = np.bincount(log, misfits) > _OUTNUMBERED * np.bincount(log, graded)
    chance = outnumbered & (np.bincount(log, alarms) > 0)
    case[graded & chance[log]] = _CODE["unexplained"]

    rows = np.flatnonzero(np.isin(case, [*_ALARMS, _CODE["healthy"], _CODE["warm"]]))
    loss, log = found["loss"][rows], log[rows]
    small = (case[rows] == _CODE["mild"]) & (loss < settings.mild)
    case[rows[small & (_level(loss, log, _LASTING) < settings.mild_with_temperature)]] = _CODE[
        "glitch"
    ]
    if "seconds" in table:
        level = _level(found["high"][rows], log, _BRIEF)
        least = pd.Series(level[::-1]).groupby(log[::-1]).cummin()
        # A stretch is under twice `_BRIEF` long, so this leaves out each row's own.
        later = least.groupby(log[::-1]).shift(2 * _BRIEF - 1).to_numpy()[::-1]
        timed = table["seconds"].notna().to_numpy()[rows]
        found["heat"][rows[timed & (later < np.minimum(loss / 2, found["low"][rows]))]] = 2


def _level(loss: np.ndarray, log: np.ndarray, size: int) -> np.ndarray:
    """Cut each recording into stretches of at least `size` rows, and return each one's median."""
    counts = np.bincount(log)
    first, count = (np.cumsum(counts) - counts)[log], counts[log]
    stretch = first + (np.arange(len(log)) - first) * np.maximum(count // size, 1) // count
    return pd.Series(loss).groupby(stretch).transform("median").to_numpy()


def _words(found: dict[str, np.ndarray]) -> tuple[pd.Index, ...]:
    """Return the verdicts and reasons, writing each sentence once however many rows share it."""
    percents = (
        np.round(found["loss"] * 100),
        np.floor(found["low"] * 100),
        np.ceil(found["high"] * 100),
    )
    parts = [found["case"], found["sensors"], found["heat"]]
    parts += [np.nan_to_num(p).clip(0, 99).astype(int) for p in percents]
    shape = (len(_CASES), 2 ** len(SENSORS), len(_HEAT), 100, 100, 100)
    which, codes = pd.factorize(np.ravel_multi_index(parts, shape))
    cases, written = list(_CASES.values()), []
    for case, bits, heat, loss, low, high in np.transpose(np.unravel_index(codes, shape)).tolist():
        sensors = " or ".join(f"the {n} sensor" for i, n in enumerate(SENSORS) if bits >> i & 1)
        verdict, reason = cases[case]
        reason = reason.format(
            loss=loss,
            low=low,
            high=high,
            sensors=sensors,
            alike=f", unless {sensors} is off, which would look the same" if sensors else "",
            heat=_HEAT[heat].format(kelvin=5 * round(loss / 100 / MAGNET_PER_KELVIN / 5)),
        )
        written.append((verdict, reason))
    # As objects, the rows share each sentence. As pandas' strings, each would hold a copy.
    return tuple(pd.Index(words, object).take(which) for words in zip(*written, strict=True))


def unjudged(table: pd.DataFrame, scales: dict[str, float]) -> pd.DataFrame:
    """Return `cannot tell` for each row, with why it is `left_out`, for a recipe to fill in."""
    left_out = left_out_of(table, scales)
    reasons = np.array(["", *(reason for _, reason in _CASES.values())], object)
    columns = {"verdict": CANNOT_TELL, "reason": reasons[left_out]}
    return pd.DataFrame(columns | {"left_out": left_out}, table.index)


def judge_paper(
    detector: Detector,
    rows: np.ndarray,
    judged: pd.DataFrame,
    settings: Settings,
    kept: Levels | None,
) -> pd.DataFrame:
    """Put the paper's verdicts into `judged`, for each of the per-unit `rows` that can have one.

    The working recipe withholds its verdict where the flux estimate does, or contradicts it.
    Abnormal rows that are too few to cluster take that estimate's grade, or else get none.
    """
    working = detector.changes.by_distance
    usable = (judged["left_out"].to_numpy() == KEPT) & ~np.isnan(rows).any(axis=1)
    if working:
        usable &= judged["verdict"].to_numpy() != CANNOT_TELL
    loss = judged["flux_loss"].to_numpy()[usable] if "flux_loss" in judged else None
    found = sort_rows(detector, detector.codes(rows[usable]), loss, settings, kept)
    sentences = [
        f"{_OFF}, in the {'farther' if level else 'nearest'} cluster."
        if loss is None
        else f"{_OFF}, in a cluster that has lost about {max(lost, 0) * 100:.0f} % of its flux."
        for level, lost in enumerate(found.levels.losses if found.levels else ())
    ]
    sentences += ["The code lies on the healthy plane, within the threshold.", _UNGRADED]
    reason = np.array(sentences, dtype=object)[np.where(found.abnormal, found.level, -2)]
    disagree = working & (found.abnormal == (judged["verdict"].to_numpy()[usable] == HEALTHY))
    verdict = found.verdict
    if (lone := found.abnormal & (found.level < 0)).any():
        verdict = np.where(lone, judged["verdict"][usable] if working else CANNOT_TELL, verdict)
        if working:
            reason[lone] = f"{_OFF}. " + judged["reason"].to_numpy(object)[usable][lone]
    judged = judged.assign(distance=np.nan, threshold=found.threshold)
    judged.loc[usable, "verdict"] = np.where(disagree, CANNOT_TELL, verdict)
    judged.loc[usable, "reason"] = np.where(disagree, _DISAGREE, reason)
    judged.loc[usable, "distance"] = found.distance
    return judged


def judge_baseline(
    table: pd.DataFrame, scales: dict[str, float], line: np.ndarray, settings: Settings
) -> pd.DataFrame:
    """Grade the shortfall from voltage = a × speed + b × current, as a share of a × speed."""
    judged, signals = unjudged(table, scales), per_unit(table, scales)
    kept = judged["left_out"].to_numpy() == KEPT
    speed, current, voltage = (abs(signals[name][kept]) for name in ("speed", "current", "voltage"))
    loss = 1 - (voltage - line[1] * current) / (line[0] * speed)
    judged.loc[kept, "verdict"] = np.take(
        GRADES, np.digitize(loss, [settings.mild, settings.severe])
    )
    judged.loc[kept, "reason"] = [
        f"The voltage is {share * 100:z.0f} % short of a line through the healthy rows."
        for share in loss
    ]
    judged.loc[kept, "flux_loss"] = loss.round(4)
    return judged
