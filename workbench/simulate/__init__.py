"""Seeded machines built from physics, each in a module of its own, and added noise."""

from dataclasses import replace

import numpy as np

from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset, Entry

__all__ = ["with_noise"]


def with_noise(dataset: Dataset, noise: float, seed: int = 0) -> Dataset:
    """Return the recordings with white noise added, as a share of each channel's deviation."""
    if noise < 0:
        raise WorkbenchError(f"noise is {noise:g}; give 0 or more.")
    if not noise:
        return dataset
    rng = np.random.default_rng(seed)

    def noisy(entry: Entry) -> Entry:
        try:
            clean = entry.load()
        except WorkbenchError:  # it fails again, with its message, when it is measured
            return entry
        size = noise * np.nanstd(clean.samples, axis=1, keepdims=True)
        samples = clean.samples + size * rng.standard_normal(clean.samples.shape)
        return Entry(entry.file, replace(clean, samples=samples), entry.facts)

    return Dataset(map(noisy, dataset), origin=dataset.origin, simulated=dataset.simulated)
