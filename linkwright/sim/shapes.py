"""Whether the direct solver gave collision shapes the friction that PyBullet's own law calls for."""

from collections.abc import Sequence
from typing import Any

from linkwright.sim.world import ROOT_POSITION, ROOT_SPIN, ROOT_VELOCITY, Reading, World

_DEFAULT_FRICTION = 0.5  # PyBullet's


class ShapeFriction:
    """That law limits friction along world x and y apart, each to the coefficient times the load."""

    def __init__(self, world: World) -> None:
        self._world = world
        coefficients = {
            world.links[link.name]: dict(link.contact).get("lateral_friction", _DEFAULT_FRICTION)
            for link in world.robot.links
            if link.collisions
        }
        self.coefficients = {index: friction for index, friction in coefficients.items() if friction}

    def is_obeyed(self, points: Sequence[Any], reading: Reading, slack: float, creep: float) -> bool:
        """Whether no link has more friction than its load allows, and none that slides has less.

        Args:
            points: PyBullet's contact points.
            reading: The state after the step.
            slack: By how much a load may differ from the one that its friction was computed for.
            creep: The speed below which a point does not count as sliding.
        """
        by_link: dict[int, list[Any]] = {}
        for _, _, _, link, _, place, _, _, _, normal, along_y, _, along_x, _ in points:
            if link in self.coefficients and (normal > 0 or along_x or along_y):
                by_link.setdefault(link, []).append((place, normal, along_x, along_y))
        for link, loaded in by_link.items():
            # How the points of one link share their friction is not unique, so only the sums are held to the limit.
            places, normals, *frictions = zip(*loaded, strict=True)
            spare = [sum(normals) - sum(map(abs, friction)) / self.coefficients[link] for friction in frictions]
            if min(spare) < -slack:
                return False
            speeds = self._sliding(link, places, reading)
            if any(speed > creep and unused > slack for speed, unused in zip(speeds, spare, strict=True)):
                return False
        return True

    def _sliding(self, link: int, places: Sequence[Any], reading: Reading) -> tuple[float, float]:
        """The highest speeds along x and y of a link's material at places that are given before the step."""
        world = self._world
        if link < 0:
            centre, velocity, spin = reading[ROOT_POSITION], reading[ROOT_VELOCITY], reading[ROOT_SPIN]
        else:
            centre, *_, velocity, spin = world.client.getLinkState(world.body, link, True, True)
        (vx, vy, _), (wx, wy, wz) = velocity, spin
        arms = [[place[k] - centre[k] + world.step * velocity[k] for k in range(3)] for place in places]
        return max(abs(vx + wy * z - wz * y) for _, y, z in arms), max(abs(vy + wz * x - wx * z) for x, _, z in arms)
