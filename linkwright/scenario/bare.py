"""The scenario of a robot file that is given by itself. What is assumed for it is noted."""

from contextlib import suppress

from linkwright.core.config import parse
from linkwright.core.files import Attachments
from linkwright.elements import Support
from linkwright.robots.description import Robot
from linkwright.robots.inertia import MasslessBase
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings

_SUBSTEPS = 100


def resolve_bare(name: str, settings: Settings, robot: Robot, engine_robot: Robot, files: Attachments) -> Scenario:
    """Keys that were set stay as they are."""
    data, root = settings.model_dump(exclude_unset=True), robot.links[0].name
    world, engine = data.setdefault("world", {}), data.setdefault("engine", {})
    if "time_step" not in engine:
        engine.setdefault("max_substeps", _SUBSTEPS)

    def resolved(*notes: str) -> Scenario:
        return resolve(name, parse(Settings, data), robot, engine_robot, files, notes)

    touches = robot.tagged(Support) or any(link.collisions for link in robot.links)
    falls = settings.world.ground and settings.world.base == "free" and not touches
    remarks = ["found no collision shape or support to meet the ground, so the robot falls through it"] * falls
    if "base" in world:
        return resolved(*remarks)
    if root != "world":
        with suppress(MasslessBase):
            return resolved(*remarks)
    # By its name or its lack of mass, the root stands for the world, which a ground at z = 0 would cut through.
    world["base"] = "fixed"
    world.setdefault("ground", bool(robot.tagged(Support)))
    return resolved(f"fixed the root '{root}', which stands for the world" + ", with no ground" * (not world["ground"]))
