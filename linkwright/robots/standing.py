"""Standing a robot on its rolling wheels: the tilt at which all touch the ground, and the spin at which they roll."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.ground import TOUCHING, lowest_point, support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import typical_length
from linkwright.robots.wheels import spin_joint

MAX_TILT = 0.3
"""The most that a robot is rolled or pitched to stand it on all of its supports, in rad."""

_ROLL, _PITCH = 0, 1


def standing_rpy(robot: Robot, positions: Array, rpy: Vec3) -> Vec3:
    """Return the root's roll, pitch and yaw, changed so that all supports can touch the ground at once.

    The pitch alone is changed if that is enough, or else the roll alone, or else both. If no tilt of up to `MAX_TILT`
    does it, or the robot has no rolling wheel, `rpy` is returned as it is.
    """
    if not robot.tagged(Rolling):
        return rpy
    size = typical_length(robot)

    def unevenness(changes: Array, angles: list[int]) -> Array:
        """The height of each support above their mean, in robot sizes."""
        root = Frame(np.zeros(3), from_rpy(rpy + changes @ np.eye(3)[angles]), np.zeros(3), np.zeros(3))
        frames = RobotState(root, positions, 0 * positions).frames(robot)
        gaps = np.concatenate([support_gaps(robot, frames, support) for support in robot.tagged(Support)])
        return (gaps - gaps.mean()) / size

    if np.ptp(unevenness(np.zeros(0), [])) < TOUCHING / 1000:
        return rpy
    from scipy.optimize import least_squares

    for angles in ([_PITCH], [_ROLL], [_ROLL, _PITCH]):
        # `gtol` ends the search along an angle that has no effect, such as the pitch of a robot with one axle.
        fit = least_squares(
            unevenness, np.zeros(len(angles)), "3-point", args=(angles,), xtol=1e-15, ftol=None, gtol=1e-15, max_nfev=30
        )
        if np.ptp(fit.fun) < TOUCHING and np.abs(fit.x).max() < MAX_TILT:
            return tuple((rpy + fit.x @ np.eye(3)[angles]).tolist())
    return rpy


def contact_velocities(robot: Robot, state: RobotState) -> Array:
    """Return the velocity of each rolling wheel's lowest point, in m/s, of shape (..., wheels, 3)."""
    frames = dict(zip(robot.link_names, state.frames(robot), strict=True))
    velocities = [
        frames[wheel.link].velocity_at(lowest_point(wheel, frames[wheel.link])) for wheel in robot.tagged(Rolling)
    ]
    return np.stack(np.broadcast_arrays(*velocities), axis=-2)


def sliding_velocities(robot: Robot, state: RobotState) -> Array:
    """Return the horizontal part of `contact_velocities`."""
    return contact_velocities(robot, state)[..., :2]


def with_rolling_spins(robot: Robot, state: RobotState, given: Sequence[str]) -> RobotState:
    """Return the state with each wheel's joint, unless it is among those `given`, at the speed that slides least."""
    spins = {joint.name for wheel in robot.tagged(Rolling) if (joint := spin_joint(robot, wheel.link))}
    columns = [column for column, name in enumerate(robot.independent) if name in spins and name not in given]
    if not columns:
        return state
    unit_speeds = robot.gearing[0][:, columns].T
    sliding = sliding_velocities(robot, state).ravel()
    slopes = [sliding_velocities(robot, replace(state, speeds=state.speeds + unit)).ravel() for unit in unit_speeds]
    changes, *_ = np.linalg.lstsq(np.transpose(slopes - sliding), -sliding)
    return replace(state, speeds=state.speeds + changes @ unit_speeds)
