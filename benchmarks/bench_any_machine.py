"""The methods `change` and `life`, on tables of made-up readings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import workbench as wb
from benchmarks.timing import Row, compare


def runs(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return runs of about 200 rows, whose 16 readings rise towards the failure."""
    return pd.concat(
        pd.DataFrame(rng.normal(np.linspace(0, 2, life)[:, None] ** 2, 1, (life, 16)))
        .add_prefix("reading_")
        .assign(group=number, age=np.arange(life))
        for number, life in enumerate(rng.integers(120, 280, count))
    )


def run(scratch: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    healthy = pd.DataFrame(rng.normal(size=(5000, 8))).add_prefix("reading_")
    change, forest = wb.fit("change", healthy), IsolationForest().fit(healthy)
    for rows in (100_000, 1_000_000):
        later = pd.DataFrame(rng.normal(size=(rows, 8)), columns=healthy.columns)
        ours = partial(wb.diagnose, "change", later, model=change)
        peer = ("IsolationForest", partial(forest.predict, later))
        yield compare("Judge change", "Python", f"{rows:,} rows", ours, peer)
    for count in (100, 1000):
        yield compare(
            "Fit life", "Python", f"{count} runs", partial(wb.fit, "life", runs(count, rng))
        )
    life = wb.fit("life", runs(100, rng))
    for count in (500, 5000):
        later = runs(count, rng)
        ours = partial(wb.diagnose, "life", later, model=life)
        yield compare("Judge life", "Python", f"{len(later):,} rows", ours)
