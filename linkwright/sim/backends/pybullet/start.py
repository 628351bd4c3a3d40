"""The impulse that gives a robot a starting velocity which its wheels and prescribed joints allow."""

from collections.abc import Sequence
from dataclasses import replace

from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.faces import find_faces
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.world import ROOT_ANGULAR_VELOCITY, ROOT_VELOCITY, SPEEDS, World

_SUBSTEP_FRACTION = 2e-6  # the length of each of the impulse's substeps, as a fraction of the time step

_DIRECT_SOFTNESS = 1e-4  # enough that rounding in the height of a support cannot take the load off it
# The force on the supports in each substep. Each substep takes out most of what that softness left in the one before.
_DIRECT_FORCE_FACTORS = (10.0, 0.1, 1e-3, 0.0)

_ITERATIVE_SOFTNESS = 0.1  # how much a contact yields to an impulse, relative to the robot as a free mass
_ITERATIVE_SUBSTEPS = 50
_ACCURATE_SUBSTEPS = 8  # the last substeps get more solver iterations; the others only let the robot settle


def start_with_impulse(
    world: World,
    solver: ConstraintSolver,
    motors: Motors,
    constraints: Sequence[EngineConstraint],
    state: RobotState,
    time_step: float,
) -> None:
    """Put the robot in `state`, with the velocity that an impulse in its prescribed joints and constraints gives it.

    Starting with any other velocity would skid the wheels. The impulse is a few very short substeps without gravity,
    after which the pose is put back. Their length is proportional to `time_step`, so their error extrapolates away.
    """
    if world.colliding_links or world.is_uneven:
        solver.set_time_step(time_step)  # it sets the ground's stiffness, which a contact keeps from when it is found
        world.reset_shared_settings()
        world.set_state(state)
        find_faces(world.client, {world.body: world.read()})
    world.set_state(state)
    initial = world.read()
    speeds = [*initial[ROOT_VELOCITY], *initial[ROOT_ANGULAR_VELOCITY], *initial[SPEEDS], *motors.start_speeds]
    highest_speed = max(map(abs, speeds))
    if not highest_speed:
        return
    client = world.client
    substep = _SUBSTEP_FRACTION * time_step
    mass = world.robot.mass / world.units.mass
    lever_arm = max(1.0, world.size_in_units)  # converts angular speeds to the speeds of links

    def take_substep(force_factor: float = 1.0) -> bool:
        """Take one substep, and return False if the direct solver failed in it."""
        for constraint in constraints:
            constraint.during_impulse(force_factor * mass * lever_arm * highest_speed / substep)
        return not solver.direct_failed(client.stepSimulation())

    def take_substeps() -> None:
        solver.configure(substep)
        if solver.direct:
            if world.scenario.supports:
                client.setPhysicsEngineParameter(globalCFM=_DIRECT_SOFTNESS * substep / (mass * lever_arm**2))
            for force_factor in _DIRECT_FORCE_FACTORS:
                if not take_substep(force_factor):
                    world.restore(initial)
                    solver.switch_to_iterative()
                    break
        if not solver.direct:
            if not solver.has_direct:
                # The robot settles on contacts that are springs meanwhile: rigid ones can leave an axle unloaded.
                client.setPhysicsEngineParameter(globalCFM=_ITERATIVE_SOFTNESS * substep / mass)
            for remaining in reversed(range(_ITERATIVE_SUBSTEPS)):
                if remaining == _ACCURATE_SUBSTEPS:
                    client.setPhysicsEngineParameter(numSolverIterations=10 * world.scenario.settings.engine.iterations)
                take_substep()

    contact_erp = 0.0 if world.is_uneven else 1.0  # on terrain, a trace of overlap would throw the robot
    client.setPhysicsEngineParameter(erp=0.0, contactERP=contact_erp, contactSlop=0.0)
    world.set_gravity((0.0, 0.0, 0.0))
    world.reset_shared_settings()
    solver.set_time_step(time_step)
    motors.set_time_step(substep)
    motors.before_impulse()
    take_substeps()
    while any(constraint.lets_go(lever_arm * highest_speed) for constraint in constraints):
        world.restore(initial)
        take_substeps()

    after = world.decode_one(world.read())
    world.configure()
    root = replace(state.root, velocity=after.root.velocity, angular_velocity=after.root.angular_velocity)
    world.set_state(replace(state, root=root, speeds=after.speeds))
