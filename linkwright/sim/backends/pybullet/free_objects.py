"""Keeps the states of the free objects, so that a step can be undone and a run can record them."""

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import from_quaternion, rotate
from linkwright.sim.backends.pybullet.body import principal_inertia
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.scenery import Scenery
from linkwright.sim.backends.pybullet.world import (
    ROOT_ANGULAR_VELOCITY,
    ROOT_POSITION,
    ROOT_QUATERNION,
    ROOT_VELOCITY,
    RawState,
    World,
)

ObjectStates = list[RawState]
"""The state of each free object, like that of a robot without joints."""


class FreeObjects:
    """The objects that have a mass."""

    def __init__(self, world: World, scenery: Scenery) -> None:
        self._world = world
        self.bodies = scenery.free
        links = [scenery.objects[body].link for body in self.bodies]
        self._centres = np.reshape([link.com for link in links], (-1, 3))
        self._principal_axes = np.reshape([principal_inertia(link)[1] for link in links], (-1, 3, 3))
        self._start = scenery.starting_states()
        self.history: list[ObjectStates] = []
        """Their states at the last `record`, and after each step since."""
        self.restart()

    def restart(self) -> None:
        self.history = [self._start]
        self.previous = self._start
        """Their states before the last step."""
        self.undo()

    def undo(self) -> None:
        """Put them back where the last step left them."""
        client = self._world.client
        for body, state in zip(self.bodies, self.history[-1], strict=True):
            client.resetBasePositionAndOrientation(body, state[ROOT_POSITION], state[ROOT_QUATERNION])
            client.resetBaseVelocity(body, state[ROOT_VELOCITY], state[ROOT_ANGULAR_VELOCITY])

    def after_step(self) -> None:
        self.previous = self.history[-1]
        self.history.append(self.read())

    def read(self) -> ObjectStates:
        connection = self._world.client.id
        states = []
        for body in self.bodies:
            com, quaternion = pybullet.getBasePositionAndOrientation(body, connection)
            velocity, angular_velocity = pybullet.getBaseVelocity(body, connection)
            states.append(com + quaternion + velocity + angular_velocity)
        return states

    def decode(self, states: list[ObjectStates]) -> Frame:
        """Return the objects' own frames in SI units and world axes, with the leading axes (states, objects)."""
        table: Array = np.array(states).reshape(len(states), len(self.bodies), 13)
        table[~np.isfinite(table).all(axis=-1), ROOT_QUATERNION] = (0, 0, 0, 1)
        rotation = from_quaternion(table[..., ROOT_QUATERNION].reshape(-1, 4)).reshape(*table.shape[:2], 3, 3)
        rotation = rotation @ self._principal_axes.swapaxes(1, 2)
        arm, spin = rotate(rotation, self._centres), table[..., ROOT_ANGULAR_VELOCITY]
        length = self._world.units.length
        xyz, velocity = length * table[..., ROOT_POSITION] - arm, length * table[..., ROOT_VELOCITY] - cross(spin, arm)
        return in_axes(Frame(xyz, rotation, velocity, spin), self._world.axes.T)
