"""What a steady gait is to be good at, as functions of a few measures of one cycle."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from linkwright.analysis.energy import work
from linkwright.analysis.gaits.parameters import total_length
from linkwright.analysis.gaits.steady_optimum.limits import joint_motion
from linkwright.analysis.gaits.steady_optimum.sensitivities import SampledCycle, norm, unwrapped_angle
from linkwright.analysis.metrics import mean_square_effort
from linkwright.analysis.steady.gait import across_gravity
from linkwright.analysis.steady.strides import level_frame, poses_along
from linkwright.core.groups import SE2, Group
from linkwright.trajectory import Trajectory

SteadyObjective = Literal["cost_of_transport", "distance", "efficiency", "rotation", "speed"]

_ROUNDING = 3e-3  # of |τ·q̇| where the power changes sign, as a share of its RMS


class Measures(NamedTuple):
    """What the objectives need to know of a cycle. Each is a number or a vector, or has a row for each variable."""

    period: Any
    translation: Any
    """The root's, in its frame at the start."""
    rotation: Any
    """Entries that are zero if there is no net rotation. In the plane, it is the one angle."""
    turned: Any
    """The root's rotation matrix at the end, in its frame at the start."""
    weighted_distance: Any
    """The weight times the horizontal distance."""
    effort: Any
    energy: Any
    """∫Σ|τ·q̇| dt."""
    net_work: Any
    length: Any


def measure_sampled(sampled: SampledCycle, group: Group) -> Measures:
    """Return the measures of a candidate's cycle, with their derivatives."""
    scenario, layout = sampled.cycle.scenario, sampled.cycle.model.layout
    rotations = sampled.states[..., layout.rotation].reshape(*sampled.states.shape[:2], 3, 3).swapaxes(-1, -2)
    moved = sampled.states[:, -1, layout.xyz] - sampled.states[:, 0, layout.xyz]
    turned = rotations[:, 0].swapaxes(-1, -2) @ rotations[:, -1]
    if group is SE2:
        frame = level_frame(scenario, rotations[0, 0].real)
        level = frame.T @ rotations @ rotations[:, :1].swapaxes(-1, -2) @ frame
        heading = unwrapped_angle(level[..., 1, 0] - level[..., 0, 1], level[..., 0, 0] + level[..., 1, 1])
        translation, rotation = moved @ frame[:, :2], heading[:, -1:]
    else:
        translation = moved @ rotations[0, 0].real
        rotation = (turned - turned.swapaxes(-1, -2))[:, (2, 0, 1), (1, 2, 0)] / 2

    _, speeds, efforts = (part[:, :-1] for part in joint_motion(sampled))
    power = efforts * speeds[..., scenario.robot.independent_indices]
    paid = np.sqrt(power**2 + _ROUNDING**2 * (power**2).mean(axis=1, keepdims=True) + 1e-60)
    effort, mean_paid, mean_power = (part.sum(axis=-1).mean(axis=1) for part in (efforts**2, paid, power))
    weighted_distance = sampled.mass * norm(moved @ across_gravity(scenario).T)
    energies = mean_paid * sampled.period, mean_power * sampled.period
    return Measures(sampled.period, translation, rotation, turned, weighted_distance, effort, *energies, sampled.length)


def measure_run(run: Trajectory, group: Group) -> Measures:
    """Return the measures of a run of one cycle."""
    period = float(run.time[-1] - run.time[0])
    pose = poses_along(run, group)[-1]
    weighted_distance = run.robot.mass * np.linalg.norm(across_gravity(run.scenario) @ (run.xyz[-1] - run.xyz[0]))
    effort = mean_square_effort(run)
    done, absorbed = np.sum(work(run), axis=1)
    energies = done + absorbed, done - absorbed
    first, last = run.posture.root.rotation[[0, -1]]
    motion = pose[group.linear], pose[group.angular], first.T @ last
    return Measures(period, *motion, weighted_distance, effort, *energies, total_length(run.scenario))


@dataclass(frozen=True)
class Aim:
    """An objective, with the bounds and the direction that go with it."""

    objective: SteadyObjective
    direction: float | None = None
    """The angle of the displacement from the starting heading in rad, or None for any."""
    effort: float | None = None
    min_speed: float | None = None
    turn_sign: float = 1.0
    is_screw: bool = False
    """Whether the robot may spin in space, as a helical swimmer does. Only its advance along that axis then counts."""

    @property
    def sign(self) -> int:
        """The factor that makes the objective one to maximise."""
        return -1 if self.objective == "cost_of_transport" else 1

    def distance(self, measures: Measures) -> Any:
        """Return the distance that a cycle covers in the wanted direction."""
        if self.is_screw:
            turned = measures.turned
            trace = np.trace(turned, axis1=-2, axis2=-1)[..., None, None]
            onto_axis = (turned + turned.swapaxes(-1, -2) - (trace - 1) * np.eye(3)) / (3 - trace)
            return norm((onto_axis @ measures.translation[..., None])[..., 0])
        if self.direction is None:
            return norm(measures.translation)
        return measures.translation @ (np.cos(self.direction), np.sin(self.direction))

    def value(self, measures: Measures) -> Any:
        """Return the objective. The cost of transport is to be least, and the others greatest."""
        distance = self.distance(measures)
        match self.objective:
            case "cost_of_transport":
                useful = distance / norm(measures.translation) if self.is_screw else 1.0
                return measures.energy / (useful * measures.weighted_distance)
            case "efficiency":
                return measures.length * distance * norm(distance[..., None]) / (measures.period * measures.net_work)
            case "rotation":
                return self.turn_sign * measures.rotation[..., 0]
            case "speed":
                return distance / measures.period
        return distance

    def misses(self, measures: Measures, size: float) -> Any:
        """Return what must be zero along the last axis: the net rotation, and any motion across the direction."""
        if self.objective == "rotation" or self.is_screw:
            return measures.rotation[..., :0]
        if self.direction is None:
            return measures.rotation
        across = measures.translation @ (-np.sin(self.direction), np.cos(self.direction))
        return np.concatenate([measures.rotation, across[..., None] / size], axis=-1)

    def margins(self, measures: Measures) -> list[Any]:
        """Return the margins below the bound on the effort and above that on the speed, as shares of them."""
        margins = [] if self.effort is None else [1 - measures.effort / self.effort]
        if self.min_speed is not None:
            margins.append(self.distance(measures) / measures.period / self.min_speed - 1)
        return margins
