"""From the robot's true state to the one that a controller is given."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.signals import SignalLog
from linkwright.controllers.state import ClosestPoints, State
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.world.contacts import Surroundings


def _no_shapes(posture: RobotState, distance: float) -> ClosestPoints:
    raise TheoryError("the theory has no collision shapes to find closest points on; use the engine")


class Sensors:
    """Adds the noise and the delay of `sampling` during one run. Read it once in every control period.

    Args:
        plant: The robot and its driven joints.
        sampling: The noise, its seed and the delay.
        add_remark: Takes the text and the time of what `State.report` is given.
        signals: Where `State.log` puts its values.
        closest_points: The engine's search for links that are near each other.
    """

    def __init__(
        self,
        plant: Plant,
        sampling: Sampling,
        add_remark: Callable[[str, float], None],
        signals: SignalLog,
        closest_points: Callable[[RobotState, float], ClosestPoints] = _no_shapes,
    ) -> None:
        self._plant = plant
        self._sampling = sampling
        self._add_remark = add_remark
        self._signals = signals
        self._closest_points = closest_points
        self._columns = np.array(plant.driven_indices, dtype=int)
        self._random = np.random.default_rng(sampling.seed)
        self._readings: deque[tuple[RobotState, Surroundings | None, Mapping[str, Array] | None]] = deque(
            maxlen=1 + round(sampling.delay * sampling.rate)
        )

    def read(
        self,
        time: float,
        posture: RobotState,
        surroundings: Surroundings | None = None,
        readings: Mapping[str, Array] | None = None,
    ) -> State:
        """Return what the controller is given now. Only the engine has `surroundings`, and `readings` of sensors."""
        sampling, columns, add_remark = self._sampling, self._columns, self._add_remark
        if sampling.position_noise or sampling.speed_noise:
            noise = np.zeros((2, len(posture.positions)))
            noise[:, columns] = self._random.standard_normal((2, len(columns)))
            positions = posture.positions + sampling.position_noise * noise[0]
            posture = RobotState(posture.root, positions, posture.speeds + sampling.speed_noise * noise[1])
        self._readings.append((posture, surroundings, readings))
        seen, surroundings, readings = self._readings[0]
        return State(
            time,
            self._plant.joints,
            seen.positions[columns],
            seen.speeds[columns],
            self._plant.robot,
            seen,
            self._closest_points,
            lambda text: add_remark(text, time),
            partial(self._signals.add, time),
            self._plant,
            surroundings,
            readings,
        )
