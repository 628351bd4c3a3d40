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

ROUND_OFF = 1e-9
"""Runs this close, in radians and robot sizes, may differ by accumulated rounding alone."""


def distance(run: Trajectory, other: Trajectory, length: float = 1.0) -> float:
    """The largest difference along two runs in position, orientation or a joint, in radians and units of `length`."""
    turn = Rotation.from_quat(run.quaternion) * Rotation.from_quat(other.quaternion).inv()
    joints = np.abs(run.positions - other.positions) / joint_scales(run.robot, length)
    return float(max(np.abs(run.xyz - other.xyz).max() / length, turn.magnitude().max(), joints.max(initial=0)))


def order(runs: Sequence[Trajectory], steps: Sequence[float]) -> float | None:
    """The order of convergence that three runs show, from 0 to 8, or None if they agree to round-off."""
    length = typical_length(runs[0].robot, runs[0].scenario.free_base)
    coarse, fine = distance(runs[0], runs[1], length), distance(runs[1], runs[2], length)
    if fine < ROUND_OFF:
        return None
    first, second = steps[0] / steps[2], steps[1] / steps[2]

    def mismatch(power: float) -> float:
        return (first**power - second**power) / (second**power - 1) - coarse / fine

    return 0.0 if mismatch(1e-6) > 0 else 8.0 if mismatch(8) < 0 else float(brentq(mismatch, 1e-6, 8))


def order_toward(limit: Trajectory, runs: Sequence[Trajectory], steps: Sequence[float]) -> float | None:
    """The order at which two runs approach a known limit, or None if they are on it to round-off."""
    length = typical_length(limit.robot, limit.scenario.free_base)
    coarse, fine = (distance(run, limit, length) for run in runs)
    return None if fine < ROUND_OFF else float(np.log(max(coarse, ROUND_OFF) / fine) / np.log(steps[0] / steps[1]))


def weights(steps: Sequence[float]) -> Array:
    """What to multiply results at n steps by, so that their sum has no error terms in h, h², … hⁿ⁻¹."""
    return np.array([np.prod([other / (other - step) for other in steps if other != step]) for step in steps])


def extrapolate(runs: Sequence[Trajectory], motion: Array, forces: Array | None = None) -> Trajectory:
    """The limit of runs, given their `weights` for the motion and for all else: one set, or one for each sample."""
    forces = motion if forces is None else forces

    def limit(values: Sequence[Array], shares: Array) -> Array:
        # Weighting the differences keeps large weights from magnifying the rounding of large values.
        each = np.broadcast_to(shares, (len(runs[-1].time), len(runs)))
        return values[-1] + np.einsum("sr,rs...->s...", each, np.subtract(values, values[-1]))

    finest = Rotation.from_quat(runs[-1].quaternion)
    turn = limit([(Rotation.from_quat(run.quaternion) * finest.inv()).as_rotvec() for run in runs], motion)
    xyz, velocity, spin, positions, speeds = (
        limit([getattr(run, name) for run in runs], motion)
        for name in ("xyz", "velocity", "angular_velocity", "positions", "speeds")
    )
    channels = dict(runs[-1].channels)  # a signal that a controller logs need not be smooth, and stays the finest run's
    for name in channels.keys() & _element_channels(runs[-1].scenario):
        channels[name] = limit([run.channels[name] for run in runs], forces)
    return replace(
        runs[-1],
        xyz=xyz,
        quaternion=(Rotation.from_rotvec(turn) * finest).as_quat(),
        velocity=velocity,
        angular_velocity=spin,
        positions=positions,
        speeds=speeds,
        efforts=limit([run.efforts for run in runs], forces),
        channels=channels,
    )


def _element_channels(scenario: Scenario) -> set[str]:
    own = scenario.user_elements.loaded if scenario.user_elements else ()
    return {*BUILTIN_CHANNELS, *(name for named in own for name in named.element.channels)}
