"""How far a robot moves in each of many cycles of its gait."""

from dataclasses import replace
from math import ceil

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.groups import SE2, SE3, Group
from linkwright.core.rotations import from_rpy, to_rotation_vector
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, load
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import ARRAYS

_SAMPLES_IN_A_CYCLE = 200
_FLAT = 1e-7  # in rad or robot sizes
_UPRIGHT = np.cos(np.radians(10))  # an axis that is this near to the ground's normal points along no definite heading


def over_cycles(scenario: Scenario, period: float, cycles: int, longest_step: float | None = None) -> Scenario:
    """Return the scenario for so many cycles, with few samples, of which one is at the end of each cycle."""
    steps = ceil(period / (longest_step or scenario.settings.engine.time_step) / _SAMPLES_IN_A_CYCLE - 1e-6)
    keys = {"engine.time_step": period / (steps * _SAMPLES_IN_A_CYCLE), "engine.record_every": steps}
    return load(scenario, keys | {"duration": cycles * period})


def group_of(run: Trajectory) -> Group:
    """Return SE(2) for a robot that stands on the ground or stays in its plane, and otherwise SE(3)."""
    scenario = run.scenario
    if scenario.supports or not scenario.free_base:
        return SE2
    up = scenario.plant.ground_axes[:, 2]
    rises = np.ptp(run.xyz @ up) / typical_length(scenario.robot)
    return SE2 if max(rises, np.ptp(up @ run.posture.root.rotation, axis=0).max()) < _FLAT else SE3


def level_frame(scenario: Scenario, rotation: Array) -> Array:
    """Return the axes on the ground that have the heading of a rotation: ahead, to the left and up.

    Ahead is the rotation's x axis as seen from above. If that stands upright, it is the z axis, turned as a pitch of
    ±90° turns it.
    """
    ground = scenario.plant.ground_axes
    x_axis, _, z_axis = (ground.T @ rotation).T
    ahead = -np.sign(x_axis[2]) * z_axis if abs(x_axis[2]) > _UPRIGHT else x_axis
    return ground @ from_rpy((0.0, 0.0, np.arctan2(ahead[1], ahead[0])))


def poses_along(run: Trajectory, group: Group) -> Array:
    """Return the root's pose at each sample, in its frame at the first. In SE(2) that is level, and θ unwrapped."""
    rotations = run.posture.root.rotation
    if group is SE3:
        return np.column_stack([(run.xyz - run.xyz[0]) @ rotations[0], to_rotation_vector(rotations[0].T @ rotations)])
    frame = level_frame(run.scenario, rotations[0])
    turned = frame.T @ rotations @ rotations[0].T @ frame
    heading = np.arctan2(turned[:, 1, 0] - turned[:, 0, 1], turned[:, 0, 0] + turned[:, 1, 1])
    return np.column_stack([(run.xyz - run.xyz[0]) @ frame[:, :2], np.unwrap(heading)])


def cycle_ends(run: Trajectory, period: float, group: Group) -> Array:
    """Return the rows of `poses_along` at the start of the run and at the end of each whole cycle."""
    times = period * np.arange(int(run.time[-1] / period + 1e-6) + 1)
    return np.column_stack([np.interp(times, run.time, entry) for entry in poses_along(run, group).T])


def strides(run: Trajectory, period: float, group: Group) -> Array:
    """Return a row for each whole cycle of a run: the root's pose at its end, in the root's frame at its start."""
    ends = cycle_ends(run, period, group)
    return group.compose(group.inverse(ends[:-1]), ends[1:])


def one_cycle(run: Trajectory, period: float, number: int) -> Trajectory:
    """Return the samples of a run's cycle of that number, counted from 1, without its events and channels."""
    first, last = (int(np.abs(run.time - cycles * period).argmin()) for cycles in (number - 1, number))
    rows = slice(first, last + 1)
    return replace(run, **{name: getattr(run, name)[rows] for name in ARRAYS}, channels={}, events=(), _contacts=None)


def distance_and_turn(stride: Array, group: Group) -> tuple[float, float]:
    """Return how far a stride goes in m, and the angle through which it turns in rad."""
    return float(np.linalg.norm(stride[group.linear])), float(np.linalg.norm(stride[group.angular]))


def stride_difference(first: Array, second: Array, group: Group, scenario: Scenario) -> float:
    """Return how much two strides differ, as a share of the larger, with lengths in robot sizes."""
    scales = np.ones(group.dimension)
    scales[group.linear] = typical_length(scenario.robot, scenario.free_base)
    sizes = np.linalg.norm(np.array([first - second, first, second]) / scales, axis=1)
    return float(sizes[0] / max(*sizes[1:], 1e-5))
