"""Closed loops, as PyBullet's point constraints."""

import numpy as np

from linkwright.robots.loops import gaps, size
from linkwright.robots.rotations import Array
from linkwright.robots.tags import Loop
from linkwright.scenario import Scenario
from linkwright.sim.effect import Effect, Steps
from linkwright.sim.model import Probe
from linkwright.sim.world import UNLIMITED, World
from linkwright.trajectory.events import EventLog

_OPEN = 0.01  # of the robot's size


class Loops(Effect):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.loops = self.robot.tagged(Loop)
        self.probes = [Probe(*end) for tag in self.loops for end in ((tag.link, tag.xyz), (tag.to_link, tag.to_xyz))]

    def attach(self, world: World) -> None:
        """PyBullet has no hinge constraint, so a hinge is two points well apart on its axis."""
        super().attach(world)
        client, body, reach = self.client, self.body, size(self.robot) / 2
        for loop, near, far in zip(self.loops, self.indices[::2], self.indices[1::2], strict=True):
            for side in (reach, -reach) if loop.axis else (0.0,):
                pivots = (np.multiply(side, axis or (0, 0, 0)).tolist() for axis in (loop.axis, loop.to_axis))
                joint = client.createConstraint(body, near, body, far, client.JOINT_POINT2POINT, (0, 0, 0), *pivots)
                client.changeConstraint(joint, maxForce=1e6 * UNLIMITED)

    def digest(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        opened = gaps(self.robot, steps.before.frames(self.robot))
        for loop, gap in zip(self.loops, opened.T, strict=True):
            log.add_where("gap", loop.link, steps.times, gap > _OPEN * size(self.robot))
        return {"loop_gap": opened}
