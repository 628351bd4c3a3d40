"""The energy of a run, from its recorded motion alone."""

import numpy as np

from linkwright.analysis.metrics import time_integral
from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import rotate_inverse
from linkwright.theory.scope import require_modelled
from linkwright.trajectory import Trajectory


def mechanical_energy(run: Trajectory) -> Array:
    """Kinetic energy, plus the potential of gravity, loads and springs, over time. Users' elements add none."""
    robot, frames, settings, total = run.robot, run.frames(), run.scenario.settings, np.zeros(len(run.time))
    for link, frame in zip(robot.links, frames, strict=True):
        centre, spin = frame.point(link.com), rotate_inverse(frame.rotation, frame.angular_velocity)
        total += (link.mass * frame.velocity_at(centre) ** 2 + spin @ link.inertia * spin).sum(axis=1) / 2
        total -= link.mass * centre @ settings.world.gravity
    frames_by_link = dict(zip(robot.link_names, frames, strict=True))
    positions = dict(zip(robot.joint_names, run.positions.T, strict=True))
    for element in (*settings.loads, *robot.tags):
        total += element.potential_energy(frames_by_link, positions)
    return total


def work(run: Trajectory) -> tuple[Array, Array]:
    """For each moving joint, the work its drive did on the robot, and the work it took back by braking."""
    drive = run.scenario.drive
    if drive.feedback and not drive.prescribed:  # a held torque
        steps = run.efforts[:-1] * np.diff(run.positions, axis=0)
        return steps.clip(min=0).sum(axis=0), (-steps).clip(min=0).sum(axis=0)
    power = run.efforts * run.speeds
    return time_integral(run, power.clip(min=0)), time_integral(run, (-power).clip(min=0))


def cost_of_transport(run: Trajectory, energy: float) -> float | None:
    """Energy over weight times the distance covered across gravity; None without either."""
    across = float(np.linalg.norm(np.cross(run.displacement, run.scenario.settings.world.gravity)))
    return energy / (run.robot.mass * across) if across > 1e-8 else None


def inverse_dynamics(run: Trajectory) -> Array:
    """The efforts that the equations need for the path that the driven joints took."""
    scenario, columns = run.scenario, run.scenario.plant.columns
    require_modelled(scenario)
    if scenario.settings.elements:
        raise TheoryError(f"{scenario.name}: analysing a run executes none of the code of its `elements`")
    dynamics, speeds = InverseDynamics(scenario.plant), run.speeds[:, columns]
    scripted = scenario.drive.prescribed and scenario.drive.tracks and not run.events
    accelerations = scenario.drive.gait.at(run.time, 2) if scripted else np.gradient(speeds, run.time, axis=0)
    return dynamics.along(run.posture, accelerations)
