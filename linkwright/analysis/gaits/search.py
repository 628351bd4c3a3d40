"""The nonlinear programme for a gait, and its solution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from linkwright.analysis.gaits.cycle import Cycle, Cycles, power, product
from linkwright.analysis.gaits.design import Design, argument
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.scenario import Scenario
from linkwright.theory.reduction import reduce, symbols_of

OMEGA = "omega"
_CLEAR = 0.25  # of the starting gait's mean regularity
_MET = 1e-7
_ROUNDS = 10
_BOX, _MOST_BOXES = 0.15, 40


@dataclass(frozen=True)
class Goal:
    objective: str
    order: int
    effort: float | None
    free: Mapping[str, tuple[float, float]]
    max_excursion: float


class Search:
    """The variables are the coefficients, each times its harmonic's weight, then omega, then the free arguments."""

    def __init__(self, scenario: Scenario, goal: Goal, coefficients: Array, omega: float) -> None:
        self.goal, self.names = goal, [name for name in goal.free if name != OMEGA]
        ranges = np.array([goal.free.get(OMEGA, (omega, omega)), *(goal.free[name] for name in self.names)])
        given = np.clip([omega, *(argument(scenario, name) for name in self.names)], *ranges.T)
        given = np.where(given == 0, ranges @ (0.4, 0.6), given)  # a zero would drop out of the equations
        harmonic = np.r_[1, np.tile(np.arange(1, goal.order + 1), 2)]
        self._scale = np.r_[np.repeat(1 / harmonic, coefficients.shape[1]), np.abs(given)]
        self._bounds = np.vstack([np.tile([-np.inf, np.inf], (coefficients.size, 1)), ranges]) / self._scale[:, None]
        self.point, self._size = np.r_[coefficients.ravel(), given] / self._scale, coefficients.size
        self.design = Design(scenario, self.names, given[1:])
        joints = self.design.scenario.plant.driven
        self._lower, self._upper, self._fastest, self._strongest = np.array(
            [(j.lower, j.upper, j.speed, j.effort) for j in joints]
        ).T
        middle = coefficients[0].round(9)
        self._lower, self._upper = (
            np.where(np.isinf(end), middle + side * goal.max_excursion, end)
            for end, side in ((self._lower, -1), (self._upper, 1))
        )
        self._nodes, self.iterations = 40 + 20 * goal.order, 0
        self._cycles = self._evaluator(self._nodes)
        first = self._cycle(self._cycles, self.point)
        self.effort = goal.effort or (float(first.effort[0]) if goal.objective == "speed" else None)
        regularity = first.regularity[:, 0]
        if not regularity.min() * regularity.max() > 0:
            raise SimulationError(
                f"{scenario.name}: the starting gait crosses a singular shape; "
                "shrink it or move its offset; `analyze` draws those shapes"
            )
        self._clear = np.sign(regularity[0]) * min(_CLEAR * np.abs(regularity).mean(), np.abs(regularity).min())
        self._sense, self._margins = -1.0 if first.pose[2, 0] < -1e-6 else 1.0, np.zeros(len(self._bands(first)))

    def _evaluator(self, nodes: int) -> Cycles:
        torques = self.goal.objective == "speed" or self.goal.effort is not None or np.isfinite(self._strongest).any()
        return Cycles(symbols_of(reduce(self.design.scenario)), self.goal.order, nodes, bool(torques), len(self.names))

    def unpack(self, point: Array) -> tuple[Array, float, Array]:
        values = point * self._scale
        return (
            values[: self._size].reshape(2 * self.goal.order + 1, -1),
            float(values[self._size]),
            values[self._size + 1 :],
        )

    def _cycle(self, cycles: Cycles, point: Array) -> Cycle:
        coefficients, omega, arguments = self.unpack(point)
        numbers, slopes = self.design(arguments)
        return cycles(coefficients, omega, numbers[:-1], slopes[:, :-1])

    def _objective(self, cycle: Cycle, point: Array) -> Array:
        if self.goal.objective == "rotation":
            return self._sense * cycle.pose[2]
        squared, (_, omega, arguments) = product(cycle.pose[:2], cycle.pose[:2]).sum(axis=0), self.unpack(point)
        squared[0] += 1e-30
        factor = np.zeros(len(squared))
        if self.goal.objective == "efficiency":
            numbers, slopes = self.design(arguments)
            factor[0], factor[2 + self._size :] = numbers[-1], slopes[:, -1]
            return product(product(squared, factor), power(cycle.path, -2))
        factor[0], factor[1 + self._size] = (
            (omega / (2 * np.pi), 1 / (2 * np.pi)) if self.goal.objective == "speed" else (1, 0)
        )
        return product(power(squared, 0.5), factor)

    def _bands(self, cycle: Cycle) -> list[Array]:
        """Quantities at the nodes that must stay below 1."""
        middle, bands = (self._lower + self._upper) / 2, []
        centred = cycle.shapes.copy()
        centred[..., 0] -= middle
        for quantity, most in (
            (centred, self._upper - middle),
            (cycle.speeds, self._fastest),
            (cycle.torques, self._strongest),
        ):
            for joint in np.flatnonzero(np.isfinite(most)):
                bands += [side * quantity[:, joint] / max(most[joint], 1e-9) for side in (1, -1)]
        if cycle.regularity[:, 1:].any():
            bands.append(2 * np.eye(centred.shape[-1])[0] - cycle.regularity / self._clear)
        return bands

    def _functions(self, point: Array) -> tuple[Array, Array, Array]:
        """The objective, what must be 0, and what must not be negative."""
        cycle = self._cycle(self._cycles, point)
        rows = [-band for band in self._bands(cycle)]
        for row, margin in zip(rows, self._margins, strict=True):
            row[:, 0] += 1 - margin
        if self.effort:
            rows.append((np.eye(len(cycle.effort))[0] - cycle.effort / self.effort)[None])
        turning = (
            cycle.pose[2:]
            if self.goal.objective != "rotation" and np.abs(cycle.pose[2]).max() > 1e-10
            else cycle.pose[:0]
        )
        scale = np.r_[1, self._scale]
        return self._objective(cycle, point) * scale, turning * scale, np.vstack(rows) * scale

    def tighten_effort_limits(self, peak_efforts: Array) -> bool:
        """Lower the effort limits that `peak_efforts` come too near, and say whether there were any."""
        limits = np.array([joint.effort for joint in self.design.scenario.plant.driven])
        self._strongest = self._strongest / np.where(
            over := peak_efforts > 0.99 * limits, peak_efforts / limits / 0.98, 1.0
        )
        return bool(over.any())

    def solve(self, progress: Callable[[int, float], object]) -> float:
        """Solve again until the limits hold between the nodes, finer nodes agree, and the design has settled."""
        for _ in range(_ROUNDS):
            self._descend(progress)
            arguments, before = self.unpack(self.point)[2], self.design.centre
            value, turning, room = self._functions(self.point)
            if not (np.abs(turning[:, 0]).max(initial=0) < 1e3 * _MET and room[:, 0].min() > -1e3 * _MET):
                raise SimulationError(
                    f"{self.design.scenario.name}: found no gait within the limits; loosen them, or start elsewhere"
                )
            if self.names:
                self.design = Design(self.design.scenario, self.names, arguments)
            fine = self._cycle(self._evaluator(3 * self._nodes), self.point)
            found = float(self._objective(fine, self.point)[0])
            excess = np.array([band[:, 0].max() - 1 for band in self._bands(fine)])
            self._margins += np.where(excess > -1e-4, 1.5 * excess.clip(min=0) + 2e-4, 0.0)
            if coarse := abs(found - value[0]) > 1e-5 * abs(found) and self._nodes < 600:
                self._nodes = 3 * self._nodes // 2
                self._cycles = self._evaluator(self._nodes)
            if not coarse and excess.max() <= -1e-4 and np.allclose(arguments, before, 1e-4, 0):
                break
        return found

    def _descend(self, progress: Callable[[int, float], object]) -> None:
        last: dict[bytes, tuple[Array, Array, Array]] = {}

        def at(point: Array) -> tuple[Array, Array, Array]:
            if (key := point.tobytes()) not in last:
                last.clear()
                last[key] = self._functions(point)
            return last[key]

        def report(point: Array) -> None:
            self.iterations += 1
            progress(self.iterations, float(at(point)[0][0]))

        unit = -max(abs(at(self.point)[0][0]), np.abs(at(self.point)[0][1:]).max(), 1e-12)
        rules = [{"type": "ineq", "fun": lambda x: at(x)[2][:, 0], "jac": lambda x: at(x)[2][:, 1:]}]
        if len(at(self.point)[1]):
            rules.append({"type": "eq", "fun": lambda x: at(x)[1][:, 0], "jac": lambda x: at(x)[1][:, 1:]})
        # Past a singular shape the functions mean nothing, so where there are any the search moves a box at a time.
        reach = _BOX if self._cycle(self._cycles, self.point).regularity[:, 1:].any() else np.inf
        for _ in range(_MOST_BOXES):
            box = np.clip(self.point[:, None] + (-reach, reach), *self._bounds.T[..., None])
            before = self.point
            self.point = minimize(
                lambda x: (at(x)[0][0] / unit, at(x)[0][1:] / unit),
                before,
                method="SLSQP",
                jac=True,
                bounds=box,
                constraints=rules,
                callback=report,
                options={"maxiter": 600 if reach == np.inf else 100, "ftol": 1e-11},
            ).x
            if np.abs(self.point - before).max() < 0.99 * reach:
                break
