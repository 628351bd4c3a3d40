"""Motors and gears in the theory: the torque-speed line, the lag and the gear's losses.

They come between the drive's signal and the equations, which then see the effort that reaches each joint. The rotors'
inertia is part of the model itself.

A gear's losses jump where its joint reverses, and can hold it still. The theory therefore takes each torque-driven
joint that has any to move in one direction throughout a run.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.mechanics.layout import POSITION, ROOT_DOFS
from linkwright.mechanics.model import coordinate_scales
from linkwright.robots.actuator import Actuator
from linkwright.robots.description import Robot
from linkwright.robots.inertia import apparent_mass_matrix, unit_motions
from linkwright.robots.plant import Plant
from linkwright.scenario import Scenario
from linkwright.theory.equations import Equations
from linkwright.trajectory.events import EventLog


class _Form(NamedTuple):
    """Which laws one torque drive has."""

    row: int
    """Its place in the drive's signal."""
    has_lag: bool
    has_line: bool


class _Numbers(NamedTuple):
    """The constants of one torque drive, as numbers or as symbols."""

    effort_limit: float
    lag: float
    gear_ratio: float
    stall_torque: float
    no_load_speed: float
    efficiency: float
    backdrive_efficiency: float
    direction: float
    typical_effort: float


def shaping_actuators(plant: Plant) -> dict[str, Actuator]:
    """Return the actuators that make a torque drive's effort differ from its command, by the name of the joint."""
    return {
        name: actuator
        for name, actuator in plant.robot.actuators.items()
        if name in plant.joints and name not in plant.prescribed
        if actuator.lag or actuator.line or actuator.has_losses
    }


def joints_with_corners(plant: Plant) -> list[str]:
    """Return the torque-driven joints whose effort has a corner where it meets a motor's line, or losses switch."""
    return [name for name, actuator in shaping_actuators(plant).items() if actuator.line or actuator.has_losses]


def joints_with_losses(plant: Plant) -> list[str]:
    """Return the torque-driven joints whose gears have losses."""
    return [name for name, actuator in shaping_actuators(plant).items() if actuator.has_losses]


def without_actuators_limits(plant: Plant) -> Plant:
    """Return the plant for whose model `actuated` applies the effort limits, since they act before the gear."""
    names = shaping_actuators(plant)
    if not names:
        return plant
    joints = tuple(replace(joint, effort=np.inf) if joint.name in names else joint for joint in plant.robot.joints)
    return replace(plant, robot=replace(plant.robot, joints=joints))


def actuated(equations: Equations, scenario: Scenario, directions: Mapping[str, float]) -> tuple[Equations, Array]:
    """Put the scenario's actuators between the signal and the equations.

    Args:
        equations: Those of the model of `without_actuators_limits(scenario.plant)`.
        scenario: The robot and its drive.
        directions: The sign of the speed of each torque-driven joint whose gear has losses.

    Returns:
        The new equations, and the values of their `constants`.
    """
    plant = scenario.plant
    robot = plant.robot
    actuators = shaping_actuators(plant)
    if not actuators:
        return equations, np.zeros(0)
    # The integrator measures errors against the effort that gives a joint a large speed within a second.
    typical_efforts = np.diag(
        apparent_mass_matrix(robot, unit_motions(robot, scenario.start.positions))
    ) * coordinate_scales(plant)
    forms = []
    values: list[float] = []
    for name, actuator in actuators.items():
        row = plant.joints.index(name)
        forms.append(_Form(row, bool(actuator.lag), bool(actuator.line)))
        line = actuator.line or (0.0, 0.0)
        limit, typical = plant.driven[row].effort, typical_efforts[ROOT_DOFS + robot.independent.index(name)]
        direction = directions.get(name, 1.0)
        values += _Numbers(limit, actuator.lag, actuator.gear_ratio, *line, *actuator.efficiencies, direction, typical)
    return _with_laws(equations, tuple(forms)), np.array(values)


@lru_cache(maxsize=32)
def _with_laws(equations: Equations, forms: tuple[_Form, ...]) -> Equations:
    model = equations.model
    constants = ca.SX.sym("actuator", len(_Numbers._fields), len(forms))
    signal = ca.SX(model.signal)
    lagging, lag_rates, lag_scales = [], [], []
    for form, column in zip(forms, ca.horzsplit(constants), strict=True):
        number = _Numbers(*column.elements())
        effort = ca.fmax(-number.effort_limit, ca.fmin(model.signal[form.row, POSITION], number.effort_limit))
        if form.has_line:
            joint_speed = equations.state.velocity[ROOT_DOFS + model.driven[form.row]]
            back_emf = number.gear_ratio * joint_speed / number.no_load_speed  # as a share of the supply
            duty_cycle = effort / (number.gear_ratio * number.stall_torque) + back_emf
            full_voltage = number.gear_ratio * number.stall_torque * (ca.sign(duty_cycle) - back_emf)
            effort = ca.if_else(ca.fabs(duty_cycle) > 1, full_voltage, effort)
        if form.has_lag:
            lagging.append(ca.SX.sym("effort"))
            lag_rates.append((effort - lagging[-1]) / number.lag)
            lag_scales.append(number.typical_effort)
            effort = lagging[-1]
        is_driving = effort * number.direction > 0
        signal[form.row, POSITION] = effort * ca.if_else(is_driving, number.efficiency, 1 / number.backdrive_efficiency)

    # With inertia, nothing but the rates depends on an effort.
    (rate,) = ca.substitute([equations.rate], [ca.vec(model.signal)], [ca.vec(signal)])
    projected = equations.projected_variables
    return replace(
        equations,
        variables=ca.vertcat(equations.variables, *lagging),
        rate=ca.vertcat(rate, *lag_rates),
        scales=ca.vertcat(equations.scales, *lag_scales),
        projected_variables=None if projected is None else ca.vertcat(projected, *lagging),
        constants=ca.vec(constants),
        signal=signal,
    )


def motor_efforts(robot: Robot, delivered: Array, directions: Array) -> Array:
    """Return the motors' torques times their gear ratios, from the efforts that reach the joints.

    `directions` holds the sign of each speed, and like `delivered` has shape (samples, moving joints). A joint
    at rest gets the least effort that holds it, which is that of a motor that brakes.
    """
    efforts = delivered.copy()
    for name, actuator in robot.actuators.items():
        column = robot.joint_index(name)
        driving, backdriven = actuator.efficiencies
        power = delivered[:, column] * directions[:, column]
        efforts[:, column] *= np.where(power > 0, 1 / driving, backdriven)
    return efforts


def log_weak_motors(log: EventLog, plant: Plant, times: Array, speeds: Array, efforts: Array) -> None:
    """Log where a prescribed motion needs more than the whole voltage of a motor."""
    for name, actuator in plant.robot.actuators.items():
        if actuator.line and name in plant.prescribed:
            column = plant.robot.joint_index(name)
            stall_torque, no_load_speed = actuator.line
            torque, speed = efforts[:, column] / actuator.gear_ratio, speeds[:, column] * actuator.gear_ratio
            log.add_where("saturation", name, times, np.abs(torque / stall_torque + speed / no_load_speed) > 1)
