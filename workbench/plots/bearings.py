"""Figures of a bearing's envelope spectrum, and of its machine's velocity."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.io.dataset import Entry
from workbench.methods.bearings.levels import VELOCITY_BAND, velocities
from workbench.methods.bearings.model import worst_part
from workbench.methods.bearings.settings import Settings
from workbench.methods.bearings.shaft import HARMONICS, SPEED_ERROR
from workbench.methods.bearings.verdict import Reference, case_of
from workbench.pages import INK, SERIES
from workbench.pipeline.model import Model
from workbench.plots.signals import thin
from workbench.plots.theme import styled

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
    found = worst_part(recording, entry.facts, settings)
    if not found.views:
        return recording.plot()
    row = entry.row | found.values
    case = case_of(row, settings, model.estimator.reference(row) if model else Reference())
    impacts = case.best if case.best.deep and not case.stray else case.unexplained
    impacts = impacts if impacts.deep else case.faint or case.best
    at = found.views[""].lines.channels.index(impacts.source)
    hz = impacts.order * found.values["other_hz"] / case.other.order
    view = max(found.views.values(), key=lambda each: each.depth(hz, ())[at])
    harmonics, top = hz * HARMONICS, 1.1 * hz * HARMONICS[-1]
    # A defect that turns with the shaft or the cage passes in and out of the load.
    carried = {"inner race": 1, "ball": settings.with_facts(entry.facts).orders.ftf}
    spacing = [hz / impacts.order * carried[impacts.part]] if impacts.part in carried else []
    sidebands = np.add.outer(harmonics, np.outer(spacing, [-1, 1])).ravel()
    depths = view.lines._replace(db=view.depths)
    shown = view.depths[at, : int(top / depths.step)]
    curve = thin(depths.step * np.arange(len(shown)), shown, POINTS)
    parts = [hv.Curve(curve, "hz", "depth").opts(color=INK, line_width=1)]
    highest = max(shown.max(), settings.alarm_depth)
    marks = {
        "harmonics": (harmonics, SERIES[3], "inverted_triangle"),
        "sidebands": (sidebands, SERIES[1], "diamond"),
    }
    for name, (places, colour, marker) in marks.items():
        if len(places):
            heights = depths.at(places)[at] + highest / 25
            dots = hv.Scatter((places, heights), "hz", "depth", label=name)
            parts.append(dots.opts(color=colour, marker=marker, size=9, tools=["hover"]))
    where = (
        f"{impacts.order:.3f} × the shaft's speed"
        if case.confirmed or impacts.part
        else f"{hz:.1f} Hz"
    )
    return styled(
        hv.Overlay(parts),
        title=f"Depth {impacts.depth:.2f} at {where} ({impacts.part or 'no part'})",
        xlabel=f"Envelope frequency (Hz), from {impacts.source}",
        ylabel="Depth of modulation",
        ylim=(0, 1.15 * highest),
        height=260,
        shared_axes=False,
    )


def vibration_evidence(entry: Entry, history: Any, model: Any, settings: Settings) -> Any:
    """Draw the velocity's spectrum in the channel that shakes most, with the shaft's harmonics."""
    found = worst_part(entry.load(), entry.facts, settings)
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
