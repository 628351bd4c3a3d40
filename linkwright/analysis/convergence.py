"""Richardson extrapolation of engine runs to a step of zero, and distances between runs sampled at the same times."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from linkwright.core.arrays import Array
from linkwright.elements import BUILTIN_CHANNELS
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory
from linkwright.trajectory.electrical import CURRENT, ELECTRICAL_POWER
from linkwright.trajectory.rotors import ELECTRICAL_ENERGY, ROTOR_SPEED

ROUND_OFF = 1e-9
"""Runs this close, in radians and robot sizes, may differ by accumulated rounding alone."""

_MIN_ORDER = 1e-6
_MAX_ORDER = 8.0


def distance(run: Trajectory, other: Trajectory, length: float = 1.0) -> float:
    """Return the largest difference between two runs in the root's position or orientation, or in a joint.

    Angles count in radians, and lengths in units of `length`.
    """
    position_error = np.abs(run.xyz - other.xyz).max() / length
    relative_rotation = Rotation.from_quat(run.quaternion) * Rotation.from_quat(other.quaternion).inv()
    joint_errors = np.abs(run.positions - other.positions) / joint_scales(run.robot, length)
    return float(max(position_error, relative_rotation.magnitude().max(), joint_errors.max(initial=0)))


def order(runs: Sequence[Trajectory], steps: Sequence[float]) -> float | None:
    """Estimate the order of convergence, from 0 to 8, from three runs at these steps, with the longest step first.

    The result is None if the last two runs agree to round-off.
    """
    length = typical_length(runs[0].robot, runs[0].scenario.free_base)
    coarse_change = distance(runs[0], runs[1], length)
    fine_change = distance(runs[1], runs[2], length)
    if fine_change < ROUND_OFF:
        return None
    coarse_ratio = steps[0] / steps[2]
    middle_ratio = steps[1] / steps[2]

    def mismatch(power: float) -> float:
        """The ratio of the two changes that an error in step**power would give, less the observed ratio."""
        return (coarse_ratio**power - middle_ratio**power) / (middle_ratio**power - 1) - coarse_change / fine_change

    if mismatch(_MIN_ORDER) > 0:
        return 0.0
    if mismatch(_MAX_ORDER) < 0:
        return _MAX_ORDER
    return float(brentq(mismatch, _MIN_ORDER, _MAX_ORDER))


def order_toward(limit: Trajectory, runs: Sequence[Trajectory], steps: Sequence[float]) -> float | None:
    """Estimate the order at which two runs approach a known limit, or return None if the finer is on it already."""
    length = typical_length(limit.robot, limit.scenario.free_base)
    coarse_error, fine_error = (distance(run, limit, length) for run in runs)
    if fine_error < ROUND_OFF:
        return None
    return float(np.log(max(coarse_error, ROUND_OFF) / fine_error) / np.log(steps[0] / steps[1]))


def weights(steps: Sequence[float]) -> Array:
    """Return the weights of results at n step lengths h whose weighted sum has no error terms in h, h², … hⁿ⁻¹."""
    return np.array([np.prod([other / (other - step) for other in steps if other != step]) for step in steps])


def extrapolate(runs: Sequence[Trajectory], motion: Array, forces: Array | None = None) -> Trajectory:
    """Extrapolate runs to a step of zero.

    Args:
        runs: Runs that are sampled at the same times, with the shortest step last.
        motion: The `weights` of the runs for poses and velocities, of shape (runs,) or (samples, runs).
        forces: The same for efforts and the elements' channels. The default is `motion`.
    """
    if forces is None:
        forces = motion
    finest = runs[-1]

    def combine(values: Sequence[Array], run_weights: Array) -> Array:
        # Weighting the differences keeps large weights from magnifying the rounding of large values.
        weights_by_sample = np.broadcast_to(run_weights, (len(finest.time), len(runs)))
        return values[-1] + np.einsum("sr,rs...->s...", weights_by_sample, np.subtract(values, values[-1]))

    # Orientations are combined as small rotation vectors from that of the finest run.
    finest_orientation = Rotation.from_quat(finest.quaternion)
    rotation_vectors = [(Rotation.from_quat(run.quaternion) * finest_orientation.inv()).as_rotvec() for run in runs]
    orientation = Rotation.from_rotvec(combine(rotation_vectors, motion)) * finest_orientation

    channels = dict(finest.channels)  # a signal that a controller logs need not be smooth, and stays the finest run's
    for name in channels.keys() & _element_channels(finest.scenario):
        channels[name] = combine([run.channels[name] for run in runs], forces)
    return replace(
        finest,
        xyz=combine([run.xyz for run in runs], motion),
        quaternion=orientation.as_quat(),
        velocity=combine([run.velocity for run in runs], motion),
        angular_velocity=combine([run.angular_velocity for run in runs], motion),
        positions=combine([run.positions for run in runs], motion),
        speeds=combine([run.speeds for run in runs], motion),
        efforts=combine([run.efforts for run in runs], forces),
        channels=channels,
    )


def _element_channels(scenario: Scenario) -> set[str]:
    """Return the names of the channels that actuators, built-in elements and the user's own can record."""
    names = {*BUILTIN_CHANNELS, ELECTRICAL_POWER, CURRENT, ELECTRICAL_ENERGY, ROTOR_SPEED}
    if scenario.user_elements:
        for named in scenario.user_elements.loaded:
            names.update(named.element.channels)
    return names
