"""Building a scenario from a bare robot file, which is one that is loaded without a scenario file."""

from collections.abc import Callable

from linkwright.core.config import parse
from linkwright.core.files import Attachments
from linkwright.elements import Support
from linkwright.robots.description import Robot
from linkwright.robots.inertia import massless_motions
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings

_DEFAULT_MAX_SUBSTEPS = 100


def resolve_bare(
    name: str, settings: Settings, read_robots: Callable[[Settings], tuple[Robot, Robot]], files: Attachments
) -> Scenario:
    """Build the scenario of a bare robot file, and note what had to be assumed. Keys that the user set are kept.

    `read_robots` gives the theory's robot and the engine's for some settings.
    """
    data = settings.model_dump(exclude_unset=True)
    world = data.setdefault("world", {})
    engine = data.setdefault("engine", {})
    if "time_step" not in engine:
        engine.setdefault("max_substeps", _DEFAULT_MAX_SUBSTEPS)

    def resolve_with(*notes: str) -> Scenario:
        completed = parse(Settings, data)
        return resolve(name, completed, *read_robots(completed), files, notes)

    robot, _ = read_robots(settings)
    if "base" not in world and _root_stands_for_the_world(robot):
        world["base"] = "fixed"
        world.setdefault("ground", bool(robot.tagged(Support)))  # one at z = 0 would cut through the robot
        no_ground = "" if world["ground"] else ", with no ground"
        return resolve_with(f"fixed the root '{robot.links[0].name}', which stands for the world{no_ground}")

    can_touch_ground = robot.tagged(Support) or any(link.collisions for link in robot.links)
    if settings.world.ground and settings.world.base == "free" and not can_touch_ground:
        return resolve_with("found no collision shape or support to meet the ground, so the robot falls through it")
    return resolve_with()


def _root_stands_for_the_world(robot: Robot) -> bool:
    """Return whether the root is named "world", or could move without moving any mass."""
    gearing, offset = robot.gearing
    joints = [robot.moving[index] for index in robot.independent_indices]
    positions = gearing @ [min(max(0.0, joint.lower), joint.upper) for joint in joints] + offset
    return robot.links[0].name == "world" or massless_motions(robot, positions, free_base=True).base
