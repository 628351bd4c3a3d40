"""A scenario's `loads`."""

from collections.abc import Mapping, Sequence

from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import ForceLaw, Forces, Site, SiteReader
from linkwright.elements.terms import AppliedForce, Kinematics


class Load(BuiltinElement):
    """A constant world force at a point of a link."""

    tag = "load"

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)
    """In m and the link's frame."""
    force: Vec3
    """In N and world axes."""

    @classmethod
    def force_law(cls, elements: Sequence["Load"]) -> ForceLaw:
        return _Loads(elements)

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        body = kinematics.bodies[self.link]
        return AppliedForce(body.velocity_at(self.xyz), body.rotation.T @ self.force)

    def potential_energy(self, frames: Mapping[str, Frame], positions: Mapping[str, Array]) -> Array:
        return -(frames[self.link].point(self.xyz) @ self.force)


class _Loads(ForceLaw):
    def __init__(self, loads: Sequence[Load]) -> None:
        self.sites = [Site(load.link, load.xyz) for load in loads]
        self._forces = [(site, load.force) for site, load in zip(self.sites, loads, strict=True)]

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        forces.site_forces += self._forces
