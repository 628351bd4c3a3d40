"""Following the most efficient gait from straight ahead into ever tighter turns."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.cycle import GaitCycle
from linkwright.analysis.gaits.duals import dual_power, dual_product, dual_square
from linkwright.analysis.gaits.final_pose import final_pose
from linkwright.analysis.gaits.objectives import Goal
from linkwright.analysis.gaits.search import GaitOptimizer
from linkwright.analysis.gaits.starting_gaits import delayed
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.groups import SE2

_STEP = np.radians(10.0)  # of the steering angle
_MOST_STEERING = np.radians(80.0)
_SHORTEST_STEP = _STEP / 16
_MAX_PREDICTOR_ERROR = 0.1  # from a gait to the extrapolation of those before it, as a share of its amplitude
_SHIFTS = np.linspace(-np.pi, np.pi, 4096, endpoint=False)


class _SteeringGoal(Goal):
    """The most motion for the energy, among the gaits that turn by tan δ in each wheelbase. `aim_at` sets δ."""

    def __init__(self, wheelbase: float) -> None:
        self._wheelbase = wheelbase
        self._wanted = np.zeros(1)

    def _advance_and_turn(self, cycle: GaitCycle) -> Array:
        """Return the length of the arc that the root's mean position follows, in wheelbases, and the net rotation.

        The arc is the displacement in axes from which the mean rate of turn is taken out. Unlike the displacement
        itself, it does not depend on where in the cycle one starts.
        """
        _, weights, _ = gauss_legendre(len(cycle.twists))
        twists = cycle.twists.copy()
        twists[:, 2] -= weights @ twists[:, 2]
        advance = dual_power(dual_square(final_pose(SE2, twists)[:2] / self._wheelbase), 0.5)
        return np.array([advance, cycle.pose[2]])

    def objective(self, cycle: GaitCycle, length: Array, frequency: Array) -> Array:
        # The energy, unlike the length of the path, leaves no freedom in the pace, so the optimum is isolated.
        return dual_product(dual_square(self._advance_and_turn(cycle)), dual_power(cycle.path_energy, -1))

    def equalities(self, cycle: GaitCycle) -> Array:
        motion = self._advance_and_turn(cycle)
        across = np.column_stack([-np.sin(self._wanted), np.cos(self._wanted)])
        return dual_product(across @ motion, dual_power(dual_square(motion), -0.5))

    def inequalities(self, cycle: GaitCycle) -> list[Array]:
        return []

    def miss(self, cycle: GaitCycle) -> float:
        return float(abs(self.equalities(cycle)[0, 0]))

    def stages(self, cycle: GaitCycle) -> list[Array]:
        return [self._wanted]


def _in_phase_with(gait: Array, other: Array) -> Array:
    """Return a gait, shifted in time to be as near to another as it can."""
    order = len(gait) // 2
    waves, others = (each[1 : 1 + order] - 1j * each[1 + order :] for each in (gait, other))
    overlap = np.exp(1j * np.outer(_SHIFTS, np.arange(1, order + 1))) @ (waves * others.conj()).sum(axis=1)
    return delayed(gait, _SHIFTS[overlap.real.argmax()])


def steering_gaits(
    optimizer: GaitOptimizer, straight: Array, wheelbase: float, progress: Callable[[float], object]
) -> tuple[Array, Array]:
    """Return increasing steering angles, and the coefficients of the optimal gait for each.

    Each side is followed by itself, for as long as the optimum moves continuously and turns further in a cycle. Beyond
    that, a tighter curve is had only by shrinking the gait.

    Args:
        optimizer: Sets the limits. Its goal is replaced.
        straight: The coefficients of a gait that is near the optimum for going straight.
        wheelbase: The length, in m, of the bicycle whose steering angle names a gait.
        progress: Called with each steering angle that has been solved for.
    """
    optimizer.goal = goal = _SteeringGoal(wheelbase)

    def optimum(steering: float, guess: Array) -> Array:
        goal.aim_at(np.array([steering]))
        optimizer.point = optimizer.point_of(guess)
        optimizer.solve(lambda iteration, value: None)
        return _in_phase_with(optimizer.unpack(optimizer.point)[0], guess)

    def one_side(sign: int) -> dict[float, Array]:
        gaits = {}
        steering, gait, slope = 0.0, straight, np.zeros_like(straight)
        step = _STEP / 2
        last_turn = 0.0
        while step >= _SHORTEST_STEP and steering < _MOST_STEERING - _SHORTEST_STEP / 2:
            step = min(step, _MOST_STEERING - steering)
            guess = gait + step * slope
            try:
                found = optimum(sign * (steering + step), guess)
                predictor_error = float(np.linalg.norm(found - guess) / np.linalg.norm(gait[1:]))
            except SimulationError:
                predictor_error = np.inf
            if not predictor_error <= _MAX_PREDICTOR_ERROR:
                step /= 2
                continue
            if abs(turn := optimizer.cycle_of(found).pose[2, 0]) < abs(last_turn):
                break
            steering, gait, slope, last_turn = steering + step, found, (found - gait) / step, turn
            gaits[sign * steering] = gait
            progress(sign * steering)
            if predictor_error < _MAX_PREDICTOR_ERROR / 4:
                step = min(2 * step, _STEP)
        return gaits

    with np.errstate(all="ignore"), threadpool_limits(1):
        straight = optimum(0.0, straight)
        gaits = {0.0: straight} | one_side(1) | one_side(-1)
    angles = sorted(gaits)
    return np.array(angles), np.array([gaits[angle] for angle in angles])
