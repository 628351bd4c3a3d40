"""The form in which a force enters the equations."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import casadi as ca


@dataclass(frozen=True)
class AppliedForce:
    """Forces, and the velocities that they do work on."""

    velocity: ca.SX
    force: ca.SX
    readings: Mapping[str, ca.SX] = field(default_factory=dict)
    """What a run records of it, by channel."""
