"""Which of a robot's links are neighbours, whose shapes may overlap at the joint between them."""

import numpy as np
from numpy.typing import NDArray

from linkwright.robots.description import Robot


def pairs_apart(robot: Robot) -> NDArray[np.bool_]:
    """Return a matrix over the links that is true, above its diagonal, where two are neither welded nor neighbours.

    A link without collision shapes counts as part of its parent, so the two sides of a compound joint are neighbours.
    """
    part, parent = [0], {0: 0}
    for number, (joint, link) in enumerate(zip(robot.joints, robot.links[1:], strict=True), 1):
        above = part[robot.link_index(joint.parent)]
        part.append(above if joint.kind == "fixed" or not link.collisions else number)
        parent.setdefault(part[-1], above)
    numbers = range(len(part))
    return np.array([[a < b and part[a] not in (part[b], parent[part[b]]) for b in numbers] for a in numbers])
