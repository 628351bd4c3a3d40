"""Measures the friction that collision shapes had in a step, for the check against Coulomb's law."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from linkwright.core.config import Vec3
from linkwright.sim.backends.pybullet.coulomb import ContactLoad, StickingThreshold
from linkwright.sim.backends.pybullet.fields import LINK_ANGULAR_VELOCITY, LINK_POSITION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.world import ROOT_ANGULAR_VELOCITY, ROOT_POSITION, ROOT_VELOCITY, RawState, World

_DEFAULT_FRICTION = 0.5  # PyBullet's coefficient for a link without a <contact>


class ShapeFriction:
    """The friction of collision shapes. PyBullet limits it along world x and y separately, each by the load."""

    def __init__(self, world: World, sticking: StickingThreshold) -> None:
        self._world = world
        self._sticking = sticking
        self._link_names = {index: link.name for index, link in world.colliding_links.items()}
        coefficients = {
            index: dict(link.contact).get("lateral_friction", _DEFAULT_FRICTION)
            for index, link in world.colliding_links.items()
        }
        self.coefficients = {index: friction for index, friction in coefficients.items() if friction}
        """The friction coefficient of each link that has collision shapes and any friction, by index."""

    def contact_loads(self, points: Sequence[Any], state: RawState) -> Iterator[ContactLoad]:
        """Yield a load for world x and one for world y, for each link among PyBullet's contact `points`."""
        by_link: dict[int, list[tuple[Vec3, float, float, float]]] = {}
        for _, _, _, index, _, position, _, _, _, normal, along_y, _, along_x, _ in points:
            if index in self.coefficients and (normal > 0 or along_x or along_y):
                by_link.setdefault(index, []).append((position, normal, along_x, along_y))
        for index, loaded_points in by_link.items():
            # How the points of one link share their friction is not unique, so only the sums are held to the limit.
            positions, normals, *frictions = zip(*loaded_points, strict=True)
            for axis, friction in enumerate(frictions):
                load_needed = sum(map(abs, friction)) / self.coefficients[index]
                yield ContactLoad(sum(normals), load_needed, partial(self._slides, index, positions, state, axis))

    def _slides(self, index: int, positions: Sequence[Vec3], state: RawState, axis: int) -> bool:
        """Return whether a link slides along world x (`axis` 0) or y (1), at any of the `positions`.

        These are where it touched the ground before the step.
        """
        world = self._world
        threshold = self._sticking.speed(self._link_names[index], state) * world.size_in_units
        if index < 0:
            com = state[ROOT_POSITION]
            velocity = state[ROOT_VELOCITY]
            wx, wy, wz = state[ROOT_ANGULAR_VELOCITY]
        else:
            link_state = world.client.getLinkState(world.body, index, True, True)
            com = link_state[LINK_POSITION]
            velocity = link_state[LINK_VELOCITY]
            wx, wy, wz = link_state[LINK_ANGULAR_VELOCITY]
        vx, vy, _ = velocity
        for position in positions:
            # The lever arm from where the centre of mass was before the step.
            x, y, z = [position[k] - com[k] + world.time_step * velocity[k] for k in range(3)]
            speed = vx + wy * z - wz * y if axis == 0 else vy + wz * x - wx * z
            if abs(speed) > threshold:
                return True
        return False
