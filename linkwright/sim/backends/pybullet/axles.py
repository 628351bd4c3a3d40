"""The friction of `wheel` tags: along the axle only, and alike at any heading."""

from collections.abc import Sequence
from math import hypot

from linkwright.elements import Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.sim.backends.pybullet.solver import LOCKING_FACTOR
from linkwright.sim.backends.pybullet.world import World

_FACTORS = (0.0, 1.0, 0.0)  # along the rolling direction, the axle and the vertical; a rolling factor is a brake
# On an axle along world x or y, those factors scale one friction direction to nothing. Its residual is then 0/0, which
# erases the residuals before it, and the solver can stop after one iteration. There the factors are magnified and the
# coefficient reduced to match, which leaves room for a rolling factor that the solver can see and that brakes nothing.
_MAGNIFIED = 1e6
_VISIBLE = 1e-7  # times the root of the mass; the solver drops a direction whose factor² / mass is below 2e-16
_ALIGNED = 1e-5


class Axles:
    """`wheels` pairs each tag with PyBullet's number for its probe."""

    def __init__(self, world: World, wheels: Sequence[tuple[int, Wheel]]) -> None:
        self._client = world.client
        self._body = world.body
        self.frictions = {index: wheel.friction for index, wheel in wheels}
        self._aligned: set[int] = set()
        self._magnified = (_VISIBLE * (world.robot.mass / world.units.mass) ** 0.5, _MAGNIFIED, 0.0)

    def lock(self, locked: bool) -> None:
        """For the direct solver, give each axle more friction than it can use; or go back to `grip`."""
        self._aligned.clear()
        factors = (0.0, LOCKING_FACTOR, 0.0) if locked else _FACTORS
        for index, friction in self.frictions.items():
            most = MAX_FRICTION if friction else 0.0
            self._client.changeDynamics(self._body, index, lateralFriction=most, anisotropicFriction=factors)

    def grip(self, fully: bool = False) -> None:
        """Give each axle its own friction at any heading ψ or, if `fully`, the most that PyBullet allows.

        PyBullet limits friction along world x and y apart, so an axle would hold |cos ψ| + |sin ψ| times too much.
        """
        if not self.frictions:
            return
        body, change, aligned = self._body, self._client.changeDynamics, self._aligned
        states = self._client.getLinkStates(body, list(self.frictions), False, True)
        for (index, own), state in zip(self.frictions.items(), states, strict=True):
            friction = MAX_FRICTION if fully and own else own
            x, y, z, w = state[1]
            east, north = abs(x * y - w * z), abs(0.5 - x * x - z * z)
            if east < _ALIGNED or north < _ALIGNED:
                aligned.add(index)
                share = hypot(east, north) / (east + north) if east + north else 1.0
                change(body, index, -1, friction * share / _MAGNIFIED, anisotropicFriction=self._magnified)
                continue
            if index in aligned:
                aligned.remove(index)
                change(body, index, anisotropicFriction=_FACTORS)
            change(body, index, -1, friction * hypot(east, north) / (east + north))

    def slides(self, index: int, speed: float) -> bool:
        """Whether an axle moves along itself faster than `speed`, in PyBullet's units, and does not rise as fast."""
        _, (x, y, z, w), *_, (vx, vy, vz), _ = self._client.getLinkState(self._body, index, True, True)
        return bool(vz <= speed < 2 * abs(vx * (x * y - w * z) + vy * (0.5 - x * x - z * z)))
