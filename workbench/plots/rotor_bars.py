"""Figures of the current's spectrum, the verdicts and the map of recordings."""

from collections.abc import Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.diagnosis import Diagnosis, worst_first
from workbench.io.dataset import Dataset, Entry
from workbench.methods.rotor_bars.features import Analysis, analyse, currents_of, row
from workbench.methods.rotor_bars.pairs import CAGE_LINES
from workbench.methods.rotor_bars.paper import LabelledMap
from workbench.methods.rotor_bars.settings import SOUND_DB, Settings
from workbench.methods.rotor_bars.spectrum import DEEPEST, decibels
from workbench.methods.rotor_bars.verdict import case_of
from workbench.pages import COLOURS, INK, MARKERS, SERIES
from workbench.pipeline.model import Model
from workbench.places import Place
from workbench.plots import som
from workbench.plots.signals import thin
from workbench.plots.theme import grade_lines, styled
from workbench.verdicts import CANNOT_TELL, ERROR, FAULTS, GRADES, HEALTHY, MILD

__all__ = ["contrast", "evidence", "levels", "path", "spectra", "unbalance_evidence"]

POINTS = 1200
LEAST_SPAN = 0.3  # At least this many orders are shown either side of a harmonic.
MOST_SPECTRA = 6
_AXES: dict[str, Any] = {
    "xlabel": "Frequency (Hz)",
    "ylabel": "Level (dB)",
    "shared_axes": False,
}


def evidence(entry: Entry, history: pd.DataFrame, model: Model | None, settings: Settings) -> Any:
    """Draw a recording's spectrum about the supply and its fifth harmonic, with the cage's lines.

    A recording that has no such spectrum is drawn as its waveform.
    """
    recording = entry.load()
    found = analyse(recording, entry.facts, settings)
    if not (found.spectrum and found.pairs):
        return recording.plot()
    values = entry.row | row(found)
    reference = model.estimator.reference(values, settings) if model else None
    limit = case_of(values, settings, reference).alarm_db
    _, cage, _, suspect, load = found.pairs
    marks: dict[str, dict[float, str]] = {"cage lines": {}, "undecided": {}, "not the cage's": {}}
    # The cage's lines are shown by the fifth harmonic, unless they stand out more by the seventh.
    strengths = {h: found.spectrum.at(h - 2 * k * cage.slip) for h, k in CAGE_LINES[::2] if cage}
    harmonic = 7 if cage and cage.cage and strengths[7] > strengths[5] else 5
    if cage:
        ks = [(1, -1), (1, 1), *((h, -k) for h, k in CAGE_LINES if h == harmonic)]
        marks["cage lines"] = {h + 2 * k * cage.slip: f"({h}{2 * k:+}s)f" for h, k in ks}
    for name, pair in {"undecided": suspect, "not the cage's": load}.items():
        if pair and decibels(pair.level) >= min(limit, SOUND_DB):
            marks[name] = {1 + side * 2 * pair.slip: "" for side in (-1, 1)}
    offsets = [abs(order - round(order)) for orders in marks.values() for order in orders]
    span = min(max(LEAST_SPAN, 1.25 * max(offsets, default=0)), 0.9)

    alarm = hv.Curve(
        [(values["supply_hz"] * (1 + s * span), limit) for s in (-1, 1)], "hz", "level"
    )
    alarm = alarm.relabel("alarm level").opts(color=COLOURS[MILD], line_dash="dashed")
    floor = 10 * np.floor(values["noise_db"] / 10) - 10
    near = _panel(found, 1, span, marks) * alarm
    panels = [styled(near, title="About the supply", height=240, ylim=(floor, 5), **_AXES)]
    if found.spectrum.top > harmonic:
        title = f"About the {'fifth' if harmonic == 5 else 'seventh'} harmonic"
        look = {"title": title, "show_legend": False, "ylim": (floor, -15)}
        panels.append(
            styled(_panel(found, harmonic, span, marks), height=180, **_AXES).opts(**look)
        )
    return hv.Layout(panels).cols(1).opts(sizing_mode="stretch_width", shared_axes=False)


def unbalance_evidence(entry: Entry, history: Any, model: Any, settings: Settings) -> Any:
    """Draw three cycles of the phase currents, in which an unbalance shows as unequal heights."""
    recording = entry.load()
    supply, currents = analyse(recording, entry.facts, settings).supply, currents_of(recording)
    assert supply and currents.three is not None
    shown = currents.three[:, : round(3 * recording.require_rate() / supply.hz)]
    milliseconds = 1000 * np.arange(shown.shape[1]) / recording.require_rate()
    curves = [
        hv.Curve((milliseconds, x), "ms", "current", label=f"phase {number}")
        for number, x in enumerate(shown, 1)
    ]
    axes = {
        "xlabel": "Time (ms)",
        "ylabel": f"Current ({currents.phases.units[0] or 'as recorded'})",
    }
    return styled(hv.Overlay(curves), title="The three phases", height=200, **_AXES | axes)


def contrast(dataset: Dataset, diagnosis: Diagnosis) -> Any:
    """Overlay the worst recording's spectrum about the supply line, and a healthy one's.

    That is the same motor's, if there is one.
    """
    files, by_name = worst_first(diagnosis, "sideband_db"), {e.file: e for e in dataset}
    entries = [by_name[file] for file in files["file"][files["verdict"] != ERROR][:1]]
    healthy = [by_name[file] for file in files["file"][files["verdict"] == HEALTHY]]
    if healthy and files["verdict"].iloc[0] in FAULTS:
        same = [e for e in healthy if _motor(e.facts) == _motor(entries[0].facts)] or healthy
        entries.append(same[len(same) // 2])
    curves = [curve.relabel(file) for file, curve in _curves(entries)]
    look: dict[str, Any] = {"title": "Spectra about the supply", "ylim": (-100, 5)}
    look["legend_opts"] = {"location": "left", "orientation": "vertical", "margin": 2}
    return styled(hv.Overlay(curves), **look | _AXES) if curves else None


def spectra(entries: Sequence[Entry], title: str) -> Any:
    """Overlay the first few recordings' spectra, named on hover. Any number has the same form."""
    lines = [curve.data.assign(file=file) for file, curve in _curves(entries[:MOST_SPECTRA])]
    paths = hv.Contours(lines, ["hz", "level"], "file")
    paths.opts(color="file", cmap=list(SERIES), tools=["hover"], show_legend=False, framewise=True)
    return styled(paths, title=title, ylim=(-100, 5), height=280, **_AXES)


def levels(diagnosis: Diagnosis, settings: Mapping[str, Any]) -> Any:
    """Draw each recording's stronger sideband against its slip, with the grade levels."""
    points = diagnosis.table.reindex(columns=["file", "verdict", "slip", "sideband_db", "upper_db"])
    points = points.assign(slip=100 * points["slip"], level=points.iloc[:, 3:].max(axis="columns"))
    marks = [
        hv.Scatter(
            points[(points["verdict"] == verdict) & points["slip"].notna()],
            "slip",
            ["level", "file"],
            label=verdict,
        ).opts(color=COLOURS[verdict], marker=MARKERS[verdict], size=6, tools=["hover"])
        for verdict in (*GRADES, CANNOT_TELL)
        # A grade stays in the legend even with no points, so that a slider redraws in place.
        if verdict in GRADES or verdict in set(points["verdict"])
    ]
    limits = settings["mild_db"], settings["severe_db"]
    seen = [*points["level"].dropna(), *limits]
    return styled(
        hv.Overlay([*marks, *grade_lines(*limits)]),
        title="Sidebands and grade levels",
        xlabel="Slip (%)",
        ylabel="Stronger sideband (dB)",
        xlim=(0, 1.15 * np.nanmax([*points["slip"], 1])),
        ylim=(min(seen) - 3, max(seen) + 3),
    )


def path(trained: LabelledMap, table: pd.DataFrame) -> tuple[Any, str]:
    """Draw the units that the worst motor's recordings fall on, by time, run or the rows' order.

    Also say which recordings those are. There is no path unless a motor is named for several.
    """
    motors = table.apply(_motor, axis="columns")
    rows = table[(motors == motors[table["(1-2s)f"].idxmax()]) & (motors != "")]
    if len(rows) < 2:
        return None, "A path needs several recordings with the same `machine` or `group`."
    rows = rows.sort_values([name for name in ("time", "run") if name in rows], kind="stable")
    background = som.labelled(trained.grid, trained.labels, None, "")
    figure = som.path(background, trained.grid, trained.place(rows)["unit"].to_numpy())
    return figure, f"From {rows['file'].iloc[0]} to {rows['file'].iloc[-1]}."


def _motor(facts: Mapping[str, Any]) -> str:
    return Place.of(facts).key.machine


def _panel(found: Analysis, harmonic: int, span: float, marks: dict[str, dict[float, str]]) -> Any:
    assert found.spectrum and found.supply
    parts = [_curve(found, harmonic, span, INK)]
    looks = [(SERIES[3], "inverted_triangle"), (SERIES[4], "diamond"), (SERIES[1], "circle")]
    for (name, orders), (colour, marker) in zip(marks.items(), looks, strict=True):
        points = [
            (order * found.supply.hz, decibels(found.spectrum.at(order)) + 3, text)
            for order, text in orders.items()
            if abs(order - harmonic) < span
        ]
        if points:
            dots = hv.Scatter(points, "hz", ["level", "line"], label=name)
            parts.append(dots.opts(color=colour, marker=marker, size=9))
        if points and points[0][2]:
            texts = hv.Labels(points, ["hz", "level"], "line")
            parts.append(texts.opts(yoffset=7, text_color=colour, text_font_size="12px"))
    return hv.Overlay(parts)


def _curves(entries: Sequence[Entry]) -> list[tuple[str, Any]]:
    analyses = [analyse(entry.load(), entry.facts, Settings()) for entry in entries]
    return [
        (entry.file, _curve(found, 1, LEAST_SPAN, colour))
        for entry, found, colour in zip(entries, analyses, SERIES, strict=False)
        if found.spectrum
    ]


def _curve(found: Analysis, harmonic: int, span: float, colour: str) -> Any:
    assert found.spectrum and found.supply
    orders, power = found.spectrum.about(harmonic, span)
    hz, level = thin(orders * found.supply.hz, 10 * np.log10(np.maximum(power, DEEPEST)), POINTS)
    table = pd.DataFrame({"hz": hz, "level": level}, dtype=np.float32)
    return table.hvplot.line("hz", "level", color=colour, line_width=1)
