"""What walking, driving and reaching share: the kinematic model on its contacts, and the step that moves it."""

import heapq
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import minimum_jerk
from linkwright.controllers.state import State
from linkwright.controllers.wholebody.body import JOINTS, LINEAR, Body, LinkPoint
from linkwright.controllers.wholebody.config import WholeBodyConfig
from linkwright.controllers.wholebody.equilibrium import CarriedLoad, Equilibrium
from linkwright.controllers.wholebody.forces import ForceLimits
from linkwright.controllers.wholebody.limits import Boundary, JointLimits, SelfCollision
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.controllers.wholebody.solver import WholeBodyStep, solve
from linkwright.controllers.wholebody.stance import Contact, Stance
from linkwright.controllers.wholebody.tasks import Brakes, CentreOfMass, Gaze, Posture, Reach, Smooth
from linkwright.core.arrays import Array, cross
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import from_quaternion, to_quaternion
from linkwright.robots.kinematics import RobotState

TaskSequence = Iterator[list[Term]]
"""A motion, as a generator that yields the tasks for one control period after another."""

_SHIFT_MARGINS = 1.3  # a shift of weight aims this many margins inside the support region
_MOST_LEAN = 0.06  # rad; the most by which a move of the whole robot tilts the ground's force
_PEAK_ACCELERATION = 10 / math.sqrt(3)  # of a move of minimum jerk, for a unit distance and duration
_STRAINING_SPEED = 0.8  # rad/s
_LONGEST_DELAY = 0.5  # s; of the measurements
_NOISE_DEVIATIONS = 4.0  # standard deviations; a smaller miss may be the noise of the readings
_EASING_TIME = 0.25  # s; between shifting the weight and letting a foot go
_EASING_HEIGHT = 3e-3  # of the lift
_SHIFT_TIMEOUT = 6.0  # s
_INSISTENCE = 10.0  # 1/s; how fast the weight of a shift grows while something holds it back


class WholeBodyMotion:
    """The model of one robot in one run, with the terms that apply whatever its task is."""

    last_step: WholeBodyStep
    held_balance: Array
    """The balance point that `unload_foot` last aimed at."""

    def __init__(
        self, table: WholeBodyConfig, feet: Sequence[Contact], context: ControllerContext, state: State
    ) -> None:
        self.table = table
        """The controller's keys."""
        self.state = state
        """The latest measurements."""
        self.context = context
        self.feet = list(feet)
        """All the contacts, whether they are on the ground or lifted."""
        self.normal = context.plant.ground_axes[:, 2]
        """The normal of the ground's plane, along which feet are lifted."""
        self.gentle_acceleration = _MOST_LEAN * math.hypot(*context.plant.gravity) or math.inf
        """The most for a move of the whole robot, in m/s²."""
        robot = state.robot
        self.body = body = Body(robot, state.posture)
        self.posture = Posture(body.joints)
        self.root_orientation = Reach(robot.links[0].name, rotation=body.rotation.copy(), weight=0.02, gain=0.5)
        self.unfinished: Callable[[], str | None] | None = None
        """Says how far the present task has got. It is None, or returns None, while nothing is left to do."""
        self.further_terms: list[Term] = []
        self._joint_limits = JointLimits(robot)
        self._smooth = Smooth(0 * body.joints)
        self._recent_poses: deque[RobotState] = deque(maxlen=len(self.periods(_LONGEST_DELAY)))
        self._damping = Posture(body.joints, gain=0.0)
        self.is_driving = False
        """Whether wheels carry the robot along, whose joints are far faster than a limb's."""
        self._self_collision = SelfCollision(state.closest_points)
        self._loads = [CarriedLoad(load.link, load.force, load.xyz) for load in context.plant.loads]
        self._force_limits = ForceLimits(Stance(body, feet), context.plant.gravity, self._loads)
        self.has_found_feet = True
        """Whether the key `equilibrium` applies. It cannot while the robot finds its feet."""
        self.stand_on(feet)

    def step(self, tasks: list[Term]) -> None:
        """Move the model by one control period."""
        period = self.context.period
        # A task that is held back would otherwise whip the joints about for the least gain. With this damping, which
        # is Levenberg and Marquardt's, what it misses adds at most `_STRAINING_SPEED` to the norm of their speeds.
        misses = 0.0 if self.is_driving else Problem(self.body, tasks, period)._misses(self.body.velocity)
        self._damping.weight = max(misses / (2 * _STRAINING_SPEED) ** 2 - self.table.posture, 0.0)
        terms = [*tasks, self._damping, *self._background_terms()]
        self._force_limits.inertia = True
        try:
            self.last_step = solve(self.body, terms, period)
        except SimulationError:  # a limit that has only now come into sight is kept, even at the price of a jolt
            self._force_limits.inertia = False
            self.last_step = solve(self.body, terms, period)
        self._smooth.previous = self.last_step.speeds
        self._recent_poses.append(self.body.posture)
        self.body.advance(self.last_step.velocity, period)

    def first_velocity(self, tasks: list[Term]) -> Array:
        """Return the velocity that the next step would have under these tasks and no gaze, without taking it."""
        self._force_limits.inertia = True
        terms = [term for term in self._background_terms() if not isinstance(term, Gaze)]
        return solve(self.body, [*tasks, *terms], self.context.period).velocity

    def _background_terms(self) -> list[Term]:
        table = self.table
        self.equilibrium.margin = table.margin
        self.posture.weight = table.posture
        self._self_collision.margin = table.clearance
        self._force_limits.contacts = table.equilibrium and self.has_found_feet
        terms: list[Term] = [self.stance, self._joint_limits, self._force_limits, *self.further_terms]
        terms += self.posture, self.root_orientation, self._smooth
        if table.equilibrium and self.has_found_feet and not self.is_driving:  # its region does not travel along
            terms.append(self.equilibrium)
        if table.self_collision:
            terms.append(self._self_collision)
        if table.brakes:
            terms.append(Brakes(table.brakes))
        if table.gaze:
            ramp = min(self.state.time, 1)  # the gaze's speed rises from zero over the first second
            terms.append(Gaze(**dict(table.gaze), speed=Gaze.speed * ramp))
        terms.extend(Boundary(**dict(boundary)) for boundary in table.boundaries)
        return terms

    def stand_on(self, feet: Sequence[Contact]) -> None:
        """Hold these contacts where they are, and balance on them."""
        self.stance = self._force_limits.stance = Stance(self.body, feet)
        self.equilibrium = self._equilibrium_on(self.stance)

    def _equilibrium_on(self, stance: Stance) -> Equilibrium:
        return Equilibrium(stance, self.context.plant.gravity, loads=self._loads)

    def locate(self) -> None:
        """Move the model so that its root agrees with the measured one.

        Measurements may be late, so they are compared with the recent pose whose joints are most like theirs.
        """
        body, measured = self.body, self.state.posture
        velocity, now = body.velocity.copy(), body.posture
        then = min([now, *reversed(self._recent_poses)], key=lambda pose: math.dist(pose.positions, measured.positions))
        turn = measured.root.rotation @ then.root.rotation.T
        xyz = measured.root.xyz + turn @ (now.root.xyz - then.root.xyz)
        rotation = from_quaternion(to_quaternion(turn @ now.root.rotation))  # or its rounding would double each time
        body.place(replace(now, root=replace(now.root, xyz=xyz, rotation=rotation)))
        self._recent_poses.clear()
        body.velocity[:] = velocity
        self.stand_on(self.stance.contacts)

    def slide(self) -> float:
        """Return how far the robot has slid along the ground since the model was last located, in m.

        That is the second largest of its standing feet's slides. The largest may be that of a foot that has only now
        landed, since measurements can be late.
        """
        slides = []
        robot = self.state.robot
        frames = self.state.posture.frames(robot)
        for foot in self.stance.contacts:
            point = self.body.point(foot.link, foot.xyz)
            miss = frames[robot.link_index(foot.link)].point(foot.xyz) - point.xyz
            slides.append(max(math.hypot(*cross(miss, self.normal)) - self.noise_at(point), 0.0))
        return min(heapq.nlargest(2, slides))

    def noise_at(self, point: LinkPoint) -> float:
        """Return how far the noise on the joints' readings can put a measured point from the true one, in m."""
        return _NOISE_DEVIATIONS * self.context.position_noise * float(np.linalg.norm(point.jacobian[LINEAR, JOINTS]))

    def to_model(self, position: Array) -> Array:
        """Return the position that lies relative to the model's root as `position` does to the measured root."""
        measured_root = self.state.posture.root
        return self.body.xyz + self.body.rotation @ measured_root.rotation.T @ (position - measured_root.xyz)

    def periods(self, duration: float) -> range:
        """Return a range with one entry for each control period of a time, and at least one."""
        return range(max(1, math.ceil(duration / self.context.period - 1e-9)))

    def duration_of(self, distance: float) -> float:
        """Return how long a move takes, in s. Its mean speed is the key `speed`, or less over a short distance."""
        return max(distance / self.table.speed, math.sqrt(2 * distance / self.table.speed), self.context.period)

    def move(self, distance: float, most_acceleration: float = math.inf) -> Iterator[float]:
        """Yield the progress of a move, from 0 to 1, for each control period."""
        duration = max(self.duration_of(distance), math.sqrt(_PEAK_ACCELERATION * distance / most_acceleration))
        count = len(self.periods(duration))
        return (minimum_jerk(number / count) for number in range(1, count + 1))

    def balance_at(self, target: Array, weight: float = 1.0) -> CentreOfMass:
        """Return the task that brings the balance point of the robot and its loads to `target`."""
        return CentreOfMass(target + self.body.centre - self.equilibrium.balance_point, weight)

    def shift_weight(self, goal: Array) -> TaskSequence:
        """Move the balance point along a straight line to `goal`, no faster than the feet's loads can follow."""
        start = self.equilibrium.balance_point
        for progress in self.move(math.dist(start, goal), self.gentle_acceleration):
            yield [self.balance_at(start + progress * (goal - start))]

    def unload_foot(self, link: str, preferred: Array) -> TaskSequence:
        """Move the weight over the other feet, as near to `preferred` as is safe, and then release `link`."""
        margin, period = self.table.margin, self.context.period
        support = self._equilibrium_on(Stance(self.body, self._standing_but(link)))
        self.held_balance = support.nearest(preferred, _SHIFT_MARGINS * margin)
        yield from self.shift_weight(self.held_balance)

        limits = self._force_limits
        for waited in self.periods(_SHIFT_TIMEOUT):
            normals, offsets = support.region
            is_over = (offsets - normals @ support.balance_point).min(initial=math.inf) > 0.999 * margin - 1e-6
            if is_over:
                limits.stance = support.stance
                if limits.effort_shares.max() < (1 + limits.share) / 2:
                    break
            self.held_balance = support.nearest(self.held_balance, _SHIFT_MARGINS * margin)
            yield [self.balance_at(self.held_balance, 1.0 if is_over else 1.0 + _INSISTENCE * waited * period)]
        else:
            raise SimulationError(f"the robot cannot take its weight off '{link}', {self.stall_reason()}")

        # On rigid legs any three feet may have all the load, so this one is eased off the ground before it is let go.
        count = len(self.periods(_EASING_TIME))
        for rise in np.diff([minimum_jerk(number / count) for number in range(count + 1)]):
            self.stance._raise(link, rise * _EASING_HEIGHT * self.table.lift)
            yield [self.balance_at(self.held_balance)]
        self.stand_on(self._standing_but(link))

    def _standing_but(self, link: str) -> list[Contact]:
        return [foot for foot in self.stance.contacts if foot.link != link]

    def stall_reason(self) -> str:
        """Say what held the last step back, for a message."""
        causes = self.last_step.active
        if self.table.brakes:
            causes = ["the cost of its brakes", *causes]
        if not causes:
            return "at the end of its reach"
        objects = self.context.environment.objects
        named = re.sub(
            r"world\.objects\.(\d+)", lambda match: f"'{objects[int(match[1])].name}'", ", ".join(causes[:3])
        )
        return f"held back by {named}"
