"""Broken rotor bars from the stator current, after Aroui, Koubaa and Toumi."""

from workbench.methods import Indicator, Method
from workbench.methods.rotor_bars.features import measure, unit_of
from workbench.methods.rotor_bars.model import RotorModel, fit, judge, upgrade
from workbench.methods.rotor_bars.settings import Settings

__all__ = ["METHOD", "Settings"]

METHOD = Method(
    name="rotor-bars",
    fault="broken rotor bars",
    finding="Broken rotor bars are likely",
    advice={
        "healthy": "Nothing needs doing. Measure again in six to twelve months.",
        "mild": "Avoid needless starts, which spread the damage. Measure again within a month at "
        "a like load, and plan an inspection of the rotor if the level rises.",
        "severe": "Avoid starts where you can. Have the rotor inspected at the next chance, and "
        "until then measure it every few days.",
    },
    unchecked="Bearings, winding insulation, alignment and the driven machine were not checked.",
    needs=(
        "Record the current of one or more phases for 10 s at 1 kHz or more, at a steady load "
        "of at least half the rated one."
    ),
    settings=Settings,
    measure=measure,
    unit_of=unit_of,
    fit=fit,
    estimator=RotorModel,
    upgrade=upgrade,
    judge=judge,
    indicator=Indicator(
        figure="sideband_db",
        label="Lower sideband (dB)",
        text="{:.0f} dB",
        edges=("mild_db", "severe_db"),
    ),
    simulator="induction",
    notebook="02_rotor_bars.ipynb",
    needs_model=False,
    recipes=("recommended", "paper", "baseline"),
    contenders={name: {"recipe": name} for name in ("paper", "recommended", "baseline")},
    folds=3,  # the paper trains on two thirds
    published="100 % of healthy, 78.3 % of one-bar and 90 % of two-bar recordings, on one motor.",
)
