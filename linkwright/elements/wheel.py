"""The `wheel` tag: a passive axle. Its rolling damping is here; each back end builds its contact with the ground."""

from collections.abc import Mapping, Sequence

import casadi as ca

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Positive
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.elements.laws import ForceLaw, Forces, Site, SiteReader
from linkwright.elements.support import MAX_FRICTION, Friction, Support, stays_on_ground
from linkwright.elements.terms import AppliedForce, ConstraintRow, Kinematics


class Wheel(Support):
    """A passive axle that touches the ground at both ends and resists sliding along itself."""

    tag = "wheel"
    force_channel = "wheel_force"
    channels = ("wheel_force", "wheel_slip")
    frictions = ("friction",)
    coefficients = ("rolling_damping",)

    track: Positive
    """The length of the axle, in m."""
    yaw: float = 0.0
    """It rolls along the link's x, rotated by this angle in rad about the link's z."""
    friction: Friction = MAX_FRICTION
    """The Coulomb coefficient along the axle."""
    rolling_damping: NonNegative = 0.0
    """The resistance to rolling, in N·s/m."""

    @property
    def offsets(self) -> tuple[float, ...]:
        return (self.track / 2, -self.track / 2)

    @property
    def heading(self) -> float:
        return self.yaw

    @classmethod
    def force_law(cls, elements: Sequence["Wheel"]) -> ForceLaw | None:
        damped = [wheel for wheel in elements if wheel.rolling_damping]
        return _RollingDamping(damped) if damped else None

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        forward = ca.vertcat(ca.cos(self.yaw), ca.sin(self.yaw), 0)
        rolling = ca.dot(forward, kinematics.bodies[self.link].velocity_at(self.xyz))
        return AppliedForce(rolling, -self.rolling_damping * rolling)

    def constraint_rows(self, kinematics: Kinematics) -> list[ConstraintRow]:
        """With both ends on the ground the axle cannot roll over, so its centre slides exactly as its contacts do."""
        body = kinematics.bodies[self.link]
        axle = ca.vertcat(-ca.sin(self.yaw), ca.cos(self.yaw), 0)
        centres = [self.xyz + offset * axle for offset in self.offsets]
        ends = [stays_on_ground(kinematics, self.link, centre, self.radius) for centre in centres]
        sliding = ca.dot(axle, body.velocity_at(self.xyz))
        lateral = ConstraintRow("lateral", self.link, sliding, body.rotation @ axle, lever=self.radius / self.track)
        return [*ends, lateral]


class _RollingDamping(ForceLaw):
    """A force at each axle's centre against its rolling velocity. The x axis of its site is the rolling direction."""

    def __init__(self, wheels: Sequence[Wheel]) -> None:
        self._wheels = wheels
        self.sites = [Site(wheel.link, wheel.xyz, axis_angle((0, 0, 1), wheel.yaw)) for wheel in wheels]

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        for wheel, site, state in zip(self._wheels, self.sites, robot.site_states(self.sites), strict=True):
            (x, y, z, w), (vx, vy, vz), _ = state
            rolling = (1 - 2 * (y * y + z * z)) * vx + 2 * (x * y + w * z) * vy + 2 * (x * z - w * y) * vz
            forces.site_wrenches.append((site, (-wheel.rolling_damping * rolling, 0.0, 0.0), (0.0, 0.0, 0.0)))

    def damping(self, motions: Mapping[str, Frame], speed: float) -> Array | float:
        total: Array | float = 0.0
        for wheel, site in zip(self._wheels, self.sites, strict=True):
            frame = motions[wheel.link]
            rolling = frame.velocity_at(frame.point(wheel.xyz)) @ (frame.rotation @ site.rotation[:, :1])
            total = total + wheel.rolling_damping * rolling @ rolling.T
        return total
