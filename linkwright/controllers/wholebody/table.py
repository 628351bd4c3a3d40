"""The keys of a scenario's whole-body controller."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from linkwright.controllers.feedback import LawTable
from linkwright.core.config import Direction, NonNegative, Positive, Table, Vec3


class LinkPoint(Table):
    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)


class ContactTable(LinkPoint):
    kind: Literal["point", "soft", "weld"] = "point"
    radius: NonNegative = 0.0
    normal: Direction = (0.0, 0.0, 1.0)
    friction: NonNegative = 0.5


class ReachTable(LinkPoint):
    targets: Annotated[tuple[Vec3, ...], Field(min_length=1)]
    tolerance: Positive = 0.002


class WalkTable(Table):
    by: Annotated[tuple[float, ...], Field(min_length=2, max_length=2)]
    stride: Positive


class GazeTable(LinkPoint):
    target: Vec3
    axis: Direction = (1.0, 0.0, 0.0)
    far: bool = False


class BoundaryTable(LinkPoint):
    normal: Direction
    limit: float


class WholeBodyConfig(LawTable):
    drives: ClassVar[tuple[str, ...]] = ("prescribed", "servo")
    changes_contacts: ClassVar[bool] = True
    contacts: tuple[ContactTable, ...] = ()
    walk: WalkTable | None = None
    reach: ReachTable | None = None
    gaze: GazeTable | None = None
    boundaries: tuple[BoundaryTable, ...] = ()
    speed: Positive = 0.2
    lift: Positive = 0.1
    equilibrium: bool = True
    margin: NonNegative = 0.05
    self_collision: bool = True
    clearance: NonNegative = 0.015
    posture: Positive = 5e-3
    brakes: NonNegative = 0.0
