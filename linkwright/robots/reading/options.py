"""The scenario keys that decide how a robot file is read."""

from typing import Literal, NamedTuple

from linkwright.core.config import Config, NonNegative, Positive


class JointConfig(Config):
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
    damping: NonNegative | None = None
    """The viscous damping, in N·m·s/rad or N·s/m."""
    friction: NonNegative | None = None
    """The Coulomb friction, in N·m or N."""


class LinkConfig(Config):
    """A `[links.NAME]` table."""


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
