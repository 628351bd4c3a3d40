"""A family of gaits with the motion that each gives, and the choice of a few cycles that lead to a pose.

A step is one cycle, given by a steering angle and a throttle from −1 to 1. The steering angle selects a gait. That is
shrunk toward its first shape until it encloses the throttle's share of its area, and a negative throttle runs it
backward.

Between two steps the joints pass along the curve of the gaits' first shapes. Going back along a curve undoes its
motion, so steps compose if each is counted from one point of that curve. That is the first shape of the straight gait,
and the "neutral pose" is where the root would be if the joints went there.
"""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares

from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array
from linkwright.core.config import Config, Positive, Vec3
from linkwright.core.groups import SE2

BLEND = 1 / 8
"""The share of a cycle, at either end, in which it is blended with its neighbour."""

_MOST_GAITS = 500
_DIFFERENCE = 1e-6  # of the steering angle in rad, and of the throttle
_RESERVE = 0.85  # the share of the steering and the throttle that a manoeuvre plans on; feedback gets the rest
_MOST_MANOEUVRE_STEPS = 32


class FamilyConfig(Config):
    """The table `family` of a `route` controller."""

    length: Positive
    """The body's length, in m."""
    steering: Annotated[tuple[float, ...], Field(min_length=2, max_length=_MOST_GAITS)]
    """The steering angle of each gait, increasing from below zero to above it, in rad."""
    gaits: tuple[tuple[tuple[float, ...], ...], ...]
    """For each of those, the Fourier coefficients: a row of the joints' offsets, then the cosines, then the sines."""
    poses: Annotated[
        tuple[Annotated[tuple[tuple[float, ...], ...], Field(min_length=2, max_length=_MOST_GAITS)], ...],
        Field(min_length=2, max_length=_MOST_GAITS),
    ]
    """For evenly spaced steering angles, and each of the `table_amplitudes`, three poses in a row of nine numbers.

    They are seen from the neutral pose before a forward step: the root's pose `BLEND` after the step's start, its pose
    `BLEND` before the end, and the neutral pose after the step.
    """
    rest: tuple[float, ...]
    """The joint positions in which the robot stops."""
    entry: Vec3
    """The neutral pose, seen from the root's pose at rest."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        remedy = "run `linkwright plan` again to write it"
        if not (self.steering[0] < 0 < self.steering[-1] and (np.diff(self.steering) > 0).all()):
            raise ValueError(f"steering must increase from below zero to above it; {remedy}")
        rows = {len(gait) for gait in self.gaits}
        columns = {len(row) for gait in self.gaits for row in gait}
        if len(self.gaits) != len(self.steering) or len(rows) > 1 or min(rows) % 2 == 0 or columns != {len(self.rest)}:
            raise ValueError(f"gaits needs, for each steering angle, the same odd number of rows like rest; {remedy}")
        if len({len(row) for row in self.poses}) > 1 or {len(entry) for row in self.poses for entry in row} != {9}:
            raise ValueError(f"poses needs rows of one length, whose entries are nine numbers; {remedy}")
        return self


def table_amplitudes(count: int) -> Array:
    """Return amplitudes from 0 to 1. They crowd toward 1, where a gait can come near to a singular shape."""
    return 1 - np.linspace(1, 0, count) ** 2


def step_shapes(gaits: Array, throttle: float, shares: Array) -> Array:
    """Return the shapes at some shares of a step. `gaits` has the Fourier coefficients, once or for each share."""
    waves = fourier_basis(2 * np.pi * np.sign(throttle) * np.r_[0, shares], gaits.shape[-2] // 2)
    return ((waves[0] + np.sqrt(abs(throttle)) * (waves[1:] - waves[0]))[:, None] @ gaits)[:, 0]


def pose_errors(pose: Array, goal: Array) -> tuple[float, float]:
    """Return the distance between two planar poses, and the angle between their headings, from 0 to π."""
    x, y, angle = pose - goal
    return float(np.hypot(x, y)), float(abs(np.angle(np.exp(1j * angle))))


class GaitTable:
    """Interpolates a `FamilyConfig`. A step is a steering angle and a throttle, and a pose is x, y and θ."""

    def __init__(self, family: FamilyConfig) -> None:
        self.length = family.length
        self.rest = np.array(family.rest)
        self.entry = np.array(family.entry)
        self.gaits = CubicSpline(family.steering, np.array(family.gaits))
        """Gives the Fourier coefficients at any steering angles."""
        self.bounds = np.array([[family.steering[0], -1.0], [family.steering[-1], 1.0]])
        """The lowest and the highest step."""
        self.planning_bounds = _RESERVE * self.bounds
        poses = np.array(family.poses)
        self._by_steering = CubicSpline(np.linspace(family.steering[0], family.steering[-1], len(poses)), poses)
        count = poses.shape[1]
        self._amplitude_weights = CubicSpline(table_amplitudes(count), np.eye(count))

    def _poses(self, steps: Array) -> Array:
        weights = self._amplitude_weights(np.sqrt(np.abs(steps[..., 1])))
        return (weights[..., None, :] @ self._by_steering(steps[..., 0]))[..., 0, :]

    def displacements(self, steps: Array) -> Array:
        """Return how each step changes the neutral pose."""
        forward = self._poses(steps)[..., 6:]
        return np.where(steps[..., 1:] < 0, SE2.inverse(forward), forward)

    def poses_after(self, start: Array, steps: Array) -> Array:
        """Return the neutral pose before the first step, and after each."""
        return SE2.compose(start, SE2.chain(self.displacements(steps)))

    def neutral_pose_after(self, step: Array, measured: Array) -> Array:
        """Return the neutral pose after a step, from the root's pose `BLEND` before its end."""
        early, late, whole = self._poses(step).reshape(3, 3)
        if step[1] < 0:
            return SE2.compose(measured, SE2.inverse(early))
        return SE2.compose(SE2.compose(measured, SE2.inverse(late)), whole)

    def offsets(self, poses: Array, others: Array) -> Array:
        """Return four differences for each pair of poses, whose norm is about how far apart their bodies lie."""
        turn = (np.exp(1j * poses[..., 2:]) - np.exp(1j * others[..., 2:])) * self.length / 2
        return np.concatenate([poses[..., :2] - others[..., :2], turn.real, turn.imag], axis=-1)

    def distance(self, poses: Array, others: Array) -> Array:
        """Return the norm of `offsets`, in m."""
        return np.linalg.norm(self.offsets(poses, others), axis=-1)

    def corrected(
        self, start: Array, steps: Array, targets: Array, weights: Array, bounds: Array, iterations: int
    ) -> Array:
        """Return the steps that best balance staying near the given ones against ending near their target poses.

        A miss by one body length costs as much as changing a throttle by its entry of `weights`.
        """

        def residuals(variables: Array) -> Array:
            trials = variables.reshape(len(variables), -1, 2)
            moves = self.displacements(trials)
            headings = start[2] + moves[..., 2].cumsum(axis=1)
            chords = np.exp(1j * (headings - moves[..., 2])) * (moves[..., 0] + 1j * moves[..., 1])
            places = complex(*start[:2]) + chords.cumsum(axis=1)
            misses = self.offsets(np.dstack([places.real, places.imag, headings]), targets)
            return np.dstack([misses * weights[:, None] / self.length, trials - steps]).reshape(len(variables), -1)

        def jacobian(variables: Array) -> Array:
            changes = np.where(variables > 0, -_DIFFERENCE, _DIFFERENCE)  # inward, to stay within the table
            values = residuals(np.vstack([variables, variables + np.diag(changes)]))
            return (values[1:] - values[0]).T / changes

        lower, upper = np.tile(bounds, len(steps))
        first = steps.ravel().clip(0.999 * lower, 0.999 * upper)
        solution = least_squares(
            lambda variables: residuals(variables[None])[0], first, jacobian, (lower, upper), max_nfev=iterations
        )
        return solution.x.reshape(-1, 2)

    def manoeuvres(self, start: Array, goal: Array, tolerance: float) -> Iterator[Array]:
        """Yield series of steps that end within `tolerance`, as a `distance`, of a goal near by; the shortest first."""
        right, left = self.planning_bounds[:, 0]
        reach = self.distance(
            self.displacements(np.linspace((right, _RESERVE), (left, _RESERVE), 5)), np.zeros(3)
        ).max()
        distance = self.distance(start, goal)
        # Legs of length s shift the body sideways by about s². Longer ones would add more error than they remove.
        throttle = min(_RESERVE, 2 * np.sqrt(max(distance, tolerance) / reach))
        bounds = np.array([[right, -throttle], [left, throttle]])
        count = 2 + int(distance / reach)
        random = np.random.default_rng(0)
        while count <= _MOST_MANOEUVRE_STEPS:
            targets = np.linspace(
                start, goal - (0, 0, 2 * np.pi * np.round((goal - start)[2] / (2 * np.pi))), count + 1
            )
            weights = np.r_[np.ones(count - 1), 20 * self.length / tolerance]
            # At a throttle of zero the steering does nothing, so the search starts from legs forward and backward.
            legs = random.uniform(bounds[0], bounds[1], size=(64, 3, 2))
            legs[..., 1] = min(throttle, 2 * distance / reach) * np.sign(legs[..., 1])
            guesses = legs[:, 3 * np.arange(count) // count]
            misses = [self.distance(self.poses_after(start, guess)[-1], goal) for guess in guesses]
            for guess in guesses[np.argsort(misses)[:2]]:
                steps = self.corrected(start, guess, targets[1:], weights, bounds, iterations=40)
                if self.distance(self.poses_after(start, steps)[-1], goal) <= tolerance:
                    yield steps
            count += 1 + count // 3
