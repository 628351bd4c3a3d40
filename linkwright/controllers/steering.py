"""From the speed and the curvature that a wheeled robot should have to the speeds of its joints."""

import cmath
import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from linkwright.controllers.chassis import Chassis, RoadWheel
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.robots.ranges import joint_range

_MARGIN = 0.97  # the share of a joint's range or speed limit that is used
_FULL_LOCK = 1.2  # rad; no wheel is steered further, whatever its limits
_LOCK_STEP = 0.005  # rad; the resolution of the search for full lock


class Pace(NamedTuple):
    """How briskly the robot is driven."""

    acceleration: float
    """The most, in m/s²."""
    lag: float
    """The shortest time constant of the commands, in s. It is at least one control period."""
    yaw_rate: float
    """The fastest that a robot with differential steering is turned, in rad/s."""


class Steering(ABC):
    """The joint speeds of one run, which change smoothly whatever is asked for."""

    curvatures = (-math.inf, math.inf)
    """Those of the tightest right and left turns, in 1/m."""

    def __init__(self, chassis: Chassis, plant: Plant, period: float, start: RobotState) -> None:
        self._period = period
        self._columns = {name: column for column, name in enumerate(plant.joints)}
        self._driven = [wheel for wheel in (*chassis.fixed, *chassis.steered) if wheel.joint in self._columns]
        self._speed_limits = _MARGIN * np.array([joint.speed for joint in plant.driven])
        root = start.root
        self.speed = float(root.velocity_at(root.point(chassis.origin)) @ root.rotation @ chassis.ahead)
        """The speed ahead that was last commanded, in m/s."""

    @abstractmethod
    def command(self, state: State, speed: float, curvature: float, bearing: float, pace: Pace) -> Array:
        """Return the joints' speeds at the end of this control period.

        Args:
            state: What the sensors report.
            speed: The speed ahead to approach, in m/s.
            curvature: The yaw rate to approach, divided by that speed.
            bearing: The angle from the direction of travel to where the robot is going, in rad.
            pace: How quickly to approach them.
        """

    def _approach(self, value: float, wanted: float, most: float, lag: float) -> float:
        """Return the value one period later, as it nears `wanted` with a time constant, and at a rate below `most`."""
        return value + self._period * _soft_limit((wanted - value) / lag, most)

    def _wheel_speeds(self, speed: float, yaw_rate: float, angles: Array, rates: Array) -> Array:
        """Return the speed at which each wheel's joint rolls, with the steering joints at these angles and rates.

        A joint that spins several wheels gets the speed at which they slide least.
        """
        rolled, weights = np.zeros((2, len(self._columns)))
        for wheel in self._driven:
            velocity = speed + 1j * yaw_rate * wheel.contact
            travel = wheel.travel
            if swivel := wheel.swivel:
                column = self._columns[swivel.joint]
                turn = cmath.rect(1, swivel.ratio * (angles[column] - swivel.position))
                arm = (wheel.contact - swivel.pivot) * turn
                velocity = speed + 1j * (yaw_rate * (swivel.pivot + arm) + swivel.ratio * rates[column] * arm)
                travel *= turn
            rolled[self._columns[wheel.joint]] += (velocity * travel.conjugate()).real
            weights[self._columns[wheel.joint]] += abs(travel) ** 2
        return rolled / np.where(weights, weights, 1.0)

    def _allowed_share(self, wheel_speeds: Array) -> float:
        """Return the share of these speeds, at most 1, that is within the joints' limits."""
        return 1 / max(1.0, float((np.abs(wheel_speeds) / self._speed_limits).max()))


class DifferentialSteering(Steering):
    """Turns by the difference between its wheels' speeds, and on the spot if the target is not ahead."""

    def __init__(self, chassis: Chassis, plant: Plant, period: float, start: RobotState) -> None:
        super().__init__(chassis, plant, period, start)
        self._yaw_rate = float(start.root.angular_velocity @ plant.ground_axes[:, 2])
        self._reach = max(abs(wheel.contact) for wheel in chassis.fixed)
        unused = np.zeros(0)
        self._per_twist = np.array([self._wheel_speeds(*twist, unused, unused) for twist in ((1, 0), (0, 1))])

    def command(self, state: State, speed: float, curvature: float, bearing: float, pace: Pace) -> Array:
        wanted = np.array([speed * max(0.0, math.cos(bearing)) ** 2, _soft_limit(speed * curvature, pace.yaw_rate)])
        wanted *= self._allowed_share(wanted @ self._per_twist)
        self.speed = self._approach(self.speed, wanted[0], pace.acceleration, 2 * pace.lag)
        self._yaw_rate = self._approach(self._yaw_rate, wanted[1], pace.acceleration / self._reach, 2 * pace.lag)
        speeds = (self.speed, self._yaw_rate) @ self._per_twist
        return speeds * self._allowed_share(speeds)


class AckermannSteering(Steering):
    """Points each steered wheel so that all axle lines meet in one point.

    Its state is the `lock`: the angle of an imagined wheel on the centre line, as far from the unsteered axle as the
    furthest steered one.
    """

    def __init__(self, chassis: Chassis, plant: Plant, period: float, start: RobotState) -> None:
        super().__init__(chassis, plant, period, start)
        self._steered = [
            (wheel, wheel.swivel, self._columns[wheel.swivel.joint]) for wheel in chassis.steered if wheel.swivel
        ]
        self._wheel_counts = np.bincount([column for *_, column in self._steered], minlength=len(self._columns))
        self._steers = self._wheel_counts > 0
        self._wheelbase = max(abs(swivel.pivot.real) for _, swivel, _ in self._steered)

        locks = self._possible_locks(plant, start)
        self._lock_range = locks[0], locks[-1]
        self.curvatures = math.tan(locks[0]) / self._wheelbase, math.tan(locks[-1]) / self._wheelbase
        slopes = np.abs(np.diff([self._angles(lock) for lock in locks], axis=0)).max(axis=0) / _LOCK_STEP
        self._fastest_lock = float((self._speed_limits[self._steers] / slopes[self._steers]).min())

        still = np.zeros(len(self._columns))
        angles = start.positions[plant.driven_indices]
        self._lock = float(np.clip(math.atan(self._wheelbase * self._yaw_rate(1, angles, still)), *self._lock_range))
        self._lock_rate = 0.0
        self._control_point = self._angles(self._lock)
        self._planned = self._control_point
        """Where the steering joints should be at the start of this period."""

    def _possible_locks(self, plant: Plant, start: RobotState) -> list[float]:
        """Return evenly spaced locks, from the furthest to the right that the joints allow to that to the left."""
        ranges = [joint_range(plant.robot, name, start.positions) for name in plant.joints]
        straight = self._angles(0.0)
        lower, upper = straight + _MARGIN * (np.array([(found.lower, found.upper) for found in ranges]).T - straight)

        def is_possible(lock: float) -> bool:
            angles = self._angles(lock)
            widest = max(abs(_heading(wheel, math.tan(lock) / self._wheelbase)) for wheel, *_ in self._steered)
            return widest <= _FULL_LOCK and bool(((lower <= angles) & (angles <= upper))[self._steers].all())

        ends = []
        for side in (-1, 1):
            steps = 0
            while is_possible(side * (steps + 1) * _LOCK_STEP):
                steps += 1
            if not steps:
                names = ", ".join(name for name, column in self._columns.items() if self._steers[column])
                raise InputError(f"joints: the limits of {names} do not let the robot turn both ways; widen them")
            ends.append(side * steps)
        return [steps * _LOCK_STEP for steps in range(ends[0], ends[1] + 1)]

    def _angles(self, lock: float) -> Array:
        """Return the steering joints' positions. One that steers several wheels gets the mean of what they need."""
        angles = np.zeros(len(self._columns))
        curvature = math.tan(lock) / self._wheelbase
        for wheel, swivel, column in self._steered:
            turn = _heading(wheel, curvature) - cmath.phase(wheel.direction)
            angles[column] += (swivel.position + turn / swivel.ratio) / self._wheel_counts[column]
        return angles

    def _yaw_rate(self, speed: float, angles: Array, rates: Array) -> float:
        """Return the yaw rate at which the steered wheels slide least to the side."""
        product = square = 0.0
        for wheel, swivel, column in self._steered:
            direction = wheel.direction * cmath.rect(1, swivel.ratio * (angles[column] - swivel.position))
            sliding = (speed / direction).imag + swivel.ratio * rates[column] * wheel.lead
            lever = (swivel.pivot / direction).real + wheel.lead
            product += sliding * lever
            square += lever**2
        return -product / square

    def command(self, state: State, speed: float, curvature: float, bearing: float, pace: Pace) -> Array:
        wanted = min(max(math.atan(curvature * self._wheelbase), self._lock_range[0]), self._lock_range[1])
        wanted_rate = _soft_limit((wanted - self._lock) / (4 * pace.lag), self._fastest_lock)  # critically damped
        self._lock_rate = self._approach(self._lock_rate, wanted_rate, math.inf, pace.lag)
        change = self._lock_rate * self._period
        self._lock += change

        # Ramps of speed make a quadratic spline of each angle, which cuts the corners between its control points.
        # Moving those outward by an eighth of their second difference keeps it on the Ackermann relation.
        behind, here, beyond = (self._angles(self._lock + side * change) for side in (-1, 0, 1))
        control_point = here - (behind - 2 * here + beyond) / 8
        rates = (control_point - self._control_point) / self._period
        rates += self._steers * (self._planned - state.positions) / (8 * pace.lag)  # zero unless a joint fell behind
        self._planned = angles = (self._control_point + control_point) / 2
        self._control_point = control_point

        still = np.zeros_like(rates)
        speed *= self._allowed_share(self._wheel_speeds(speed, self._yaw_rate(speed, angles, still), angles, still))
        self.speed = self._approach(self.speed, speed, pace.acceleration, 2 * pace.lag)
        speeds = self._wheel_speeds(self.speed, self._yaw_rate(self.speed, angles, rates), angles, rates)
        return rates + speeds * self._allowed_share(speeds)


def _heading(wheel: RoadWheel, curvature: float) -> float:
    """Return the angle from straight ahead at which a steered wheel's axle points at the centre of the turn."""
    assert wheel.swivel
    velocity = 1 + 1j * curvature * wheel.swivel.pivot
    return cmath.phase(velocity) + math.asin(min(max(curvature * wheel.lead / abs(velocity), -1), 1))


def _soft_limit(value: float, most: float) -> float:
    """Return the value if it is small, and otherwise bend it smoothly toward ±`most`."""
    return most * math.tanh(value / most) if most < math.inf else value
