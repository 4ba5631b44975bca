"""Choosing the channels that hold a motor's phase currents."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from workbench.channels._roles import channels_for, is_plain, names_for, role_of, words_of
from workbench.channels._units import split_unit
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.recording import Recording

MAINS_HZ = (50, 60)
FEWEST_SAMPLES = 16
PHASE_MISMATCH = 3.0  # Phase currents differ by this ratio only at an unbalance of over 50 %.
# Two phases lie 120° apart, or 60° with a clamp reversed, to within 15°. A voltage and its current
# may too, so two unnamed channels are allowed no more than that, and must be of like size.
PHASE_CORRELATION = (math.cos(math.radians(75)), math.cos(math.radians(45)))
LIKE_SIZE = 2.0
# Two of three phases correlate this closely at an unbalance of 50 %.
MOST_CORRELATION = math.cos(math.radians(20))
MOST_UNSHARED = 0.25  # 0 for three clean phases, and 1 for unrelated signals
# Unequal clamps and noise leave up to this share of the mean power in three phases' sum.
MOST_RESIDUE = 0.1
# Each clamp may face either way.
REVERSALS = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])
COMPARED_SAMPLES = 4096  # This many samples give a correlation to within 0.02.
SCOPE_INPUT = re.compile(r"ch(an|annel)?[ _]?\w[ _]*(voltage|volts?)", re.IGNORECASE)
# A current that is no phase's waveform: the neutral's, a part in the rotor's frame, or a level.
_NO_PHASE = re.compile(r"neutral|earth|ground|leakage|^i ?[ndq]\b|rms|\b(avg|mean|eff|dc)\b")
_NUMBERED_MACHINE = re.compile(r"\b(?:motor|mot|m|drive|axis|pump|fan) \d+")


def phase_currents(recording: Recording) -> Recording:
    """Return one motor's currents. A clamp's channel may have no telling name, and be in volts."""
    if named := channels_for(recording, "current"):
        waves = [name for name in named.channels if not _NO_PHASE.search(" ".join(words_of(name)))]
        if waves and "current" not in recording.roles:
            named = named[waves]
        owners = {_owner(name) for name in named.channels}
        if len(owners) > 1 and () not in owners and "current" not in recording.roles:
            raise WorkbenchError(
                f"{recording.origin} may hold the currents of several motors; name one of "
                f"{', '.join(named.channels)} with --channel current=NAME."
            )
        return named
    others = [channels_for(recording, role) for role in {"speed", *recording.roles}]
    taken = {name for other in others if other for name in other.channels}
    names = [name for name in recording.channels if name not in taken]
    if names and _may_be_phases(unnamed := recording[names] if taken else recording):
        return unnamed
    raise no_clear_current(recording)


def possible_clamps(recording: Recording) -> list[str]:
    """Return the unnamed channels beside the named currents, which could be currents too."""
    if recording.roles or not names_for(recording, "current"):
        return []
    return [
        n
        for n, unit in zip(recording.channels, recording.units, strict=True)
        if _may_be_clamp(n, unit)
    ]


def no_clear_current(recording: Recording) -> WorkbenchError:
    """Return the error that asks the user to name the current."""
    return WorkbenchError(
        f"{recording.origin} has no channel that is clearly a current; name one of "
        f"{', '.join(recording.channels)} with --channel current=NAME."
    )


def _owner(name: str) -> tuple[str, ...]:
    """Return the words of a current's name that say whose it is, such as "pump"."""
    return tuple(word for word in words_of(split_unit(name)[0]) if not is_plain(word))


def _may_be_phases(unnamed: Recording) -> bool:
    """Whether the channels could be one clamp, or two or three on the phases of one motor."""
    if len(unnamed.channels) > 3 or not all(map(_may_be_clamp, unnamed.channels, unnamed.units)):
        return False
    if len(unnamed.channels) == 1:
        return True
    shared = _covariance(unnamed.samples)
    sizes = np.sqrt(shared.diagonal())
    if not 0 < sizes.max() <= (PHASE_MISMATCH if len(sizes) == 3 else LIKE_SIZE) * sizes.min():
        return False
    if len(sizes) == 2:
        return PHASE_CORRELATION[0] <= abs(shared[0, 1]) / sizes.prod() <= PHASE_CORRELATION[1]
    return are_three_phases(unnamed)


def are_three_phases(currents: Recording) -> bool:
    """Whether there are three channels with one frequency, at a phase's angle to each other."""
    machines = _NUMBERED_MACHINE.findall(" ".join(words_of(" ".join(currents.channels))))
    if len(currents.channels) != 3 or len(set(machines)) > 1:
        return False
    shared = _covariance(currents.samples)
    correlations = shared / (np.sqrt(np.outer(shared.diagonal(), shared.diagonal())) + 1e-300)
    # Of three waves with one frequency, any two give the third.
    apart = np.abs(correlations - np.eye(3)).max() <= MOST_CORRELATION
    return bool(apart and np.linalg.eigvalsh(correlations)[0] < MOST_UNSHARED)


def sum_to_zero(samples: np.ndarray) -> bool:
    """Whether there are three channels that cancel, as a motor's phases do however unbalanced."""
    if len(samples) != 3:
        return False
    shared = _covariance(samples)
    return (REVERSALS @ shared * REVERSALS).sum(axis=1).min() < MOST_RESIDUE * shared.trace() / 3


def _covariance(samples: np.ndarray) -> np.ndarray:
    """Return the channels' covariance, from samples at random: even steps could alias the mains."""
    count = samples.shape[1]
    some = samples[:, np.random.default_rng(0).choice(count, min(count, COMPARED_SAMPLES), False)]
    finite = some[:, np.isfinite(some).all(axis=0)]
    return np.cov(finite) if finite.shape[1] >= FEWEST_SAMPLES else np.zeros((len(samples),) * 2)


def _may_be_clamp(name: str, unit: str) -> bool:
    """Whether nothing but a unit of volts, or a scope's word for its input, suggests a role."""
    by_name = role_of(name, "no unit") and not SCOPE_INPUT.fullmatch(split_unit(name)[0])
    return role_of(name, unit) in (None, "voltage") and not by_name
