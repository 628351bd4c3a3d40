"""What MuJoCo cannot be made to get right, and so refuses by name."""

from linkwright.core.errors import InputError
from linkwright.robots.ground import links_against_ground
from linkwright.robots.meshes import least_fill
from linkwright.scenario import Scenario

_CONVEX = 0.999  # a mesh that fills this much of its hull is taken for convex


def unmodelled(scenario: Scenario) -> list[str]:
    """Return a phrase for each thing in the scenario that the MuJoCo model lacks, and that could change a run."""
    world, robot = scenario.settings.world, scenario.engine_robot
    found = []
    if world.ground or world.objects or world.self_collision:
        for link in links_against_ground(robot) if world.ground else robot.links:
            if link.collisions and dict(link.contact).get("rolling_friction"):
                found.append(f"<contact><rolling_friction> of link '{link.name}'")
    for item in scenario.environment.objects:
        if not item.is_free and least_fill(item.described) < _CONVEX:
            found.append(f"the concave mesh of the fixed object '{item.name}', which it would fill in")
    return found


def require_modelled(scenario: Scenario) -> None:
    """Raise `InputError` if there is anything `unmodelled`."""
    if found := unmodelled(scenario):
        raise InputError(
            f'{scenario.name}: MuJoCo does not model {found[0]}; remove that, or set engine.backend = "pybullet"'
        )
