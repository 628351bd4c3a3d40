"""The pose that a body velocity at Gauss nodes leads to, with its exact derivatives."""

import numpy as np

from linkwright.analysis.gaits.duals import dual_product
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2, SE3, Group
from linkwright.core.rotations import from_quaternion, hat, quaternion_rotation_vector


def final_pose(group: Group, twists: Array) -> Array:
    """Return the pose after unit time as a dual array, from the body velocity at each node as one.

    In space the rotation vector's angle goes on past π, up to a full turn, so that it is smooth at half a turn.
    """
    if group is SE2:
        return _in_the_plane(twists)
    spatial = group.spatial(twists.swapaxes(1, 2)).swapaxes(1, 2)
    return _in_space(spatial)[list(group.entries)]


def _in_the_plane(twists: Array) -> Array:
    _, weights, cumulative = gauss_legendre(len(twists))
    forward, left, yaw_rate = twists.swapaxes(0, 1)
    heading = cumulative @ yaw_rate
    # Planar vectors are complex numbers here, and e^(iθ) turns them from body axes to world axes.
    rotation = np.exp(1j * heading[:, :1]) * np.column_stack([np.ones(len(twists)), 1j * heading[:, 1:]])
    displacement = weights @ dual_product(rotation, forward + 1j * left)
    return np.array([displacement.real, displacement.imag, weights @ yaw_rate])


def _in_space(twists: Array) -> Array:
    """A change δξ at one time moves the rest of the path rigidly, by that twist as seen from the start."""
    _, weights, cumulative = gauss_legendre(len(twists))
    quaternions, last = _quaternions(twists[:, SE3.angular, 0])
    rotations = from_quaternion(quaternions)
    linear, angular = rotations @ twists[:, SE3.linear], rotations @ twists[:, SE3.angular]
    end = weights @ linear[..., 0]
    arms = end - cumulative @ linear[..., 0]
    moved = np.tensordot(weights, linear[..., 1:] + np.cross(angular[..., 1:], arms[..., None], axis=1), 1)
    turned = np.tensordot(weights, angular[..., 1:], 1)
    rotation_vector = quaternion_rotation_vector(last)
    return np.block([[end[:, None], moved], [rotation_vector[:, None], _by_rotation(rotation_vector) @ turned]])


def _quaternions(angular_velocities: Array) -> tuple[Array, Array]:
    """Solve q̇ = ½·q·ω by collocation, and return q at the nodes and at the end.

    The equation is linear in q = a + b·j, and the two complex numbers make a system of half the size of four real ones.
    """
    count = len(angular_velocities)
    _, weights, cumulative = gauss_legendre(count)
    x, y, z = angular_velocities.T / 2
    rates = np.array([[1j * x, -y + 1j * z], [y + 1j * z, -1j * x]]).transpose(2, 0, 1)
    coupling = (cumulative[:, None, :, None] * rates.swapaxes(0, 1)).reshape(2 * count, -1)
    start = np.array([1.0, 0.0])
    pairs = np.linalg.solve(np.eye(2 * count) - coupling, np.tile(start, count)).reshape(count, 2)
    a, b = np.vstack([pairs, start + weights @ (rates @ pairs[..., None])[..., 0]]).T
    quaternions = np.nan_to_num(np.column_stack([a.imag, b.real, b.imag, a.real]), nan=1.0)
    return quaternions[:-1], quaternions[-1]


def _by_rotation(rotation_vector: Array) -> Array:
    """Return the derivative of a rotation vector by a small further rotation, which is given in the fixed axes."""
    half_angle = np.linalg.norm(rotation_vector) / 2
    skew = hat(rotation_vector)
    factor = (1 - half_angle / np.tan(half_angle)) / (2 * half_angle) ** 2 if half_angle > 1e-4 else 1 / 12
    return np.eye(3) - skew / 2 + factor * skew @ skew
