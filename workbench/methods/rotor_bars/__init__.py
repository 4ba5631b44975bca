"""Broken rotor bars from the stator current, after Aroui, Koubaa and Toumi."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.rotor_bars.features import FLAGS, NUMBERS, WORDS, measure, unit_of
from workbench.methods.rotor_bars.model import RotorModel, fit, judge, upgrade
from workbench.methods.rotor_bars.settings import Settings
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["METHOD", "Settings"]

METHOD = Method(
    name="rotor-bars",
    fault="broken rotor bars",
    concerns={
        "": Concern(
            "Broken rotor bars are likely",
            {
                HEALTHY: Advice("", 365),
                MILD: Advice("Avoid needless starts, which spread the damage to the rotor.", 30),
                SEVERE: Advice(
                    "Avoid starts where you can, and have the rotor inspected at the next chance.",
                    3,
                ),
            },
        ),
        "unbalance": Concern(
            "The phase currents are unbalanced",
            {
                MILD: Advice("Check the supply's voltages, the connections and the winding.", 14),
                SEVERE: Advice(
                    "Such an unbalance overheats the winding, so have the supply, the connections "
                    "and the winding checked now.",
                    3,
                ),
            },
            figure="unbalance",
        ),
    },
    unchecked="It does not cover bearings, insulation, alignment or the driven machine.",
    needs=(
        "Record the current of one or more phases for 10 s at 1 kHz or more, at a steady load "
        "of at least half the rated one."
    ),
    settings=Settings,
    measure=measure,
    columns=(*NUMBERS, *WORDS, *FLAGS),
    unit_of=unit_of,
    fit=fit,
    estimator=RotorModel,
    upgrade=upgrade,
    judge=judge,
    indicators=(
        Indicator(
            figure="stronger_db",
            name="stronger sideband",
            label="Sideband (dB)",
            text="{:.0f} dB",
            edges=("mild_db", "severe_db"),
            edge_figures=("alarm_db",),
        ),
        Indicator(
            figure="unbalance",
            name="unbalance",
            label="Unbalance (fraction)",
            text="{:.0%}",
            edges=("mild_unbalance", "severe_unbalance"),
        ),
    ),
    figures="workbench.plots.rotor_bars",
    simulator="induction",
    notebook="02_rotor_bars.ipynb",
    model_optional=True,
    recipes=("recommended", "paper", "baseline"),
    contenders={name: {"recipe": name} for name in ("paper", "recommended", "baseline")},
    folds=3,  # the paper trains on two thirds
    published="100 % of healthy, 78.3 % of one-bar and 90 % of two-bar recordings, on one motor.",
)
