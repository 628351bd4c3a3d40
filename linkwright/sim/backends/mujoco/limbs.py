"""Which steps MuJoCo can take by itself, and which links may slide on the ground meanwhile.

MuJoCo's friction throws a sliding contact off the ground at the coefficient times its slip. A whole body would hop.
The end of a limb is light, and is pressed back within a step or two, so there that changes little. Feet scuff in nearly
every step of a gait, and correcting those steps would make a legged robot thirty times slower.
"""

import numpy as np

from linkwright.elements import Loop, Wheel
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import independent_joints
from linkwright.robots.ground import links_against_ground
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.scenario import Scenario

_LIGHT = 5.0  # a limb's joints let a force move it this many times more than the force would move the whole robot
_ROOT = list(range(6))


def steps_natively(scenario: Scenario) -> bool:
    """Return whether MuJoCo can take any step by itself. Its sensors tell only contacts with the ground apart."""
    world, robot = scenario.settings.world, scenario.engine_robot
    axles_on_terrain = not scenario.environment.is_plane and robot.tagged(Wheel)
    bounces = world.restitution or (world.ground and any(dict(link.contact).get("restitution") for link in robot.links))
    backlash = any(actuator.backlash for actuator in robot.actuators.values())
    return not (world.objects or world.self_collision or axles_on_terrain or bounces or backlash or robot.tagged(Loop))


def limbs(scenario: Scenario) -> set[str]:
    """Return the links whose shapes keep MuJoCo's own contact with the ground.

    Those are the links of a free robot that its joints, unless prescribed, let give way to the ground at the start.
    """
    robot, start, world = scenario.engine_robot, scenario.engine_start, scenario.settings.world
    independent = independent_joints(robot)
    joints = [
        6 + number
        for number, joint in enumerate(independent)
        if joint.name not in scenario.prescribed and joint.lower < joint.upper
    ]
    shaped = [link for link in links_against_ground(robot) if link.collisions]
    if not (scenario.free_base and world.ground and joints and shaped and steps_natively(scenario)):
        return set()
    motions = unit_motions(robot, start.positions)
    mass, up = mass_matrix(robot, motions), scenario.environment.ground.axes[:, 2] @ start.root.rotation
    rows = []
    for link in shaped:
        frame = motions[robot.link_index(link.name)]
        centre = np.vstack([bounding_corners(shape) for shape in link.collisions]).mean(axis=0)
        rows.append(np.broadcast_to(frame.velocity_at(frame.point(centre)) @ up, len(mass)))
    jacobians = np.array(rows)
    jointed, rigid = (
        (jacobians[:, free] * np.linalg.solve(mass[np.ix_(free, free)], jacobians[:, free].T).T).sum(axis=1)
        for free in (_ROOT + joints, _ROOT)
    )
    return {link.name for link, extra in zip(shaped, jointed - rigid, strict=True) if extra * robot.mass > _LIGHT}
