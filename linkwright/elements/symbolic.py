"""The robot as the symbolic law of an element sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import casadi as ca
import numpy as np

from linkwright.core.errors import InputError, unknown
from linkwright.elements.terms import AppliedForce, Kinematics

Expression = Any
"""A CasADi `SX`, a number, or a list, tuple or array of them."""

_Value = TypeVar("_Value")


def as_column(name: str, value: Expression, count: int | None = None) -> ca.SX:
    """A user's argument `name` as a column, which must have `count` entries if that is given."""
    try:
        if isinstance(value, np.ndarray):
            value = value.ravel().tolist()
        column = ca.vec(ca.SX(ca.vertcat(*value) if isinstance(value, list | tuple) else value))
    except (NotImplementedError, RuntimeError, TypeError):
        raise InputError(f"{name}: got {value!r:.80}; give CasADi expressions or numbers") from None
    if count is not None and column.numel() != count:
        raise InputError(f"{name}: has {column.numel()} entries; give {count}")
    return column


@dataclass(frozen=True)
class SymbolicFrame:
    """The pose and velocity of a link's frame as CasADi expressions, all in world axes."""

    xyz: ca.SX
    """The position of the origin, in metres: 3 × 1."""
    rotation: ca.SX
    """The matrix that takes the link's axes to the world's: 3 × 3."""
    velocity: ca.SX
    """Of the origin, in m/s: 3 × 1."""
    angular_velocity: ca.SX
    """In rad/s: 3 × 1."""

    def point(self, local: Expression) -> ca.SX:
        """The world position, in metres, of the point whose coordinates in the link's frame are `local`."""
        return self.xyz + self.rotation @ as_column("point", local, 3)

    def velocity_at(self, point: Expression) -> ca.SX:
        """The velocity, in m/s and world axes, of the link's material at the world position `point`."""
        return self.velocity + ca.cross(self.angular_velocity, as_column("velocity_at", point, 3) - self.xyz)


class SymbolicRobot:
    """The robot at any instant, as CasADi expressions. An element's `symbolic` method is given one."""

    time: ca.SX
    """Seconds since the start of the run."""

    def __init__(self, time: ca.SX, kinematics: Kinematics) -> None:
        self.time = time
        self._kinematics = kinematics
        self._velocities = [ca.SX(0, 1)]
        self._forces = [ca.SX(0, 1)]
        self._recorded: dict[str, ca.SX] = {}

    def link(self, name: str) -> SymbolicFrame:
        """The pose and velocity of the frame of the link called `name`, in world axes."""
        body = _named("link", name, self._kinematics.bodies)
        velocity, spin = body.rotation @ body.velocity, body.rotation @ body.angular_velocity
        return SymbolicFrame(ca.SX(body.xyz), ca.SX(body.rotation), velocity, spin)

    def joint(self, name: str) -> tuple[ca.SX, ca.SX]:
        """The position and speed of the moving joint called `name`: in rad and rad/s, or m and m/s if it slides."""
        return ca.SX(_named("moving joint", name, self._kinematics.positions)), ca.SX(self._kinematics.speeds[name])

    def apply_force(self, link: str, force: Expression, xyz: Expression) -> None:
        """Push on a link.

        Args:
            link: The name of the link.
            force: In newtons and world axes.
            xyz: The point where it acts, in metres and in the link's frame.
        """
        body = _named("link", link, self._kinematics.bodies)
        self._velocities.append(body.velocity_at(as_column("apply_force: xyz", xyz, 3)))
        self._forces.append(body.rotation.T @ as_column("apply_force: force", force, 3))

    def apply_torque(self, link: str, torque: Expression) -> None:
        """Apply a pure `torque`, in N·m and world axes, to the link called `link`."""
        body = _named("link", link, self._kinematics.bodies)
        self._velocities.append(body.angular_velocity)
        self._forces.append(body.rotation.T @ as_column("apply_torque: torque", torque, 3))

    def apply_effort(self, joint: str, effort: Expression) -> None:
        """Apply `effort` between the two links of the moving joint called `joint`: in N·m, or N if it slides."""
        self._velocities.append(self.joint(joint)[1])
        self._forces.append(as_column("apply_effort: effort", effort, 1))

    def record(self, channel: str, value: Expression) -> None:
        """Put `value`, a number or a vector, into the run under `channel`, which the class lists in `channels`."""
        self._recorded[channel] = as_column("record: value", value)


def applied_to(robot: SymbolicRobot) -> AppliedForce:
    """All that a law has applied to `robot` and recorded."""
    return AppliedForce(ca.vertcat(*robot._velocities), ca.vertcat(*robot._forces), robot._recorded)


def _named(kind: str, name: str, known: Mapping[str, _Value]) -> _Value:
    if name not in known:
        raise InputError(unknown(kind, name, known))
    return known[name]
