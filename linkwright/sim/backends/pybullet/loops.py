"""Closed loops, as PyBullet's point constraints."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.robots.loops import gaps, loop_scale
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.residuals import ROUNDING
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import POSITIONS, ROOT_POSITION, ROOT_QUATERNION, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

_OPEN = 0.01  # of the robot's size


class Loops(EngineConstraint):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.loops = self.robot.tagged(Loop)
        self.probes = [Probe(*end) for tag in self.loops for end in ((tag.link, tag.xyz), (tag.to_link, tag.to_xyz))]
        self._names = [self._joint_of(loop) for loop in self.loops]
        self._forces: list[float] = []

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        """PyBullet has no hinge constraint, so a hinge is two points well apart on its axis."""
        super().attach(world, solver)
        client, body, reach = self.client, self.body, loop_scale(self.robot) / 2 / self.units.length
        self._constraints, owners = [], []
        for number, (loop, near, far) in enumerate(zip(self.loops, self.indices[::2], self.indices[1::2], strict=True)):
            for side in (reach, -reach) if loop.axis else (0.0,):
                pivots = (np.multiply(side, axis or (0, 0, 0)).tolist() for axis in (loop.axis, loop.to_axis))
                joint = client.createConstraint(body, near, body, far, client.JOINT_POINT2POINT, (0, 0, 0), *pivots)
                client.changeConstraint(joint, maxForce=1e6 * UNLIMITED)
                self._constraints.append(joint)
                owners.append(number)
        self._belongs = np.equal.outer(range(len(self.loops)), owners).astype(float)

    def after_step(self) -> None:
        for constraint in self._constraints:
            self._forces += self.client.getConstraintState(constraint)

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        count = len(steps.times) * len(self._constraints) * 3
        forces = np.array(self._forces[:count]).reshape(len(steps.times), -1, 3)
        self._forces.clear()
        opened = gaps(self.robot, list(steps.frames.values()))
        for loop, gap in zip(self.loops, opened.T, strict=True):
            log.add_where("gap", loop.link, steps.times, gap > _OPEN * loop_scale(self.robot))
        return {"loop_gap": opened, "loop_force": -self.units.force * self._belongs @ forces}

    def misses(self, before: Reading, after: Reading) -> list[tuple[float, str]]:
        """A step should close the gap that it starts with, at the velocity that it ends with.

        PyBullet's own residual can overlook that it does not, so this puts the robot back in the old pose to see.
        """
        world, mixed = self.world, list(after)
        for part in (ROOT_POSITION, ROOT_QUATERNION, POSITIONS):
            mixed[part] = before[part]
        world.restore(tuple(mixed))
        states = self.states(True)
        world.restore(after)
        misses, size = [], world.size_in_units
        for name, near, far in zip(self._names, states[::2], states[1::2], strict=True):
            gap = max(abs(near[0][k] - far[0][k] + world.step * (near[6][k] - far[6][k])) for k in range(3))
            if gap > ROUNDING * max(size, *map(abs, near[0])):
                misses.append((gap / size, name))
        return misses

    def _joint_of(self, loop: Loop) -> str:
        """The moving joint that is nearest to one end of the loop, on the way to the root."""
        carrying = {joint.child: joint for joint in self.robot.joints}
        for link in (loop.link, loop.to_link):
            while joint := carrying.get(link):
                if joint.kind != "fixed":
                    return joint.name
                link = joint.parent
        return loop.link
