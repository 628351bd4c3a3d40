"""Builds closed loops from PyBullet's point constraints."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.robots.loops import loop_scale
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.loop_gaps import loop_gaps
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.fields import LINK_POSITION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.residuals import ROUNDING
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.world import UNLIMITED, RawState, World, with_speeds_of
from linkwright.trajectory.events import EventLog

# Each loop has two consecutive probes: one on its `link`, and one on its `to_link`.
_FROM_ENDS = slice(0, None, 2)
_TO_ENDS = slice(1, None, 2)


class LoopConstraints(EngineConstraint):
    """The constraints that hold the two ends of each `loop` tag together."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.loops = self.robot.tagged(Loop)
        probes = []
        for loop in self.loops:
            probes += [Probe(loop.link, loop.xyz), Probe(loop.to_link, loop.to_xyz)]
        self.probes = probes
        self._nearest_joints = [self._nearest_joint(loop) for loop in self.loops]
        self._force_history: list[float] = []
        """Since the last `record`, three components for each point constraint and step."""

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        """Create the point constraints. PyBullet has no hinge constraint, so a hinge is two points on its axis."""
        super().attach(world, solver)
        client = self.client
        half_span = loop_scale(self.robot) / 2 / self.units.length
        self._constraint_ids = []
        loop_numbers = []
        ends = zip(self.loops, self.probe_indices[_FROM_ENDS], self.probe_indices[_TO_ENDS], strict=True)
        for number, (loop, from_index, to_index) in enumerate(ends):
            offsets = (half_span, -half_span) if loop.axis else (0.0,)
            for offset in offsets:
                pivots = [np.multiply(offset, axis or (0, 0, 0)).tolist() for axis in (loop.axis, loop.to_axis)]
                constraint = client.createConstraint(
                    self.body, from_index, self.body, to_index, client.JOINT_POINT2POINT, (0, 0, 0), *pivots
                )
                client.changeConstraint(constraint, maxForce=1e6 * UNLIMITED)
                self._constraint_ids.append(constraint)
                loop_numbers.append(number)
        self._membership = np.equal.outer(range(len(self.loops)), loop_numbers).astype(float)
        """A matrix of shape (loops, point constraints), which is 1 where the constraint belongs to the loop."""

    def after_step(self) -> None:
        for constraint in self._constraint_ids:
            self._force_history += self.client.getConstraintState(constraint)

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        """Return the channels `loop_gap` and `loop_force`, and log the `gap` events."""
        count = len(steps.times) * len(self._constraint_ids) * 3
        forces = np.array(self._force_history[:count]).reshape(len(steps.times), -1, 3)
        self._force_history.clear()
        return {
            "loop_gap": loop_gaps(steps, log),
            "loop_force": -self.units.force * self._membership @ forces @ self.world.axes.T,
        }

    def position_errors(self, before: RawState, after: RawState) -> list[tuple[float, str]]:
        """Return by how much the velocity at the end of a step fails to close each gap that the step started with.

        PyBullet's own residual can overlook this error, so the robot is put back in the old pose to measure it.
        """
        world = self.world
        world.restore(with_speeds_of(after, before))
        states = self.probe_states(with_velocity=True)
        world.restore(after)

        size = world.size_in_units
        errors = []
        for joint, from_end, to_end in zip(self._nearest_joints, states[_FROM_ENDS], states[_TO_ENDS], strict=True):
            from_xyz, to_xyz = from_end[LINK_POSITION], to_end[LINK_POSITION]
            from_velocity, to_velocity = from_end[LINK_VELOCITY], to_end[LINK_VELOCITY]
            gap = max(
                abs(from_xyz[k] - to_xyz[k] + world.time_step * (from_velocity[k] - to_velocity[k])) for k in range(3)
            )
            if gap > ROUNDING * max(size, *map(abs, from_xyz)):
                errors.append((gap / size, joint))
        return errors

    def _nearest_joint(self, loop: Loop) -> str:
        """Return the first moving joint on the way from an end of the loop to the root, or else the loop's link."""
        parent_joints = {joint.child: joint for joint in self.robot.joints}
        for link in (loop.link, loop.to_link):
            while joint := parent_joints.get(link):
                if joint.kind != "fixed":
                    return joint.name
                link = joint.parent
        return loop.link
