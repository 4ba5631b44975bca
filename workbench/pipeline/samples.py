"""Windows that keep their samples, for networks and for time-series classifiers."""

from functools import partial
from typing import Any

import pandas as pd

from workbench import pipeline
from workbench.io.dataset import Dataset
from workbench.pipeline.windowing import SAMPLES, Function
from workbench.recording import Recording

__all__ = ["windows"]


def windows(
    data: Any, window: float | None = None, *, features: Function | None = None, **options: Any
) -> pd.DataFrame:
    """Return a table like that of `features`, in which each row keeps its `samples`.

    Those are an array of channels × time. With a function for `features`, the table has its
    features too, so that networks and other estimators can be scored on the same rows. Files at
    different rates are brought to the lowest, unless `resample` gives another.
    """
    dataset = Dataset.open(data, **pipeline.pop_opening(options))
    function = partial(_with_samples, features)
    table = pipeline.features(function, dataset, window=window, **options)
    if (rates := table.get("sample_rate", pd.Series())).nunique() > 1:
        table = pipeline.features(function, dataset, window=window, resample=rates.min(), **options)
    return table.drop(columns="sample_rate", errors="ignore")


def _with_samples(function: Function | None, piece: Recording) -> dict[str, Any]:
    return {
        SAMPLES: piece.samples,
        "sample_rate": piece.rate,
        **(function(piece) if function else {}),
    }
