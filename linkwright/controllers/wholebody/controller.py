"""The kind of controller `whole-body`: its keys, checked against the robot."""

from collections.abc import Callable

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import Law
from linkwright.controllers.wholebody.config import ContactConfig, LinkPointConfig, WholeBodyConfig
from linkwright.core.config import Vec3
from linkwright.core.errors import InputError, unknown
from linkwright.elements import Caster, Foot, Loop, Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.plant import Plant


class WholeBody(WholeBodyConfig):
    """A controller that walks, then reaches, then holds still."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        """Check the keys against the robot, and return a function that makes a fresh law for each run."""
        from linkwright.controllers.wholebody.driving import wheel_joints
        from linkwright.controllers.wholebody.law import WholeBodyLaw

        robot = context.plant.robot
        if context.plant.joints != robot.independent:
            raise InputError("joints: the whole-body controller drives every joint; remove this key")
        if robot.tagged(Loop):
            raise InputError("kind: whole-body control needs a tree; remove the robot's <loop> tags")
        self._check_link_names(robot)
        contacts = self._initial_contacts(context.plant)
        if not contacts:
            raise InputError('contacts: the robot has no <foot> tags; list its feet here, or set world.base = "fixed"')
        wheels = wheel_joints(robot, context.start()) if context.plant.free_base and not self.contacts else []
        if wheels and self.walk:
            raise InputError("walk: this robot has wheels, and drives to the targets of `reach`; remove this key")
        if wheels and not context.environment.ground.is_plane:
            raise InputError(
                "kind: whole-body control drives wheels only on a plane; use a slope, or remove the terrain"
            )
        links = {contact.link for contact in contacts}
        lifts_a_foot = self.walk is not None or (self.reach is not None and self.reach.link in links)
        if lifts_a_foot and len(links) < 4:
            raise InputError(
                f"contacts: to lift a foot and stand still takes four links on the ground, not {len(links)}"
            )
        return lambda: WholeBodyLaw(self, contacts, wheels, context)

    def _check_link_names(self, robot: Robot) -> None:
        points: dict[str, tuple[LinkPointConfig | None, ...]] = {
            "contacts": self.contacts,
            "reach": (self.reach,),
            "gaze": (self.gaze,),
            "boundaries": self.boundaries,
        }
        for key, entries in points.items():
            for entry in entries:
                if entry is not None and entry.link not in robot.link_names:
                    raise InputError(f"{key}.link: {unknown('link', entry.link, robot.link_names)}")

    def _initial_contacts(self, plant: Plant) -> list[ContactConfig]:
        """Return a weld at the root for a fixed base, and otherwise the given contacts or else those of the tags."""
        if not plant.free_base:
            return [ContactConfig(link=plant.robot.links[0].name, kind="weld")]
        normal = tuple(plant.ground_axes[:, 2].tolist())
        if self.contacts:
            return [
                contact if "normal" in contact.model_fields_set else contact.model_copy(update={"normal": normal})
                for contact in self.contacts
            ]
        supports = [tag for tag in plant.robot.tags if isinstance(tag, Foot | Rolling | Caster)]
        return [_contact_of(tag.on_ground(plant.ground_friction), normal) for tag in supports]


def _contact_of(support: Support, normal: Vec3) -> ContactConfig:
    """Return the contact of a foot, a caster or an upright wheel, which rolls as a ball of its radius would."""
    return ContactConfig(
        link=support.link,
        xyz=support.xyz,
        kind="point" if support.frictions else "frictionless",
        radius=support.radius,
        normal=normal,
        friction=min((getattr(support, key) for key in support.frictions), default=0.0),
    )
