"""Chooses which of PyBullet's two constraint solvers takes a step, and how long the iterative one may work.

The direct solver is exact to rounding at any mass ratio, but it is not always valid. It gets constraints between two
links of one body wrong, and it limits friction by the loads that the contacts would carry without any friction. The
iterative solver has neither fault, but converges slowly where light links carry heavy ones.

"Softness" is constraint force mixing (CFM): a term on the diagonal of the solver's matrix that lets constraints yield.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from linkwright.elements import Foot, Loop, Rolling, Support, Wheel
from linkwright.robots.description import Link
from linkwright.robots.ground import links_against_ground
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.scale import moving_mass
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.world import CONTACT_ERP, World

SolverReport = Sequence[Mapping[str, float]]
"""What `stepSimulation` returns: the solver's statistics for each island, which is a group of coupled bodies."""

LOCKING_FACTOR = 8.0
"""By how much the friction of wheels is magnified for the direct solver, so that it never limits them."""

# The keys of a link's <contact> that the direct solver ignores.
_ITERATIVE_ONLY = {"rolling_friction", "spinning_friction", "stiffness", "damping"}
_MAX_WORK = 1_500_000  # iterations times the square of the degrees of freedom; some 10 ms for a step
_OBJECT_WORK = 150  # what a free object's contacts add to that square
_MAX_STEPS_UNTIL_DIRECT = 16  # before the direct solver is tried again

_QUICK = 50  # iterations; a step that converges in fewer is as exact as the direct solver's, and no slower
_SLOW_STEPS = 5  # in a row; a landing takes fewer

_OBJECT_SOFTNESS = 0.01  # of the speed that an impulse gives the lightest part
_FOOT_SOFTNESS = 1e-3  # the same, for a robot on feet that never has the direct solver
_LEAST_FOOT_SOFTNESS = 0.04  # of the speed that an impulse gives that whole robot
_MOST_SINKING = 5e-4  # of the size of an object or such a robot, under its own weight on one point

_RIGID = 1e30  # a stiffness, in PyBullet's units; that of its own bodies
_REGULARISATION = 1e-14  # of the largest entry in the direct solver's matrix
_SINKING_PER_STEP = 1e-14  # of the robot's size; about a hundred times the rounding in the height of a contact
_MAX_RELATIVE_SOFTNESS = 1e-5  # the softness acts on motors too, whose first efforts are off by this fraction
# Two wheels on one axle push against each other with the rounding in their loads divided by the softness. So a robot on
# rolling wheels gets this share of the most softness at every step. Its effect then vanishes with the step.
_ROLLING_SOFTNESS = 0.1


def can_solve_directly(scenario: Scenario) -> bool:
    """Return whether the direct solver is valid for the scenario, for as long as no contact slides."""
    robot = scenario.engine_robot
    has_gears = any(joint.mimic and joint.mimic.leader not in scenario.prescribed for joint in robot.moving)
    if has_gears or robot.tagged(Loop) or scenario.settings.world.self_collision:
        return False
    links = links_against_ground(robot)
    contact_keys = {key for link in links if link.collisions for key, value in link.contact if value}
    return not ((scenario.settings.world.ground or scenario.environment.objects) and contact_keys & _ITERATIVE_ONLY)


class ConstraintSolver:
    """The choice of solver and its settings, which adapt from step to step.

    Changing PyBullet's solver prints, and leaks memory. So a world that can use the direct solver always has it, and
    is made to iterate by an infinite softness, on which that solver gives up at once and hands over to the other.
    """

    def __init__(self, world: World, has_direct: bool) -> None:
        self._world = world
        self._settings = world.scenario.settings.engine
        self.has_direct = has_direct
        """Whether the world has the direct solver at all."""
        self.direct = has_direct
        """Whether the direct solver takes the next attempt at a step."""
        self._iterations = self._settings.iterations
        work = (6 + len(world.joints)) ** 2 + _OBJECT_WORK * len(world.scenario.environment.free_objects)
        self._max_iterations = max(self._iterations, _MAX_WORK // work)
        self._residual = self._settings.residual
        # Two countdowns, each with the value that it starts from next time. That value doubles with every failure.
        self._steps_until_direct = 0
        self._direct_backoff = 1
        self._steps_until_tightening = 0
        self._tightening_backoff = 1
        self._slow_steps = _SLOW_STEPS if world.scenario.prescribed else 0
        self._has_soft_feet = not has_direct and any(isinstance(tag, Foot) for tag in world.scenario.supports)
        needs_mobility = has_direct or world.soft_parts or self._has_soft_feet
        self._robot_mobility = _contact_mobility(world) if needs_mobility else 0.0
        magnification = LOCKING_FACTOR**2 if any(isinstance(tag, Wheel | Rolling) for tag in world.robot.tags) else 1.0
        objects = [10 * world.units.mass / item.mass for item in world.soft_parts.values()]
        self._mobility = max([magnification * self._robot_mobility, *objects]) if has_direct else 0.0
        self._softness = 0.0

    @property
    def iterates_slowly(self) -> bool:
        """Whether the iterative solver was slow when it was last used or, before that, is likely to be."""
        return self._slow_steps >= _SLOW_STEPS

    @property
    def has_extra_iterations(self) -> bool:
        """Whether the iterative solver has been given more iterations than the scenario's own."""
        return self._iterations > self._settings.iterations

    def set_time_step(self, time_step: float) -> None:
        """Set the solver up for steps of this length."""
        world = self._world
        mass = moving_mass(world.robot, world.scenario.free_base) / world.units.mass
        if self._mobility:
            # Redundant contacts need a little softness, or rounding decides which of them carry the load.
            fall_per_step = math.hypot(*world.scenario.settings.world.gravity) * time_step**2 / world.size
            max_softness = _MAX_RELATIVE_SOFTNESS / max(1.0, world.size_in_units) ** 2
            relative_softness = min(_SINKING_PER_STEP / fall_per_step, max_softness) if fall_per_step else 0.0
            if world.robot.tagged(Rolling):
                relative_softness = _ROLLING_SOFTNESS * max_softness
            self._softness = max(_REGULARISATION * self._mobility, relative_softness / mass)
        elif self._has_soft_feet:
            # On rigid feet the iterative solver gives most of a redundant load to the foot that it visits first. Their
            # friction is then lopsided, and turns a symmetric robot.
            most = self._most_softness(world.size, mass, time_step)
            self._softness = min(max(_FOOT_SOFTNESS * self._robot_mobility, _LEAST_FOOT_SOFTNESS / mass), most)
        # A body with a stiffness and damping of its own is not touched by the infinite softness. These make it rigid,
        # and make a step undo its share of a penetration.
        impedance = 1e14 * mass / time_step
        for (body, link), erp in world.rigid_parts.items():
            if self._mobility or erp != CONTACT_ERP:
                stiffness, damping = erp * impedance / time_step, (1 - erp) * impedance
                if not damping:
                    stiffness = _RIGID  # it has to hold in the starting impulse too, whose steps are far shorter
                world.client.changeDynamics(body, link, contactStiffness=stiffness, contactDamping=damping)
        for (body, link), item in world.soft_parts.items():
            impedance = 1 / (self._object_softness(item, time_step) * time_step)
            stiffness, damping = CONTACT_ERP * impedance / time_step, (1 - CONTACT_ERP) * impedance
            world.client.changeDynamics(body, link, contactStiffness=stiffness, contactDamping=damping)
        self.configure(time_step)

    def _object_softness(self, item: Link, time_step: float) -> float:
        """Return the speed at which a free object's contacts yield to a unit impulse, in PyBullet's units.

        Rigid fingers could put all their grip on one corner, about which the object would swing. A softness that the
        iterative solver notices beside the robot's lightest part spreads the load, as any real material does.
        """
        world = self._world
        mass = item.mass / world.units.mass
        size = 2 * math.sqrt(np.trace(item.inertia) / item.mass)
        return min(_OBJECT_SOFTNESS * max(1 / mass, self._robot_mobility), self._most_softness(size, mass, time_step))

    def _most_softness(self, size: float, mass: float, time_step: float) -> float:
        """Return the softness at which a body sinks as far as it may. `size` is in m, `mass` in PyBullet's units."""
        fall_per_step = self._world.typical_gravity * time_step**2
        return _MOST_SINKING * size / fall_per_step * CONTACT_ERP / mass

    def configure(self, time_step: float) -> None:
        """Give PyBullet the present choice of solver and settings."""
        if self.direct:
            softness = self._softness * time_step
            iterations = 1  # the direct solver also hands over when it fails; one iteration is enough to show that
        else:
            softness = math.inf if self.has_direct else self._softness * time_step
            iterations = self._iterations
        self._world.client.setPhysicsEngineParameter(
            globalCFM=softness, numSolverIterations=iterations, solverResidualThreshold=self._residual**2
        )

    def direct_failed(self, report: SolverReport) -> bool:
        """Return whether the direct solver gave up in the step that `report` describes."""
        for island in report:
            if island["numIterationsUsed"] == 1 and not island["remainingResidual"] <= self._residual**2:
                return True
        return False

    def switch_to_iterative(self) -> None:
        """Use the iterative solver for this step, and for more steps the more often the direct one has failed."""
        if self.direct:
            self.direct = False
            self._steps_until_direct = self._direct_backoff
            self._direct_backoff = min(2 * self._direct_backoff, _MAX_STEPS_UNTIL_DIRECT)
            self.configure(self._world.time_step)

    def switch_to_direct(self) -> None:
        """Use the direct solver for this step, after the iterative one has failed."""
        self.direct = True
        self.configure(self._world.time_step)

    def tighten(self, target_error: float, report: SolverReport) -> bool:
        """Lower the iterative solver's residual or double its iterations, and return whether either was possible.

        `target_error` is the error in speed that the next attempt should stay below.
        """
        if self._steps_until_tightening:
            return False
        if all(island["numIterationsUsed"] < self._iterations for island in report):
            if not self._residual:
                return False
            # It may stop early in error: a constraint that cannot move anything erases the residuals before it.
            self._residual = target_error / 10 if self._residual > target_error / 2 else 0.0
        elif self._iterations < self._max_iterations:
            self._iterations = min(2 * self._iterations, self._max_iterations)
        else:
            return False
        self.configure(self._world.time_step)
        return True

    def halve_iterations(self) -> None:
        """Take back the last doubling of the iterations, but keep at least the scenario's own number."""
        self._iterations = max(self._settings.iterations, self._iterations // 2)
        self.configure(self._world.time_step)

    def pause_tightening(self) -> None:
        """Return to the scenario's settings, since tightening did not help. Each pause is twice the last one."""
        if not self.direct and not self._steps_until_tightening:
            self._steps_until_tightening = self._tightening_backoff
            self._tightening_backoff *= 2
            self._iterations = self._settings.iterations
            self._residual = self._settings.residual
            self.configure(self._world.time_step)

    def after_step(self, well_converged: bool, report: SolverReport) -> None:
        """Choose the settings for the next step. `well_converged` says that fewer iterations would have been enough."""
        if self.direct:
            self._direct_backoff = 1
            return
        self._steps_until_tightening = max(0, self._steps_until_tightening - 1)
        self._steps_until_direct = max(0, self._steps_until_direct - 1)
        reduce_iterations = well_converged and self.has_extra_iterations
        if reduce_iterations:
            self._iterations = max(self._settings.iterations, int(0.9 * self._iterations))
        # Shapes keep landing and sliding, which the direct solver would fail at again and again.
        is_quick = all(island["numIterationsUsed"] < _QUICK for island in report)
        self._slow_steps = 0 if is_quick else self._slow_steps + 1
        is_worth_trying = not self._world.has_cone or self.iterates_slowly
        self.direct = self.has_direct and not self._steps_until_direct and is_worth_trying
        if reduce_iterations or self.direct:
            self.configure(self._world.time_step)


def _contact_mobility(world: World) -> float:
    """Estimate the most speed that a unit impulse gives any part of the robot that can touch, in PyBullet's units."""
    scenario = world.scenario
    robot = world.robot
    if not (scenario.settings.world.ground or world.is_uneven):
        return 0.0
    # Each part is a link's name, a centre in that link's frame, and a radius.
    parts = [(tag.link, np.array(tag.xyz), tag.radius + tag.offsets[0]) for tag in robot.tagged(Support)]
    for link in links_against_ground(robot):
        gyration = math.sqrt(abs(np.trace(link.inertia)) / link.mass) if link.mass else 0.0
        for shape in link.collisions:
            radius = gyration if shape.kind == "mesh" else max(shape.size)
            parts.append((link.name, shape.xyz, radius))
    if not (parts or world.is_uneven):
        return 0.0
    motions = unit_motions(robot, scenario.engine_start.positions)
    movable = slice(0 if scenario.free_base else 6, None)  # a fixed base leaves out the root's six coordinates
    inverse_mass = np.linalg.inv(mass_matrix(robot, motions)[movable, movable])
    mobility = 1 / moving_mass(robot)
    for name, xyz, radius in parts:
        frame = motions[robot.link_index(name)]
        jacobian = np.hstack([frame.velocity_at(frame.point(xyz)), radius * frame.angular_velocity])[movable]
        mobility = max(mobility, float(np.trace(jacobian.T @ inverse_mass @ jacobian)))
    return mobility * world.units.mass
