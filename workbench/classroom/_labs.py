"""Each paper's lab: what differs from student to student, what is asked, and the self-check."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from workbench.methods.rotor_bars.settings import MILD_DB, SEVERE_DB
from workbench.recording import Recording
from workbench.simulate import induction, pmsm, turning
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, MILD, SEVERE

TOLERANCE = 0.02  # An answer may be off by this share, which allows for rounding to three figures.
VERDICTS = (*GRADES, CANNOT_TELL)

MYSTERIES = tuple(f"machine_{number}" for number in range(1, 5))


@dataclass(frozen=True)
class Question:
    """A choice among words, or a number that `formula` works out from the student's own givens."""

    hint: str
    formula: Callable[[Mapping[str, float]], float] | None = None
    choices: tuple[str, ...] = VERDICTS
    tolerance: float = TOLERANCE

    def read(self, answer: Any) -> str | float | None:
        """Return the answer as one of the choices or as a number, or None if it is neither."""
        text = " ".join(str(answer).lower().replace("_", " ").split()).rstrip(".")
        if not self.formula:
            return text if text in self.choices else None
        try:
            number = float(text.removesuffix("%").replace(",", "."))
        except ValueError:
            return None
        return number / (100 if text.endswith("%") else 1) if math.isfinite(number) else None

    def matches(self, answer: Any, key: Any) -> bool:
        given, right = self.read(answer), self.read(key)
        if isinstance(given, float) and isinstance(right, float):
            return abs(given - right) <= self.tolerance * abs(right)
        return given is not None and given == right

    @property
    def form(self) -> str:
        """What an answer looks like."""
        return "a number" if self.formula else f"one of {', '.join(map(repr, self.choices))}"


@dataclass(frozen=True)
class Lab:
    """One paper's lab. Each of its recordings is a question too, named as its file is."""

    givens: dict[str, tuple[float, ...]]  # each student draws one value of each
    # It makes the unknown recording from a grade and a seed.
    mystery: Callable[[str, int], Recording]
    mystery_hint: str
    questions: dict[str, Question]
    trap: str  # the question from practice
    # For each of its answers, of which a student draws one, what leads to it: a recording made
    # from a seed, or words that are given as the trap's `case`.
    trap_cases: Mapping[str, Callable[[int], Recording] | str]
    # Settings with the grades' edges moved, under each of which a mystery must keep its grade.
    margins: tuple[dict[str, float], ...] = ({},)

    @property
    def asked(self) -> dict[str, Question]:
        return self.questions | dict.fromkeys(MYSTERIES, Question(self.mystery_hint))


def notebook_of(method: str) -> Path:
    return Path(__file__).with_name(f"{method.replace('-', '_')}.ipynb")


def _slip(given: Mapping[str, float]) -> float:
    return 1 - given["speed_rpm"] / (120 * given["supply_hz"] / given["poles"])


def _warm_motor(grade: str, seed: int) -> Recording:
    """A motor in this grade whose magnets are 35 K warmer than when it was mapped."""
    random = np.random.default_rng(seed)
    speed, load = pmsm.operating_point(pmsm.SERVO, *random.uniform(0.5, 0.9, (2, 1)).repeat(10, 1))
    state: dict[str, Any] = {"flux_loss": pmsm.FLUX_LOSS[grade], "magnet_rise": 35}
    table = pmsm.rows(pmsm.SERVO, speed, load, **state, winding_rise=35, seed=random)
    return pmsm.as_recording(table, rate=1.0)


def _sweep(grade: str, seconds: float, seed: int) -> Recording:
    return induction.demo(grade, seconds=seconds, seed=seed)["current_a"]


LABS = {
    "demagnetization": Lab(
        givens={"flux_loss": tuple(np.arange(8, 31) / 100), "kelvin": tuple(range(20, 61))},
        mystery=lambda grade, seed: pmsm.demo(grade, seconds=3, seed=seed),
        mystery_hint="Read the flux loss and its interval, and set them against the grades.",
        questions={
            "current_ratio": Question(
                "Torque is flux times current, and the load has not changed.",
                lambda given: 1 / (1 - given["flux_loss"]),
                tolerance=0.005,
            ),
            "back_emf_ratio": Question(
                "At one speed, the magnets' voltage is in proportion to their flux.",
                lambda given: 1 - given["flux_loss"],
                tolerance=0.005,
            ),
            "warm_loss": Question(
                "Multiply the loss per kelvin by the rise, and give a fraction.",
                lambda given: pmsm.MAGNET_PER_KELVIN * given["kelvin"],
            ),
            "warm_machine": Question("Set the loss against what its warmth alone explains."),
        },
        trap="warm_machine",
        trap_cases={grade: partial(_warm_motor, grade) for grade in GRADES},
    ),
    "rotor-bars": Lab(
        givens={"supply_hz": (50,), "poles": (4,), "speed_rpm": tuple(range(1425, 1476))}
        | {"longer": tuple(range(3, 13))},
        mystery=lambda grade, seed: induction.demo(grade, seed=seed)["current_a"],
        mystery_hint="Find the pair 2sf either side of the supply, and read its level in dB.",
        questions={
            "slip": Question("The field turns at 120 f / poles rpm. Give a fraction.", _slip),
            "lower_sideband_hz": Question(
                "The line lies twice the slip frequency below the supply.",
                lambda given: given["supply_hz"] * (1 - 2 * _slip(given)),
                tolerance=0.001,
            ),
            "seconds_needed": Question(
                "A record of T seconds has bins 1 / T apart, and eight must fit in 2sf.",
                lambda given: 8 / (2 * _slip(given) * given["supply_hz"]),
            ),
            "floor_drop_db": Question(
                "The same noise power is shared among more bins, and dB of power use 10 log.",
                lambda given: 10 * math.log10(given["longer"]),
            ),
            "short_record": Question(
                "No line in view means no line only if the record is long enough to show one."
            ),
        },
        trap="short_record",
        trap_cases={
            CANNOT_TELL: partial(_sweep, SEVERE, 0.4),
            HEALTHY: partial(_sweep, HEALTHY, 6),
            MILD: partial(_sweep, MILD, 6),
        },
        margins=tuple(
            {"mild_db": MILD_DB + off, "severe_db": SEVERE_DB + off} for off in (-1.5, 1.5)
        ),
    ),
    "tool-wear": Lab(
        givens={"high_hz": tuple(range(2000, 3001, 100)), "low_hz": tuple(range(200, 501, 50))}
        | {"low_amplitude": tuple(np.arange(12, 31) / 10)},
        mystery=lambda grade, seed: turning.demo(grade, seed=seed),
        mystery_hint="Set the estimated wear and its interval against 0.2 and 0.3 mm.",
        questions={
            "energy_ratio": Question(
                "The first mode is the faster tone, and energy goes as amplitude squared.",
                lambda given: 1 / (1 + given["low_amplitude"] ** 2),
            ),
            "gravity_hz": Question(
                "Weigh each frequency by its amplitude, not by its energy.",
                lambda given: (
                    (given["high_hz"] + given["low_amplitude"] * given["low_hz"])
                    / (1 + given["low_amplitude"])
                ),
            ),
            "honest_split": Question(
                "Hold out whole whatever the system will not have met when it is used.",
                choices=("by cut", "by tool", "by lathe"),
            ),
        },
        trap="honest_split",
        trap_cases={
            "by cut": "further cuts of the very inserts that it was trained on",
            "by tool": "new inserts, on the lathes that it was trained on",
            "by lathe": "new inserts, on lathes that it has never met",
        },
        margins=tuple({"mild_mm": 0.2 + off, "severe_mm": 0.3 + off} for off in (-0.015, 0.015)),
    ),
}


def response(question: Question, value: Any, given: Mapping[str, float]) -> str:
    """Say whether a calculation holds. A choice is only noted, or trying each would find it."""
    if value is None:
        return f"not answered yet. Replace None with {question.form}."
    if question.read(value) is None:
        return f"{value!r} is not {question.form}."
    if not question.formula:
        return "noted."
    right = question.matches(value, question.formula(given))
    return "that agrees." if right else f"not yet. {question.hint}"
