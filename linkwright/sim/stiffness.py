"""The stiffness and damping of elements that have only a `numeric` method, found by finite differences."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.elements.laws import Forces
from linkwright.elements.named import NamedElement
from linkwright.robots.description import Robot
from linkwright.robots.inertia import apparent_mass_matrix
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import coordinate_sizes
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.coordinates import GeneralisedCoordinates, readers
from linkwright.trajectory.events import EventLog

_CHANGE = 1e-6  # of a coordinate in a finite difference, in radians or robot sizes
_QUIET = 1e-9  # rad/s, or robot sizes a second; a change of speed below this shows only rounding
_ABRUPT = 0.25  # of the largest acceleration


def free_coordinates(scenario: Scenario, saturated: Collection[str] = ()) -> list[int]:
    """The generalised coordinates that forces can move: not a fixed base, nor prescribed joints unless `saturated`."""
    free = list(range(6)) if scenario.free_base else []
    for index, name in enumerate(scenario.robot.independent):
        if name not in scenario.prescribed or name in saturated:
            free.append(6 + index)
    return free


def fastest_rate(mass: Array, stiffness: Array, damping: Array) -> float:
    """The highest natural frequency or rate of decay, in 1/s."""
    whitening = np.linalg.inv(np.linalg.cholesky(mass))
    decay, squared_frequency = np.linalg.eigvalsh(whitening @ np.array([damping, stiffness]) @ whitening.T)[:, -1]
    return float(max(decay, math.sqrt(max(squared_frequency, 0.0))))


def stiffness_and_damping(
    scenario: Scenario, elements: Sequence[NamedElement], state: RobotState, time: float, free: list[int]
) -> tuple[Array, Array]:
    """The symmetric parts of the elements' stiffness and damping in the `free` coordinates, by finite differences.

    Both points of a difference lie on one side of `state`, so a law that jumps there, as dry friction does at rest,
    does not pass for an endlessly steep one.
    """
    robot = scenario.engine_robot
    coordinates = GeneralisedCoordinates(robot, state)
    changes = _CHANGE * coordinate_sizes(robot, scenario.free_base)
    near = np.diag(changes)[free]
    still = np.zeros_like(near)
    aside = still + near.sum(axis=0)  # a damper has no direction where its two ends meet
    displacements = np.vstack([near, 2 * near, aside, aside])
    velocities = coordinates.velocity_of(state) + np.vstack([still, still, near, 2 * near])
    generalised = []
    for reader in readers(robot, coordinates.varied(displacements, velocities)):
        forces = Forces()
        for named in elements:
            named.numeric_force(time, reader, forces)
        generalised.append(coordinates.generalised(forces)[free])
    moved, moved_twice, moving, moving_twice = np.reshape(generalised, (4, len(free), len(free)))
    stiffness, damping = (moved - moved_twice) / changes[free, None], (moving - moving_twice) / changes[free, None]
    return (stiffness + stiffness.T) / 2, (damping + damping.T) / 2


def log_stiff_elements(scenario: Scenario, elements: Sequence[NamedElement], steps: Steps, log: EventLog) -> None:
    """Log an event if the elements have become too stiff for the step, in a pose that could not be foreseen.

    That makes an acceleration change abruptly from one step to the next, so they are examined where one does so most.
    """
    robot, free = scenario.engine_robot, free_coordinates(scenario)
    sizes = coordinate_sizes(robot, scenario.free_base)
    changes = ((_speeds(robot, steps.after) - _speeds(robot, steps.before)) / sizes)[:, free]
    jerks = np.abs(np.diff(changes, axis=0))
    jerks[jerks < np.maximum(_ABRUPT * np.abs(changes).max(axis=0), _QUIET)] = 0.0
    if not jerks.any():
        return
    worst = int(jerks.max(axis=1).argmax())
    time_step = steps.times[worst + 1] - steps.times[worst]
    for row in (worst, worst + 1):
        state, time = steps.before[row], float(steps.times[row])
        mass = apparent_mass_matrix(robot, GeneralisedCoordinates(robot, state).motions)[np.ix_(free, free)]
        with suppress(SimulationError):  # a law that fails beside the run's path has not failed on it
            each = [stiffness_and_damping(scenario, [named], state, time, free) for named in elements]
            if time_step * fastest_rate(mass, *np.sum(each, axis=0)) > 1:
                rates = [fastest_rate(mass, *matrices) for matrices in each]
                log.add("stiff", elements[int(np.argmax(rates))].name, time)
                return


def _speeds(robot: Robot, states: RobotState) -> Array:
    return np.hstack([states.root.velocity, states.root.angular_velocity, states.speeds[:, robot.independent_indices]])
