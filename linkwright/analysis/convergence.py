"""Richardson extrapolation of engine runs whose steps halve, and distances between runs sampled at the same times."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from linkwright.robots.rotations import Array
from linkwright.trajectory import Trajectory

ROUND_OFF = 1e-9
"""Runs this close, in metres and radians, differ by accumulated rounding and have no order."""


def errors(run: Trajectory, other: Trajectory) -> dict[str, Array]:
    """The absolute difference over time in position, orientation and each joint."""
    turn = Rotation.from_quat(run.quaternion) * Rotation.from_quat(other.quaternion).inv()
    joints = dict(
        zip((f"joint '{name}'" for name in run.joints), np.abs(run.positions - other.positions).T, strict=True)
    )
    return {"position": np.abs(run.xyz - other.xyz).max(axis=1), "orientation": turn.magnitude(), **joints}


def distance(run: Trajectory, other: Trajectory) -> float:
    """The largest absolute difference along two runs, in metres and radians."""
    return float(max(error.max() for error in errors(run, other).values()))


def order(runs: Sequence[Trajectory]) -> float | None:
    """The order of convergence that three runs show, or None if they agree to round-off."""
    coarse, fine = distance(runs[0], runs[1]), distance(runs[1], runs[2])
    return None if fine < ROUND_OFF else float(np.log2(max(coarse, ROUND_OFF) / fine))


def extrapolate(runs: Sequence[Trajectory]) -> Trajectory:
    """The limit of runs at steps h, h/2 and h/4, without the error terms in h and h²."""

    def limit(values: Sequence[Array]) -> Array:
        return (values[0] - 6 * values[1] + 8 * values[2]) / 3

    finest = Rotation.from_quat(runs[2].quaternion)
    turn = limit([(Rotation.from_quat(run.quaternion) * finest.inv()).as_rotvec() for run in runs])
    xyz, velocity, spin, positions, speeds, efforts = (
        limit([getattr(run, name) for run in runs])
        for name in ("xyz", "velocity", "angular_velocity", "positions", "speeds", "efforts")
    )
    return replace(
        runs[2],
        xyz=xyz,
        quaternion=(Rotation.from_rotvec(turn) * finest).as_quat(),
        velocity=velocity,
        angular_velocity=spin,
        positions=positions,
        speeds=speeds,
        efforts=efforts,
        channels={name: limit([run.channels[name] for run in runs]) for name in runs[2].channels},
    )
