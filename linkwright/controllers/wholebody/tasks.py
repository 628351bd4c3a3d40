"""Terms that say what a robot should do. Their fields can be changed between steps."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem
from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.rotations import frame_along, hat, rotation_vector_between


def _toward(error: Array, gain: float, fastest: float) -> Array:
    size = math.hypot(*error.tolist())
    return error * (min(gain, fastest / size) if size else gain)


@dataclass
class Reach:
    """Bring a point of a link to `target`, and the link to `rotation`. Either can be None."""

    link: str
    target: ArrayLike | None = None
    rotation: Array | None = None
    xyz: Vec3 = (0.0, 0.0, 0.0)
    weight: float = 1.0
    gain: float = 10.0
    speed: float = 0.4
    """The most that is asked for, in m/s and rad/s."""

    def add(self, body: Body, problem: Problem) -> None:
        point, gain = body.point(self.link, self.xyz), problem.gain(self.gain)
        if self.target is not None:
            problem.cost(
                point.jacobian[:3], _toward(np.subtract(self.target, point.xyz), gain, self.speed), self.weight
            )
        if self.rotation is not None:
            error = np.array(rotation_vector_between(point.rotation, self.rotation))
            problem.cost(point.jacobian[3:], _toward(error, gain, self.speed), self.weight)


@dataclass
class CentreOfMass:
    target: ArrayLike
    weight: float = 1.0
    gain: float = 10.0
    speed: float = 0.4

    def __post_init__(self) -> None:
        self.target = np.array(self.target, dtype=float)

    def add(self, body: Body, problem: Problem) -> None:
        wanted = _toward(np.subtract(self.target, body.centre), problem.gain(self.gain), self.speed)
        problem.cost(body.centre_jacobian, wanted, self.weight)


@dataclass
class Posture:
    """A bias toward preferred joint positions, which also damps the motion near singular poses."""

    target: ArrayLike
    weight: float = 5e-3
    gain: float = 0.2

    def __post_init__(self) -> None:
        self.target = np.array(self.target, dtype=float)

    def add(self, body: Body, problem: Problem) -> None:
        problem.joint_cost(problem.gain(self.gain) * np.subtract(self.target, body.joints), self.weight)


@dataclass
class Smooth:
    """A cost on changing θ̇ from `previous`. Without it, each change of task is a jolt that rocks the robot."""

    previous: Array
    weight: float = 5e-4
    """For a step of one second."""

    def add(self, body: Body, problem: Problem) -> None:
        problem.joint_cost(self.previous, self.weight / problem.period)


@dataclass
class Brakes:
    """The cost weight·Σ|θ̇|, which keeps most joints exactly still."""

    weight: float = 0.007

    def add(self, body: Body, problem: Problem) -> None:
        problem.sparsity += self.weight


@dataclass
class Gaze:
    """A constraint that turns a link's `axis` toward the world point `target` or, if `far`, along that direction."""

    link: str
    target: ArrayLike
    axis: Vec3 = (1.0, 0.0, 0.0)
    xyz: Vec3 = (0.0, 0.0, 0.0)
    far: bool = False
    gain: float = 3.0
    speed: float = 0.3

    def add(self, body: Body, problem: Problem) -> None:
        eye = body.point(self.link, self.xyz)
        axes = eye.rotation @ frame_along(self.axis)
        line = np.asarray(self.target, dtype=float) - (0.0 if self.far else eye.xyz)
        distance, across = max(math.hypot(*line), 1e-9), axes[:, 1:].T
        rows = -across @ hat(axes[:, 0]) @ eye.jacobian[3:]
        if not self.far:  # the line of sight turns as the eye moves
            rows += across @ eye.jacobian[:3] / distance
        ahead, left, up = line @ axes
        error = math.atan2(math.hypot(left, up), ahead) * np.array([math.cos(b := math.atan2(up, left)), math.sin(b)])
        problem.equal(f"the gaze of '{self.link}'", rows, _toward(error, problem.gain(self.gain), self.speed))
