"""Which forces of a walker's run its statics leave undetermined."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Foot
from linkwright.mechanics.layout import JOINTS, ROOT, Z
from linkwright.mechanics.model import coordinate_scales
from linkwright.robots.kinematics import RobotState
from linkwright.theory.walking.walker import Walker

_STICKING = 1e-4  # of the speed of the fastest foot, while the body keeps its place
_ON_GROUND = 1e-7  # robot sizes
_REDUNDANT_BELOW = 1e-6  # a singular value, with lengths in robot sizes


def by_channel(walker: Walker, forces: Array) -> dict[str, Array]:
    """Split forces of shape (..., feet, 3) into the channels of feet and of casters."""
    names = np.array([foot.force_channel for foot in walker.feet])
    return {name: forces[..., names == name, :] for name in dict.fromkeys(names.tolist())}


def walking_stresses(walker: Walker, states: RobotState) -> tuple[Array, Array]:
    """Return the modes in which feet can push against each other without moving anything, at some predicted states.

    More than three feet can trade their loads, and two that stick can squeeze the ground between them.

    Returns:
        The efforts of the independent joints, shape (rows, modes, joints), and the forces on the feet in world axes,
        shape (rows, modes, feet, 3). A mode that does not exist is zero.
    """
    plant = walker.scenario.plant
    states = plant.in_ground_axes(states)
    root, columns = states.root, plant.robot.independent_indices
    shapes, speeds = states.positions[:, columns], states.speeds[:, columns]
    centres = walker.centres(shapes) @ walker.start_tilt
    gaps = np.vecdot(centres, root.rotation[:, None, Z]) + root.xyz[:, Z, None] / walker.size - walker.radii
    is_down = gaps < _ON_GROUND
    jacobian, _ = walker.contacts(root.rotation, shapes)
    twists = (np.stack([root.velocity, root.angular_velocity], axis=1) @ root.rotation).reshape(len(shapes), -1)
    drifts = np.linalg.norm(jacobian[..., JOINTS] @ speeds[:, None, :, None], axis=(2, 3))
    slips = np.linalg.norm(jacobian @ np.hstack([twists, speeds])[:, None, :, None], axis=(2, 3))
    sticks = (slips <= _STICKING * drifts.max()) & is_down & [isinstance(foot, Foot) for foot in walker.feet]

    is_held = np.stack([sticks, sticks, is_down], axis=-1).reshape(len(shapes), -1)
    jacobian = jacobian.reshape(*is_held.shape, -1) * is_held[..., None]
    vectors, values, _ = np.linalg.svd(jacobian[..., ROOT] * coordinate_scales(plant)[ROOT] / walker.size)
    is_redundant = np.pad(values, ((0, 0), (0, is_held.shape[1] - values.shape[1]))) < _REDUNDANT_BELOW
    modes = vectors.swapaxes(1, 2) * is_redundant[..., None] * is_held[:, None]
    return -modes @ jacobian[..., JOINTS], modes.reshape(*is_held.shape, -1, 3) @ plant.ground_axes.T
