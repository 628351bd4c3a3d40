"""PyBullet's two constraint solvers: which of them takes a step, and how hard the iterative one works.

The direct solver is exact to rounding at any mass ratio, but it is not always valid. It gets constraints between two
links of one body wrong, and it limits friction by the loads that the contacts would carry without any friction. The
iterative solver has neither fault, and converges slowly where light links carry heavy ones.
"""

import math
from typing import Any

import numpy as np

from linkwright.elements import Loop, Support, Wheel
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.scale import moving_mass
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.world import World

LOCKING_FACTOR = 8.0
"""By how much the friction of wheels is magnified for the direct solver, so that it never limits them."""

_ITERATIVE_ONLY = {"rolling_friction", "spinning_friction", "stiffness", "damping"}  # the direct solver ignores these
_MOST_WORK = 1_500_000  # iterations times the square of the degrees of freedom; some 10 ms for a step
_LONGEST_WAIT = 16  # steps before the direct solver is tried again

_REGULARISATION = 1e-14  # of the largest entry in the direct solver's matrix
_SINKING = 1e-14  # of the robot's size; about a hundred times the rounding in the height of a contact
_SOFTEST = 1e-5  # the softness acts on motors too, whose efforts in the first steps are off by this share


def can_solve_directly(scenario: Scenario) -> bool:
    """Whether the direct solver is valid for the scenario, for as long as no contact slides."""
    robot = scenario.engine_robot
    geared = any(joint.mimic and joint.mimic.leader not in scenario.prescribed for joint in robot.moving)
    if geared or robot.tagged(Loop):
        return False
    contact = {key for link in robot.links if link.collisions for key, value in link.contact if value}
    return not (scenario.settings.world.ground and contact & _ITERATIVE_ONLY)


class ConstraintSolver:
    """`direct` says which solver takes the next attempt at a step.

    Changing PyBullet's solver prints, and leaks memory. So a world that can use the direct solver always has it, and
    is made to iterate by an infinite softness, on which that solver gives up at once and hands over to the other.
    """

    def __init__(self, world: World, has_direct: bool) -> None:
        self._world = world
        self._settings = world.scenario.settings.engine
        self.has_direct = self.direct = has_direct
        self._iterations = self._settings.iterations
        self._most_iterations = max(self._iterations, _MOST_WORK // (6 + len(world.joints)) ** 2)
        self._residual = self._settings.residual
        self._wait, self._next_wait = 0, 1
        self._rest, self._next_rest = 0, 1
        self._mobility = _contact_mobility(world) if has_direct else 0.0
        self._softness = 0.0

    def set_step(self, step: float) -> None:
        """Set PyBullet up for steps of this length."""
        world = self._world
        if self._mobility:
            # Redundant contacts need a little softness, or rounding decides which of them carry the load.
            mass = moving_mass(world.robot, world.scenario.free_base) / world.units.mass
            fall = math.hypot(*world.scenario.settings.world.gravity) * step**2 / world.size
            softest = _SOFTEST / max(1.0, world.size_in_units) ** 2
            sharing = min(_SINKING / fall, softest) if fall else 0.0
            self._softness = max(_REGULARISATION * self._mobility, sharing / mass)
            # A ground with a stiffness and damping of its own is not touched by the infinite softness. These make it
            # rigid, and make a step undo 8 % of a penetration.
            rigid = 1e14 * mass / step
            for plane in world.planes:
                world.client.changeDynamics(
                    plane, -1, contactStiffness=0.08 * rigid / step, contactDamping=0.92 * rigid
                )
        self.configure(step)

    def configure(self, step: float) -> None:
        """Hand PyBullet the present choice of solver."""
        # The direct solver hands over when it fails, too. One iteration is enough to make that known.
        self._world.client.setPhysicsEngineParameter(
            globalCFM=self._softness * step if self.direct else math.inf if self.has_direct else 0.0,
            numSolverIterations=1 if self.direct else self._iterations,
            solverResidualThreshold=self._residual**2,
        )

    def failed(self, report: Any) -> bool:
        """Whether the direct solver gave up in the step that PyBullet's `report` is about."""
        for island in report:
            if island["numIterationsUsed"] == 1 and not island["remainingResidual"] <= self._residual**2:
                return True
        return False

    def iterate(self) -> None:
        """Use the iterative solver for this step and some more: the longer, the more often the other has failed."""
        if self.direct:
            self.direct = False
            self._wait, self._next_wait = self._next_wait, min(2 * self._next_wait, _LONGEST_WAIT)
            self.configure(self._world.step)

    def work_harder(self, wanted: float, report: Any) -> bool:
        """Allow the iterative solver more, so that it may leave errors in speed below `wanted`. False if it can't."""
        if self._rest:
            return False
        if all(island["numIterationsUsed"] < self._iterations for island in report):
            if not self._residual:
                return False
            # It may stop early in error: a constraint that cannot move anything erases the residuals before it.
            self._residual = wanted / 10 if self._residual > wanted / 2 else 0.0
        elif self._iterations < self._most_iterations:
            self._iterations = min(2 * self._iterations, self._most_iterations)
        else:
            return False
        self.configure(self._world.step)
        return True

    def work_less(self) -> None:
        """Take back the last `work_harder`."""
        self._iterations = max(self._settings.iterations, self._iterations // 2)
        self.configure(self._world.step)

    def give_up(self) -> None:
        """Working harder did not help, so do not try for a while: the longer, the more often that has happened."""
        if not self.direct and not self._rest:
            self._rest, self._next_rest = self._next_rest, 2 * self._next_rest
            self._iterations = self._settings.iterations
            self._residual = self._settings.residual
            self.configure(self._world.step)

    def after_step(self, with_ease: bool) -> None:
        """The last attempt stands. `with_ease` says that less work would have done."""
        if self.direct:
            self._next_wait = 1
            return
        self._rest = max(0, self._rest - 1)
        self._wait = max(0, self._wait - 1)
        eased = with_ease and self._iterations > self._settings.iterations
        if eased:
            self._iterations = max(self._settings.iterations, int(0.9 * self._iterations))
        self.direct = self.has_direct and not self._wait
        if eased or self.direct:
            self.configure(self._world.step)


def _contact_mobility(world: World) -> float:
    """About the most speed that a unit impulse gives any part that can touch the ground, in PyBullet's units."""
    scenario, robot = world.scenario, world.robot
    if not scenario.settings.world.ground:
        return 0.0
    parts = [(tag.link, np.array(tag.xyz), tag.radius + tag.offsets[0]) for tag in robot.tagged(Support)]
    for link in robot.links:
        gyration = math.sqrt(abs(np.trace(link.inertia)) / link.mass) if link.mass else 0.0
        parts += [(link.name, s.xyz, gyration if s.kind == "mesh" else max(s.size)) for s in link.collisions]
    if not parts:
        return 0.0
    motions, free = unit_motions(robot, scenario.engine_start.positions), slice(0 if scenario.free_base else 6, None)
    inverse, mobility = np.linalg.inv(mass_matrix(robot, motions)[free, free]), 1 / robot.mass
    for name, xyz, radius in parts:
        frame = motions[robot.link_index(name)]
        jacobian = np.hstack([frame.velocity_at(frame.point(xyz)), radius * frame.angular_velocity])[free]
        mobility = max(mobility, float(np.trace(jacobian.T @ inverse @ jacobian)))
    return mobility * world.units.mass * (LOCKING_FACTOR**2 if robot.tagged(Wheel) else 1.0)
