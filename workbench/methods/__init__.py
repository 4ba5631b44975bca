"""The registry of methods: one record for each fault that can be diagnosed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_type_hints

from workbench.errors import WorkbenchError, check_choice

if TYPE_CHECKING:  # the command line reads NAMES before it has loaded any library
    import pandas as pd

    from workbench.io.dataset import Dataset
    from workbench.recording import Recording

__all__ = [
    "ALL_NAMES",
    "NAMES",
    "Advice",
    "Concern",
    "Indicator",
    "Method",
    "get_method",
    "is_known",
]

# Each of these methods is for one kind of machine.
NAMES = ("demagnetization", "rotor-bars", "tool-wear", "bearings")
ALL_NAMES = (*NAMES, "change", "life")


class Indicator(NamedTuple):
    """A figure that rises as a machine gets worse, which trends follow.

    One with neither `edges` nor `edge_figures` has no scale of its own, and is followed as a
    multiple of its first readings.
    """

    figure: str
    name: str  # what a sentence calls it, after "the"
    label: str  # what an axis calls it
    text: str  # the format of one value, as the reasons write it
    edges: tuple[str, ...] = ()  # the settings at which mild begins, and severe if it decides that
    edge_figures: tuple[str, ...] = ()  # figures that outrank those, where a verdict has them
    limits: tuple[str, ...] = ("the alarm level", "the severe level")  # the edges in words
    reading: str = ""  # the manifest's column that holds its true value, if one can
    interval: tuple[str, ...] = ()  # the figures at the low and high ends of its interval
    step: float = 1.0  # With no severe edge, this rise counts as much as that from mild to severe.
    comparable: tuple[str, ...] = ()  # figures within a tenth of which two recordings compare
    rises: bool = True  # One that falls is no trend to follow, and its edges grade no reading.
    stopped_below: float = 0.0  # the share of its last value under which the machine must stand


class Advice(NamedTuple):
    """What to do about a machine, and within how many days to measure it again."""

    action: str
    days: float = math.inf


class Concern(NamedTuple):
    """Something that can be wrong with a machine: a method's own fault, or one of its findings."""

    headline: str  # a sentence that says that it is there, with no full stop
    advice: Mapping[str, Advice]  # the advice for each grade
    # A later recording must have this figure to clear it. By default, any grade does.
    figure: str = ""


@dataclass(frozen=True)
class NoSettings:
    """The settings of a method that has none."""


@dataclass(frozen=True, kw_only=True)
class Method:
    """One fault's way from recordings to verdicts. Only `name`, `measure` and `judge` are needed.

    `measure(recording, facts, settings)` gives a recording's rows of the feature table, one for
    each verdict. It sees one recording only, so its results can be cached and run in parallel.

    `fit(table, recipe, seed, settings)` learns from a feature table, in which each row also has
    its `file`, its manifest's columns and a `label` that has been read by `verdicts.read_label`.
    What it returns can be saved if it is of the class `estimator`: a dataclass of JSON values,
    arrays and more such dataclasses. It may have `feature_names_in_`, `ignored_` for the columns
    that it does not use, `screened_` for the files that it left out and why, and `summary_`.

    `judge(table, estimator, settings)` gives `verdict`, `reason` and a column for each figure,
    with the table's index. It may add `findings`, a tuple of `verdicts.Finding` for each row, and
    the figure `idle`, which is 1 where the machine does not seem to run. Rows with the figure `age`
    are a history, of which each `group`'s last stands. `estimator` is None only
    where the method has no `fit`, or `model_optional` is true.

    `upgrade(state, version)` turns an estimator's fields in an older model format into today's.
    """

    name: str
    measure: Callable[[Recording, Mapping[str, Any], Any], pd.DataFrame]
    judge: Callable[[pd.DataFrame, Any, Any], pd.DataFrame]
    settings: type = NoSettings  # a frozen dataclass of bool, int, float and str, all with defaults
    feature_settings: tuple[str, ...] = ()  # those that `measure` reads
    columns: tuple[str, ...] = ()  # `measure` always gives these, and a saved table must have them.
    unit_of: Callable[[str], str] = lambda feature: ""
    # If there are any, a table of any numbers serves as features, as does a file with one of these.
    table_headings: tuple[str, ...] = ()

    fit: Callable[[pd.DataFrame, str, int, Any], Any] | None = None
    estimator: type = dict
    upgrade: Callable[[dict[str, Any], int], dict[str, Any]] = lambda state, version: state
    model_optional: bool = False
    # What it is fitted on: the labels of many specimens, true readings of its indicator (and then
    # any table of features will serve), or the healthy rows of the one machine that it will judge.
    learns_from: Literal["labels", "readings", "healthy"] = "labels"
    recipes: tuple[str, ...] = ("recommended",)
    # What `evaluate` scores, by name, each with its keywords for `fit`.
    contenders: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"recommended": {}})
    # For `evaluate`, where no column holds the truth: from a table and the settings, the table with
    # its indicator's true `reading` and each row's `label`, and a table that ranks its columns.
    truth: Callable[[pd.DataFrame, Any], tuple[pd.DataFrame, pd.DataFrame]] | None = None
    folds: int = 3  # the most that `evaluate` splits specimens into

    # For reports and fleets.
    fault: str = "the fault"  # the fault in plain words, to follow "No sign of"
    # The method's own fault is under "".
    concerns: Mapping[str, Concern] = field(default_factory=dict)
    indicators: tuple[Indicator, ...] = ()  # The indicator of its own fault comes first.
    unchecked: str = ""  # a sentence on the faults that its verdict says nothing of
    needs: str = ""  # a sentence on what to record, how long and how fast
    consumable: bool = False  # its specimens wear out in turn, so a later one replaces an earlier
    # The module whose `evidence(entry, history, model, settings)` draws a verdict's cause. It may
    # have such a function for a finding too, as `vibration_evidence` is.
    figures: str = ""

    simulator: str = ""  # a module of `workbench.simulate`, with `example(seed)` and `demo(grade)`
    # The settings that `demo`'s machine needs.
    demo_settings: Mapping[str, Any] = field(default_factory=dict)
    notebook: str = ""  # its notebook's name in `notebooks`
    published: str = ""  # its paper's result; a method with one is among the default reports

    @property
    def needs_model(self) -> bool:
        """Whether it can judge only with a model."""
        return bool(self.fit) and not self.model_optional

    @property
    def indicator(self) -> Indicator:
        """The indicator of its own fault, which is blank if it has none."""
        return (*self.indicators, Indicator("", "", "", ""))[0]

    @property
    def setting_types(self) -> dict[str, type]:
        """The type of each setting."""
        return get_type_hints(self.settings)

    @property
    def machine(self) -> ModuleType:
        """The module that simulates its machine."""
        if not self.simulator:
            raise WorkbenchError(
                f"{self.name} has no simulated machine; see its page in the manual."
            )
        return import_module(f"workbench.simulate.{self.simulator}")

    def concern(self, finding: str) -> Concern:
        """Return what to say of a finding, or for "" of its own fault. The default is general."""
        general = {"healthy": Advice(""), "mild": Advice("Plan an inspection.")}
        general["severe"] = Advice("Have the machine inspected now.")
        return self.concerns.get(
            finding, Concern(f"There are signs of {finding or self.fault}", general)
        )

    def example(self, seed: int = 0) -> Dataset:
        """Return a small simulated folder."""
        return self.machine.example(seed)

    def configure(self, chosen: Mapping[str, Any]) -> Any:
        """Return the settings, with `chosen` in place of the defaults."""
        known = self.setting_types
        for name in chosen:
            check_choice(f"{self.name} setting", name, known)
        return self.settings(**chosen)


_USERS: dict[str, Method] = {}


def get_method(method: str | Method) -> Method:
    """Return the method of this name.

    A user's own `Method` is returned as it is. From then on its name finds it, and so its saved
    models open.
    """
    if isinstance(method, Method):
        if method.name not in ALL_NAMES:
            _USERS[method.name] = method
        return method
    check_choice("method", method, (*ALL_NAMES, *_USERS))
    return _USERS.get(method) or import_module(f"{__name__}.{method.replace('-', '_')}").METHOD


def is_known(name: str) -> bool:
    """Whether a method has this name."""
    return name in ALL_NAMES or name in _USERS
