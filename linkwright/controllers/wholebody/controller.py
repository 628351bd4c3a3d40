"""The kind of controller `whole-body`: its keys, checked against the robot."""

from collections.abc import Callable

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import Law
from linkwright.controllers.wholebody.config import ContactConfig, WholeBodyConfig
from linkwright.core.errors import InputError, unknown
from linkwright.elements import Foot, Loop


class WholeBody(WholeBodyConfig):
    def prepare(self, setup: ControllerContext) -> Callable[[], Law]:
        from linkwright.controllers.wholebody.law import WholeBodyLaw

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
            ContactConfig(link=f.link, xyz=f.xyz, radius=f.radius, friction=min(f.forward, f.backward, f.sideways))
            for f in robot.tagged(Foot)
        ]
        contacts = (
            list(self.contacts or feet) if plant.free_base else [ContactConfig(link=robot.links[0].name, kind="weld")]
        )
        if not contacts:
            raise InputError('contacts: the robot has no <foot> tags; list its feet here, or set world.base = "fixed"')
        links = {contact.link for contact in contacts}
        if (self.walk or (self.reach and self.reach.link in links)) and len(links) < 4:
            raise InputError(
                f"contacts: to lift a foot and stand still takes four links on the ground, not {len(links)}"
            )
        return lambda: WholeBodyLaw(self, contacts, setup)
