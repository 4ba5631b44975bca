"""Figures of a bearing's envelope spectrum, and of its machine's velocity."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.io.dataset import Entry
from workbench.methods.bearings.features import HARMONICS, VELOCITY_BAND, analyse, velocities
from workbench.methods.bearings.settings import PARTS, Settings
from workbench.methods.bearings.shaft import SPEED_ERROR
from workbench.methods.bearings.verdict import RULES, Reference, case_of
from workbench.methods.rules import decide
from workbench.pages import COLOURS, INK, SERIES
from workbench.pipeline.model import Model
from workbench.plots.signals import thin
from workbench.plots.theme import styled
from workbench.verdicts import MILD

__all__ = ["evidence", "vibration_evidence"]

POINTS = 1600
SHOWN_ORDERS = 12  # A spectrum of the velocity shows at least this many orders of the shaft.


def evidence(
    entry: Entry, history: pd.DataFrame | None, model: Model | None, settings: Settings
) -> Any:
    """Draw the envelope spectrum that decided, and mark the lines that the reason names.

    A recording that has no such spectrum is drawn as its waveform.
    """
    recording = entry.load()
    found = analyse(recording, entry.facts, settings)
    if found.values["unusable"]:
        return recording.plot()
    row = entry.row | found.values
    case = case_of(row, settings, model.estimator.reference(row) if model else Reference())
    lines = case.other if decide(RULES, case).rule == "other impacts" else case.best
    levels, shaft_hz = found.views[lines.view], case.shaft_rpm / 60
    at = levels.channels.index(lines.source)
    harmonics = np.array(lines.harmonics if lines.over >= 0 else HARMONICS) * lines.order * shaft_hz
    top = 1.1 * shaft_hz * max(HARMONICS[-1] * lines.order, 3)
    # A defect that turns with the shaft or the cage passes in and out of the load.
    spacing = {"inner": [shaft_hz], "ball": [found.orders.ftf * shaft_hz]}.get(lines.name, [])
    sidebands = np.add.outer(harmonics, np.outer(spacing, [-1, 1])).ravel()

    shown = levels.db[at, : int(top / levels.step)]
    hz, db = thin(levels.step * np.arange(len(shown)), shown, POINTS)
    limit = hv.Curve(([0, top], [lines.alarm_db] * 2), "hz", "level", label="alarm level")
    parts = [
        hv.Curve((hz, db), "hz", "level").opts(color=INK, line_width=1),
        limit.opts(color=COLOURS[MILD], line_dash="dashed"),
    ]
    marks = {
        "harmonics": (harmonics, SERIES[3], "inverted_triangle"),
        "sidebands": (sidebands, SERIES[1], "diamond"),
    }
    for name, (places, colour, marker) in marks.items():
        if len(places):
            dots = hv.Scatter((places, levels.at(places)[at] + 1.5), "hz", "level", label=name)
            parts.append(dots.opts(color=colour, marker=marker, size=9, tools=["hover"]))
    title = f"Lines at {lines.order:.3f} × the shaft's speed"
    return styled(
        hv.Overlay(parts),
        title=f"{title} ({PARTS.get(lines.name, 'no part')})",
        xlabel=f"Envelope frequency (Hz), from {lines.source}",
        ylabel="Level over the noise (dB)",
        ylim=(0, max(db.max(), lines.alarm_db) + 5),
        height=260,
        shared_axes=False,
    )


def vibration_evidence(entry: Entry, history: Any, model: Any, settings: Settings) -> Any:
    """Draw the velocity's spectrum in the channel that shakes most, with the shaft's harmonics."""
    found = analyse(entry.load(), entry.facts, settings)
    assert found.spectrum
    hz, shaft_hz = found.spectrum.hz, found.values["shaft_rpm"] / 60
    shown = (hz >= min(VELOCITY_BAND[0], shaft_hz / 3)) & (hz <= VELOCITY_BAND[1])
    rms = velocities(found.spectrum).amplitude[:, shown] / np.sqrt(2)
    hz, rms = hz[shown], rms[np.square(rms).sum(axis=1).argmax()]
    shown = hz <= max(1.5 * hz[rms.argmax()], SHOWN_ORDERS * shaft_hz)
    parts = [
        hv.Curve(thin(hz[shown], rms[shown], POINTS), "hz", "rms").opts(color=INK, line_width=1)
    ]
    for k, colour in ((1, SERIES[3]), (2, SERIES[1])):
        if (near := np.abs(hz - k * shaft_hz) <= SPEED_ERROR * k * shaft_hz).any():
            peak = [(hz[near][rms[near].argmax()], rms[near].max() + rms.max() / 25)]
            dot = hv.Scatter(peak, "hz", "rms", label=f"{k} × the shaft's speed")
            parts.append(dot.opts(color=colour, marker="inverted_triangle", size=9))
    return styled(
        hv.Overlay(parts),
        title="Spectrum of the velocity",
        xlabel="Frequency (Hz)",
        ylabel="Velocity (mm/s RMS)",
        ylim=(0, 1.15 * rms.max()),
        height=220,
        shared_axes=False,
    )
