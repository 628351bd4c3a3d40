"""The energy of a run, from its recorded motion alone."""

import numpy as np

from linkwright.robots.rotations import Array, unturn
from linkwright.robots.tags import Spring
from linkwright.trajectory import Trajectory


def mechanical_energy(run: Trajectory) -> Array:
    """Kinetic energy, plus the potential of gravity, loads and springs, over time."""
    robot, frames, settings, total = run.robot, run.frames(), run.scenario.settings, np.zeros(len(run.time))
    for link, frame in zip(robot.links, frames, strict=True):
        centre, spin = frame.point(link.com), unturn(frame.rotation, frame.angular_velocity)
        total += (link.mass * frame.velocity_at(centre) ** 2 + spin @ link.inertia * spin).sum(axis=1) / 2
        total -= link.mass * centre @ settings.world.gravity
    for load in settings.loads:
        total -= frames[robot.link_index(load.link)].point(load.xyz) @ load.force
    for spring in robot.tagged(Spring):
        total += spring.stiffness * (run.joint(spring.joint) - spring.rest) ** 2 / 2
    return total
