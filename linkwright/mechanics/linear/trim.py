"""Finding the equilibrium or steady motion that is nearest to a state."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.mechanics.elimination import ConstraintSpace
from linkwright.mechanics.linear.chart import Chart, ChartPoint
from linkwright.mechanics.linear.linearizer import Linearizer

_ITERATIONS = 40
_LONGEST_STEP = 0.3  # in rad or robot sizes, so that Newton's method does not leap to a far equilibrium
_NO_EFFECT = 1e-9  # a singular value of the scaled equations


def trimmed(
    linearizer: Linearizer, chart: Chart, point: ChartPoint, positions: list[int], speeds: list[int], rate: float
) -> ChartPoint:
    """Return a point near `point` that meets the constraints, and at which efforts can keep the speeds constant.

    Each step of Newton's method changes the pose only as far as the efforts and speeds cannot serve. If there is no
    such point, the last one tried is returned, so the caller has to test the result.

    Args:
        linearizer: The plant.
        chart: What the point's coordinates mean.
        point: Where the search starts.
        positions: The coordinates that may change.
        speeds: The speeds that may change.
        rate: A typical frequency in rad/s, which scales the equations.
    """
    coordinates = linearizer.coordinates
    scales = coordinates.scales
    count = len(scales)
    holders = np.eye(count)[:, linearizer.driven] / scales[:, None]  # a prescribed joint takes any effort too
    works = np.zeros(len(linearizer.driven))
    point = ChartPoint(point.coordinates.copy(), point.speeds.copy(), point.time)
    for _ in range(_ITERATIONS):
        terms = linearizer.expansion.terms(chart, point)
        energy = (np.diag(terms.mass) * scales**2).max() * rate**2
        velocities = ConstraintSpace(terms.jacobian, scales)
        poses = ConstraintSpace(terms.jacobian[linearizer.holonomic_rows], scales)
        force = terms.force + holders @ works
        slopes = linearizer.expansion.slopes(chart, point, np.zeros(count), -velocities.inverse.T @ force)

        # The unbalanced force, the speeds that break a constraint, and the gaps; each as a scaled motion.
        balance = velocities.basis.T / energy
        slip = velocities.inverse / (scales * rate)[:, None]
        opening = poses.inverse / scales[:, None]
        errors = np.concatenate(
            [
                balance @ force,
                slip @ terms.jacobian @ point.speeds[coordinates.dofs],
                opening @ terms.gap[linearizer.holonomic_rows],
            ]
        )
        by_state = np.vstack(
            [balance @ slopes.force, slip @ slopes.velocity, opening @ np.pad(poses.jacobian, ((0, 0), (0, count)))]
        )
        by_pose = (by_state[:, :count] * scales)[:, positions]
        by_speed = (by_state[:, count:] * scales * rate)[:, speeds]
        by_work = np.vstack([balance @ holders * energy, np.zeros((2 * count, len(works)))])
        pose_step, free_step = _least_pose_step(errors, by_pose, np.hstack([by_speed, by_work]))

        share = _LONGEST_STEP / np.abs(pose_step).max(initial=_LONGEST_STEP)
        point.coordinates[coordinates.dofs][positions] += share * pose_step * scales[positions]
        point.speeds[coordinates.dofs][speeds] += share * free_step[: len(speeds)] * scales[speeds] * rate
        works += share * free_step[len(speeds) :] * energy
        if np.abs(np.concatenate([pose_step, free_step])).max(initial=0) < 1e-13:
            break
    return point


def _least_pose_step(errors: Array, by_pose: Array, by_free: Array) -> tuple[Array, Array]:
    """Solve errors + by_pose·a + by_free·b = 0 for the least a, and then for the least b."""
    from scipy.linalg import null_space

    beyond_free = null_space(by_free.T, _NO_EFFECT).T
    pose_step = -_pseudo_inverse(beyond_free @ by_pose) @ beyond_free @ errors
    return pose_step, -_pseudo_inverse(by_free) @ (errors + by_pose @ pose_step)


def _pseudo_inverse(matrix: Array) -> Array:
    """Invert with an absolute threshold, since the whole matrix can be rounding."""
    left, singular_values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = singular_values > _NO_EFFECT
    return right[kept].T / singular_values[kept] @ left[:, kept].T
