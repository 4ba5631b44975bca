"""The steady part of a cut, and its features. A column is named `channel:feature`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from workbench.channels import cutting_sensors, role_of
from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset
from workbench.methods.tool_wear.paper import PAPER, mode_features, spread_windows
from workbench.methods.tool_wear.settings import Settings
from workbench.recording import Recording
from workbench.signals.quality import flaws, saturated_share
from workbench.support.masks import true_runs

__all__ = [
    "channels_in",
    "corruption",
    "example_windows",
    "is_feature",
    "measure",
    "plain_features",
    "rank_features",
    "steady_part",
    "steady_signals",
    "unit_of",
    "usable",
]

FEWEST_SAMPLES = 64
MOST_SAMPLES = 2**20  # More of the steady part would not change a level or a spectrum.
BLOCKS, SHORTEST_BLOCK, SMOOTHING = 64, 128, 5
# Under this share of the cutting activity the tool is idle. A steady cut wanders by less.
IDLE_BELOW = 0.7
# A cut that fills under the first share of a recording must stand out by the second, or it is a
# burst.
BRIEF, BRIEF_IDLE_BELOW = 0.2, 0.25
# No sensor gives such values. Entry shocks and emission bursts stay well below the ratio.
WILD_VALUE, WILD_OVER_USUAL = 1e12, 300
MOST_MISSING = 0.01
MOST_CLIPPED = 0.1
# A sample with this share of the power, and this far out, is a glitch and is dropped.
SPIKE_SHARE, SPIKE_SDS = 0.1, 10
SHORTEST_PASS = 4096  # Stretches of fewer samples than this that recur are a cutter's teeth.

FRAME, MOST_FRAMES = 256, 512  # A spectrum is the mean of up to 512 frames of 256 samples.
BANDS = 4

LEVEL = ("rms", "sd")
SHAPE = ("crest", "kurtosis", "centroid_hz", *(f"band_{n}" for n in range(1, BANDS + 1)))
FEATURES = LEVEL + SHAPE + PAPER

FEWEST_FOR_TREND = 4  # A trend takes this many cuts of one tool.


def corruption(recording: Recording) -> str:
    """Return why nothing in this recording can be trusted, or "" if it is sound."""
    for name, x in zip(recording.channels, recording.samples, strict=True):
        x = x[np.isfinite(x)]
        if len(x) < FEWEST_SAMPLES:
            continue
        some = x[:: len(x) // MOST_SAMPLES + 1]
        middle = np.median(some)
        usual = np.quantile(np.abs(some - middle), 0.99)
        peak = max(x.max() - middle, middle - x.min())
        if peak > WILD_VALUE or 0 < WILD_OVER_USUAL * usual < peak:
            return f"{name} has a sample of about {peak:.3g}, out of all scale with the rest"
    return ""


def steady_part(recording: Recording) -> tuple[int, int]:
    """Return the first and the stop index of the cut's steady part.

    Activity is the mean over channels of each block's RMS and standard deviation, both against
    their highest. The tool is cutting in the longest active stretch. Where the recording also has
    idle time, so an entry or an exit, the middle half of that stretch is kept.
    """
    edges = np.array([0, *(gap.index for gap in recording.gaps), len(recording)])
    unbroken = int(np.diff(edges).argmax())
    first, stop = edges[unbroken], edges[unbroken + 1]
    size = max((stop - first) // BLOCKS, SHORTEST_BLOCK)
    if stop - first >= 2 * SMOOTHING * size:
        activity = _activity(recording.samples[:, first:stop], size)
        start, end = _middle_of_cut(activity, size)
        if end - start < len(activity):
            first, stop = first + start * size, first + end * size
    spare = max(stop - first - MOST_SAMPLES, 0) // 2
    return int(first + spare), int(stop - spare)


def usable(steady: Recording) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the samples of each usable channel, and what is wrong with each of the others."""
    stuck = {flaw.channel for flaw in flaws(steady) if flaw.kind == "dropout"}
    intact, faults = {}, {}
    for name, x in zip(steady.channels, steady.samples, strict=True):
        x = x[np.isfinite(x)]
        if len(x) < (1 - MOST_MISSING) * len(steady):
            faults[name] = "has samples missing"
        elif len(x) < FEWEST_SAMPLES:
            faults[name] = f"has fewer than {FEWEST_SAMPLES} samples"
        elif x.min() == x.max():
            faults[name] = "is flat"
        elif saturated_share(x) > MOST_CLIPPED:
            faults[name] = "is saturated"
        elif name in stuck:
            faults[name] = "drops out"
        else:
            spike = max(SPIKE_SHARE * len(x), SPIKE_SDS**2) * x.var()
            intact[name] = x[(x - x.mean()) ** 2 <= spike]
    return intact, faults


def _activity(samples: np.ndarray, size: int) -> np.ndarray:
    levels = []
    for x in samples:
        blocks = np.nan_to_num(x[: len(x) // size * size], posinf=0, neginf=0).reshape(-1, size)
        spread = blocks.std(axis=1)
        levels += [spread, np.hypot(spread, blocks.mean(axis=1))]
    padded = np.pad(levels, [(0, 0), (SMOOTHING // 2,) * 2], mode="edge")
    smooth = np.median(sliding_window_view(padded, SMOOTHING, axis=1), axis=2)
    highest = smooth.max(axis=1, keepdims=True)
    return (smooth / np.where(highest > 0, highest, 1)).mean(axis=0)


def _middle_of_cut(activity: np.ndarray, size: int) -> tuple[int, int]:
    active = activity >= (activity.min() + activity.max()) / 2
    starts, lengths = true_runs(active)
    stops, longest = starts + lengths, lengths.argmax()
    start, stop = starts[longest], stops[longest]
    if len(starts) > 2 and (stop - start) * size < SHORTEST_PASS:
        start, stop = starts[0], stops[-1]
    idle_below = IDLE_BELOW if stop - start >= BRIEF * len(activity) else BRIEF_IDLE_BELOW
    if active.all() or np.median(activity[~active]) > idle_below * np.median(activity[active]):
        return 0, len(activity)
    return start + (stop - start) // 4, stop - (stop - start) // 4


def measure(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    """Return one row: each usable channel's features over the steady part of the cut.

    `corrupt` says why a cut has no features, and `unused` why some channels have none.
    """
    rate = recording.require_rate()
    recording = cutting_sensors(recording)
    if reason := corruption(recording):
        return pd.DataFrame([{"corrupt": reason, "unused": ""}])
    first, stop = steady_part(recording)
    intact, faults = usable(recording.rows(first, stop))
    wrong = ", ".join(f"{name} {fault}" for name, fault in faults.items())
    row: dict[str, Any] = {"corrupt": "" if intact else wrong, "unused": wrong}
    for name, x in intact.items():
        found = plain_features(x, rate) | mode_features(x, rate, settings) | {"rate": rate}
        row |= {f"{name}:{feature}": value for feature, value in found.items()}
    return pd.DataFrame([row])


def plain_features(x: np.ndarray, rate: float) -> dict[str, float]:
    """Return the usual time and spectral features.

    `crest` is the 99th percentile of the distance from the mean, over `sd`. `kurtosis` is 3 for
    Gaussian noise. `centroid_hz` is Σ f P / Σ P over the power spectrum P. `band_1` is the share
    of the power in the top octave, each next band is an octave lower, and the last reaches 0 Hz.
    """
    mean, sd = x.mean(), x.std()
    squares = (x - mean) ** 2
    frames = spread_windows(x, FRAME, MOST_FRAMES)
    tapered = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(frames.shape[1])
    power = (np.abs(np.fft.rfft(tapered)) ** 2).sum(axis=0)[1:] + np.finfo(float).tiny
    power /= power.sum()
    hz = np.fft.rfftfreq(frames.shape[1], 1 / rate)[1:]
    octave = np.minimum(np.log2(hz[-1] / hz).astype(int), BANDS - 1)
    shape = (
        np.sqrt(np.quantile(squares, 0.99)) / sd,
        np.mean((squares / sd**2) ** 2),
        hz @ power,
        *np.bincount(octave, power, BANDS),
    )
    return dict(zip(LEVEL + SHAPE, (np.hypot(mean, sd), sd, *shape), strict=True))


def unit_of(column: str) -> str:
    """Return a column's unit. Levels are in the unit of their channel."""
    channel, _, feature = column.rpartition(":")
    if not channel:
        return {"cutting_time": "min"}.get(column, "")
    if "_hz" in feature:
        return "Hz"
    return f"as {channel}" if feature in LEVEL else ""


def channels_in(table: pd.DataFrame) -> list[str]:
    """Return the channels that have features in any row of this table."""
    names = [name.removesuffix(":rms") for name in table if str(name).endswith(":rms")]
    measured = [name for name in names if f"{name}:sd" in table and f"{name}:rate" in table]
    return sorted(name for name in measured if table[f"{name}:rms"].notna().any())


def is_feature(column: str) -> bool:
    """Whether a column was measured from a channel, and so is no fact from the manifest."""
    channel, _, name = str(column).rpartition(":")
    return bool(channel) and name in (*FEATURES, "rate")


def example_windows(
    cuts: pd.DataFrame, recordings: Dataset
) -> tuple[Recording, dict[str, Recording]]:
    """Return a cut, and 2,048 steady samples in each `state`, of the `tool` with the most states.

    The samples are of one channel, which is a vibration if there is any.
    """
    of_tool = cuts[cuts["tool"] == cuts.groupby("tool")["state"].nunique().idxmax()]
    middles = of_tool.groupby("state", sort=False)["file"].agg(
        lambda files: files.iloc[len(files) // 2]
    )
    entries = {entry.file: entry for entry in recordings}
    if not set(middles) <= entries.keys():
        raise WorkbenchError("The paper's steps need recordings, and not only features.")
    signals = {s or "this cut": steady_signals(entries[file].load()) for s, file in middles.items()}
    channel = min(next(iter(signals.values())), key=lambda name: role_of(name) != "vibration")
    windows = {state: x[channel].rows(0, 2048) for state, x in signals.items() if channel in x}
    return entries[middles.iloc[0]].load(), windows


def rank_features(cuts: pd.DataFrame) -> pd.DataFrame:
    """Return each feature's `kind`, `separation` and `trend`, best first, with NaN for unknown.

    Separation is the share of the variance of the feature's logarithm that lies between the
    states (η²). Trend is its rank correlation with the order of a tool's cuts, averaged over the
    tools: 1 if it always rises, and -1 if it always falls.
    """
    kinds = {
        f"{channel}:{name}": "J-EEMD" if name in PAPER else "level" if name in LEVEL else "shape"
        for channel in channels_in(cuts)
        for name in FEATURES
    }
    logs = np.log(cuts.reindex(columns=list(kinds)).clip(lower=1e-300))
    graded = logs[cuts["state"] != ""]
    means = graded.groupby(cuts["state"]).transform("mean").where(graded.notna())
    trends = [
        varying.rank().corrwith(pd.Series(np.arange(len(varying)), varying.index))
        for _, tool in logs.groupby(cuts["tool"])
        if len(varying := tool.loc[:, tool.std() > 0]) >= FEWEST_FOR_TREND
    ]
    table = pd.DataFrame({"kind": kinds, "separation": means.var() / graded.var()})
    table["trend"] = pd.DataFrame(trends, columns=list(kinds), dtype=float).mean()
    merit = table[["separation", "trend"]].astype(float).abs().mean(axis="columns")
    table = table.dropna(subset=["separation", "trend"], how="all")
    return table.loc[
        merit[table.index].sort_values(ascending=False, kind="stable").index
    ].rename_axis("feature")


def steady_signals(recording: Recording) -> dict[str, Recording]:
    """Return the steady part of each usable sensor of a cut, by its name."""
    cut = cutting_sensors(recording)
    signals = usable(cut.rows(*steady_part(cut)))[0]
    return {name: Recording(x, cut.rate, (name,), cut[name].units) for name, x in signals.items()}
