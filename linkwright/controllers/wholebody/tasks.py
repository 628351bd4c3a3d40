"""Terms that say what a robot should do. Their fields can be changed between steps."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.wholebody.body import ANGULAR, LINEAR, Body
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.core.arrays import Array, Vector
from linkwright.core.rotations import frame_along, rotation_vector_between


def _feedback_velocity(error: Array, gain: float, max_speed: float) -> Array:
    """Return gain·error, scaled down if its norm would exceed `max_speed`."""
    distance = math.hypot(*error.tolist())
    return error * (min(gain, max_speed / distance) if distance else gain)


@lru_cache(maxsize=32)
def _axes_along(*direction: float) -> Array:
    return frame_along(direction)


@dataclass
class Reach(Term):
    """A cost that brings a point of a link to a position, the link to an orientation, or both.

    It asks for a velocity of `gain` times the error, up to `speed`. The fields can be changed between steps.
    """

    link: str
    """The link's name."""
    target: ArrayLike | None = None
    """The world position for the point, in m, of shape (3,). The default, None, leaves the position free."""
    rotation: Array | None = None
    """The desired (3, 3) rotation from the link's axes to the world's. The default, None, leaves it free."""
    xyz: Vector = (0.0, 0.0, 0.0)
    """The point in the link's frame, in m. The default is the link's origin."""
    weight: float = 1.0
    """The cost's importance relative to the others. The default is 1."""
    gain: float = 10.0
    """The velocity asked for each unit of error, in 1/s, capped at 1 / period. The default is 10."""
    speed: float = 0.4
    """The highest speed asked for: in m/s for the position, and in rad/s for the rotation. The default is 0.4."""

    def add(self, body: Body, problem: Problem) -> None:
        """Add the costs on position and rotation to a step's problem. `solve` calls this."""
        point = body.point(self.link, self.xyz)
        gain = problem.capped_gain(self.gain)
        if self.target is not None:
            error = np.subtract(self.target, point.xyz)
            problem.cost(point.jacobian[LINEAR], _feedback_velocity(error, gain, self.speed), self.weight)
        if self.rotation is not None:
            error = np.array(rotation_vector_between(point.rotation, self.rotation))
            problem.cost(point.jacobian[ANGULAR], _feedback_velocity(error, gain, self.speed), self.weight)


@dataclass
class CentreOfMass(Term):
    """A cost that brings the robot's centre of mass to a position.

    It asks for a velocity of `gain` times the error, up to `speed`. The fields can be changed between steps.
    """

    target: ArrayLike
    """The world position in m, of shape (3,). The constructor copies it, so `body.centre` can be passed."""
    weight: float = 1.0
    """The cost's importance relative to the others. The default is 1."""
    gain: float = 10.0
    """The velocity asked for each unit of error, in 1/s, capped at 1 / period. The default is 10."""
    speed: float = 0.4
    """The highest speed asked for, in m/s. The default is 0.4."""

    def __post_init__(self) -> None:
        self.target = np.array(self.target, dtype=float)

    def add(self, body: Body, problem: Problem) -> None:
        """Add the cost on the velocity of the centre of mass to a step's problem. `solve` calls this."""
        error = np.subtract(self.target, body.centre)
        wanted = _feedback_velocity(error, problem.capped_gain(self.gain), self.speed)
        problem.cost(body.centre_jacobian, wanted, self.weight)


@dataclass
class Posture(Term):
    """A cost that biases the joints toward preferred positions.

    It also damps the motion near singular configurations, so every step should have one. The fields can be changed
    between steps.
    """

    target: ArrayLike
    """The position for each independent joint, in rad or m. The constructor copies it, so pass `body.joints` freely."""
    weight: float = 5e-3
    """The cost's importance relative to the others. The default is 0.005."""
    gain: float = 0.2
    """The joint speed asked for each unit of error, in 1/s, capped at 1 / period. The default is 0.2."""

    def __post_init__(self) -> None:
        self.target = np.array(self.target, dtype=float)

    def add(self, body: Body, problem: Problem) -> None:
        """Add the cost on the joint speeds to a step's problem. `solve` calls this."""
        problem.joint_cost(problem.capped_gain(self.gain) * np.subtract(self.target, body.joints), self.weight)


@dataclass
class Smooth(Term):
    """A cost on changing the joint speeds from one step to the next.

    Without it, each change of task is a jolt that rocks the robot. Set `previous` to the step's `speeds` after every
    call of `solve`.
    """

    previous: Array
    """The speeds of the independent joints in the last step, in rad/s or m/s, of shape (`body.size` − 6,)."""
    weight: float = 5e-4
    """The cost's importance for a step of one second; it is divided by the period. The default is 0.0005."""

    def add(self, body: Body, problem: Problem) -> None:
        """Add the cost on the change of the joint speeds to a step's problem. `solve` calls this."""
        problem.joint_cost(self.previous, self.weight / problem.period)


@dataclass
class Brakes(Term):
    """The L1 cost weight·Σ|θ̇| on the joint speeds, which keeps most joints exactly still.

    A `Reach` then stops some millimetres short of its target.
    """

    weight: float = 0.007
    """The cost of each rad/s or m/s of joint speed. The default is 0.007."""

    def add(self, body: Body, problem: Problem) -> None:
        """Add the L1 cost to a step's problem. `solve` calls this."""
        problem.l1_weight += self.weight


@dataclass
class Gaze(Term):
    """An equality constraint that turns an axis of a link toward a point or along a direction.

    The link stays free to spin about that axis. The fields can be changed between steps.
    """

    link: str
    """The link's name."""
    target: ArrayLike
    """The world position to look at, in m, or a direction in world axes if `far` is true. The shape is (3,)."""
    axis: Vector = (1.0, 0.0, 0.0)
    """The optical axis in the link's frame, of any length but zero. The default is the link's x axis."""
    xyz: Vector = (0.0, 0.0, 0.0)
    """Where the line of sight starts, in the link's frame, in m. The default is the link's origin."""
    far: bool = False
    """Whether `target` is a direction rather than a position. The default is false."""
    gain: float = 3.0
    """The rate of turn required for each radian of error, in 1/s, capped at 1 / period. The default is 3."""
    speed: float = 0.3
    """The highest rate of turn required, in rad/s. The default is 0.3."""

    def add(self, body: Body, problem: Problem) -> None:
        """Add the two equalities that steer the axis to a step's problem. `solve` calls this."""
        eye = body.point(self.link, self.xyz)
        eye_axes = eye.rotation.dot(_axes_along(*self.axis))
        line_of_sight = np.asarray(self.target, dtype=float) if self.far else np.subtract(self.target, eye.xyz)
        ahead, left, up = line_of_sight.dot(eye_axes).tolist()
        # The optical axis swings left as the link turns about the eye's z axis, and up as it turns against its y axis.
        # The line of sight to a near target swings too, as the eye moves across it.
        parallax = 0.0 if self.far else 1 / max(math.hypot(ahead, left, up), 1e-9)
        in_eye_axes = np.array([[0.0, parallax, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, parallax], [0.0, -1.0, 0.0]])
        rows = in_eye_axes.dot(eye_axes.T).reshape(2, 6).dot(eye.jacobian)

        angle_off_axis = math.atan2(math.hypot(left, up), ahead)
        bearing = math.atan2(up, left)
        error = np.array([angle_off_axis * math.cos(bearing), angle_off_axis * math.sin(bearing)])
        wanted = _feedback_velocity(error, problem.capped_gain(self.gain), self.speed)
        problem.equal(f"the gaze of '{self.link}'", rows, wanted)
