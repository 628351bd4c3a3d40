"""Walking and reaching, as a sequence of whole-body steps.

The steps move a kinematic copy of the robot, whose joint positions the servos are sent. Only the targets are
corrected by what is measured, so a sagging or tipping robot does not drag its own plan along.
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

Plan = Iterator[list[Term]]
"""The tasks of one control period after another."""

_UP = np.array([0.0, 0.0, 1.0])
_INSIDE = 1.3  # a shift of weight aims this many margins inside the support
_STALLED = 0.01  # of the way that is left, in _PATIENCE
_PATIENCE = 0.5  # s
_LANDED = 2e-5  # m


class WholeBodyLaw:
    def __init__(self, table: WholeBodyConfig, contacts: Sequence[ContactConfig], setup: ControllerContext) -> None:
        self.table, self._setup, self._feet = table, setup, [Contact(**dict(contact)) for contact in contacts]
        self._plan = self._run()

    def __call__(self, state: State) -> Array:
        self._state = state
        try:
            tasks = next(self._plan)
            self._step = solve(self._body, [*tasks, *self._standing_terms()], self._setup.period)
        except SimulationError as error:
            error.args = (f"at t = {state.time:.4g} s {error}",)
            raise
        self._smooth.previous = self._step.speeds
        self._body.advance(self._step.velocity, self._setup.period)
        return self._body.joints.copy()

    def _standing_terms(self) -> list[Term]:
        """From the table as it is now, which a live session changes."""
        table = self.table
        self._balance.margin, self._posture.weight, self._apart.margin = table.margin, table.posture, table.clearance
        terms: list[Term | None] = [
            *(self._stance, self._limits, self._posture, self._upright, self._smooth),
            self._balance if table.equilibrium else None,
            self._apart if table.self_collision else None,
            Brakes(table.brakes) if table.brakes else None,
            Gaze(**dict(table.gaze), speed=Gaze.speed * min(self._state.time, 1)) if table.gaze else None,
            *self._floor,
            *(Boundary(**dict(boundary)) for boundary in table.boundaries),
        ]
        return [term for term in terms if term]

    def _run(self) -> Plan:
        robot = self._state.robot
        self._body = body = Body(robot, self._state.posture)
        self._limits, self._posture, self._smooth = (
            JointLimits(robot),
            Posture(body.joints),
            Smooth(0 * body.joints),
        )
        self._upright = Reach(robot.links[0].name, rotation=body.rotation.copy(), weight=0.02, gain=0.5)
        self._apart, self._floor = SelfCollision(self._state.closest_points), list[Boundary]()
        self._stand(self._feet)
        if self.table.walk:
            yield from self._walk(self.table.walk)
        if self.table.reach:
            yield from self._reach(self.table.reach)
        while True:
            yield []

    def _stand(self, feet: Sequence[Contact]) -> None:
        self._stance = Stance(self._body, feet)
        self._balance = Equilibrium(self._stance, self._setup.plant.gravity)

    def _progress(self, distance: float) -> Iterator[float]:
        """From 0 to 1 with least jerk, at the table's mean speed, or more slowly on a short way."""
        duration = max(distance / self.table.speed, math.sqrt(2 * distance / self.table.speed), self._setup.period)
        for share in np.linspace(0, 1, 1 + math.ceil(duration / self._setup.period))[1:].tolist():
            yield share**3 * (10 - 15 * share + 6 * share**2)

    def _free(self, link: str, toward: Array) -> Iterator[list[Term]]:
        """Move the centre of mass over the other feet, as near to `toward` as is safe, and let go of `link`."""
        rest, start = [foot for foot in self._feet if foot.link != link], self._body.centre.copy()
        support = Equilibrium(Stance(self._body, rest), self._setup.plant.gravity)
        way = support.nearest(toward, _INSIDE * self.table.margin) - start
        for share in self._progress(math.hypot(*way)):
            yield [CentreOfMass(start + share * way)]
        self._centre = CentreOfMass(start + way)
        for _ in range(round(_PATIENCE / 2 / self._setup.period)):
            yield [self._centre]
        self._stand(rest)

    def _walk(self, walk: WalkConfig) -> Plan:
        """A crawl: along one side from back to front, and then along the other."""
        body, way = self._body, np.array([*walk.by, 0.0])
        feet = {foot.link: foot for foot in self._feet}
        homes = {link: body.point(link, foot.xyz).xyz.copy() for link, foot in feet.items()}
        start, cycles = body.centre.copy(), math.ceil(math.hypot(*way) / walk.stride - 1e-9)
        order = sorted(feet, key=lambda link: (np.cross(way, homes[link] - start)[2] < 0, homes[link] @ way))
        for number, link in enumerate(order * cycles):
            yield from self._free(link, start + way * (number + 0.5) / (len(order) * cycles))
            yield from self._swing(feet[link], homes[link] + way * (number // len(order) + 1) / cycles)
            self._stand(self._feet)
        here = body.centre.copy()
        for share in self._progress(math.dist(here, start + way)):
            yield [CentreOfMass(here + share * (start + way - here))]

    def _swing(self, foot: Contact, goal: Array) -> Plan:
        point, lift = self._body.point(foot.link, foot.xyz), self.table.lift
        start = point.xyz.copy()
        for share in self._progress(math.dist(start, goal) + lift):
            along = share**2 * (3 - 2 * share)  # so that the foot leaves and lands straight
            target = start + along * (goal - start) + 4 * lift * share * (1 - share) * _UP
            yield [self._centre, Reach(foot.link, target, xyz=foot.xyz, weight=10, gain=20, speed=math.inf)]
        for _ in range(round(4 * _PATIENCE / self._setup.period)):
            if abs(goal[2] - point.xyz[2]) < _LANDED:
                return
            yield [self._centre, Reach(foot.link, goal, xyz=foot.xyz, weight=100, gain=20)]
        raise SimulationError(f"'{foot.link}' cannot land, {self._cause()}; shorten walk.stride")

    def _reach(self, reach: ReachConfig) -> Plan:
        point = self._body.point(reach.link, reach.xyz)
        if any(foot.link == reach.link for foot in self._feet):
            yield from self._free(reach.link, self._body.centre.copy())
            start = point.xyz.copy()
            for share in self._progress(self.table.lift):
                yield [Reach(reach.link, start + share * self.table.lift * _UP, xyz=reach.xyz)]
            # Feet are exempt from the clearance, and one that pushed on the ground would skid the others.
            self._floor = [Boundary(reach.link, (0.0, 0.0, -1.0), -start[2] - 0.1 * self.table.clearance, reach.xyz)]
        for target in reach.targets[:-1]:
            yield from self._visit(reach, np.array(target))
        while True:
            last = self._last_target()
            yield from self._visit(reach, np.array(last))
            while self._last_target() == last:
                yield [Reach(reach.link, self._planned(np.array(last)), xyz=reach.xyz)]

    def _last_target(self) -> Vec3:
        """A live session can move it, even during the visit."""
        assert self.table.reach
        return self.table.reach.targets[-1]

    def _planned(self, place: Array) -> Array:
        """Where a place in the world is for the copy."""
        real, body = self._state.posture.root, self._body
        return body.xyz + body.rotation @ real.rotation.T @ (place - real.xyz)

    def _visit(self, reach: ReachConfig, target: Array) -> Plan:
        point = self._body.point(reach.link, reach.xyz)
        way = target - self._state.point(reach.link, reach.xyz)
        for share in self._progress(math.hypot(*way)):
            yield [Reach(reach.link, self._planned(target - (1 - share) * way), xyz=reach.xyz)]
        before, left = math.inf, math.dist(self._planned(target), point.xyz)
        while left > reach.tolerance and before - left > _STALLED * left:
            for _ in range(math.ceil(_PATIENCE / self._setup.period)):
                yield [Reach(reach.link, self._planned(target), xyz=reach.xyz)]
            before, left = left, math.dist(self._planned(target), point.xyz)
        if left > reach.tolerance:
            where = ", ".join(f"{entry:.4g}" for entry in target)
            self._state.report(f"'{reach.link}' stopped {left:.3g} m short of ({where}), {self._cause()},")

    def _cause(self) -> str:
        active = [*["the cost of its brakes"] * bool(self.table.brakes), *self._step.active]
        return f"held back by {', '.join(active[:3])}" if active else "at the end of its reach"
