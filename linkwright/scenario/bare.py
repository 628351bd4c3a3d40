"""Building a scenario from a bare robot file, which is one that is loaded without a scenario file."""

from contextlib import suppress

from linkwright.core.config import parse
from linkwright.core.files import Attachments
from linkwright.elements import Support
from linkwright.robots.description import Robot
from linkwright.robots.inertia import MasslessBase
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings

_DEFAULT_MAX_SUBSTEPS = 100


def resolve_bare(name: str, settings: Settings, robot: Robot, engine_robot: Robot, files: Attachments) -> Scenario:
    """Build the scenario of a bare robot file, and note what had to be assumed. Keys that the user set are kept."""
    data = settings.model_dump(exclude_unset=True)
    world = data.setdefault("world", {})
    engine = data.setdefault("engine", {})
    if "time_step" not in engine:
        engine.setdefault("max_substeps", _DEFAULT_MAX_SUBSTEPS)

    def resolve_with(*notes: str) -> Scenario:
        return resolve(name, parse(Settings, data), robot, engine_robot, files, notes)

    notes = []
    can_touch_ground = robot.tagged(Support) or any(link.collisions for link in robot.links)
    if settings.world.ground and settings.world.base == "free" and not can_touch_ground:
        notes.append("found no collision shape or support to meet the ground, so the robot falls through it")
    if "base" in world:
        return resolve_with(*notes)
    root = robot.links[0].name
    if root != "world":
        with suppress(MasslessBase):
            return resolve_with(*notes)

    # By its name or its lack of mass, the root stands for the world, which a ground at z = 0 would cut through.
    world["base"] = "fixed"
    world.setdefault("ground", bool(robot.tagged(Support)))
    note = f"fixed the root '{root}', which stands for the world"
    if not world["ground"]:
        note += ", with no ground"
    return resolve_with(note)
