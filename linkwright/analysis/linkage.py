"""The kinematics and statics of a robot with closed loops. Positions and velocities are relative to its root."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr
from scipy.optimize import minimize_scalar

from linkwright.core.arrays import Array, finite_vector
from linkwright.core.errors import InputError, TheoryError
from linkwright.elements import Loop
from linkwright.robots.loops import Closure
from linkwright.scenario import Scenario, require_scenario

_SINGULAR = 1e-6
_STRIDE = 0.1  # along the motion, in radians


class Demand(NamedTuple):
    """What the inputs must give: one torque and speed for each, and the power of all."""

    torque: Array
    speed: Array
    power: float


class SingularPose(NamedTuple):
    kind: str
    """A "dead point", where the inputs cannot drive the motion on, or a "branch point", where two motions cross."""
    pose: Array


class Linkage:
    """Get one from `linkage`. A pose has one entry for each of `joints`; methods default to the starting one."""

    def __init__(self, scenario: Scenario) -> None:
        self._robot, self._name = scenario.robot, scenario.name
        if not self._robot.tagged(Loop):
            raise TheoryError(f"{self._name} has no closed loop; add a <loop> tag")
        self._closure, self.joints = Closure(self._robot), self._robot.independent
        self.pose: Array = scenario.start.positions[self._robot.leaders]
        count, random = len(self.joints), np.random.default_rng(0)
        # The start may be singular, so the rank is taken at closed poses near it.
        nudges = 0.05 * self._closure.units * random.normal(size=(3, count))
        nearby = [self._closure(self._closure.approach(self.pose + nudge, np.eye(count))[0])[1] for nudge in nudges]
        self._rank, jacobian = max(((int(np.linalg.matrix_rank(j, _SINGULAR)), j) for j in nearby), key=lambda p: p[0])
        self.freedom = count - self._rank
        self.redundant = sum(5 if loop.axis else 3 for loop in self._closure.loops) - self._rank
        motions = np.linalg.svd(jacobian)[2][self._rank :]
        wanted = [self.joints.index(name) for name in (*scenario.drive.joints, *scenario.settings.start.hold)]
        self._inputs: list[int] = []
        for index in [*wanted, *(qr(motions, mode="r", pivoting=True)[1] if self.freedom else ())]:
            if np.linalg.matrix_rank(motions[:, [*self._inputs, index]], _SINGULAR) > len(self._inputs):
                self._inputs.append(int(index))
        self._others = np.delete(np.arange(count), self._inputs)
        self.inputs = tuple(self.joints[index] for index in self._inputs)

    def __repr__(self) -> str:
        return f"<Linkage of {self._name}: {self.freedom} degrees of freedom, inputs {', '.join(self.inputs)}>"

    def _pose(self, pose: ArrayLike | None) -> Array:
        shape = self.pose if pose is None else finite_vector("pose", pose, len(self.joints))
        if pose is not None and (gap := np.linalg.norm(self._closure(shape)[0])) > 1e-5:
            raise InputError(f"pose: leaves a loop open by {gap * self._closure.size:.3g} m; get one from `assemble`")
        return shape

    def assemble(self, inputs: ArrayLike, pose: ArrayLike | None = None) -> Array:
        """The pose reached by moving the inputs straight to the given positions, so the branch is kept."""
        shape, units = self._pose(pose).copy(), self._closure.units
        wanted = finite_vector("inputs", inputs, self.freedom)
        count = int(np.abs((wanted - shape[self._inputs]) / units[self._inputs]).max(initial=0) / _STRIDE * 2) + 1
        change = np.zeros(len(shape))
        for target in np.linspace(shape[self._inputs], wanted, count + 1)[1:]:
            guess = shape + change
            guess[self._inputs] = target
            change = self._closure.close(guess, self._inputs) - shape
            shape = shape + change
        for index, position in zip(self._robot.leaders, shape, strict=True):
            if not (joint := self._robot.moving[index]).lower <= position <= joint.upper:
                raise InputError(f"inputs: put joint '{joint.name}' at {position:.6g}, outside its limits; move less")
        return shape

    def jacobian(self, pose: ArrayLike | None = None) -> Array:
        """The speed of every joint for a unit speed of each input, of shape (joints, inputs)."""
        shape, units = self._pose(pose), self._closure.units
        if self.regularity(shape) < _SINGULAR:
            raise TheoryError(f"{self._name}: this pose is singular, so the inputs do not decide the motion; move it")
        equations, result = self._closure(shape)[1], np.eye(len(shape))[:, self._inputs]
        result[self._others] = -np.linalg.lstsq(equations[:, self._others], equations[:, self._inputs])[0]
        return units[:, None] * result / units[self._inputs]

    def output_jacobian(self, link: str, xyz: ArrayLike = (0, 0, 0), pose: ArrayLike | None = None) -> Array:
        """The velocity of a point of a link for a unit speed of each input, of shape (3, inputs)."""
        frame = self._closure.motions(self._pose(pose))[self._robot.link_index(link)]
        return frame.velocity_at(frame.point(finite_vector("xyz", xyz, 3)))[6:].T @ self.jacobian(pose)

    def demand(
        self,
        link: str,
        xyz: ArrayLike,
        force: ArrayLike,
        velocity: Sequence[float | None],
        pose: ArrayLike | None = None,
    ) -> Demand:
        """For a point of a link to push with `force` while it moves at `velocity`, in which None means “any”."""
        jacobian, given = self.output_jacobian(link, xyz, pose), [entry is not None for entry in velocity]
        wanted = finite_vector("velocity", [entry or 0.0 for entry in velocity], 3)[given]
        rows = np.where(np.abs(jacobian) > 1e-12 * self._closure.size, jacobian, 0.0)[given]
        speed = np.linalg.lstsq(rows, wanted, rcond=1e-9)[0].astype(float)
        if np.linalg.norm(rows @ speed - wanted) > 1e-6 * np.linalg.norm(wanted):
            raise InputError(
                f"velocity: link '{link}' cannot move like that here; free a component, or change the pose"
            )
        torque = jacobian.T @ finite_vector("force", force, 3)
        return Demand(torque, speed, float(torque @ speed))

    def regularity(self, pose: ArrayLike | None = None) -> float:
        """The least singular value of the loop equations in the joints that follow. It is 0 at a singular pose."""
        return self._regularity(self._pose(pose))

    def _regularity(self, shape: Array) -> float:
        equations = self._closure(shape)[1][:, self._others]
        return float(np.linalg.svd(equations, compute_uv=False).min(initial=np.inf))

    @cached_property
    def singular_poses(self) -> tuple[SingularPose, ...]:
        """Those met on the whole motion of each input in turn, within the joint limits and with the others held."""
        found: list[SingularPose] = []
        for index in self._inputs:
            free = np.delete(np.eye(len(self.joints)), [other for other in self._inputs if other != index], axis=1)
            path = self._trace(free)
            values = [self._regularity(shape) for shape in path]
            for k in range(1, len(path) - 1):
                if values[k - 1] > values[k] <= values[k + 1] and values[k] < 3 * _STRIDE:
                    shape, value = self._least(path[k - 1], path[k + 1], free)
                    if value < 1e-4 and not any(self._distance(shape, old.pose) < 1e-2 for old in found):
                        crossing = np.linalg.matrix_rank(self._closure(shape)[1], 1e-3) < self._rank
                        found.append(SingularPose("branch point" if crossing else "dead point", self._near(shape)))
        return tuple(found)

    def _near(self, shape: Array, other: Array | None = None) -> Array:
        """The same pose, with endless hinges within half a turn of another pose."""
        endless = [self._robot.moving[index].kind == "continuous" for index in self._robot.leaders]
        return shape - 2 * np.pi * np.round((shape - (self.pose if other is None else other)) / (2 * np.pi)) * endless

    def _distance(self, first: Array, second: Array) -> float:
        return float(np.linalg.norm((self._near(first, second) - second) / self._closure.units))

    def _project(self, guess: Array, direction: Array, free: Array) -> tuple[Array, float]:
        """The closed pose in the plane through `guess` that lies across `direction`."""
        across = np.linalg.svd((direction / self._closure.units @ free)[None])[2][1:].T
        return self._closure.approach(guess, free @ across)

    def _trace(self, free: Array) -> list[Array]:
        """Poses along the one motion that `free` leaves, by arc length, so dead points are no obstacle."""
        units, joints = self._closure.units, [self._robot.moving[index] for index in self._robot.leaders]
        lower, upper = np.array([(joint.lower, joint.upper) for joint in joints]).T
        tangent, path = free @ np.linalg.svd(self._closure(self.pose)[1] @ free)[2][-1], [self.pose]
        for sign in (1, -1):
            path.reverse()
            stride = sign * _STRIDE * units * tangent
            for count in range(1000):
                shape, error = self._project(path[-1] + stride, stride, free)
                if error > 1e-9 or np.any((shape < lower) | (shape > upper)):
                    break
                stride = _STRIDE * (shape - path[-1]) / np.linalg.norm((shape - path[-1]) / units)
                path.append(shape)
                if count > 5 and self._distance(path[-3], self.pose) < _STRIDE:
                    return path
        return path

    def _least(self, first: Array, last: Array, free: Array) -> tuple[Array, float]:
        def at(share: float) -> Array:
            return self._project(first + share * (last - first), last - first, free)[0]

        best = minimize_scalar(lambda share: self._regularity(at(share)) ** 2, bounds=(0, 1), options={"xatol": 1e-9})
        return at(best.x), float(best.fun) ** 0.5


def linkage(scenario: Scenario) -> Linkage:
    """Analyse the closed loops of a scenario's robot. Raises `TheoryError` if it has none."""
    return Linkage(require_scenario(scenario))
