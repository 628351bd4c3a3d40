"""From the states that the theory has integrated to a trajectory, with its efforts, channels and events."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.rotations import to_quaternion
from linkwright.elements import CONSTRAINT_CHANNEL, Loop, Rolling
from linkwright.mechanics.layout import X, Y, Z
from linkwright.mechanics.model import Model, unpack_state
from linkwright.robots.kinematics import RobotState
from linkwright.robots.loops import gaps
from linkwright.robots.scale import typical_length
from linkwright.robots.standing import sliding_velocities
from linkwright.scenario import Scenario
from linkwright.theory.actuation import log_weak_motors, motor_efforts
from linkwright.theory.rollout import SampleBlock
from linkwright.theory.scope import STANDSTILL_SPEED, directions_of_motion
from linkwright.trajectory import Trajectory
from linkwright.trajectory.coarse_samples import with_sampling_remarks
from linkwright.trajectory.electrical import electrical_channels
from linkwright.trajectory.events import EventLog

NEGLIGIBLE_CREEP = 1e-6  # of the fastest rim's speed
RELATIVE_FORCE_ERROR = 1e-7  # the error of a constraint force, as a share of the largest of a tag


def build_trajectory(
    scenario: Scenario,
    model: Model,
    values: Array,
    samples: SampleBlock,
    event_log: EventLog,
    signal_log: SignalLog,
    gear_directions: Mapping[str, float],
) -> Trajectory:
    """Turn the samples into a trajectory, with the efforts, forces and events that follow from them."""
    robot = scenario.robot
    times, states, drive_signals, drive_efforts, row_forces = samples
    posture = unpack_state(robot, states)
    efforts = np.zeros(posture.positions.shape)
    efforts[:, robot.independent_indices] = drive_efforts
    if any(joint.friction for joint in robot.moving):
        efforts[:, robot.independent_indices] += _dry_friction_efforts(scenario, posture.speeds)
    if robot.actuators:
        signs = directions_of_motion(scenario, posture.speeds)
        for name, direction in gear_directions.items():
            signs[:, robot.joint_index(name)] = direction
        efforts = motor_efforts(robot, efforts, signs)
        log_weak_motors(event_log, scenario.plant, times, posture.speeds, efforts)

    _log_lift_and_slip(event_log, scenario, model, times, row_forces)
    _log_creep(event_log, scenario, times, posture)
    event_log.add_joint_limits(robot, scenario.drive.joints, times, posture.positions, posture.speeds, efforts)

    channels = _constraint_channels(scenario, model, row_forces)
    if model.readings:
        readings = evaluate(_readings_function(model), states, drive_signals, model.values_at(values, times))
        for name, reading in zip(model.readings, readings, strict=True):
            if reading.shape[-1] == 1:
                reading = reading[..., 0]
            channels[name] = channels.get(name, 0) + reading  # a foot's friction adds to its normal force
    if robot.tagged(Loop):
        channels["loop_gap"] = gaps(robot, posture.frames(robot))
    channels |= electrical_channels(robot, efforts, posture.speeds)
    channels |= signal_log.channels(times, taken=channels)

    root = posture.root
    run = Trajectory(
        scenario=scenario,
        solver="theory",
        time=times,
        xyz=root.xyz,
        quaternion=to_quaternion(root.rotation),
        velocity=root.velocity,
        angular_velocity=root.angular_velocity,
        positions=posture.positions,
        speeds=posture.speeds,
        efforts=efforts,
        channels=channels,
        events=event_log.events,
    )
    return with_sampling_remarks(run)


def _dry_friction_efforts(scenario: Scenario, speeds: Array) -> Array:
    """Return the effort that each independent joint spends on its own dry friction and on that of its mimics."""
    robot = scenario.robot
    friction = directions_of_motion(scenario, speeds) * [joint.friction for joint in robot.moving]
    gearing, _ = robot.gearing
    return friction @ gearing


def _log_lift_and_slip(event_log: EventLog, scenario: Scenario, model: Model, times: Array, row_forces: Array) -> None:
    """Log where a support pulls on the ground, and where a wheel needs more friction than it has.

    `row_forces` is the force of each constraint row in world axes, shape (samples, 3, rows).
    """
    tags = _tag_rows(model)
    if not tags.supports:
        return
    row_forces = row_forces[..., : tags.row_count]  # a user's rows have units of their own
    negligible = RELATIVE_FORCE_ERROR * np.abs(row_forces).max()
    row_forces = scenario.plant.ground_axes.T @ row_forces
    elements = [scenario.plant.active_elements[owner] for owner in tags.owners]
    # Tags without these laws are worked out too, since one NumPy call for all is quicker than one for each.
    frictions = [getattr(tag, "friction", 0.0) for tag in elements]
    forces = np.add.reduceat(row_forces, tags.first_rows, axis=-1)
    lifts = np.minimum.reduceat(row_forces[:, Z], tags.first_rows, axis=-1) < -negligible
    slips = np.hypot(forces[:, X], forces[:, Y]) - frictions * np.maximum(forces[:, Z], 0) > negligible
    for column, link in tags.supports:
        event_log.add_where("lift", link, times, lifts[:, column])
    for column, link in tags.wheels:
        event_log.add_where("slip", link, times, slips[:, column])


class _TagRows(NamedTuple):
    """The constraint rows of the tags that have any. Each tag's are consecutive, and users' rows follow them all."""

    owners: list[int]
    """The place of each tag in `plant.active_elements`."""
    first_rows: NDArray[np.intp]
    row_count: int
    supports: list[tuple[int, str]]
    """For each tag that stands on the ground, its place among these tags, and its link."""
    wheels: list[tuple[int, str]]
    """The same for each that must not slide sideways."""


@lru_cache(maxsize=32)
def _tag_rows(model: Model) -> _TagRows:
    row_owners = [owner for owner in model.owners if owner >= 0]
    owners = list(dict.fromkeys(row_owners))
    first_rows = np.array([row_owners.index(owner) for owner in owners], dtype=np.intp)
    supports, wheels = (
        list(dict.fromkeys((owners.index(row_owners[row]), model.rows[row].link) for row in model.rows_of(kind)))
        for kind in ("normal", "lateral")
    )
    return _TagRows(owners, first_rows, len(row_owners), supports, wheels)


def _log_creep(event_log: EventLog, scenario: Scenario, times: Array, posture: RobotState) -> None:
    """Log where a rolling wheel slides because the axles miss their common point by more than rounding."""
    wheels = [tag for tag in scenario.supports if isinstance(tag, Rolling)]
    if not wheels:
        return
    posture = scenario.plant.in_ground_axes(posture)
    frames = dict(zip(scenario.robot.link_names, posture.frames(scenario.robot), strict=True))
    rim_speed = max(wheel.radius * np.abs(frames[wheel.link].angular_velocity).max() for wheel in wheels)
    negligible = NEGLIGIBLE_CREEP * rim_speed + STANDSTILL_SPEED * typical_length(scenario.robot)
    for wheel, velocities in zip(wheels, sliding_velocities(scenario.robot, posture).swapaxes(0, 1), strict=True):
        event_log.add_where("slip", wheel.link, times, np.linalg.norm(velocities, axis=1) > negligible)


def _constraint_channels(scenario: Scenario, model: Model, row_forces: Array) -> dict[str, Array]:
    """Return the channels that record each tag's constraint force, and the multipliers of users' constraints."""
    tags = _tag_rows(model)
    columns: dict[str, list[int]] = {}
    for column, owner in enumerate(tags.owners):
        columns.setdefault(str(scenario.plant.active_elements[owner].force_channel), []).append(column)
    forces = np.add.reduceat(row_forces[..., : tags.row_count], tags.first_rows, axis=-1).swapaxes(1, 2)
    channels = {name: forces.take(chosen, axis=1) for name, chosen in columns.items()}
    if user_rows := model.rows_of("user"):
        channels[CONSTRAINT_CHANNEL] = row_forces[:, X, user_rows]  # such a multiplier is carried as a force along x
    return channels


@lru_cache(maxsize=32)
def _readings_function(model: Model) -> ca.Function:
    """Return the function from `model.inputs` to one output for each channel, with one row for each element."""
    outputs = [ca.horzcat(*readings).T for readings in model.readings.values()]
    return compile_function("readings", model.inputs, outputs)
