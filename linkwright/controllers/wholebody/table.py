"""The keys of a scenario's whole-body controller."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from linkwright.controllers.feedback import Law, LawTable
from linkwright.controllers.setup import Setup
from linkwright.errors import InputError, unknown
from linkwright.robots.tags import Direction, Foot, Loop
from linkwright.schema import NonNegative, Positive, Table, Vec3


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


class WholeBody(LawTable):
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

    def prepare(self, setup: Setup) -> Callable[[], Law]:
        from linkwright.controllers.wholebody.programme import Programme

        plant, robot = setup.plant, setup.plant.robot
        if plant.joints != robot.independent:
            raise InputError("joints: the whole-body controller drives every joint; remove this key")
        if robot.tagged(Loop):
            raise InputError("kind: whole-body control needs a tree; remove the robot's <loop> tags")
        for key in ("contacts", "reach", "gaze", "boundaries"):
            given = getattr(self, key)
            for part in given if isinstance(given, tuple) else filter(None, [given]):
                if part.link not in robot.link_names:
                    raise InputError(f"{key}.link: {unknown('link', part.link, robot.link_names)}")
        feet = [
            ContactTable(link=f.link, xyz=f.xyz, radius=f.radius, friction=min(f.forward, f.backward, f.sideways))
            for f in robot.tagged(Foot)
        ]
        contacts = (
            list(self.contacts or feet) if plant.free_base else [ContactTable(link=robot.links[0].name, kind="weld")]
        )
        if not contacts:
            raise InputError('contacts: the robot has no <foot> tags; list its feet here, or set world.base = "fixed"')
        links = {contact.link for contact in contacts}
        if (self.walk or (self.reach and self.reach.link in links)) and len(links) < 4:
            raise InputError(
                f"contacts: to lift a foot and stand still takes four links on the ground, not {len(links)}"
            )
        return lambda: Programme(self, contacts, setup)
