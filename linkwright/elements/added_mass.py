"""The `added_mass` tag: the inertia that a link gains from the ideal fluid around it, as if it were alone there.

The fluid's kinetic energy is ½·vᵀ·diag(mass)·v + ½·ωᵀ·diag(inertia)·ω in the link's axes, where v is the velocity of
the point `xyz` through the fluid. Its force depends on the acceleration, so the engine's law is in `sim/fluid.py`.
"""

import math
from typing import Annotated, Self

import casadi as ca
import numpy as np
from pydantic import AfterValidator, model_validator

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Point
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats
from linkwright.elements.terms import AppliedForce, Kinematics

_MAX_ASPECT_RATIO = 1e6  # Lamb's coefficients of a disc lose a digit to rounding for each factor of ten
_LOG_STEP = 0.25  # of the trapezoidal rule in log λ, whose error is about exp(−2π²/step)


def _not_negative(values: tuple[float, ...]) -> tuple[float, ...]:
    if min(values) < 0:
        raise ValueError("has a negative entry; give three numbers that are zero or more")
    return values


_Sizes = Annotated[Point, AfterValidator(_not_negative)]


class AddedMass(BuiltinElement):
    """Kirchhoff's kinetic energy of an ideal fluid around one link. It has no weight.

    If it is given by `ellipsoid` and `density`, then `mass` and `inertia` are filled in from those.
    """

    tag = "added_mass"
    coefficients = ("mass", "inertia")

    link: str
    xyz: Point = (0.0, 0.0, 0.0)
    """The point that `mass` and `inertia` are about, which is an ellipsoid's centre, in m and the link's frame."""
    mass: _Sizes = (0.0, 0.0, 0.0)
    """For motion along each of the link's axes, in kg."""
    inertia: _Sizes = (0.0, 0.0, 0.0)
    """For rotation about each of them, in kg·m²."""
    ellipsoid: _Sizes | None = None
    """The semi-axes along the link's axes, in m."""
    density: NonNegative | None = None
    """Of the fluid around the ellipsoid, in kg/m³."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = self.model_fields_set - {"link", "xyz"}
        if given and given <= {"mass", "inertia"}:
            return self
        if given != {"ellipsoid", "density"} or self.ellipsoid is None or self.density is None:
            raise ValueError("give either mass and inertia, or ellipsoid and density")
        if not max(self.ellipsoid) < _MAX_ASPECT_RATIO * min(self.ellipsoid):
            raise ValueError(
                f"the ellipsoid's semi-axes must be above zero and within a factor of {_MAX_ASPECT_RATIO:g}; "
                "give a flat disc some thickness"
            )
        mass, inertia = _lamb(np.array(self.ellipsoid), self.density)
        if not np.isfinite([mass, inertia]).all():
            raise ValueError("the ellipsoid's added mass overflows; give its semi-axes in m and the density in kg/m³")
        vars(self).update(mass=tuple(mass.tolist()), inertia=tuple(inertia.tolist()))  # the model is frozen
        return self

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.xyz)]

    def twist(self, frame: Frame, wind: Floats = (0.0, 0.0, 0.0)) -> tuple[Array, Array]:
        """The velocity of `xyz` through the fluid and the angular velocity, in the axes of the link's `frame`."""
        velocity = frame.velocity_at(frame.point(self.xyz)) - wind
        return rotate_inverse(frame.rotation, velocity), rotate_inverse(frame.rotation, frame.angular_velocity)

    def inertial_force(self, kinematics: Kinematics) -> AppliedForce:
        """Kirchhoff's equations in a fluid at rest."""
        body = kinematics.bodies[self.link]
        velocity, spin = body.velocity_at(self.xyz), body.angular_velocity
        impulse, couple = velocity * self.mass, spin * self.inertia
        turning = ca.vertcat(ca.cross(spin, impulse), ca.cross(spin, couple) + ca.cross(velocity, impulse))
        return AppliedForce(ca.vertcat(velocity, spin), kinematics.full_rate(ca.vertcat(impulse, couple)) + turning)

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        """What the wind changes in those. It is kept apart, so that the inertial terms follow from the mass matrix."""
        body = kinematics.bodies[self.link]
        velocity, spin = body.velocity_at(self.xyz), body.angular_velocity
        wind = body.rotation.T @ kinematics.wind
        force = ca.cross(spin, wind * self.mass) - ca.cross(spin, wind) * self.mass
        torque = ca.cross(velocity, wind * self.mass) + ca.cross(wind, (velocity - wind) * self.mass)
        return AppliedForce(ca.vertcat(velocity, spin), ca.vertcat(force, torque))


@np.errstate(over="ignore", invalid="ignore")
def _lamb(semi_axes: Array, density: float) -> tuple[Array, Array]:
    """An ellipsoid's added masses and moments, from Lamb's integrals over λ from 0 to ∞.

    The differences of those integrals are integrated themselves, so nothing cancels where two axes are nearly equal.
    """
    longest = semi_axes.max()
    squares = (semi_axes / longest) ** 2
    lambdas = np.exp(np.arange(math.log(squares.min()) - 40, 30, _LOG_STEP))
    shifted = squares[:, None] + lambdas
    weights = _LOG_STEP * lambdas * np.sqrt(squares.prod() / shifted.prod(axis=0))
    second, third = [1, 2, 0], [2, 0, 1]  # for each axis, the other two
    alphas = (1 / shifted) @ weights  # they add up to 2
    mixed = (1 / (shifted[second] * shifted[third])) @ weights
    sums, differences = squares[second] + squares[third], squares[second] - squares[third]
    displaced = density * 4 / 3 * math.pi * semi_axes.prod()
    mass = displaced * alphas / (alphas[second] + alphas[third])
    return mass, displaced * longest**2 * differences**2 * mixed / (2 - sums * mixed) / 5
