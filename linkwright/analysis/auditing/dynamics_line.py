"""The line "dynamics": whether the derived equations of motion hold along a run."""

from collections.abc import Sequence

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, graded, worst
from linkwright.analysis.auditing.closure import violations
from linkwright.analysis.auditing.diagnosis import diagnose
from linkwright.analysis.auditing.moving_bodies import MovingBody
from linkwright.analysis.auditing.residuals import BodyBalance
from linkwright.analysis.auditing.vectors import length
from linkwright.core.arrays import Array
from linkwright.core.rotations import to_quaternion
from linkwright.robots.scale import joint_scales

NAME = "dynamics"

LIMIT = 1e-3
"""The largest residual that passes, as a fraction of the body's weight."""
DIAGNOSED_ABOVE = 1e-6
"""A mean residual above this is searched for a cause, and does not pass if it has one."""

_COARSE = 0.1  # an error of the step, misplaced friction or a missed constraint fails above this
_WINDOW = 10  # steps; the constraint solvers are held to their mean error over this many
_MISSED = 1e-2  # sizes or rad; the most by which a loop, a mimic joint or a limit may be missed
_JUMP = 1e-6  # sizes or rad; a body that misses by this where its velocity leads has jumped


def dynamics_line(balances: Sequence[BodyBalance]) -> AuditLine:
    """Return the line of the robot or free object that fares worst."""
    for balance in balances:
        jumps = position_jumps(balance.body)
        if jumps.max() > _JUMP:
            reason = (
                f"{balance.body.label} moved by {jumps.max():.2g} of its size more than its velocity accounts for, in "
                f"the step at t = {balance.body.time[jumps.argmax()]:.4g} s"
            )
            return AuditLine(NAME, "fail", reason, float(jumps.max()), _JUMP, f"the size of {balance.body.label}")
    lines = []
    missed = max(violations(balances[0].body), default=None)
    if missed and missed.share > _MISSED:
        verdict, scale = graded(missed.share, _MISSED, _COARSE), "a radian, or the robot's size"
        lines.append(AuditLine(NAME, verdict, missed.text, missed.share, _MISSED, scale))
    for balance in sorted(balances, key=lambda balance: -_sustained(balance.errors).max()):
        fault = _fault(balance)
        if fault and fault.verdict == "fail":
            return fault  # which bounds the time taken by naming causes
        lines.append(fault or _step_error(balance))
    return worst(lines)


def position_jumps(body: MovingBody) -> Array:
    """Return by how much the pose after each step misses where the new velocity leads, in body sizes or radians."""
    from scipy.spatial.transform import Rotation

    states, durations = body.states, np.diff(body.time)[:, None]
    joints = (np.diff(states.positions, axis=0) - durations * states.speeds[1:]) / joint_scales(body.robot, body.size)
    orientations = Rotation.from_quat(to_quaternion(states.root.rotation))
    turns = durations * states.root.angular_velocity[1:]
    turned = (orientations[1:].inv() * Rotation.from_rotvec(turns) * orientations[:-1]).magnitude()
    # Had the engine integrated another point of the root, the two would part by this much for each size between them.
    allowance = length(turns) ** 2 + length(durations * np.diff(states.root.angular_velocity, axis=0))
    shifted = body.drift(body.pivot) / body.size - allowance
    return np.max([np.abs(joints).max(axis=1, initial=0.0), turned, shifted], axis=0)


def _sustained(errors: Array) -> Array:
    """Return the mean over the window of steps that begins at each."""
    window = min(_WINDOW, len(errors))
    return np.convolve(errors, np.full(window, 1 / window), "valid")


def _fault(balance: BodyBalance) -> AuditLine | None:
    """Return the line for a residual that is not the step's own error, or None if there is none to speak of."""
    errors, scale = balance.errors, balance.scale_name
    peak, mean = float(_sustained(errors).max()), float(errors.mean())
    if peak <= LIMIT and np.median(errors) <= DIAGNOSED_ABOVE:
        return None
    cause = diagnose(balance)
    if peak > LIMIT:
        time = balance.body.time[errors.argmax()]
        reason = f"the equations of motion are off by {peak:.2g} of {scale}, most at t = {time:.4g} s"
        if (cause.kind is None or (cause.kind == "torque" and _is_brief(errors))) and _is_misplaced_friction(balance):
            reason += (
                ": it is no more than a moment on links in contact, as if friction acted beside its recorded point"
            )
            return AuditLine(NAME, graded(peak, LIMIT, _COARSE), reason, peak, LIMIT, scale)
        return AuditLine(NAME, "fail", f"{reason}: {cause.text}", peak, LIMIT, scale)
    if cause.kind is None:
        return None
    reason = f"the equations of motion are off by only {mean:.2g} of {scale}, but {cause.text}"
    return AuditLine(NAME, "fail", reason, mean, DIAGNOSED_ABOVE, scale)


def _is_brief(errors: Array) -> bool:
    """Return whether the largest residual lasts for only a few steps."""
    return bool(_sustained(errors).max() < errors.max() / 2)


def _is_misplaced_friction(balance: BodyBalance) -> bool:
    """Return whether the residual vanishes if friction may act elsewhere on its link."""
    errors = balance.errors.copy()
    for batch in balance.body.batches(np.flatnonzero(errors > LIMIT)):
        errors[batch.steps] = balance.equations.left_with_slack(batch) / balance.force_scale
    return bool(_sustained(errors).max() <= LIMIT)


def _step_error(balance: BodyBalance) -> AuditLine:
    durations, scale = np.diff(balance.body.time), balance.scale_name
    mean = float(np.average(balance.steps.central, weights=durations)) / balance.force_scale
    rest = float(np.average(balance.errors, weights=durations))
    verdict = graded(mean, LIMIT, _COARSE)
    finding = "hold to" if verdict == "pass" else "are off by"
    reason = f"the equations of motion {finding} {mean:.2g} of {scale} on average"
    if rest < mean / 2:
        reason += f"; all but {rest:.1g} is the error of the time step"
    if verdict != "pass":
        reason += ", so shorten engine.time_step"
    return AuditLine(NAME, verdict, reason, mean, LIMIT, scale)
