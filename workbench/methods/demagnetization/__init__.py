"""Demagnetization of a permanent-magnet motor, from the signals of its drive."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.demagnetization.features import UNITS, measure
from workbench.methods.demagnetization.model import MagnetModel, fit, judge, upgrade
from workbench.methods.demagnetization.settings import Settings
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["METHOD", "Settings"]

METHOD = Method(
    name="demagnetization",
    fault="demagnetization",
    concerns={
        "": Concern(
            "The magnets have probably lost flux",
            {
                HEALTHY: Advice("", 180),
                MILD: Advice("Check the cooling and any overcurrent, and let the motor cool.", 7),
                SEVERE: Advice(
                    "Lower the load, since the extra current heats the magnets further. Test the "
                    "back-EMF of the cold motor, and plan its replacement.",
                    3,
                ),
            },
        ),
        "changed": Concern(
            "The motor no longer matches its healthy model",
            {MILD: Advice("Check the winding, the connections, the sensors and the drive.", 7)},
        ),
    },
    unchecked="It does not cover bearings, insulation, alignment or the drive itself.",
    needs=(
        "Log the drive's speed with the d and q parts of its current and voltage, or else its "
        "current, voltage, speed, power and torque, holding each speed and load for a few seconds. "
        "Cover the working range once while the motor is healthy."
    ),
    settings=Settings,
    feature_settings=("window",),
    measure=measure,
    unit_of=lambda feature: UNITS.get(feature, ""),
    fit=fit,
    estimator=MagnetModel,
    upgrade=upgrade,
    judge=judge,
    indicators=(
        Indicator(
            figure="flux_loss",
            name="loss of flux",
            label="Flux loss (fraction)",
            text="{:z.0%}",
            edges=("mild", "severe"),
            edge_figures=("mild_from",),
            reading="flux_loss",
            interval=("flux_loss_low", "flux_loss_high"),
        ),
    ),
    figures="workbench.plots.demagnetization",
    simulator="pmsm",
    notebook="01_demagnetization.ipynb",
    recipes=("recommended", "paper", "baseline"),
    contenders={
        "paper": {"recipe": "paper", "literal": True},
        "paper, working": {"recipe": "paper", "literal": False},
        "recommended": {},
        "baseline": {"recipe": "baseline"},
    },
    learns_from="healthy",
    published="96 % detection, 97 % clustering and 96 % overall, on one measured 750 W motor.",
)
