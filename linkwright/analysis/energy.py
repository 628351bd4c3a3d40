"""The energy of a run, from its recorded motion alone."""

from collections.abc import Sequence

import numpy as np

from linkwright.analysis.metrics import time_integral
from linkwright.analysis.motor_steps import efforts_between_samples
from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.elements import AddedMass
from linkwright.robots.description import Robot
from linkwright.scenario import Scenario
from linkwright.theory.actuation import motor_efforts
from linkwright.theory.reduction import reduce, require_one_connection
from linkwright.theory.scope import directions_of_motion, require_modelled, switches_contacts
from linkwright.trajectory import Trajectory
from linkwright.trajectory.rotors import motor_speeds

LEAST_GRAVITY_TIMES_DISTANCE = 1e-8
"""In m²/s². A robot that moves less has no cost of transport."""


def mechanical_energy(run: Trajectory) -> Array:
    """Return the kinetic energy plus the potential of gravity, buoyancy, constant loads and springs, in J.

    The result has shape (samples,). The kinetic energy includes the motors' rotors, and the added mass at its velocity
    through the fluid. Energy that the user's own elements store is left out.
    """
    robot = run.robot
    frames = run.frames()
    total = potential_energy(run.scenario, robot, frames, run.positions)
    for link, frame in zip(robot.links, frames, strict=True):
        centre = frame.point(link.com)
        body_angular_velocity = rotate_inverse(frame.rotation, frame.angular_velocity)
        translational = link.mass * frame.velocity_at(centre) ** 2
        rotational = body_angular_velocity @ link.inertia * body_angular_velocity
        total += (translational + rotational).sum(axis=1) / 2
    for tag in robot.tagged(AddedMass):
        velocity, spin = tag.twist(frames[robot.link_index(tag.link)], run.scenario.settings.world.wind)
        total += (velocity**2 @ tag.mass + spin**2 @ tag.inertia) / 2
    rotor_speeds = motor_speeds(run)
    for name, actuator in robot.actuators.items():
        total += actuator.reflected_inertia * rotor_speeds[:, robot.joint_index(name)] ** 2 / 2
    return total


def potential_energy(scenario: Scenario, robot: Robot, frames: Sequence[Frame], positions: Array) -> Array:
    """Return the potential of gravity, buoyancy, constant loads and springs in J, for rows of frames and positions."""
    settings = scenario.settings
    total = np.zeros(len(positions))
    for link, frame in zip(robot.links, frames, strict=True):
        total -= link.mass * frame.point(link.com) @ settings.world.gravity
    frames_by_link = dict(zip(robot.link_names, frames, strict=True))
    positions_by_joint = dict(zip(robot.joint_names, positions.T, strict=True))
    for element in (*settings.loads, *robot.tags):
        total += element.potential_energy(frames_by_link, positions_by_joint, settings.world.gravity)
    return total


def work(run: Trajectory) -> tuple[Array, Array]:
    """Return the work that each moving joint's drive did on the robot, and the work it absorbed by braking.

    Both are in J, not negative, and of shape (joints,).
    """
    power = run.efforts * motor_speeds(run)
    done = time_integral(run, power.clip(min=0))
    absorbed = time_integral(run, (-power).clip(min=0))
    for name, efforts in efforts_between_samples(run).items():
        column = run.robot.joint_index(name)
        increments = efforts * np.diff(run.positions[:, column])
        done[column] = increments.clip(min=0).sum()
        absorbed[column] = (-increments).clip(min=0).sum()
    return done, absorbed


def battery_factors(efficiency: float) -> dict[str, tuple[float, float]]:
    """Return what a battery gives for a joule that a drive does and for one that it absorbs, by kind of braking."""
    for_braking = {"paid": 1 / efficiency, "free": 0.0, "recovered": -efficiency}
    return {name: (1 / efficiency, factor) for name, factor in for_braking.items()}


def cost_of_transport(run: Trajectory, energy: float) -> float | None:
    """Return `energy` divided by the robot's weight and the horizontal distance that it covered.

    The result is None if there is no gravity, or if the robot did not move across it.
    """
    gravity_times_distance = float(np.linalg.norm(np.cross(run.displacement, run.scenario.settings.world.gravity)))
    if gravity_times_distance > LEAST_GRAVITY_TIMES_DISTANCE:
        return energy / (run.robot.mass * gravity_times_distance)
    return None


def inverse_dynamics(run: Trajectory) -> Array:
    """Return the efforts that the equations need for the driven joints' motion, of shape (samples, driven joints).

    Raises:
        TheoryError: The equations do not describe the scenario, or it has elements of the user's own.
    """
    scenario = run.scenario
    drive = scenario.drive
    require_modelled(scenario)
    if switches_contacts(scenario):  # the equations below hold every foot on the ground
        require_one_connection(reduce(scenario))
    if scenario.settings.elements:
        raise TheoryError(f"{scenario.name}: analysing a run executes none of the code of its `elements`")
    dynamics = InverseDynamics(scenario.plant)
    exact = drive.columns(() if run.events else drive.prescribed_on_gait)  # the joints that kept to their gait
    accelerations = drive.gait.at(run.time, 2)
    for column, index in enumerate(scenario.plant.driven_indices):
        if column not in exact:
            accelerations[:, column] = np.gradient(run.speeds[:, index], run.time)
    columns = scenario.plant.driven_indices
    delivered = np.zeros_like(run.speeds)
    delivered[:, columns] = dynamics.along(run.time, run.posture, accelerations)
    return motor_efforts(scenario.robot, delivered, directions_of_motion(scenario, run.speeds))[:, columns]
