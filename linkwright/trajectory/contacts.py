"""The contacts of a run in which only wheels, casters and feet touch a plane, from the forces that it recorded."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Support, Wheel
from linkwright.robots.description import Robot
from linkwright.robots.ground import lowest_point
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.scenario import Scenario
from linkwright.world.contacts import Contacts, joined


def support_contacts(
    scenario: Scenario, robot: Robot, times: Array, states: RobotState, channels: Mapping[str, Array]
) -> Contacts:
    """Return one contact for each support and sample with a load. That of a `wheel` tag is midway along its axle."""
    environment = scenario.environment
    axes, bodies = environment.ground.axes, environment.bodies
    parts = []
    frames = state_in_axes(states, axes).frames(robot)
    columns: Counter[str] = Counter()
    for support in robot.tagged(Support):
        if support.force_channel not in channels:
            continue
        column = columns[support.tag]
        columns[support.tag] += 1
        number = robot.link_index(support.link)
        force = channels[str(support.force_channel)][:, column]
        point = lowest_point(support, frames[number])
        if (measured := channels.get(f"{support.tag}_slip")) is not None:
            slip = np.abs(measured[:, column])
        elif isinstance(support, Wheel):
            slip = np.zeros(len(times))  # the theory holds it at zero
        else:
            slip = np.linalg.norm(frames[number].velocity_at(point)[:, :2], axis=1)
        pairs, normal = np.tile((number, len(bodies) - 1), (len(times), 1)), np.tile(axes[:, 2], (len(times), 1))
        table = np.column_stack([pairs, times, point @ axes.T, normal, force, slip])
        parts.append(Contacts(table[force @ axes[:, 2] > 0], bodies))
    contacts = joined(parts, bodies)
    return contacts[np.argsort(contacts.time, kind="stable")]
