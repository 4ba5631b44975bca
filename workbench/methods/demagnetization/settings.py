"""What a user may choose about a demagnetization verdict."""

import math
from dataclasses import dataclass

from workbench.errors import WorkbenchError, check_choice

__all__ = ["Settings"]


@dataclass(frozen=True)
class Settings:
    """Flux losses are fractions of the healthy flux."""

    mild: float = 0.05
    # The edge of mild where the model and the row have the magnets' temperature.
    mild_with_temperature: float = 0.015
    severe: float = 0.175
    warming: float = 40.0  # kelvin of unrecorded warming that is never called a fault
    torque: str = "unknown"  # It may also be "measured" at the shaft, or "estimated" by the drive.
    window: float = 1.0  # seconds
    persistence: int = 5  # severe windows in a row that raise the warning
    literal: bool = False  # paper recipe: fit it exactly as published
    threshold: float = 0.0  # paper recipe: distance to the plane; 0 takes it from the healthy rows
    clusters: int = 0  # paper recipe: 0 takes the elbow

    def __post_init__(self) -> None:
        check_choice("kind of torque", self.torque, ("unknown", "measured", "estimated"))
        for name in ("mild", "mild_with_temperature"):
            if not 0 < getattr(self, name) < self.severe < 1:
                raise WorkbenchError(
                    f"{name} is {getattr(self, name)} and severe is {self.severe}; give fractions "
                    f"between 0 and 1, so 0.05 for 5 %, with {name} the smaller."
                )
        for name in ("warming", "threshold", "clusters"):
            if not 0 <= getattr(self, name) < math.inf:
                raise WorkbenchError(f"{name} is {getattr(self, name)}; give zero or more.")
        for name in ("window", "persistence"):
            if not 0 < getattr(self, name) < math.inf:
                raise WorkbenchError(f"{name} is {getattr(self, name)}; give a positive number.")
