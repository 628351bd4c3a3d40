"""The motion of a robot whose inertia is negligible beside dry friction: Coulomb drag, or the friction of feet.

Such friction depends on the direction of sliding and not on its speed, so doubling ṙ doubles ξ. But ξ is not linear in
ṙ, and has no closed form. It is found by Newton's method on the balance of forces. The laws round the friction off
below a `creep` speed, and the solution is followed from that speed to ones at which the rounding is negligible.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import rotate
from linkwright.theory.continuation import Continuation, Rows, solve_rows
from linkwright.theory.inertial import InertialReduction

_FASTEST = 1e7  # the speed that stands for the limit without creep, as a multiple of the creep speed
_LEAST_DIRECTIONS = 16  # pairs of opposite ones


class Balance(NamedTuple):
    """The motion at which the friction on the body balances. Arrays have a row for each pair of r and ṙ."""

    velocity: Array
    """u = (ξ, ṙ)."""
    power: Array
    """The power that dry friction dissipates, in W."""
    efforts: Array
    """The efforts on r against that friction and viscous damping."""
    by_shape: Array
    """The derivative of ξ by r, shape (rows, entries of ξ, shape variables), if it was asked for."""


class _Functions(NamedTuple):
    """Functions of r, ṙ, z and the parameters.

    z is the body's velocity along the directions that its wheels allow, in robot sizes or radians a second.
    """

    newton: ca.Function
    """The force along those directions, and its derivatives by z and by a common factor of ṙ and z."""
    forces: ca.Function
    """u, the generalised force on it, and the part of that force which the joints must supply."""
    slopes: ca.Function
    """The derivatives of that first force by z and by r, and then those of ξ."""


@lru_cache(maxsize=8)
def _functions_of(inertial: InertialReduction) -> _Functions:
    model, body, shape, speed = inertial.model, inertial.body, inertial.shape, inertial.speed
    z = ca.SX.sym("z", inertial.directions.size2())
    scales = ca.diag(1 / model.scales[list(inertial.group.entries)])
    directions = inertial.directions @ ca.diag(1 / ca.sqrt(ca.sum1((scales @ inertial.directions) ** 2)).T)
    # A motion of the joints that the wheels allow. The body's motion along `directions` is added to it.
    lift = inertial.horizontal_lift if inertial.wheels.size1() else ca.SX.eye(inertial.mass.size1())[:, body.stop :]
    twist = lift[body, :] @ speed + directions @ z
    u = ca.vertcat(twist, speed)
    force = inertial.force_at(inertial.at_origin, u)
    residual = directions.T @ force[body]
    by_z = ca.jacobian(residual, z)
    motion = ca.vertcat(speed, z)
    inputs = [shape, speed, z, model.parameters]
    slopes = [by_z, ca.jacobian(residual, shape), ca.jacobian(twist, z), ca.jacobian(twist, shape)]
    return _Functions(
        compile_function("balance", inputs, [residual, by_z, ca.jtimes(residual, motion, motion)]),
        compile_function("friction", inputs, [u, force, -lift.T @ force]),
        compile_function("slopes", inputs, slopes),
    )


class RateIndependent(ABC):
    """A body velocity that doubles when ṙ does, and the linear connection and the metric that are fitted to it.

    Args:
        scales: A large change in each entry of u: the robot's size, or a radian.
        body: Where ξ is in u.
    """

    def __init__(self, scales: Array, body: slice) -> None:
        self._body = body
        self._body_scales, self._shape_scales = np.split(scales, [body.stop])
        self.directions = _unit_directions(len(self._shape_scales)) * self._shape_scales
        """The values of ṙ, one in each row, to which the connection and the metric are fitted."""
        self._last_fit: tuple[bytes, Balance] | None = None

    @abstractmethod
    def solve(self, shapes: Array, speeds: Array, with_slopes: bool = False) -> Balance:
        """Return the balance for each row of r and of ṙ."""

    def _sampled(self, shapes: Array, with_slopes: bool = False) -> Balance:
        """Return the balance at each shape for each of `directions`, in arrays that begin (shapes, directions)."""
        key = shapes.tobytes()
        if self._last_fit is None or self._last_fit[0] != key or (with_slopes and not self._last_fit[1].by_shape.size):
            count = len(self.directions)
            balance = self.solve(shapes.repeat(count, axis=0), np.tile(self.directions, (len(shapes), 1)), with_slopes)
            parts = (part.reshape(len(shapes), count, *part.shape[1:]) for part in balance)
            self._last_fit = key, Balance(*parts)
        return self._last_fit[1]

    def connection(self, shapes: Array) -> Array:
        """Return the A(r) for which −A·ṙ is nearest to ξ over all directions of ṙ, by least squares."""
        return -(np.linalg.pinv(self.directions) @ self._sampled(shapes).velocity[..., self._body]).swapaxes(1, 2)

    def connection_derivatives(self, shapes: Array) -> Array:
        """Return the derivatives of `connection`, with an axis for the shape variables at the end."""
        return -np.einsum("jd,sdak->sajk", np.linalg.pinv(self.directions), self._sampled(shapes, True).by_shape)

    def misfit(self, shapes: Array) -> Array:
        """Return the RMS error of −A·ṙ over the RMS of ξ, with lengths in robot sizes. It is 0 if ξ is."""
        twists = self._sampled(shapes).velocity[..., self._body]
        errors = twists + rotate(self.connection(shapes)[:, None], self.directions)
        error, size = (np.linalg.norm(part / self._body_scales, axis=(1, 2)) for part in (errors, twists))
        return error / np.maximum(size, 100 / _FASTEST * np.sqrt(len(self.directions)))

    def metric(self, shapes: Array) -> Array:
        """Return the M̃(r) for which ṙᵀ·M̃·ṙ is nearest to the square of the dissipated power, by least squares."""
        count = len(self._shape_scales)
        units = self.directions / self._shape_scales
        products = (units[:, :, None] * units[:, None]).reshape(len(units), -1)
        entries = self._sampled(shapes).power ** 2 @ np.linalg.pinv(products, 1e-10).T
        return entries.reshape(len(shapes), count, count) / np.outer(self._shape_scales, self._shape_scales)


class DryFriction(RateIndependent):
    """Solves for the body velocity of a robot under dry friction, whose supports all stay on the ground.

    Args:
        name: The scenario's name, for messages.
        inertial: The robot's reduction with inertia, which gives the variables and the wheels.
        values: Those of the model's parameters.
        creep: The least and the greatest creep speed of the laws, in robot sizes a second.
        scales: A large change in each entry of u: the robot's size, or a radian.
    """

    def __init__(
        self, name: str, inertial: InertialReduction, values: Array, creep: tuple[float, float], scales: Array
    ) -> None:
        super().__init__(scales, inertial.body)
        self._name = name
        self._functions = _functions_of(inertial)
        self._values = values
        self._slowest, self._fastest = creep[0] / 10, creep[1] * _FASTEST
        self._free_count = inertial.directions.size2()

    def other_forces(self, shapes: Array) -> tuple[float, float]:
        """Return the force on the body at rest, and its part that grows with speed, as shares of the dry friction."""
        random = np.random.default_rng(0)
        speeds = self._fastest * random.uniform(-1, 1, shapes.shape) * self._shape_scales
        z = self._fastest * random.uniform(-1, 1, (len(shapes), self._free_count))
        rest, fast, faster = (
            evaluate(self._functions.newton, shapes, factor * speeds, factor * z, self._values)[0]
            for factor in (0, 1, 2)
        )
        friction = np.abs(2 * fast - faster - rest).max(initial=1e-300)
        return np.abs(rest).max(initial=0) / friction, np.abs(faster - fast).max(initial=0) / friction

    def solve(self, shapes: Array, speeds: Array, with_slopes: bool = False) -> Balance:
        """Return the balance for each row of r and of ṙ.

        Raises:
            TheoryError: Newton's method found none.
        """
        sizes = np.linalg.norm(speeds / self._shape_scales, axis=1, keepdims=True)
        unit_speeds = speeds / np.where(sizes > 0, sizes, 1)
        fast = [self._fastest * part for part in (unit_speeds, self._follow(shapes, unit_speeds))]

        def at(factor: Array | float) -> list[Array]:
            outputs = evaluate(self._functions.forces, shapes, factor * fast[0], factor * fast[1], self._values)
            return [output[..., 0] for output in outputs]

        # Each force is a sum of a part at rest, of dry friction, and of a part that grows with speed.
        to_given = sizes / self._fastest
        (velocity, *once), (_, *twice), (_, *at_rest) = at(1.0), at(2.0), at(0.0)
        friction, dry_efforts = (2 * one - two - rest for one, two, rest in zip(once, twice, at_rest, strict=True))
        velocity = velocity * to_given
        by_shape = np.zeros((len(shapes), 0))
        if with_slopes:
            force_by_z, force_by_shape, by_z, by_shape = evaluate(self._functions.slopes, shapes, *fast, self._values)
            by_shape = (by_shape - by_z @ solve_rows(force_by_z, force_by_shape)) * to_given[..., None]
        efforts = dry_efforts + (twice[1] - once[1]) * to_given
        return Balance(velocity, -(friction * velocity).sum(axis=1), efforts, by_shape)

    def _follow(self, shapes: Array, speeds: Array) -> Array:
        """Return z for unit speeds ṙ. It is NaN where r or ṙ is not finite."""

        def equations(rows: Rows, factors: Array, z: Array) -> list[Array]:
            motion = factors[:, None] * speeds[rows], factors[:, None] * z
            return evaluate(self._functions.newton, shapes[rows], *motion, self._values)

        continuation = Continuation(equations, len(shapes), self._free_count, self._slowest, self._fastest)
        is_finite = np.isfinite(shapes).all(axis=1) & np.isfinite(speeds).all(axis=1)
        failed = continuation.run(np.flatnonzero(is_finite & bool(self._free_count)))
        if not len(failed):
            return np.where(is_finite, continuation.z.T, np.nan).T
        shape, speed = (", ".join(f"{entry:.4g}" for entry in part[failed[0]]) for part in (shapes, speeds))
        raise TheoryError(
            f"{self._name}: found no motion that balances the dry friction at the shape ({shape}), moving along "
            f"({speed}); set theory.inertia = true, or use predict"
        )


def _unit_directions(count: int) -> Array:
    """Return unit vectors in opposite pairs, spread evenly: round the circle, or as fixed random orthonormal frames."""
    if count < 2:
        half = np.ones((1, count))
    elif count == 2:
        angles = (np.arange(_LEAST_DIRECTIONS) + 0.5) * np.pi / _LEAST_DIRECTIONS
        half = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        frames = max(count + 1, ceil(3 * _LEAST_DIRECTIONS / count))
        half = np.linalg.qr(np.random.default_rng(0).normal(size=(frames, count, count))).Q.reshape(-1, count)
    return np.vstack([half, -half])
