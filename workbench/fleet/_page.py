"""The fleet's page."""

from collections import Counter
from typing import Any

from workbench.machines import Machine, Series
from workbench.pages import render
from workbench.verdicts import CANNOT_TELL, ERROR

TREND_POINTS = 20
LISTED = 500  # rows that a list shows at first, so that the page opens at once


def fleet_page(
    name: str,
    machines: list[Machine],
    reports: list[tuple[str | None, str]],
    *,
    warnings: list[str],
    table: str,
) -> str:
    """Return the page. `reports` has each machine's link, or else why it has none."""
    rows = [
        {
            "machine": machine,
            "methods": dict.fromkeys(reading.method for reading in machine.history),
            "reasons": [(series.spot, standing) for series, standing in machine.faults]
            or [(machine.series[0].spot, machine.standing)],
            "trend": _sparkline(machine.leading),
            "link": link,
            "problem": problem,
        }
        for machine, (link, problem) in zip(machines, reports, strict=True)
    ]
    newest_first = [(m, reading) for m in machines for reading in reversed(m.history)]
    newest_first.sort(key=lambda pair: pair[1].time or "", reverse=True)
    return render(
        "fleet",
        title=f"Fleet: {name}",
        rows=rows,
        counts=Counter((m.standing.verdict, m.standing.label) for m in machines),
        alarms=sum(machine.standing.alarm for machine in machines),
        recordings=len(newest_first),
        ungraded={v: [p for p in newest_first if p[1].verdict == v] for v in (ERROR, CANNOT_TELL)},
        listed=LISTED,
        warnings=warnings,
        table=table,
    )


def _sparkline(series: Series) -> dict[str, Any] | None:
    """Return the newest levels of the most urgent indicator, as points in a box of 80 × 24."""
    if not series.trends:
        return None
    trend = series.trends[0]
    levels = [sample.level for sample in trend.samples[-TREND_POINTS:]]
    # A fixed least span keeps a steady machine's scatter from looking like a climb.
    low, span = min(levels), max(max(levels) - min(levels), 1)
    points = [
        (round(77 - 74 * age / max(len(levels) - 1, 1)), round(21 - 18 * (level - low) / span))
        for age, level in enumerate(reversed(levels))
    ]
    name = ", ".join(filter(None, [trend.indicator.name, series.spot]))
    return {"points": points, "text": trend.text, "name": name}
