"""What MuJoCo cannot be made to get right, and so refuses by name."""

import numpy as np

from linkwright.core.errors import InputError
from linkwright.robots.description import Shape
from linkwright.robots.ground import links_against_ground
from linkwright.robots.mesh_files import read_mesh
from linkwright.scenario import Scenario
from linkwright.sim.backends.mujoco.geoms import with_depth

_CONVEX = 1e-3  # a mesh whose volume and area are within this share of its hull's is taken for convex


def _is_convex(shape: Shape) -> bool:
    """Return whether each part of a shape is its own hull: a convex solid, or a convex sheet with one side or two."""
    from scipy.spatial import ConvexHull

    for part in read_mesh(shape.file) if shape.kind == "mesh" else ():
        first, second, third = part.triangles.swapaxes(0, 1)
        area = np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2
        share = area / ConvexHull(with_depth(part.hull.corners)).area
        if not part.hull.volume:
            errors = [min(abs(share - 1), abs(2 * share - 1))]
        else:
            errors = [abs(share - 1), abs(abs(part.volume) / part.hull.volume - 1)]
        if max(errors) > _CONVEX:
            return False
    return True


def unmodelled(scenario: Scenario) -> list[str]:
    """Return a phrase for each thing in the scenario that the MuJoCo model lacks, and that could change a run."""
    world, robot = scenario.settings.world, scenario.engine_robot
    found = []
    if world.has_contacts:
        for link in links_against_ground(robot) if world.ground else robot.links:
            if link.collisions and dict(link.contact).get("rolling_friction"):
                found.append(f"<contact><rolling_friction> of link '{link.name}'")
    for item in scenario.environment.objects:
        if not item.is_free and not all(map(_is_convex, item.described.collisions)):
            found.append(f"the concave or open mesh of the fixed object '{item.name}', which it would fill in")
    return found


def require_modelled(scenario: Scenario) -> None:
    """Raise `InputError` if there is anything `unmodelled`."""
    if found := unmodelled(scenario):
        raise InputError(
            f'{scenario.name}: MuJoCo does not model {found[0]}; remove that, or set engine.backend = "pybullet"'
        )
