"""What a steady gait must keep within: the joints' limits, the grip on the ground, and regular shapes."""

import numpy as np

from linkwright.analysis.gaits.steady_optimum.sensitivities import SampledCycle, Stepped, norm, singular_values
from linkwright.core.arrays import Array
from linkwright.mechanics.layout import POSITION, Z
from linkwright.theory.periodic.cycle_map import REDUNDANT

LEAST_RESERVE = 0.005
"""What every margin keeps in hand at the samples, since the peak is between two of them."""

_RANGE = 1 - LEAST_RESERVE  # the share of a position or speed limit that may be used
_EFFORT = 0.98
_GRIP = 0.9
_CLEARANCE = 0.25  # from singular shapes, as a share of the starting gait's mean


def joint_motion(sampled: SampledCycle) -> tuple[Stepped, Stepped, Stepped]:
    """Return the positions and the speeds of all moving joints, and the efforts of the independent ones."""
    layout, robot = sampled.cycle.model.layout, sampled.cycle.scenario.robot
    gearing, offsets = robot.gearing
    speeds = sampled.states[..., layout.joint_speeds] @ gearing.T
    friction = np.array([joint.friction for joint in robot.moving]) * np.sign(speeds.real)
    return (
        sampled.states[..., layout.joint_positions] @ gearing.T + offsets,
        speeds,
        sampled.efforts + friction @ gearing,
    )


class Limits:
    """The margins of a cycle from its limits. The starting gait's cycle sets where a joint without any may go."""

    def __init__(self, first: SampledCycle, max_excursion: float) -> None:
        robot = first.cycle.scenario.robot
        positions = joint_motion(first)[0][0].real
        limits = np.array([(joint.lower, joint.upper) for joint in robot.moving])
        gearing, _ = robot.gearing
        # A joint that keeps turning, as a wheel does, has no range to stay in.
        is_endless = np.abs(positions[-1] - positions[0]) > 1e-6
        is_endless |= gearing[:, first.cycle.symmetry.cyclic].any(axis=1)
        around = positions.mean(axis=0)[:, None] + np.outer(~is_endless, (-max_excursion, max_excursion))
        self._ranges = np.where(np.isfinite(limits) | is_endless[:, None], limits, around)
        loads = self._normal_loads(first)[0].real
        self._load_scale = max(float(np.abs(loads).sum(axis=-1).mean()) / max(loads.shape[-1], 1), 1e-300)
        self._is_loaded = np.abs(loads).max(axis=0) > 1e-6 * self._load_scale
        strengths = singular_values(first.jacobians)[0].real
        rank = np.count_nonzero(np.median(strengths, axis=0) > REDUNDANT)
        self._weakest = slice(max(rank - 2, 0), rank)  # two, since a robot with two like parts has them in pairs
        weakest = strengths[:, self._weakest]
        self._least_strengths = np.minimum(_CLEARANCE * weakest.mean(axis=0), 0.9 * weakest.min(axis=0))

    def _in_ground_axes(self, sampled: SampledCycle) -> Stepped:
        return sampled.cycle.scenario.plant.ground_axes.T @ sampled.row_forces

    def _normal_loads(self, sampled: SampledCycle) -> Stepped:
        return self._in_ground_axes(sampled)[..., Z, sampled.cycle.model.rows_of("normal")]

    def margins(self, sampled: SampledCycle) -> Stepped:
        """Return a column for each limit at each sample, which must not be negative. A large margin is about 1."""
        model, scenario = sampled.cycle.model, sampled.cycle.scenario
        robot = scenario.robot
        positions, speeds, efforts = joint_motion(sampled)
        by_torque = scenario.drive.modes.is_torque  # whose signal the equations clip at the limit
        commands = np.where(
            by_torque, sampled.signals.reshape(*speeds.shape[:2], 3, -1)[:, :, POSITION], efforts[..., model.driven]
        )
        driven = scenario.plant.driven
        ranged = np.isfinite(self._ranges).all(axis=1)
        lower, upper = self._ranges[ranged].T
        margins = [
            *_within(positions[..., ranged] - (lower + upper) / 2, _RANGE * (upper - lower) / 2),
            *_within(speeds, _RANGE * np.array([joint.speed for joint in robot.moving])),
            *_within(commands, _EFFORT * np.array([joint.effort for joint in driven])),
            self._normal_loads(sampled)[..., self._is_loaded] / self._load_scale - LEAST_RESERVE,
            singular_values(sampled.jacobians)[..., self._weakest] / self._least_strengths - 1,
        ]
        forces, owners = self._in_ground_axes(sampled), np.array(model.owners)
        for owner in dict.fromkeys(owners[model.axle_rows].tolist()):
            force = forces[..., owners == owner].sum(axis=-1)
            friction = getattr(scenario.plant.active_elements[owner], "friction", 0.0)
            margins.append(((_GRIP * friction * force[..., Z] - norm(force[..., :Z])) / self._load_scale)[..., None])
        return np.concatenate([margin[:, :-1].reshape(len(margin), -1) for margin in margins], axis=1)


def _within(values: Stepped, limits: Array) -> list[Stepped]:
    """Return the margins below each finite limit, and above its negative."""
    is_finite = np.isfinite(limits)
    shares = values[..., is_finite] / np.maximum(limits[is_finite], 1e-9)
    return [1 - shares, 1 + shares]
