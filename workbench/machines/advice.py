"""What to do about a machine: one paragraph, for all that is wrong with it."""

import math
from collections.abc import Iterator

from workbench.errors import counted
from workbench.machines.machine import Machine, Series
from workbench.machines.trend import Trend
from workbench.methods import Advice, Method
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["advice_for"]

RISING_DAYS = 14  # the longest wait while an indicator rises towards its limit


def advice_for(machine: Machine) -> str:
    """Return the actions, the most urgent first, and the one soonest time to measure again.

    Nothing needs doing only if every point is healthy, and no indicator is heading for a limit.
    """
    actions: dict[tuple[str, str], Advice] = {}
    # Of one fault at several points, only the worst grade's advice is given.
    for series, fault in machine.faults:
        assert series.method
        advice = series.method.concern(fault.finding).advice[fault.verdict]
        actions.setdefault((series.method.name, fault.finding), _at(series, machine, advice))
    sound, unmeasured = [], set()
    for series in machine.series:
        if not (method := series.method):
            actions["", ""] = Advice("One of its recordings could not be judged.")
            continue
        if series.verdict.verdict == HEALTHY and not series.verdict.out_of_date:
            sound.append(method.concern("").advice[HEALTHY])
            for concern in method.concerns.values():
                if concern.figure and concern.figure not in series.verdict.reading.figures:
                    unmeasured.add(concern.figure)
        elif not series.verdict.is_fault:
            how = "" if series.standings[0].is_fault else f" {method.needs}"
            again = Advice(f"Repeat the check for {method.fault}, as its reason says.{how}")
            actions.setdefault((method.name, "repeat"), _at(series, machine, again))
        for key, advice in _on_trends(series, method):
            if key not in actions or advice.days < actions[key].days:
                actions[key] = _at(series, machine, advice)
    # The long wait of a sound point does not hold for a machine that must be recorded again.
    days = min((each.days for each in actions.values() or sound), default=math.inf)
    overdue = (machine.days_old or 0) > days
    words = [each.action for each in sorted(actions.values(), key=lambda each: each.days)]
    if unmeasured and not words:
        missing = " and ".join(sorted(unmeasured))
        words = [f"No fault was found, but the {missing} could not be measured. Have that checked."]
    elif not words:
        nothing = "Nothing needs doing" + (" but a new measurement." if overdue else ".")
        words = [next(filter(None, (each.action for each in sound)), nothing)]
    if overdue:
        words.append(f"The next measurement was due after {_period(days)}, and is overdue.")
    elif days < math.inf:
        words.append(f"Measure again within {_period(days)}.")
    return " ".join(words)


def _at(series: Series, machine: Machine, advice: Advice) -> Advice:
    """Say at which point the action is due, if the machine has others."""
    if len(machine.series) == 1 or not series.spot:
        return advice
    return advice._replace(
        action=f"At {series.spot}: {advice.action[0].lower()}{advice.action[1:]}"
    )


def _on_trends(series: Series, method: Method) -> Iterator[tuple[tuple[str, str], Advice]]:
    """Yield advice on each indicator that will reach its next limit before the next measurement.

    A mild fault that is about to be severe gets the severe advice.
    """
    by_grade, grade = method.concern("").advice, series.standings[0].verdict
    if grade == SEVERE or math.isinf(by_grade[HEALTHY].days) or not series.is_ordered:
        return
    level, due = (1, by_grade[MILD].days) if grade == MILD else (0, by_grade[HEALTHY].days)
    for trend in series.trends:
        # Far under its first edge, an indicator moves with the noise.
        if level >= len(trend.now.edges) or trend.now.level < -1:
            continue
        if (days := trend.days_to(level)) > due:
            continue
        wait = (
            max(min(days // 2, RISING_DAYS), by_grade.get(SEVERE, by_grade[MILD]).days)
            if days or level
            else RISING_DAYS
        )
        yield (method.name, trend.indicator.label), Advice(_outlook(trend, level, days), wait)
        if (
            series.verdict.verdict == MILD
            and SEVERE in by_grade
            and (trend.is_climbing or not days)
        ):
            yield (method.name, ""), by_grade[SEVERE]


def _outlook(trend: Trend, level: int, days: float) -> str:
    rising = f"The {trend.indicator.name} has risen to {trend.text}"
    if not days:
        return f"{rising}. Inspect the machine to find out why."
    limit = trend.indicator.limits[level]
    return f"{rising}, and at this pace it reaches {limit} within {_period(math.ceil(days))}."


def _period(days: float) -> str:
    """Write a time in its largest whole unit, rounded down."""
    units = {"year": 365, "month": 30, "week": 7, "day": 1}
    exact = [name for name, size in units.items() if days % size == 0 or days >= 3 * size]
    unit = exact[0] if exact else "day"
    count = int(days // units[unit])
    return f"a {unit}" if count == 1 else counted(count, unit)
