"""The keys of a scenario's whole-body controller. Lengths are in metres."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from linkwright.controllers.feedback import FeedbackConfig
from linkwright.core.config import Config, Direction, NonNegative, Positive, Vec2, Vec3

ContactKind = Literal["point", "soft", "weld", "frictionless"]

TIPPED = "the robot tipped out of the pose that its controller had planned"
"""The remark of a run in which the whole-body controller lost its balance."""


class LinkPointConfig(Config):
    """A point of a link, given in the link's frame."""

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)


class ContactConfig(LinkPointConfig):
    """An entry of `contacts`, with the fields of a `Contact`."""

    kind: ContactKind = "point"
    radius: NonNegative = 0.0
    normal: Direction = (0.0, 0.0, 1.0)
    """If it is not given, the controller takes that of the ground's plane."""
    friction: NonNegative = 0.5


class ReachConfig(LinkPointConfig):
    """The table `reach`: world positions that a point of a link visits in turn, each to within `tolerance`."""

    targets: Annotated[tuple[Vec3, ...], Field(min_length=1)]
    tolerance: Positive = 0.002


class WalkConfig(Config):
    """The table `walk`: a crawl through the world displacement `by` = (x, y), in steps of at most `stride`."""

    by: Vec2
    stride: Positive


class GazeConfig(LinkPointConfig):
    """The table `gaze`, with the geometric fields of a `Gaze`."""

    target: Vec3
    axis: Direction = (1.0, 0.0, 0.0)
    far: bool = False


class BoundaryConfig(LinkPointConfig):
    """An entry of `boundaries`, with the geometric fields of a `Boundary`."""

    normal: Direction
    limit: float


class WholeBodyConfig(FeedbackConfig):
    """The keys of a `[controller]` table whose kind is `whole-body`."""

    drives: ClassVar[tuple[str, ...]] = ("prescribed", "servo")
    changes_contacts: ClassVar[bool] = True

    contacts: tuple[ContactConfig, ...] = ()
    """Where the robot stands. If there are none, its `foot`, `rolling` and `caster` tags are used."""
    walk: WalkConfig | None = None
    reach: ReachConfig | None = None
    gaze: GazeConfig | None = None
    boundaries: tuple[BoundaryConfig, ...] = ()
    speed: Positive = 0.2
    """The mean speed of a move, in m/s."""
    lift: Positive = 0.1
    """How high a foot is lifted."""
    equilibrium: bool = True
    margin: NonNegative = 0.05
    """How far inside the support region the centre of mass stays."""
    self_collision: bool = True
    clearance: NonNegative = 0.015
    """How far links stay from each other, the ground and fixed objects."""
    posture: Positive = 5e-3
    """The weight of the bias toward the starting joint positions."""
    brakes: NonNegative = 0.0
    """The weight of the L1 cost on the joint speeds."""
