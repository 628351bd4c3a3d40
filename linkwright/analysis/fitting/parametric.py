"""The xacro arguments at which the theory, driven by the measured joints, follows the rest of the measurement."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import BSpline, CubicSpline
from scipy.optimize import least_squares

from linkwright.analysis.fitting.measured import Measured, gait_along
from linkwright.analysis.gaits.design import argument, with_arguments
from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.scenario import Scenario, load
from linkwright.theory import predict

_REDRAWS = 16


class Parametric:
    """The unknowns are the arguments, and then the start, which a measurement gives too roughly."""

    def __init__(self, scenario: Scenario, data: Measured, names: Sequence[str]) -> None:
        self._scenario, self._data, self._names, joints = scenario, data, names, scenario.robot.independent
        driven = scenario.drive.joints or (joints if scenario.free_base else ())
        self._driven = [joints.index(name) for name in driven]
        self.passive = [index for index, name in enumerate(joints) if name not in driven]
        if not (scenario.free_base or self.passive):
            raise InputError(f"{scenario.name}: with a fixed base and every joint driven, no motion is left to fit")
        self._robots: dict[bytes, Scenario] = {}
        given = np.array([argument(scenario, name) or 1e-3 for name in names])  # a zero drops out of the equations
        state = (data.shape.curve(0.0, order)[self.passive] for order in (0, 1))
        self._first = np.r_[given, data.pose.curve(0.0, 1), *state]
        self._scale = np.r_[np.abs(given), np.ones(len(self._first) - len(names))]

    def motion(self, unknowns: Array, curve: BSpline | None = None) -> tuple[Array, Array]:
        """The poses and the passive joints at the measured times."""
        data, count, curve = self._data, len(self._names), curve or self._data.shape.curve
        if (key := unknowns[:count].tobytes()) not in self._robots:
            self._robots[key] = with_arguments(self._scenario, self._names, unknowns[:count])
        robot = self._robots[key].robot
        limits = np.array([(robot.moving[i].lower, robot.moving[i].upper) for i in robot.leaders])
        (x, y, spin), (places, speeds) = unknowns[count : count + 3], unknowns[count + 3 :].reshape(2, -1)
        passive, driven = ([robot.independent[i] for i in group] for group in (self.passive, self._driven))
        target = curve(0.0).clip(*limits.T)[self._driven]
        keys = {
            "controller": {"kind": "step", "joints": driven, "target": target} if driven else None,
            "duration": data.times[-1],
            "engine": {"time_step": max(float(np.median(np.diff(data.times))), data.times[-1] / len(curve.t) / 8)},
            "start.joints": dict(zip(passive, places.clip(*limits[self.passive].T), strict=True)),
            "start.joint_speeds": dict(zip(passive, speeds, strict=True)),
        }
        if self._scenario.free_base:
            keys |= {"start.velocity": [x, y, 0], "start.angular_velocity": [0, 0, spin]}
            keys["start.rpy"] = [*self._scenario.settings.start.rpy[:2], data.pose.curve(0.0)[2]]
        trial = load(self._robots[key], keys)
        if driven:
            trial = replace(trial, drive=replace(trial.drive, gait=gait_along(curve, self._driven)))
        run = predict(trial)
        shapes = run.positions[:, robot.leaders][:, self.passive]
        values = CubicSpline(run.time, np.hstack([run.planar, shapes]))(data.times)
        return values[:, :3], values[:, 3:]

    def _misses(self, unknowns: Array, curve: BSpline | None = None) -> Array:
        """In units of the noise, a row a sample. Each cycle is moved rigidly onto the measurement, so drift is free."""
        data, (poses, passive), rows = self._data, self.motion(unknowns, curve), []
        noise = np.r_[[data.pose.noise[:2].max()] * 2, data.pose.noise[2], data.shape.noise[self.passive]]
        for cycle in data.cycles[: data.fitted]:
            turn = np.array([0, 0, (data.poses[cycle] - poses[cycle])[:, 2].mean()])
            miss = se2.compose(turn, poses[cycle]) - data.poses[cycle]
            rows.append(np.hstack([miss - miss.mean(axis=0), passive[cycle] - data.shapes[cycle, self.passive]]))
        return (np.vstack(rows) / noise)[:, 0 if self._scenario.free_base else 3 :]

    def solve(self, progress: Callable[[int], object]) -> tuple[Array, Array]:
        """The unknowns, and the standard error of each argument."""
        shape, calls = self._misses(self._first).shape, iter(range(1, 10**9))

        def residuals(scaled: Array) -> Array:
            progress(next(calls))
            try:
                return self._misses(scaled * self._scale).ravel()
            except LinkwrightError:  # the search then takes a shorter step
                return np.full(np.prod(shape), np.inf)

        def slopes(scaled: Array) -> Array:
            here, columns = residuals(scaled), []
            for step in np.diag(1e-5 * np.maximum(np.abs(scaled), 1)):
                ahead = residuals(scaled + step)  # at the top of its range, an argument can only be lowered
                columns.append(
                    (ahead - here if np.isfinite(ahead[0]) else here - residuals(scaled - step)) / step.sum()
                )
            return np.column_stack(columns)

        start, count = self._first / self._scale, len(self._names)
        for name, column in zip(self._names, slopes(start).T, strict=False):
            if not np.isfinite(column).all():
                raise InputError(f"parameter '{name}': cannot be varied smoothly; choose a length, mass or coefficient")
            if not column.any():
                raise InputError(f"parameter '{name}': the theory's motion does not depend on it; leave it out")
        lowest = np.where(
            [*(self._positive(index) for index in range(count)), *[False] * len(start[count:])], 0, -np.inf
        )
        found = least_squares(residuals, start, slopes, (lowest, np.inf), ftol=1e-7, xtol=1e-7, max_nfev=60)
        unknowns = found.x * self._scale
        return unknowns, self._errors(unknowns, found.jac, found.fun.reshape(shape)) * self._scale[:count]

    def _positive(self, index: int) -> bool:
        """Whether the robot file refuses a negative value."""
        try:
            with_arguments(self._scenario, [self._names[index]], -np.abs(self._first[[index]]))
        except InputError:
            return bool(self._first[index] > 0)
        return False

    def _errors(self, unknowns: Array, jacobian: Array, misses: Array) -> Array:
        """From the noise of the poses and the joints, or from the misses if they are larger and hang together."""
        own, start = jacobian[:, : len(self._names)], jacobian[:, len(self._names) :]
        left, values, right = np.linalg.svd(own - start @ np.linalg.lstsq(start, own, 1e-5)[0], full_matrices=False)
        gain = right.T / np.maximum(values, 1e-12 * values.max()) @ left.T
        white, random = (gain**2).sum(axis=1), np.random.default_rng(0)
        moved = [
            gain @ (self._misses(unknowns, self._data.shape.redrawn(random)) - misses).ravel() for _ in range(_REDRAWS)
        ]
        memory = np.clip((misses[1:] * misses[:-1]).sum() / (misses**2).sum(), 0, 1 - 2 / len(misses))
        seen = white * (misses**2).mean() * (1 + memory) / (1 - memory)
        return np.sqrt(np.maximum(white + np.mean(np.square(moved), axis=0), seen))
