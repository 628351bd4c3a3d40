"""Adds up how far the friction of anisotropic feet on a plane was from their law, and logs an event if that matters."""

from math import hypot

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Foot
from linkwright.sim.backends.pybullet.coulomb import SLIP_SPEED
from linkwright.sim.backends.pybullet.feet import LEAST_COEFFICIENT
from linkwright.sim.backends.pybullet.world import World
from linkwright.trajectory.events import EventLog

_EVENT_ABOVE = 0.05  # of the impulse of a foot's friction
_LAG = 3.0  # steps; friction takes about as long to follow a slip that starts, turns or reverses


class FootErrors:
    """The running totals of one run. Forces and velocities are in SI units and the axes of the ground."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._mass_on_a_foot = world.robot.mass / (len(world.scenario.supports) or 1)
        self._totals: dict[int, Array] = {}
        """By the index of a foot's probe, the impulses of its error and of its friction so far."""

    def add(self, index: int, foot: Foot, ahead: Array, slip: Array, force: Array, times: Array, log: EventLog) -> None:
        """Take in some steps of one foot.

        Args:
            index: The index of its probe.
            foot: Its tag.
            ahead: Its forward direction in each step, which need not be level.
            slip: The velocity of its lowest point at the end of each step.
            force: The ground's force on it.
            times: When each step began.
            log: Where the event goes.
        """
        world = self._world
        fall = hypot(*world.scenario.settings.world.gravity) * world.time_step  # the speed that a step's weight gives
        to_foot = np.exp(-1j * np.arctan2(ahead[:, 1], ahead[:, 0]))
        velocity, friction = ((each[:, 0] + 1j * each[:, 1]) * to_foot for each in (slip, force))
        load = force[:, 2].clip(min=0)
        forward, backward, sideways = np.maximum([foot.forward, foot.backward, foot.sideways], LEAST_COEFFICIENT)
        grip = max(forward, backward, sideways)

        load_needed = np.hypot(friction.real / np.where(friction.real > 0, backward, forward), friction.imag / sideways)
        excess = np.abs(friction) * (1 - load / np.maximum(load_needed, 1e-300)).clip(min=0)

        # Of all forces within the ellipse, a foot that slides has the one that dissipates most.
        speed = np.maximum(np.abs(velocity), 1e-100)
        direction = velocity / speed
        lengthwise = np.where(velocity.real > 0, forward, backward)
        reach = np.maximum(np.hypot(lengthwise * direction.real, sideways * direction.imag), 1e-100)
        exact = -load * (lengthwise**2 * direction.real + 1j * sideways**2 * direction.imag) / reach
        # A slip that friction can turn within the lag has no sharp direction, so only the power has to be right.
        blur = _LAG * grip**2 * load * fall / speed
        miss = np.maximum(np.abs(((friction - exact) * direction.conj()).real), np.abs(friction - exact) - blur)

        # A foot creeps while its friction turns, by a distance that shrinks with the square of the time step.
        slides = speed > max(SLIP_SPEED * world.size, grip * fall)
        errors, sizes = np.where(slides, (miss, np.abs(exact)), (excess, np.abs(friction) * (excess > 0)))
        totals = self._totals.get(index, np.zeros((2, 1))) + world.time_step * np.cumsum([errors, sizes], axis=1)
        if len(times):
            self._totals[index] = totals[:, -1:]
        error, size = totals
        least = _LAG * grip * self._mass_on_a_foot * fall
        steps = np.flatnonzero(error > _EVENT_ABOVE * size + least)
        if len(steps):
            log.add_friction_error(foot.link, times[steps[0]], min(1.0, error[steps[-1]] / (size[steps[-1]] or 1e-300)))
