"""From the verdicts on recordings to one answer for each machine, and what to do about it."""

from workbench.machines.advice import advice_for
from workbench.machines.history import Reading, order_of, time_of
from workbench.machines.machine import Machine, Series, machines_of
from workbench.machines.standing import Standing
from workbench.machines.trend import Trend

__all__ = [
    "Machine",
    "Reading",
    "Series",
    "Standing",
    "Trend",
    "advice_for",
    "machines_of",
    "order_of",
    "time_of",
]
