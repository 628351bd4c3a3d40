"""The `buoyancy` tag: the upthrust on a link that is wholly under a fluid. There is no surface."""

from collections.abc import Mapping, Sequence

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Point
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats, ForceLaw, Forces, Site, SiteReader
from linkwright.elements.terms import AppliedForce, Kinematics


class Buoyancy(BuiltinElement):
    """The force −density · volume · gravity, at the centre of the displaced volume."""

    tag = "buoyancy"
    coefficients = ("density",)

    link: str
    volume: NonNegative
    """In m³."""
    density: NonNegative
    """Of the fluid, in kg/m³."""
    xyz: Point = (0.0, 0.0, 0.0)
    """The centre of buoyancy, in m and the link's frame."""

    @property
    def displaced_mass(self) -> float:
        """In kg."""
        return self.density * self.volume

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.xyz)]

    @classmethod
    def force_law(cls, elements: Sequence["Buoyancy"]) -> ForceLaw:
        return _Upthrusts(elements)

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        body = kinematics.bodies[self.link]
        force = body.rotation.T @ kinematics.gravity * (-self.density * self.volume)
        return AppliedForce(body.velocity_at(self.xyz), force)

    def potential_energy(self, frames: Mapping[str, Frame], positions: Mapping[str, Array], gravity: Floats) -> Array:
        return self.displaced_mass * (frames[self.link].point(self.xyz) @ gravity)


class _Upthrusts(ForceLaw):
    def __init__(self, tags: Sequence[Buoyancy]) -> None:
        self._tags = tags
        self.sites = [Site(tag.link, tag.xyz) for tag in tags]
        self._forces: list[tuple[Site, Floats]] = []

    def set_world(self, gravity: Floats, wind: Floats) -> None:
        self._forces = [
            (site, tuple(-tag.displaced_mass * part for part in gravity))
            for site, tag in zip(self.sites, self._tags, strict=True)
        ]

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        forces.site_forces += self._forces
