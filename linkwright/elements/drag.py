"""The `drag` tag: the force of a fluid or of sand on a segment of a link. The medium moves with `world.wind`.

The flow across the segment is u = a + s·b, for s from −½ to ½. Both laws integrate the force over s in closed form,
also where u changes sign, and each does so in its own way.
"""

import math
from collections.abc import Mapping, Sequence
from math import asinh, hypot
from typing import Any, Literal, Self

import casadi as ca
import numpy as np
from pydantic import Field, model_validator

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Point, Positive
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, rotate
from linkwright.elements.base import BuiltinElement
from linkwright.elements.coulomb_drag import GAUSS_RULE, numeric_slowness, symbolic_slowness
from linkwright.elements.laws import Floats, ForceLaw, Forces, Site, SiteReader
from linkwright.elements.terms import AppliedForce, Kinematics

_TINY = 1e-100
_LEAST_CREEP = 1e-15  # m/s


class Drag(BuiltinElement):
    """Force per unit length on a segment, for each of the parts u of its velocity v along and across it.

    The linear law is −c·u, the quadratic law −c·|u|·u, and Coulomb's −c·u/√(|v|² + creep²).
    """

    tag = "drag"
    channels = ("drag_force", "drag_centre", "drag_power")
    coefficients = ("along", "across")

    link: str
    law: Literal["linear", "quadratic", "coulomb"]
    start: Point = Field(alias="from")
    """One end of the segment, in m and the link's frame."""
    end: Point = Field(alias="to")
    along: NonNegative
    """c for the flow along the segment, in N·s/m² (linear), N·s²/m³ (quadratic) or N/m (Coulomb)."""
    across: NonNegative
    """The same for the flow across it."""
    normal: Point | None = None
    """Makes the link a plate, which feels only this part of the flow across it."""
    creep: Positive | None = None
    """For Coulomb's law alone, the speed in m/s below which the force fades to zero like a viscous one."""

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    @model_validator(mode="after")
    def _has_directions(self) -> Self:
        if not self.length:
            raise ValueError("from and to are the same point; give the two ends of the segment")
        span = np.subtract(self.end, self.start) / self.length
        if self.normal and np.linalg.norm(np.cross(span, self.normal)) <= 1e-6 * np.linalg.norm(self.normal):
            raise ValueError("normal is zero or lies along the segment; give a direction across it")
        return self

    @model_validator(mode="after")
    def _creeps_if_coulomb(self) -> Self:
        if self.law != "coulomb" and self.creep is not None:
            raise ValueError(f'creep does nothing in the {self.law} law; remove it, or set law="coulomb"')
        if self.law == "coulomb" and (self.creep or 0.0) < _LEAST_CREEP:
            raise ValueError(
                f'law="coulomb" needs a creep of at least {_LEAST_CREEP:g} m/s, the speed below which the force fades; '
                "give about a fiftieth of the links' usual speed"
            )
        return self

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.start), (self.link, self.end)]

    @classmethod
    def force_law(cls, elements: Sequence["Drag"]) -> ForceLaw:
        return _Drags(elements)

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        return _symbolic_drag(kinematics, self)


# The numeric law.


class _Drags(ForceLaw):
    """A tag's site is at the middle of its segment, with x along it and z on a plate's normal."""

    def __init__(self, tags: Sequence[Drag]) -> None:
        self._tags = tags
        self.sites = [
            Site(tag.link, np.add(tag.start, tag.end) / 2, frame_along(np.subtract(tag.end, tag.start), tag.normal))
            for tag in tags
        ]
        self._laws = [
            (
                site,
                tag.length,
                -tag.length * tag.along,
                -tag.length * tag.across,
                tag.law,
                bool(tag.normal),
                tag.creep or 0.0,
            )
            for site, tag in zip(self.sites, tags, strict=True)
        ]
        self._wrenches: list[float] = []
        self._wind: Floats = (0.0, 0.0, 0.0)

    def set_world(self, gravity: Floats, wind: Floats) -> None:
        self._wind = wind

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        applied: list[float] = []
        wind_x, wind_y, wind_z = self._wind
        for law, state in zip(self._laws, robot.site_states(self.sites), strict=True):
            site, length, along, across, kind, plate, creep = law
            (x, y, z, w), (vx, vy, vz), (wx, wy, wz) = state
            vx, vy, vz = vx - wind_x, vy - wind_y, vz - wind_z
            # Both velocities in the site's axes: v − 2w·(q × v) + 2·q × (q × v).
            i, j, k = 2 * (y * vz - z * vy), 2 * (z * vx - x * vz), 2 * (x * vy - y * vx)
            ax, ay, az = vx - w * i + y * k - z * j, vy - w * j + z * i - x * k, vz - w * k + x * j - y * i
            i, j, k = 2 * (y * wz - z * wy), 2 * (z * wx - x * wz), 2 * (x * wy - y * wx)
            by, bz = length * (wz - w * k + x * j - y * i), -length * (wy - w * j + z * i - x * k)
            if kind == "linear":
                fy, fz, my, mz = (0.0, az, 0.0, bz / 12) if plate else (ay, az, by / 12, bz / 12)
            elif kind == "coulomb":
                zeroth, first, second = numeric_slowness(ay, az, by, bz, hypot(ax, creep))
                ax *= zeroth
                fy, my = (0.0, 0.0) if plate else (ay * zeroth + by * first, ay * first + by * second)
                fz, mz = az * zeroth + bz * first, az * first + bz * second
            else:
                ax *= abs(ax)
                if plate:
                    fy, my, (fz, mz) = 0.0, 0.0, _plate_integrals(az, bz)
                else:
                    fy, fz, my, mz = _rod_integrals(ay, az, by, bz)
            force = (along * ax, across * fy, across * fz)
            torque = (0.0, -across * length * mz, across * length * my)
            forces.site_wrenches.append((site, force, torque))
            applied += force + torque
        self._applied = applied

    def keep(self) -> None:
        self._wrenches += self._applied

    def record(self, count: int, frames: Mapping[str, Frame]) -> dict[str, Array]:
        shape = (count, len(self._tags), 2, 3)
        wrenches = np.fromiter(self._wrenches, float, math.prod(shape)).reshape(shape)
        self._wrenches = []
        forces, powers = [], []
        for site, wrench in zip(self.sites, wrenches.swapaxes(0, 1), strict=True):
            frame = frames[site.link]
            force, torque = (rotate(frame.rotation, rotate(site.rotation, part)) for part in wrench.swapaxes(0, 1))
            forces.append(force)
            through_fluid = frame.velocity_at(frame.point(site.xyz)) - self._wind
            powers.append(-(force * through_fluid + torque * frame.angular_velocity).sum(1))
        (_, fy, fz), (_, ty, tz) = np.moveaxis(wrenches, (2, 3), (0, 1))
        # A pure couple has no centre; rounding would put it far away.
        couples = 1e-6 * np.hypot(ty, tz) / [tag.length for tag in self._tags]
        centres = (tz * fy - ty * fz) / (fy**2 + fz**2 + 1e-100) * (np.hypot(fy, fz) > couples)
        return {"drag_force": np.stack(forces, 1), "drag_centre": centres, "drag_power": np.stack(powers, 1)}

    def damping(self, motions: Mapping[str, Frame], speed: float) -> Array | float:
        total: Array | float = 0.0
        for tag, site in zip(self._tags, self.sites, strict=True):
            frame = motions[tag.link]
            axes = frame.rotation @ site.rotation
            moving, spinning = frame.velocity_at(frame.point(site.xyz)) @ axes, frame.angular_velocity @ axes
            edgewise, arm = 0.0 if tag.normal else tag.across, tag.length**2 / 12
            unit = moving * (tag.along, edgewise, tag.across) @ moving.T
            unit += spinning * (0.0, tag.across * arm, edgewise * arm) @ spinning.T
            # Coulomb's law is steepest at rest, which any link may come to.
            slope = 1 / tag.creep if tag.creep else 1.0 if tag.law == "linear" else 2 * speed
            total = total + tag.length * slope * unit
        return total


def _plate_integrals(a: float, b: float) -> tuple[float, float]:
    """∫|u|·u ds and ∫s·|u|·u ds for a flow u = a + s·b in one direction."""
    if 2 * abs(a) >= abs(b):
        size = a * a + b * b / 12
        return (size, a * b / 6) if a >= 0 else (-size, -a * b / 6)
    still = -a / b  # where the flow reverses
    scale = b * abs(b)
    return -scale * still * (0.5 + 2 * still * still / 3), scale * (1 / 32 + still * still / 4 - still**4 / 6)


def _rod_integrals(ay: float, az: float, by: float, bz: float) -> tuple[float, float, float, float]:
    """The same for a flow with two components: both of ∫|u|·u ds, then both of ∫s·|u|·u ds."""
    slope = hypot(by, bz)
    if 10 * slope <= hypot(ay, az):  # the closed form would cancel, and quadrature is exact to rounding
        zeroth = first = second = 0.0
        for s, weight in GAUSS_RULE:
            part = weight * hypot(ay + s * by, az + s * bz)
            zeroth, first, second = zeroth + part, first + part * s, second + part * s * s
    else:  # |u| = slope·hypot(s − slowest, least)
        slowest, least = -(ay * by + az * bz) / slope / slope, abs(ay * bz - az * by) / slope / slope
        high, low = 0.5 - slowest, -0.5 - slowest
        far, near = hypot(high, least), hypot(low, least)
        arc = least * least * (asinh(high / least) - asinh(low / least)) if least > 1e-12 else 0.0
        m0, m1 = (high * far - low * near + arc) / 2, (far**3 - near**3) / 3
        m2 = (high * far**3 - low * near**3 - least * least * m0) / 4
        zeroth, first = slope * m0, slope * (m1 + slowest * m0)
        second = slope * (m2 + slowest * (2 * m1 + slowest * m0))
    return ay * zeroth + by * first, az * zeroth + bz * first, ay * first + by * second, az * first + bz * second


# The symbolic law.


def _symbolic_drag(kinematics: Kinematics, tag: Any) -> AppliedForce:
    body, span = kinematics.bodies[tag.link], tag.end - tag.start
    length, velocity = ca.norm_2(span), body.velocity_at((tag.start + tag.end) / 2)
    through_fluid = velocity - body.rotation.T @ kinematics.wind
    tangent, spread = span / length, ca.cross(body.angular_velocity, span)
    along = ca.dot(tangent, through_fluid)
    if tag.normal is None:
        axes, a, b = ca.SX.eye(3), through_fluid - along * tangent, spread
    else:
        axes = ca.cross(ca.cross(tangent, tag.normal), tangent)
        axes /= ca.norm_2(axes)
        a, b = ca.dot(axes, through_fluid), ca.dot(axes, spread)
    if tag.law == "linear":
        lengthwise, mean, moment = along, a, b / 12
    elif tag.law == "coulomb":
        zeroth, first, second = symbolic_slowness(through_fluid - along * tangent, spread, along**2 + tag.creep**2)
        lengthwise, mean, moment = along * zeroth, a * zeroth + b * first, a * first + b * second
    else:
        lengthwise, (mean, moment) = ca.fabs(along) * along, _quadratic(a, b)
    across, turning = -tag.across * length * axes @ mean, -tag.across * length * axes @ moment
    force = across - tag.along * length * lengthwise * tangent
    centre = length * ca.dot(turning, across) / (ca.sumsqr(across) + _TINY)
    readings = {
        "drag_force": body.rotation @ force,
        "drag_centre": centre * (ca.norm_2(across) > 1e-6 * ca.norm_2(turning)),  # a pure couple has none
        "drag_power": -ca.dot(force, through_fluid) - ca.dot(turning, spread),
    }
    return AppliedForce(ca.vertcat(velocity, spread), ca.vertcat(force, turning), readings)


def _quadratic(a: ca.SX, b: ca.SX) -> tuple[ca.SX, ca.SX]:
    """∫|u|·u ds and ∫s·|u|·u ds, for u = a + s·b."""
    if a.is_scalar():
        high, low = a + b / 2, a - b / 2
        reverses = high * low < 0
        slope = ca.if_else(reverses, b, 1)
        cubes = (ca.fabs(high) ** 3 - ca.fabs(low) ** 3) / (3 * slope)
        fourths = (ca.fabs(high) * high**3 - ca.fabs(low) * low**3) / (4 * slope)
        return (
            ca.if_else(reverses, cubes, ca.sign(a) * (a**2 + b**2 / 12)),
            ca.if_else(reverses, (fourths - a * cubes) / slope, ca.fabs(a) * b / 6),
        )
    # The closed form cancels badly when the flow hardly varies, and there a short Gauss rule is exact to rounding.
    uneven = 9 * ca.sumsqr(b) > ca.sumsqr(a) + _TINY
    nodes, weights = np.polynomial.legendre.leggauss(6)
    samples = [(s / 2, w / 2 * _norm(a + s / 2 * b)) for s, w in zip(nodes, weights, strict=True)]
    exact = _speed_moments(a, b, ca.if_else(uneven, _norm(b), 1))
    zeroth, first, second = (ca.if_else(uneven, exact[k], sum(s**k * w for s, w in samples)) for k in range(3))
    return a * zeroth + b * first, a * first + b * second


def _speed_moments(a: ca.SX, b: ca.SX, slope: ca.SX) -> list[ca.SX]:
    """∫sᵏ·|u| ds for k = 0, 1, 2. With t the part of u along b and p the rest, |u|² = t² + p²."""
    middle, offset = ca.dot(a, b) / slope, ca.sumsqr(ca.cross(a, b)) / slope**2
    (t1, u1), (t0, u0) = ((middle + side * slope, _norm(a + side * b)) for side in (0.5, -0.5))
    logarithm = ca.log((u1 + u0 + slope) / ca.fmax(u1 + u0 - slope, 1e-18 * slope))
    j0 = (t1 * u1 - t0 * u0 + offset * logarithm) / 2
    j1 = (u1**3 - u0**3) / 3
    j2 = (t1 * u1**3 - t0 * u0**3 - offset * j0) / 4
    return [j0 / slope, (j1 - middle * j0) / slope**2, (j2 - 2 * middle * j1 + middle**2 * j0) / slope**3]


def _norm(vector: ca.SX) -> ca.SX:
    """With a derivative at zero."""
    return ca.sqrt(ca.sumsqr(vector) + _TINY)
