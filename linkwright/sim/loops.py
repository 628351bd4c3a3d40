"""Closed loops, as PyBullet's point constraints."""

import numpy as np

from linkwright.robots.loops import gaps, size
from linkwright.robots.rotations import Array
from linkwright.robots.scale import joint_scales
from linkwright.robots.tags import Loop
from linkwright.scenario import Scenario
from linkwright.sim.effect import Effect, Steps
from linkwright.sim.model import Probe
from linkwright.sim.residuals import ROUNDING, SLIDING, SMOOTH, least_acceleration
from linkwright.sim.solver import Solver
from linkwright.sim.world import UNLIMITED, World
from linkwright.trajectory.events import EventLog

_OPEN = 0.01  # of the robot's size


class Loops(Effect):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.loops = self.robot.tagged(Loop)
        self.probes = [Probe(*end) for tag in self.loops for end in ((tag.link, tag.xyz), (tag.to_link, tag.to_xyz))]
        self._forces: list[float] = []

    def attach(self, world: World, solver: Solver) -> None:
        """PyBullet has no hinge constraint, so a hinge is two points well apart on its axis."""
        super().attach(world, solver)
        client, body, reach = self.client, self.body, size(self.robot) / 2 / self.units.length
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

    def digest(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        count = len(steps.times) * len(self._constraints) * 3
        forces = np.array(self._forces[:count]).reshape(len(steps.times), -1, 3)
        self._forces.clear()
        opened = gaps(self.robot, steps.before.frames(self.robot))
        for loop, gap in zip(self.loops, opened.T, strict=True):
            log.add_where("gap", loop.link, steps.times, gap > _OPEN * size(self.robot))
        self._log_unconverged(steps, log)
        return {"loop_gap": opened, "loop_force": -self.units.force * self._belongs @ forces}

    def _log_unconverged(self, steps: Steps, log: EventLog) -> None:
        """Each step should close the gap that it starts with. PyBullet's own residual can overlook that it does not."""
        robot, length, step = self.robot, self.world.size, steps.lengths
        frames = dict(zip(robot.link_names, steps.frames(robot), strict=True))
        old, new = (
            np.hstack([each.speeds / joint_scales(robot, length), each.root.angular_velocity])
            for each in (steps.before, steps.after)
        )
        acceleration = np.maximum(np.abs(new - old).max(axis=1) / step, (old**2).max(axis=1))
        acceleration = np.maximum(acceleration, least_acceleration(self.scenario))
        touches = self.scenario.supports or (self.scenario.settings.world.ground and self.scenario.free_base)
        allowed = (SLIDING if touches else SMOOTH).needed * acceleration * step**2 * length
        for loop in self.loops:
            near, far = frames[loop.link], frames[loop.to_link]
            here, there = near.point(loop.xyz), far.point(loop.to_xyz)
            left = here - there + step[:, None] * (near.velocity_at(here) - far.velocity_at(there))
            rounding = ROUNDING * (length + np.abs(here).max(axis=1))
            log.add_where(
                "unconverged", self._joint_of(loop), steps.times, np.abs(left).max(axis=1) > allowed + rounding
            )

    def _joint_of(self, loop: Loop) -> str:
        """The moving joint that is nearest to one end of the loop, on the way to the root."""
        carrying = {joint.child: joint for joint in self.robot.joints}
        for link in (loop.link, loop.to_link):
            while joint := carrying.get(link):
                if joint.kind != "fixed":
                    return joint.name
                link = joint.parent
        return loop.link
