"""Designing the `lqr` controller: steady motions from the start to the target, and a gain about each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError, unknown
from linkwright.elements import AddedMass, Drag, Support
from linkwright.mechanics.layout import YAW, X, Y
from linkwright.mechanics.linear.chart import Chart, ChartPoint, chart_for
from linkwright.mechanics.linear.heading import fixed_axles, rolling_direction
from linkwright.mechanics.linear.linearizer import LocalModel, linearizer_of
from linkwright.mechanics.linear.regulator import Regulator, Setpoint
from linkwright.mechanics.linear.states import StateChoice
from linkwright.mechanics.linear.trim import trimmed
from linkwright.mechanics.linear.validity import accelerating, omissions
from linkwright.robots.description import moving_joint
from linkwright.robots.inertia import missing_mass
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant

if TYPE_CHECKING:
    from scipy.interpolate import PchipInterpolator

_KNOTS = 9  # the designs along a ramp
_SPEED_CORRECTIONS = 20
_STANDARD_GRAVITY = 9.81


class LqrTarget(NamedTuple):
    """The steady motion to reach."""

    speed: float
    turn_rate: float
    pose: Mapping[str, float]


@dataclass(frozen=True)
class GainSchedule:
    """The setpoints along a ramp, whose progress goes from 0 to 1."""

    chart: Chart
    final: Setpoint
    curves: tuple["PchipInterpolator", ...]
    """Each field of a setpoint by the progress. It is empty if there is no ramp."""
    travelling: list[int]
    """The coordinates whose reference is the integral of its speed: x, y, yaw and the angles of wheels."""
    ignored_axes: list[int]
    """Those of x and y that are not regulated."""
    remarks: tuple[str, ...]
    """What the model leaves out, and what the law cannot correct."""

    def at(self, progress: float, progress_rate: float = 0.0) -> Setpoint:
        """Return the setpoint, with the speeds at which the ramp changes the pose added to the steady ones."""
        if progress >= 1 or not self.curves:
            return self.final
        coordinates, speeds, trim, gain = (curve(progress) for curve in self.curves)
        return Setpoint(coordinates, speeds + progress_rate * self.curves[0](progress, 1), trim, gain)


class LqrDesigner:
    """Designs regulators for one plant, in the chart of its starting state."""

    def __init__(self, plant: Plant, start: RobotState) -> None:
        if reason := missing_mass(plant.robot, start.positions, plant.free_base):
            raise InputError(reason)
        if plant.joints == plant.prescribed:
            raise InputError('drive: every joint is prescribed, so there is no effort to control; make one "torque"')
        still = replace(start, root=replace(start.root, angular_velocity=np.zeros(3)))
        self._plant = plant
        self._chart = chart_for(plant, still)
        try:
            self._linearizer = linearizer_of(plant, self._chart)
            point = self._chart.locate(start, plant.robot.independent_indices, 0.0)
            self.start = self._linearizer.about(self._chart, point).point
            """The starting state, after the impulse that makes the wheels roll."""
        except TheoryError as error:
            raise InputError(str(error)) from None
        coordinates = self._coordinates = self._linearizer.coordinates
        self._rate = self._linearizer.gravity_rate or float(np.sqrt(_STANDARD_GRAVITY / coordinates.size))
        self._travelling = [*((X, Y, YAW) if plant.free_base else ()), *coordinates.spins]
        self._axles = fixed_axles(plant, start.positions)
        self._starting_ahead = rolling_direction(self._axles, self._chart.tilt(self.start))

    def schedule(
        self,
        origin: ChartPoint,
        target: LqrTarget,
        is_ramped: bool,
        weights: tuple[Mapping[str, float], Mapping[str, float]],
        period: float,
    ) -> GainSchedule:
        """Design from the pose, forward speed and yaw rate of `origin` to the target. Raise `InputError` if that fails.

        `weights` holds the given weights of the states and then of the inputs, by name.
        """
        from scipy.interpolate import PchipInterpolator

        self._check_target(target)
        coordinates = self._coordinates
        offset = coordinates.dofs.start
        posed = [offset + coordinates.index[name] for name in target.pose]
        first = np.array([origin.speeds[[X, Y]] @ self._ahead(origin), origin.speeds[YAW], *origin.coordinates[posed]])
        last = np.array([target.speed, target.turn_rate, *target.pose.values()])
        shares = np.linspace(0, 1, _KNOTS) if is_ramped and not np.allclose(first, last, 1e-12, 1e-12) else np.ones(1)

        point = ChartPoint(origin.coordinates.copy(), np.zeros(len(origin.speeds)), 0.0)
        points = []
        for share in shares:
            point = ChartPoint(point.coordinates.copy(), point.speeds.copy(), 0.0)
            values = (1 - share) * first + share * last
            point.speeds[YAW] = values[1]
            point.coordinates[posed] = values[2:]
            point = self._steady_point(point, values[0], target)
            points.append(point)
        models = [self._linearizer.about(self._chart, point) for point in points]

        # The weights' names are those of the states at the target, so the whole ramp uses these states.
        final = models[-1]
        models = [self._with_states(model, final.choice) for model in models]
        regulator = Regulator(coordinates, final, self._rate, *weights)
        setpoints = [regulator.setpoint(model, period) for model in models]
        remarks = omissions(self._linearizer, self._chart, final, held=coordinates.prescribed)
        if regulator.out_of_reach:
            remarks.append(f"no effort corrects some errors in {', '.join(regulator.out_of_reach)} at the target")
        columns = zip(*setpoints, strict=True)
        return GainSchedule(
            self._chart,
            setpoints[-1],
            tuple(PchipInterpolator(shares, np.array(column)) for column in columns) if len(shares) > 1 else (),
            [offset + index for index in self._travelling],
            [axis for axis in (X, Y) if self._plant.free_base and not setpoints[-1].gain[:, axis].any()],
            tuple(f"lqr: {text}" for text in remarks),
        )

    def _check_target(self, target: LqrTarget) -> None:
        plant = self._plant
        if not plant.free_base and (target.speed or target.turn_rate):
            key = "speed" if target.speed else "turn_rate"
            raise InputError(f'{key}: a fixed base cannot travel; remove this key, or set world.base = "free"')
        if target.turn_rate and plant.ground_axes[2, :2].any() and plant.robot.tagged(Support):
            raise InputError("turn_rate: on the slope of world.terrain, a turn is no steady motion; remove one of them")
        feels_wind = any(isinstance(tag, Drag | AddedMass) for tag in plant.robot.tags)
        if target.turn_rate and any(plant.wind[:2]) and feels_wind:
            raise InputError("turn_rate: in world.wind, a turn is no steady motion; remove one of them")
        for name, position in target.pose.items():
            if name not in plant.robot.independent:
                raise InputError(f"pose: {unknown('independent joint', name, plant.robot.independent)}")
            joint = moving_joint(plant.robot, name)
            if name in plant.prescribed:
                raise InputError(f"pose.{name}: a prescribed joint is held where it starts; set start.joints instead")
            if self._coordinates.index[name] in self._travelling:
                raise InputError(f"pose.{name}: this joint spins a wheel; give speed and turn_rate instead")
            if not joint.lower <= position <= joint.upper:
                raise InputError(
                    f"pose.{name}: is outside the limits [{joint.lower:g}, {joint.upper:g}]; move it inside"
                )

    def _ahead(self, point: ChartPoint) -> Array:
        """Return the direction of the forward speed, along the heading and to its left, in the same sense all along."""
        direction = rolling_direction(self._axles, self._chart.tilt(point))
        return -direction if direction @ self._starting_ahead < 0 else direction

    def _trimmed(self, point: ChartPoint, speed: float, target: LqrTarget) -> ChartPoint:
        """Search from a point for a steady motion with this forward speed, and with its yaw rate and posed joints."""
        coordinates = self._coordinates
        axis = (X, Y)[np.abs(self._starting_ahead).argmax()]
        pinned = {*self._travelling, *coordinates.prescribed, *(coordinates.index[name] for name in target.pose)}
        positions = [index for index in range(len(coordinates.scales)) if index not in pinned]
        speeds = [index for index in self._travelling if index not in coordinates.prescribed]
        speeds = [index for index in speeds if not (self._plant.free_base and index in (axis, YAW))]
        point = point._replace(speeds=point.speeds.copy())
        for attempt in range(_SPEED_CORRECTIONS):  # a change of tilt can turn the heading against the wheels
            ahead = self._ahead(point)
            shortfall = speed - point.speeds[[X, Y]] @ ahead
            if attempt and abs(shortfall) < 1e-12 * (abs(speed) + coordinates.size * self._rate):
                break
            point.speeds[[X, Y]] += shortfall * ahead
            point = trimmed(self._linearizer, self._chart, point, positions, speeds, self._rate)
        return point

    def _steady_point(self, point: ChartPoint, speed: float, target: LqrTarget) -> ChartPoint:
        """Return the result of `_trimmed`, or raise `InputError` if it is no steady motion."""
        plant, coordinates = self._plant, self._coordinates
        try:
            found = self._trimmed(point, speed, target)
            model = self._linearizer.about(self._chart, found)
        except TheoryError as error:
            raise InputError(str(error)) from None
        slips = (model.point.speeds - found.speeds)[coordinates.dofs] / (coordinates.scales * self._rate)
        if np.abs(slips).max() > 1e-6 or np.abs(model.terms.gap).max(initial=0) > 1e-6:
            reason = "the wheels, supports and loops do not allow it"
        elif not (reason := accelerating(self._linearizer, model)):
            return found
        remedy = "start nearer to one, drive more joints, or change the target"
        if plant.free_base and plant.ground and not plant.robot.tagged(Support):
            remedy = "only tags carry the model on the ground, so set detect_wheels = true or add <rolling> tags"
        motion = "equilibrium"
        if speed or point.speeds[YAW]:
            motion = f"steady motion at {speed:.4g} m/s and {point.speeds[YAW]:.4g} rad/s"
        place = "on the way to the pose" if target.pose else "near the start"
        raise InputError(f"lqr finds no {motion} {place}, since {reason}; {remedy}")

    def _with_states(self, model: LocalModel, choice: StateChoice) -> LocalModel:
        if model.choice == choice:
            return model
        if tuple(map(len, model.choice)) == tuple(map(len, choice)):
            bases = model.poses.unit_basis[choice.positions], model.velocities.unit_basis[choice.speeds]
            if all(np.linalg.svd(basis, compute_uv=False).min(initial=1) > 1e-4 for basis in bases):
                return self._linearizer.about(self._chart, model.point, choice=choice)
        raise InputError("the ramp to the target passes a singular pose; start nearer to the target, or set ramp = 0")
