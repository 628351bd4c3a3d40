"""Takes one step of the engine, and repeats it until its constraints hold."""

import math
from collections.abc import Sequence

from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.acceleration import least_acceleration
from linkwright.sim.backends.interface import ForceSource
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.gears import Gears
from linkwright.sim.backends.pybullet.links import LinkAccess
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.residuals import ROUNDING, SLIDING, SMOOTH
from linkwright.sim.backends.pybullet.solver import ConstraintSolver, SolverReport
from linkwright.sim.backends.pybullet.standing import StandingFriction
from linkwright.sim.backends.pybullet.stops import JointStops
from linkwright.sim.backends.pybullet.world import (
    POSITIONS,
    ROOT_ANGULAR_VELOCITY,
    ROOT_VELOCITY,
    SPEEDS,
    RawState,
    World,
)
from linkwright.trajectory.events import EventLog

_AVERAGING_STEPS = 10  # errors are averaged over this many steps, since the next step corrects a single small one
_ANGULAR_SPEEDS = slice(None, -3)  # of `_scaled_speeds`: all but the root's linear velocity


class StepAttempts:
    """Takes steps, and checks each of them. A step is undone and attempted again with other settings if:

    - the direct solver failed, or broke the law of friction, as it can where contacts slide;
    - a rolling wheel was given too little friction in the direction that it turned out to need;
    - the friction of a sliding shape was too far from Coulomb's, or a rebound from its speed;
    - a drive is too weak for its joint's dry friction, or for the joints that mimic it;
    - a joint passed its limit, or a stop pulled on a joint;
    - the iterative solver left too large an error, and can be given more iterations or a lower residual;
    - it could not keep prescribed legs on their gait. The direct solver then takes the step, whatever its friction.

    An error that remains is logged as an event.
    """

    def __init__(
        self,
        world: World,
        solver: ConstraintSolver,
        motors: Motors,
        gears: Gears,
        links: LinkAccess,
        constraints: Sequence[EngineConstraint],
        standing: StandingFriction | None,
        log: EventLog,
    ) -> None:
        self._world = world
        self._solver = solver
        self._motors = motors
        self._gears = gears
        self._links = links
        self._standing = standing
        self._log = log
        self._stops = JointStops(world, motors, log)
        self._before_hooks = [constraint.before_step for constraint in constraints]
        self._after_hooks = [constraint.after_step for constraint in _overriding(constraints, "after_step")]
        self._contacts = _overriding(constraints, "obeys_friction")
        self._revising = _overriding(constraints, "revises")
        self._undoing = _overriding(constraints, "undo")
        self._loops = _overriding(constraints, "position_errors")
        self._least_acceleration = least_acceleration(world.scenario)
        self._size = world.size_in_units
        self._joint_scales = joint_scales(world.robot, self._size).tolist()
        self._well_converged = True
        """Whether the last attempt's error was so small that fewer iterations would have been enough."""
        self._previous_error = math.inf
        """The error in speed that the previous attempt at this step left."""
        self._last_resort = False
        """Whether the iterative solver has failed at this step, so that the direct one's friction has to do."""
        self._report: SolverReport = ()
        self._error_ratio = 0.0
        """The error that remained in this step, divided by the largest one that is acceptable."""
        self._mean_error_ratio = 0.0

    def attempt(self, command: list[float], forces: ForceSource | None, before: RawState, time: float) -> RawState:
        """Attempt the step that starts at `time` in the state `before` until it is accepted, and return its end."""
        world = self._world
        stops = self._stops
        self._previous_error = math.inf
        self._last_resort = False
        while True:
            for hook in self._before_hooks:
                hook()
            if forces:
                self._links.apply(forces())
            self._motors.send(command)
            if stops.held:
                stops.send()
            report = self._report = world.step()
            after = world.read()
            if self.accepts(report, before, after, time):
                return after
            self.undo(before)

    def undo(self, before: RawState) -> None:
        """Put everything back where it was before the last attempt."""
        self._world.restore(before)
        for constraint in self._undoing:
            constraint.undo()

    def commit(self, after: RawState, time: float) -> None:
        """Make the last attempt a step of the run."""
        for hook in self._after_hooks:
            hook()
        self._motors.after_step()
        self._mean_error_ratio += (self._error_ratio - self._mean_error_ratio) / _AVERAGING_STEPS
        self._solver.after_step(self._well_converged, self._report)
        self._stops.after_step(after, time)

    def accepts(self, report: SolverReport, before: RawState, after: RawState, time: float) -> bool:
        """Return whether an attempt is good. If it is not, the next one has been set up to do better."""
        solver = self._solver
        if solver.direct:
            if solver.direct_failed(report) or (self._world.is_uneven and self._motors.uses_gears):
                solver.switch_to_iterative()
                return False
            if self._world.is_uneven and self._revises_drives(after):  # one may be crushing something
                return False
            if not (self._last_resort or self._obeys_friction(before, after)):
                return False
        elif any(contacts.aims_again() for contacts in self._contacts):
            return False
        if self._revises_drives(after):
            return False
        if not self._is_converged(report, before, after, time) or self._stops.revise(before, after):
            return False
        return not (self._revising and any(constraint.revises(before, after) for constraint in self._revising))

    def _obeys_friction(self, before: RawState, after: RawState) -> bool:
        """Return whether the direct solver kept to Coulomb's law. If not, the next attempt has been set up."""
        standing = self._standing
        if standing and not standing.is_acceptable():
            return False
        for contacts in self._contacts:
            if not contacts.obeys_friction(before, after):
                if not ((standing and standing.tries_again()) or contacts.yields(before, after)):
                    self._solver.switch_to_iterative()
                return False
        return True

    def _revises_drives(self, after: RawState) -> bool:
        if not self._motors.revise_saturation(after):
            return False
        if self._motors.uses_gears:
            self._solver.switch_to_iterative()
        return True

    def _is_converged(self, report: SolverReport, before: RawState, after: RawState, time: float) -> bool:
        """Return whether the solver's error is small enough, or can be reduced no further.

        The comparisons are written as `not error > limit` so that NaN ends the attempts; the recorder reports it.
        """
        solver = self._solver
        time_step = self._world.time_step
        position_error, joint = self._largest_position_error(before, after)
        error = position_error / time_step
        if not solver.direct:  # only the solver's own residual shows an error in contacts and dry friction
            residual = math.sqrt(max([0.0, *(island["remainingResidual"] for island in report)]))
            if residual > ROUNDING / time_step:
                error = max(error, residual)
        self._well_converged = True
        self._error_ratio = 0.0
        if self._last_resort and solver.direct:
            self._error_ratio = 1.0
            self._log.add("unresolved", self._sliding_link() or self._world.robot.link_names[0], time)
            return True
        margin = 0.1 if solver.has_extra_iterations else 1.0  # without any, it is no use to know that fewer would do
        if not error > margin * SMOOTH.target * time_step * self._least_acceleration:
            return True

        sliding_link = None if solver.direct else self._sliding_link()
        accuracy = SLIDING if sliding_link else SMOOTH
        speed_change = time_step * self._acceleration(before, after)
        self._well_converged = error < 0.1 * accuracy.target * speed_change
        if not error > accuracy.target * speed_change:
            return True

        previous_error = self._previous_error
        self._previous_error = error
        if self._loops and 0.9 * previous_error < error < time_step * self._highest_speed(before) * speed_change:
            # A loop's redundant constraints conflict by its gap times its angular speed. That shrinks with the time
            # step, and no number of iterations removes it.
            solver.halve_iterations()
            return True
        if not solver.direct and solver.tighten(accuracy.target * speed_change, report):
            return False

        self._error_ratio = error / (accuracy.acceptable * speed_change)
        mean_ratio = self._mean_error_ratio + (self._error_ratio - self._mean_error_ratio) / _AVERAGING_STEPS
        if self._error_ratio > 1 and mean_ratio > 1:
            solver.pause_tightening()
            leaves_gait = position_error / time_step > accuracy.acceptable * speed_change
            if leaves_gait and self._standing and not (solver.direct or self._last_resort):
                # Legs that give way would be jerked back in the next step, and so make the feet slide in that one too.
                self._last_resort = True
                solver.switch_to_direct()
                return False
            if leaves_gait:
                self._log.add("unconverged", joint, time)
            elif sliding_link:
                self._log.add("unresolved", sliding_link, time)
            elif self._world.joints:
                self._log.add("unconverged", self._most_accelerated_joint(before, after), time)
        return True

    def _sliding_link(self) -> str | None:
        for contacts in self._contacts:
            if link := contacts.sliding_link():
                return link
        return None

    def _largest_position_error(self, before: RawState, after: RawState) -> tuple[float, str]:
        """Return the largest gait error, gear gap or loop gap, in radians or robot sizes, and the name of its joint."""
        errors = self._motors.position_errors(after)
        if self._stops.held:
            errors = [(error, column) for error, column in errors if column not in self._stops.held]
            errors += self._stops.position_errors(after)
        if self._gears.followers:
            errors += self._gears.position_errors(after)
        largest, joint = 0.0, ""
        for error, column in errors:
            scaled = error / self._joint_scales[column]
            if scaled > max(largest, ROUNDING) and error > ROUNDING * abs(after[POSITIONS][column]):
                largest, joint = scaled, self._world.robot.joint_names[column]
        for loops in self._loops:
            largest, joint = max([(largest, joint), *loops.position_errors(before, after)])
        return largest, joint

    def _scaled_speeds(self, state: RawState) -> list[float]:
        """Return the joint speeds and the root's angular and linear velocity, in radians or robot sizes a second."""
        joints = [speed / scale for speed, scale in zip(state[SPEEDS], self._joint_scales, strict=True)]
        return [*joints, *state[ROOT_ANGULAR_VELOCITY], *(speed / self._size for speed in state[ROOT_VELOCITY])]

    def _highest_speed(self, state: RawState) -> float:
        """Return the highest of the joint speeds and the components of the root's angular velocity."""
        return max(map(abs, self._scaled_speeds(state)[_ANGULAR_SPEEDS]))

    def _acceleration(self, before: RawState, after: RawState) -> float:
        """Return the largest acceleration in a step, whether it is that of a coordinate or centripetal."""
        speeds = zip(self._scaled_speeds(before), self._scaled_speeds(after), strict=True)
        speed_change = max(abs(new - old) for old, new in speeds)
        highest = self._highest_speed(before)
        return max(speed_change / self._world.time_step, highest * highest, self._least_acceleration)

    def _most_accelerated_joint(self, before: RawState, after: RawState) -> str:
        """Return the joint whose speed changed most. An error that the solver leaves ends up in the lightest link."""
        names = self._world.robot.joint_names
        speeds = zip(names, self._scaled_speeds(before), self._scaled_speeds(after), strict=False)
        changes = {name: abs(new - old) for name, old, new in speeds}
        return max(changes, key=changes.__getitem__)


def _overriding(constraints: Sequence[EngineConstraint], hook: str) -> list[EngineConstraint]:
    """Return the constraints that override a hook. Calling the empty default would cost time in every step."""
    default = getattr(EngineConstraint, hook)
    return [constraint for constraint in constraints if getattr(type(constraint), hook) is not default]
