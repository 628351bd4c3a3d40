"""One step of the engine, attempted again until its constraints hold."""

import math
from collections.abc import Sequence
from typing import Any

from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.acceleration import least_acceleration
from linkwright.sim.backends.interface import ForceSource
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.gears import Gears
from linkwright.sim.backends.pybullet.links import Links
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.residuals import ROUNDING, SLIDING, SMOOTH
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.stops import Stops
from linkwright.sim.backends.pybullet.world import POSITIONS, ROOT_SPIN, ROOT_VELOCITY, SPEEDS, Reading, World
from linkwright.trajectory.events import EventLog

_MEMORY = 10  # steps over which an error is averaged; the next step makes up for a single small one


class Attempts:
    """Takes steps. One is undone and taken again, in another way, if:

    - the direct solver failed, or broke the law of friction, as it can where contacts slide;
    - a drive is too weak for its joint's dry friction, or for the joints that mimic it;
    - a joint passed its limit, or a stop pulled on one;
    - the iterative solver left too large an error, and can work harder.

    An error that remains is logged as an event.
    """

    def __init__(
        self,
        world: World,
        solver: ConstraintSolver,
        motors: Motors,
        gears: Gears,
        links: Links,
        constraints: Sequence[EngineConstraint],
        log: EventLog,
    ) -> None:
        self._world = world
        self._solver = solver
        self._motors = motors
        self._gears = gears
        self._links = links
        self._log = log
        self._stops = Stops(world, motors, log)
        self._before = [constraint.before_step for constraint in constraints]
        self._after = [
            constraint.after_step
            for constraint in constraints
            if type(constraint).after_step is not EngineConstraint.after_step
        ]
        self._touching = [
            constraint
            for constraint in constraints
            if type(constraint).obeys_friction is not EngineConstraint.obeys_friction
        ]
        self._constraining = [
            constraint for constraint in constraints if type(constraint).misses is not EngineConstraint.misses
        ]
        self._least_acceleration = least_acceleration(world.scenario)
        self._size = world.size_in_units
        self._scales = joint_scales(world.robot, self._size).tolist()
        self._with_ease = True
        self._error = math.inf
        """What the last attempt at this step left."""
        self._excess = 0.0
        """What remained in the end, over what is needed."""
        self._mean_excess = 0.0

    def attempt(self, command: list[float], forces: ForceSource | None, before: Reading, time: float) -> Reading:
        """Attempt the step that starts at `time`, in the state `before`, until it stands. Returns its end."""
        world, motors, stops = self._world, self._motors, self._stops
        self._error = math.inf
        while True:
            for hook in self._before:
                hook()
            if forces:
                self._links.apply(forces())
            motors.send(command)
            if stops.held:
                stops.send()
            report = pybullet.stepSimulation(world.client.id)
            after = world.read()
            if self.stands(report, before, after, time):
                return after
            world.restore(before)

    def keep(self, after: Reading, time: float) -> None:
        """Make the last attempt a step of the run."""
        for hook in self._after:
            hook()
        self._motors.after_step()
        self._mean_excess += (self._excess - self._mean_excess) / _MEMORY
        self._solver.after_step(self._with_ease)
        self._stops.after_step(after, time)

    def stands(self, report: Any, before: Reading, after: Reading, time: float) -> bool:
        """Whether an attempt is good. If not, the next one has been set up to do better."""
        solver = self._solver
        valid = not (solver.direct and solver.failed(report))
        for constraint in self._touching if solver.direct else ():
            valid = valid and constraint.obeys_friction(after)
        if not valid or self._motors.revise_saturation(after):
            if not valid or self._motors.uses_gears:
                solver.iterate()
            return False
        return self._is_converged(report, before, after, time) and not self._stops.revise(before, after)

    def _is_converged(self, report: Any, before: Reading, after: Reading, time: float) -> bool:
        """True as well if nothing more can be done, which is logged."""
        solver, step = self._solver, self._world.step
        miss, joint = self._largest_miss(before, after)
        error = miss / step
        if not solver.direct:  # of contacts and dry friction, only the solver's own residual tells
            residual = math.sqrt(max([0.0, *(island["remainingResidual"] for island in report)]))
            error = max(error, residual if residual > ROUNDING / step else 0.0)
        self._with_ease = True
        self._excess = 0.0
        if not error > 0.1 * SMOOTH.wanted * step * self._least_acceleration:
            return True
        sliding = [name for each in self._touching if not solver.direct and (name := each.sliding_link())]
        accuracy = SLIDING if sliding else SMOOTH
        change = step * self._acceleration(before, after)
        self._with_ease = error < 0.1 * accuracy.wanted * change
        if not error > accuracy.wanted * change:
            return True
        previous, self._error = self._error, error
        if self._constraining and 0.9 * previous < error < step * self._fastest(before) * change:
            # A loop's redundant constraints conflict by its gap times its spin. That shrinks with the step, and no
            # amount of work removes it.
            solver.work_less()
            return True
        if not solver.direct and solver.work_harder(accuracy.wanted * change, report):
            return False
        self._excess = error / (accuracy.needed * change)
        if self._excess > 1 and self._mean_excess + (self._excess - self._mean_excess) / _MEMORY > 1:
            solver.give_up()
            if miss / step > accuracy.needed * change:
                self._log.add("unconverged", joint, time)
            elif sliding:
                self._log.add("unresolved", sliding[0], time)
            elif self._world.joints:
                self._log.add("unconverged", self._most_shaken(before, after), time)
        return True

    def _largest_miss(self, before: Reading, after: Reading) -> tuple[float, str]:
        """The largest gait error, gear gap or loop gap, in radians or robot sizes, and the name of its joint."""
        largest, name = 0.0, ""
        misses = self._motors.misses(after)
        if self._stops.held:
            misses = [miss for miss in misses if miss[1] not in self._stops.held] + self._stops.misses(after)
        for miss, column in misses + self._gears.gaps(after) if self._gears.followers else misses:
            share = miss / self._scales[column]
            if share > max(largest, ROUNDING) and miss > ROUNDING * abs(after[POSITIONS][column]):
                largest, name = share, self._world.robot.joint_names[column]
        for constraint in self._constraining:
            largest, name = max([(largest, name), *constraint.misses(before, after)])
        return largest, name

    def _speeds(self, reading: Reading) -> list[float]:
        """Those of the joints and then the root, in radians or robot sizes a second."""
        joints = [speed / scale for speed, scale in zip(reading[SPEEDS], self._scales, strict=True)]
        return [*joints, *reading[ROOT_SPIN], *(speed / self._size for speed in reading[ROOT_VELOCITY])]

    def _fastest(self, reading: Reading) -> float:
        """The highest speed of a joint, or spin of the root."""
        return max(map(abs, self._speeds(reading)[:-3]))

    def _acceleration(self, before: Reading, after: Reading) -> float:
        """The largest acceleration in a step, be it of a coordinate or centripetal."""
        old, new = self._speeds(before), self._speeds(after)
        change = max(abs(second - first) for first, second in zip(old, new, strict=True))
        fastest = self._fastest(before)
        return max(change / self._world.step, fastest * fastest, self._least_acceleration)

    def _most_shaken(self, before: Reading, after: Reading) -> str:
        """The joint whose speed changed most. An error that the solver leaves ends up in the lightest link."""
        changes = zip(self._speeds(before), self._speeds(after), self._world.robot.joint_names, strict=False)
        return max(changes, key=lambda change: abs(change[1] - change[0]))[2]
