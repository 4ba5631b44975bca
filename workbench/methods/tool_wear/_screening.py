"""Setting aside the channels and cuts that are unlike any that a model was fitted on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods.tool_wear._cuts import NOTES, Cuts
from workbench.methods.tool_wear.features import LEVEL, SHAPE, channels_in

# Wear moves a level several times over. Beyond these factors the cause is a unit, a gain, a
# loose cable or a tool that is not cutting.
LOUDER, QUIETER = 8, 4
# A level that grew by less than this factor from each cut to the next is put down to wear.
GROWTH = 2
FITTED_QUANTILES = (0.1, 0.9)  # the range that the fitted cuts themselves are held against
RATE_TOLERANCE = 0.02
# A signal is no cut of the fitted kind at this many times the distance that 9 in 10 held-out cuts
# stay within. Tuned: most channels of measured cuts stay under 2, and white noise starts at 4.
UNLIKE = 3
# A cut is too weak this many standard deviations below the level that goes with its spectrum.
TOO_WEAK = 4
SET_UP = 0.1  # the least share by which a sensor's gain is taken to differ between set-ups
REPEATABLE = 0.05  # No feature is expected to repeat more closely than this share.


@dataclass(frozen=True)
class Signature:
    """The level and spectrum of a channel's cuts, apart from what wear does to them.

    With x the logarithms of a cut's features, `whitener` (x - `centre`) has a unit variance, and
    nothing along the direction in which wear moves x. Its length is a Mahalanobis distance.
    """

    centre: np.ndarray
    whitener: np.ndarray
    distance: float = 1.0  # Nine in ten held-out cuts stay within this distance.
    gain_sd: float = 1.0  # the standard deviation of held-out cuts' gains

    @classmethod
    def of(
        cls, cuts: Cuts, channel: str, wear: np.ndarray, folds: np.ndarray
    ) -> "Signature | None":
        """Learn it from the cuts with a reading, or return None if under two folds have any."""
        logs, truth = cuts.logs(channel, LEVEL + SHAPE), np.log1p(wear)
        rows = np.isfinite(logs.sum(axis=1) + truth)
        logs, truth, folds = logs[rows], truth[rows], folds[rows]
        if len(np.unique(folds)) < 2:
            return None
        held = [
            cls._fit(logs[folds != fold], truth[folds != fold]).compare(logs[folds == fold])
            for fold in np.unique(folds)
        ]
        distances, gains = np.hstack(held)
        return replace(
            cls._fit(logs, truth),
            distance=max(float(np.quantile(distances, 0.9)), np.sqrt(logs.shape[1])),
            gain_sd=max(float(np.sqrt(np.mean(gains**2))), SET_UP),
        )

    @classmethod
    def _fit(cls, logs: np.ndarray, truth: np.ndarray) -> "Signature":
        centre, truth = logs.mean(axis=0), truth - truth.mean()
        slope = truth @ (logs - centre) / (truth @ truth + 1e-12)
        rest = logs - centre - np.outer(truth, slope)
        covariance = rest.T @ rest / len(rest) + REPEATABLE**2 * np.eye(len(centre))
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        along = whitener @ slope / (np.linalg.norm(whitener @ slope) + 1e-12)
        return cls(centre, whitener - np.outer(along, along @ whitener))

    def compare(self, logs: np.ndarray) -> np.ndarray:
        """Return two rows: each cut's distance, and the log of the gain that best explains it.

        They are in units of `distance` and `gain_sd`.
        """
        off, louder = (logs - self.centre) @ self.whitener.T, self.whitener[:, : len(LEVEL)].sum(1)
        gains = off @ louder / (louder @ louder + 1e-12)
        return np.array([np.linalg.norm(off, axis=1) / self.distance, gains / self.gain_sd])


@dataclass(frozen=True)
class Limits:
    """A channel's usual rate in Hz, the range of its standard deviation, and its signature."""

    rate: float
    low: float
    high: float
    signature: Signature | None = None

    @classmethod
    def of(cls, cuts: Cuts, channel: str, quantiles: tuple[float, float] = (0, 1)) -> "Limits":
        """Measure them over the cuts that have this channel."""
        rate, sd = cuts.features(channel, ["rate", "sd"]).T
        return cls(float(np.nanquantile(rate, 0.5, method="lower")), *np.nanquantile(sd, quantiles))


def screen(
    cuts: Cuts, files: pd.Series, limits: dict[str, Limits] | None = None
) -> tuple[Cuts, dict[str, str]]:
    """Blank the features that cannot be used, and return the files of the corrupt cuts with why.

    A cut is corrupt when a channel is far too loud, when half of its channels are unlike the
    fitted cuts, or when no channel is left. With no `limits`, the cuts are held against one
    another.
    """
    table = cuts.table.copy()
    corrupt, unused = (table[name].to_numpy(object, copy=True) for name in NOTES)
    if limits is None:
        limits = {name: Limits.of(cuts, name, FITTED_QUANTILES) for name in channels_in(table)}
        if not cuts.intact.any():
            raise WorkbenchError(
                f"No cut is usable: in {table['file'].iloc[0]}, {corrupt[0]}; "
                "check the files with `workbench inspect`."
            )
    usable, unlike = np.zeros((2, len(limits), len(cuts)), bool)
    distances, gains = np.zeros((2, *usable.shape))
    for number, (name, usual) in enumerate(limits.items()):
        rate, sd = cuts.features(name, ["rate", "sd"]).T
        other_rate = np.abs(rate / usual.rate - 1) > RATE_TOLERANCE
        quiet, loud = sd < usual.low / QUIETER, leaps(sd, usual.high * LOUDER, cuts)
        usable[number] = np.isfinite(sd) & ~(other_rate | quiet | loud)
        if usual.signature:
            compared = usual.signature.compare(cuts.logs(name, LEVEL + SHAPE))
            distances[number], gains[number] = np.where(usable[number], compared, np.nan)
            unlike[number] = leaps(distances[number], UNLIKE, cuts)
        for cut in np.flatnonzero(other_rate | quiet | loud | unlike[number]):
            if other_rate[cut]:
                note = f"{name} is sampled at {rate[cut]:g} Hz in place of {usual.rate:g} Hz"
            elif quiet[cut]:
                note = f"{name} is {usual.low / sd[cut]:.0f} times weaker than usual"
            elif loud[cut]:
                note = corrupt[cut] = (
                    f"{name} is {sd[cut] / usual.high:.0f} times stronger than usual"
                )
            else:
                note = f"{name} is unlike any fitted cut in its spectrum and level"
            unused[cut] = ", ".join(filter(None, [unused[cut], note]))
    channels = usable.sum(axis=0)
    if limits:
        corrupt = np.where((corrupt == "") & (2 * unlike.sum(axis=0) >= channels), unused, corrupt)
    weak = np.nansum(gains * ~unlike, axis=0) < -TOO_WEAK * channels
    corrupt[(corrupt == "") & weak] = (
        "its level is too low for its spectrum, as if a gain had changed"
    )
    for name, good in zip(limits, usable & ~unlike & (corrupt == ""), strict=True):
        columns = [column for column in table if column.rpartition(":")[0] == name]
        if (bad := np.isfinite(cuts.numbers(f"{name}:rms")) & ~good).any():
            table.loc[bad, columns] = np.nan
    table["corrupt"], table["unused"] = corrupt, unused
    screened = {file: why for file, why in zip(files, corrupt[cuts.of_row], strict=True) if why}
    novelty = np.maximum(np.nansum(distances * ~unlike, axis=0) / np.maximum(channels, 1), 1)
    return replace(cuts, table=table, novelty=novelty), screened


def leaps(values: np.ndarray, ceiling: float, cuts: Cuts) -> np.ndarray:
    """Return which cuts are above the ceiling without their tool having grown into it."""
    above, starts = values > ceiling, np.searchsorted(cuts.tool, cuts.tool)
    for cut in np.flatnonzero(above & cuts.ordered):
        before = slice(starts[cut], cut)
        earlier = values[before][np.isfinite(values[before]) & ~above[before]]
        above[cut] = not len(earlier) or values[cut] > GROWTH * earlier[-1]
    return above
