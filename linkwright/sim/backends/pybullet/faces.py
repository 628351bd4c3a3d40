"""Lets PyBullet find all the corners on which flat faces rest.

It finds only the deepest point of a shape in each step, and keeps up to four. A flat face would otherwise start on one
corner, and fall onto the others.
"""

from collections.abc import Mapping

import numpy as np

from linkwright.sim.backends.pybullet.client import Client
from linkwright.sim.backends.pybullet.vectors import Vector, plus
from linkwright.sim.backends.pybullet.world import ROOT_POSITION, ROOT_QUATERNION, RawState

_ANGLE = 1e-6  # rad; more than a face is out of level by rounding in a single-precision mesh file
_DEPTH_LEFT = 0.01  # of an overlap; a triangle is seen only by a shape that reaches into it
_HEADINGS = 0.7 + np.pi / 2 * np.arange(4)  # rad; the offset keeps them off the edges of an upright box
_TILT_VECTORS = _ANGLE * np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS), np.zeros(4)])


def find_faces(client: Client, states: Mapping[int, RawState]) -> None:
    """Rock some bodies a little to each side of their `states`. The caller has to put them back afterwards."""
    from scipy.spatial.transform import Rotation

    tilts = Rotation.from_rotvec(_TILT_VECTORS)
    tilted = {body: (tilts * Rotation.from_quat(state[ROOT_QUATERNION])).as_quat() for body, state in states.items()}
    for side in range(len(_HEADINGS)):
        for body, state in states.items():
            client.resetBasePositionAndOrientation(body, state[ROOT_POSITION], tilted[body][side].tolist())
        client.performCollisionDetection()


def drawn_back(state: RawState, outward: Vector, depth: float) -> RawState:
    """Return the state of a body that is `depth` inside another, moved `outward` until it barely is.

    In a deep overlap PyBullet finds any point of a face, and not its corners.
    """
    position = plus(state[ROOT_POSITION], outward, (1 - _DEPTH_LEFT) * max(depth, 0.0))
    return (*position, *state[ROOT_POSITION.stop :])
