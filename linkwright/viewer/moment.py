"""One instant of a run, as the viewer draws it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_quaternion
from linkwright.robots.kinematics import RobotState
from linkwright.trajectory import Trajectory
from linkwright.trajectory.contacts import support_contacts
from linkwright.trajectory.record import OBJECT_CHANNELS
from linkwright.world.contacts import Contacts


@dataclass(frozen=True, eq=False)
class Moment:
    """The robot and its surroundings at one time."""

    state: RobotState
    channels: Mapping[str, Array] = field(default_factory=dict)
    """One sample of each recorded channel."""
    contacts: Contacts | None = None
    objects: Mapping[str, Frame] = field(default_factory=dict)
    """The free objects, by name."""


def state_at(run: Trajectory, time: float) -> RobotState:
    """Return the robot at any time of a run, in a straight line between the samples on either side."""
    row = float(np.interp(time, run.time, np.arange(len(run.time))))
    before, after, share = math.floor(row), math.ceil(row), row % 1

    def between(array: Array, sign: float = 1.0) -> Array:
        return (1 - share) * array[before] + share * sign * array[after]

    quaternion = between(run.quaternion, math.copysign(1.0, run.quaternion[before] @ run.quaternion[after]))
    root = Frame(between(run.xyz), from_quaternion(quaternion), between(run.velocity), between(run.angular_velocity))
    return RobotState(root, between(run.positions), between(run.speeds))


def free_objects_at(run: Trajectory, row: int) -> dict[str, Frame]:
    """Return the free objects at one sample, by name. A run that is no simulation has none."""
    if OBJECT_CHANNELS[0] not in run.channels:
        return {}
    names = [item.name for item in run.scenario.environment.free_objects]
    xyz, quaternions, *velocities = (run.channels[key][row] for key in OBJECT_CHANNELS)
    return dict(zip(names, map(Frame, xyz, from_quaternion(quaternions), *velocities), strict=True))


def drawn_contacts(run: Trajectory) -> Contacts:
    """Return a run's contacts or, if its file is too old to hold them all, those of its wheels and feet."""
    try:
        return run.contacts
    except InputError:
        return support_contacts(run.scenario, run.robot, run.time, run.posture, run.channels)


def contacts_at(contacts: Contacts, time: float) -> Contacts:
    """Return those of a run's contacts that belong to the sample at this time."""
    return contacts[np.searchsorted(contacts.time, time) : np.searchsorted(contacts.time, time, "right")]
