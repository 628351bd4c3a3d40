"""Driving: a base with two driven wheels on one axle line carries an arm to its target."""

import math

import numpy as np

from linkwright.controllers.state import ClosestPoints, some_points
from linkwright.controllers.wholebody.body import ANGULAR, JOINTS, LINEAR, Body
from linkwright.controllers.wholebody.limits import SelfCollision
from linkwright.controllers.wholebody.motion import TaskSequence, WholeBodyMotion
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.controllers.wholebody.tasks import Reach
from linkwright.core.arrays import Array, cross
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle, rotation_vector_between
from linkwright.elements import Rolling
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState, carrying_joints

_NEAR = 0.5  # of the distance from the axle's middle to the hand at rest; a target this near to the hand needs no drive
_WEIGHT = 1e3  # of the base's motion. It is high because other costs count a wheel's speed in rad/s, as any joint's.
_GAIN = 5.0  # 1/s
_TOP_SPEED = 1.5  # times the key `speed`
_USED_ACCELERATION = 0.7  # of the most that the base can do from rest
_ARRIVED = 0.01  # of the radius of a turn
_PAUSE = 0.3  # s; after a move
_BRAKING_GAIN = 1.5  # 1/s; a base must begin to brake for an object much sooner than a limb


def wheel_joints(robot: Robot, start: RobotState) -> list[int]:
    """Return the places of the wheels' joints among the independent ones, or nothing if the robot has no wheels.

    Raises:
        InputError: The wheels are not those of a differential drive.
    """
    wheels = robot.tagged(Rolling)
    if not wheels:
        return []
    carriers = [np.flatnonzero(carrying_joints(robot)[robot.link_index(wheel.link)]) for wheel in wheels]
    names = [robot.joint_names[joints[0]] for joints in carriers if len(joints) == 1]
    if len(wheels) == len(set(names) & set(robot.independent)) == 2 and all(wheel.axis for wheel in wheels):
        frames = [start.frames(robot)[robot.link_index(wheel.link)] for wheel in wheels]
        line = frames[1].point(wheels[1].xyz) - frames[0].point(wheels[0].xyz)
        axles = np.array([frame.rotation @ np.array(wheel.axis) for frame, wheel in zip(frames, wheels, strict=True)])
        if np.abs(cross(axles, line)).max() < 1e-4 * np.linalg.norm(line):
            return [robot.independent.index(name) for name in names]
    raise InputError(
        "kind: of wheeled bases, whole-body control drives only two <rolling> wheels on one axle line, each on a joint "
        'of the root, with casters; change the wheels, or set world.base = "fixed"'
    )


class WheeledBase(Term):
    """A differential drive. As a term, it holds the wheels still or, while it drives, all the other joints."""

    def __init__(self, motion: WholeBodyMotion, joints: list[int]) -> None:
        self._motion = motion
        self._joints = joints
        body = motion.body
        centres = [body.point(wheel.link, wheel.xyz).xyz for wheel in body.robot.tagged(Rolling)]
        self._half_track = math.dist(*centres) / 2
        self._middle = tuple(((np.mean(centres, axis=0) - body.xyz) @ body.rotation).tolist())
        """The middle of the axle, in the root's frame."""
        left = (centres[0] - centres[1]) / (2 * self._half_track)
        self._axes = body.rotation.T @ np.column_stack([cross(left, motion.normal), left, motion.normal])
        """The direction of rolling, the axle and the ground's normal, as columns in the root's axes."""
        self._acceleration: float | None = math.inf
        """How fast the base speeds up and slows down in its present move, in m/s²."""
        self._axle = body.point(body.robot.links[0].name, self._middle)

    def add(self, body: Body, problem: Problem) -> None:
        np.asarray(self._motion.posture.target)[self._joints] = body.joints[self._joints]  # no angle is preferred
        self._motion.root_orientation.rotation = body.rotation.copy()
        table = self._motion.table
        is_wheel = np.isin(np.arange(len(body.joints)), self._joints)
        held = np.eye(body.size)[JOINTS][is_wheel != self._motion.is_driving]
        if self._acceleration is None:  # while it is being measured, the arms must not swing to push the base along
            problem.cost(held, np.zeros(len(held)), _WEIGHT**2)
            return
        problem.cost(held, np.zeros(len(held)), _WEIGHT)
        if self._motion.is_driving and table.self_collision and self._motion.context.environment.fixed_shapes:
            gain = min(_BRAKING_GAIN, self._acceleration / self._top_speed)
            distance = table.clearance + self._top_speed / gain
            SelfCollision(self._objects_near, table.clearance, distance, gain).add(body, problem)

    @property
    def _top_speed(self) -> float:
        return _TOP_SPEED * self._motion.table.speed

    def _objects_near(self, posture: RobotState, distance: float) -> ClosestPoints:
        near = self._motion.state.closest_points(posture, distance)
        return some_points(near, near.links[:, 1] < -1)

    def _on_ground(self, hand: Array, target: Array) -> tuple[Array, Array]:
        """Return a point of the root's frame and a world position, as seen from the axle's middle along the ground."""
        from_axle = (self._motion.to_model(target) - self._axle.xyz) @ self._motion.body.rotation
        return ((hand - self._middle) @ self._axes)[:2], (from_axle @ self._axes)[:2]

    def is_far(self, hand: Array, target: Array) -> bool:
        """Return whether the base should move for a hand to reach `target`. It rests at `hand` in the root's frame."""
        return math.dist(*self._on_ground(hand, target)) > _NEAR * math.dist(hand, self._middle)

    def approach(self, hand: Array, target: Array) -> TaskSequence:
        """Turn on the spot and then drive straight, until the resting hand is over or under the target."""
        (ahead, left), goal = self._on_ground(hand, target)
        goal_ahead = math.copysign(math.sqrt(max(goal @ goal - left**2, 0.0)), ahead)
        angle = math.remainder(math.atan2(goal[1], goal[0]) - math.atan2(left, goal_ahead), 2 * math.pi)
        motion = self._motion
        start, rotation = self._axle.xyz.copy(), motion.body.rotation.copy()
        turned = axis_angle(motion.normal, angle) @ rotation
        displacement = (goal_ahead - ahead) * turned @ self._axes[:, 0]
        motion.is_driving = True
        yield from self._move_to(start, turned, max(self._half_track, math.hypot(ahead, left)))
        yield from self._move_to(start + displacement, turned, self._half_track)
        motion.is_driving = False

    def _move_to(self, position: Array, rotation: Array, radius: float) -> TaskSequence:
        """Take the axle's middle to a pose, no faster than it can stop there, or as far as it gets.

        A turn counts as the motion of a point at `radius` from that middle.
        """
        motion = self._motion
        body, period = motion.body, motion.context.period
        root = body.robot.links[0].name

        def distance() -> float:
            turn = rotation_vector_between(body.rotation, rotation)
            return math.hypot(math.dist(self._axle.xyz, position), radius * math.hypot(*turn))

        def speed_of(velocity: Array) -> float:
            twist = self._axle.jacobian @ velocity
            return math.hypot(*twist[LINEAR], *(radius * twist[ANGULAR]))

        def tasks(speed: float, toward: Array = position, facing: Array = rotation) -> list[Term]:
            return [
                Reach(root, toward, xyz=self._middle, weight=_WEIGHT, gain=_GAIN, speed=speed),
                Reach(root, rotation=facing, weight=_WEIGHT, gain=_GAIN, speed=speed / radius),
            ]

        if (length := distance()) < _ARRIVED * radius:
            return
        # Ask for full speed at once, toward the goal and away from it, to see what the wheels and their grip allow.
        self._acceleration = None
        away = tasks(self._top_speed, 2 * self._axle.xyz - position, body.rotation @ rotation.T @ body.rotation)
        changes = [motion.first_velocity(each) - body.velocity for each in (tasks(self._top_speed), away)]
        possible = min(map(speed_of, changes)) / period
        self._acceleration = acceleration = max(min(_USED_ACCELERATION * possible, motion.gentle_acceleration), 1e-6)

        speed, time_at_rest = 0.0, 0.0
        while time_at_rest < _PAUSE:
            speed = min(speed + acceleration * period, self._top_speed, math.sqrt(acceleration * distance()))
            yield tasks(speed)
            is_at_rest = speed_of(body.velocity) < min(0.01 * self._top_speed, 0.5 * speed)
            time_at_rest = time_at_rest + period if is_at_rest or distance() < _ARRIVED * radius else 0.0
        if distance() > 0.05 * max(length, radius):
            motion.state.report(f"the base stopped {distance():.3g} m short, {motion.stall_reason()},")
