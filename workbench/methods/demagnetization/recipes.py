"""Verdicts by the paper's stages, and by the baseline's straight line."""

import numpy as np
import pandas as pd

from workbench.methods.demagnetization.paper import FEWEST_ABNORMAL, Clusters, Detector, sort_rows
from workbench.methods.demagnetization.rows import KEPT, per_unit
from workbench.methods.demagnetization.settings import Settings
from workbench.methods.demagnetization.verdict import unjudged
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY

__all__ = ["judge_baseline", "judge_paper"]

_OFF = "The code lies off the healthy plane"
_UNGRADED = (
    f"{_OFF}, but the fault is ungraded, because the model has no cluster centres; judge "
    f"{FEWEST_ABNORMAL} or more abnormal rows together, or use the recommended recipe."
)
_DISAGREE = (
    "The autoencoder and the estimate of flux loss disagree; "
    "measure again, or use the recommended recipe."
)


def judge_paper(
    detector: Detector,
    rows: np.ndarray,
    judged: pd.DataFrame,
    settings: Settings,
    kept: Clusters | None,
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
