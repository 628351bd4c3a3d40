"""Loops that a file's rounded numbers would jam, and the smallest change of geometry that frees them.

A planar or spherical linkage moves only because some of its loop equations repeat others. That needs axes that are
exactly parallel, or that meet exactly. With 1.5708 for a right angle they are not, and rigid bodies would lock.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from linkwright.core.arrays import Array, cross, frozen
from linkwright.core.rotations import rotate
from linkwright.elements import Loop
from linkwright.robots.description import Robot
from linkwright.robots.loops import CLOSED, ROUNDING, LoopClosure, loop_scale

_SPREAD = 0.4  # of the sampled poses about zero, in radians or robot sizes
_FITTED_POSES = 16
_TESTED_POSES = 4
_ITERATIONS = 40


def with_free_loops(robot: Robot, adjust: bool) -> Robot:
    """Return the robot as it is, unless rounding jams its loops. Then adjust its joints if asked to, and add a note."""
    if not (robot.tagged(Loop) and robot.independent):
        return robot
    random = np.random.default_rng(0)
    gap = _gap_from_rounding(robot, random)
    if not gap:
        return robot
    note = (
        f"its loops miss closing by {gap:.1g} of their size as they move, which locks the mechanism or misplaces it; "
    )
    if not adjust:
        note += "if the cause is rounding, such as 1.5708 for π/2, set close_loops = true"
    elif adjusted := _adjusted(robot, random):
        robot, shift, turn = adjusted
        note = f"moved joints by up to {shift:.1g} m and {turn:.1g} rad, so that rounding does not lock the loops"
    else:
        note += "write the joints' origins and axes with more digits"
    return replace(robot, notes=(*robot.notes, note))


def _gap_from_rounding(robot: Robot, random: np.random.Generator) -> float | None:
    """Return the gap that remains at every random pose: 0 if one closes exactly, and None if none comes near.

    A single small gap proves nothing, since equations also nearly repeat each other near a singular pose.
    """
    gaps = []
    for _, gap in _nearly_closed_poses(robot, random, _TESTED_POSES):
        if gap < CLOSED:
            return 0.0
        gaps.append(gap)
    return max(gaps) if len(gaps) > 1 else None


def _nearly_closed_poses(robot: Robot, random: np.random.Generator, guess_count: int) -> Iterator[tuple[Array, float]]:
    """Close the loops from random guesses, and yield the poses that close but for rounding, with their gaps."""
    closure = LoopClosure(robot)
    guesses = _SPREAD * closure.units * random.normal(size=(guess_count, len(robot.independent)))
    found = (_nearly_close(closure, guess) for guess in guesses)
    return ((shape, gap) for shape, gap in found if gap < ROUNDING)


def _per_loop_size(residuals: Array, jacobian: Array) -> tuple[Array, Array]:
    """Divide each loop's equations by their largest singular value, so that a small loop counts like a large one."""
    sizes = np.linalg.norm(jacobian.reshape(-1, 6, jacobian.shape[1]), 2, axis=(1, 2))
    scales = np.repeat(np.where(sizes > 0, sizes, 1.0), 6)
    return residuals / scales, jacobian / scales[:, None]


def _nearly_close(closure: LoopClosure, shape: Array) -> tuple[Array, float]:
    """Solve those loop equations that do not nearly repeat others. Return the pose and its gap, or ∞ if that fails."""
    for _ in range(_ITERATIONS):
        residuals, jacobian = _per_loop_size(*closure(shape))
        left, values, right = np.linalg.svd(jacobian, full_matrices=False)
        solvable = (residuals @ left) * (values > ROUNDING)
        error = np.linalg.norm(solvable)
        if error < CLOSED / 100:
            return shape, float(np.linalg.norm(residuals))
        shape = shape - closure.units * (right.T @ (values * solvable / (values**2 + error**2)))
    return shape, np.inf


def _adjusted(robot: Robot, random: np.random.Generator) -> tuple[Robot, float, float] | None:
    """Move the joints and the loops' ends as little as closes the loops exactly at many poses.

    Returns:
        The robot, with the largest shift in m and the largest turn in rad; or None if that fails.
    """
    from scipy.linalg import block_diag

    shapes = [shape for shape, _ in _nearly_closed_poses(robot, random, _FITTED_POSES)]
    if not shapes:
        return None
    size = loop_scale(robot)
    zero = np.zeros(len(robot.independent))
    is_assembled = np.linalg.norm(_per_loop_size(*LoopClosure(robot)(zero))[0]) < ROUNDING
    total = np.zeros(6 * (len(robot.joints) + 2 * len(robot.tagged(Loop))))
    for _ in range(_ITERATIONS):
        closure = LoopClosure(robot)
        poses = [*shapes, zero] if is_assembled else shapes  # a CAD program exports the assembled pose as zero
        residuals, jacobians = zip(*map(closure, poses), strict=True)
        residual = np.concatenate(residuals)
        error = np.linalg.norm(residual)
        if error < CLOSED / 100 or np.abs(total).max() > ROUNDING:
            break
        by_origins = np.vstack([_origin_jacobian(closure, pose, size) for pose in poses])
        by_shapes = block_diag(*jacobians)[:, : len(shapes) * len(zero)]
        left, values, right = np.linalg.svd(np.hstack([by_origins, by_shapes]), full_matrices=False)
        step = -right.T @ (values * (residual @ left) / (values**2 + 10 * error**2 + 1e-18))
        origin_step, shape_steps = np.split(step, [len(total)])
        shapes = list(shapes + closure.units * shape_steps.reshape(len(shapes), -1))
        robot = _with_moved_origins(robot, origin_step.reshape(-1, 2, 3), size)
        total += origin_step
    if np.abs(total).max() > ROUNDING or _gap_from_rounding(robot, random) != 0:
        return None
    shift, turn = np.linalg.norm(total.reshape(-1, 2, 3), axis=2).max(axis=0)
    return robot, size * shift, turn


def _origin_jacobian(closure: LoopClosure, shape: Array, size: float) -> Array:
    """Return the derivatives of the loop equations by a shift, in units of `size`, and a turn of each origin.

    The origins are those of the joints, in their parents' axes, and then both ends of each loop, in their links' axes.
    """
    robot = closure.robot
    frames = dict(zip(robot.link_names, closure.motions(shape), strict=True))
    carried_by = {joint.child: index for index, joint in enumerate(robot.joints)}
    jacobian = np.zeros((len(closure.loops), 2, 3, len(robot.joints) + 2 * len(closure.loops), 2, 3))
    columns_of_ends = count(len(robot.joints))
    for rows, loop in zip(jacobian, closure.loops, strict=True):
        ends = ((1, loop.link, loop.xyz, loop.axis), (-1, loop.to_link, loop.to_xyz, loop.to_axis))
        for sign, link, xyz, axis in ends:
            point = frames[link].point(xyz)
            direction = rotate(frames[link].rotation, axis or (0, 0, 0))
            column = next(columns_of_ends)
            rows[0, :, column, 0] = sign * frames[link].rotation * size / closure.size
            rows[1, :, column, 1] = sign * cross(frames[link].rotation.T, direction).T
            while link in carried_by:
                index = carried_by[link]
                link = robot.joints[index].parent
                axes = frames[link].rotation.T
                lever = point - frames[link].point(robot.joints[index].xyz)
                rows[0, :, index, 0] += sign * axes.T * size / closure.size
                rows[0, :, index, 1] += sign * cross(axes, lever).T / closure.size
                rows[1, :, index, 1] += sign * cross(axes, direction).T
    return jacobian.reshape(6 * len(closure.loops), -1)


def _with_moved_origins(robot: Robot, steps: Array, size: float) -> Robot:
    """Apply a shift and a turn to each origin, in the order of `_origin_jacobian`."""
    from scipy.spatial.transform import Rotation

    moves = iter(np.where(np.abs(steps) < 1e-17, 0.0, steps))
    joints = []
    for joint in robot.joints:
        shift, turn = next(moves)
        rotation = Rotation.from_rotvec(turn).as_matrix() @ joint.rotation
        joints.append(replace(joint, xyz=frozen(joint.xyz + size * shift), rotation=frozen(rotation)))
    tags = []
    for tag in robot.tags:
        if isinstance(tag, Loop):
            for xyz_key, axis_key in (("xyz", "axis"), ("to_xyz", "to_axis")):
                shift, turn = next(moves)
                xyz = tuple((getattr(tag, xyz_key) + size * shift).tolist())
                axis = getattr(tag, axis_key)
                axis = axis and tuple(Rotation.from_rotvec(turn).apply(axis).tolist())
                tag = tag.model_copy(update={xyz_key: xyz, axis_key: axis})
        tags.append(tag)
    return replace(robot, joints=tuple(joints), tags=tuple(tags))
