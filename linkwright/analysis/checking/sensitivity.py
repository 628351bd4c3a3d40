"""How sensitive the theory's result is to a perturbation as small as rounding, and to an error in the model."""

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

PERTURBATION = 1e-11
"""The size of a perturbation that exceeds the rounding in an engine run, in radians or robot sizes."""

_ACTUATOR_COEFFICIENTS = ("rotor_inertia", "stall_torque", "resistance", "lag")

_MODEL_ERROR = 0.1
"""The relative error of the model that `is_sensitive_to_dynamics` tries."""


def rounding_response(comparison: Comparison, grid: Grid) -> Array:
    """Return how far a tiny perturbation of the start and the model has moved each signal, up to each sample.

    The full equations are tried first, since a motion in the plane can be unstable out of it. The result has shape
    (samples, signals), and is infinite if the perturbed scenario cannot be run.
    """
    scenario = grid.scenario
    robot = scenario.robot
    start = scenario.start
    period = shortest_period(scenario)
    scales = joint_scales(robot, typical_length(robot, scenario.free_base))
    random = np.random.default_rng(0)

    def perturbation(count: int) -> Array:
        return PERTURBATION * random.choice([-1, 1], count) * random.uniform(0.5, 1.5, count)

    angular_velocity_change = perturbation(3) / period if scenario.free_base else 0.0
    perturbed_start = replace(
        start,
        root=replace(start.root, angular_velocity=start.root.angular_velocity + angular_velocity_change),
        positions=start.positions + scales * perturbation(len(scales)),
        speeds=start.speeds + scales * perturbation(len(scales)) / period,
    )
    perturbed_robot = _perturbed(robot, max(PERTURBATION, _triangle_inequality_violation(robot)))
    perturbed_grid = replace(grid, scenario=replace(scenario, robot=perturbed_robot, start=perturbed_start))
    for reduced in (False, True):
        try:
            table = comparison.table(predict_on(perturbed_grid, reduced))
        except SimulationError:
            continue
        return np.maximum.accumulate(comparison.errors(table))
    return np.full((len(comparison.theory.time), len(comparison.signals)), np.inf)


def is_sensitive_to_dynamics(comparison: Comparison, grid: Grid) -> bool:
    """Return whether any signal would show that the robot's masses, inertias, springs or drag are wrong."""
    is_computed_force = [signal.role != "motion" and not signal.imposed for signal in comparison.signals]
    scenario = grid.scenario
    # A force has to come from the robot's dynamics, unless loads, elements, motors or friction can account for it.
    settings = scenario.settings
    has_dry_friction = any(joint.friction for joint in scenario.robot.moving)
    has_other_forces = settings.loads or settings.elements or scenario.robot.actuators or has_dry_friction
    if not has_other_forces and np.any(np.array(is_computed_force, dtype=bool) & ~comparison.is_zero):
        return True
    wrong_scenario = replace(scenario, robot=_perturbed(scenario.robot, _MODEL_ERROR))
    try:
        wrong_run = predict_on(replace(grid, scenario=wrong_scenario))
    except SimulationError:
        return True
    return bool(np.any(comparison.errors(comparison.table(wrong_run)) > comparison.allowed))


def _perturbed(robot: Robot, fraction: float) -> Robot:
    """Return the robot with each of its dynamic parameters changed by a different amount of about `fraction`."""
    random = np.random.default_rng(1)

    def factor() -> float:
        return float(1 + fraction * random.choice([-1, 1]) * random.uniform(0.5, 1.5))

    def scaled(value: float | tuple[float, ...]) -> float | tuple[float, ...]:
        return tuple(entry * factor() for entry in value) if isinstance(value, tuple) else value * factor()

    links = [
        replace(link, mass=link.mass * factor(), com=link.com * factor(), inertia=link.inertia * factor())
        for link in robot.links
    ]
    joints = [replace(joint, damping=joint.damping * factor()) for joint in robot.joints]
    actuators = {}
    for name, actuator in robot.actuators.items():
        changes = {key: value * factor() for key, value in actuator if value and key in _ACTUATOR_COEFFICIENTS}
        actuators[name] = actuator.model_copy(update=changes)
    tags = [
        tag.model_copy(update={key: scaled(value) for key, value in tag if key in tag.coefficients})
        for tag in robot.tags
    ]
    return replace(
        robot, links=tuple(links), joints=tuple(joints), tags=tuple(tags), _actuators=tuple(actuators.items())
    )


def _triangle_inequality_violation(robot: Robot) -> float:
    """Return the largest fraction, up to 1e-6, by which a link's principal moments miss the triangle inequality.

    That comes from rounding in the robot file. The engine has to make up the difference, and the theory does not.
    """
    moments = np.linalg.eigvalsh([link.inertia for link in robot.links])
    largest = moments[:, 2]
    violations = (2 * largest - moments.sum(axis=1)) / np.maximum(largest, 1e-300)
    return float(min(violations.max(), 1e-6))
