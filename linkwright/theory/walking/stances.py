"""When the stance changes along a gait, and how the robot is displaced if it rocks onto the new one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import axis_angle, to_quaternion, to_rotation_vector, to_rpy
from linkwright.mechanics.layout import Z
from linkwright.theory.walking.resting import TOUCHING, Flags
from linkwright.theory.walking.scope import walking_refusal
from linkwright.theory.walking.walker import Walker

MAX_ROCKING = 0.3
"""The largest angle, in rad, by which a robot may rock from one stance to another. More is a tip-over."""

_SCAN_POINTS = 256  # in a time scale of the gait; a stance that comes and goes between two of them is missed
_SECTIONS = 64  # into which the interval that holds a change is cut at once
_RESOLUTION = 1e-7  # of the time scale; a stance is chosen by how the robot stands this long after a change
_MOST_CHANGES = 1000  # in a time scale

Course = Callable[[Array], tuple[Array, Array]]
"""From some times to the shape and the heading at each."""


class StandingPose(NamedTuple):
    """How the robot stands at one instant. Its fields are one row of those of a `Rest`."""

    stance: Flags
    rotation: Array
    points: Array
    gaps: Array


class StancePhase(NamedTuple):
    """A stretch of time in one stance."""

    start: float
    end: float
    rocking_displacement: Array
    """The (x, y, θ) by which the level frame moves in its own axes at the start, as the robot rocks."""
    drop: float
    """From what height its feet come down as it does, in m."""
    last: StandingPose
    """How the robot stands at the end."""


def standing_at_start(walker: Walker) -> StandingPose:
    """Return how the scenario places the robot, which need not be at rest."""
    scenario = walker.scenario
    start = scenario.plant.in_ground_axes(scenario.start)
    (centres,) = walker.centres(start.positions[None, scenario.robot.independent_indices])
    gaps = centres[:, Z] + start.root.xyz[Z] / walker.size - walker.radii
    return StandingPose(gaps < gaps.min() + TOUCHING, walker.start_tilt, centres[:, :Z], gaps)


def stance_phases(
    walker: Walker, course: Course, standing: StandingPose, start: float, end: float, time_scale: float
) -> Iterator[StancePhase]:
    """Yield the phases from `start`, when the robot has that `standing`, until `end`.

    Raises:
        TheoryError: The robot tips over, or stands on feet whose friction does not decide its motion.
    """
    resolution = _RESOLUTION * time_scale
    for _ in range(_MOST_CHANGES):
        soon = min(start + resolution, end)
        (shape,), (heading,) = course(np.array([soon]))
        stance = walker.nearest_stance(shape, heading, standing.rotation)
        if stance is None:
            reason = f"the robot tips over at t = {start:.4g} s: no feet surround its weight within 60° of its start"
            raise walking_refusal(walker.scenario, reason, "keep its weight over its feet, or use the engine")
        stop = _end_of_stance(walker, course, stance, soon, end, time_scale)
        if end - stop < resolution:
            stop = end
        rest = walker.rest(*course(np.array([start, stop])), np.tile(stance, (2, 1)))
        first, last = map(StandingPose, rest.stances, rest.rotation, rest.points, rest.gaps)
        if not walker.resists_every_motion(rest).any():
            reason = (
                f"friction must resist every motion, and at t = {start:.4g} s that of the feet on the ground does not"
            )
            raise walking_refusal(
                walker.scenario, reason, "keep two feet down with no coefficient 0, or use the engine"
            )
        displacement = _rocking_displacement(walker, standing, first, start)
        yield StancePhase(start, stop, displacement, walker.size * standing.gaps[stance].max(), last)
        if stop == end:
            return
        start, standing = stop, last
    raise walking_refusal(walker.scenario, f"the stance changes without end near t = {start:.4g} s")


def _end_of_stance(walker: Walker, course: Course, stance: Flags, start: float, end: float, time_scale: float) -> float:
    """Return the last time, up to `end`, until which a stance that holds at `start` goes on holding."""
    times = np.linspace(start, end, 2 + int(_SCAN_POINTS * (end - start) / time_scale))
    while True:
        rest = walker.rest(*course(times[1:]), np.tile(stance, (len(times) - 1, 1)))
        holds = rest.is_stable & walker.is_upright(rest)
        if holds.all():
            return float(times[-1])
        before, after = times[holds.argmin() :][:2]
        if after - before < _RESOLUTION * time_scale / 8:
            return float(before)
        times = np.linspace(before, after, _SECTIONS + 1)


def _rocking_displacement(walker: Walker, before: StandingPose, after: StandingPose, time: float) -> Array:
    """Return the level frame's (x, y, θ) after the robot has rolled, without slip, on the feet that stay down."""
    change = after.rotation @ before.rotation.T
    _, _, about_normal, scalar = to_quaternion(change)
    turn = -2 * np.arctan(about_normal / scalar)  # which leaves a rotation about a horizontal axis
    turned = axis_angle((0, 0, 1), turn)
    about_x, about_y, _ = to_rotation_vector(turned @ change)
    if (angle := np.hypot(about_x, about_y)) > MAX_ROCKING:
        if time:
            reason = f"the robot tips over at t = {time:.4g} s, by {angle:.2g} rad before other feet catch it"
            raise walking_refusal(walker.scenario, reason, "keep its weight over its feet, or use the engine")
        roll, pitch, _ = to_rpy(after.rotation)
        remedy = f"begin start.rpy with {roll:.6g}, {pitch:.6g}, or use the engine"
        raise walking_refusal(walker.scenario, f"the robot starts {angle:.2g} rad from resting on its feet", remedy)
    shifts = before.points + np.outer(walker.radii, (about_y, -about_x)) - after.points @ turned[:Z, :Z].T
    pivots = before.stance & after.stance
    return np.append(walker.size * shifts[pivots if pivots.any() else before.stance].mean(axis=0), turn)
