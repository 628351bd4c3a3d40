"""The friction of `wheel` tags, which acts along the axle only and is the same at any heading."""

from collections.abc import Sequence
from math import hypot

from linkwright.elements import Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.sim.backends.pybullet.fields import LINK_QUATERNION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.solver import LOCKING_FACTOR
from linkwright.sim.backends.pybullet.world import World

# The anisotropic friction factors along the rolling direction, the axle and the vertical. Any factor along the rolling
# direction would brake the wheel.
_FACTORS = (0.0, 1.0, 0.0)

# On an axle along world x or y, those factors scale one friction direction to nothing. Its residual is then 0/0, which
# erases the residuals before it, and the solver can stop after one iteration. There the factors are magnified and the
# coefficient reduced to match, which leaves room for a rolling factor that the solver can see and that brakes nothing.
_MAGNIFICATION = 1e6
_LEAST_ROLLING_FACTOR = 1e-7  # times √mass; the solver drops a direction whose factor² / mass is below 2e-16
_ALIGNMENT_TOLERANCE = 1e-5


class WheelFriction:
    """Sets the friction of the wheels' probes. `wheels` pairs the index of each probe with its tag."""

    def __init__(self, world: World, wheels: Sequence[tuple[int, Wheel]]) -> None:
        self._client = world.client
        self._body = world.body
        self.coefficients = {index: wheel.friction for index, wheel in wheels}
        """The friction coefficient of each wheel, by the index of its probe."""
        self._aligned: set[int] = set()
        """The probes whose axles lie along world x or y, and which therefore have the magnified factors."""
        rolling_factor = _LEAST_ROLLING_FACTOR * (world.robot.mass / world.units.mass) ** 0.5
        self._magnified_factors = (rolling_factor, _MAGNIFICATION, 0.0)

    def lock(self, locked: bool) -> None:
        """Give each axle more friction than it can use, for the direct solver. After unlocking, call `update`."""
        self._aligned.clear()
        factors = (0.0, LOCKING_FACTOR, 0.0) if locked else _FACTORS
        for index, friction in self.coefficients.items():
            coefficient = MAX_FRICTION if friction else 0.0
            self._client.changeDynamics(self._body, index, lateralFriction=coefficient, anisotropicFriction=factors)

    def update(self, full_grip: bool = False) -> None:
        """Give each axle its own friction at its present heading ψ or, with `full_grip`, the most that PyBullet allows.

        PyBullet limits friction along world x and y separately, so an axle would hold |cos ψ| + |sin ψ| times too much.
        """
        if not self.coefficients:
            return
        body = self._body
        change_dynamics = self._client.changeDynamics
        aligned = self._aligned
        states = self._client.getLinkStates(body, list(self.coefficients), False, True)
        for (index, coefficient), state in zip(self.coefficients.items(), states, strict=True):
            friction = MAX_FRICTION if full_grip and coefficient else coefficient
            x, y, z, w = state[LINK_QUATERNION]
            # Half the size of the axle's components along world x and y.
            axle_x, axle_y = abs(x * y - w * z), abs(0.5 - x * x - z * z)
            if axle_x < _ALIGNMENT_TOLERANCE or axle_y < _ALIGNMENT_TOLERANCE:
                aligned.add(index)
                correction = hypot(axle_x, axle_y) / (axle_x + axle_y) if axle_x + axle_y else 1.0
                reduced = friction * correction / _MAGNIFICATION
                change_dynamics(body, index, -1, reduced, anisotropicFriction=self._magnified_factors)
                continue
            if index in aligned:
                aligned.remove(index)
                change_dynamics(body, index, anisotropicFriction=_FACTORS)
            # The positional arguments are the mass, which -1 leaves as it is, and the friction coefficient.
            change_dynamics(body, index, -1, friction * hypot(axle_x, axle_y) / (axle_x + axle_y))

    def slides(self, index: int, speed: float) -> bool:
        """Return whether an axle moves along itself faster than `speed`, in PyBullet's units, and rises no faster."""
        state = self._client.getLinkState(self._body, index, True, True)
        x, y, z, w = state[LINK_QUATERNION]
        vx, vy, vz = state[LINK_VELOCITY]
        return bool(vz <= speed < 2 * abs(vx * (x * y - w * z) + vy * (0.5 - x * x - z * z)))
