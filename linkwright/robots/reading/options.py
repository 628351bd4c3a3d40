"""The scenario keys that decide how a robot file is read."""

from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from linkwright.core.config import Config, NonNegative, Positive
from linkwright.elements.support import Friction
from linkwright.robots.reading.numbers import LARGEST

Restitution = Annotated[float, Field(ge=0, le=1)]
_Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]


def _three_or_six(entries: tuple[float, ...]) -> tuple[float, ...]:
    if len(entries) not in (3, 6):
        raise ValueError(f"has {len(entries)} numbers; give [ixx, iyy, izz] or [ixx, iyy, izz, ixy, ixz, iyz]")
    return entries


class JointDynamics(Config):
    """The losses in one joint, in place of those in the robot file. None keeps the file's."""

    damping: NonNegative | None = None
    """The viscous damping, in N·m·s/rad or N·s/m."""
    friction: NonNegative | None = None
    """The Coulomb friction, in N·m or N."""


class JointConfig(JointDynamics):
    """A `[joints.NAME]` table: values that replace those of one joint in the robot file. None keeps the file's."""

    type: Literal["revolute", "continuous", "prismatic", "fixed"] | None = None
    """The joint's type. "continuous" frees a hinge of its position limits, and "fixed" welds a joint at zero."""
    lower: float | None = None
    """The lowest position, in rad or m. It makes a continuous joint revolute."""
    upper: float | None = None
    """The highest position, in rad or m. It makes a continuous joint revolute."""
    effort: Positive | None = None
    """The largest effort of the joint's drive, in N·m or N."""
    velocity: Positive | None = None
    """The highest speed, in rad/s or m/s."""
    stiffness: Annotated[float, Field(ge=0, le=LARGEST)] | None = None
    """That of the joint's `spring` tag, in N·m/rad or N/m. A joint that has none is given one."""
    rest: _Number | None = None
    """The position at which that spring is relaxed, in rad or m."""


class LinkConfig(Config):
    """A `[links.NAME]` table: values that replace those of one link in the robot file. None keeps the file's."""

    mass: Annotated[float, Field(ge=0, le=LARGEST)] | None = None
    """The mass, in kg. Unless `inertia` is given, the inertia scales with it, as if the link's density had changed."""
    com: Annotated[tuple[_Number, ...], Field(min_length=3, max_length=3)] | None = None
    """The centre of mass in the link's frame, in m. The inertia about the centre of mass stays as it is."""
    inertia: Annotated[tuple[_Number, ...], AfterValidator(_three_or_six)] | None = None
    """(ixx, iyy, izz) or (ixx, iyy, izz, ixy, ixz, iyz), about the centre of mass and in the link's axes, in kg·m²."""
    friction: Friction | None = None
    """The Coulomb coefficient of the link's collision shapes, and of its `rolling`, `wheel` and `foot` tags.

    It becomes the largest of a foot's three coefficients, and the other two keep their proportion to it.
    """
    restitution: Restitution | None = None
    """The coefficient of restitution of the link's collision shapes, from 0 to 1."""


class ReadOptions(NamedTuple):
    """How to read a robot file. The fields are the scenario keys of the same names, in a form that can be hashed."""

    repair_inertia: bool = False
    estimate_inertia: float | None = None
    close_loops: bool = False
    joints: tuple[tuple[str, JointConfig], ...] = ()
    free_base: bool = True
    """Whether `world.base` is "free"."""
    detect_wheels: bool = False
    links: tuple[tuple[str, LinkConfig], ...] = ()

    @property
    def joint_ranges(self) -> list[tuple[str, str | None, float | None, float | None]]:
        """The name, type, lower and upper limit of each joint for which the scenario sets any of those."""
        ranges = [(name, joint.type, joint.lower, joint.upper) for name, joint in self.joints]
        return [entry for entry in ranges if entry[1:] != (None, None, None)]
