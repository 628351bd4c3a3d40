"""Walking and reaching, as a sequence of whole-body steps.

The steps move a kinematic model of the robot, whose joint positions are sent to the servos. Measurements correct only
the targets of a reach, so a robot that sags or tips does not drag its own plan along.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.state import State
from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.config import ContactConfig, ReachConfig, WalkConfig, WholeBodyConfig
from linkwright.controllers.wholebody.equilibrium import Equilibrium
from linkwright.controllers.wholebody.limits import Boundary, JointLimits, SelfCollision
from linkwright.controllers.wholebody.problem import Term
from linkwright.controllers.wholebody.solver import solve
from linkwright.controllers.wholebody.stance import Contact, Stance
from linkwright.controllers.wholebody.tasks import Brakes, CentreOfMass, Gaze, Posture, Reach, Smooth
from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.errors import SimulationError

TaskSequence = Iterator[list[Term]]
"""A motion, as a generator that yields the tasks for one control period after another."""

_SHIFT_MARGINS = 1.3  # a shift of weight aims this many margins inside the support region
_STALL_WINDOW = 0.5  # s
_STALL_FRACTION = 0.01  # a reach has stalled if it gains less than this part of the remaining distance in one window
_SETTLING_TIME = 0.25  # s; the pause between shifting the weight and lifting a foot
_LANDING_TIMEOUT = 2.0  # s
_LANDING_TOLERANCE = 2e-5  # m


class WholeBodyLaw:
    """One run of the whole-body controller. Each call takes the measured state and returns joint positions."""

    def __init__(self, table: WholeBodyConfig, contacts: Sequence[ContactConfig], context: ControllerContext) -> None:
        self.table = table
        """The controller's keys, which a live session can replace between calls."""
        self._context = context
        self._normal = context.plant.ground_axes[:, 2]
        """The normal of the ground's plane, along which feet are lifted."""
        self._feet = [Contact(**dict(contact)) for contact in contacts]
        self._tasks = self._whole_motion()

    def __call__(self, state: State) -> Array:
        self._state = state
        try:
            tasks = next(self._tasks)
            self._last_step = solve(self._body, [*tasks, *self._background_terms()], self._context.period)
        except SimulationError as error:
            error.args = (f"at t = {state.time:.4g} s {error}",)
            raise
        self._smooth.previous = self._last_step.speeds
        self._body.advance(self._last_step.velocity, self._context.period)
        return self._body.joints.copy()

    def _background_terms(self) -> list[Term]:
        """Return the terms that apply whatever the task is, with the present values of the keys."""
        table = self.table
        self._equilibrium.margin = table.margin
        self._posture.weight = table.posture
        self._self_collision.margin = table.clearance
        terms: list[Term] = [self._stance, self._joint_limits, self._posture, self._root_orientation, self._smooth]
        if table.equilibrium:
            terms.append(self._equilibrium)
        if table.self_collision:
            terms.append(self._self_collision)
        if table.brakes:
            terms.append(Brakes(table.brakes))
        if table.gaze:
            ramp = min(self._state.time, 1)  # the gaze's speed rises from zero over the first second
            terms.append(Gaze(**dict(table.gaze), speed=Gaze.speed * ramp))
        if self._ground_boundary:
            terms.append(self._ground_boundary)
        terms.extend(Boundary(**dict(boundary)) for boundary in table.boundaries)
        return terms

    def _whole_motion(self) -> TaskSequence:
        """Build the model from the first measured state, then walk, then reach, then hold still."""
        robot = self._state.robot
        body = Body(robot, self._state.posture)
        self._body = body
        self._joint_limits = JointLimits(robot)
        self._posture = Posture(body.joints)
        self._smooth = Smooth(0 * body.joints)
        self._root_orientation = Reach(robot.links[0].name, rotation=body.rotation.copy(), weight=0.02, gain=0.5)
        self._self_collision = SelfCollision(self._state.closest_points)
        self._ground_boundary: Boundary | None = None
        self._reached_target: Array | None = None
        self._stand_on(self._feet)
        if self.table.walk:
            yield from self._walk(self.table.walk)
        if self.table.reach:
            yield from self._reach(self.table.reach)
        while True:
            yield []

    def _stand_on(self, feet: Sequence[Contact]) -> None:
        self._stance = Stance(self._body, feet)
        self._equilibrium = Equilibrium(self._stance, self._context.plant.gravity)

    def _minimum_jerk(self, distance: float) -> Iterator[float]:
        """Yield the progress of a move, from 0 to 1, for each control period.

        The mean speed is the key `speed`, or less over a short distance.
        """
        period = self._context.period
        duration = max(distance / self.table.speed, math.sqrt(2 * distance / self.table.speed), period)
        for phase in np.linspace(0, 1, 1 + math.ceil(duration / period))[1:].tolist():
            yield phase**3 * (10 - 15 * phase + 6 * phase**2)

    def _unload_foot(self, link: str, preferred_centre: Array) -> TaskSequence:
        """Move the centre of mass over the other feet, as near to `preferred_centre` as is safe, and release `link`."""
        other_feet = [foot for foot in self._feet if foot.link != link]
        start = self._body.centre.copy()
        support = Equilibrium(Stance(self._body, other_feet), self._context.plant.gravity)
        displacement = support.nearest(preferred_centre, _SHIFT_MARGINS * self.table.margin) - start
        for progress in self._minimum_jerk(math.hypot(*displacement)):
            yield [CentreOfMass(start + progress * displacement)]
        self._hold_centre = CentreOfMass(start + displacement)
        for _ in range(round(_SETTLING_TIME / self._context.period)):
            yield [self._hold_centre]
        self._stand_on(other_feet)

    def _walk(self, walk: WalkConfig) -> TaskSequence:
        """Crawl: move the feet on the left from back to front, then those on the right, and repeat."""
        body = self._body
        displacement = np.array([*walk.by, 0.0 - self._normal[:2] @ walk.by / self._normal[2]])
        feet = {foot.link: foot for foot in self._feet}
        foot_starts = {link: body.point(link, foot.xyz).xyz.copy() for link, foot in feet.items()}
        start = body.centre.copy()
        cycles = math.ceil(math.hypot(*displacement) / walk.stride - 1e-9)

        def stepping_order(link: str) -> tuple[bool, float]:
            on_the_right = np.cross(displacement, foot_starts[link] - start)[2] < 0
            return on_the_right, foot_starts[link] @ displacement

        order = sorted(feet, key=stepping_order)
        for step, link in enumerate(order * cycles):
            cycle = step // len(order)
            yield from self._unload_foot(link, start + displacement * (step + 0.5) / (len(order) * cycles))
            yield from self._swing(feet[link], foot_starts[link] + displacement * (cycle + 1) / cycles)
            self._stand_on(self._feet)

        centre = body.centre.copy()
        goal = start + displacement
        for progress in self._minimum_jerk(math.dist(centre, goal)):
            yield [CentreOfMass(centre + progress * (goal - centre))]

    def _swing(self, foot: Contact, goal: Array) -> TaskSequence:
        """Carry a foot along an arch to the world position `goal`, and wait until it has landed."""
        point = self._body.point(foot.link, foot.xyz)
        lift = self.table.lift
        start = point.xyz.copy()
        for progress in self._minimum_jerk(math.dist(start, goal) + lift):
            forward = progress**2 * (3 - 2 * progress)  # so that the foot leaves and lands vertically
            target = start + forward * (goal - start) + 4 * lift * progress * (1 - progress) * self._normal
            yield [self._hold_centre, Reach(foot.link, target, xyz=foot.xyz, weight=10, gain=20, speed=math.inf)]
        for _ in range(round(_LANDING_TIMEOUT / self._context.period)):
            if abs((goal - point.xyz) @ self._normal) < _LANDING_TOLERANCE:
                return
            yield [self._hold_centre, Reach(foot.link, goal, xyz=foot.xyz, weight=100, gain=20)]
        raise SimulationError(f"'{foot.link}' cannot land, {self._stall_reason()}; shorten walk.stride")

    def _reach(self, reach: ReachConfig) -> TaskSequence:
        """Lift the link if it is a foot, visit the targets in turn, and stay at the last."""
        point = self._body.point(reach.link, reach.xyz)
        if any(foot.link == reach.link for foot in self._feet):
            yield from self._unload_foot(reach.link, self._body.centre.copy())
            start = point.xyz.copy()
            for progress in self._minimum_jerk(self.table.lift):
                yield [Reach(reach.link, start + progress * self.table.lift * self._normal, xyz=reach.xyz)]
            # Feet are exempt from the clearance, and one that pushed on the ground would make the others skid.
            min_height = float(start @ self._normal) + 0.1 * self.table.clearance
            self._ground_boundary = Boundary(reach.link, -self._normal, -min_height, reach.xyz)
        for target in reach.targets[:-1]:
            yield from self._visit(reach, np.array(target))
        while True:
            last_target = self._last_target()
            yield from self._visit(reach, np.array(last_target))
            while self._last_target() == last_target:
                yield [Reach(reach.link, self._world_to_model(np.array(last_target)), xyz=reach.xyz)]

    def _last_target(self) -> Vec3:
        """Read the last target afresh, because a live session can move it, even during its visit."""
        assert self.table.reach
        return self.table.reach.targets[-1]

    def _world_to_model(self, position: Array) -> Array:
        """Return the position that lies relative to the model's root as `position` does to the measured root."""
        measured_root = self._state.posture.root
        body = self._body
        return body.xyz + body.rotation @ measured_root.rotation.T @ (position - measured_root.xyz)

    def _visit(self, reach: ReachConfig, target: Array) -> TaskSequence:
        """Move in a straight line to a target, and go on until it is reached. Report an event if the limb stalls."""
        point = self._body.point(reach.link, reach.xyz)
        # The point is still closing in on a target that it has reached. A line from the point itself would stop it
        # within one step, and that jolt can tip the robot.
        start = self._state.point(reach.link, reach.xyz) if self._reached_target is None else self._reached_target
        displacement = target - start
        for progress in self._minimum_jerk(math.hypot(*displacement)):
            yield [Reach(reach.link, self._world_to_model(target - (1 - progress) * displacement), xyz=reach.xyz)]

        previous_distance = math.inf
        distance = math.dist(self._world_to_model(target), point.xyz)
        while distance > reach.tolerance and previous_distance - distance > _STALL_FRACTION * distance:
            for _ in range(math.ceil(_STALL_WINDOW / self._context.period)):
                yield [Reach(reach.link, self._world_to_model(target), xyz=reach.xyz)]
            previous_distance = distance
            distance = math.dist(self._world_to_model(target), point.xyz)
        self._reached_target = None if distance > reach.tolerance else target
        if self._reached_target is None:
            coordinates = ", ".join(f"{entry:.4g}" for entry in target)
            reason = self._stall_reason()
            self._state.report(f"'{reach.link}' stopped {distance:.3g} m short of ({coordinates}), {reason},")

    def _stall_reason(self) -> str:
        """Say what held the last step back, for a message."""
        causes = self._last_step.active
        if self.table.brakes:
            causes = ["the cost of its brakes", *causes]
        if not causes:
            return "at the end of its reach"
        return f"held back by {', '.join(causes[:3])}"
