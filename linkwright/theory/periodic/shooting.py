"""Finding a fixed point of the cycle's map by Newton's method, and telling when there is none."""

from typing import Literal

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.theory.periodic.cycle_map import CycleMap, LocalCycleMap
from linkwright.theory.periodic.tangents import TANGENT_LENIENCE

Stability = Literal["stable", "neutral", "unstable"]

_MOST_ITERATIONS = 40
_MOST_HALVINGS = 8
_LONGEST_MOVE = 0.5  # of a position in one iteration, in rad or robot sizes


class NoSteadyGait(TheoryError):
    """No periodic motion was found. The message says why."""


class NotConverged(NoSteadyGait):
    """Newton's method failed, which does not prove that there is no periodic motion."""


def least_damping(cycle: CycleMap) -> float:
    """Return the distance from 1 within which the sensitivities' error hides a multiplier."""
    return min(100 * TANGENT_LENIENCE * cycle.tolerance, 1e-4)


def neutral_margin(cycle: CycleMap) -> float:
    """Return how far from the unit circle a multiplier counts as on it. A double one is far less exact."""
    return max(1e-5, least_damping(cycle))


def stability_of(multipliers: Array, margin: float) -> Stability:
    """Return whether every small disturbance decays, or one stays, or one grows. See `neutral_margin`."""
    growth = np.abs(multipliers).max(initial=0) - 1
    if abs(growth) <= margin:
        return "neutral"
    return "stable" if growth < 0 else "unstable"


def conserved_rows(cycle: CycleMap, near: LocalCycleMap) -> Array:
    """Return the gradient of each quantity that a cycle does not damp, such as a floating robot's momentum, as rows."""
    left, strengths, _ = np.linalg.svd(near.slopes)
    return left[:, strengths < least_damping(cycle)].T


def newton_inverse(cycle: CycleMap, near: LocalCycleMap) -> Array:
    """Return the matrix that takes a residual to the change in the coordinates that causes it.

    That change leaves every conserved quantity at its value.
    """
    system = np.vstack([near.slopes, conserved_rows(cycle, near)])
    if not system.size:
        return system
    return np.linalg.pinv(system, least_damping(cycle) / np.linalg.norm(system, 2))[:, : len(near.slopes)]


def noise_at(cycle: CycleMap, point: Array) -> float:
    """Return a bound on what the integrator's error adds to the scaled variables in one cycle."""
    return 100 * cycle.tolerance * cycle.magnitude(point)


def newton(cycle: CycleMap, point: Array) -> tuple[LocalCycleMap, int]:
    """Return the map at the fixed point that Newton's method reaches from a point, and the number of iterations.

    Raises:
        NoSteadyGait: A quantity that nothing damps changes in each cycle, or the method did not converge.
        TheoryError: The cycle from `point` cannot be integrated.
    """
    point = cycle.on_constraints(point)
    for iteration in range(1, _MOST_ITERATIONS + 1):
        near = cycle.linearise(point)
        if not near.basis.size:
            return near, iteration
        inverse, conserved = newton_inverse(cycle, near), conserved_rows(cycle, near)
        step = -inverse @ near.residual
        drift = conserved.T @ conserved @ near.residual
        noise = noise_at(cycle, point)
        if np.linalg.norm(near.residual - drift) < noise and np.linalg.norm(step) < np.sqrt(noise):
            if np.linalg.norm(drift) > 10 * noise:
                raise _undamped(cycle, largest_change(cycle, point, near.basis @ drift))
            if np.linalg.norm(near.change) > np.sqrt(noise):  # it ends far off, in a direction that is no coordinate
                break
            return near._replace(point=cycle.moved(near, step)), iteration
        if (better := _damped_step(cycle, near, step, inverse, noise)) is None:
            break
        point = better
    raise NotConverged(f"{cycle.scenario.name}: Newton's method did not converge")


def _undamped(cycle: CycleMap, change: str) -> NoSteadyGait:
    remedy = "add dissipation, such as drag, joint damping or a wheel's rolling_damping"
    if np.isinf(cycle.scenario.drive.gait.period):  # then nothing damps the phase of a motion with a period of its own
        remedy = f"it may repeat with another period than {cycle.period:.6g} s, or else {remedy}"
    return NoSteadyGait(
        f"{cycle.scenario.name}: has no steady gait: each cycle changes {change}, and nothing damps that; {remedy}"
    )


def _damped_step(cycle: CycleMap, near: LocalCycleMap, step: Array, inverse: Array, noise: float) -> Array | None:
    """Return the point after as much of the step as brings it nearer to the fixed point, or None if none does."""
    change = np.abs(near.basis @ step)
    room = np.where(cycle.is_position, _LONGEST_MOVE, 2 * cycle.magnitude(near.point))
    share = 1 / max(1.0, (change / room).max())
    for _ in range(_MOST_HALVINGS):
        try:
            trial = cycle.moved(near, share * step)
            residual = cycle.change(trial) @ near.basis
            is_nearer = np.linalg.norm(inverse @ residual) < (1 - share / 4) * np.linalg.norm(step)
            if is_nearer or np.linalg.norm(residual) < noise:
                return trial
        except TheoryError:  # the trial meets a singular shape, or runs away
            pass
        share /= 2
    return None


def largest_change(cycle: CycleMap, point: Array, change: Array) -> str:
    """Say which part of the state a change in the scaled variables alters most, and by how much."""
    layout, robot = cycle.model.layout, cycle.scenario.robot
    moved = cycle.state_at(point + change * cycle.scales) - cycle.state_at(point)
    size, time = float(cycle.scales[0]), cycle.period / (2 * np.pi)
    parts = [
        ("the root's position", np.linalg.norm(moved[layout.xyz]), "m", size),
        ("the root's orientation", np.linalg.norm(moved[layout.rotation]) / np.sqrt(2), "rad", 1.0),
        ("the root's velocity", np.linalg.norm(moved[layout.linear_velocity]), "m/s", size / time),
        ("the root's angular velocity", np.linalg.norm(moved[layout.angular_velocity]), "rad/s", 1 / time),
    ]
    for index in cycle.model.unprescribed:
        joint = robot.moving[robot.independent_indices[index]]
        unit, scale = ("m", size) if joint.quantity == "length" else ("rad", 1.0)
        parts.append((f"the position of '{joint.name}'", abs(moved[layout.joint_positions][index]), unit, scale))
        parts.append(
            (f"the speed of '{joint.name}'", abs(moved[layout.joint_speeds][index]), f"{unit}/s", scale / time)
        )
    name, amount, unit, _ = max(parts, key=lambda part: part[1] / part[3])
    return f"{name} by {amount:.3g} {unit}"
