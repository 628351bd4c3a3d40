"""The keys of a scenario's whole-body controller."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from linkwright.controllers.feedback import FeedbackConfig
from linkwright.core.config import Config, Direction, NonNegative, Positive, Vec3


class LinkPointConfig(Config):
    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)


class ContactConfig(LinkPointConfig):
    kind: Literal["point", "soft", "weld"] = "point"
    radius: NonNegative = 0.0
    normal: Direction = (0.0, 0.0, 1.0)
    friction: NonNegative = 0.5


class ReachConfig(LinkPointConfig):
    targets: Annotated[tuple[Vec3, ...], Field(min_length=1)]
    tolerance: Positive = 0.002


class WalkConfig(Config):
    by: Annotated[tuple[float, ...], Field(min_length=2, max_length=2)]
    stride: Positive


class GazeConfig(LinkPointConfig):
    target: Vec3
    axis: Direction = (1.0, 0.0, 0.0)
    far: bool = False


class BoundaryConfig(LinkPointConfig):
    normal: Direction
    limit: float


class WholeBodyConfig(FeedbackConfig):
    drives: ClassVar[tuple[str, ...]] = ("prescribed", "servo")
    changes_contacts: ClassVar[bool] = True
    contacts: tuple[ContactConfig, ...] = ()
    walk: WalkConfig | None = None
    reach: ReachConfig | None = None
    gaze: GazeConfig | None = None
    boundaries: tuple[BoundaryConfig, ...] = ()
    speed: Positive = 0.2
    lift: Positive = 0.1
    equilibrium: bool = True
    margin: NonNegative = 0.05
    self_collision: bool = True
    clearance: NonNegative = 0.015
    posture: Positive = 5e-3
    brakes: NonNegative = 0.0
