"""A wheeled robot that follows a path on the ground, by pure pursuit."""

import cmath
import math
from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.chassis import Chassis, chassis_of
from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.state import State
from linkwright.controllers.steering import AckermannSteering, DifferentialSteering, Pace
from linkwright.core.arrays import Array
from linkwright.core.config import Positive, Vec2
from linkwright.core.errors import InputError
from linkwright.robots.description import moving_joint
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant

_TIME_TO_SPEED = 1.0  # s, at the default acceleration
_WAITING_DISTANCE = 1.5  # lookaheads; the target waits for a robot that is this far away
_PERIODS_PER_LOOKAHEAD = 10  # at least
_LAGS_PER_LOOKAHEAD = 20


class PathFollower(FeedbackConfig):
    """The keys of the kind of controller `path`, for robots with differential or Ackermann steering."""

    drives: ClassVar[tuple[str, ...]] = ("velocity",)

    waypoints: Annotated[tuple[Vec2, ...], Field(min_length=1)]
    """World positions (x, y) in m. Straight lines join the middle of the unsteered wheels to each in turn."""
    speed: float
    """The speed on a straight line, in m/s. A negative one drives in reverse."""
    acceleration: Positive | None = None
    """The limit for speeding up and braking, in m/s², which also slows it in bends. By default, `speed` in 1 s."""
    lookahead: Positive | None = None
    """How far ahead on the path the robot aims, in m. The default suits its size, tightest turn and speed."""
    tolerance: Positive | None = None
    """How near to the last waypoint counts as reaching it, in m. By default, a tenth of `lookahead`."""

    @classmethod
    def default_joints(cls, plant: Plant, start: Callable[[], RobotState]) -> tuple[str, ...]:
        return chassis_of(plant, start()).default_joints(plant.robot)

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        plant = context.plant
        start = context.start()
        chassis = chassis_of(plant, start).driven_by(plant.joints, plant.robot)
        if not self.speed:
            raise InputError("speed: is 0; give a speed in m/s, or a negative one to drive in reverse")
        for wheel in (*chassis.fixed, *chassis.steered):
            fastest = moving_joint(plant.robot, wheel.joint).speed * abs(wheel.travel)
            if wheel.joint in plant.joints and abs(self.speed) > fastest:
                raise InputError(f"speed: the speed limit of joint '{wheel.joint}' allows {fastest:.3g} m/s; give less")
        _PathLaw(self, chassis, context, start)  # refuses what it cannot steer now, and not when a run starts
        return lambda: _PathLaw(self, chassis, context, start)

    def retune(self, law: "_PathLaw", context: ControllerContext) -> Law:
        law.tune(self)
        return law


class _PathLaw:
    """One run of the path follower. Each call takes the measured state and returns joint speeds.

    A target moves along the path about one lookahead in front of the robot, and stops at its end. The robot steers
    along the arc that leads to it. The target has a speed rather than being searched for, so it never jumps, even where
    the path crosses itself. Points are complex numbers.
    """

    def __init__(self, table: PathFollower, chassis: Chassis, context: ControllerContext, start: RobotState) -> None:
        self._chassis = chassis
        self._period = context.period
        steering_class = AckermannSteering if chassis.steered else DifferentialSteering
        self._steering = steering_class(chassis, context.plant, context.period, start)
        self._corners = np.array([chassis.pose(start.root)[0], *(complex(*point) for point in table.waypoints)])
        self._distances = np.r_[0.0, np.abs(np.diff(self._corners)).cumsum()]
        self._length = float(self._distances[-1])
        self.tune(table)
        self._progress = min(self._lookahead, self._length)
        """How far along the path the target is, in m."""
        self._closest = math.inf
        """How near the robot has been to the last waypoint, since the target got there."""
        self._has_arrived = False
        self._eagerness = 1.0
        """Fades to zero once the robot has arrived, so that it stops steering and cannot circle the waypoint."""

    def tune(self, table: PathFollower) -> None:
        """Take the speed and the other numbers from these keys, and fill in their defaults."""
        speed = abs(table.speed)
        acceleration = table.acceleration or speed / _TIME_TO_SPEED
        contacts = [wheel.contact for wheel in (*self._chassis.fixed, *self._chassis.steered)]
        size = max(abs(one - other) for one in contacts for other in contacts)
        turning_radius = 1 / min(map(abs, self._steering.curvatures))
        lookahead = table.lookahead or max(size, 1.5 * turning_radius, speed**2 / acceleration)
        lookahead_time = lookahead / speed
        if _PERIODS_PER_LOOKAHEAD * self._period > lookahead_time * (1 + 1e-9):
            raise InputError(
                f"rate: is too low to steer at this speed; give at least "
                f"{math.ceil(_PERIODS_PER_LOOKAHEAD / lookahead_time)}, or a longer lookahead than {lookahead:.3g} m"
            )
        self._speed = speed
        self._direction = math.copysign(1.0, table.speed)
        self._lookahead = lookahead
        self._tolerance = table.tolerance or lookahead / 10
        self._pace = Pace(acceleration, max(lookahead_time / _LAGS_PER_LOOKAHEAD, self._period), 2 / lookahead_time)

    def __call__(self, state: State) -> Array:
        position, ahead = self._chassis.pose(state.posture.root)
        target = complex(np.interp(self._progress, self._distances, self._corners))
        offset = (target - position) / (self._direction * ahead)  # real along the direction of travel
        distance = abs(offset)
        is_at_end = self._progress == self._length
        if is_at_end:
            self._approach_end(state, distance)
        gain = max(0.0, (_WAITING_DISTANCE - distance / self._lookahead) / (_WAITING_DISTANCE - 1))
        self._progress = min(self._progress + gain * abs(self._steering.speed) * self._period, self._length)

        curvature = self._eagerness * self._curvature(offset, target_waits=is_at_end or not gain)
        remaining = self._length - self._progress + distance
        bearing = cmath.phase(offset)
        if self._has_arrived:  # it draws level with the waypoint, in reverse if it has passed it
            remaining = offset.real + self._eagerness * (distance - abs(offset.real))
            bearing = self._eagerness * math.atan2(offset.imag, abs(offset.real))
        speed = math.copysign(self._safe_speed(abs(remaining), curvature), remaining)
        return self._steering.command(state, self._direction * speed, self._direction * curvature, bearing, self._pace)

    def _approach_end(self, state: State, distance: float) -> None:
        """Report the arrival, and fade the steering after it.

        The fade begins gradually, so that the run hardly depends on the sample at which the arrival is first seen.
        """
        self._closest = min(self._closest, distance)
        depth = 1 - self._closest / self._tolerance
        if depth > 0:
            if not self._has_arrived:
                state.report("the last waypoint was reached")
            self._has_arrived = True
            self._eagerness *= math.exp(-(depth**2) * self._period / (2 * self._pace.lag))

    def _curvature(self, offset: complex, target_waits: bool) -> float:
        """Return the curvature of the arc to the target, positive to the left of the direction of travel."""
        distance = abs(offset)
        sideways = offset.imag
        if offset.real < 0 and not self._has_arrived:  # turn round; to the left if rounding alone would choose
            sideways = distance if sideways > -1e-3 * distance else -distance
        if target_waits and not self._has_arrived:
            right, left = sorted(self._direction * curvature for curvature in self._steering.curvatures)
            radius = 1 / (left if sideways > 0 else right)
            if abs(offset - 1j * radius) < abs(radius) - self._tolerance / 2:
                return 0.0  # the target is inside the tightest turn, so the robot has to get clear of it first
        reach = min(distance, _WAITING_DISTANCE * self._lookahead)
        return 2 * sideways / (distance * reach + (self._tolerance / 2) ** 2)

    def _safe_speed(self, remaining: float, curvature: float) -> float:
        """Return the speed for a bend, or the lower one from which the robot can stop in the `remaining` distance."""
        acceleration = self._pace.acceleration
        right, left = self._steering.curvatures
        bend = min(max(self._direction * curvature, right), left)
        in_bend = self._speed / math.sqrt(math.hypot(1, self._speed**2 * bend / acceleration))
        # Braking is planned at half the limit. It ends in a critically damped approach, which begins at about `creep`.
        creep = 4 * acceleration * self._pace.lag
        return min(in_bend, math.sqrt(acceleration * remaining + creep**2) - creep)
