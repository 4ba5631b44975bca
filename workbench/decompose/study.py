"""A test of Chen, Fu and Li's claim that 10 trials of J-EEMD can replace 100 trials of EEMD."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from workbench.decompose._checks import Signal, as_signal, check_whole
from workbench.decompose._empirical import Modes, ceemdan, eemd, jeemd
from workbench.decompose._ensemble import kept_noise
from workbench.errors import joined

__all__ = ["EnsembleComparison", "compare_ensembles", "known_parts"]

CLAIMED, REPLACED, PLAIN, PAIRED = "J-EEMD, 10", "EEMD, 100", "EEMD, 10", "EEMD, 10 in ± pairs"
COMPLETE = "CEEMDAN, 100"
MIXING, LEFTOVER, EMPTY_MODE = "mode mixing", "leftover noise", "energy in an empty mode"
IN_SUM, IN_MODES, SCATTER = "error of the modes' sum", "mode scatter", "feature scatter"
TIME = "time"
MEANINGS = {
    MIXING: "share of a known part's mode that is not that part, %",
    LEFTOVER: "white noise in the modes' sum, % of the signal's SD",
    EMPTY_MODE: "energy ratio of mode 1, which is faster than any part, %",
    IN_SUM: "noise left and signal lost, % of the signal's SD",
    IN_MODES: "SD of the modes over seeds, % of the signal's SD",
    SCATTER: "SD of the cut's six features over seeds, % of their means",
    TIME: "ms on one core",
}
SAMPLES = 2048  # Each made-up signal is this long, and no more is taken of the cut.
SEEDS = 4  # runs on each made-up signal
FEATURE_MODES = 3
AS_GOOD = 1.25  # Up to this ratio a figure counts as no worse, since a few seeds cannot tell.
ROUNDING = 1e-9  # a percentage that is no more than rounding error


@dataclass(frozen=True, eq=False)
class EnsembleComparison:
    """`table` is measures × methods, and lower is better everywhere.

    `bursts` holds a made-up signal, its bursts, and the mode in which each method found them.
    """

    table: pd.DataFrame
    bursts: pd.DataFrame

    def explained(self) -> pd.DataFrame:
        """Return the table rounded for reading, with what each row measures."""
        rounded = self.table.map(lambda value: round(float(f"{value:.2g}"), 3))
        return rounded.assign(meaning=pd.Series(MEANINGS))

    def findings(self) -> list[str]:
        """Say in sentences where the claim holds and where it does not."""
        table = self.table.dropna()
        if table.loc[IN_MODES, REPLACED] < ROUNDING:
            return ["With no noise added, every method is plain EMD, so the claim is not tested."]
        ratios = table[CLAIMED] / table[REPLACED]
        quality, times = ratios.drop(TIME), table.loc[TIME]
        parts = {"holds": quality[quality <= AS_GOOD], "does not hold": quality[quality > AS_GOOD]}
        sentences = [
            "The paper claims that 10 J-EEMD trials do as well as 100 EEMD trials. Each ratio here "
            f"is J-EEMD's figure over the other's, and up to {AS_GOOD}× counts as no worse.",
            *(f"The claim {how} for {_ratios(part)}." for how, part in parts.items() if len(part)),
        ]
        for other, words in [(PLAIN, "10 plain trials"), (PAIRED, "10 trials in ± pairs")]:
            against = (table[CLAIMED] / table[other]).drop(TIME)
            sentences.append(
                f"Against {words}, J-EEMD is better on {_ratios(against[against < 1 / AS_GOOD])}, "
                f"and worse on {_ratios(against[against > AS_GOOD])}."
            )
        return [
            *sentences,
            f"J-EEMD takes {ratios[TIME]:.2f}× the time of 100 EEMD trials and "
            f"{times[CLAIMED] / times[PLAIN]:.1f}× that of 10, as it also decomposes its noise.",
        ]


def compare_ensembles(
    cut: Signal, *, noise: float = 0.4, seed: int = 0, signals: int = 3
) -> EnsembleComparison:
    """Run every method with the same `noise`, on `signals` made-up signals and on `cut`.

    Only the feature scatter comes from `cut`, one channel of which the middle is used.
    """
    check_whole("seed", seed, 0)
    check_whole("signals", signals, 1)
    samples = as_signal(cut)
    middle = samples[max(len(samples) - SAMPLES, 0) // 2 :][:SAMPLES]
    random = np.random.default_rng(seed)
    parts = [known_parts(random) for _ in range(signals)]
    seeds = random.integers(2**32, size=(signals, SEEDS))
    kept_noise.cache_clear()  # or a second study would time J-EEMD without its noise's modes

    example = parts[0].sum(axis=0)
    bursts = {"signal": example, "its bursts": parts[0][0]}
    methods = {
        CLAIMED: partial(jeemd, trials=10, noise=noise),
        PLAIN: partial(eemd, trials=10, noise=noise),
        PAIRED: partial(eemd, trials=10, noise=noise, paired=True),
        REPLACED: partial(eemd, trials=100, noise=noise),
        COMPLETE: partial(ceemdan, trials=100, noise=noise),
        "EMD": partial(eemd, trials=1, noise=0),
    }
    columns = {}
    for name, run in methods.items():
        scores = pd.DataFrame(map(partial(_score, run), parts, seeds))
        columns[name] = {
            **scores.mean(),
            SCATTER: _scatter(run, middle, seeds.ravel()),
            TIME: scores[TIME].min(),
        }
        bursts[name] = _holding(parts[0][0], run(example, seed=seed))
    table = pd.DataFrame(columns).loc[list(MEANINGS)].rename_axis("measure")
    return EnsembleComparison(table, pd.DataFrame(bursts))


def known_parts(random: np.random.Generator) -> np.ndarray:
    """Return three rows: short fast bursts, a tone and a slow tone.

    A part that comes and goes is what makes plain EMD mix modes. Each period is drawn from a whole
    octave, so that no result rests on where a tone falls between two modes.
    """
    index = np.arange(SAMPLES)
    periods = np.array([[12], [72], [432]]) * 2 ** random.uniform(-0.5, 0.5, (3, 1))
    parts = np.sin(2 * np.pi * (index / periods + random.uniform(size=(3, 1))))
    centres = SAMPLES * (np.arange(4)[:, None] + random.uniform(0.3, 0.7, (4, 1))) / 4
    parts[0] *= 0.5 * np.exp(-(((index - centres) / 48) ** 2)).sum(axis=0)
    return parts


def _score(run: Callable[..., Modes], parts: np.ndarray, seeds: np.ndarray) -> dict[str, float]:
    signal = parts.sum(axis=0)
    runs, seconds = [], []
    for seed in seeds:
        start = time.perf_counter()
        runs.append(run(signal, seed=seed, workers=1))
        seconds.append(time.perf_counter() - start)
    fits = [np.corrcoef(_holding(part, modes), part)[0, 1] for modes in runs for part in parts]
    shared = min(len(modes.imfs) for modes in runs)
    variance = np.var([modes.imfs[:shared] for modes in runs], axis=0, ddof=1).sum(axis=0).mean()
    # The residue is what the modes' sum misses. Second differences remove its smooth part, and
    # multiply white noise by √6.
    leftover = np.mean([np.diff(modes.residue, 2).std() for modes in runs]) / np.sqrt(6)
    return {
        MIXING: 100 * float(1 - np.square(fits).mean()),
        EMPTY_MODE: 100 * float(np.mean([modes.energy_ratios()[0] for modes in runs])),
        IN_MODES: 100 * np.sqrt(variance) / signal.std(),
        IN_SUM: 100 * np.mean([modes.residue.std() for modes in runs]) / signal.std(),
        LEFTOVER: 100 * leftover / signal.std(),
        TIME: 1000 * min(seconds),
    }


def _scatter(run: Callable[..., Modes], cut: np.ndarray, seeds: np.ndarray) -> float:
    """Return the features' mean coefficient of variation, or NaN if the cut has too few modes."""
    runs = [run(cut, seed=seed, max_imfs=FEATURE_MODES) for seed in seeds]
    if any(len(modes.imfs) < FEATURE_MODES for modes in runs):
        return np.nan
    features = np.array([[*modes.energy_ratios(), *modes.gravity_frequencies(1)] for modes in runs])
    return 100 * (features.std(axis=0, ddof=1) / features.mean(axis=0)).mean()


def _holding(part: np.ndarray, modes: Modes) -> np.ndarray:
    """Return the mode that holds the most of a part."""
    return modes.imfs[np.argmax(modes.imfs @ part)]


def _ratios(ratios: pd.Series) -> str:
    sizes = ratios.map(lambda ratio: f"{ratio:.2f}×" if ratio < 100 else "over 100×")
    return joined([f"{name} ({size})" for name, size in sizes.items()] or ["nothing"])
