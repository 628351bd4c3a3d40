"""What ties the two ends of a motion: a target to reach, given speeds, and speeds that repeat."""

import casadi as ca
import numpy as np

from linkwright.analysis.energy import potential_energy
from linkwright.analysis.motions.instant import Instant
from linkwright.analysis.motions.task import REACHED, MotionTask
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.core.arrays import Array
from linkwright.mechanics.model import plant_parameters
from linkwright.mechanics.tree import Tree
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import typical_length

_LINE_POINTS = 8  # of the Gauss rule for the potential energy between the guessed end and the chosen one


class Ends:
    """Expressions in the first and the last state of a motion."""

    def __init__(self, task: MotionTask, instant: Instant) -> None:
        count = len(task.sizes)
        self.states = ca.SX.sym("ends", 6 * count)
        """The first `Instant.state`, followed by the last."""
        _, first_speeds, _, last, last_speeds, _ = ca.vertsplit(self.states, count)
        options = task.options
        duration = task.scenario.duration
        unlocked = np.flatnonzero(~task.is_locked).tolist()

        def scaled(speeds: ca.SX) -> ca.SX:
            return (speeds * duration / task.sizes)[unlocked]

        misses = [ca.SX(0, 1)]
        if options.reach:
            point = _point(task)
            origin, first_velocity = point(task.start, first_speeds)
            miss, last_velocity = point(last, last_speeds)
            if task.is_end_free.any():
                misses.append(miss)
            if options.periodic:
                misses.append((last_velocity - first_velocity) * duration)
                line = ca.evalf(origin).full().ravel()
                if np.linalg.norm(line) > REACHED:
                    across = np.linalg.svd(line[None])[2][1:]
                    misses.append(ca.DM(across) @ first_velocity * duration)
        elif options.periodic:
            misses.append(scaled(last_speeds - first_speeds))
        if task.speeds.any():
            misses += [scaled(first_speeds - task.speeds[0]), scaled(last_speeds - task.speeds[1])]
        self.misses = ca.vertcat(*misses)
        """What has to vanish, in robot sizes or joint sizes. Speeds are multiplied by the duration."""

        self.restoring_estimate = ca.SX(0)
        """What the battery would give to restore the mechanical energy that a periodic motion has used up, in J.

        It is negative if the motion ends with more than it began with. Where the end is free, it is an approximation
        for the optimiser to descend, and `restoring_energy` gives the exact amount.
        """
        self._task = task
        self._kinetic_energy = instant.kinetic_energy
        self._for_driving = task.battery_factors[0]
        if options.periodic:
            released = instant.kinetic_energy(task.start, first_speeds) - instant.kinetic_energy(last, last_speeds)
            released += _potential(task, task.start) - _potential(task, task.end)
            move = (last - task.end) * task.is_end_free
            nodes, weights, _ = gauss_legendre(_LINE_POINTS)
            for node, weight in zip(nodes, weights, strict=True):
                released += weight * ca.dot(instant.conservative_efforts(task.end + node * move), move)
            self.restoring_estimate = self._for_driving * released

    def restoring_energy(self, first: Array, last: Array) -> float:
        """Return the exact `restoring_estimate` for two states, or zero if the motion ends with no less energy."""
        if not self._task.options.periodic:
            return 0.0
        before, after = (
            float(self._kinetic_energy(positions, speeds)) + _potential(self._task, positions)
            for positions, speeds, _ in (first.reshape(3, -1), last.reshape(3, -1))
        )
        return self._for_driving * max(before - after, 0.0)


def _potential(task: MotionTask, pose: Array) -> float:
    """Return the potential energy in J for these positions of the independent joints."""
    scenario = task.scenario
    robot = scenario.robot
    gearing, offset = robot.gearing
    positions = gearing @ pose + offset
    frames = RobotState(scenario.start.root, positions, 0 * positions).frames(robot)
    return float(potential_energy(scenario, robot, frames, positions[np.newaxis])[0])


def _point(task: MotionTask) -> ca.Function:
    """Return the function from joint positions and speeds to the point's offset from its target and its velocity.

    Lengths are in robot sizes.
    """
    scenario = task.scenario
    reach = task.options.reach
    assert reach
    tree = Tree(scenario.robot, plant_parameters(scenario.plant)[0].constants())
    point = ca.Function("point", [tree.xyz, tree.rotation, tree.shape], [tree.bodies[reach.link].point(reach.xyz)])
    root = scenario.start.root
    length = typical_length(scenario.robot, free_base=False)
    offset = (point(root.xyz, root.rotation, tree.shape) - ca.DM(reach.target)) / length
    speeds = ca.SX.sym("speeds", len(task.sizes))
    return ca.Function("offset", [tree.shape, speeds], [offset, ca.jtimes(offset, tree.shape, speeds)])
