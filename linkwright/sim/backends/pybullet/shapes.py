"""The friction that collision shapes had in a step."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from linkwright.sim.backends.pybullet.coulomb import Creep, Grip
from linkwright.sim.backends.pybullet.world import ROOT_POSITION, ROOT_SPIN, ROOT_VELOCITY, Reading, World

_DEFAULT_FRICTION = 0.5  # PyBullet's


class ShapeFriction:
    """PyBullet limits it along world x and y apart, each to the coefficient times the load."""

    def __init__(self, world: World, creep: Creep) -> None:
        self._world = world
        self._creep = creep
        self._names = {index: name for name, index in world.links.items()}
        coefficients = {
            world.links[link.name]: dict(link.contact).get("lateral_friction", _DEFAULT_FRICTION)
            for link in world.robot.links
            if link.collisions
        }
        self.coefficients = {index: friction for index, friction in coefficients.items() if friction}

    def grips(self, points: Sequence[Any], reading: Reading) -> Iterator[Grip]:
        """One for each axis of each link among PyBullet's contact `points`."""
        by_link: dict[int, list[Any]] = {}
        for _, _, _, link, _, place, _, _, _, normal, along_y, _, along_x, _ in points:
            if link in self.coefficients and (normal > 0 or along_x or along_y):
                by_link.setdefault(link, []).append((place, normal, along_x, along_y))
        for link, loaded in by_link.items():
            # How the points of one link share their friction is not unique, so only the sums are held to the limit.
            places, normals, *frictions = zip(*loaded, strict=True)
            for axis, friction in enumerate(frictions):
                least_load = sum(map(abs, friction)) / self.coefficients[link]
                yield Grip(sum(normals), least_load, partial(self._slides, link, places, reading, axis))

    def _slides(self, link: int, places: Sequence[Any], reading: Reading, axis: int) -> bool:
        """`places` are where the link touched before the step."""
        world = self._world
        creep = self._creep.speed(self._names[link], reading) * world.size_in_units
        if link < 0:
            centre, velocity, spin = reading[ROOT_POSITION], reading[ROOT_VELOCITY], reading[ROOT_SPIN]
        else:
            centre, *_, velocity, spin = world.client.getLinkState(world.body, link, True, True)
        (vx, vy, _), (wx, wy, wz) = velocity, spin
        arms = ([place[k] - centre[k] + world.step * velocity[k] for k in range(3)] for place in places)
        return any(abs(vy + wz * x - wx * z if axis else vx + wy * z - wz * y) > creep for x, y, z in arms)
