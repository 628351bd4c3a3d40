"""Naming a plant's coordinates and speeds, and choosing the independent ones among them as states."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.elements import Rolling
from linkwright.mechanics.elimination import REDUNDANT_BELOW, ConstraintSpace
from linkwright.mechanics.layout import PITCH, ROLL, ROOT_DOFS, YAW, X, Y, Z
from linkwright.mechanics.model import coordinate_scales
from linkwright.robots.description import independent_joints, leader_name
from linkwright.robots.kinematics import frames_at_zero
from linkwright.robots.plant import Plant
from linkwright.robots.wheels import spin_joint

_ROOT_COORDINATES = ("x", "y", "z", "roll", "pitch", "yaw")
_ROOT_SPEEDS = ("forward_speed", "lateral_speed", "vertical_speed", "roll_rate", "pitch_rate", "yaw_rate")

# A coordinate becomes a state if it has at least this share in some allowed motion that the states before it miss.
_FREE_SHARE = 0.02
_FREE_SHARE_OF_TILT = 0.25  # a bicycle pitches a little as it steers, and the steering is the better state


class StateChoice(NamedTuple):
    """The coordinates and speeds that are states, as indices into those of a `NamedCoordinates`."""

    positions: list[int]
    speeds: list[int]


class NamedCoordinates:
    """The names and scales of a plant's coordinates: the root's six if it is free, and then the independent joints."""

    def __init__(self, plant: Plant, root_radius: float) -> None:
        robot = plant.robot
        self.root_count = ROOT_DOFS if plant.free_base else 0
        self.dofs = slice(ROOT_DOFS - self.root_count, None)
        """Where they are in a `ChartPoint`'s arrays."""
        joints = list(robot.independent)
        rates = [f"{name}.rate" if f"{name}_rate" in joints else f"{name}_rate" for name in joints]
        prefix = "base." if {*joints, *rates} & {*_ROOT_COORDINATES, *_ROOT_SPEEDS} else ""
        self.position_names = [prefix + name for name in _ROOT_COORDINATES[: self.root_count]] + joints
        self.speed_names = [prefix + name for name in _ROOT_SPEEDS[: self.root_count]] + rates
        self.index = {name: self.root_count + index for index, name in enumerate(joints)}
        """The index of each independent joint."""
        self.is_length = [True, True, True, False, False, False][: self.root_count]
        self.is_length += [joint.kind == "prismatic" for joint in independent_joints(robot)]

        scales = coordinate_scales(plant)
        self.size = float(scales[X])
        self.scales = scales[self.dofs]
        """A large change in each: the robot's size, a radian, or the spin that rolls a wheel by the robot's size."""
        radii = {self.index[name]: radius for name, radius in _wheel_radii(plant).items()}
        if root_radius:
            radii[PITCH] = root_radius
        for index, radius in radii.items():
            self.scales[index] = self.size / radius
        self.spins = sorted(radii)
        """The coordinates that spin a rolling wheel."""
        self.prescribed = [self.index[name] for name in plant.prescribed]

        driven_first = [self.index[name] for name in dict.fromkeys([*plant.joints, *joints])]
        shape = [index for index in driven_first if index not in radii]
        tilts = [index for index in (ROLL, PITCH) if plant.free_base and index not in radii]
        travel, height = ([X, YAW, Y], [Z]) if plant.free_base else ([], [])
        self._position_order = list(dict.fromkeys(self.prescribed + travel + tilts + shape + height + self.spins))
        self._speed_order = list(dict.fromkeys(self.prescribed + tilts + shape + travel + height + self.spins))
        self._shares = np.full(len(self.scales), _FREE_SHARE)
        self._shares[tilts] = _FREE_SHARE_OF_TILT
        self._shares[self.prescribed] = REDUNDANT_BELOW

    def choose(self, poses: ConstraintSpace, velocities: ConstraintSpace) -> StateChoice:
        """Choose states that span the poses and the velocities that the constraints allow."""
        positions = _independent(poses.unit_basis, self._position_order, self._shares)
        candidates = [index for index in self._speed_order if index in positions]
        shares = np.minimum(self._shares, _FREE_SHARE)
        return StateChoice(positions, _independent(velocities.unit_basis, candidates, shares))

    def names(self, choice: StateChoice) -> tuple[str, ...]:
        """Return the names of the chosen states."""
        return (*(self.position_names[i] for i in choice.positions), *(self.speed_names[i] for i in choice.speeds))

    def rows(self, choice: StateChoice) -> list[int]:
        """Return where the chosen states are in a vector of all coordinates and then all speeds."""
        return choice.positions + [len(self.scales) + index for index in choice.speeds]

    def point_rows(self, choice: StateChoice) -> list[int]:
        """The same, if that vector has the root's entries even for a fixed base, as `ChartPoint.offset_from` does."""
        skipped = ROOT_DOFS - self.root_count
        count = skipped + len(self.scales)
        return [skipped + index for index in choice.positions] + [count + skipped + index for index in choice.speeds]


def _independent(basis: Array, order: list[int], shares: Array) -> list[int]:
    """Return as many independent rows of an orthonormal basis as it has columns, taking the earliest of `order`."""
    if basis.shape[0] == basis.shape[1]:
        return list(range(len(basis)))
    remaining = basis[order]
    least_shares = shares[order]
    chosen = []
    for _ in range(basis.shape[1]):
        lengths = np.sqrt((remaining**2).sum(axis=1))
        is_free = lengths > least_shares
        best = is_free.argmax() if is_free.any() else lengths.argmax()
        direction = remaining[best] / lengths[best]
        remaining = remaining - np.outer(remaining @ direction, direction)
        chosen.append(order[best])
    return sorted(chosen)


def _wheel_radii(plant: Plant) -> dict[str, float]:
    """Return the radius of the wheel that each independent joint spins, if its axis is through the wheel's centre."""
    robot = plant.robot
    wheels = robot.tagged(Rolling) if plant.ground else ()
    if not wheels:
        return {}
    frames = frames_at_zero(robot)
    radii = {}
    for wheel in wheels:
        if joint := spin_joint(robot, wheel.link):
            hub = frames[joint.child]
            eccentricity = cross(hub.rotation @ joint.axis, frames[wheel.link].point(wheel.xyz) - hub.xyz)
            if np.linalg.norm(eccentricity) < 0.1 * wheel.radius:
                radii[leader_name(joint)] = wheel.radius
    return radii
