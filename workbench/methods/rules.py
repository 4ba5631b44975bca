"""Verdicts by an ordered table of named rules."""

from collections.abc import Callable, Sequence
from string import Formatter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

__all__ = ["Case", "Rule", "Ruling", "decide", "decide_rows", "first_rule", "two_figures"]

# What the rules look at, by name: one recording's figures, or an array of each for many rows.
Case = SimpleNamespace


class Rule(NamedTuple):
    """The `verdict` for a case that it `applies` to. The case fills the `reason`'s `{fields}`."""

    name: str
    verdict: str
    applies: Callable[[Case], Any]
    reason: str


class Ruling(NamedTuple):
    """A verdict, its reason, and the name of the rule that gave it."""

    verdict: str
    reason: str
    rule: str


def first_rule(rules: Sequence[Rule], case: Case) -> np.ndarray:
    """Return the position of the first rule that applies, for each row if the case has many.

    The last rule must apply to every case. A rule is not tried once every row is decided.
    """
    chosen = np.array(-1)
    for position, rule in enumerate(rules):
        chosen = np.where((chosen < 0) & np.asarray(rule.applies(case), bool), position, chosen)
        if (chosen >= 0).all():
            break
    return chosen


def decide(rules: Sequence[Rule], case: Case) -> Ruling:
    """Judge one case by the first rule that applies."""
    rule = rules[int(first_rule(rules, case))]
    return Ruling(rule.verdict, rule.reason.format_map(vars(case)), rule.name)


def two_figures(values: np.ndarray) -> np.ndarray:
    """Round to two significant figures, so that many rows share one sentence."""
    scale = 10.0 ** (1 - np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1))))
    return np.rint(values * scale) / scale


def decide_rows(rules: Sequence[Rule], case: Case) -> pd.DataFrame:
    """Return the `verdict`, `reason` and `rule` of each row of a case of arrays.

    Each sentence is written once however many rows share it, so round the figures that it quotes.
    """
    chosen = first_rule(rules, case)
    reasons = np.empty(len(chosen), object)
    for position in np.flatnonzero(np.bincount(chosen)).tolist():
        rows, template = chosen == position, rules[position].reason
        names = {name for _, name, _, _ in Formatter().parse(template) if name}
        quoted = pd.DataFrame({name: getattr(case, name)[rows] for name in names})
        if names:
            which = quoted.groupby(list(names), sort=False, observed=True, dropna=False).ngroup()
            distinct = quoted[~which.duplicated()].to_dict("records")
            reasons[rows] = np.array([template.format_map(row) for row in distinct], object)[which]
        else:
            reasons[rows] = template
    labels, verdicts = np.array([(rule.name, rule.verdict) for rule in rules], object).T
    return pd.DataFrame(
        {"verdict": verdicts[chosen], "reason": reasons, "rule": labels[chosen]}, dtype=object
    )
