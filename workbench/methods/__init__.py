"""The registry of methods: one record for each fault that can be diagnosed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, get_type_hints

from workbench.errors import check_choice

if TYPE_CHECKING:  # the command line reads NAMES before it has loaded any library
    import pandas as pd

    from workbench.io.dataset import Dataset
    from workbench.recording import Recording

__all__ = ["NAMES", "Advice", "Concern", "Indicator", "Method", "get_method"]

NAMES = ("demagnetization", "rotor-bars", "tool-wear", "bearings")


class Indicator(NamedTuple):
    """A figure that rises as a machine gets worse, which trends follow.

    One with neither `edges` nor `edge_figures` has no scale of its own, and is followed as a
    multiple of its first readings.
    """

    figure: str
    name: str  # in a sentence, after "the"
    label: str  # on an axis
    text: str  # the format of one value, as the reasons write it
    edges: tuple[str, ...] = ()  # the settings at which mild begins, and severe if it decides that
    edge_figures: tuple[str, ...] = ()  # figures that outrank those, where a verdict has them
    limits: tuple[str, ...] = ("the alarm level", "the severe level")  # the edges in words
    reading: str = ""  # the manifest's column that holds its true value, if one can
    interval: tuple[str, ...] = ()  # the figures at the low and high ends of its interval
    step: float = 1.0  # with no severe edge, the rise that counts as much as from mild to severe


class Advice(NamedTuple):
    """What to do about a machine, and within how many days to measure it again."""

    action: str
    days: float = math.inf


class Concern(NamedTuple):
    """Something that can be wrong with a machine: a method's own fault, or one of its findings."""

    headline: str  # a sentence that says that it is there, with no full stop
    advice: Mapping[str, Advice]  # for each grade
    figure: str = ""  # that a later recording must have to clear it; by default, any grade does


@dataclass(frozen=True, kw_only=True)
class Method:
    """One fault's way from recordings to verdicts.

    `measure(recording, facts, settings)` gives a recording's rows of the feature table, one for
    each verdict. It sees one recording only, so its results can be cached and run in parallel.

    `fit(table, recipe, seed, settings)` learns from a feature table, in which each row also has
    its `file`, its manifest's columns and a `label` that has been read by `verdicts.read_label`.
    It returns an `estimator`: a dataclass of JSON values, arrays and more such dataclasses, with
    `feature_names_in_`, and with `screened_` for the files that it left out and why.

    `judge(table, estimator, settings)` gives `verdict`, `reason` and a column for each figure,
    with the table's index. It may add `findings`, a tuple of `verdicts.Finding` for each row, and
    the figure `idle`, which is 1 where the machine does not seem to run. `estimator` is None only
    where `needs_model` is false.

    `upgrade(state, version)` turns an estimator's fields in an older model format into today's.
    """

    name: str
    fault: str  # in plain words, to follow "No sign of"
    concerns: Mapping[str, Concern]  # its own fault under "", and each finding by name
    unchecked: str  # a sentence on the faults that its verdict says nothing of
    needs: str  # a sentence on what to record, how long and how fast
    settings: type  # a frozen dataclass of bool, int, float and str fields, all with defaults
    measure: Callable[[Recording, Mapping[str, Any], Any], pd.DataFrame]
    unit_of: Callable[[str], str]  # the unit of a feature
    fit: Callable[[pd.DataFrame, str, int, Any], Any]
    estimator: type
    judge: Callable[[pd.DataFrame, Any, Any], pd.DataFrame]
    indicators: tuple[Indicator, ...]  # that of its own fault first
    simulator: str  # a module of `workbench.simulate`, with `example(seed)` and `demo(grade)`
    notebook: str  # in `notebooks`
    upgrade: Callable[[dict[str, Any], int], dict[str, Any]] = lambda state, version: state
    demo_settings: Mapping[str, Any] = field(default_factory=dict)  # that `demo`'s machine needs
    columns: tuple[str, ...] = ()  # that `measure` always gives, and a saved table must have
    notes: tuple[str, ...] = ()  # columns of words from `measure`, which are no user's
    needs_model: bool = True
    recipes: tuple[str, ...] = ("recommended",)
    # What `evaluate` scores, by name, each with its keywords for `fit`.
    contenders: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"recommended": {}})
    healthy_only: bool = False  # it learns from one machine's healthy rows, and serves no other
    consumable: bool = False  # its specimens wear out in turn, so a later one replaces an earlier
    folds: int = 3  # the most that `evaluate` splits specimens into
    published: str = ""  # its paper's result; a method with one is among the default reports

    @property
    def indicator(self) -> Indicator:
        """The indicator of its own fault."""
        return self.indicators[0]

    @property
    def setting_types(self) -> dict[str, type]:
        """The type of each setting."""
        return get_type_hints(self.settings)

    @property
    def learns_from_readings(self) -> bool:
        """Whether it learns its indicator from true values, so that any features can serve."""
        return bool(self.indicator.reading) and not self.healthy_only

    @property
    def machine(self) -> ModuleType:
        """The module that simulates its machine."""
        return import_module(f"workbench.simulate.{self.simulator}")

    @property
    def figures(self) -> str:
        """The module whose `evidence(entry, history, model, settings)` draws a verdict's cause.

        It may have such a function for a finding too, as `vibration_evidence` is.
        """
        return f"workbench.plots.{self.name.replace('-', '_')}"

    def example(self, seed: int = 0) -> Dataset:
        """Return a small simulated folder."""
        return self.machine.example(seed)

    def configure(self, chosen: Mapping[str, Any]) -> Any:
        """Return the settings, with `chosen` in place of the defaults."""
        known = self.setting_types
        for name in chosen:
            check_choice(f"{self.name} setting", name, known)
        return self.settings(**chosen)


def get_method(name: str) -> Method:
    """Return the record of the method with this name."""
    check_choice("method", name, NAMES)
    return import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
