"""Whether collision shapes stay put on the ground, which is when the direct solver gets their friction right."""

from collections.abc import Sequence
from typing import Any

from linkwright.sim.world import ROOT_POSITION, ROOT_SPIN, ROOT_VELOCITY, SPEEDS, Reading, World

_DEFAULT_FRICTION = 0.5  # PyBullet's
_CREEP = 1e-7  # robot sizes a second; the softness of the contacts lets them slide slower than this


class ShapeFriction:
    def __init__(self, world: World) -> None:
        self._world = world
        self._size = world.size / world.units.length
        coefficients = {
            world.links[link.name]: dict(link.contact).get("lateral_friction", _DEFAULT_FRICTION)
            for link in world.robot.links
            if link.collisions
        }
        self._coefficients = {index: friction for index, friction in coefficients.items() if friction}

    def stick(self, points: Sequence[Any], reading: Reading) -> bool:
        """Whether, of PyBullet's contact `points` on shapes, none slides and none has more friction than it can."""
        if not self._coefficients:
            return True
        by_link: dict[int, list[Any]] = {}
        for point in points:
            _, _, _, link, _, place, _, _, _, normal, first, _, second, _ = point
            if link in self._coefficients and (normal > 0 or first or second):
                by_link.setdefault(link, []).append((place, normal, first, second))
        return all(self._holds(link, loaded, reading) for link, loaded in by_link.items())

    def _holds(self, link: int, loaded: list[Any], reading: Reading) -> bool:
        # How the points of one link share their friction is not unique, so only the sums are held to the limit.
        places, normals, *frictions = zip(*loaded, strict=True)
        if max(sum(map(abs, friction)) for friction in frictions) > self._coefficients[link] * sum(normals):
            return False
        world = self._world
        if link < 0:
            centre, velocity, spin = reading[ROOT_POSITION], reading[ROOT_VELOCITY], reading[ROOT_SPIN]
        else:
            centre, *_, velocity, spin = world.client.getLinkState(world.body, link, True, True)
        # The link's velocity is known in the new pose, and the solver held it in the old one.
        turning = sum(map(abs, reading[SPEEDS] + reading[ROOT_SPIN]))
        allowed = self._size * (_CREEP + world.step * turning * turning)
        (vx, vy, _), (wx, wy, wz) = velocity, spin
        for place in places:
            x, y, z = (place[k] - centre[k] + world.step * velocity[k] for k in range(3))
            if abs(vx + wy * z - wz * y) > allowed or abs(vy + wz * x - wx * z) > allowed:
                return False
        return True
