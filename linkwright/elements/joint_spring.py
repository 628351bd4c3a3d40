"""The `spring` tag on a joint."""

from collections.abc import Mapping, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats, ForceLaw, Forces, SiteReader
from linkwright.elements.terms import AppliedForce, Kinematics


class JointSpring(BuiltinElement):
    """An effort of stiffness · (rest − position) on a joint."""

    tag = "spring"
    coefficients = ("stiffness",)

    joint: str
    stiffness: NonNegative
    """In N·m/rad, or N/m for a prismatic joint."""
    rest: float = 0.0
    """The position at which it is relaxed, in rad or m."""

    @classmethod
    def force_law(cls, elements: Sequence["JointSpring"]) -> ForceLaw:
        return _JointSprings([spring for spring in elements if spring.stiffness])

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        stretch = self.rest - kinematics.positions[self.joint]
        return AppliedForce(kinematics.speeds[self.joint], self.stiffness * stretch)

    def potential_energy(self, frames: Mapping[str, Frame], positions: Mapping[str, Array], gravity: Floats) -> Array:
        return self.stiffness * (positions[self.joint] - self.rest) ** 2 / 2


class _JointSprings(ForceLaw):
    def __init__(self, springs: Sequence[JointSpring]) -> None:
        self._springs = [(spring.joint, spring.stiffness, spring.stiffness * spring.rest) for spring in springs]

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        for joint, stiffness, preload in self._springs:
            position, _ = robot.joint_state(joint)
            forces.joint_efforts.append((joint, preload - stiffness * position))

    def stiffness(self, gearing: Mapping[str, Array]) -> Array | float:
        return sum(stiffness * np.outer(gearing[joint], gearing[joint]) for joint, stiffness, _ in self._springs)
