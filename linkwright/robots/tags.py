"""The children of a robot file's `<linkwright>` element: what URDF cannot say."""

import math
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from linkwright.errors import InputError, unknown
from linkwright.schema import NonNegative, Positive, Table, Vec3, parse

MAX_FRICTION = 10.0
"""PyBullet caps the friction coefficient of a contact here."""


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not (length := math.hypot(*vector)):
        raise ValueError("is zero; give a direction")
    return tuple(entry / length for entry in vector)


Point = Annotated[Vec3, BeforeValidator(lambda text: text.split() if isinstance(text, str) else text)]
Direction = Annotated[Point, AfterValidator(_unit)]
Friction = Annotated[float, Field(ge=0, le=MAX_FRICTION)]


class Support(Table):
    """Something round that carries a link on the ground."""

    link: str
    xyz: Point
    radius: Positive

    @property
    def offsets(self) -> tuple[float, ...]:
        """Where its spheres sit along the y axis of its own frame."""
        return (0.0,)

    @property
    def heading(self) -> float:
        """The turn of its own frame about the link's z."""
        return 0.0


class Caster(Support):
    """A frictionless support."""


class Wheel(Support):
    """A passive axle that touches the ground at both ends and resists sliding along itself."""

    track: Positive
    yaw: float = 0.0
    friction: Friction = MAX_FRICTION
    rolling_damping: NonNegative = 0.0

    @property
    def offsets(self) -> tuple[float, ...]:
        return (self.track / 2, -self.track / 2)

    @property
    def heading(self) -> float:
        return self.yaw


class Foot(Support):
    """A sphere whose Coulomb friction depends on the direction in which it slides, like a snake's scales."""

    forward: Friction
    backward: Friction
    sideways: Friction
    yaw: float = 0.0
    creep: Positive = 1e-3
    """The speed below which the theory rounds the friction off."""

    @property
    def heading(self) -> float:
        return self.yaw


class Loop(Table):
    """Joins two points of the tree: with a hinge if there is an axis, and otherwise with a ball joint."""

    link: str
    xyz: Point
    to_link: str
    to_xyz: Point
    axis: Direction | None = None
    to_axis: Direction | None = None

    @model_validator(mode="after")
    def _joins_two_links(self) -> Self:
        if self.link == self.to_link:
            raise ValueError("link and to_link are the same; name the two links to join")
        if self.to_axis and not self.axis:
            raise ValueError("to_axis needs axis; give both, or neither for a ball joint")
        return self


class Spring(Table):
    joint: str
    stiffness: NonNegative
    rest: float = 0.0


class Drag(Table):
    """Force per unit length on a segment: −c·v, or −c·|v|·v, for the parts of v along and across it."""

    link: str
    law: Literal["linear", "quadratic"]
    start: Point = Field(alias="from")
    end: Point = Field(alias="to")
    along: NonNegative
    across: NonNegative
    normal: Point | None = None
    """Makes the link a plate, which feels only this part of the flow across it."""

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


TAGS: dict[str, type[Table]] = {
    "wheel": Wheel,
    "caster": Caster,
    "foot": Foot,
    "drag": Drag,
    "loop": Loop,
    "spring": Spring,
}


def read_tags(robot: Element, links: Collection[str], joints: Collection[str]) -> tuple[Any, ...]:
    """Every tag in file order, with the names it mentions checked against `links` and the moving `joints`."""
    if robot.findall("./*//linkwright"):
        raise InputError("<linkwright> is inside another element; move it directly under <robot>")
    if any(element.attrib for element in robot.findall("linkwright")):
        raise InputError("<linkwright>: takes no attributes; move them to the tags inside it")
    tags = []
    for number, element in enumerate(robot.findall("linkwright/*"), start=1):
        where = f"<linkwright> entry {number}, <{element.tag}>"
        if element.tag not in TAGS:
            raise InputError(f"{where}: {unknown('tag', element.tag, TAGS)}")
        if len(element):
            raise InputError(f"{where}: holds <{element[0].tag}>; write its values as attributes")
        try:
            tags.append(parse(TAGS[element.tag], element.attrib))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        for key, kind, names in (("link", "link", links), ("to_link", "link", links), ("joint", "joint", joints)):
            if key in element.attrib and element.attrib[key] not in names:
                raise InputError(f"{where}: {key}: {unknown(kind, element.attrib[key], names)}")
    return tuple(tags)
