"""How the theory's own result responds to a change: to one as small as rounding, and to a wrong model."""

from dataclasses import replace

import numpy as np

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.steps import shortest_period
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.robots.description import Robot
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario.grid import Grid
from linkwright.theory.prediction import predict_on

NUDGE = 1e-11
"""More than the rounding that builds up in an engine run, as a share of a radian or of the robot's size."""

_WRONG = 0.1


def rounding_response(comparison: Comparison, grid: Grid) -> Array:
    """How far a nudge to the start and the masses has moved each signal, up to each sample.

    The full equations are used, since a motion in the plane can be unstable out of it.
    """
    scenario, random = grid.scenario, np.random.default_rng(0)
    robot, start, period = scenario.robot, scenario.start, shortest_period(scenario)
    scales = joint_scales(robot, typical_length(robot, scenario.free_base))

    def nudge(count: int) -> Array:
        return NUDGE * random.choice([-1, 1], count) * random.uniform(0.5, 1.5, count)

    spin = start.root.angular_velocity + (nudge(3) / period if scenario.free_base else 0.0)
    start = replace(
        start,
        root=replace(start.root, angular_velocity=spin),
        positions=start.positions + scales * nudge(len(scales)),
        speeds=start.speeds + scales * nudge(len(scales)) / period,
    )
    nudged = replace(
        grid, scenario=replace(scenario, robot=_varied(robot, max(NUDGE, _impossibility(robot))), start=start)
    )
    for reduced in (False, True):
        try:
            return np.maximum.accumulate(comparison.errors(comparison.table(predict_on(nudged, reduced))))
        except SimulationError:
            continue
    return np.full((len(comparison.theory.time), len(comparison.signals)), np.inf)


def tests_the_dynamics(comparison: Comparison, grid: Grid) -> bool:
    """Whether any signal would show that the robot's masses, inertias, springs or drag are wrong."""
    computed = [signal.role != "motion" and not signal.imposed for signal in comparison.signals]
    scenario = grid.scenario
    # A force has to come from the robot's dynamics, unless loads, elements or dry friction can account for it.
    has_other_forces = (
        scenario.settings.loads or scenario.settings.elements or any(joint.friction for joint in scenario.robot.moving)
    )
    if not has_other_forces and np.any(np.array(computed, dtype=bool) & ~comparison.is_zero):
        return True
    try:
        wrong = predict_on(replace(grid, scenario=replace(scenario, robot=_varied(scenario.robot, _WRONG))))
    except SimulationError:
        return True
    return bool(np.any(comparison.errors(comparison.table(wrong)) > comparison.allowed))


def _varied(robot: Robot, share: float) -> Robot:
    """The robot with each number of its dynamics changed by about `share`, and each in another way."""
    random = np.random.default_rng(1)

    def factor() -> float:
        return float(1 + share * random.choice([-1, 1]) * random.uniform(0.5, 1.5))

    links = [
        replace(link, mass=link.mass * factor(), com=link.com * factor(), inertia=link.inertia * factor())
        for link in robot.links
    ]
    joints = [replace(joint, damping=joint.damping * factor()) for joint in robot.joints]
    tags = [
        tag.model_copy(update={key: value * factor() for key, value in tag if key in tag.coefficients})
        for tag in robot.tags
    ]
    return replace(robot, links=tuple(links), joints=tuple(joints), tags=tuple(tags))


def _impossibility(robot: Robot) -> float:
    """By what share a link's moments miss the triangle inequality, through the rounding in its file.

    The engine has to make up that difference, and the theory does not.
    """
    moments = np.linalg.eigvalsh([link.inertia for link in robot.links])
    shares = (2 * moments[:, 2] - moments.sum(axis=1)) / np.maximum(moments[:, 2], 1e-300)
    return float(min(shares.max(), 1e-6))
